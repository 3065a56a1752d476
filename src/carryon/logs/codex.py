"""Codex: JSONL rollouts, whose `response_item` rows are Responses items."""

from carryon.core.usage import Usage
from carryon.logs.content import checked, plausible
from carryon.logs.history import History, Turn
from carryon.logs.node import Node
from carryon.logs.rows import Log
from carryon.logs.run import Run

_ROWS = ("session_meta", "response_item")
_LOG_ONLY_ITEMS = ("ghost_snapshot", "other")


def matches(rows: list[Node]) -> bool:
    return any(row.data.get("type") in _ROWS and "payload" in row.data for row in rows)


def read(log: Log) -> Run:
    history = History("responses")
    model = folder = ""
    total = None
    own_from = 0  # a sub-agent's file may start with a copy of its parent's history
    for row in _without_rollbacks(log.rows):
        kind = row.text("type")
        if kind == "session_meta":
            own_from = own_from or row.child("payload").count("subagent_history_start_ordinal")
        if 0 < row.count("ordinal") <= own_from:
            history.inherit()
        if kind == "session_meta" and history.mark() == (0, 0):
            meta = row.child("payload")
            folder = meta.text("cwd")
            text = _instructions(meta)
            if text and not any(_repeats(each, text) for each in log.rows):
                content = [{"type": "input_text", "text": text}]
                history.add({"type": "message", "role": "system", "content": content})
        elif kind == "turn_context":
            model = row.child("payload").text("model") or model
            folder = folder or row.child("payload").text("cwd")
        elif kind == "response_item":
            item = row.child("payload")
            if item.need("type", str) not in _LOG_ONLY_ITEMS:
                history.add(checked(item), time=row.time("timestamp"))
        elif kind == "compacted":
            payload = row.child("payload")
            kept = [checked(item) for item in payload.children("replacement_history")]
            _drop_summary_reply(history.turns[-1], payload.text("message"))
            history.compact(payload.text("message"), kept)
        elif _is_event(row, "token_count"):
            info = row.child("payload").child("info")
            # A count is repeated until the next call, so only a new total is a new call's.
            previous, total = total, info.data.get("total_token_usage") or total
            if total is None or total != previous:
                turn = history.turns[-1]
                turn.usages = turn.usages or _usage(info.child("last_token_usage"))
    return history.run("codex", model, folder)


def _drop_summary_reply(turn: Turn, summary: str) -> None:
    """Where the model wrote the summary, it is also logged as one of its replies."""
    if turn.reply and not turn.said:
        text = "".join(part.text("text") for part in Node(turn.reply[-1], "").parts("content"))
        if text and summary.endswith(f"\n{text}"):
            turn.reply.pop()


def _usage(counts: Node) -> list[Usage]:
    usage = Usage(
        prompt=counts.count("input_tokens"),
        cached=counts.count("cached_input_tokens"),
        output=counts.count("output_tokens"),
        reasoning=counts.count("reasoning_output_tokens"),
    )
    return plausible(usage)


def _instructions(meta: Node) -> str:
    if meta.holds("base_instructions", str):
        return meta.text("base_instructions")
    return meta.child("base_instructions").text("text")


def _repeats(row: Node, instructions: str) -> bool:
    """Newer models get the instructions as an item, which the log has too."""
    item = row.child("payload") if row.text("type") == "response_item" else None
    if item is None or item.text("role") != "developer":
        return False
    return any(part.text("text") == instructions for part in item.parts("content"))


def _is_event(row: Node, name: str) -> bool:
    return row.text("type") == "event_msg" and row.child("payload").text("type") == name


def _without_rollbacks(rows: list[Node]) -> list[Node]:
    kept: list[Node] = []
    prompts: list[int] = []
    for row in rows:
        if _is_event(row, "thread_rolled_back"):
            for _ in range(min(row.child("payload").count("num_turns"), len(prompts))):
                del kept[prompts.pop() :]
        elif row.text("type") == "response_item" and _is_prompt(row.child("payload")):
            prompts.append(len(kept))
        kept.append(row)
    return kept


def _is_prompt(item: Node) -> bool:
    """Codex also sends its own context as user items, in tags or under a fixed heading."""
    if item.text("role") != "user":
        return False
    texts = [part.text("text").strip() for part in item.parts("content")]
    return not all(text.startswith(("<", "# AGENTS.md")) and text.endswith(">") for text in texts)
