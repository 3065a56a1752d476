"""Cline: one document of messages, in blocks like Anthropic's. It has them all, even once compacted."""

import re
from typing import Any

from carryon.core.text import as_json
from carryon.core.usage import Usage
from carryon.errors import LogError
from carryon.logs import cline_files, content
from carryon.logs.history import History
from carryon.logs.node import Node
from carryon.logs.rows import Log
from carryon.logs.run import Message, Run

_TYPED = re.compile(r'<user_input mode="\w+">(.*)</user_input>', re.DOTALL)
_ANSWERS = "submit_and_exit"  # this call is how an unattended run gives its last reply
_FIELDS = {"version", "updated_at", "messages"}


def matches(rows: list[Node]) -> bool:
    return len(rows) == 1 and rows[0].data.keys() >= _FIELDS


def read(log: Log) -> Run:
    if "source_message_count" in log.rows[0].data:
        raise LogError(f"it is only Cline's last compaction; name the {cline_files.MESSAGES} file")
    history = History("anthropic")
    model = ""
    compaction = cline_files.compaction_of(log)
    for count, message in enumerate(log.rows[0].children("messages"), 1):
        _add(history, message)
        model = message.child("modelInfo").text("id") or model
        if compaction and count == compaction.count("source_message_count"):
            _compact(history, compaction.children("messages"))
    return history.run("cline", model, cline_files.folder_of(log.path))


def _add(history: History, message: Node) -> None:
    metadata, blocks, time = message.child("metadata"), _blocks(message), message.time("ts")
    if metadata.flag("displayOnly"):
        return
    if message.one_of("role", "user", "assistant") == "assistant":
        history.reply(content.assistant(blocks), _usage(message.child("metrics")), time)
    elif metadata.text("kind") == "compaction_summary":
        history.compact(content.text_of(blocks))
    elif metadata.data.get("userRunSpan") == 0 or metadata.text("displayRole") == "system":
        history.add(content.user(content.all_injected(blocks)), time=time)
    else:
        history.add(content.user(list(map(_as_typed, blocks))), time=time)


def _compact(history: History, kept: list[Node]) -> None:
    """What stayed in view is some text in the user's role, and then the last replies."""
    roles = [message.text("role") for message in kept]
    first_reply = roles.index("assistant") if "assistant" in roles else len(kept)
    opening = [content.user(_blocks(message)) for message in kept[:first_reply]]
    summary = next(filter(None, (each.child("metadata").text("summary") for each in kept)), None)
    history.compact(summary, opening, history.before_replies(roles.count("assistant")))


def _usage(metrics: Node) -> list[Usage]:
    usage = Usage(
        prompt=metrics.count("inputTokens"),
        cached=metrics.count("cacheReadTokens"),
        written=metrics.count("cacheWriteTokens"),
        output=metrics.count("outputTokens"),
    )
    return content.plausible(usage)


def _as_typed(block: Message) -> Message:
    typed = _TYPED.fullmatch(block["text"]) if block["type"] == "text" else None
    return content.text_block(typed[1]) if typed else block


def _blocks(message: Node) -> list[Message]:
    blocks = []
    for part in message.parts("content"):
        kind = part.text("type")
        if kind == "text":
            blocks.append(content.text_block(part.need("text", str)))
        elif kind == "thinking" and part.text("thinking"):
            blocks.append(content.thinking_block(part.text("thinking"), part.text("signature")))
        elif kind == "image":
            blocks.append(content.image_block(part.text("mediaType"), part.text("data")))
        elif kind == "file":
            attached = f"<path>{part.text('path')}</path>\n{part.text('content')}"
            blocks.append(content.text_block(content.injected(attached)))
        elif kind == "tool_use" and part.text("name") == _ANSWERS:
            blocks.append(content.text_block(part.child("input").text("summary")))
        elif kind == "tool_use":
            call_id, name = part.need("id", str), part.need("name", str)
            blocks.append(content.call_block(call_id, name, content.arguments(part, "input")))
        elif kind == "tool_result" and part.text("name") != _ANSWERS:
            call_id, failed = part.need("tool_use_id", str), part.flag("is_error")
            blocks.append(content.result_block(call_id, _output(part), failed=failed))
    return blocks


def _output(result: Node) -> str | list[Message]:
    """A tool that does several things at once lists their outcomes, and the model is sent that JSON."""
    output = result.data.get("content") or ""
    if isinstance(output, str):
        return output
    if isinstance(output, list) and all(
        isinstance(each, dict) and "type" in each for each in output
    ):
        return _blocks(result)
    images: list[Message] = []
    text = as_json(_without_images(output, images))
    return [content.text_block(text), *images] if images else text


def _without_images(value: Any, images: list[Message]) -> Any:
    """The value with a word for each image in it. Those are added to `images`."""
    match value:
        case {"type": "image", "mediaType": str(media_type), "data": str(data)}:
            images.append(content.image_block(media_type, data))
            return "[image]"
        case dict():
            return {key: _without_images(inner, images) for key, inner in value.items()}
        case list():
            return [_without_images(inner, images) for inner in value]
    return value
