"""Which version of each object each step saw."""

from itertools import pairwise

from carryon.core.entries import MISSING, Look, Sighting, Version


class Ledger:
    def __init__(self) -> None:
        self.sightings: dict[str, list[Sighting]] = {}
        self.current: dict[str, Version] = {}
        self.spoken: dict[str, list[int]] = {}  # the user steps bound to each object
        self.touched: dict[str, int] = {}  # the last step that touched each object
        self.relied: dict[str, set[Version]] = {}  # the versions that the agent had to do with
        self.known: set[int] = set()
        self.looked = 0  # the newest step at the last look
        self.looked_at = 0.0

    def add(self, step: int, look: Look) -> None:
        self.looked, self.looked_at = step, look.at
        self.known.update(look.known)
        reply = look.known[0] if look.known else step
        self.touched.update(dict.fromkeys(look.touched, reply))
        for sighting in look.sightings:
            self.sightings.setdefault(sighting.path, []).append(sighting)
            self.current[sighting.path] = sighting.version
            self.relied.setdefault(sighting.path, {sighting.version})
        for path in self.relied.keys() & {*look.touched, *look.named}:
            self.relied[path].add(self.version_at(path, reply) or self.current[path])
        for number, paths in look.spoken:
            for path in paths:
                self.spoken.setdefault(path, []).append(number)

    def version_at(self, path: str, step: int) -> Version:
        """The version that a step saw. Never a guess: None unless it was checked right then."""
        if step in self.known:
            for sighting in reversed(self.sightings.get(path, [])):
                if sighting.since <= step:
                    return sighting.version
        return None

    def holds(self, path: str, step: int) -> bool | None:
        """Whether the object is as the step saw it; None if that can't be told."""
        return self._holds(path, step, self.sightings.get(path, []))

    def held(self, path: str, step: int) -> bool | None:
        """What `holds` gave before the object's latest change."""
        return self._holds(path, step, self.sightings.get(path, [])[:-1])

    def _holds(self, path: str, step: int, sightings: list[Sighting]) -> bool | None:
        if not sightings or (now := sightings[-1].version) is None:
            return None
        if (then := self.version_at(path, step)) is not None:
            return then == now
        # The step's own version is unknown, but a change that was seen after it still counts.
        checked = pairwise(s for s in sightings if s.version is not None)
        changed = any(new.since > step and new.version != old.version for old, new in checked)
        return False if changed else None

    def label(self, path: str, version: Version) -> str:
        """A version as people read it, such as `v2 (9be0)`."""
        if version in (None, MISSING):
            return version or "unverified"
        seen = [s.version for s in self.sightings.get(path, ()) if s.version not in (None, MISSING)]
        order = list(dict.fromkeys([*seen, version]))
        return f"v{order.index(version) + 1} ({str(version)[:6]})"
