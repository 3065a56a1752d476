"""Calls that brought nothing new: results fetched again, work done again, failures retried.

A repeat is judged by what the call returned or wrote, so reading changed lines, or testing an
edit, is never one. Agents also repeat themselves with everything in view. A count
therefore means something only beside that of the same number of steps with no fold before them.
"""

import re
from collections.abc import Hashable, Iterable, Sequence
from statistics import median_high
from typing import Literal, get_args

from msgspec import Struct

from carryon.calls.effects import Changed, Ran, Saw, Used
from carryon.core.masking import mask
from carryon.core.messages import digest
from carryon.core.text import one_line
from carryon.measure.deeds import Deed

type Kind = Literal["fetched again", "done again", "retried"]
KINDS: tuple[Kind, ...] = get_args(Kind.__value__)
LEAST_RESULT = 40  # characters; a shorter one is a receipt, such as "ok" for a click
_DURATION = re.compile(r"\b\d[\d.]{0,12} ?(?:ms|s|sec|seconds)\b")


class Repeat(Struct, frozen=True):
    kind: Kind
    step: int
    earlier: int  # the latest step that had the same result
    what: str


class _Memory:
    """What the agent has had so far. Each method takes in one effect, and says if it is a repeat."""

    def __init__(self) -> None:
        self._last: dict[Hashable, tuple[object, int]] = {}
        self._lines: dict[str, dict[str, int]] = {}  # by file: the last step that read each line
        self._changes = 0  # to any file
        self._untested = False  # a file has changed since the last command that could test it

    def _again(self, kind: Kind, key: Hashable, value: object, at: int, what: str) -> Repeat | None:
        before, earlier = self._last.get(key, (None, 0))
        self._last[key] = value, at
        return Repeat(kind, at, earlier, one_line(mask(what))) if before == value else None

    def read(self, saw: Saw, deed: Deed) -> Repeat | None:
        lines = {line for _, line in saw.lines if line.strip()}
        if not lines:
            return self.fetched(saw.path, "", deed)
        known = self._lines.setdefault(saw.path, {})
        # Any other stretch of the file shares lines such as `}`, so most lines decide the date.
        earlier = median_high(known[line] for line in lines) if lines <= known.keys() else 0
        known.update(dict.fromkeys(lines, deed.step))
        return Repeat("fetched again", deed.step, earlier, one_line(saw.path)) if earlier else None

    def fetched(self, subject: str, output: str, deed: Deed) -> Repeat | None:
        result = deed.call.result
        pictures = [item.data for item in result.media] if result else []
        if len(output) < LEAST_RESULT and not pictures:
            return None
        value = digest(output, *pictures)
        return self._again("fetched again", ("result", subject), value, deed.step, subject)

    def changed(self, change: Changed, deed: Deed) -> Repeat | None:
        content = change.text or change.hunks or object()  # unknown content equals nothing
        what = f"{change.how} {change.path}"
        repeat = self._again("done again", ("file", change.path), content, deed.step, what)
        if not repeat:
            self._changes, self._untested = self._changes + 1, True
        return repeat

    def ran(self, ran: Ran, deed: Deed) -> Repeat | None:
        if ran.looks and ran.outcome in ("works", "ran"):
            return self.fetched(ran.command, ran.output, deed)
        key, output = ("command", ran.folder, ran.command), _DURATION.sub("", ran.output)
        tests_an_edit = self._untested
        self._untested &= ran.looks
        if ran.outcome == "failed":
            repeat = self._again("retried", key, digest(output), deed.step, ran.command)
            return None if tests_an_edit else repeat
        if ran.outcome in ("works", "ran"):
            value = digest(output), self._changes
            return self._again("done again", key, value, deed.step, ran.command)
        return None

    def used(self, used: Used, deed: Deed) -> Repeat | None:
        if used.outcome == "failed":
            key = "failure", used.subject
            return self._again("retried", key, digest(used.output), deed.step, used.subject)
        if used.topic == "report":  # a sub-agent words its answer anew each time
            task = deed.call.arguments, self._changes
            return self._again("done again", ("task", used.subject), task, deed.step, used.subject)
        if used.screen and used.screen.events:  # an app's work passes the same screens many times
            return None
        went_through = used.outcome in ("works", "ran")
        return self.fetched(used.subject, used.output, deed) if went_through else None

    def take(self, deed: Deed) -> Repeat | None:
        """A call is a repeat if all that it did is."""
        found = []
        for effect in deed.effects:
            match effect:
                case Saw(searched=False) if effect.lines or len(deed.effects) == 1:
                    found.append(self.read(effect, deed))
                case Changed():
                    found.append(self.changed(effect, deed))
                case Ran():
                    found.append(self.ran(effect, deed))
                case Used():
                    found.append(self.used(effect, deed))
        return found[-1] if found and all(found) else None


def repeats(done: Iterable[Deed]) -> list[Repeat]:
    """Every call that repeats an earlier one."""
    return list(filter(None, map(_Memory().take, done)))


def across(found: Iterable[Repeat], boundary: int, span: int | None = None) -> list[Repeat]:
    """The repeats, within `span` steps after step `boundary`, of what was last had up to it."""
    return [
        repeat
        for repeat in found
        if repeat.earlier <= boundary < repeat.step
        and (span is None or repeat.step <= boundary + span)
    ]


def counts(found: Sequence[Repeat]) -> dict[Kind, int]:
    return {kind: sum(repeat.kind == kind for repeat in found) for kind in KINDS}
