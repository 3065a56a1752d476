"""Cline's tools, as the single calls that they stand for.

Most of them take a list, and answer with JSON that has an outcome for each of its items.
"""

import re
from collections.abc import Callable
from typing import Any

from carryon.core.messages import Json, ToolResult
from carryon.core.steps import Call
from carryon.core.text import json_or_text, strings_in

_EXITED = re.compile(r"\[Command exited with code (-?\d{1,9})\]\n?")
_OPENINGS = ('[{"query":', '{"query":', '{"error":')
_TO_THE_MODEL = " -- NOT a tool or system failure."  # and advice, after the reason for a refusal

type Single = tuple[str, Json]  # a tool's name and its arguments


def _given(name: str, key: str) -> Callable[[Any], Single]:
    """An item is one value, or an object of arguments."""
    return lambda item: (name, item if isinstance(item, dict) else {key: item})


def _command(item: Any) -> Single:
    return "shell_command", {"command": item if isinstance(item, str) else list(strings_in(item))}


# Each tool's list, and what an item of it is.
_LISTS: dict[str, tuple[str, Callable[[Any], Single]]] = {
    "read_files": ("files", _given("read_file", "path")),
    "run_commands": ("commands", _command),
    "search_codebase": ("queries", _given("search_codebase", "query")),
    "fetch_web_content": ("requests", _given("fetch_web_content", "url")),
}
_TOOLS = {*_LISTS, "editor", "apply_patch", "spawn_agent"}


def singles(call: Call) -> list[Call]:
    """Any other call stands for itself."""
    if call.name not in _TOOLS or not (call.result and call.result.text.startswith(_OPENINGS)):
        return [call]
    answer, parts = json_or_text(call.result.text), _parts(call)
    match answer:
        case {"error": str(error)} if len(answer) == 1 and _TO_THE_MODEL in error:
            results = [ToolResult(call.id, error.partition(_TO_THE_MODEL)[0], error=True)] * len(
                parts
            )
        case {"query": _, "success": bool()}:
            results = [_result(call, answer)]
        case list() if all(isinstance(each, dict) and "success" in each for each in answer):
            results = [_result(call, each) for each in answer]
        case _:
            results = []
    if len(results) != len(parts):
        return [call]
    return [Call(call.id, *part, result) for part, result in zip(parts, results, strict=True)]


def _parts(call: Call) -> list[Single]:
    arguments = call.arguments
    if call.name in _LISTS:
        key, single = _LISTS[call.name]
        items = arguments.get(key)
        if items and isinstance(items, list):
            return list(map(single, items))
    only_new = arguments.get("old_text") is None and arguments.get("insert_line") is None
    if call.name == "editor" and only_new and "new_text" in arguments:
        return [("write_file", {"path": arguments.get("path"), "content": arguments["new_text"]})]
    return [(call.name, arguments)]


def _result(call: Call, outcome: Json) -> ToolResult:
    failed = not outcome["success"]
    text = "\n".join(strings_in(outcome.get("result") or outcome.get("error")))
    if exited := _EXITED.match(text) if failed else None:
        text = f"Exit code {exited[1]}\n{text[exited.end() :]}"
    elif call.name == "run_commands" and not failed:
        text = f"Exit code 0\n{text}"
    # The images of a whole batch come after its text, and each leaves a list where it stood.
    has_image = call.result and isinstance(outcome.get("result"), list)
    return ToolResult(call.id, text, call.result.media if call.result and has_image else (), failed)
