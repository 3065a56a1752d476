"""The tool calls in a JavaScript program, as Codex's `exec` takes one. It is parsed, never run."""

import json
from functools import cache
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from tree_sitter import Language, Node

LONGEST = 500_000  # characters
_SHELL_TOOLS = {"tools.exec_command", "tools.shell_command", "tools.shell"}
# A call within one of these may not have been made, or not only once.
_CONDITIONAL = {
    "if_statement", "for_statement", "for_in_statement", "while_statement", "do_statement",
    "switch_statement", "try_statement", "ternary_expression", "binary_expression",
    "arrow_function", "function_declaration", "function_expression",
}  # fmt: skip
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}


class Inner(Struct, frozen=True):
    text: str  # a command or a patch
    is_sure: bool
    folder: str = ""


class Calls(Struct):
    commands: list[Inner] = []
    patches: list[Inner] = []
    job: str = ""  # that it polls
    has_unread: bool = False  # a call whose text is computed


@cache
def _language() -> Language:
    import tree_sitter
    import tree_sitter_javascript

    return tree_sitter.Language(tree_sitter_javascript.language())


def _text(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def _unescaped(escape: str) -> str:
    if escape[1] == "u" and "{" not in escape:
        return str(json.loads(f'"{escape}"'))
    return _ESCAPES.get(escape[1:], escape[1:])


class _Reader:
    def __init__(self) -> None:
        self.calls = Calls()
        self._constants: dict[str, Node] = {}

    def _resolved(self, node: Node | None) -> Node | None:
        is_name = node and node.type in ("identifier", "shorthand_property_identifier")
        return self._constants.get(_text(node)) if is_name else node

    def _string(self, node: Node | None) -> str | None:
        node = self._resolved(node)
        if node and node.type == "number":
            return _text(node)
        if node is None or node.type not in ("string", "template_string"):
            return None
        pieces = []
        for piece in node.named_children:
            if piece.type == "template_substitution":
                return None
            is_escape = piece.type == "escape_sequence"
            pieces.append(_unescaped(_text(piece)) if is_escape else _text(piece))
        # A character beyond U+FFFF is escaped as two halves.
        return "".join(pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")

    def _fields(self, node: Node | None) -> dict[str, str | None]:
        node = self._resolved(node)
        fields = {}
        for pair in node.named_children if node and node.type == "object" else ():
            key = _text(pair.child_by_field_name("key") or pair).strip("'\"")
            fields[key] = self._string(pair.child_by_field_name("value") or pair)
        return fields

    def _call(self, node: Node, is_sure: bool) -> None:
        tool = _text(node.child_by_field_name("function"))
        arguments = node.child_by_field_name("arguments")
        given = arguments.named_children[0] if arguments and arguments.named_children else None
        fields = self._fields(given)
        command, folder = fields.get("cmd") or fields.get("command"), fields.get("workdir", "")
        if tool == "tools.apply_patch" and (patch := self._string(given)):
            self.calls.patches.append(Inner(patch, is_sure))
        elif tool in _SHELL_TOOLS and command:
            self.calls.commands.append(Inner(command, is_sure and folder is not None, folder or ""))
        elif tool == "tools.write_stdin":
            self.calls.job = fields.get("session_id") or ""
        elif tool in _SHELL_TOOLS or tool == "tools.apply_patch":
            self.calls.has_unread = True

    def read(self, root: Node) -> Calls:
        waiting = [(root, True)]
        while waiting:
            node, is_sure = waiting.pop()
            if node.type == "variable_declarator" and (value := node.child_by_field_name("value")):
                self._constants[_text(node.child_by_field_name("name"))] = value
            elif node.type == "assignment_expression":
                self._constants.pop(_text(node.child_by_field_name("left")), None)
            elif node.type == "call_expression":
                self._call(node, is_sure)
            is_sure = is_sure and node.type not in _CONDITIONAL
            waiting += [(child, is_sure) for child in reversed(node.named_children)]
        return self.calls


def calls_in(source: str) -> Calls:
    import tree_sitter

    if len(source) > LONGEST:
        return Calls(has_unread=True)
    tree = tree_sitter.Parser(_language()).parse(source.encode(errors="replace"))
    return Calls(has_unread=True) if tree.root_node.has_error else _Reader().read(tree.root_node)
