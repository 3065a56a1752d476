"""The few lines of an output that give its verdict or its error, in order and each once."""

import re
from collections.abc import Iterable
from itertools import islice

from carryon.calls.shell.checks import FAILED, PASSED
from carryon.core.masking import LONGEST_CREDENTIAL, mask
from carryon.core.text import names_in

REACH = 20_000  # characters at each end of a long output that are read
LONGEST_LINE = 240
MOST_LINES = 4  # in a quote
MOST_ERRORS = 3  # different ones, before the last line
MOST_VERDICTS = 2  # lines of a check that passed
LONG_PAGE, FEWEST_HEADINGS, MOST_HEADINGS = 4_000, 3, 40
_ERROR = re.compile(
    r"(?i)error\b|exception\b|\b(?:fail(?:ed|ure)?|fatal|panic|denied|not found|no such|cannot"
    r"|undefined|unsupported|timed out|not permitted)\b"
)
_PLACED = re.compile(r"\s*+(?:[\w./-]{1,300}+(?::\d++:|\(\d++,\d++\):) |E {3}\S)")
# What a runner, a client or a stack trace says every time.
_BOILERPLATE = re.compile(
    r"npm (?:error|ERR!|warn|notice)(?: (?:code|path|command|workspace|location|Lifecycle|A complete)|$)"
    r"|\W*+ELIFECYCLE|Debugger attached|Waiting for the debugger|Shell cwd was reset"
    r"|\[error\] tool reported|\(Bash completed with no output|\(no output\)|=== (?:RUN|PAUSE|CONT)"
    r"|\?\s++\S++\s++\[no test files|Traceback \(most|\s++at \S|\s*+[-=_~^*]++$|FAIL$"
    r"|[^|]{0,80}?\d%\|"  # a progress bar
)
_FRAME = '  File "'
_PLACE_OR_NUMBER = re.compile(r"^\s*+[\w./-]{1,300}+[:(]\d|\d++")
_HEADING = re.compile(r"^#{1,4} \S.{0,100}", re.MULTILINE)


def _ends(output: str) -> str:
    if len(output) <= 2 * (REACH + LONGEST_CREDENTIAL):
        return mask(output)
    start, end = output[: REACH + LONGEST_CREDENTIAL], output[-REACH - LONGEST_CREDENTIAL :]
    return f"{mask(start)[:REACH]}\n{mask(end)[-REACH:]}"


def _lines(output: str) -> list[str]:
    """The lines that say something, masked. Of those that repeat, the last stands."""
    all_lines = [line.rstrip() for line in _ends(output).split("\n") if line.strip()]
    telling, in_frame = [], False
    for line in all_lines:
        in_frame = line.startswith(_FRAME) or (in_frame and line.startswith("    "))
        if not (in_frame or _BOILERPLATE.match(line)):
            telling.append(line)
    return list(dict.fromkeys(reversed(telling)))[::-1]


def _short(line: str) -> str:
    return line if len(line) <= LONGEST_LINE else line[:LONGEST_LINE] + "…"


def _quote(lines: list[str], chosen: Iterable[str]) -> str:
    wanted = set(chosen)
    return "\n".join(_short(line) for line in lines if line in wanted)


def _different(lines: Iterable[str]) -> list[str]:
    """One of each, where the same error is reported of many places."""
    by_wording: dict[str, str] = {}
    for line in lines:
        by_wording.setdefault(_PLACE_OR_NUMBER.sub("", line[:LONGEST_LINE]), line)
    return list(by_wording.values())


def error_in(output: str) -> str:
    """The lines that say what went wrong: the first few that name an error, and the last."""
    lines = _lines(output)
    if len(lines) <= MOST_LINES:
        return _quote(lines, lines)
    errors = [line for line in lines if FAILED.match(line) or _PLACED.match(line)]
    named = [line for line in lines if _ERROR.search(line) and not PASSED.match(line)]
    if "Traceback (most" in output and not errors:
        return _quote(lines, named[-1:] or lines[-1:])
    chosen = [*_different(errors or named)[:MOST_ERRORS], *named[-1:]]
    return _quote(lines, chosen or lines[-MOST_LINES:])


def result_in(output: str, succeeded: bool) -> str:
    """Commands print their verdict last. Behind a pipe, a failure has no exit code to tell it."""
    lines = _lines(output)
    failures = [] if succeeded else _different(filter(FAILED.match, lines))[:MOST_VERDICTS]
    return _quote(lines, [*failures, *lines[-MOST_LINES:]])


def verdict_in(output: str) -> str:
    """Of a check that passed, only its runner's summary is worth room."""
    lines = _lines(output)
    summary = list(filter(PASSED.match, lines))
    return _quote(lines, summary[-1:] or lines[-MOST_VERDICTS:])


def values_in(output: str) -> str:
    """The lines with an id or a number, if they are few: the rest is what the tool always says."""
    lines = _lines(output)
    valued = list(islice(filter(names_in, lines), MOST_LINES + 1))
    return _quote(lines, valued) if len(valued) <= MOST_LINES < len(lines) - 1 else ""


def outline_of(page: str) -> str:
    """The headings of a long Markdown page. Its start is usually navigation."""
    headings = _HEADING.findall(mask(page)) if len(page) > LONG_PAGE else []
    return "\n".join(headings[:MOST_HEADINGS]) if len(headings) >= FEWEST_HEADINGS else ""
