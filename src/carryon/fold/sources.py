"""The line of output that a finding rests on. Supported means quoted, not true."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import structs

from carryon.core.masking import mask
from carryon.core.records import Finding
from carryon.core.text import has_whole, line_at, names_in
from carryon.fold.track.tracking import Evidence, Tracking

REACH = 6  # steps before a claim in which its source is looked for
LONGEST_CLAIM, WIDEST = 1_500, 200  # characters of a claim that are read, and of a quoted line
MOST_VALUES = 24  # of one claim
MOST_PLACES = 2  # in one output; a value that stands more often points to none of them
# A year is in too many lines to tell one from another.
_QUOTATION = re.compile(
    r'`([^`\n]{4,80}+)`|"([^"\n]{4,80}+)"|(?<![\w.,])(?!20\d\d\b)(\d(?:[,.]?\d){2,30}+)'
)


_PLAIN = re.compile(r"[A-Za-z][a-z -]*+")


def _values(claim: str, paths: Sequence[str]) -> list[str]:
    """What a claim says that can't be there by chance: no plain word, and no file's name."""
    values = {"".join(groups) for groups in _QUOTATION.findall(claim)} | names_in(claim)
    distinctive = [
        value
        for value in values
        if not _PLAIN.fullmatch(value) and not any(value in p for p in paths)
    ]
    return sorted(distinctive)[:MOST_VALUES]


def _support(finding: Finding, evidence: Sequence[Evidence], written: str) -> Finding:
    """The finding with the line of recent output that holds the most of its values.

    `written` is what the agent lately put in its calls. Output that repeats it is no evidence,
    and nor is a name that the agent knew before, such as that of the command that it ran.
    """
    values = _values(finding.claim[:LONGEST_CLAIM], [path for path, _ in finding.about])
    values = [value for value in values if value not in written]
    best, most = finding, 0
    for step, source, output, given in evidence:
        found = [value for value in values if value not in given and value in output]
        for value in found:
            if output.count(value) > MOST_PLACES:
                continue
            at = output.index(value)
            line = line_at(output, at, WIDEST)
            held = sum(has_whole(line, other, joiners=".") for other in found)
            is_echo = source.startswith("`") and line.strip("> ") in written
            # One value in common ties a line only to a claim that is about little else.
            if held > most and (held > 1 or len(values) <= MOST_PLACES) and not is_echo:
                whole = line_at(output, at, len(output))
                safe = line if mask(whole) == whole else mask(whole)[:WIDEST]
                best = structs.replace(finding, source=source, source_step=step, quote=safe.strip())
                most = held
    return best


def supported(tracked: Tracking) -> Iterator[Finding]:
    """This fold's findings, each with its source where one is found."""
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
