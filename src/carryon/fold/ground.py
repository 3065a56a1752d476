"""The Grounder: checks candidates against their steps and against the files. It only reads.

Supported means quoted, not true. What it can't check stays unverified.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from msgspec import Struct, structs

from carryon.checkpoint.excerpts import Check
from carryon.core.paths import Paths
from carryon.core.records import File, Finding, Records
from carryon.core.text import has_whole, line_at, names_in
from carryon.fold.draft import Draft
from carryon.fold.job import Job
from carryon.fold.track.tracking import Evidence, Tracking

REACH = 6  # steps before a claim in which its source is looked for
SHORT, WIDEST = 300, 200  # characters of a claim, and of a quoted line
# A year is in too many lines to tell one from another.
_QUOTATION = re.compile(r'`([^`\n]{4,80})`|"([^"\n]{4,80})"|(?<![\w.])(?!20\d\d\b)(\d[\d,.]{2,}\d)')


class Grounded(Struct, frozen=True):
    draft: Draft
    paths: Paths
    quotable: Check


def _support(finding: Finding, evidence: Sequence[Evidence], written: str) -> Finding:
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
            score = sum(len(other) > 3 and has_whole(line, other) for other in found) + (
                len(values) <= 2
            )
            if score > least and not (source.startswith("`") and line.strip("> ") in written):
                least = score
                best = structs.replace(finding, source=source, source_step=step, quote=line.strip())
    return best


def _supported(tracked: Tracking) -> Iterator[Finding]:
    by_step = defaultdict(list)
    for item in tracked.evidence:
        by_step[item.step].append(item)
    for finding in tracked.draft.candidates.values():
        if not isinstance(finding, Finding):
            continue
        recent = range(finding.step - 1, finding.step - 1 - REACH, -1)
        written = [tracked.inputs[step] for step in range(recent[-1] - REACH, finding.step)]
        evidence = [item for step in recent for item in by_step[step]]
        finding = _support(finding, evidence, "\n".join(written))
        if f"file:{finding.source}" in tracked.draft.records:
            others = (pair for pair in finding.about if pair[0] != finding.source)
            about = ((finding.source, finding.source_step), *others)
            finding = structs.replace(finding, about=about)
        yield finding


def _unnamed_files(job: Job, tracked: Tracking) -> Iterator[File]:
    """Files that no call named: a script made them, or only the user spoke of them."""
    ledger = job.lineage.ledger
    for path, (first, *_) in ledger.sightings.items():
        is_new = first.since > job.lineage.tracked and first.since in ledger.known
        if is_new and f"file:{path}" not in tracked.draft.records:
            tracked.paths.name(path)  # so that later prose can mention it
            file = File(key=f"file:{path}", steps=(first.since,), path=path)
            made = structs.replace(file, change="made", changed_at=first.since)
            yield made if first.by == "command" else file


def _line_checker(job: Job, records: Records) -> Check:
    @cache
    def check(path: str) -> Callable[[str], bool]:
        if job.objects and (text := job.objects.text(path)) is not None:
            return _among(text)
        stale = job.lineage.ledger.holds(path, records[f"file:{path}"].step) is False
        return lambda line: not stale

    return check


def ground(job: Job, tracked: Tracking) -> Grounded:
    draft = Draft(tracked.draft.records)
    draft.candidates = tracked.draft.candidates.copy()
    for record in (*_supported(tracked), *_unnamed_files(job, tracked), *job.scanned.edits):
        draft.put(record)
    return Grounded(draft, tracked.paths, _line_checker(job, draft.records))


def _among(text: str) -> Callable[[str], bool]:
    lines = {"", *(line.rstrip() for line in text.split("\n"))}
    return lambda line: line.rstrip() in lines
