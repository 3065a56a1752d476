"""One conversation in memory: its line of steps, its journal, and what its entries add up to."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from carryon import wire
from carryon.checkpoint.pool import Pool
from carryon.core.entries import Entry, Fold, Steering
from carryon.core.identity import proof_in, root_of
from carryon.core.lineage import Lineage
from carryon.core.messages import Json
from carryon.core.steps import Step
from carryon.errors import ConversationError, StoreError
from carryon.runtime import linking
from carryon.runtime.journal import Clock, Journal
from carryon.runtime.line import Archive, Line
from carryon.runtime.tally import Tally
from carryon.store.store import Conversation, Store
from carryon.wire.history import History
from carryon.wire.request import Fixed, Request
from carryon.workspace import notices

BYTES_A_TOKEN, BYTES_A_STEP, BYTES_A_NAME = 12, 5_000, 1_200  # a name brings its lines of files


class Session:
    """Hold `lock` to use one. A session with no id serves one history that has no reply yet."""

    def __init__(
        self,
        conversation: Conversation,
        clock: Clock,
        archive: Archive,
        read: History | None = None,
    ) -> None:
        """`read` is a history that is about to be followed, as far as it has been read."""
        self.id, self.now = conversation.id, clock
        self.root = root_of(conversation.caller, conversation.workspace, conversation.name)
        self.lock = threading.RLock()
        self.offline = False  # the store failed when it was last asked for news
        self.unarchived = False  # it failed at the last commit
        self.rehearsing = False  # entries reach the lineage alone, and are never stored
        self._archive = archive
        self._history = read or History(self.root)
        self._fixed, self._recall = Fixed(), ""  # a copy has no tools, but may know this one
        self._journal = Journal(conversation, clock)
        self._line = Line(self._history, self._journal, archive)
        self._inherited: Mapping[str, list[Entry]] = {}
        self._proven = 0  # how many first steps of the history show whose it is
        self._tally = Tally()
        self._pool, self._pooled = Pool(), ""  # with the hash of the newest step in it

    # The history, as the client sent it

    def follow(self, request: Request, is_sent: bool = True) -> None:
        """A history that is not being sent to the model leaves the tools as they were."""
        self._proven = 0
        self._history.update(request.messages)
        if is_sent:
            self._fixed.update(request)

    def opens(self, messages: Sequence[Any]) -> bool:
        """Whether a history is surely this conversation's, by how it starts. It needs no lock."""
        proven = self._proven
        return proven > 0 and self._history.opens(messages, proven)

    @property
    def sent(self) -> list[Step]:
        return self._history.steps

    @property
    def sent_head(self) -> list[Step]:
        return self.sent[: self._history.head]

    @property
    def tokens(self) -> int:
        """The estimate for all the steps that were sent."""
        return self._history.tokens

    def fixed_tokens(self) -> int:
        """The estimate for what no fold removes: system prompt, tools and head."""
        return self._fixed.tokens + sum(step.tokens for step in self.sent_head)

    @property
    def markers(self) -> Mapping[int, Json]:
        """The request's cache breakpoints, by the index of their message."""
        return self._history.markers

    def recall_tool(self, named: str = "") -> str:
        """What a checkpoint should call the recall tool. Nothing, while steps are not being kept."""
        if self.offline or self.unarchived:
            return ""
        return named or self._fixed.recall_tool() or self._recall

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
        return not self.wire(request).PREFILLS and all(c.result for c in self.sent[-1].calls)

    def view(self, request: Request) -> Any:
        view = self._line.view(request.messages, self.lineage, self._fixed.cache_marks)
        return request.with_messages(view)

    # The line: the conversation's own steps, whatever the client has done to them

    @property
    def steps(self) -> list[Step]:
        return self._line.steps

    @property
    def head(self) -> int:
        """The number of first steps that every view holds."""
        return self._line.head

    @property
    def continues(self) -> int:
        """The step that this history follows as a whole, as after a compaction. Else 0."""
        return self._line.continues

    def has(self, number: int, hash: str) -> bool:
        return number == 0 or (number <= len(self.steps) and self.steps[number - 1].hash == hash)

    def tokens_left_out(self) -> int:
        """How much of the live tail the client has cleared or trimmed."""
        return self._line.tokens_left_out(self.lineage.tracked if self.lineage.fold else self.head)

    def pool(self) -> Pool:
        """The pool, about to take in the newest step; a new one if the history was rewound."""
        if not self.has(self._pool.through, self._pooled):
            self._pool = Pool()
        self._pooled = self.steps[-1].hash
        return self._pool

    @property
    def weight(self) -> int:
        """About how many bytes it holds, besides its images."""
        tokens = self.tokens + self._line.tokens_left_out(0)
        text = tokens * BYTES_A_TOKEN + len(self.steps) * BYTES_A_STEP
        return text + self._journal.weight + len(self._pool.names) * BYTES_A_NAME

    @property
    def media_bytes(self) -> int:
        return self._line.media_bytes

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

    def holds(self, key: str) -> bool:
        """Whether this is the hash of one of its steps, a call key or an alias."""
        journal = self._journal
        return key in journal.links or key in journal.calls or key in journal.aliases

    def know_as(self, alias: str) -> None:
        self._journal.add_alias(alias)

    def is_continued(self) -> bool:
        """Whether the history holds the step that was last served, if there is one."""
        tip = self.tip
        return not tip or any(tip == step.hash or tip in step.marks for step in reversed(self.sent))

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

    def answered(self, step: str) -> str:
        return self._journal.answered(step)

    def require_workspace(self, workspace: str) -> None:
        if (own := self.conversation.workspace) != workspace:
            raise ConversationError(f"that conversation's workspace is {own or 'not set'}")

    def pull(self, store: Store) -> None:
        if self._journal.pull(store):
            self._tally.reset()
        self.offline = False

    def push(self, store: Store) -> bool:
        return self._journal.push(store)

    def inherit(self, entries: Mapping[str, list[Entry]]) -> None:
        """Entries, by step, that were made before this conversation had that step."""
        self._inherited = entries

    def entries_along(self, steps: Sequence[Step]) -> dict[str, list[Entry]]:
        """For a rewind that becomes a conversation of its own to inherit."""
        return linking.shared_entries(self._journal, steps)

    def settle(self, is_sent: bool = True) -> None:
        """Take in the history's new steps, and the pins and approvals that have no place yet."""
        journal = self._journal
        orphans = self._line.place()
        if self.id:
            journal.displaced += orphans
            linking.link(journal, self._line, self._inherited, self.offline, is_sent)
            proof = proof_in(self.sent)
            self._proven = proof.number if proof else 0
        self._inherited = {}
        self._catch_up()
        if is_sent:
            unplaced, journal.displaced = journal.displaced, []
            self.add_all(unplaced)

    def close_with(self, tip: str, reply: str) -> None:
        """Archive the reply that ended a turn. A client that stops there never sends it."""
        linking.link_closing(self._journal, tip, reply)

    def add(self, entry: Entry) -> None:
        """Add an entry at the newest step."""
        if self.rehearsing:
            self.lineage.add(len(self.steps), entry)
            return
        self._journal.append(self.steps[-1].hash, entry)
        if isinstance(entry, Fold):
            self._journal.view_lost = False
        self._catch_up()

    def add_all(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.add(entry)

    def newest_entries(self) -> list[Entry]:
        return self._journal.between(self.steps[-1].hash, None)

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
            orphans = self._line.place()
            self._catch_up()
            for step in self.steps if self._inherited else ():
                for entry in self._inherited.get(step.hash, ()):
                    self.lineage.add(step.number, entry)
            self.add_all([*orphans, *linking.late_steering(self._journal, self.steps)])
            yield
        finally:
            self.rehearsing, self._inherited = False, {}
            self._tally.reset()

    def copy(self, tip: str, recall: str = "") -> Session:
        """A rehearsal of the branch that ends at a step, read from the archive if need be."""
        is_own = bool(self.steps) and self.steps[-1].hash == tip
        steps = list(self.steps) if is_own else self._line.originals(self.branch(tip))
        if not steps:
            raise StoreError("the conversation's steps can't be read from the store")
        other = Session(self.conversation, self.now, self._archive)
        other._journal, other.rehearsing = self._journal, True
        other._recall, other.offline = recall, self.offline
        other._line.show(steps)
        other._catch_up()
        other.add_all(linking.late_steering(self._journal, steps))
        return other

    # The lineage

    @property
    def lineage(self) -> Lineage:
        return self._tally.lineage

    def _catch_up(self) -> None:
        self._tally.catch_up(self.steps, self._journal)

    def entries(self, tip: str) -> Iterator[tuple[int, Entry]]:
        """The entries that a step follows, each with the number of its own step."""
        return self._journal.along(self.branch(tip))

    def lineage_at(self, tip: str) -> Lineage:
        """The lineage of any step in the journal, with no need for the history."""
        lineage = Lineage()
        for number, entry in self.entries(tip):
            lineage.add(number, entry)
        return lineage
