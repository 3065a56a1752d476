"""Where the work stands, computed from the records: git, checks, the to-do list, the last steps."""

from carryon.checkpoint import describe_work, prose, results
from carryon.checkpoint.obligations import talk_has_moved_on
from carryon.checkpoint.sections import Section
from carryon.checkpoint.sheet import Sheet
from carryon.core.records import Command, File, Finding, Lookup, State, Tasks, Words
from carryon.core.text import is_scratch, one_line
from carryon.workspace.notices import cite

LAST_STEPS, MOST_OPEN, MOST_EXPERIMENTS = 5, 3, 4
EXPERIMENTS_SHARE = 0.08  # of the room
CHECKS_SHARE, FAILURES_SHARE, LAST_STEPS_SHARE, REPORT_SHARE = 0.05, 0.03, 0.08, 0.05  # of the room
MOST_CHECKS, MOST_JOBS, MOST_PATHS, MOST_DONE = 3, 12, 8, 8
_OLD_BRANCH = "state:branch"  # format-1 stores have it, guessed from the text of commands
OPEN_TASK, DONE_TASK = 400, 90  # characters


def _has_ended(sheet: Sheet, state: State) -> bool:
    """A test run that was left behind is of no interest once a later one has ended. A server is."""
    run = sheet.describer.records.get(state.of)
    return state.ended or (isinstance(run, Command) and run.checks and run.outcome != "running")


def state(sheet: Sheet) -> None:
    states = [each for each in sheet.latest(State) if not _has_ended(sheet, each)]
    states = [each for each in states if not each.git and each.key != _OLD_BRANCH]
    jobs = [each for each in states if each.of]
    for each in [each for each in states if not each.of] + jobs[:MOST_JOBS]:
        sheet.add(Section.STATE, sheet.describer.lines(each, 0))
    if older := jobs[MOST_JOBS:]:
        sheet.add(Section.STATE, [f"{len(older)} older jobs were also never seen to end."])


def to_do(sheet: Sheet) -> None:
    for listed in sheet.latest(Tasks):
        done = [task for task in listed.tasks if task.status == "completed"]
        left = [task for task in listed.tasks if task.status != "completed"]
        lapsed = talk_has_moved_on(sheet, listed)
        lines = []
        if done and not lapsed:
            names = "; ".join(
                one_line(task.text.partition(": ")[0], DONE_TASK) for task in done[-MOST_DONE:]
            )
            which = f"{len(done)} of {len(listed.tasks)}" if left else "all"
            lines.append(f"On your list at #{listed.step} you marked {which} done: {names}")
        if left:
            doubt = (
                ", which you have not kept up since, so some may be done or dropped"
                if lapsed
                else ""
            )
            lines.append(f"Left on your list at #{listed.step}{doubt}:")
            lines += [
                one_line(f"[{t.status or 'pending'}] {t.id} {t.text}", OPEN_TASK) for t in left
            ]
        sheet.add(Section.STANDING, lines, sheet.kept)


def _paths(sheet: Sheet, files: list[File]) -> str:
    more = f" and {len(files) - MOST_PATHS} more" if files[MOST_PATHS:] else ""
    return ", ".join(sheet.describer.path(file.path) for file in files[:MOST_PATHS]) + more


def _summary(sheet: Sheet, spoke_at: int) -> list[str]:
    changed = [file for file in sheet.latest(File) if file.change and not is_scratch(file.path)]
    changed.sort(key=lambda file: -file.changed_at)
    lines = []
    if in_hand := [words.step for words in sheet.latest(Words)[:MOST_OPEN] if words.is_open]:
        lines.append(f"You have not yet replied to {cite(sorted(in_hand))}.")
    seen = [file for file in sheet.folded(File) if file.step > max(spoke_at, file.changed_at)]
    if seen and in_hand and sheet.latest(Words)[1:]:
        lines.append(f"Looked at since #{spoke_at}: {_paths(sheet, seen)}.")
    since = [file for file in changed if file.changed_at > spoke_at > 0]
    checked_at = max((c.step for c in sheet.latest(Command) if c.checks), default=0)
    unchecked = [file for file in changed if file.changed_at > checked_at > 0]
    if since and since != unchecked:
        lines.append(f"Changed since the user last spoke (#{spoke_at}): {_paths(sheet, since)}.")
    if unchecked:
        last = f"the last test, build or lint (#{checked_at})"
        lines.append(f"Changed after {last}: {_paths(sheet, unchecked)}.")
    return lines


def _checks(sheet: Sheet, room: int) -> None:
    commands = [command for command in results.standing_commands(sheet) if not command.looks]
    checks = [command for command in commands if command.checks][:MOST_CHECKS]
    sheet.take_within(
        (results.verdict(sheet, Section.STANDING, c) for c in checks), room * CHECKS_SHARE
    )
    # A command that was last seen failing is open work. One with a retry is a dead end, and its recipe.
    failing = [c for c in commands if (c.stands or c.retry) and not c.script and c not in checks]
    sheet.take_within(
        (results.verdict(sheet, Section.FOUND, c) for c in failing), room * FAILURES_SHARE
    )


def _last_steps(sheet: Sheet, room: int, spoke_at: int) -> None:
    """What the agent last said and did, in order. Its very last remark is kept whole."""
    first = max(sheet.kept - LAST_STEPS, spoke_at + 1)
    left = room * LAST_STEPS_SHARE
    remarks = [f for f in sheet.folded(Finding) if not f.closing and f.step > spoke_at]
    for remark in remarks[:1]:
        left = sheet.take_within(prose.pieces(sheet, Section.STANDING, remark, remark.claim), left)
    calls: list[Command | Lookup] = [*sheet.folded(Command), *sheet.folded(Lookup)]
    for call in sorted((call for call in calls if call.step >= first), key=lambda call: -call.step):
        is_report = isinstance(call, Lookup) and call.topic == "report"
        if not is_report and call.key not in sheet.pieces:
            left -= sheet.take(results.verdict(sheet, Section.STANDING, call), left)
    experiments = [
        command
        for command in sheet.folded(Command)
        if command.step > spoke_at and not command.failed and results.is_experiment(sheet, command)
    ]
    outputs = (
        results.output(sheet, Section.STANDING, each) for each in experiments[:MOST_EXPERIMENTS]
    )
    sheet.take_within(filter(None, outputs), room * EXPERIMENTS_SHARE)


def _latest_report(sheet: Sheet, room: int, spoke_at: int) -> None:
    """A sub-agent's, from its start, if it is part of the work in hand."""
    reports = [r for r in sheet.folded(Lookup) if r.topic == "report" and r.step >= spoke_at]
    for report in reports[:1]:
        title = sheet.describer.lines(report, 0)[0]
        pieces = prose.pieces(sheet, Section.FOUND, report, report.quote, title)
        sheet.take_within(sorted(pieces, key=prose.has_code), room * REPORT_SHARE)


def standing(sheet: Sheet, room: int) -> None:
    spoke_at = max((words.step for words in sheet.latest(Words)), default=0)
    sheet.add(Section.STANDING, describe_work.repositories(sheet.describer))
    sheet.add(Section.STANDING, _summary(sheet, spoke_at))
    _checks(sheet, room)
    _latest_report(sheet, room, spoke_at)
    _last_steps(sheet, room, spoke_at)
