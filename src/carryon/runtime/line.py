"""A conversation's own steps, from the first to the newest, beside the history that was sent.

The two are the same list until a client edits its history. From then on, entries, folds and recall
go by the original steps and their numbers, while a view is still made of the client's messages.
"""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

from msgspec import structs

from carryon.core.entries import Steering
from carryon.core.identity import call_key, summary_in
from carryon.core.lineage import Lineage
from carryon.core.messages import Json
from carryon.core.steps import Step, chained
from carryon.runtime.aligning import UNPLACED, Alignment, align
from carryon.runtime.journal import Journal
from carryon.store.store import steps_from
from carryon.wire.history import History
from carryon.wire.request import CacheMarks
from carryon.wire.view import assemble

type Archive = Callable[[Sequence[str]], list[list[Json]] | None]  # None while the store is down

TURN = 2  # steps: a reply and the user's answer


def _head(steps: Sequence[Step]) -> int:
    return next((at for at, step in enumerate(steps) if step.role == "agent"), len(steps))


class Line:
    def __init__(self, history: History, journal: Journal, archive: Archive) -> None:
        self.history = history
        self.steps = history.steps
        self.continues = 0  # the step that the whole history follows, when it first does
        self._journal, self._archive = journal, archive
        self._places: list[int] = []  # of the steps that were sent; empty if they are the line
        self._originals: dict[str, Step] = {}
        self.media_bytes = 0  # of the originals, which outlast what the client trims

    def _keep(self, step: Step) -> None:
        if step.hash not in self._originals:
            self._originals[step.hash] = step
            self.media_bytes += sum(len(item.data) for item in step.media)

    @property
    def head(self) -> int:
        """The number of first steps that every view holds: none, if the client has dropped them."""
        if not self._places:
            return self.history.head
        head = _head(self.steps)
        return head if 1 in self._places or head + 1 in self._places else 0

    def place(self) -> list[Steering]:
        """Find the history's steps. Gives the pins and approvals of steps that it has reworded."""
        self.steps, self._places, self.continues = self.history.steps, [], 0
        orphans = [] if self._is_as_sent() else self._align()
        for step in reversed(self.steps):
            if step.hash in self._originals:
                break
            self._keep(step)
        return orphans or self._at_side_request()

    def _at_side_request(self) -> list[Steering]:
        """A client's own request, as for a summary, is the tip for a while and is never continued."""
        journal, steps = self._journal, self.steps
        tip = journal.links.get(journal.tip)
        if not tip or not 1 < tip.number <= len(steps) or steps[tip.number - 1].hash == tip.hash:
            return []
        pinned = [entry for entry in journal.between(tip.hash, None) if isinstance(entry, Steering)]
        if not pinned or steps[tip.number - 2].hash != tip.parent:
            return []
        left = self.originals(journal.branch(tip.hash))
        is_side = left and left[-1].role == "user" and not left[-1].typed
        return pinned if is_side and tip.hash not in steps[tip.number - 1].marks else []

    def show(self, steps: list[Step]) -> None:
        """Stand for these steps, with no history."""
        self.steps, self._places = steps, list(range(1, len(steps) + 1))

    def _is_as_sent(self) -> bool:
        sent, journal = self.history.steps, self._journal
        known = journal.count_known(sent)
        new = sent[known:]
        if not (journal.links and new):
            return True
        if any(call_key(step) in journal.calls or summary_in(step) for step in new):
            return False
        is_at_tip = known > 0 and sent[known - 1].hash == journal.tip
        return is_at_tip or (known > self.history.head and len(new) <= TURN)

    def _align(self) -> list[Steering]:
        sent, journal = self.history.steps, self._journal
        found = filter(None, (journal.calls.get(call_key(step)) for step in reversed(sent)))
        branch = journal.branch(journal.newest_after(next(found, journal.tip)))
        line = self.originals(branch)
        if not line:
            return []
        numbers = {journal.links[hash].call: number for number, hash in enumerate(branch, 1)}
        numbers.pop("", None)
        places, kept = alignment = align(sent, self.history.head, line, numbers)
        if not places and kept == len(line):
            line = self.originals(journal.branch(journal.answered(branch[-1]))) or line
            self.continues = kept = len(line)
        steps, places = line[:kept], list(places)
        for step in sent[len(places) :]:
            own = self._chained(step, steps)
            places.append(own.number if own else UNPLACED)
            steps += [own] if own else []
        if steps and steps[-1].hash != sent[-1].hash:
            self.steps, self._places = steps, places
        return self._orphans(alignment, branch, numbers)

    def _chained(self, step: Step, before: Sequence[Step]) -> Step | None:
        """A new step of the history, as the next of the line. A bare system prompt is none."""
        messages = self.history.messages[step.start : step.end]
        in_head = step.number <= self.history.head
        if before and in_head and all(message.role == "system" for message in messages):
            return None
        *marks, hash = chained(before[-1].hash if before else self.history.root, messages, in_head)
        return structs.replace(step, number=len(before) + 1, hash=hash, marks=tuple(marks))

    def _orphans(
        self, alignment: Alignment, branch: list[str], numbers: dict[str, int]
    ) -> list[Steering]:
        """Steps whose calls are known, but which start a branch, were reworded and not undone."""
        new = self.history.steps[len(alignment.places) :]
        reaches = [
            numbers[call_key(step)] + len(new) - at
            for at, step in enumerate(new, 1)
            if call_key(step) in numbers
        ]
        if not reaches or self.steps[-1].hash in self._journal.links:
            return []
        grown = {mark for step in self.steps[alignment.kept :] for mark in step.marks}
        return [
            entry
            for number, entry in self._journal.along(branch[: reaches[-1]])
            if number > alignment.kept and isinstance(entry, Steering)
            if branch[number - 1] not in grown  # a step that only grew keeps its entries
        ]

    def originals(self, branch: Sequence[str]) -> list[Step] | None:
        """The steps of a branch as they were first sent. None if the archive can't be read."""
        if missing := [hash for hash in branch if hash not in self._originals]:
            archived = self._archive(missing)
            if archived is None:
                return None
            read = dict(zip(missing, archived, strict=True))
            steps = steps_from([self._originals.get(hash) or read[hash] for hash in branch], branch)
            for step in steps:
                self._keep(step)
        return [self._originals[hash] for hash in branch]

    def sources_of(self, step: Step) -> list[Json]:
        """The messages of a new step. In the middle of a line, a system prompt is not part of it."""
        has_prompt = step.start == 0 and self.history.messages[0].role == "system"
        is_prompt_kept = step.number == 1 or not has_prompt
        return self.history.sources_of(step)[0 if is_prompt_kept else 1 :]

    def tokens_left_out(self, after: int) -> int:
        """How much smaller the steps after this one are as they were sent."""
        if not self._places:
            return 0
        sent = self.history.steps[self._sent_through()(after) :]
        return sum(step.tokens for step in self.steps[after:]) - sum(step.tokens for step in sent)

    def _sent_through(self) -> Callable[[int], int]:
        """How many steps of the history come no later than a step of the line."""
        reached, head = list(accumulate(self._places, max)), self.history.head
        return lambda number: max(bisect_right(reached, number), head)

    def view(
        self, messages: Sequence[Any], lineage: Lineage, other_marks: CacheMarks | None
    ) -> list[Any]:
        if not self._places:
            return assemble(messages, self.history, lineage, other_marks)
        through, renumbered = self._sent_through(), Lineage()
        renumbered.records = lineage.records
        renumbered.notices = [(max(through(at), 1), notice) for at, notice in lineage.notices]
        if fold := lineage.fold:
            renumbered.fold = structs.replace(
                fold,
                through=max(through(fold.through), 1),
                start=through(fold.start - 1) + 1,
                quoted=through(fold.quoted - 1) + 1,
            )
        return assemble(messages, self.history, renumbered, other_marks)
