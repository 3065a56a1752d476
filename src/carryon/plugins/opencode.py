"""opencode's messages: each has `info` and `parts`, and a call and its result share a part."""

from carryon.calls.clients import SUMMARY_QUESTION
from carryon.core.messages import Json, Text
from carryon.core.usage import Usage
from carryon.integrations import bridge
from carryon.integrations.bridge import OUTPUT_TOOL, Written
from carryon.logs.content import injected
from carryon.logs.node import Node
from carryon.plugins.viewing import Dialect

INTERRUPTED = "[Tool execution was interrupted]"
SENT_AS_TEXT = ("text/plain", "application/x-directory")  # files that come with a text part


def _content(parts: list[Node]) -> list[Json]:
    content = []
    for part in parts:
        kind, text, mime = part.text("type"), part.text("text"), part.text("mime")
        if kind == "text" and text and not part.flag("ignored"):
            # opencode flags what it wrote itself, so the rest is exactly what was typed.
            content.append(bridge.text(injected(text) if part.flag("synthetic") else text))
        elif kind == "file" and mime not in SENT_AS_TEXT:
            content.append(bridge.attachment(mime.startswith("image/"), "", part.text("url")))
        elif kind == "compaction":
            content.append(bridge.text(SUMMARY_QUESTION))
    return content


def _result(call: Node) -> Json:
    state = call.child("state")
    has_ended = state.text("status") == "completed"
    text = state.text("output") if has_ended else state.text("error") or INTERRUPTED
    if (metadata := state.child("metadata")).holds("exit", int):
        text = f"Exit code {metadata.count('exit')}\n{text}"
    content = [bridge.text(text), *_content(state.children("attachments"))]
    return bridge.result(call.text("callID"), content, failed=not has_ended)


def spell(message: Node) -> list[Json]:
    parts = message.children("parts")
    content = _content(parts)
    if message.child("info").text("role") == "user":
        return [{"role": "user", "content": content}] if content else []
    tools = [part for part in parts if part.text("type") == "tool"]
    calls = [
        (t.text("callID"), t.text("tool"), t.child("state").child("input").data) for t in tools
    ]
    thinking = [part.text("text") for part in parts if part.text("type") == "reasoning"]
    if not (content or calls):
        return []
    return [bridge.reply(content, calls, thinking), *map(_result, tools)]


def _parts(written: Written) -> list[Json]:
    if written.role == "tool":
        state = {"status": "completed", "input": {}, "output": written.text, "time": {}}
        return [{"type": "tool", "tool": OUTPUT_TOOL, "callID": written.call_id, "state": state}]
    return [
        bridge.text(piece.text)
        if isinstance(piece, Text)
        else {"type": "file", "mime": piece.mime, "url": bridge.url_of(piece.mime, piece.data)}
        for piece in written.pieces
    ]


def write(view: list[Written | int], history: list[Json]) -> list[Json | int]:
    messages: list[Json | int] = []
    for at, each in enumerate(view):
        if isinstance(each, int):
            messages.append(each)
        elif parts := _parts(each):  # the made-up call has none: it is written with its result
            role = "assistant" if each.role in ("agent", "tool") else "user"
            info = history[0]["info"] | {"id": f"msg_carryon_{at}", "role": role}
            messages.append({"info": info, "parts": parts})
    return messages


def usage(tokens: Node) -> Usage:
    cached, written = tokens.child("cache").count("read"), tokens.child("cache").count("write")
    reasoning = tokens.count("reasoning")
    prompt, output = tokens.count("input") + cached + written, tokens.count("output") + reasoning
    return Usage(prompt, cached, output, written=written, reasoning=reasoning)


DIALECT = Dialect(spell, write, usage)
