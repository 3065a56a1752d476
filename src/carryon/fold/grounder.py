"""The Grounder: checks candidates against their steps and against the files. It only reads.

Supported means quoted, not true. What it can't check stays unverified.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache

from msgspec import structs

from carryon.core.ledger import Ledger
from carryon.core.records import File, Finding
from carryon.core.text import line_at, names_in
from carryon.fold.objects import Objects
from carryon.fold.tracker import Tracker

REACH = 6  # steps before a claim in which its source is looked for
SHORT, WIDEST = 300, 200  # characters of a claim, and of a quoted line
# A year is in too many lines to tell one from another.
_QUOTATION = re.compile(r'`([^`\n]{4,80})`|"([^"\n]{4,80})"|(?<![\w.])(?!20\d\d\b)(\d[\d,.]{2,}\d)')


def _has(line: str, value: str) -> bool:
    """`plan` is not in "plans", nor 120 in 1205."""
    before, found, after = line.partition(value)
    edges = before[-1:] + value[:1], value[-1:] + after[:1]
    return bool(found) and not any(len(e) == 2 and e.isascii() and e.isalnum() for e in edges)


def _support(
    finding: Finding, evidence: Sequence[tuple[int, str, str, str]], written: str
) -> Finding:
    """The finding with the line of recent output that holds the most of its exact values.

    `written` is what the agent lately put in its calls, such as a script that prints a verdict.
    """
    claim = finding.claim[:1_500]
    values = {"".join(groups) for groups in _QUOTATION.findall(claim)} | names_in(claim)
    if len(claim) > SHORT:  # a long text shares a plain word with almost any output
        values = {value for value in values if not (value.isalpha() and value.islower())}
    best, least = finding, 1
    for step, source, output, given in evidence:
        # Output that only repeats the call's own input is no evidence.
        found = [value for value in sorted(values)[:24] if value in output and value not in given]
        for value in found:
            line = line_at(output, output.index(value), WIDEST)
            score = sum(len(other) > 3 and _has(line, other) for other in found) + (
                len(values) <= 2
            )
            if score > least and not (source.startswith("`") and line.strip("> ") in written):
                least = score
                best = structs.replace(finding, source=source, source_step=step, quote=line.strip())
    return best


def ground(tracker: Tracker, ledger: Ledger, after: int) -> None:
    by_step: dict[int, list[tuple[int, str, str, str]]] = {}
    for item in tracker.evidence:
        by_step.setdefault(item[0], []).append(item)
    for finding in [r for r in tracker.candidates.values() if isinstance(r, Finding)]:
        recent = range(finding.step - 1, finding.step - 1 - REACH, -1)
        written = "\n".join(
            tracker.inputs[step] for step in range(recent[-1] - REACH, finding.step)
        )
        evidence = [item for step in recent for item in by_step.get(step, ())]
        finding = _support(finding, evidence, written)
        if f"file:{finding.source}" in tracker.records:
            others = (pair for pair in finding.about if pair[0] != finding.source)
            finding = structs.replace(
                finding, about=((finding.source, finding.source_step), *others)
            )
        tracker.put(finding)
    # Files that no call named: a script made them, or only the user spoke of them.
    for path, sightings in ledger.sightings.items():
        first = sightings[0]
        if (
            first.since > after
            and first.since in ledger.known
            and f"file:{path}" not in tracker.records
        ):
            tracker.paths.name(path)  # so that later prose can mention it
            file = File(key=f"file:{path}", steps=(first.since,), path=path)
            made = structs.replace(file, change="made", changed_at=first.since)
            tracker.put(made if first.by == "command" else file)


def line_checker(
    objects: Objects | None, ledger: Ledger, tracker: Tracker
) -> Callable[[str], Callable[[str], bool]]:
    """For each file, whether a line that the agent saw may still be quoted as part of it."""

    @cache
    def check(path: str) -> Callable[[str], bool]:
        if objects and (text := objects.text(path)) is not None:
            return _among(text)
        stale = ledger.holds(path, tracker.records[f"file:{path}"].step) is False
        return lambda line: not stale

    return check


def _among(text: str) -> Callable[[str], bool]:
    lines = {"", *(line.rstrip() for line in text.split("\n"))}
    return lambda line: line.rstrip() in lines
