"""Keeping a lineage up to date, at the cost of the entries that are new."""

from collections.abc import Sequence

from carryon.core.lineage import Lineage
from carryon.core.steps import Step
from carryon.runtime.journal import Journal


def _after(steps: Sequence[Step], number: int) -> str | None:
    return steps[number].hash if number < len(steps) else None


class Tally:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lineage = Lineage()
        # The last step that was taken in, and how many of its entries were.
        self._number, self._hash, self._count = 0, "", 0

    def _still_holds(self, steps: Sequence[Step], journal: Journal) -> bool:
        number = self._number
        if number > len(steps) or (number and steps[number - 1].hash != self._hash):
            return False
        return len(journal.between(self._hash, _after(steps, number))) >= self._count

    def catch_up(self, steps: Sequence[Step], journal: Journal) -> None:
        """Bring the lineage to the newest step. After a rewind it starts again."""
        if not self._still_holds(steps, journal):
            self.reset()
        for number in range(max(self._number, 1), len(steps) + 1):
            hash = steps[number - 1].hash
            entries = journal.between(hash, _after(steps, number))
            for entry in entries[self._count if number == self._number else 0 :]:
                self.lineage.add(number, entry)
            self._number, self._hash, self._count = number, hash, len(entries)
