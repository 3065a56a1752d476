"""A command line as a sequence of parts, each with the operator that follows it.

tree-sitter hangs a redirection on the whole list before it, so its nesting doesn't say what runs
after what. A flat sequence does.
"""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

if TYPE_CHECKING:
    from tree_sitter import Language, Node

LONGEST = 100_000  # bytes, without here-documents
LONGEST_SYNTAX = 4_000  # without plain strings too; the parser's time can grow with its square
MOST_LIFTED = 50  # here-documents
LONGEST_REMEMBERED = 4_000  # characters of a command whose parts are cached
_OPERATORS = {"&&": "&&", "||": "||", "|": "|", "|&": "|", "&": "&"}
_SEQUENCES = {"list", "pipeline", "redirected_statement", "heredoc_redirect"}
_COMMANDS = {"command", "declaration_command", "unset_command"}
_ASSIGNMENTS = {"variable_assignment", "variable_assignments"}
_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_CLAUSES = {"do_group", "elif_clause", "else_clause", "case_item"}
_CONTROLS = {
    "if_statement", "for_statement", "c_style_for_statement", "while_statement", "case_statement",
    "function_definition",
}  # fmt: skip
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED_IN_QUOTES = re.compile(r'\\([$`"\\])|\\\n')
_WILD = re.compile(r"[*?\[{]")
_HEREDOC = re.compile(rb"""(?<!<)<<[ \t]*+(['"]?)(\w++)\1""")
_PLAIN_STRING = re.compile(rb"""\\.|'[^']*+'|"(?:[^"\\$`]|\\.|\$(?![({]))*+\"""", re.DOTALL)
_LIFTED = "/dev/heredoc/"


class Expanded(str):
    """A word that the shell rewrites. It has `*` for whatever can't be known."""

    __slots__ = ()


class Part(Struct):
    """One program with its arguments, or a block of parts."""

    words: list[str] = []
    block: Literal["", "group", "subshell", "control"] = ""
    body: list[Part] = []  # of a block; of a program, the commands substituted into its words
    writes: list[tuple[str, str]] = []  # ">" or ">>", and the file
    stdin: str | None = None  # a here-document, where its text is known
    hides_output: bool = False
    hides_errors: bool = False
    joins_errors: bool = False  # they go where its output goes
    negated: bool = False
    then: str = ";"


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _joined(pieces: list[str]) -> str:
    is_expanded = any(isinstance(piece, Expanded) for piece in pieces)
    return Expanded("".join(pieces)) if is_expanded else "".join(pieces)


def _word(node: Node) -> str:
    text = _text(node)
    match node.type:
        case "raw_string":
            return text[1:-1]
        case "string":
            if any(child.type != "string_content" for child in node.named_children):
                return _joined([_word(child) for child in node.named_children])
            return _ESCAPED_IN_QUOTES.sub(r"\1", text[1:-1])
        case "string_content":
            return _ESCAPED_IN_QUOTES.sub(r"\1", text)
        case "word" | "number" | "concatenation" if _is_wild(node):
            return Expanded(_WILD.split(text, maxsplit=1)[0].strip("'\"") + "*" + _ending(text))
        case "concatenation" | "command_name":
            return _joined([_word(child) for child in node.children])
        case "word" | "number" | "variable_name" | "variable_assignment":
            return _ESCAPED.sub(r"\1", text)
    return Expanded("*") if node.is_named else text


def _is_wild(node: Node) -> bool:
    bare = [child for child in node.children or [node] if child.type == "word"]
    text = "".join(_ESCAPED.sub("", _text(child)) for child in bare)
    return _WILD.search(text.replace("{}", "")) is not None


def _ending(pattern: str) -> str:
    """The literal end of a pattern such as `*.py`."""
    ending = pattern.rpartition("*")[2]
    return ending if re.fullmatch(r"[\w.-]*+", ending) else ""


def _document(body: str, is_quoted: bool) -> str | None:
    return body if is_quoted or not any(mark in body for mark in "$`\\") else None


def _substituted(node: Node, parts: list[Part]) -> None:
    for child in node.named_children:
        if child.type in _SUBSTITUTIONS:
            parts.append(Part(block="subshell", body=_sequence(child)))
        else:
            _substituted(child, parts)


