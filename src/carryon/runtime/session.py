"""One conversation in memory: its history, its journal, and what its entries add up to."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from carryon import wire
from carryon.checkpoint.pool import Pool
from carryon.core.entries import Entry, Fold, Steering
from carryon.core.lineage import Lineage
from carryon.core.messages import Json, digest
from carryon.core.steps import Step
from carryon.core.text import one_line
from carryon.errors import ConversationError
from carryon.runtime.journal import Clock, Journal
from carryon.store.store import Archived, Conversation, Store
from carryon.wire.history import History
from carryon.wire.request import Fixed, Request
from carryon.wire.view import assemble
from carryon.workspace import notices

BYTES_A_TOKEN, BYTES_A_STEP, BYTES_A_NAME = 12, 5_000, 1_200  # a name brings its lines of files
MOST_OPENINGS = 1_000  # histories with entries and no reply yet
LIVE_STEPS = 2  # a reply and the user's answer; more new steps than that were not seen happening
TITLE = 80  # characters


def root_of(caller: str, workspace: str) -> str:
    """The hash that a conversation's first step is chained to."""
    return digest(caller, workspace).hex()


class Session:
    """Hold `lock` to use one. A session with no id serves the histories that have no reply yet."""

    def __init__(self, id: str, caller: str, workspace: str, clock: Clock) -> None:
        self.id, self.now = id, clock
        self.lock = threading.RLock()
        self.lineage = Lineage()
        self.offline = False  # the store failed when it was last asked for news
        self.rehearsing = False  # entries reach the lineage alone, and are never stored
        self._history = History(root_of(caller, workspace))
        self._fixed = Fixed()
        self._journal = Journal(Conversation(id, caller, workspace, "", clock(), 0, 0, ""), clock)
        self._applied = (0, "", 0)  # a step's number and hash, and how many of its entries
        self._pool, self._pooled = Pool(), ""  # with the hash of the newest step in it

    # The history

    def follow(self, request: Request) -> None:
        self._history.update(request.messages)
        self._fixed.update(request)

    def follow_messages(self, messages: Sequence[Any]) -> None:
        """`follow`, for a history that is not being sent, so that the tools stay as they were."""
        self._history.update(messages)

    def opens(self, messages: Sequence[Any]) -> bool:
        return self._history.opens(messages)

    @property
    def steps(self) -> list[Step]:
        return self._history.steps

    @property
    def head(self) -> int:
        """The number of steps before the first reply."""
        return self._history.head

    @property
    def tokens(self) -> int:
        """The estimate for all the steps."""
        return self._history.tokens

    def fixed_tokens(self) -> int:
        """The estimate for what no fold removes: system prompt, tools and head."""
        head = self._history.messages[: self._history.head_end]
        return self._fixed.tokens + sum(message.tokens for message in head)

    @property
    def markers(self) -> Mapping[int, Json]:
        """The request's cache breakpoints, by the index of their message."""
        return self._history.markers

    def has(self, number: int, hash: str) -> bool:
        return number == 0 or (number <= len(self.steps) and self.steps[number - 1].hash == hash)

    def recall_tool(self) -> str:
        return self._fixed.recall_tool()

    def wire(self, request: Request) -> wire.Wire:
        """The format to write in."""
        evidence = (message.wire for message in self._history.messages)
        fields = {**request.fields, "tools": self._fixed.values.get("tools")}
        return wire.choose(evidence, self._history.sources, fields)

    def takes_text(self, request: Request) -> bool:
        """Whether a message may be added after the history's last."""
        if self._history.sources[-1].get("type") == "compaction_trigger":
            return False
        if self._history.messages[-1].role != "agent":
            return True
        return not self.wire(request).PREFILLS and all(c.result for c in self.steps[-1].calls)

    def view(self, request: Request) -> Any:
        return request.with_messages(assemble(request.messages, self._history, self.lineage))

    def pool(self) -> Pool:
        """The pool, about to take in the newest step; a new one if the history was rewound."""
        if not self.has(self._pool.through, self._pooled):
            self._pool = Pool()
        self._pooled = self.steps[-1].hash
        return self._pool

    @property
    def weight(self) -> int:
        """About how many bytes it holds."""
        text = self.tokens * BYTES_A_TOKEN + len(self.steps) * BYTES_A_STEP
        media = self._history.media_bytes * 2  # the caller's copy, and the parsed one
        return text + media + self._journal.weight + len(self._pool.names) * BYTES_A_NAME

    # The journal

    @property
    def conversation(self) -> Conversation:
        return self._journal.conversation

    @property
    def tip(self) -> str:
        """The hash of the newest step of the branch that was last served."""
        return self._journal.tip

    @property
    def is_ahead(self) -> bool:
        """Whether it holds something that the store doesn't."""
        return self._journal.is_ahead

    @property
    def view_lost(self) -> bool:
        """Replies may have answered views that the entries don't give. Only a fold is safe then."""
        return self._journal.view_lost

    def lose_view(self) -> None:
        self._journal.view_lost = True

    def seen(self, step: Step) -> float | None:
        """When a step was first seen. None in a rehearsal, if it is new."""
        link = self._journal.links.get(step.hash)
        return link.seen if link else None

    def date(self, number: int) -> str:
        """The day of a step, if it was seen as it happened."""
        link = self._journal.links.get(self.steps[number - 1].hash)
        return notices.day(link.seen) if link and link.live else ""

    def branch(self, tip: str) -> list[str]:
        return self._journal.branch(tip)

    def newest_after(self, step: str) -> str:
        return self._journal.newest_after(step)

    def require_workspace(self, workspace: str) -> None:
        if (own := self.conversation.workspace) != workspace:
            raise ConversationError(f"that conversation's workspace is {own or 'not set'}")

    def pull(self, store: Store) -> None:
        if self._journal.pull(store):
            self._forget_lineage()
        self.offline = False

    def push(self, store: Store) -> bool:
        return self._journal.push(store)

    def settle(self, lobby: Session, waiting: Iterable[Steering] = ()) -> None:
        """Take in the history's new steps, and the pins and approvals that have no place yet."""
        self._link(lobby)
        self._catch_up()
        unplaced, self._journal.displaced = [*self._journal.displaced, *waiting], []
        for entry in unplaced:
            self.add(entry)
        openings = self._journal.entries
        while not self.id and len(openings) > MOST_OPENINGS:
            del openings[next(iter(openings))]

    def add(self, entry: Entry) -> None:
        """Add an entry at the newest step."""
        if self.rehearsing:
            self.lineage.add(len(self.steps), entry)
            return
        self._journal.append(self.steps[-1].hash, entry)
        if isinstance(entry, Fold):
            self._journal.view_lost = False
        self._catch_up()

    def steer(self, entry: Steering, step: str) -> None:
        journal = self._journal
        journal.displaced = [other for other in journal.displaced if other is not entry]
        if any(other is entry for other in journal.entries.get(step, ())):
            return  # placed by an earlier attempt, and only its commit failed
        if entry.withdrawn:
            self.lineage_at(step).require_standing(entry)
        journal.append(step, entry)

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """Entries that are added within it reach the lineage alone, and are gone after it."""
        self.rehearsing = True
        try:
            self._catch_up()
            yield
        finally:
            self.rehearsing = False
            self._forget_lineage()

    def copy(self, tip: str, store: Store) -> Session:
        """A rehearsal of the branch that ends at a step, read from the archive if need be."""
        if self.steps and self.steps[-1].hash == tip:
            messages = self._history.sources
        else:
            archived = store.messages(self.id, self.branch(tip))
            messages = [message for step in archived for message in step]
        other = Session(self.id, self.conversation.caller, self.conversation.workspace, self.now)
        other._journal, other.rehearsing = self._journal, True
        other._history.update(messages)
        other._catch_up()
        return other

    def _link(self, lobby: Session) -> None:
        """Bind each step that is new to the entries last served for its parent."""
        steps, journal, head = self.steps, self._journal, self.head
        known = len(steps)
        while known and steps[known - 1].hash not in journal.links:
            known -= 1
        live = bool(known) and len(steps) - known <= LIVE_STEPS
        if known == 0 and (title := next((step.typed for step in steps if step.typed), "")):
            journal.entitle(one_line(title, TITLE).encode(errors="replace").decode())
        replies = [step for step in steps[known:] if step.role == "agent"]
        if self.offline and replies[1:] and any(step.signed for step in replies):
            journal.view_lost = True
        if self.id and known > head and all(step.role == "user" for step in steps[head + 1 :]):
            # An earlier run had this very reply, so its place is taken: the pins follow it.
            for step in steps[:head]:
                waiting = lobby._release(step.hash)
                journal.displaced += [entry for entry in waiting if isinstance(entry, Steering)]
        for step in steps[known:]:
            if self.id:
                parent = steps[step.number - 2].hash if step.number > 1 else ""
                journal.link(Archived(step, self._history.sources_of(step)), parent, live)
            if self.id and step.number <= head:
                for entry in lobby._release(step.hash):
                    journal.append(step.hash, entry)
            # A client that was interrupted may have added to a step that it had already sent.
            for mark in step.marks if step.hash not in journal.entries else ():
                for entry in journal.entries.get(mark, ()):
                    if not isinstance(entry, Fold):
                        journal.append(step.hash, entry)
        journal.tip = steps[-1].hash

    def _release(self, step: str) -> list[Entry]:
        """Hand the entries at a step of a head over to the conversation that it has become."""
        with self.lock:
            self._forget_lineage()
            return self._journal.entries.pop(step, [])

    # The lineage

    def _forget_lineage(self) -> None:
        self.lineage, self._applied = Lineage(), (0, "", 0)

    def _catch_up(self) -> None:
        """Bring the lineage to the newest step."""
        steps = self.steps
        number, hash, count = self._applied
        child = steps[number].hash if number < len(steps) else None
        if not self.has(number, hash) or len(self._journal.between(hash, child)) < count:
            self._forget_lineage()
            number = count = 0
        for at in range(max(number, 1), len(steps) + 1):
            child = steps[at].hash if at < len(steps) else None
            entries = self._journal.between(steps[at - 1].hash, child)
            for entry in entries[count if at == number else 0 :]:
                self.lineage.add(at, entry)
            self._applied = at, steps[at - 1].hash, len(entries)

    def entries(self, tip: str) -> Iterator[tuple[int, Entry]]:
        """The entries that a step follows, each with the number of its own step."""
        branch = self.branch(tip) if self.id else [step.hash for step in self.steps]
        return self._journal.along(branch)

    def lineage_at(self, tip: str) -> Lineage:
        """The lineage of any step in the journal, with no need for the history."""
        lineage = Lineage()
        for number, entry in self.entries(tip):
            lineage.add(number, entry)
        return lineage
