"""The lines of files that a command showed. Output is taken for a file's only if it is no more."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from msgspec import structs

from carryon.calls import listings
from carryon.calls.effects import Saw
from carryon.calls.shell.flow import Run
from carryon.calls.shell.programs import MOVES, READERS, SEARCHES, Program, operands_of

_STRETCH = re.compile(r"(\d{1,9})(?:,(?:\+?\d++|\$))?p")
_STRETCHES = re.compile(r"(?:[\d,$+]++p;? ?)++")
_FROM_LINE = re.compile(r"\+(\d{1,9})")
_SEARCH_VALUES = (
    "-A", "-B", "-C", "-m", "-g", "-t", "-T", "-e", "-f", "--glob", "--type", "--include",
    "--exclude", "--exclude-dir", "--max-count", "--context",
)  # fmt: skip
_ALTERS_HITS = ("-o", "-b", "-c", "-h", "--only-matching", "--column", "--vimgrep", "--replace")


def _files_read(program: Program) -> list[str]:
    if program.name not in READERS or not program.looks:
        return []
    if program.name == "sed":
        return program.operands[1:]
    valued = ("-n", "-c") if program.name in ("head", "tail") else ("-b", "-w", "-s", "-v")
    return operands_of(program.arguments, () if program.name == "cat" else valued)


def _numbers_lines(program: Program) -> bool:
    if program.name == "cat":
        return list(program.arguments[:1]) == ["-n"] and len(program.arguments) <= len(["-n", ""])
    return program.name == "nl" and "-ba" in "".join(program.arguments)


def _skipped(program: Program) -> int | None:
    """How many lines it leaves out before the one stretch that it prints unchanged."""
    if program.name == "cat":
        return 0 if len(program.arguments) == len(program.operands) else None
    if program.name == "head":
        return None if program.has("-c") else 0
    if program.name == "sed" and program.has("-n"):
        start = _STRETCH.fullmatch("".join(program.operands[:1]))
    elif program.name == "tail":
        start = _FROM_LINE.fullmatch(program.value("-n") or "")
    else:
        return None
    return max(int(start[1]) - 1, 0) if start else None


def _picks_lines(program: Program) -> bool:
    """Whether it passes on some of the lines, each unchanged."""
    if program.name in SEARCHES:
        return not program.has("-n", "-H", *_ALTERS_HITS)
    if program.name == "sed":
        return program.has("-n") and bool(_STRETCHES.fullmatch("".join(program.operands[:1])))
    return program.name in ("head", "tail") and not program.has("-c")


def _numbers_hits(program: Program) -> bool:
    is_numbered = program.name in SEARCHES and program.has("-n", "--line-number")
    return is_numbered and not program.has(*_ALTERS_HITS)


def _listing(path: str, pipeline: list[Program], output: str) -> Saw:
    first, *filters = pipeline
    if _numbers_lines(first) and all(map(_picks_lines, filters)):
        return listings.read_listing(path, output, None)
    if _skipped(first) == 0 and filters and _numbers_hits(filters[0]):
        hits = listings.read_hits(output, path) if all(map(_picks_lines, filters[1:])) else ()
        return next((hit for hit in hits if hit.path == path), Saw(path))
    skipped = [count for count in map(_skipped, pipeline) if count is not None]
    if len(skipped) == len(pipeline):
        return listings.read_plain(path, output, 1 + sum(skipped))
    return Saw(path)


def _hits(pipeline: list[Program], output: str) -> Iterator[Saw]:
    search, *filters = pipeline
    if _numbers_hits(search) and all(map(_picks_lines, filters)):
        operands = operands_of(search.arguments, _SEARCH_VALUES)
        paths = operands if search.has("-e", "-f") else operands[1:]
        is_one_file = len(paths) == 1 and "." in posixpath.basename(paths[0])[1:]
        is_named = search.has("-H") or not is_one_file or "*" in paths[0]
        yield from listings.read_hits(output, None if is_named else paths[0])


def reads_of(runs: Sequence[Run], output: str) -> Iterator[Saw]:
    moves = [run for run in runs if run.program.name in MOVES]
    printing = [run for run in runs if run.program.name not in MOVES]
    read = [(run, path) for run in printing if run.worked for path in _files_read(run.program)]
    found = [(run, Saw(path)) for run, path in read if run.heard]
    is_one_pipeline = all(run.part.then == "|" for run in printing[:-1])
    # A `cd` prints if it fails, and `pushd` always.
    is_one_pipeline &= all(run.worked and run.program.name == "cd" for run in moves)
    if printing and is_one_pipeline and all(run.ran and run.heard for run in printing):
        first, pipeline = printing[0], [run.program for run in printing]
        paths = [path for program in pipeline for path in _files_read(program)]
        # Where the exit code doesn't tell, output that is no complaint shows that it was read.
        has_text = first.worked is None and output and f"{pipeline[0].name}: " not in output
        if len(paths) == 1 and _files_read(pipeline[0]) and (first.worked or has_text):
            found = [(first, _listing(paths[0], pipeline, output))]
        elif not paths:
            found = [(first, hit) for hit in _hits(pipeline, output)]
    for run, saw in found:
        if path := run.place(saw.path):
            yield structs.replace(saw, path=path)
