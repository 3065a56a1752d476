"""Choose a log's reader from its content, and read all of the log that can be read."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from carryon.core.text import printable
from carryon.errors import LogError
from carryon.logs import (
    atif,
    claude_code,
    claude_code_files,
    cline,
    cline_tasks,
    codex,
    codex_files,
    copilot_cli,
    dump,
    gemini_cli,
    gemini_cli_files,
    mini_swe,
    opencode,
    pi,
)
from carryon.logs.node import Node, RowError
from carryon.logs.rows import UNKNOWN, Log, load
from carryon.logs.run import Run

logger = logging.getLogger("carryon.logs")

MOST_NAMED = 5  # gaps of one log, in warnings
# A few rows of the wrong shape are damage. More are a sign of some other format.
MOST_MISSHAPEN, ROWS_FOR_EACH_MISSHAPEN = 20, 20


class Format(NamedTuple):
    name: str
    matches: Callable[[list[Node]], bool]
    read: Callable[[Log], Run]
    earlier: Callable[[Log], Log | None] = lambda log: None  # the part that another file holds


# Plain dumps come last, since several other formats also have `messages`.
FORMATS = (
    Format("Claude Code", claude_code.matches, claude_code.read, claude_code_files.earlier),
    Format("Codex", codex.matches, codex.read, codex_files.earlier),
    Format("Gemini CLI", gemini_cli.matches, gemini_cli.read, gemini_cli_files.earlier),
    Format("Cline", cline.matches, cline.read),
    Format("Cline", cline_tasks.matches, cline_tasks.read),
    Format("Copilot CLI", copilot_cli.matches, copilot_cli.read),
    Format("pi", pi.matches, pi.read),
    Format("opencode", opencode.matches, opencode.read),
    Format("ATIF", atif.matches, atif.read),
    Format("mini-swe-agent", mini_swe.matches, mini_swe.read),
    Format("Anthropic, OpenAI or Gemini messages", dump.matches, dump.read),
)


def read(path: Path, warn: bool = True) -> Run:
    """Read the main thread of a log, or raise a LogError that names the place and the cause.

    A part that is damaged or missing is left out. It is named in `Run.gaps`, and in a warning.
    """
    try:
        log = load(path)
        format = _format_of(log)
        run = _without_misshapen_rows(format, _with_earlier_files(format, log))
    except LogError as error:
        raise LogError(f"{path}: {error}") from error.__cause__
    except MemoryError:
        raise LogError(f"{path}: there is not enough memory to read it") from None
    named = run.gaps[:MOST_NAMED]
    if unnamed := len(run.gaps) - len(named):
        named.append(f"and {unnamed:,} more")
    for gap in named if warn else ():
        logger.warning("%s", printable(f"{path}: {gap}"))
    return run


def _format_of(log: Log) -> Format:
    for format in FORMATS:
        if format.matches(log.rows):
            return format
    known = "; ".join(dict.fromkeys(format.name for format in FORMATS))
    raise LogError(f"{UNKNOWN}. CarryOn reads: {known}")


def _with_earlier_files(format: Format, log: Log) -> Log:
    parts = {log.path: log}
    part, missing = log, []
    try:
        while earlier := format.earlier(part):
            if earlier.path in parts:
                raise LogError(f"{earlier.path.name} goes on from itself")
            part = parts[earlier.path] = earlier
    except LogError as error:
        missing.append(f"it starts in the middle of a conversation: {error}")
    rows = [row for each in reversed(parts.values()) for row in each.rows]
    gaps = [gap for each in reversed(parts.values()) for gap in each.gaps]
    return Log(log.path, rows, missing + gaps)


def _without_misshapen_rows(format: Format, log: Log) -> Run:
    allowed = min(1 + len(log.rows) // ROWS_FOR_EACH_MISSHAPEN, MOST_MISSHAPEN)
    errors: list[RowError] = []
    while True:
        try:
            run = format.read(log)
        except RowError as error:
            errors.append(error)
        else:
            return structs.replace(run, gaps=log.gaps + [f"{each}; left out" for each in errors])
        rest = [row for row in log.rows if row.row != errors[-1].row]
        if len(errors) > allowed or not format.matches(rest):
            raise LogError(f"{UNKNOWN}, or damaged. Read as {format.name}, {errors[0]}")
        log = log._replace(rows=rest)
