"""ATIF, the Agent Trajectory Interchange Format: one JSON document with a list of steps."""

import json
import re

from carryon.calls.voices import aside
from carryon.core.usage import Usage
from carryon.logs.content import injected, plausible, text_block, user
from carryon.logs.history import History
from carryon.logs.node import Node
from carryon.logs.rows import Log
from carryon.logs.run import Message, Run
from carryon.wire import usage_of

# ATIF has no field for a compaction, so each agent's is known by its fixed words.
_HANDOFF = "Performed context summarization"

_FAILED = "\n\n[error] tool reported failure"
_STREAM = re.compile(r"\n\n\[(?:stdout|stderr)\]\n\s*(.{0,40})")  # and the start of what it repeats
_EXIT_CODE = re.compile(r"^\[exit_code\] (-?\d+)$", re.M)


def matches(rows: list[Node]) -> bool:
    return len(rows) == 1 and str(rows[0].data.get("schema_version")).startswith("ATIF")


def read(log: Log) -> Run:
    rows = log.rows
    agent = rows[0].child("agent")
    model, folder = agent.text("model_name"), ""
    history = History("chat")
    handed_off = False
    for group in _groups(rows[0].children("steps")):
        step = group[0]
        source = step.one_of("source", "system", "user", "agent")
        folder = folder or step.child("extra").text("cwd")
        text = _text(step, "message")
        if source == "agent":
            model = step.text("model_name") or model
            history.reply(_reply(group), _usage(step), step.time("timestamp"))
        elif source == "user" and (handed_off or aside(text).kind == "summary"):
            history.compact(text)
        elif source == "user":
            history.add(user(_user_content(step)))
        elif source == "system" and text and not text.startswith(_HANDOFF):
            history.add({"role": "system", "content": text})
        handed_off = source == "system" and text.startswith(_HANDOFF)
        for member in group:
            _observe(history, member)
    tools = [tool.data for tool in agent.children("tool_definitions")]
    return history.run("atif", model, folder, tools)


def _groups(steps: list[Node]) -> list[list[Node]]:
    """Gather the steps of each reply: some converters write one step for each content block."""
    groups: list[list[Node]] = []
    for step in steps:
        if step.child("extra").flag("is_sidechain"):
            continue
        if groups and _continues(groups[-1], step):
            groups[-1].append(step)
        else:
            groups.append([step])
    return groups


def _continues(group: list[Node], step: Node) -> bool:
    first, last = group[0], group[-1]
    if not first.text("source") == step.text("source") == "agent":
        return False
    if _prompt(step) not in (None, _prompt(first)):
        return False
    if last.data.get("observation") or last.data.get("tool_calls"):
        # Parallel calls look like separate replies, unless only the first carries usage.
        return _is_filler(step) and _prompt(first) is not None
    return True


def _is_filler(step: Node) -> bool:
    return any(
        step.data.get("message")
        == f"Executed {call.text('function_name')} {call.text('tool_call_id')}"
        for call in step.children("tool_calls")
    )


def _prompt(step: Node) -> tuple[int, int, int] | None:
    """What a step's request measured. The output's count may grow within one reply."""
    return next(((usage.prompt, usage.cached, usage.written) for usage in _usage(step)), None)


def _usage(step: Node) -> list[Usage]:
    metrics = step.child("metrics")
    extra = usage_of(metrics.child("extra").data)  # converters copy the provider's own counts
    usage = Usage(
        prompt=metrics.count("prompt_tokens"),
        cached=metrics.count("cached_tokens"),
        written=extra.written,
        written_long=extra.written_long,
        reasoning=extra.reasoning,
        output=metrics.count("completion_tokens"),
    )
    return plausible(usage)


def _reply(group: list[Node]) -> Message:
    texts = [_text(step, "message") for step in group if not _is_filler(step)]
    reply: Message = {"role": "assistant", "content": "\n\n".join(filter(None, texts)) or None}
    # A reply's reasoning may be repeated on each of its steps.
    thoughts = dict.fromkeys(step.text("reasoning_content") for step in group)
    if reasoning := "\n\n".join(filter(None, thoughts)):
        reply["reasoning_content"] = reasoning
    if calls := [_call(call) for step in group for call in step.children("tool_calls")]:
        reply["tool_calls"] = calls
    return reply


def _call(call: Node) -> Message:
    arguments = call.data.get("arguments") or {}
    if not isinstance(arguments, str):
        arguments = json.dumps(arguments, ensure_ascii=False)
    function = {"name": call.need("function_name", str), "arguments": arguments}
    return {"id": call.need("tool_call_id", str), "type": "function", "function": function}


def _observe(history: History, step: Node) -> None:
    ids = [call.text("tool_call_id") for call in step.children("tool_calls")]
    results = step.child("observation").children("results")
    outputs: dict[str, list[str]] = {}
    for index, result in enumerate(results):
        if result.data.get("content") is None:
            continue
        text = _without_repeats(_text(result, "content"))
        call_id = result.text("source_call_id")
        if ids and not call_id:
            # A terminal agent sends several commands, then sees one screen.
            call_id = ids[index] if len(results) == len(ids) else ids[-1]
        if call_id:
            outputs.setdefault(call_id, []).append(text)
        elif text:
            history.add(user(text if step.text("source") == "agent" else injected(text)))
    for call_id, texts in outputs.items():
        history.add({"role": "tool", "tool_call_id": call_id, "content": "\n".join(texts)})


def _without_repeats(text: str) -> str:
    """Cut what the converter added. Its failure line stays, as Chat has no error flag."""
    ending = _FAILED if text.endswith(_FAILED) else ""
    text = text.removesuffix(ending)
    body, _, last_line = text.rpartition("\n")
    if last_line.startswith("[metadata] {"):
        text = body.removesuffix("\n")
    stream = _STREAM.search(text)
    if stream and stream[1].strip() in text[: stream.start()]:
        code = _EXIT_CODE.search(text, stream.start())
        text = text[: stream.start()]
        if code and not text.startswith("Exit code"):
            text = f"Exit code {code[1]}\n{text}"
    return text + ending


def _text(node: Node, key: str) -> str:
    return "\n".join(filter(None, map(_part_text, node.parts(key))))


def _part_text(part: Node) -> str:
    if part.text("type") == "image":
        return f"[image: {part.child('source').text('path')}]"
    return part.text("text")


def _user_content(step: Node) -> str | list[Message]:
    """Images are kept beside the log, so only one with a URL can be sent."""
    if not step.holds("message", list):
        return step.text("message")
    content = []
    for part in step.children("message"):
        url = part.child("source").text("path") if part.text("type") == "image" else ""
        if url.startswith(("https:", "http:", "data:")):
            content.append({"type": "image_url", "image_url": {"url": url}})
        elif text := _part_text(part):
            content.append(text_block(text))
    return content
