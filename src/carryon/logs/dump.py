"""Plain dumps of Anthropic Messages, OpenAI Chat, OpenAI Responses or Gemini's contents."""

import re

from carryon import wire
from carryon.errors import HistoryError, LogError
from carryon.logs.content import checked, provider_usage, user
from carryon.logs.history import History, is_reply
from carryon.logs.node import Node
from carryon.logs.rows import UNKNOWN, Log
from carryon.logs.run import Message, Run
from carryon.wire import foreign
from carryon.wire.blocks import objects_in, type_of

_LISTS = ("messages", "input", "data", "contents")
_FOREIGN_CALL = re.compile(r"(?:tool|function)(?:[A-Z-].*|_call|_response|_request)")


def matches(rows: list[Node]) -> bool:
    if key := _list_key(rows):
        items = rows[0].data[key]
        return isinstance(items, str) or any(map(_is_message, items))
    return any(_is_message(row.data) for row in rows)


def read(log: Log) -> Run:
    rows = log.rows
    key = _list_key(rows)
    request = rows[0] if key else Node({}, "")
    if request.holds(key, str):
        messages = [user(request.text(key))]
    else:
        messages = [_message(node) for node in (request.children(key) if key else rows)]
    if key == "data" and _is_newest_first(messages):
        messages.reverse()
    choices = [choice.child("message") for choice in request.children("choices")[:1]]
    answer = [_message(node) for node in choices or request.children("output")]

    name = _wire(messages + answer, request.data, key)
    history = History(name)
    if name == "responses" and request.holds("instructions", str):
        history.add({"role": "system", "content": request.text("instructions")})
    for message in messages:
        if name == "gemini" and "parts" not in message:
            raise LogError(f"{UNKNOWN}: only some of its messages have `parts`")
        if name != "responses" and "role" not in message:
            raise LogError(f"a {message['type']!r} item has no role, among {name} messages")
        history.add(message)
    # A stored completion's usage and time are those of its last call alone.
    time = request.time("created") or request.time("created_at")
    for message in answer:
        history.add(message, provider_usage(request.child("usage")), time)
    tools = [tool.data for tool in request.children("tools")]
    return history.run(name, request.text("model"), tools=tools)


def _list_key(rows: list[Node]) -> str:
    """Where a lone document keeps its messages."""
    if len(rows) != 1 or "role" in rows[0].data:
        return ""
    if rows[0].holds("input", str) and "model" in rows[0].data:
        return "input"
    return next((key for key in _LISTS if rows[0].holds(key, list)), "")


def _is_message(value: object) -> bool:
    return isinstance(value, dict) and (
        "call_id" in value
        or value.get("role") in ("system", "developer", "user", "assistant", "model")
    )


def _message(node: Node) -> Message:
    if "role" in node.data or not node.text("type"):
        node.need("role", str)
    return checked(node)


def _is_newest_first(items: list[Message]) -> bool:
    """The API lists items newest first unless asked otherwise."""
    first, last = items[0], items[-1]
    return (is_reply(first) or "call_id" in first) and "role" in last and not is_reply(last)


def _wire(messages: list[Message], document: Message, key: str) -> str:
    try:
        for number, message in enumerate(messages, 1):
            foreign.check_message(message, number)
            _check_blocks(message, number)
        foreign.check_history(map(wire.read, messages))
        if key == "input":
            return "responses"
        if "choices" in document:
            return "chat"
        return wire.detect(messages, document if key == "messages" else None).NAME
    except HistoryError as error:
        raise LogError(f"{UNKNOWN}: {error}") from error


def _check_blocks(message: Message, number: int) -> None:
    """A request may pass with blocks that aren't read. A log would be measured without its calls."""
    for block in objects_in(message.get("content")):
        kind = type_of(block)
        if not kind or _FOREIGN_CALL.fullmatch(kind):
            raise LogError(f"{UNKNOWN}: message {number} has a block that no known API has")
