"""Which carriers a checkpoint shows, and at what length. Cold ones shrink to a line, then a count."""

from collections import Counter
from itertools import dropwhile, takewhile

from carryon.checkpoint.excerpts import Check
from carryon.checkpoint.layout import CHARACTERS, PASTE, show_in_order
from carryon.checkpoint.pool import MOST_SCANNED, Pool
from carryon.checkpoint.sheet import Sheet, tokens_of
from carryon.core.paths import Paths
from carryon.core.records import (
    Command,
    File,
    Finding,
    Insight,
    Lookup,
    ModelRecord,
    Record,
    Setup,
    Words,
    Work,
)
from carryon.core.text import clip, counted, names_in

# Shares of the checkpoint's room. What one leaves unused goes to the excerpts.
NOTED = 0.2
CONCLUSIONS, REMARKS, CHANGED_FILES, COMMANDS, LOOKUPS = 0.15, 0.04, 0.04, 0.06, 0.05
CAUTIONS, WARNINGS, FAILURES, BRIEFS = 0.04, 0.02, 0.025, 0.05
RESULTS = 0.03
BRIEF_LINES = 6  # of such a file, if it is too long to quote whole
_LOOKUP_BONUS = {"report": 100, "search": -50}  # steps of age


def noted(sheet: Sheet, room: float) -> None:
    told: list[ModelRecord] = [*sheet.latest(Insight), *sheet.latest(Work), *sheet.latest(Setup)]
    records = [record for record in told if not record.closed]
    ranked = sorted(records, key=lambda r: (r.topic not in ("approval", "decision"), -r.step))
    show_in_order(sheet, ranked, room, lambda at: 1_200)


def carriers(sheet: Sheet, room: float, kept: int, told: set[int]) -> None:
    """`told` holds the steps whose prose the checkpoint already has."""

    def folded[R: Record](kind: type[R]) -> list[R]:
        return list(dropwhile(lambda record: record.step >= kept, sheet.latest(kind)))

    findings = folded(Finding)
    for finding in findings:  # its text stands elsewhere, but not its source or its status
        if finding.step in told and (finding.quote or sheet.describer.stale_paths(finding)):
            sheet.show(finding, 80, sheet.room)
    _findings(sheet, [finding for finding in findings if finding.step not in told], room)
    files = sorted((f for f in sheet.latest(File) if f.change), key=lambda file: -file.changed_at)
    show_in_order(sheet, files, room * CHANGED_FILES, lambda at: 120 if at < 4 else 0)
    commands = [c for c in folded(Command) if not c.looks or c.outcome == "refused"]
    # A command that was last seen failing is open work, and the way to reproduce it.
    show_in_order(
        sheet,
        [c for c in commands if c.outcome == "failed" and not c.script],
        room * FAILURES,
        lambda at: 240,
    )
    commands = _varied(sorted(commands, key=_command_rank))

    def command_length(at: int) -> int:
        troubled = commands[at].outcome in ("failed", "unfinished") or commands[at].failure
        return 500 if at < 3 else 200 if troubled else 0

    left = show_in_order(sheet, commands, room * COMMANDS, command_length)
    # What is neither a check nor a look is often an experiment, and its output is its whole point.
    experiments = [command for command in commands[:12] if not command.checks]
    show_in_order(sheet, experiments, room * RESULTS + left, lambda at: 240)
    old_searches = {r.key for r in [r for r in folded(Lookup) if r.topic == "search"][6:]}
    lookups = sorted(
        (r for r in folded(Lookup) if r.key not in old_searches),
        key=lambda r: -r.step - _LOOKUP_BONUS.get(r.topic, 0),
    )

    # A tool that was used once, to start a batch or log in, must not drown in one used all the time.
    firsts = {r.subject.partition("(")[0]: r for r in reversed(lookups) if r.topic == "tool"}
    lookups.sort(
        key=lambda r: r.topic != "report" and firsts.get(r.subject.partition("(")[0]) is not r
    )

    def lookup_length(at: int) -> int:
        if at == 0 and lookups[at].topic == "report":
            return int(room * LOOKUPS * CHARACTERS / 2)
        if at < 2 and lookups[at].topic == "page":
            return 800
        return 200 if at < 6 and lookups[at].topic != "search" else 0

    show_in_order(sheet, lookups, room * LOOKUPS, lookup_length)


