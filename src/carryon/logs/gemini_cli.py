"""Gemini CLI: messages of type `user` and `gemini`, in a journal or in one document."""

from itertools import takewhile

from carryon.calls.gemini_cli import FILES_OPEN
from carryon.core.usage import Usage
from carryon.logs import gemini_cli_files
from carryon.logs.content import checked, injected, plausible
from carryon.logs.gemini_journal import entries, parts_of, text_of
from carryon.logs.history import History
from carryon.logs.node import Node
from carryon.logs.rows import Log
from carryon.logs.run import Message, Run

_FUNCTIONS = ("functionCall", "functionResponse")


def matches(rows: list[Node]) -> bool:
    return any(
        row.data.keys() >= {"sessionId", "projectHash"}
        or (row.data.get("type") == "gemini" and "id" in row.data)
        for row in rows
    )


def read(log: Log) -> Run:
    history = History("gemini")
    model = ""
    for entry in entries(log.rows):
        row = entry.row
        if entry.follows_cut:
            history.compact(None)
        if entry.kept is not None:
            _compact(history, row, entry.kept)
        elif entry.is_copy:
            continue
        elif row.text("type") == "user":
            history.add(_message("user", _said(row), row), time=row.time("timestamp"))
        else:
            model = row.text("model") or model
            history.reply(_message("model", _reply(row), row), _usage(row), row.time("timestamp"))
            history.add(_message("user", _results(row), row))
    return history.run("gemini-cli", model, gemini_cli_files.folder_of(log))


def _compact(history: History, summary: Node, kept: list[Node]) -> None:
    prompts = takewhile(lambda row: row.text("type") == "user", kept)
    opening = [_message("user", parts_of(row, "content"), row) for row in (summary, *prompts)]
    replies = sum(row.text("type") == "gemini" for row in kept)
    history.compact(text_of(summary), opening, history.before_replies(replies))


def _message(role: str, parts: list[Message], row: Node) -> Message:
    checked(Node({"parts": parts}, row.row, row.path))
    return {"role": role, "parts": [_as_sent(part) for part in parts]}


def _as_sent(part: Message) -> Message:
    """In the log, a call's id starts with the tool's name. The model is sent it without."""
    for key in _FUNCTIONS:
        function = part.get(key) or {}
        if isinstance(function.get("id"), str):
            id = function["id"].removeprefix(f"{function.get('name')}__")
            return {**part, key: {**function, "id": id}}
    return part


def _said(row: Node) -> list[Message]:
    """Where the client adds files or expands a command, `displayContent` is what was typed."""
    parts = parts_of(row, "content")
    typed = [part for part in parts_of(row, "displayContent") if part.get("text")]
    if row.holds("content", str):  # older logs join the files to the words
        words, opens, files = row.text("content").partition(f"\n{FILES_OPEN}\n")
        if opens:
            return [{"text": words}, {"text": injected(files)}]
    if not typed:
        return parts
    added = "".join(part.get("text") or "" for part in parts if part not in typed)
    others = [part for part in parts if "text" not in part]
    return [*typed, *[{"text": injected(added.strip())}] * bool(added.strip()), *others]


def _reply(row: Node) -> list[Message]:
    parts = [part for part in parts_of(row, "content") if part != {"text": ""}]
    if any("functionCall" in part or part.get("thought") for part in parts):
        return parts  # it was written as the model gave it
    thoughts = [
        {"text": f"**{each.text('subject')}** {each.text('description')}", "thought": True}
        for each in row.children("thoughts")
    ]
    return [*thoughts, *parts, *map(_call, row.children("toolCalls"))]


def _call(call: Node) -> Message:
    named = {"id": call.need("id", str), "name": call.need("name", str)}
    return {"functionCall": {**named, "args": call.child("args").data}}


def _results(row: Node) -> list[Message]:
    """Older logs have results only here, and so do newer ones for a call that was refused."""
    results = []
    for call in row.children("toolCalls"):
        if call.holds("result", str):
            named = {"id": call.text("id"), "name": call.text("name")}
            response = {"output": call.text("result")}
            results.append({"functionResponse": {**named, "response": response}})
        else:
            results += [part for part in parts_of(call, "result") if "functionResponse" in part]
    return results


def _usage(row: Node) -> list[Usage]:
    tokens = row.child("tokens")
    usage = Usage(
        prompt=tokens.count("input"),
        cached=tokens.count("cached"),
        output=tokens.count("output") + tokens.count("thoughts"),
        reasoning=tokens.count("thoughts"),
    )
    return plausible(usage)