def _redirect(node: Node, part: Part) -> None:
    descriptor = node.child_by_field_name("descriptor")
    stream = _text(descriptor) if descriptor else "1"
    operator = next((child.type for child in node.children if not child.is_named), "")
    target, *more = [_word(word) for word in node.children_by_field_name("destination")] or [""]
    part.words += more  # arguments may follow a redirection
    if target.startswith(_LIFTED):
        part.stdin = target
    if ">" not in operator:
        return
    if operator.startswith(">&") and (target.isdecimal() or not target):
        part.joins_errors |= (stream, target) == ("2", "1")
        return
    is_both = "&" in operator
    part.hides_errors |= is_both or stream == "2"
    part.hides_output |= is_both or stream == "1"
    if not target.startswith("/dev/"):
        part.writes.append((">>" if operator.endswith(">>") else ">", target))


def _command(node: Node) -> Part:
    part = Part()
    for child in node.children:
        if child.type == "file_redirect":
            _redirect(child, part)
        elif child.type != "herestring_redirect" and (part.words or child.type not in _ASSIGNMENTS):
            part.words.append(_word(child))
    _substituted(node, part.body)
    return part


def _add(node: Node, parts: list[Part]) -> None:
    kind = node.type
    if kind in _OPERATORS and parts:
        parts[-1].then = _OPERATORS[kind]
    elif kind in _SEQUENCES or kind in _CLAUSES:
        if kind == "redirected_statement" and node.child_by_field_name("body") is None:
            parts.append(Part([":"]))
        for child in node.children:
            _add(child, parts)
    elif kind == "negated_command":
        first = len(parts)
        _add(node.named_children[0], parts)
        parts[first].negated = True
    elif kind in _COMMANDS:
        parts.append(_command(node))
    elif kind == "file_redirect" and parts:
        _redirect(node, parts[-1])
    elif kind == "subshell":
        parts.append(Part(block="subshell", body=_sequence(node)))
    elif kind == "compound_statement" and node.children[0].type == "{":
        parts.append(Part(block="group", body=_sequence(node)))
    elif kind in _CONTROLS:
        parts.append(Part(block="control", body=_sequence(node)))
    elif kind in ("test_command", "compound_statement") or kind in _ASSIGNMENTS:
        parts.append(Part(["export" if kind in _ASSIGNMENTS else "test"]))
        _substituted(node, parts[-1].body)


def _sequence(node: Node) -> list[Part]:
    parts: list[Part] = []
    for child in node.children:
        _add(child, parts)
    return parts


@cache
def _language() -> Language:
    import tree_sitter
    import tree_sitter_bash

    return tree_sitter.Language(tree_sitter_bash.language())


def _tree(source: bytes) -> Node:
    import tree_sitter

    return tree_sitter.Parser(_language()).parse(source).root_node


def _lift(source: bytes) -> tuple[bytes, dict[str, str | None]]:
    """The command with a plain redirection for each here-document, and those documents.

    The grammar fails on a `;` or a `2>&1 |` after a here-document's mark. A `<<` that is no
    here-document, such as a shift in a quoted script, has no line with its mark, and stays.
    """
    documents: dict[str, str | None] = {}
    at = 0
    for _ in range(MOST_LIFTED):
        start = _HEREDOC.search(source, at)
        if start is None:
            break
        at = start.end()
        quote, mark = start.groups()
        line, _, below = source[at:].partition(b"\n")
        body, found, after = (b"\n%b\n" % below).partition(b"\n%b\n" % mark)
        if found:
            name = f"{_LIFTED}{len(documents)}"
            documents[name] = _document((body + b"\n")[1:].decode(errors="replace"), bool(quote))
            source = b"%b < %b %b\n%b" % (source[: start.start()], name.encode(), line, after)
            at = start.start()
    return source, documents


def _put_back(parts: list[Part], documents: dict[str, str | None]) -> None:
    for part in parts:
        part.stdin = documents.get(part.stdin or "", part.stdin)
        _put_back(part.body, documents)


def _parse(command: str) -> list[Part] | None:
    source, documents = _lift(command.encode(errors="replace"))
    if len(source) > LONGEST or len(_PLAIN_STRING.sub(b"", source)) > LONGEST_SYNTAX:
        return None
    root = _tree(source)
    if root.has_error:
        return None
    try:
        parts = _sequence(root)
        _put_back(parts, documents)
    except RecursionError:
        return None
    return parts


_remembered = lru_cache(maxsize=512)(_parse)


def parse(command: str) -> list[Part] | None:
    """None if it is no valid command, or too big. The parts are shared, so never change them."""
    return _remembered(command) if len(command) <= LONGEST_REMEMBERED else _parse(command)
