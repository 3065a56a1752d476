"""The signatures in a stretch of source code, by tree-sitter. The stretch may be part of a file."""

import posixpath
import re
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Language, Node, Query

LONGEST = 220  # characters of a signature
SMALL_TYPE = 700  # characters; a type's fields are its interface, so a small one is shown whole
_OPENING_COMMENT = re.compile(
    r'(?:#![^\n]*\n)?\s*+(?:(?:"""|/\*\*?)[\s*]*+|(?://|#) )([^\n]{10,200})'
)
_BETWEEN_DEFINITIONS = re.compile(r"(?<=\n}\n\n)|(?<=\n\n\n)(?=def |class |@)")
_COMMENT = re.compile(r"\s*(?://|/\*|\*)")


class Grammar(NamedTuple):
    module: str
    functions: str  # the kinds of node that are shown up to their body
    types: str = ""
    values: str = ""  # a query for the names of constants
    entry: str = "language"


_SCRIPT = "function_declaration method_definition class_declaration"
_TYPED = "interface_declaration type_alias_declaration enum_declaration"
_C_TYPES = "type_definition struct_specifier enum_specifier"
_SCRIPT_VALUES = "(export_statement (lexical_declaration (variable_declarator name: (_) @value)))"
GRAMMARS = {
    ".py .pyi": Grammar(
        "python",
        "function_definition class_definition",
        values="(module (expression_statement (assignment left: (identifier) @value)))",
    ),
    ".js .jsx .mjs .cjs": Grammar("javascript", _SCRIPT, values=_SCRIPT_VALUES),
    ".ts .mts": Grammar("typescript", _SCRIPT, _TYPED, _SCRIPT_VALUES, "language_typescript"),
    ".tsx": Grammar("typescript", _SCRIPT, _TYPED, _SCRIPT_VALUES, "language_tsx"),
    ".go": Grammar(
        "go",
        "function_declaration method_declaration",
        "type_declaration",
        "(const_spec name: (_) @value)",
    ),
    ".rs": Grammar("rust", "function_item impl_item trait_item", "struct_item enum_item"),
    ".java": Grammar(
        "java", "method_declaration class_declaration interface_declaration", "record_declaration"
    ),
    ".c": Grammar("c", "function_definition", _C_TYPES),
    ".h .cc .cpp .hpp .cu": Grammar("cpp", "function_definition class_specifier", _C_TYPES),
    ".rb": Grammar("ruby", "method singleton_method class module"),
    ".sh .bash": Grammar("bash", "function_definition"),
}
_BY_ENDING = {end: grammar for ends, grammar in GRAMMARS.items() for end in ends.split()}
_NAMED_ARROW = (
    "(lexical_declaration (variable_declarator value: (arrow_function body: (_) @body))) @function"
)


class Signature(NamedTuple):
    row: int  # of its first line within the stretch, from 0
    text: str  # empty for a constant
    name: str


@cache
def _compiled(grammar: Grammar) -> tuple[Language, Query]:
    from tree_sitter import Language, Query  # not needed before the first fold

    language = Language(getattr(import_module(f"tree_sitter_{grammar.module}"), grammar.entry)())
    patterns = [f"({kind} body: (_) @body) @function" for kind in grammar.functions.split()]
    patterns += [f"({kind}) @type" for kind in grammar.types.split()]
    if grammar.functions == _SCRIPT:
        patterns.append(f"(program {_NAMED_ARROW}) (export_statement {_NAMED_ARROW})")
    return language, Query(language, "\n".join([*patterns, grammar.values]))


def _head(source: bytes, node: Node, body: Node) -> str:
    """From the start of its line, where `export` may stand, to where its body opens."""
    before = body.prev_sibling
    while before and before.is_extra:
        before = before.prev_sibling
    end = before.end_byte if before else body.start_byte
    if source.startswith(b"{", body.start_byte):
        end = body.start_byte + 1
    text = source[node.start_byte - node.start_point.column : end].decode(errors="replace")
    indent = text[: len(text) - len(text.lstrip())]
    return indent + " ".join(text.split()).replace("( ", "(").replace(", )", ")")


def _name(node: Node | None) -> str:
    """Some grammars keep it a level or two down: in a declarator, or in the one type declared."""
    while node and node.named_child_count:
        inner = map(node.child_by_field_name, ("name", "declarator", "type"))
        node = next(filter(None, inner), node.named_child(0))
    return node.text.decode(errors="replace") if node and node.text else ""


def _type(source: bytes, node: Node, known: int) -> str:
    start = node.start_byte - node.start_point.column
    text = source[start : node.end_byte].decode(errors="replace")
    if "\n" not in text and "{" not in text and node.type.endswith("_specifier"):
        return ""  # C names a type this way wherever it is used
    is_whole = len(text) <= SMALL_TYPE and node.end_byte <= known and not node.has_error
    fields = (line for line in text.split("\n") if line.strip() and not _COMMENT.match(line))
    return "\n".join(fields) if is_whole else text.partition("\n")[0][:LONGEST]


def _start(nodes: dict[str, list[Node]]) -> int:
    return min(node.start_byte for each in nodes.values() for node in each)


def top_level_parts(text: str) -> list[str]:
    """The text cut where one definition surely ends, so that each part parses on its own."""
    return _BETWEEN_DEFINITIONS.split(text)


def purpose(text: str) -> str:
    """The first line of the comment or docstring that a file opens with, if it has one."""
    found = _OPENING_COMMENT.match(text)
    return " ".join(found[1].split()).removesuffix('"""').removesuffix(" */") if found else ""


def _headings(text: str) -> list[Signature]:
    found, fenced = [], False
    for row, line in enumerate(text.split("\n")):
        fenced ^= line.startswith("```")
        if not fenced and line.startswith(("# ", "## ")):
            found.append(Signature(row, "", line.lstrip("# ")))
    return found


def signatures(path: str, text: str) -> list[Signature]:
    if path.endswith(".md"):
        return _headings(text)
    if not (grammar := _BY_ENDING.get(posixpath.splitext(path)[1])):
        return []
    from tree_sitter import Parser, QueryCursor

    language, query = _compiled(grammar)
    # A stretch may end within a definition, or be only the line that a search found.
    source = (text + "\n}" * (text.count("{") - text.count("}"))).encode(errors="replace")
    found: dict[int, Signature] = {}
    matches = [
        nodes for _, nodes in QueryCursor(query).matches(Parser(language).parse(source).root_node)
    ]
    inside = 0  # the end of the last function
    for nodes in sorted(matches, key=_start):
        if "value" in nodes:
            (node,) = nodes["value"]
            found.setdefault(row := node.start_point.row, Signature(row, "", _name(node)))
            continue
        if "type" in nodes:
            (node,) = nodes["type"]
            shown = _type(source, node, len(text.encode(errors="replace")))
        else:
            (node,) = nodes["function"]
            if node.start_byte < inside:  # a helper within a function is no part of the interface
                continue
            if "function" in node.type or "method" in node.type:
                inside = node.end_byte
            shown = _head(source, node, nodes["body"][0])
            shown = shown if len(shown) <= LONGEST else shown[:LONGEST] + "…"
        if shown:
            found[node.start_point.row] = Signature(node.start_point.row, shown, _name(node))
    return sorted(found.values())
