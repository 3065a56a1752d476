"""One conversation's links and entries, mirrored in memory. It works on when the store doesn't."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice, zip_longest

from msgspec import structs

from carryon.core.entries import Entry, Fold, Notice, Steering
from carryon.core.identity import call_key
from carryon.core.steps import Step
from carryon.store.store import Archived, Changes, Conversation, Link, Placed, Store

type Clock = Callable[[], float]  # seconds since the epoch

BYTES_A_RECORD = 1_000
BATCH = 100  # steps in one commit, so that a long history doesn't keep other writers waiting


def _weight(entry: Entry) -> int:
    if isinstance(entry, Fold):
        return len(entry.checkpoint) * 2 + len(entry.edits) * BYTES_A_RECORD
    return BYTES_A_RECORD


class Journal:
    def __init__(self, conversation: Conversation, clock: Clock) -> None:
        self._clock = clock
        self.conversation = conversation  # as last read or written; revision 0 if never
        self.tip = conversation.tip
        self.title = conversation.title
        self.links: dict[str, Link] = {}
        self.calls: dict[str, str] = {}  # by call key, the step that last had it
        self.aliases: set[str] = set()
        self.entries: dict[str, list[Entry]] = {}
        self.displaced: list[Steering] = []  # pins and approvals that need a new place
        # Replies may have answered views that the entries don't give. Only a fold is safe then.
        self.view_lost = False
        self.weight = 0  # about how many bytes its entries hold
        self._new_steps: dict[str, Archived] = {}
        self._new_entries: list[Placed] = []
        self._new_aliases: list[str] = []

    def add_alias(self, key: str) -> None:
        if key not in self.aliases:
            self.aliases.add(key)
            self._new_aliases.append(key)

    def count_known(self, steps: Sequence[Step]) -> int:
        """How many of these steps have been seen before. Those are always the first."""
        known = len(steps)
        while known and steps[known - 1].hash not in self.links:
            known -= 1
        return known

    def _enter(self, link: Link) -> None:
        self.links[link.hash] = link
        if link.call:
            self.calls[link.call] = link.hash

    def link(self, archived: Archived, parent: str, live: bool) -> None:
        """Note a step at first sight, bound to the entries that its parent has now."""
        step, bound = archived.step, len(self.entries.get(parent, ()))
        now, key = self._clock(), call_key(step)
        self._enter(Link(step.hash, parent, step.number, bound, now, live, key, step.closes))
        self._new_steps[step.hash] = archived

    def append(self, step: str, entry: Entry) -> None:
        entries = self.entries.setdefault(step, [])
        if self.conversation.id:  # before the first reply there is nowhere to store it
            self._new_entries.append(Placed(step, len(entries), entry))
        entries.append(entry)
        self.weight += _weight(entry)

    def between(self, step: str, child: str | None) -> list[Entry]:
        """The entries at a step that its child follows; with no child, all of them."""
        entries = self.entries.get(step, [])
        return entries[: self.links[child].bound] if entries and child in self.links else entries

    def branch(self, tip: str) -> list[str]:
        """The hashes of a step and of all before it, in order."""
        hashes, links = [], self.links
        while link := links.get(tip):
            hashes.append(tip)
            tip = link.parent
        return hashes[::-1]

    def along(self, branch: Sequence[str]) -> Iterator[tuple[int, Entry]]:
        """The entries that a branch's last step follows, each with the number of its step."""
        for number, (step, child) in enumerate(zip_longest(branch, branch[1:]), 1):
            for entry in self.between(step, child):
                yield number, entry

    def pull(self, store: Store) -> bool:
        """Take in others' commits. True if something that was already here had to give way."""
        before = self.conversation
        changes = store.changes(before.id, before)
        forgotten = before.revision > 0 and (
            not changes or changes.conversation.created != before.created
        )
        if forgotten:
            self.links, self.calls, self.entries, self.aliases = {}, {}, {}, set()
            self._new_steps, self._new_entries, self.tip, self.title = {}, [], "", ""
            self.conversation = structs.replace(before, revision=0, created=self._clock())
            self.view_lost = True
        if not changes or changes.conversation == self.conversation:
            return forgotten
        gave_way = bool(self._new_steps or self._new_entries)
        taken = {p.step for p in changes.entries} | {link.parent for link in changes.links}
        answered = {self.links[step].parent for step in self._new_steps}
        for placed in (*self._withdraw(taken), *changes.entries):
            self.view_lost |= placed.step in answered and isinstance(placed.entry, Fold | Notice)
        for placed in changes.entries:
            self.entries.setdefault(placed.step, []).append(placed.entry)
            self.weight += _weight(placed.entry)
        for link in changes.links:
            self._enter(link)
            self._new_steps.pop(link.hash, None)
        for step in self._new_steps:
            bound = len(self.entries.get(self.links[step].parent, ()))
            self.links[step] = structs.replace(self.links[step], bound=bound)
        self.conversation, self.tip = changes.conversation, changes.conversation.tip
        self.title = changes.conversation.title
        return forgotten or gave_way

    def _withdraw(self, taken: set[str]) -> list[Placed]:
        """Drop the first uncommitted entry whose place was taken, and all that build on it."""
        new = self._new_entries
        first = next((n for n, placed in enumerate(new) if placed.step in taken), len(new))
        self._new_entries, dropped = new[:first], new[first:]
        for placed in dropped:
            del self.entries[placed.step][placed.number :]
            if isinstance(placed.entry, Steering):
                self.displaced.append(placed.entry)
        return dropped

    @property
    def is_ahead(self) -> bool:
        """Whether it holds something that the store doesn't."""
        return bool(self._new_steps or self._new_entries or self.displaced)

    def push(self, store: Store) -> bool:
        """Commit what is new. False if another commit came first: pull, and try again."""
        with_entries = {placed.step for placed in self._new_entries}
        while len(self._new_steps) > BATCH:
            batch = list(islice(self._new_steps, BATCH))
            if any(self.links[step].parent in with_entries for step in batch):
                break  # a step is never committed before the entries that it follows
            if not self._commit(store, batch, [], batch[-1]):
                return False
        is_moved = self.tip != self.conversation.tip
        if not (self._new_steps or self._new_entries or self._new_aliases or is_moved):
            return True
        if won := self._commit(store, list(self._new_steps), self._new_entries, self.tip):
            self._new_entries = []
        return won

    def _commit(self, store: Store, steps: list[str], entries: list[Placed], tip: str) -> bool:
        before = self.conversation
        after = structs.replace(
            before, revision=before.revision + 1, updated=self._clock(), tip=tip, title=self.title
        )
        changes = Changes(after, [self.links[step] for step in steps], entries)
        if not store.commit(changes, [self._new_steps[step] for step in steps], self._new_aliases):
            return False
        self.conversation, self._new_aliases = after, []
        for step in steps:
            del self._new_steps[step]
        return True

    def newest_after(self, step: str) -> str:
        """The end of the branch last served if it passes through a step, else of the newest that does."""
        if step == self.tip or step in self.branch(self.tip):
            return self.tip
        below = {step}
        for link in sorted(self.links.values(), key=lambda link: link.number):
            if link.parent in below:
                below.add(link.hash)
        return max(below, key=lambda end: (self.links[end].seen, self.links[end].number))

    def answered(self, step: str) -> str:
        """The reply that closed the turn at this step, if that was archived. Else the step itself."""
        parents = {link.parent for link in self.links.values()}
        replies = [
            link
            for link in self.links.values()
            if link.parent == step and link.closes and link.hash not in parents
        ]
        return max(replies, key=lambda link: link.seen).hash if replies else step
