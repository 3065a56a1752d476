"""Where the work stands, computed from the records: requests, changes, git, the to-do list."""

from carryon.checkpoint import describe_work
from carryon.checkpoint.obligations import talk_has_moved_on
from carryon.checkpoint.sections import Section
from carryon.checkpoint.sheet import Sheet
from carryon.core.paragraphs import last_sentence
from carryon.core.records import Command, File, Finding, State, Tasks, Words
from carryon.core.text import is_scratch, one_line
from carryon.workspace.notices import cite

MOST_OPEN, MOST_JOBS, MOST_PATHS, MOST_DONE = 3, 12, 8, 8
_OLD_BRANCH = "state:branch"  # format-1 stores have it, guessed from the text of commands
OPEN_TASK, DONE_TASK, LONGEST_CHECK, CAPTION = 400, 90, 120, 200  # characters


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
            later = [file for file in _changed(sheet) if file.changed_at >= listed.step]
            if later and not lapsed:
                lines.append(f"That list is from before your changes to {_paths(sheet, later)}.")
        sheet.add(Section.STANDING, lines, sheet.kept)


def _changed(sheet: Sheet) -> list[File]:
    files = [file for file in sheet.latest(File) if file.change and not is_scratch(file.path)]
    return sorted(files, key=lambda file: -file.changed_at)


def _paths(sheet: Sheet, files: list[File]) -> str:
    more = f" and {len(files) - MOST_PATHS} more" if files[MOST_PATHS:] else ""
    return ", ".join(sheet.describer.path(file.path) for file in files[:MOST_PATHS]) + more


def _typed(sheet: Sheet) -> list[Words]:
    return [words for words in sheet.latest(Words) if words.text and not words.unsure]


def in_hand(sheet: Sheet) -> list[int]:
    """The steps of the requests that the agent is working on."""
    return sorted(words.step for words in _typed(sheet)[:MOST_OPEN] if words.is_open)


def _requests(sheet: Sheet) -> list[str]:
    if not (steps := in_hand(sheet)):
        return []
    lines = [f"You are working on {cite(steps)}, and have not yet replied."]
    seen = [file for file in sheet.folded(File) if file.step > max(sheet.spoke_at, file.changed_at)]
    seen = [file for file in seen if sheet.describer.holds(file.path, file.step) is not False]
    if seen and _typed(sheet)[1:]:
        lines.append(f"Read since #{sheet.spoke_at}: {_paths(sheet, seen)}.")
    return lines


def listed(sheet: Sheet) -> list[File]:
    """The files that have a line of their own in this section."""
    return [file for file in _changed(sheet) if file.changed_at > sheet.spoke_at > 0][:MOST_PATHS]


def _done(sheet: Sheet, files: list[File]) -> list[str]:
    """Each change, with what the agent announced it by: nothing else says what it was for."""
    captions = {
        remark.step: remark.claim
        if len(remark.claim) <= CAPTION
        else last_sentence(remark.claim)[1]
        for remark in sheet.latest(Finding)
        if remark.edits
    }
    lines = [f"Done since the user last spoke (#{sheet.spoke_at}):"]
    if earlier := files[MOST_PATHS:]:
        lines.append(f"- changed {_paths(sheet, earlier)}")
    for file in reversed(files[:MOST_PATHS]):
        lines.append(f"- {sheet.describer.lines(file, 0)[0]}")
        if caption := captions.pop(file.changed_at, ""):
            lines[-1] += f', after saying "{one_line(caption, CAPTION).rstrip(":：")}"'
    return lines


def _changes(sheet: Sheet) -> list[str]:
    changed, lines = _changed(sheet), []
    if since := [file for file in changed if file.changed_at > sheet.spoke_at > 0]:
        lines += _done(sheet, since)
    runs = [command for command in sheet.latest(Command) if not command.looks]
    unrun = [file for file in since if file.changed_at > (runs[0].step if runs else 0)]
    if unrun:
        which = "those changes" if unrun == since else f"the changes to {_paths(sheet, unrun)}"
        lines.append(f"In the shell, nothing has been built, tested or run after {which}.")
    # Another command may have been a check too, so nothing is said of the files' being untested.
    if check := next((run for run in runs if run.checks), None):
        later = [file for file in changed if file.changed_at > check.step]
        last = f"`{one_line(check.command, LONGEST_CHECK)}` last ran at #{check.step}"
        last += " and showed a failure" if check.stands else ""
        if later:
            which = "those changes" if later == since else f"the changes to {_paths(sheet, later)}"
            lines.append(f"{last}, before {which}.")
        elif check.stands:
            lines.append(f"{last}.")
    return lines


def show(sheet: Sheet) -> None:
    lines = [*_requests(sheet), *_changes(sheet), *describe_work.repositories(sheet.describer)]
    sheet.add(Section.STANDING, lines)
