"""Tracks searches, pages, sub-agents' reports and the use of other tools."""

from carryon.calls.effects import Used
from carryon.core.masking import mask
from carryon.core.records import Lookup
from carryon.core.text import clip, one_line
from carryon.fold import outputs
from carryon.fold.draft import key_of
from carryon.fold.track import states
from carryon.fold.track.tracking import LONGEST_SOURCE, Evidence, Tracking

LONGEST_REPORT, LONGEST_RESULT = 6_000, 1_000  # characters, of a sub-agent and of another tool
LONGEST_TITLE = 400
_GISTS = {"tool": outputs.values_in, "page": outputs.outline_of}


def _gist(use: Used, at: int) -> str:
    if use.outcome == "failed":
        return outputs.error_in(use.output)
    if use.topic in _GISTS and (gist := _GISTS[use.topic](use.output)):
        return gist
    longest = LONGEST_REPORT if use.topic == "report" else LONGEST_RESULT
    return clip(mask(use.output.strip()), longest, at)


def used(tracking: Tracking, use: Used, at: int, given: str) -> None:
    key = key_of("lookup", use.subject, *([] if use.topic == "report" else [given]))
    old, subject = tracking.draft.get(key, Lookup), mask(use.subject)
    tries = old.tries + 1 if old and old.outcome == use.outcome else 1
    lookup = Lookup(
        key=key, steps=(at,), topic=use.topic, subject=subject, outcome=use.outcome,
        quote=_gist(use, at), tries=tries,
    )  # fmt: skip
    tracking.draft.put(lookup)
    tracking.pool.titled(key, subject[:LONGEST_TITLE], at)
    tracking.pool.printed(key, use.output, at)
    tracking.evidence.append(Evidence(at, one_line(subject, LONGEST_SOURCE), use.output, given))
    if use.job:
        states.job_started(tracking, use.job, f"Sub-agent {use.job}, on: {subject}", key, at)
