"""The latest results: each check's last run, open failures, and what the agent did just now."""

import math

from msgspec import structs

from carryon.checkpoint import files, prose, results, standing
from carryon.checkpoint.sections import Section
from carryon.checkpoint.sheet import Piece, Sheet
from carryon.core.paragraphs import leads_on
from carryon.core.records import Command, File, Finding, Lookup
from carryon.core.text import quoted

LAST_STEPS = 5
MOST_CHECKS, MOST_EXPERIMENTS = 3, 4
SERIES, LATELY = 3, 15  # so many experiments within so many steps are a series
# Shares of the room.
CHECKS_SHARE, FAILURES_SHARE, REPORT_SHARE = 0.05, 0.03, 0.04
LAST_STEPS_SHARE, EXPERIMENTS_SHARE, SCRIPT_SHARE = 0.08, 0.08, 0.25


def _checks(sheet: Sheet, room: int) -> None:
    commands = [command for command in results.standing_commands(sheet) if not command.looks]
    checks = [command for command in commands if command.checks][:MOST_CHECKS]
    # How a check failed before it passed matters only while the agent is at that work.
    is_fresh = bool(checks) and checks[0].step > sheet.spoke_at and checks[0].tries == 1
    shown = [
        check if at == 0 and is_fresh else structs.replace(check, failure="")
        for at, check in enumerate(checks)
    ]
    sheet.take_within(
        (results.verdict(sheet, Section.LATEST, c) for c in shown), room * CHECKS_SHARE
    )
    # A command that was last seen failing is open work. One with a retry is a dead end, and its recipe.
    failing = [c for c in commands if (c.stands or c.retry) and not c.script and c not in checks]
    sheet.take_within(
        (results.verdict(sheet, Section.FOUND, c) for c in failing), room * FAILURES_SHARE
    )


def _report(sheet: Sheet, room: int) -> None:
    """A sub-agent's last, from its start, if the agent may not yet have made use of it."""
    for report in prose.reports_in_hand(sheet)[:1]:
        if report.step >= sheet.kept - LAST_STEPS:
            title = sheet.describer.lines(report, 0)[0]
            pieces = prose.pieces(sheet, Section.FOUND, report, report.quote, title)
            sheet.take_within(sorted(pieces, key=prose.has_code), room * REPORT_SHARE)


def _last_steps(sheet: Sheet, room: int) -> None:
    """The agent's last remark whole, which is what best tells its next step, and its last calls."""
    first = max(sheet.kept - LAST_STEPS, sheet.spoke_at + 1)
    left = room * LAST_STEPS_SHARE
    remarks = [f for f in sheet.folded(Finding) if not f.closing and f.step > sheet.spoke_at]
    for remark in remarks[:1]:
        is_told = remark.edits or remark.step < first  # what it announced is done
        is_caption = is_told and leads_on(remark.claim) and len(remark.claim) <= standing.CAPTION
        if not is_caption and remark.step not in sheet.overturned:
            title = f"What you last said, at #{remark.step}:"
            pieces = prose.pieces(sheet, Section.STANDING, remark, remark.claim, title)
            left = sheet.take_within((structs.replace(p, order=math.inf) for p in pieces), left)
    calls: list[Command | Lookup] = [*sheet.folded(Command), *sheet.folded(Lookup)]
    for call in sorted((call for call in calls if call.step >= first), key=lambda call: -call.step):
        is_report = isinstance(call, Lookup) and call.topic == "report"
        if not is_report and call.key not in sheet.pieces:
            left -= sheet.take(results.verdict(sheet, Section.LATEST, call), left)


def _experiments(sheet: Sheet, room: int) -> None:
    runs = [c for c in sheet.folded(Command) if c.step > sheet.spoke_at and not c.failed]
    latest = [run for run in runs if results.is_experiment(sheet, run)][:MOST_EXPERIMENTS]
    outputs = (results.output(sheet, Section.LATEST, run) for run in latest)
    sheet.take_within(filter(None, outputs), room * EXPERIMENTS_SHARE)


def _script(sheet: Sheet, room: int) -> None:
    """An agent that experiments writes each script from the last, so that one is the code in hand."""
    pool, records = sheet.material.pool, sheet.describer.records
    lately = [run for run in sheet.latest(Command) if run.step >= sheet.kept - LATELY]
    runs = [run for run in lately if results.is_experiment(sheet, run)]
    if sheet.material.elsewhere or len(runs) < SERIES:
        return
    run = next((run for run in runs if run.step < sheet.kept), runs[0])
    for path in results.own_scripts(sheet, run)[:1]:
        if isinstance(file := records.get(f"file:{path}"), File):
            sheet.take(files.whole(sheet, file), room * SCRIPT_SHARE)
    if pool.script[0] == run.key and run.key in sheet.pieces:
        passage = sheet.measured("\n".join(quoted(pool.script[1])))
        piece = Piece(Section.LATEST, run, passage, 1, 2, "The command was:\n")
        sheet.take(piece, room * SCRIPT_SHARE)


def show(sheet: Sheet, room: int) -> None:
    _checks(sheet, room)
    _report(sheet, room)
    _last_steps(sheet, room)
    _experiments(sheet, room)
    _script(sheet, room)
