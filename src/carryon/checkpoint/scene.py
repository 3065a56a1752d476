"""What a record is described against: the other records, the versions of files, and the folder."""

from collections.abc import Mapping
from functools import cached_property
from itertools import islice

from carryon.core.lineage import Lineage
from carryon.core.records import Claim, Command, File, Records
from carryon.core.text import is_scratch, one_line


class Scene:
    def __init__(
        self, records: Records, lineage: Lineage, folder: str, absolute: Mapping[str, str] = {}
    ) -> None:
        """Paths are given from `folder`. `absolute` has those that may be relative to another."""
        self.records, self.folder, self._absolute = records, folder, absolute
        self.ledger, self.is_approved = lineage.ledger, lineage.is_approved

    def path(self, path: str) -> str:
        path = self._absolute.get(path, path)
        return one_line(path.removeprefix(self.folder + "/") if self.folder else path, 400)

    def holds(self, path: str, step: int) -> bool | None:
        holds, file = self.ledger.holds(path, step), self.records.get(f"file:{path}")
        if holds is None and isinstance(file, File) and file.changed_at > step:
            return False
        return holds

    @cached_property
    def _changes(self) -> list[tuple[int, str]]:
        """The objects that changed last, the latest first."""
        last = {file.path: file.changed_at for file in self.records.warm(File)}
        last |= {path: seen[-1].since for path, seen in self.ledger.sightings.items() if seen[1:]}
        latest = sorted(zip(last.values(), last, strict=True), reverse=True)
        return list(
            islice(((step, path) for step, path in latest if step and not is_scratch(path)), 50)
        )

    def stale_paths(self, record: Claim) -> list[str]:
        """The objects that have changed since a finding or a result was about them."""
        about = record.about
        if isinstance(record, Command) and record.checks:
            about = (
                *((path, record.step) for at, path in self._changes if at > record.step),
                *about,
            )
        return list(dict.fromkeys(path for path, step in about if self.holds(path, step) is False))

    def staleness(self, record: Claim) -> str:
        stale = self.stale_paths(record)
        if not stale:
            return ""
        # With checked versions each path is named. Without, all of it is unverified anyway.
        named = stale[: 8 if self.ledger.current else 1]
        more = " and more" if stale[len(named) :] else ""
        return f"stale: {', '.join(map(self.path, named))}{more} changed since"
