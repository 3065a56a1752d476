"""Gemini CLI's log is a journal of changes to a list of messages. This finds what was really said.

A message is written again whenever it grows. When the client compacts or masks its history, it
writes all that it keeps as new messages, and then removes the old ones. Here the old ones stay.
"""

from dataclasses import dataclass

from carryon.logs.node import Node
from carryon.logs.run import Message

_ACKNOWLEDGEMENT = "Got it. Thanks for the additional context!"  # follows a summary


@dataclass
class Entry:
    row: Node
    is_copy: bool = False  # of an earlier message, or else made up by the client
    follows_cut: bool = False  # of a compaction whose summary was not logged
    kept: list[Node] | None = None  # of a summary: the messages that stayed in view after it


def entries(rows: list[Node]) -> list[Entry]:
    journal = _Journal()
    for row in rows:
        if row.holds("$rewindTo", str):
            journal.rewind(row.text("$rewindTo"))
        elif row.holds("$patch", dict):
            journal.remove({str(id) for id in row.child("$patch").get("removeIds", list) or ()})
        elif row.child("$set").holds("messages", list):
            journal.replace(row.child("$set").children("messages"))
        elif "sessionId" in row.data:  # before it was a journal, the log was this one document
            journal.start_file()
            for message in row.children("messages"):
                journal.write(message)
        elif "id" in row.data:
            journal.write(row)
    return list(journal.entries.values())


def parts_of(row: Node, key: str) -> list[Message]:
    """Content is a string, a part, or a list of either."""
    content = row.data.get(key) or []
    listed = content if isinstance(content, list) else [content]
    parts = [{"text": part} if isinstance(part, str) else part for part in listed]
    for part in Node({key: parts}, row.row, row.path).children(key):
        part.text("text")
    return parts


def text_of(row: Node) -> str:
    return "".join(part.get("text") or "" for part in parts_of(row, "content"))


class _Journal:
    def __init__(self) -> None:
        self.entries: dict[str, Entry] = {}
        self._removed: set[str] = set()
        self._was_cut = False

    def start_file(self) -> None:
        self._was_cut = bool(self.entries)

    def write(self, row: Node) -> None:
        if row.need("type", str) in ("user", "gemini"):  # the others are only shown to the user
            new = Entry(row, follows_cut=self._was_cut)
            self.entries.setdefault(row.need("id", str), new).row = row
            self._was_cut = False

    def rewind(self, id: str) -> None:
        """The user goes back to a prompt. The client also goes back to a reply, to hide a call that
        was refused or stopped from the model; but that did happen.
        """
        target = self.entries.get(id)
        if target and target.row.text("type") == "user" and not _call_ids(target.row):
            while self.entries.popitem()[0] != id:
                pass

    def replace(self, messages: list[Node]) -> None:
        gone = self.entries.keys() - self._removed - {message.text("id") for message in messages}
        for message in messages:
            if message.text("id") not in self.entries:  # one that is there may be masked by now
                self.write(message)
        self.remove(gone)

    def remove(self, ids: set[str]) -> None:
        self._removed |= ids
        order = list(self.entries)
        end = max((at + 1 for at, id in enumerate(order) if id in ids), default=0)
        before, after = ([self.entries[id] for id in part] for part in (order[:end], order[end:]))
        # On resuming, the client also removes messages: those that are empty, or are commands.
        lost_a_reply = any(_is_reply(self.entries[id].row) for id in ids.intersection(order))
        if lost_a_reply and not any(entry.row.text("model") for entry in after):
            _mark_copies(before, after)


def _is_reply(row: Node) -> bool:
    return row.text("type") == "gemini" and bool(_signs(row))


def _mark_copies(before: list[Entry], after: list[Entry]) -> None:
    """What repeats nothing is no copy: the user may have loaded a saved chat."""
    known = {sign for entry in before for sign in _signs(entry.row)}
    for entry in after:
        entry.is_copy = _signs(entry.row) <= known
    for at, entry in enumerate(after[1:], 1):
        if entry.row.text("type") == "gemini" and text_of(entry.row) == _ACKNOWLEDGEMENT:
            if not after[at - 1].is_copy:
                after[at - 1].kept = [each.row for each in after[at + 1 :]]
            for each in after[at:]:
                each.is_copy = True


def _call_ids(row: Node) -> set[str]:
    parts = [Node(part, row.row) for part in parts_of(row, "content")]
    calls = [part.child(key) for part in parts for key in ("functionCall", "functionResponse")]
    return {call.text("id") for call in calls + row.children("toolCalls") if call.data}


def _signs(row: Node) -> set[str]:
    """What a copy has in common with its original, though its results may have been cut short."""
    parts = [part for part in parts_of(row, "content") if not part.get("thought")]
    return _call_ids(row) or {part["text"].strip() for part in parts if part.get("text")}
