"""Commands and other calls, offered with their verdict or with more of what they printed."""

import re
from collections.abc import Iterator
from math import log, log1p

from msgspec import structs

from carryon.checkpoint.sections import Section
from carryon.checkpoint.sheet import LISTED, Offer, Passage, Piece, Sheet, measure
from carryon.core.records import Command, File, Lookup
from carryon.core.text import one_line, quoted

VERDICT = 400  # characters of the lines that say how a call ended
MOST_LINES, WIDEST = 24, 200  # of an output that is quoted whole
LAST_LINES = 14  # of a longer one
MOST_OFFERED = 150  # records of each kind
_LISTED_PATH = re.compile(r"^(?:\./)?([\w@./-]{3,200}\.[A-Za-z]{1,5})(?=:|$)", re.MULTILINE)
_MEASUREMENT = re.compile(r"[\s=(]\d{1,9}\.\d\d")


def may_quote(sheet: Sheet, record: Command | Lookup) -> bool:
    """In the user's turn, a stranger's text would borrow the user's standing."""
    if isinstance(record, Lookup):
        is_outside = record.topic != "report"
    else:
        is_outside = "://" in record.command or record.command.startswith(("gh ", "glab "))
    return sheet.material.as_result or not is_outside


def verdict(sheet: Sheet, section: Section, record: Command | Lookup) -> Piece:
    is_dull = isinstance(record, Command) and record.looks and record.outcome != "failed"
    return sheet.whole(section, record, VERDICT if may_quote(sheet, record) and not is_dull else 0)


def _excerpt(output: str, whole_only: bool) -> list[str]:
    lines = [line.rstrip() for line in output.split("\n") if line.strip()]
    if len(lines) > MOST_LINES and whole_only:
        return []
    shown = lines if len(lines) <= MOST_LINES else lines[-LAST_LINES:]
    if any(len(line) > WIDEST for line in shown):
        return []
    note = [f"The last {len(shown)} lines of its output:"] if len(shown) < len(lines) else []
    return note + quoted("\n".join(shown))


def output(
    sheet: Sheet, section: Section, record: Command | Lookup, whole_only: bool = False
) -> Piece | None:
    """With all that it printed or, if that is long, with its end. A listing's end says nothing."""
    pool = sheet.material.pool
    step, text = pool.outputs.get(record.key, (0, ""))
    lines = pool.remembered(
        _excerpt, text, whole_only or isinstance(record, Lookup) or record.looks
    )
    is_check = isinstance(record, Command) and record.checks  # its verdict says it all
    if step != record.step or not lines or is_check or not may_quote(sheet, record):
        return None
    lines = [*sheet.describer.lines(record, 0), *lines]
    return Piece(section, record, sheet.measured("\n".join(lines)))


def own_scripts(sheet: Sheet, command: Command) -> list[str]:
    """The files that the agent wrote and that this command runs."""
    if command.looks or command.scopes:
        return []
    files = (sheet.describer.records.get(f"file:{path}") for path, _ in command.about)
    return [
        file.path
        for file in files
        if isinstance(file, File) and file.change == "wrote" and _runs(command.command, file.path)
    ]


def _runs(command: str, path: str) -> bool:
    """Whether the file is the program, or the first thing that an interpreter is given."""
    name = path.rpartition("/")[2]
    programs = (part.split()[:2] for part in re.split(r"[;&|\n]", command))
    return any(word.endswith(name) for words in programs for word in words)


def is_experiment(sheet: Sheet, command: Command) -> bool:
    """Its output is its whole point."""
    return not command.looks and (command.script or bool(own_scripts(sheet, command)))


def _features(sheet: Sheet, record: Command | Lookup) -> dict[str, float]:
    features = {
        "failed": record.outcome in ("failed", "unfinished"),
        "runs": log(len(record.steps)),
    }
    if isinstance(record, Lookup):
        return features | {"look": record.topic == "search", "tool": record.topic != "search"}
    return features | {
        "look": record.looks,
        "check": record.checks,
        "experiment": is_experiment(sheet, record),
        "recipe": bool(record.retry),
    }


