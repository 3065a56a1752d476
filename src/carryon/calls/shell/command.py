"""One shell command with its ending, as effects."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from carryon.calls.effects import ANYTHING, Doubted, Effect, Ending, InGit, Ran, Saw
from carryon.calls.listings import CLIENT_LINES, NUMBERED_SHARE
from carryon.calls.shell import checks
from carryon.calls.shell.changes import changes_of
from carryon.calls.shell.flow import Run, certain
from carryon.calls.shell.git import delivery_of, git_news
from carryon.calls.shell.place import Request, Shell, follow, moves
from carryon.calls.shell.programs import ASKS, MOVES
from carryon.calls.shell.reads import reads_of
from carryon.core.paths import is_absolute
from carryon.core.records import Outcome

IN_BACKGROUND = "&"  # the id of a job that the shell itself started


def _is_passive(run: Run) -> bool:
    return run.program.looks or run.program.name == "tee"


def _hides_code(runs: Sequence[Run], flow_ended: Outcome) -> bool:
    """Whether an exit code of 0 would be only that of a filter or an `echo` behind the real work."""
    work = [run for run in runs if not _is_passive(run)]
    return flow_ended == "works" and not all(run.worked for run in work)


def _outcome(runs: Sequence[Run], ending: Ending) -> Outcome:
    if _hides_code(runs, ending.outcome):
        return "ran"
    if ending.code != 1 or not runs or not all(run.ran and _is_passive(run) for run in runs):
        return ending.outcome
    last = runs[-1].program
    return "ran" if (last.subcommand or last.name) in ASKS else ending.outcome


def _goes_to_absolute(run: Run) -> bool:
    return run.program.name == "cd" and is_absolute("".join(run.program.operands))


def _says_no_more(runs: Sequence[Run], reads: Sequence[Saw], output: str) -> bool:
    """Whether the records of its files hold all that there is to say of a command."""
    work = [run for run in runs if run.program.name not in MOVES]
    only_writes = all(
        run.worked
        and (run.program.name == "apply_patch" or (run.program.name == "cat" and run.part.stdin))
        and (run.program.name == "apply_patch" or run.part.writes)
        and len(run.folders) == 1
        for run in work
    )
    # A listing ends where a client cut out the middle of the output, and the rest must not be lost.
    least = max(output.count("\n") * NUMBERED_SHARE - CLIENT_LINES, 0)
    is_listing = any(len(saw.lines) > least and not saw.searched for saw in reads)
    return is_listing or (bool(work) and only_writes)


def effects(request: Request, ending: Ending, shell: Shell) -> Iterator[Effect]:
    command = request.command.strip()
    ran = Ran(
        command, ending.output, ending.outcome, ending.code, folder=request.folder,
        purpose=request.purpose, job=ending.job, workdir=request.folder,
    )  # fmt: skip
    if ending.outcome == "refused" and ending.partial:
        ran = structs.replace(ran, maybe_ran=True)
    elif ending.outcome == "refused" or not ending.started:
        yield ran
        return
    flow, start = follow(request, ending, shell)
    yield from moves(request, ending, shell, start)
    if flow is None:
        yield Doubted()
        if "git" in command:
            yield InGit(ANYTHING, "switched")
        yield structs.replace(ran, outcome="ran") if ending.outcome == "works" else ran
        return
    runs, reads = flow.runs, []
    if request.is_local:
        yield from (change for run in runs for change in changes_of(run))
        yield from (reads := list(reads_of(runs, ending.output)))
        yield from git_news(runs, ending.output)
        if _says_no_more(runs, reads, ending.output):
            return
    is_over = ending.outcome in ("works", "ran", "failed")
    is_stopped = any(run.program.name in ("kill", "pkill", "wait") for run in runs)
    if flow.in_background and is_over and ending.outcome != "failed" and not is_stopped:
        ran = structs.replace(ran, outcome="running", job=IN_BACKGROUND)
    else:
        outcome = _outcome(runs, ending)
        ran = structs.replace(ran, outcome=outcome, code=None if outcome == "ran" else ran.code)
    names_folder = bool(runs) and _goes_to_absolute(runs[0])
    yield structs.replace(
        ran,
        looks=bool(runs) and all(run.program.looks and not run.part.writes for run in runs),
        folder="" if names_folder else certain(start) or "",
        scopes=tuple(dict.fromkeys(filter(None, map(checks.scope_of, runs)))),
        deliveries=tuple(dict.fromkeys(filter(None, map(delivery_of, runs)))),
        verdict=checks.verdict_of(runs, ending) if is_over else "",
    )
