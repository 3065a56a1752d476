"""Tracks commands, from their start to their end, which a later poll may bring."""

import re

from msgspec import structs

from carryon.calls.effects import Changed, Doubted, Ending, InGit, Polled, Ran, Used
from carryon.calls.shell import command as shell
from carryon.calls.shell.place import Request, Shell
from carryon.core.masking import mask
from carryon.core.paths import is_absolute
from carryon.core.records import Command, Lookup, State
from carryon.core.text import is_scratch, one_line
from carryon.fold import outputs
from carryon.fold.draft import key_of
from carryon.fold.track import failures, files, git, lookups, states
from carryon.fold.track.tracking import LONGEST_SOURCE, Evidence, Tracking

LONGEST_COMMAND = 600  # characters; a longer one is a script, and is described, not repeated
LONGEST_OPENING = 100  # characters of a script's first line, and of its purpose
MOST_INLINE = 4  # lines of a command with a program in it
NAMING_REACH = 2_000  # characters of a command in which files are looked for
MOST_ABOUT = 8  # files that a result is bound to by name, and as many by their late change
_INLINE_SCRIPT = re.compile(r"<<|\s-[ce]\s")


def _about(tracking: Tracking, run: Ran) -> list[str]:
    named = tracking.paths.named_in(run.command[:NAMING_REACH])[:MOST_ABOUT]
    lately = list(tracking.changed)[-MOST_ABOUT:] if run.scopes else []
    return list(dict.fromkeys([*named, *(path for path in lately if not is_scratch(path))]))


def _is_script(text: str) -> bool:
    is_inline = text.count("\n") >= MOST_INLINE and bool(_INLINE_SCRIPT.search(text))
    return len(text) > LONGEST_COMMAND or is_inline


def _command(tracking: Tracking, run: Ran, at: int) -> Command:
    text, key = mask(run.command), key_of("command", run.command, run.folder)
    script = _is_script(text)
    if script:
        opening, count = one_line(text.partition("\n")[0], LONGEST_OPENING), text.count("\n") + 1
        text = f"script of {count} lines, `{opening}`"
        if run.purpose:
            text += f", to: {one_line(mask(run.purpose), LONGEST_OPENING)}"
        if run.outcome == "failed":  # attempts that differ a little and fail alike are one dead end
            key = key_of("command", opening, outputs.error_in(run.output))
    about = tuple((path, at) for path in _about(tracking, run))
    return Command(
        key=key, steps=(at,), command=text, outcome=run.outcome, script=script, looks=run.looks,
        checks=bool(run.scopes), scopes=run.scopes, folder=run.folder, about=about,
        maybe_ran=run.maybe_ran, deliveries=run.deliveries,
    )  # fmt: skip


def _finish(tracking: Tracking, command: Command, end: Ran, at: int) -> None:
    new = structs.replace(
        command, steps=(at,), outcome=end.outcome, code=end.code, verdict=end.verdict
    )
    if new.failed or end.outcome == "refused":
        new = structs.replace(new, quote=outputs.error_in(end.output))
    elif end.verdict == "passed" and not command.script:
        new = structs.replace(new, quote=outputs.verdict_in(end.output))
    else:
        is_sure = end.outcome == "works" or end.looks
        new = structs.replace(new, quote=outputs.result_in(end.output, is_sure))
    tracking.draft.put(failures.after_last_run(tracking, new))
    failures.settle(tracking, new)
    tracking.pool.printed(command.key, end.output, at)
    source = f"`{one_line(command.command, LONGEST_SOURCE)}`"
    tracking.evidence.append(Evidence(at, source, end.output, end.command))


def ran(tracking: Tracking, run: Ran, at: int) -> None:
    command = _command(tracking, run, at)
    key, text = command.key, command.command
    _finish(tracking, command, run, at)
    if is_absolute(run.workdir) and not states.working_folder(tracking.draft.records):
        states.started_in(tracking, run.workdir, at)
    tracking.pool.titled(key, text, at)
    if command.script:
        tracking.pool.printed(key, run.command, at, own=True)
    if run.job == shell.IN_BACKGROUND:
        states.job_started(tracking, key, f"A background job, `{one_line(text)}`", key, at)
    elif run.job:
        states.job_started(tracking, run.job, f"Job {run.job}, `{one_line(text)}`", key, at)
        if run.looks:  # a slow search is nothing to come back to
            tracking.draft.amend(f"job:{run.job}", ended=True)


def _ended(tracking: Tracking, command: Command, poll: Polled, at: int) -> None:
    """Read the command again, now that its end is known. Only the end of its output is kept."""
    output = "\n".join(filter(None, [command.quote, poll.output]))
    outcome = "ran" if poll.outcome == "works" else poll.outcome  # the code may be a filter's
    end = Ran(command.command, output, outcome, poll.code)
    ending = Ending(output, poll.outcome, poll.code, partial=True)
    request = Request(command.command, command.folder)
    for effect in [Doubted()] if command.script else shell.effects(request, ending, Shell()):
        match effect:
            case Ran():
                end = effect
            case InGit():
                git.told(tracking, effect, at)
            case Changed():  # when it happened is not known, and later edits may have followed
                files.doubted(tracking, Doubted((effect.path,)), at)
            case Doubted():
                files.doubted(tracking, effect, at)
    _finish(tracking, command, end, at)


def polled(tracking: Tracking, poll: Polled, at: int) -> None:
    job = tracking.draft.get(f"job:{poll.job}", State)
    if job and poll.outcome != "running":
        tracking.draft.amend(job.key, ended=True, steps=(at,))
    started_by = tracking.draft.records.get(job.of) if job else None
    if isinstance(started_by, Command) and poll.outcome == "running":
        if poll.output.strip():
            so_far = outputs.result_in(f"{started_by.quote}\n{poll.output}", succeeded=False)
            tracking.draft.amend(started_by.key, quote=so_far)
        tracking.pool.printed(started_by.key, poll.output, at)
    elif isinstance(started_by, Command):
        if started_by.outcome == "running" or poll.output.strip():  # else its end is told twice
            _ended(tracking, started_by, poll, at)
    elif isinstance(started_by, Lookup):
        lookups.used(
            tracking, Used("report", started_by.subject, poll.output, poll.outcome), at, ""
        )
    else:
        lookups.used(tracking, Used("tool", f"job {poll.job}", poll.output, poll.outcome), at, "")
