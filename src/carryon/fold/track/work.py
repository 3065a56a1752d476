"""Tracks what calls did: files, commands, jobs and other tools."""

import re

from msgspec import structs

from carryon.calls.effects import Changed, Moved, Polled, Ran, Saw, Used
from carryon.core.paths import is_absolute
from carryon.core.records import Command, File, Lookup, Records, State
from carryon.core.steps import Step
from carryon.core.text import clip, is_scratch, one_line
from carryon.fold import outputs
from carryon.fold.draft import key_of
from carryon.fold.track.tracking import Evidence, Tracking

WORKING_FOLDER = "Working folder "
LONGEST_COMMAND = 600  # characters; a longer one is a script, and is described, not repeated
LONGEST_REPORT, LONGEST_RESULT = 6_000, 1_000  # characters, of a sub-agent and of another tool
MOST_ABOUT = 8  # files that a result is bound to by name, and as many by their late change
MOST_FIXES = 5  # files that are named as changed between a failure and its end
_CHECK = re.compile(
    r"(?:^|[\s/])(?:\w*test|check|\w*lint|build|vet|compile|tsc|mypy|ruff|make|bench)\w*(?::[\w:-]+|\.py|\.sh)?(?!\S)"
)
_NO_CHECK = ("git ", "gh ", "sed ", "rm ", "cp ", "mv ", "mkdir ", "echo ", "cat ")
_INLINE_SCRIPT = re.compile(r"<<|\s-[ce]\s")
_GISTS = {"tool": outputs.values_in, "page": outputs.outline_of}


def working_folder(records: Records) -> str:
    state = records.get("state:start")
    return state.text.removeprefix(WORKING_FOLDER) if isinstance(state, State) else ""


def started_in(tracking: Tracking, folder: str, at: int) -> None:
    tracking.draft.put(State(key="state:start", steps=(at,), text=f"{WORKING_FOLDER}{folder}"))


def moved(tracking: Tracking, move: Moved, at: int) -> None:
    tracking.draft.put(State(key=f"state:{move.topic}", steps=(at,), text=move.text))


def saw(tracking: Tracking, seen: Saw, at: int, given: str) -> None:
    path = tracking.paths.name(seen.path)
    key = f"file:{path}"
    file = tracking.draft.get(key, File) or File(key=key, steps=(), path=path)
    if not (seen.searched and file.steps):  # a few hits don't renew what was read
        warnings = outputs.warnings_in(path, (line for _, line in seen.lines))
        tracking.draft.put(structs.replace(file, steps=(at,), warnings=warnings or file.warnings))
    tracking.pool.saw(path, seen, at)
    tracking.evidence.append(Evidence(at, path, "\n".join(line for _, line in seen.lines), given))


def changed(tracking: Tracking, change: Changed, step: Step) -> None:
    path, at = tracking.paths.name(change.path), step.number
    old = tracking.draft.get(f"file:{path}", File)
    warnings: tuple[str, ...] = ()
    if old and change.hunks:
        removed = "\n".join(before for before, _ in change.hunks)
        warnings = tuple(line for line in old.warnings if line.strip() not in removed)
    file = File(
        key=f"file:{path}", steps=(at,), path=path, change=change.how, changed_at=at,
        remark=one_line(step.prose), warnings=warnings,
    )  # fmt: skip
    tracking.draft.put(file)
    tracking.changed.pop(path, None)
    tracking.changed[path] = at
    tracking.pool.changed(path, change, at)


def ran(tracking: Tracking, run: Ran, at: int) -> None:
    text, key = run.command, key_of("command", run.command, run.folder)
    is_inline = text.count("\n") > 3 and bool(_INLINE_SCRIPT.search(text))
    script = len(text) > LONGEST_COMMAND or is_inline
    if script:
        opening, count = one_line(text.partition("\n")[0], 100), text.count("\n") + 1
        text = f"script of {count} lines, `{opening}`"
        if run.purpose:
            text += f", to: {one_line(run.purpose, 100)}"
        if run.outcome == "failed":  # attempts that differ a little and fail alike are one dead end
            key = key_of("command", opening, outputs.error_in(run.output))
    about = tracking.paths.named_in(run.command[:2_000])[:MOST_ABOUT]
    is_work = not (run.looks or script or run.command.startswith(_NO_CHECK))
    checks = is_work and bool(_CHECK.search(run.command))
    if checks:
        about += [path for path in list(tracking.changed)[-MOST_ABOUT:] if not is_scratch(path)]
    command = Command(
        key=key, steps=(at,), command=text, outcome=run.outcome, script=script, looks=run.looks,
        checks=checks, folder=run.folder, about=tuple((path, at) for path in dict.fromkeys(about)),
    )  # fmt: skip
    _finish(tracking, command, run, at)
    if is_absolute(run.folder) and not working_folder(tracking.draft.records):
        started_in(tracking, run.folder, at)
    tracking.pool.titled(key, text, at)
    if script:
        tracking.pool.printed(key, run.command, at, own=True)
    if run.job == "&":
        _start_job(tracking, key, f"A background job, `{one_line(text)}`", key, at)
    elif run.job:
        _start_job(tracking, run.job, f"Job {run.job}, `{one_line(text)}`", key, at)


