"""Looking at the objects as a view is served, and telling the agent what has changed."""

import time
from collections.abc import Iterator, Sequence

from carryon.calls.effects import ANYTHING, Answered, Changed, Doubted, Polled, Ran, Saw, Used
from carryon.calls.shell.place import Shell
from carryon.calls.tools import Tools
from carryon.core.entries import MISSING, Approval, Fold, Hand, Look, Sighting, Version
from carryon.core.ledger import Ledger
from carryon.core.lineage import Lineage
from carryon.core.paths import Paths
from carryon.core.steps import Step
from carryon.core.text import one_line, strings_in
from carryon.workspace import notices
from carryon.workspace.objects import Objects, mentions

CATCH_UP = 200  # steps whose files are looked at, in a history that wasn't seen as it happened
MOST_MADE = 20  # new files noted after one command
FEW_READS = 5  # a turn that read no more files than this was about each of them
MOST_LINES = 30  # in one notice; other changes share a line


def _answers(step: Step, tools: Tools) -> list[Answered]:
    return [answer for call in step.calls for answer in tools.answers(call)]


def said_at(step: Step, tools: Tools) -> str:
    return " ".join([*(a.text or a.via for a in _answers(step, tools)), step.typed]).strip()


def versions_now(lineage: Lineage, objects: Objects) -> dict[str, Version]:
    """The present version of each object that is watched."""
    versions = {}
    for path in (*lineage.ledger.current, *lineage.approvals):
        earlier = lineage.ledger.sightings.get(path)
        checkable = not earlier or objects.can_compare(earlier[0].version)
        versions[path] = objects.version(path, path in lineage.approvals) if checkable else None
    return versions


class _Looking:
    """One look. `versions` gathers what is found."""

    def __init__(
        self, steps: Sequence[Step], lineage: Lineage, objects: Objects, tools: Tools
    ) -> None:
        self.steps, self.ledger, self.objects, self.tools = steps, lineage.ledger, objects, tools
        self.paths = Paths(objects.workspace, () if objects.workspace else self.ledger.current)
        self.versions = versions_now(lineage, objects)
        self.touched: dict[str, None] = {}
        self.written: set[str] = set()
        self.made: set[str] = set()
        self.in_prose: set[str] = set()
        self.in_commands: set[str] = set()
        self.doubted: list[str] = []  # what a call may have changed
        self.ran = False

    def watch(self, names: Sequence[str]) -> list[str]:
        """Those of these names that are objects, which are watched from now on."""
        found = []
        for path in map(self.paths.name, names):
            if path not in self.versions:
                if (version := self.objects.version(path)) in (None, MISSING):
                    continue
                self.versions[path] = version
            found.append(path)
        return found

    def named_in(self, text: str) -> list[str]:
        names = mentions(text)
        found = self.watch(names)
        found += self.watch(self.objects.find([name for name in names if name not in found]))
        # Names with spaces, or with no ending, are only recognised once they are watched.
        return found + Paths("", self.versions).named_in(text)

    def reply(self, step: Step, shell: Shell) -> None:
        for call in step.calls:
            for effect in self.tools.effects(call, shell):
                if isinstance(effect, Doubted):
                    self.ran = True
                    self.doubted += self.watch([p for p in effect.paths if ANYTHING not in p])
                    self.in_commands.update(self.doubted)
                elif isinstance(effect, Changed) or (
                    isinstance(effect, Saw) and not effect.searched
                ):
                    paths = self.watch([effect.path])
                    self.touched |= dict.fromkeys(paths)
                    self.written.update(paths if isinstance(effect, Changed) else ())
                elif isinstance(effect, Used) and effect.topic == "page":
                    self.touched |= dict.fromkeys(self.watch([effect.subject]))
                elif _may_write(effect):
                    self.ran = True
                    given = " ".join(strings_in(call.arguments))
                    self.in_commands.update(self.watch(mentions(given)))
        self.in_prose.update(self.watch(mentions(step.prose)))

    def hand(self, path: str) -> Hand:
        if path in self.written:
            return "agent"
        if path not in self.ledger.current:
            return "command" if path in self.made else ""
        return "command" if self.ran else "other"

    def sightings(self, changed_at: int, first_at: int, now: float) -> Iterator[Sighting]:
        for path, version in self.versions.items():
            if version != self.ledger.current.get(path):
                since = changed_at if path in self.ledger.current else first_at
                expected = path in self.written or path in self.in_commands
                yield Sighting(path, version, since, now, self.hand(path), expected)

    def spoken_of(self, step: Step, words: str) -> tuple[str, ...]:
        """The objects that a user's words are bound to: those in them, and in the turn before."""
        turn = _turn_before(self.steps, step)
        asked = [s.prose for s in turn] + [answer.prompt for answer in _answers(step, self.tools)]
        paths = {*self.named_in(words), *self.named_in("\n".join(asked)[-50_000:])}
        if turn:
            paths |= self._worked_on(turn[0].number)
        bound = self.ledger.spoken
        return tuple(sorted(path for path in paths if step.number not in bound.get(path, ())))

    def _worked_on(self, since: int) -> set[str]:
        """What the agent changed from this step on, and what it read if that was little."""
        changed = self.written | self.made
        for path, (*_, last) in self.ledger.sightings.items():
            if last.since >= since and last.by in ("agent", "command"):
                changed.add(path)
        touched = {path for path, step in self.ledger.touched.items() if step >= since}
        read = (touched | self.touched.keys()) - changed
        return changed | read if len(read) <= FEW_READS else changed


