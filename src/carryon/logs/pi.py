"""pi: JSONL entries, linear in older files and a tree in newer ones."""

from carryon.core.usage import Usage
from carryon.errors import LogError
from carryon.logs import content
from carryon.logs.history import History, Mark
from carryon.logs.node import Node
from carryon.logs.rows import UNKNOWN, Log
from carryon.logs.run import Message, Run

# Other clients have rows like pi's, with their calls spelled otherwise.
_FOREIGN_BLOCKS = ("tool_use", "tool_result", "tool-call", "tool-result")


def matches(rows: list[Node]) -> bool:
    return any(row.data.get("type") == "message" and row.holds("message", dict) for row in rows)


def read(log: Log) -> Run:
    rows = log.rows
    history = History("anthropic")
    model = ""
    marks: dict[str, Mark] = {}
    for index, row in enumerate(_current_branch(rows)):
        marks[row.text("id") or str(index)] = history.mark()
        kind = row.text("type")
        if kind == "message":
            message = row.child("message")
            _add(history, message, row.time("timestamp"))
            model = message.text("model") or model
        elif kind == "compaction":
            first = row.text("firstKeptEntryId") or str(row.get("firstKeptEntryIndex", int))
            history.compact(row.text("summary"), kept_from=marks.get(first))
        elif kind == "branch_summary":
            _inject(history, row.text("summary"))
        elif kind == "custom_message":
            _inject(history, content.text_of(_blocks(row)))
    return history.run("pi", model, rows[0].text("cwd"))


def _current_branch(rows: list[Node]) -> list[Node]:
    """From the root to the last entry. Where a link is missing, file order stands in for it."""
    parents: list[int] = []
    seen: dict[str, int] = {}
    for index, row in enumerate(rows):
        is_root = row.data.get("parentId", "") is None
        parents.append(-1 if is_root else seen.get(row.text("parentId"), index - 1))
        if entry_id := row.text("id"):
            seen[entry_id] = index
    branch, index = [], len(rows) - 1
    while index >= 0:
        branch.append(rows[index])
        index = parents[index]
    return branch[::-1]


def _add(history: History, message: Node, time: float | None) -> None:
    role = message.need("role", str)
    if role == "assistant":
        usage = _usage(message.child("usage"))
        history.reply(content.assistant(_blocks(message)), usage, time)
    elif role == "user":
        history.add(content.user(_blocks(message)))
    elif role == "toolResult":
        call_id, failed = message.need("toolCallId", str), message.flag("isError")
        history.add(content.user([content.result_block(call_id, _blocks(message), failed=failed)]))
    elif role == "bashExecution" and not message.flag("excludeFromContext"):
        code = message.get("exitCode", int)
        ending = "" if code is None else f"Exit code {code}\n"
        command = message.text("command")
        _inject(history, f"The user ran `{command}`\n{ending}{message.text('output')}")
    elif role in ("custom", "hookMessage"):
        _inject(history, content.text_of(_blocks(message)))


def _usage(counts: Node) -> list[Usage]:
    cached, written = counts.count("cacheRead"), counts.count("cacheWrite")
    prompt = counts.count("input") + cached + written
    return content.plausible(Usage(prompt, cached, counts.count("output"), written=written))


def _inject(history: History, text: str) -> None:
    history.add(content.user(content.injected(text)))


def _blocks(message: Node) -> list[Message]:
    blocks = []
    for part in message.parts("content"):
        kind = part.text("type")
        if kind == "text" and part.need("text", str):
            blocks.append(content.text_block(part.text("text")))
        elif kind == "thinking" and part.text("thinking"):
            signature = part.text("thinkingSignature")
            blocks.append(content.thinking_block(part.text("thinking"), signature))
        elif kind == "image":
            blocks.append(content.image_block(part.text("mimeType"), part.text("data")))
        elif kind in _FOREIGN_BLOCKS:
            raise LogError(f"{UNKNOWN}: {part.row} is like pi's, but pi has no {kind} block")
        elif kind == "toolCall":
            call_id, name = part.need("id", str), part.need("name", str)
            blocks.append(content.call_block(call_id, name, part.child("arguments").data))
    return blocks