def _findings(sheet: Sheet, findings: list[Finding], room: float) -> None:
    conclusions = [finding for finding in findings if finding.closing]
    longest = int(room * CONCLUSIONS * CHARACTERS)
    left = show_in_order(
        sheet, conclusions, room * CONCLUSIONS, lambda at: max(longest // (2 + at * at * 2), 200)
    )
    show_in_order(
        sheet,
        [f for f in findings if f.caution and f.key not in sheet.shown],
        room * CAUTIONS,
        lambda at: 0,
    )
    # What it found in an output comes before what it only announced.
    remarks = sorted(
        (f for f in findings if not f.closing), key=lambda f: -f.step - 40 * bool(f.quote)
    )
    show_in_order(sheet, remarks, room * REMARKS + left, lambda at: 600 if at < 3 else 240)


def warnings(sheet: Sheet, room: float, check: Check) -> None:
    room *= WARNINGS
    for file in sheet.latest(File):
        if file.warnings and room > 10 and (lines := list(filter(check(file.path), file.warnings))):
            room -= sheet.warn(file, lines, room)


def briefs(sheet: Sheet, pool: Pool, paths: Paths, room: float, kept: int, check: Check) -> None:
    """The files that the user pointed to. One that was only read, such as a style guide, is quoted."""
    room *= BRIEFS
    latest = sheet.latest(Words)  # the task comes first, since what it names holds throughout
    said = "\n".join(words.text[:PASTE] for words in (*latest[-1:], *latest[:-1]))
    named = dict.fromkeys(paths.named_in(clip(said, MOST_SCANNED)))
    records = (sheet.describer.records.get(f"file:{path}") for path in named)
    files = [record for record in records if isinstance(record, File) and record.step < kept]
    for file in files:
        path, copy = file.path, pool.copies.get(file.path)
        if not file.change and copy and 1 in copy.lines:
            lines = {
                n: line.text for n, line in sorted(copy.lines.items()) if check(path)(line.text)
            }
            lines = dict(
                list(lines.items())[: None if tokens_of(lines.values()) < room else BRIEF_LINES]
            )
            if (cost := tokens_of(lines.values()) + len(lines)) < min(room, sheet.room - 30):
                room -= cost + (0 if file.key in sheet.shown else sheet.show(file, 0, sheet.room))
                sheet.quote_file(file.key, lines, cost)
                sheet.names |= names_in("\n".join(lines.values()))
    show_in_order(sheet, files, room, lambda at: 0)


def _varied(commands: list[Command]) -> list[Command]:
    """Many runs of one check say less than one run each of many, so only three are kept."""
    runs: Counter[tuple[str, ...]] = Counter()
    repeats = set()
    for command in commands:
        runs[kind := (command.outcome, *command.command.split()[:2])] += 1
        if command.checks and runs[kind] > 3:
            repeats.add(command.key)
    return [command for command in commands if command.key not in repeats]


def _command_rank(command: Command) -> float:
    """Commands that were run again are the project's own, and stay useful for longer."""
    bonus = 30 * (len(command.steps) - 1) + 20 * (
        command.outcome == "failed" or bool(command.failure)
    )
    return -command.step - bonus


def hidden(sheet: Sheet, kept: int, told: set[int]) -> str:
    """How many carriers of each kind the checkpoint leaves out."""
    counts: Counter[str] = Counter()
    for kind in (File, Finding, Command, Lookup, Insight, Work, Setup):
        records: list[Record] = sheet.latest(kind)
        in_view = {record.key for record in takewhile(lambda r: r.step >= kept, records)}
        in_view |= {key for key in sheet.shown if type(sheet.describer.records[key]) is kind}
        if kind is Finding:
            in_view |= {record.key for record in records if record.steps[-1] in told}
        if left := sheet.describer.records.counts[kind] - len(in_view):
            counts[kind.section.replace("told", "note")] += left
    return ", ".join(counted(count, f"older {kind}") for kind, count in sorted(counts.items()))