def _turn_before(steps: Sequence[Step], step: Step) -> Sequence[Step]:
    """The agent's steps that the user's words in `step` follow, back to the words before those."""
    end = step.number
    while end and steps[end - 1].role == "user":
        end -= 1
    start = max(end - 1, 0)
    while start and not steps[start - 1].typed:
        start -= 1
    return steps[start:end]


def _may_write(effect: object) -> bool:
    if isinstance(effect, Ran):
        return not effect.looks and effect.outcome != "refused"
    return isinstance(effect, Polled) or (
        isinstance(effect, Used) and effect.topic in ("tool", "report")
    )


def look(steps: Sequence[Step], lineage: Lineage, objects: Objects, tools: Tools) -> Look | None:
    """What is new about the objects since the last view. None if this is that view, unchanged."""
    ledger, now = lineage.ledger, time.time()
    fresh = steps[ledger.looked :]
    direct = all(step.role == "user" for step in fresh[1 if ledger.looked else 0 :])
    looking = _Looking(steps, lineage, objects, tools)
    fresh = fresh[-CATCH_UP:]
    shell = tools.shell_after(steps, len(steps) - len(fresh))
    for step in fresh:
        looking.reply(step, shell)
        tools.remember(step, shell)
    if direct and looking.ran:
        written = [
            path for path in looking.doubted if objects.written_since(path, ledger.looked_at)
        ]
        written += objects.made_since(ledger.looked_at)
        new = [path for path in written if path not in ledger.current]
        looking.made.update(looking.watch(new[:MOST_MADE]))
    # A client that was interrupted adds the user's words to the step that it last sent.
    speaking = [(step, said_at(step, tools)) for step in fresh[-20:] or steps[-1:]]
    spoken = [(step.number, looking.spoken_of(step, words)) for step, words in speaking if words]
    changed_at = first_at = len(steps) + 1
    if direct and fresh:
        # A change belongs to the calls that just ran, or else to the time before the user spoke.
        changed_at = next((s.number for s in fresh if s.calls or s.role == "user"), changed_at)
        first_at = fresh[0].number
    found = Look(
        at=now,
        known=tuple(step.number for step in fresh) if direct else (),
        sightings=tuple(looking.sightings(changed_at, first_at, now)),
        touched=tuple(looking.touched),
        named=tuple(sorted(looking.in_prose | looking.in_commands)),
        spoken=tuple((number, paths) for number, paths in spoken if paths),
    )
    return found if fresh or found.sightings or found.spoken else None


