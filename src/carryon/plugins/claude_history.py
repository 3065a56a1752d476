"""Between Claude Code's history, which a fold cuts for good, and the whole one that `Context` needs.

A fold leaves the client with the head, then a mark that names the step, then the checkpoint. The
archive's steps, put back in the place of those three, give the history as if it had never been cut.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from itertools import dropwhile, takewhile
from typing import Any, NamedTuple

from carryon.calls import voices
from carryon.calls.clients import REMINDER
from carryon.context import Served
from carryon.core.messages import CHECKPOINT_CLOSES, NOTICE_OPENS, Json
from carryon.errors import StoreError
from carryon.logs import content
from carryon.plugins.questions import Row
from carryon.store.store import Store
from carryon.wire.blocks import blocks_of

MARK = "[CarryOn folded conversation {} through {}]"
HELD_ARCHIVES = 8  # one for each thread that is at work
_MARK = re.compile(r"\[CarryOn folded conversation (\w+) through (\w+)\]")
_OWN_NOTE = re.compile(rf"<{REMINDER}>\n[^\n]*\bcarryon plugin\b[^\n]*\n{NOTICE_OPENS}")
# With signed thinking a fold quotes the newest step, and keeps no reply as a message. Nor can the
# client keep one, so every history is made to look signed. Thinking is no part of a step's hash.
_SIGNED = content.thinking_block("", "signed")


class Restored(NamedTuple):
    messages: list[Json]
    folded_at: str = ""  # the hash of the newest step that the client's checkpoint covers


def _text(block: Json) -> str:
    return str(block["text"]) if block.get("type") == "text" else ""


def _blocks(messages: Sequence[Json]) -> Iterator[Json]:
    return (block for message in messages for block in blocks_of(message["content"]))


def texts(messages: Sequence[Json]) -> list[str]:
    return list(filter(None, map(_text, _blocks(messages))))


def _is_passing(reminder: str) -> bool:
    """`Context` adds its notices to the view itself, and the client says its mode again.

    A mode that a checkpoint kept would outlive itself, since the client no longer knows of it.
    """
    return bool(_OWN_NOTE.match(reminder)) or voices.aside(reminder).kind in ("plan", "mode")


def _lasting(given: Any) -> Any:
    """A text or some blocks, without the reminders that the history should not keep."""
    if isinstance(given, str):
        result, reminders = voices.reminders_after(given)
        kept = [reminder for reminder in reminders if not _is_passing(reminder)]
        return given if kept == reminders else "\n\n".join([result.rstrip(), *kept]).lstrip("\n")
    blocks = []
    for block in given:
        if block.get("type") == "tool_result" and block.get("content"):
            blocks.append(block | {"content": _lasting(block["content"])})
        elif not _text(block):
            blocks.append(block)
        elif text := _lasting(block["text"]):
            blocks.append(block | {"text": text})
    return blocks


def _heard(block: Json, typed: Collection[str]) -> list[Json]:
    """A result, and apart from it the user's own words that the client has added to its end.

    A tool could write the same reminder, so only words that the client reported are believed.
    """
    if not typed or block.get("type") != "tool_result" or not block.get("content"):
        return [block]
    *parts, last = blocks_of(block["content"])
    result, reminders = voices.reminders_after(_text(last))
    said = [each for each in reminders if voices.relayed_words(each).strip() in typed]
    if not said:
        return [block]
    rest = "\n\n".join([result.rstrip(), *(each for each in reminders if each not in said)])
    shorter = block | {"content": [*parts, content.text_block(rest)]}
    return [shorter, *map(content.text_block, said)]


def _respelled(message: Json, typed: Collection[str]) -> Json:
    blocks = blocks_of(message["content"])
    if message["role"] == "user":
        heard = [each for block in _lasting(blocks) for each in _heard(block, typed)]
        return content.user(sorted(heard, key=lambda block: block.get("type") != "tool_result"))
    is_signed = any(block.get("type") == "thinking" for block in blocks)
    return content.assistant(blocks if is_signed else [_SIGNED, *blocks])


def _is_restated(block: Json) -> bool:
    """After a compaction the client says again where it works, and with which tools."""
    text = _text(block).strip()
    return text.startswith(f"<{REMINDER}>") and voices.aside(text).kind not in ("relay", "report")


def _closes(text: str) -> bool:
    return text.rstrip().endswith(CHECKPOINT_CLOSES)


def _since_fold(history: list[Json], mark: str, archived: list[Json]) -> list[Json]:
    """The messages that came after a fold. The first may have joined the checkpoint's own."""
    placed = [(at, block) for at, each in enumerate(history) for block in _blocks([each])]
    from_mark = dropwhile(lambda pair: _text(pair[1]) != mark, placed)
    (last, _), *later = dropwhile(lambda pair: not _closes(_text(pair[1])), from_mark)
    joined = [block for at, block in later if at == last and not _is_restated(block)]
    # Words that were not answered yet stayed with the client, and are in the archive as well.
    unanswered = list(takewhile(lambda message: message["role"] == "user", reversed(archived)))
    for kept in _blocks(unanswered):
        words = _text(kept).strip()
        twins = [
            each for each in joined if each == kept or (words and _text(each).strip() == words)
        ]
        if twins:
            joined.remove(twins[0])
    return [content.user(joined)] * bool(joined) + history[last + 1 :]