def standing_commands(sheet: Sheet) -> list[Command]:
    """The latest first, less the checks that were run again since, and the failures since mended."""
    commands = sheet.latest(Command)
    last_runs = {command.same_check: command for command in reversed(commands)}
    return [
        command
        for command in commands
        if last_runs[command.same_check] is command
        and command.step < sheet.kept
        and not command.mended_at
    ]


def _is_listing(record: Command | Lookup) -> bool:
    return record.looks if isinstance(record, Command) else record.topic == "search"


def _paths(output: str) -> list[Passage]:
    paths = dict.fromkeys(_LISTED_PATH.findall(output))
    return [measure(one_line(path), prose=False) for path in paths]


def listed(sheet: Sheet, section: Section, record: Command | Lookup) -> Iterator[Offer]:
    """The files that a listing or a search showed, each for the chance that it is opened next."""
    pool = sheet.material.pool
    step, text = pool.outputs.get(record.key, (0, ""))
    if step == record.step and _is_listing(record) and may_quote(sheet, record):
        title = "" if record.key in sheet.pieces else sheet.describer.lines(record, 0)[0]
        for at, passage in enumerate(
            pool.remembered(
                _paths,
                text.replace(sheet.describer.folder + "/", "") if sheet.describer.folder else text,
            ),
            1,
        ):
            yield Offer(Piece(section, record, passage, -at, 0, LISTED, title), {})


def _was_redone(sheet: Sheet, lookup: Lookup) -> bool:
    """Whether a tool failed on a file that has been changed since, as by the same edit tried again."""
    named = sheet.material.paths.named_in(lookup.subject) if lookup.outcome == "failed" else []
    files = (sheet.describer.records.get(f"file:{path}") for path in named)
    return any(isinstance(file, File) and file.changed_at > lookup.step for file in files)


def offers(sheet: Sheet) -> Iterator[Offer]:
    commands = standing_commands(sheet)
    lookups = [lookup for lookup in sheet.folded(Lookup) if lookup.topic != "report"]
    records: list[Command | Lookup] = [
        *[command for command in commands if command.looks][:MOST_OFFERED],
        *[command for command in commands if not command.looks][:MOST_OFFERED],
        *[each for each in lookups[:MOST_OFFERED] if not _was_redone(sheet, each)],
    ]
    names = sheet.material.pool.names
    # Of calls that gave the same result, as polls do, the last stands for all.
    last_alike = {
        each.quote or each.key: each for each in sorted(records, key=lambda each: each.step)
    }
    for later, record in enumerate(sorted(last_alike.values(), key=lambda each: -each.step)):
        shared = _features(sheet, record) | {"later calls": log1p(later)}
        shown = sheet.pieces.get(record.key)
        section = shown[0].section if shown else Section.FOUND
        if record.step > sheet.in_play:
            yield from listed(sheet, section, record)
        elif isinstance(record, Lookup) and record.outcome == "failed":
            continue
        if isinstance(record, Command) and record.checks:
            record = structs.replace(record, failure="")
        short, long = verdict(sheet, section, record), output(sheet, section, record)
        is_bare = "\n" not in short.passage.text and (_is_listing(record) or len(record.steps) == 1)
        if isinstance(record, Command) and record.script and not record.failed:
            # The end of what a script printed is seldom its point, so it is all or nothing.
            is_bare, long = True, output(sheet, section, record, whole_only=True)
        for piece in filter(None, (None if is_bare else short, long)):
            known = filter(None, map(names.get, piece.passage.names))
            own = {
                "size": log(piece.passage.tokens),
                "measurements": log1p(len(_MEASUREMENT.findall(piece.passage.text))),
                "spoken of": log1p(sum(name.said > record.step for name in known)),
                "whole": piece is long,
            }
            yield Offer(piece, {"result": shared | own}, sheet.share_of(record))
