"""Claude Code: JSONL, with one row for each block of a reply."""

from collections import Counter, deque

from carryon import wire
from carryon.calls import clients
from carryon.calls.voices import Voices
from carryon.logs.content import (
    all_injected,
    assistant,
    checked,
    provider_usage,
    text_block,
    text_of,
    user,
)
from carryon.logs.history import History
from carryon.logs.node import Node
from carryon.logs.rows import Log
from carryon.logs.run import Message, Run
from carryon.wire.blocks import blocks_of, type_of

FORKED_AGENT = "fork-context-ref"  # the first row of a sub-agent that has its parent's history
_SPEAKERS = ("user", "assistant")
_THINKING = ("thinking", "redacted_thinking")


def matches(rows: list[Node]) -> bool:
    return any(row.data.get("type") in _SPEAKERS and row.holds("message", dict) for row in rows)


def read(log: Log) -> Run:
    history, queue = History("anthropic"), _Queue()
    model = folder = reply_id = ""
    rows = _without_rewinds(_main_thread(log.rows))
    finished = _finished_replies(rows)
    for row in rows:
        folder = folder or row.text("cwd")
        kind = row.text("type")
        if kind == "assistant":
            message = row.child("message")
            blocks = _content(row)
            if message.text("model") == "<synthetic>" or message.text("id") not in finished:
                continue
            model = message.text("model") or model
            before = history.turns[-1]
            same = bool(reply_id) and message.text("id") == reply_id
            usage = provider_usage(message.child("usage"))
            history.reply(assistant(blocks), usage, row.time("timestamp"), continues=same)
            if history.turns[-1] is not before:
                reply_id = message.text("id")
        elif kind == "user" and row.flag("isCompactSummary"):
            history.compact(text_of(_content(row)))
        elif kind == "user":
            blocks = _content(row)
            queue.delivered(blocks)
            said = all_injected(blocks) if _is_clients(row) else _as_typed(blocks, history)
            history.add(user(said), time=row.time("timestamp"))
        elif kind == FORKED_AGENT:
            history.inherit()
        elif kind == "queue-operation":
            history.add(user(_as_typed(queue.operate(row), history)))
        elif kind == "attachment" and row.child("attachment").text("type") == "queued_command":
            history.add(user(_as_typed(queue.attach(row.child("attachment")), history)))
    for blocks in queue.waiting:
        history.add(user(_as_typed(blocks, history)))
    return history.run("claude-code", model, folder)


class _Queue:
    """Messages typed while the agent works.

    One that waits for the turn to end gets a user row. One that is handed over in mid-turn leaves
    only a `remove` operation, an attachment, or both.
    """

    def __init__(self) -> None:
        self.waiting: deque[list[Message]] = deque()
        self._unmatched: Counter[str] = Counter()  # removals less attachments, by text

    def operate(self, row: Node) -> list[Message]:
        operation, blocks = row.text("operation"), _blocks(row, "content")
        if operation == "enqueue":
            self.waiting.append(blocks)
        elif operation == "popAll":  # taken back into the input box
            self.waiting.clear()
        elif operation == "dequeue" and self.waiting:
            self.waiting.popleft()
        elif operation == "remove":
            if not blocks and self.waiting:
                blocks = self.waiting[0]
            if blocks in self.waiting:
                self.waiting.remove(blocks)
            self._unmatched[text_of(blocks)] += 1
            return blocks if self._unmatched[text_of(blocks)] > 0 else []
        return []

    def attach(self, attachment: Node) -> list[Message]:
        blocks = _blocks(attachment, "prompt")
        self._unmatched[text_of(blocks)] -= 1
        if self._unmatched[text_of(blocks)] >= 0:
            return []
        self.delivered(blocks)
        return all_injected(blocks) if _is_clients(attachment) else blocks

    def delivered(self, blocks: list[Message]) -> None:
        if self.waiting and text_of(self.waiting[0]) == text_of(blocks):
            self.waiting.popleft()


def _main_thread(rows: list[Node]) -> list[Node]:
    """A sub-agent's own file has nothing but side rows, and they are its main thread."""
    main = [row for row in rows if not row.flag("isSidechain")]
    for at, row in enumerate(rows):
        if row.data.get("type") == FORKED_AGENT:
            return [each for each in rows[:at] if not each.flag("isSidechain")] + rows[at:]
    return main if matches(main) else rows


def _without_rewinds(rows: list[Node]) -> list[Node]:
    """A second prompt after the same message abandons the first, and all that followed it.

    Parent links can't simply be walked: they skip parallel results and point to missing rows.
    """
    kept: list[Node] = []
    anchors: dict[str, str] = {}  # each row's nearest user or assistant row, itself included
    prompts: dict[str, tuple[int, Node]] = {}
    for row in rows:
        kind, uuid, parent = row.text("type"), row.text("uuid"), row.text("parentUuid")
        if uuid in anchors:  # a resumed session writes earlier rows again
            continue
        anchor = anchors.get(parent, parent)
        if uuid:
            anchors[uuid] = uuid if kind in _SPEAKERS else anchor
        if anchor and kind == "user" and _is_prompt(row):
            if anchor in prompts and not row.flag("isMeta"):
                index, earlier = prompts.pop(anchor)
                if kept[index : index + 1] == [earlier]:
                    del kept[index:]
            prompts.setdefault(anchor, (len(kept), row))
        kept.append(row)
    return kept


def _finished_replies(rows: list[Node]) -> set[str]:
    """A reply that was interrupted while the model was still thinking is never sent again."""
    return {
        row.child("message").text("id")
        for row in rows
        if row.text("type") == "assistant"
        and any(block.get("type") not in _THINKING for block in _content(row))
    }


def _is_prompt(row: Node) -> bool:
    return all(part.text("type") != "tool_result" for part in row.child("message").parts("content"))


def _content(row: Node) -> list[Message]:
    message = row.child("message")
    if message.data.get("content") is None:
        raise message.error("content", "is missing")
    return _blocks(message, "content")


def _blocks(node: Node, key: str) -> list[Message]:
    return [checked(part) for part in node.parts(key)]


def _is_clients(row: Node) -> bool:
    """Whether a row's flags or origin say that no person typed it."""
    origin = row.child("origin").text("kind") if row.holds("origin", dict) else ""
    is_notification = row.data.get("commandMode") == "task-notification"
    return row.flag("isMeta") or is_notification or origin not in ("", "human")


def _as_typed(blocks: list[Message], history: History) -> list[Message]:
    """Beside results, words would be doubtful. The log knows better, so it relays them as typed."""
    turn = history.turns[-1]
    said = [
        block.get("text", "") for message in turn.said for block in blocks_of(message["content"])
    ]
    marks = map(clients.by_opening, said)
    calls = [block for reply in turn.reply for block in blocks_of(reply["content"])]
    if "tool_use" not in map(type_of, calls) or any(
        mark and mark.kind == "interruption" for mark in marks
    ):
        return blocks
    return [
        text_block(clients.RELAY_HEADER + block["text"]) if _is_bare(block) else block
        for block in blocks
    ]


def _is_bare(block: Message) -> bool:
    if block.get("type") != "text":
        return False
    voices = Voices()
    voices.hear(wire.read(user([block])))
    return voices.typed == [block["text"]]