class Archive:
    def __init__(self, store: str) -> None:
        self._store = Store(store)
        self.steps = lru_cache(HELD_ARCHIVES)(self._steps)

    def _steps(self, conversation: str, tip: str) -> list[Json]:
        """The messages of a step and of all before it."""
        branch = self._store.branch(conversation, tip)
        if not branch:
            raise StoreError("this conversation's folded steps are not in the store")
        return [each for step in self._store.messages(conversation, branch) for each in step]

    def restore(self, history: list[Json], typed: Collection[str]) -> Restored:
        respelled = (_respelled(message, typed) for message in history)
        history = [each for each in respelled if each["content"]]
        mark = next(filter(None, map(_MARK.match, texts(history[:1]))), None)
        if not mark:
            return Restored(history)
        archived = self.steps(*mark.groups())
        return Restored(archived + _since_fold(history, mark.string, archived), mark[2])


def _row(role: str, block: Json) -> Json:
    row: Json = {"role": role, "text": _text(block), "toolUses": []}
    if block["type"] == "tool_use":
        row["toolUses"] = [{"tool_use_id": block["id"], "tool": block["name"], "input": {}}]
    elif block["type"] == "tool_result":
        result = {"tool_use_id": block["tool_use_id"], "text": block["content"], "isError": False}
        row["toolResults"] = [result]
    return row


def head_rows(history: list[Json], own: list[Row]) -> list[Json | int]:
    """The head as the client has it. A row that is kept brings its reminders along.

    So where one of those may be outdated, the words are written anew, unless an image would be lost.
    """
    head = list(takewhile(lambda row: row.is_typed and not _MARK.match(row.text), own))
    blocks = list(_blocks(history[:1]))
    if _lasting(blocks) == blocks or not all(map(_text, blocks)):
        return list(range(len(head)))
    return [_row("user", content.text_block(row.text)) for row in head if _lasting(row.text)]


def rows_of(view: list[Json], checkpoint: str, served: Served, own: list[Row]) -> list[Json | int]:
    """The client's transcript after the head: the checkpoint, and words that are not answered yet."""
    spoken = [(message["role"], block) for message in view for block in _blocks([message])]
    spoken = list(dropwhile(lambda pair: _text(pair[1]) != checkpoint, spoken))
    end = next(at for at, (_, block) in enumerate(spoken, 1) if _closes(_text(block)))
    written = [_row(role, block) for role, block in spoken[:end]]
    mark = _row("user", content.text_block(MARK.format(served.conversation, served.tip)))

    places = range(len(own))
    last = takewhile(lambda at: own[at].is_typed and not _closes(own[at].text), reversed(places))
    later = [_text(block) for _, block in spoken[end:]]
    has_tail = any(text and not text.startswith(NOTICE_OPENS) for text in later)
    return [mark, *written, *sorted(last if has_tail else ())]
