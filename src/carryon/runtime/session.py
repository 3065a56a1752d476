"""One conversation in memory: its history, its journal, and what its entries add up to."""

import math
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from carryon.checkpoint.pool import Pool
from carryon.core.entries import Entry, Fold, Steering
from carryon.core.lineage import Lineage
from carryon.core.messages import Json
from carryon.core.policy import Gauge
from carryon.core.steps import Step
from carryon.core.text import one_line
from carryon.core.tokens import estimate
from carryon.runtime.journal import Journal
from carryon.store.store import Archived, Conversation
from carryon.wire.history import History
from carryon.wire.request import Fixed, Request
from carryon.workspace import notices

BYTES_A_TOKEN, BYTES_A_STEP, BYTES_A_NAME = 12, 5_000, 1_200  # a name brings its lines of files


class Session:
    """Hold `lock` to use one. A session with no id serves the histories that have no reply yet."""

    def __init__(self, id: str, caller: str, workspace: str, root: str) -> None:
        self.id = id
        self.lock = threading.RLock()
        self.history = History(root)
        self.fixed = Fixed()
        self.journal = Journal(Conversation(id, caller, workspace, "", time.time(), 0, 0, ""))
        self.lineage = Lineage()
        self.gauge = Gauge()
        self.failed_at = math.inf  # the view's size when a fold last failed
        self.offline = False  # the store failed when it was last asked for news
        self._rehearsing = False
        self._applied = (0, "", 0)  # a step's number and hash, and how many of its entries
        self._pool = (Pool(), "")

    @property
    def steps(self) -> list[Step]:
        return self.history.steps

    def follow(self, request: Request) -> None:
        self.history.update(request.messages)
        self.fixed.update(request)

    @property
    def weight(self) -> int:
        """About how many bytes it holds."""
        history, pool = self.history, self._pool[0]
        held = (
            history.tokens * BYTES_A_TOKEN
            + len(self.steps) * BYTES_A_STEP
            + history.media_bytes * 2
        )
        return held + self.journal.weight + len(pool.names) * BYTES_A_NAME

    def has(self, number: int, hash: str) -> bool:
        return number == 0 or (number <= len(self.steps) and self.steps[number - 1].hash == hash)

    def settle(self, lobby: Session, waiting: Iterable[Steering] = ()) -> None:
        """Take in the history's new steps, and the pins and approvals that have no place yet."""
        self._link(lobby)
        self.catch_up()
        unplaced, self.journal.displaced = [*self.journal.displaced, *waiting], []
        for entry in unplaced:
            self.add(entry)

    def steer(self, entry: Steering, step: str) -> None:
        journal = self.journal
        journal.displaced = [other for other in journal.displaced if other is not entry]
        if any(other is entry for other in journal.entries.get(step, ())):
            return  # placed by an earlier attempt, and only its commit failed
        if entry.withdrawn:
            self.lineage_at(step).require_standing(entry)
        journal.append(step, entry)

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """Entries that are added within it reach the lineage alone, and are gone after it."""
        failed_at, self._rehearsing = self.failed_at, True
        try:
            self.catch_up()
            yield
        finally:
            self.failed_at, self._rehearsing = failed_at, False
            self.forget_lineage()

    def copy(self, messages: Sequence[Json]) -> Session:
        """Another history of this conversation, to read from."""
        other = Session(self.id, "", "", self.history.root)
        other.journal = self.journal
        other.history.update(messages)
        other.catch_up()
        return other

    def _link(self, lobby: Session) -> None:
        """Bind each step that is new to the entries last served for its parent."""
        steps, journal = self.steps, self.journal
        known = len(steps)
        while known and steps[known - 1].hash not in journal.links:
            known -= 1
        live = bool(known) and len(steps) - known <= 2
        if known == 0 and (title := next((step.typed for step in steps if step.typed), "")):
            journal.entitle(one_line(title, 80).encode(errors="replace").decode())
        head = self.history.head
        replies = [step for step in steps[known:] if step.role == "agent"]
        if self.offline and replies[1:] and any(step.signed for step in replies):
            journal.view_lost = True
        if self.id and known > head and all(step.role == "user" for step in steps[head + 1 :]):
            # An earlier run had this very reply, so its place is taken: the pins follow it.
            for step in steps[:head]:
                waiting = lobby.release(step.hash)
                journal.displaced += [entry for entry in waiting if isinstance(entry, Steering)]
        for step in steps[known:]:
            if self.id:
                parent = steps[step.number - 2].hash if step.number > 1 else ""
                journal.link(Archived(step, self.history.sources_of(step)), parent, live)
            if self.id and step.number <= head:
                for entry in lobby.release(step.hash):
                    journal.append(step.hash, entry)
            # A client that was interrupted may have added to a step that it had already sent.
            for mark in step.marks if step.hash not in journal.entries else ():
                for entry in journal.entries.get(mark, ()):
                    if not isinstance(entry, Fold):
                        journal.append(step.hash, entry)
        journal.tip = steps[-1].hash

    def release(self, step: str) -> list[Entry]:
        """Hand the entries at a step of a head over to the conversation that it has become."""
        with self.lock:
            self.forget_lineage()
            return self.journal.entries.pop(step, [])

    def forget_lineage(self) -> None:
        self.lineage, self._applied = Lineage(), (0, "", 0)

    def catch_up(self) -> None:
        """Bring the lineage to the newest step."""
        steps = self.steps
        number, hash, count = self._applied
        child = steps[number].hash if number < len(steps) else None
        if not self.has(number, hash) or len(self.journal.between(hash, child)) < count:
            self.forget_lineage()
            number = count = 0
        for at in range(max(number, 1), len(steps) + 1):
            entries = self.journal.between(
                steps[at - 1].hash, steps[at].hash if at < len(steps) else None
            )
            for entry in entries[count if at == number else 0 :]:
                self.lineage.add(at, entry)
            self._applied = at, steps[at - 1].hash, len(entries)

    def lineage_at(self, tip: str) -> Lineage:
        """The lineage of any step in the journal, with no need for the history."""
        lineage = Lineage()
        branch = self.journal.branch(tip) if self.id else [step.hash for step in self.steps]
        for number, entry in self.journal.along(branch):
            lineage.add(number, entry)
        return lineage

    def add(self, entry: Entry) -> None:
        if self._rehearsing:
            self.lineage.add(len(self.steps), entry)
            return
        self.journal.append(self.steps[-1].hash, entry)
        self.journal.view_lost &= not isinstance(entry, Fold)
        self.catch_up()

    def pool(self) -> Pool:
        """The pool, about to take in the newest step; a new one if the history was rewound."""
        pool, hash = self._pool
        self._pool = (pool if self.has(pool.through, hash) else Pool(), self.steps[-1].hash)
        return self._pool[0]

    def date(self, number: int) -> str:
        link = self.journal.links.get(self.steps[number - 1].hash)
        return notices.day(link.seen) if link and link.live else ""

    def shown(self) -> Sequence[Step]:
        """The steps after the head that the view has in full, as messages or quoted."""
        fold = self.lineage.fold
        return self.steps[fold.quoted - 1 if fold else self.history.head :]

    def size(self) -> int:
        """The tokens of checkpoint and live tail."""
        fold = self.lineage.fold
        later = self.steps[fold.through if fold else self.history.head :]
        told = sum(estimate(notice.text) for _, notice in self.lineage.notices)
        return (fold.after if fold else 0) + sum(step.tokens for step in later) + told

    def full_size(self) -> int:
        """The tokens of all the steps after the head."""
        return self.history.tokens - sum(step.tokens for step in self.steps[: self.history.head])

    def fixed_tokens(self) -> int:
        head = self.history.messages[: self.history.head_end]
        return self.fixed.tokens + sum(message.tokens for message in head)
