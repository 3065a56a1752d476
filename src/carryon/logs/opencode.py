"""opencode: one exported JSON document, in which a call and its result share a part."""

from carryon.core.usage import Usage
from carryon.logs import content
from carryon.logs.history import History
from carryon.logs.node import Node
from carryon.logs.rows import Log
from carryon.logs.run import Message, Run


def matches(rows: list[Node]) -> bool:
    if len(rows) != 1 or not rows[0].holds("messages", list):
        return False
    return any(
        isinstance(m, dict) and "info" in m and "parts" in m for m in rows[0].data["messages"]
    )


def read(log: Log) -> Run:
    rows = log.rows
    session = rows[0].child("info")
    history = History("anthropic")
    model = ""
    undone_from = session.child("revert").text("messageID")
    for message in rows[0].children("messages"):
        info, parts = message.child("info"), message.children("parts")
        if undone_from and info.text("id") == undone_from:
            break
        role = info.one_of("role", "user", "assistant")
        if role == "user":
            history.add(content.user(_blocks(parts)))
        elif info.flag("summary"):
            if not info.data.get("error"):
                history.compact(content.text_of(_blocks(parts)))
        else:
            model = info.text("modelID") or model
            for step in _steps(parts):
                time = info.child("time").time("created")
                history.reply(content.assistant(_blocks(step)), _usage(step, info), time)
                history.add(content.user(_results(step)))
    return history.run("opencode", model, session.text("directory"))


def _steps(parts: list[Node]) -> list[list[Node]]:
    """Older versions put all of a turn's model calls in one message."""
    steps: list[list[Node]] = [[]]
    for part in parts:
        if part.text("type") == "step-start":
            steps.append([])
        steps[-1].append(part)
    return steps


def _usage(step: list[Node], info: Node) -> list[Usage]:
    finish = next((part for part in step if part.text("type") == "step-finish"), info)
    tokens = finish.child("tokens")
    cached, written = tokens.child("cache").count("read"), tokens.child("cache").count("write")
    usage = Usage(
        prompt=tokens.count("input") + cached + written,
        cached=cached,
        written=written,
        output=tokens.count("output") + tokens.count("reasoning"),
        reasoning=tokens.count("reasoning"),
    )
    return content.plausible(usage)


def _blocks(parts: list[Node]) -> list[Message]:
    blocks = []
    for part in parts:
        kind = part.text("type")
        if kind == "text" and not part.flag("ignored"):
            text = part.need("text", str)
            text = content.injected(text) if part.flag("synthetic") else text
            blocks.append(content.text_block(text))
        elif kind == "reasoning" and part.text("text"):
            signature = part.child("metadata").child("anthropic").text("signature")
            blocks.append(content.thinking_block(part.text("text"), signature))
        elif kind == "file" and part.text("url").startswith("data:image/"):
            data = part.text("url").partition(",")[2]
            blocks.append(content.image_block(part.text("mime"), data))
        elif kind == "tool":
            call_id, name = part.need("callID", str), part.need("tool", str)
            arguments = part.child("state").child("input").data
            blocks.append(content.call_block(call_id, name, arguments))
    return blocks


def _results(parts: list[Node]) -> list[Message]:
    results = []
    for part in parts:
        if part.text("type") != "tool":
            continue
        state = part.child("state")
        status = state.text("status")
        if status not in ("completed", "error"):
            continue
        failed = status == "error"
        text = state.text("error" if failed else "output")
        if (metadata := state.child("metadata")).holds("exit", int):
            text = f"Exit code {metadata.count('exit')}\n{text}"
        images = _blocks(state.children("attachments"))
        output = [content.text_block(text), *images] if text and images else images or text
        results.append(content.result_block(part.text("callID"), output, failed=failed))
    return results