def _standing(approval: Approval, sighting: Sighting) -> bool | None:
    if approval.version is None or sighting.version is None:
        return None
    return approval.version == sighting.version


def _vouches(fold: Fold | None, old: Sighting) -> bool:
    """Whether the checkpoint has a finding or a result that rests on this version."""
    if fold is None or old.path not in fold.vouched:
        return False
    return old.since <= fold.through or (old.since == fold.through + 1 and old.by == "other")


class _Change:
    """An object's latest change, and which beliefs about it stop or start to hold."""

    def __init__(self, path: str, lineage: Lineage) -> None:
        ledger = lineage.ledger
        *earlier, new = ledger.sightings[path]
        old = next(sighting for sighting in reversed(earlier) if sighting.version is not None)
        self.path, self.old, self.new = path, old, new

        approval = lineage.approvals.get(path)
        turned = approval and _standing(approval, earlier[-1]) != _standing(approval, new)
        self.approval = approval if turned and approval not in lineage.undelivered else None

        spoken = [step for step in ledger.spoken.get(path, ()) if step < new.since]
        words = [step for step in spoken if ledger.holds(path, step) != ledger.held(path, step)]
        self.lapsed = [step for step in words if ledger.holds(path, step) is False]
        self.restored = [step for step in words if ledger.holds(path, step)]

        # The agent needs no word of its own routine work, unless the checkpoint says otherwise.
        relied = set() if new.expected else ledger.relied[path]
        believed = old.version in relied or _vouches(lineage.fold, old)
        told = self.lapsed or (self.approval and self.approval.version != new.version)
        is_approved = lineage.is_approved(path)
        self.outdates = (
            believed and not (told or is_approved) and new.version not in (None, old.version)
        )
        self.returns = new.version in relied and any(s.version == new.version for s in earlier)

    def lines(self, ledger: Ledger, said: notices.Said) -> Iterator[str]:
        name, label = one_line(self.path), ledger.label(self.path, self.new.version)
        if self.approval:
            yield notices.approval_line(self.approval, ledger)
        if self.lapsed:
            yield notices.words_line(self.path, self.lapsed, ledger, said)
        if self.new.version is None:
            yield f"{name} unverified: it can no longer be checked."
        elif self.restored:
            steps = notices.cite(self.restored[-4:])
            yield f"{name} is {label} again, so what was said of it at {steps} holds again."
        elif self.returns and not (self.approval or self.lapsed or self.outdates):
            yield f"{name} is {label} again, so what was found in that version holds again."

    def outdated_line(self, ledger: Ledger) -> str:
        then, now = ledger.label(self.path, self.old.version), notices.now(self.path, ledger)
        what = f"what was read, found or tested before was of {then}"
        return f"{one_line(self.path)} stale: {what}. {now}"


def tell(steps: Sequence[Step], lineage: Lineage, found: Look | None, tools: Tools) -> str:
    """The notice for a look that the lineage's ledger has just taken in."""
    ledger = lineage.ledger
    paths = [sighting.path for sighting in found.sightings] if found else []
    changes = [_Change(path, lineage) for path in paths if ledger.sightings[path][1:]]
    lines = []
    for entry in lineage.undelivered:
        lines += notices.steering_lines(entry, ledger)
    for change in changes:
        lines += change.lines(ledger, lambda step: said_at(steps[step - 1], tools))
    outdated = [change for change in changes if change.outdates]
    lines += [change.outdated_line(ledger) for change in outdated[:MOST_LINES]]
    if rest := outdated[MOST_LINES:]:
        lines.append("Also stale: " + ", ".join(one_line(change.path) for change in rest))
    return notices.notice(lines)
