"""The lines of an output, or of the agent's own prose, that are worth a place in a record."""

import re
from collections.abc import Iterable
from itertools import islice, pairwise

from carryon.core.text import names_in

_ERROR = re.compile(
    r"(?i)\b(?:\w*error|fail(?:ed|ure)?|fatal|panic|\w*exception|denied|not found|no such"
    r"|cannot|undefined|unsupported|timed out)\b"
)
_FAILURE = re.compile(r"^\W{0,8}(?:FAIL|ERROR|error|panic:)|^\S+:\d+:\d+: ")
_HEADING = re.compile(r"^#{1,4} \S.{0,100}", re.MULTILINE)
_SENTENCE = re.compile(r"(?<=[.!?:])\s+(?=[A-Z])|\n+")
_CAUTION = re.compile(
    r"(?i)\b(?:not \w*-?safe|unsafe|must|never|root cause|caveat|careful|beware|remember|dead end|workaround"
    r"|only works|(?:won't|doesn't|does not|will not) work|not (?:yet|supported)|still needs?"
    r"|(?:it|this|that) (?:later|last))\b|注意|原因|必ず|必须|주의|원인"
)
_WARNING = re.compile(
    r"WARNING:|IMPORTANT:|CAUTION:|Warning:|Important:|DO NOT"
    r"|NOT (?i:thread-?safe)|Not (?i:thread-?safe)|not (?i:thread-?safe)"
)
_RULE = re.compile(r"(?i)\b(?:must|never|always|do not|don't)\b")
_HOUSE_RULES = re.compile(r"(?:^|/)(?:AGENTS|CLAUDE|CONTRIBUTING|CONVENTIONS|STYLE\w*)\.\w+$")
_NARRATION = re.compile(
    r"(?:(?:Now|Next|First|Finally|Then|OK|Okay|Good|Great|Perfect|Excellent|Also|Plan:)[,!.]?\s*)*"
    r"(?:$|[Ll]et(?: me|'s| us)\b|I(?:'ll|’ll| will|'m going to|’m going to| need to|['’]m \w+ing)\b"
    r"|(?:update|add|run|fix|check|replace|create)\b.*:$)"
)


def _lines(output: str) -> list[str]:
    kept = output if len(output) < 40_000 else f"{output[:20_000]}\n{output[-20_000:]}"
    return [line.rstrip() for line in kept.split("\n") if line.strip()]


def _short(line: str) -> str:
    return line if len(line) <= 240 else line[:240] + "…"


def error_in(output: str) -> str:
    """The lines that say what went wrong: the first few that name an error, and the last."""
    lines = _lines(output)
    errors = list(dict.fromkeys(filter(_ERROR.search, lines)))
    if any(line.startswith("Traceback") for line in lines):
        errors = errors[-2:]
    chosen = dict.fromkeys([*errors[:3], *errors[-1:]]) if errors and lines[4:] else lines[-4:]
    return "\n".join(map(_short, chosen))


def result_in(output: str, succeeded: bool) -> str:
    """Commands print their verdict last. Behind a pipe, a failure has no exit code to tell it."""
    lines = _lines(output)
    failures = [] if succeeded else list(filter(_FAILURE.search, lines[:-4]))[:2]
    return "\n".join(map(_short, [*failures, *lines[-4:]]))


def values_in(output: str) -> str:
    """The lines with an id or a number, if they are few: the rest is what the tool always says."""
    lines = _lines(output)
    valued = list(islice(filter(names_in, lines), 5))
    return "\n".join(map(_short, valued)) if len(valued) < 5 < len(lines) else ""


def outline_of(page: str) -> str:
    """The headings of a long Markdown page. Its start is usually navigation."""
    headings = _HEADING.findall(page) if len(page) > 4_000 else []
    return "\n".join(headings[:40]) if len(headings) > 2 else ""


def caution_in(prose: str) -> str:
    """The sentences that warn of something, give a cause, or put work off. They outlast the rest."""
    if not _CAUTION.search(prose):
        return ""
    sentences = [sentence.strip() for sentence in _SENTENCE.split(prose)]
    found = [
        f"{sentence} {after}" if sentence.rstrip("*").endswith(":") else sentence
        for sentence, after in pairwise([*sentences, ""])
        if _CAUTION.search(sentence)
    ]
    return " ".join(map(_short, found[:2]))


def warnings_in(path: str, lines: Iterable[str]) -> tuple[str, ...]:
    """The lines of a file that warn its reader or, in a file of house rules, lay one down."""
    pattern = _RULE if _HOUSE_RULES.search(path) else _WARNING
    return tuple(
        islice((line for line in lines if 20 < len(line) < 240 and pattern.search(line)), 4)
    )


def substance_of(prose: str) -> str:
    """What the agent said between calls, if it did more than announce the next one."""
    told = [
        sentence for sentence in _SENTENCE.split(prose.strip()) if not _NARRATION.match(sentence)
    ]
    # Announcements often carry the reason too, so a long one counts.
    return (
        prose.strip()
        if len(" ".join(told).encode(errors="replace")) >= 20 or len(prose) > 200
        else ""
    )
