"""pi's messages, as its `context` event has them."""

from carryon.core.messages import Json, Text
from carryon.core.usage import Usage
from carryon.integrations import bridge
from carryon.integrations.bridge import OUTPUT_TOOL, Written
from carryon.logs.content import injected
from carryon.logs.node import Node
from carryon.plugins.viewing import Dialect

SUMMARY = "The conversation history before this point was compacted:\n"
NO_USAGE = dict.fromkeys(("input", "output", "cacheRead", "cacheWrite", "totalTokens"), 0)


def _content(message: Node) -> list[Json]:
    content = []
    for part in message.parts("content"):
        if part.text("type") == "text":
            content.append(bridge.text(part.text("text")))
        elif part.text("type") == "image":
            content.append(bridge.attachment(True, part.text("mimeType"), part.text("data")))
    return content


def _reply(message: Node) -> list[Json]:
    if message.text("stopReason") in ("error", "aborted"):  # pi never sends these again
        return []
    calls, thinking = [], []
    for part in message.parts("content"):
        if part.text("type") == "toolCall":
            calls.append((part.text("id"), part.text("name"), part.child("arguments").data))
        if part.text("type") == "thinking" or part.text("thoughtSignature"):
            thinking.append(part.text("thinking"))
    return [bridge.reply(_content(message), calls, thinking)]


def _note(message: Node) -> str:
    """What pi or an extension added. None of it was typed to the model."""
    match message.text("role"):
        case "compactionSummary":
            return SUMMARY + message.text("summary")
        case "bashExecution":
            return injected(f"The user ran `{message.text('command')}`\n{message.text('output')}")
    texts = [part.text("text") for part in message.parts("content")]
    return injected(message.text("summary") or "\n".join(texts))


def spell(message: Node) -> list[Json]:
    match message.text("role"):
        case "assistant":
            return _reply(message)
        case "toolResult":
            call, failed = message.text("toolCallId"), message.flag("isError")
            return [bridge.result(call, _content(message), failed)]
        case "user":
            return [{"role": "user", "content": _content(message)}]
    if message.flag("excludeFromContext"):
        return []
    return [{"role": "user", "content": [bridge.text(_note(message))]}]


def _message(written: Written, latest_reply: Json) -> Json:
    content: list[Json] = [
        bridge.text(piece.text)
        if isinstance(piece, Text)
        else {"type": "image", "mimeType": piece.mime, "data": piece.data}
        for piece in written.pieces
    ]
    if written.role == "tool":
        call = {"toolCallId": written.call_id, "toolName": OUTPUT_TOOL, "isError": False}
        return {"role": "toolResult", "content": content, **call}
    if written.role != "agent":
        return {"role": "user", "content": content}
    if written.call_id:
        content = [
            {"type": "toolCall", "id": written.call_id, "name": OUTPUT_TOOL, "arguments": {}}
        ]
    origin = {key: latest_reply.get(key) for key in ("api", "provider", "model")}
    ending = "toolUse" if written.call_id else "stop"
    return {
        "role": "assistant",
        "content": content,
        "stopReason": ending,
        "usage": NO_USAGE,
    } | origin


def write(view: list[Written | int], history: list[Json]) -> list[Json | int]:
    reply = next((each for each in reversed(history) if each["role"] == "assistant"), {})
    dated = {"timestamp": history[-1].get("timestamp", 0)}
    return [each if isinstance(each, int) else _message(each, reply) | dated for each in view]


def usage(counts: Node) -> Usage:
    cached, written = counts.count("cacheRead"), counts.count("cacheWrite")
    prompt = counts.count("input") + cached + written
    return Usage(prompt, cached, counts.count("output"), written=written)


DIALECT = Dialect(spell, write, usage)