def _finish(tracking: Tracking, command: Command, end: Ran | Polled, at: int) -> None:
    bad = end.outcome in ("failed", "refused")
    quote = outputs.error_in(end.output) if bad else outputs.result_in(end.output, end.code == 0)
    new = structs.replace(command, steps=(at,), outcome=end.outcome, code=end.code, quote=quote)
    if old := tracking.draft.get(command.key, Command):
        lately = list(tracking.changed.items())[-MOST_FIXES:]
        fixes = tuple(path for path, step in lately if step >= old.step)
        if end.outcome == "running":  # the verdict is still to come, so remember the last one
            failure = old.quote if old.outcome == "failed" else ""
            new = structs.replace(new, failure=failure, fixed_by=fixes)
        elif old.outcome == "running":
            new = structs.replace(new, failure="" if bad else old.failure)
        elif old.outcome == "failed" and end.outcome in ("works", "ran") and not command.looks:
            new = structs.replace(new, failure=old.quote, fixed_by=fixes)
        elif old.outcome == end.outcome and (end.code == 0 or _alike(old.quote, quote)):
            new = structs.replace(
                new, tries=old.tries + 1, failure=old.failure, fixed_by=old.fixed_by
            )
    tracking.draft.put(new)
    tracking.pool.printed(command.key, end.output, at)
    given = end.command if isinstance(end, Ran) else ""
    tracking.evidence.append(Evidence(at, f"`{one_line(command.command, 80)}`", end.output, given))


def _alike(first: str, second: str) -> bool:
    """Timings and line numbers differ between two runs with the same error."""
    return re.sub(r"\d+", "", first) == re.sub(r"\d+", "", second)


def _start_job(tracking: Tracking, job: str, title: str, record: str, at: int) -> None:
    text = f"{title}, was started; no end seen"
    tracking.draft.put(State(key=f"job:{job}", steps=(at,), text=text, of=record))


def polled(tracking: Tracking, poll: Polled, at: int) -> None:
    job = tracking.draft.get(f"job:{poll.job}", State)
    if job and poll.outcome != "running":
        tracking.draft.amend(job.key, ended=True, steps=(at,))
    started_by = tracking.draft.records.get(job.of) if job else None
    if isinstance(started_by, Command) and poll.outcome == "running":
        tracking.pool.printed(started_by.key, poll.output, at)
    elif isinstance(started_by, Command):
        _finish(tracking, started_by, poll, at)
    elif isinstance(started_by, Lookup):
        used(tracking, Used("report", started_by.subject, poll.output, poll.outcome), at, "")
    else:
        used(tracking, Used("tool", f"job {poll.job}", poll.output, poll.outcome), at, "")


def _gist(use: Used, at: int) -> str:
    if use.outcome == "failed":
        return outputs.error_in(use.output)
    if use.topic in _GISTS and (gist := _GISTS[use.topic](use.output)):
        return gist
    return clip(use.output.strip(), LONGEST_REPORT if use.topic == "report" else LONGEST_RESULT, at)


def used(tracking: Tracking, use: Used, at: int, given: str) -> None:
    key = key_of("lookup", use.subject, *([] if use.topic == "report" else [given]))
    old = tracking.draft.get(key, Lookup)
    lookup = Lookup(
        key=key, steps=(at,), topic=use.topic, subject=use.subject, outcome=use.outcome,
        quote=_gist(use, at), tries=old.tries + 1 if old and old.outcome == use.outcome else 1,
    )  # fmt: skip
    tracking.draft.put(lookup)
    tracking.pool.titled(key, use.subject[:400], at)
    tracking.pool.printed(key, use.output, at)
    tracking.evidence.append(Evidence(at, one_line(use.subject, 80), use.output, given))
    if use.job:
        _start_job(tracking, use.job, f"Sub-agent {use.job}, on: {use.subject}", key, at)
