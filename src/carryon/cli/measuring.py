"""The commands that measure what a context costs and what it loses."""

import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from carryon.cli.options import AsJson, Budget, Html, Model, ModelUrl, Preset
from carryon.cli.printing import complain, say, say_json, say_table
from carryon.errors import CarryOnError, LogError, SettingsError
from carryon.measure.report import tables

if TYPE_CHECKING:
    from carryon.measure.audit import Audit
    from carryon.measure.replay import Replay
    from carryon.measure.report.sections import Section

type Progress = Callable[[float], object] | None
type Job[T] = Callable[[Path, Progress], tuple[T, Section | None]]
Logs = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[LOG]...",
        help="Files or folders. Default: this folder's newest Claude Code or Codex log.",
    ),
]
MOST_ROWS = 8  # of each list in an audit
MOST_WORKERS = 8


def _attempt[T](
    job: Job[T], path: Path, progress: Progress = None
) -> tuple[T, Section | None] | str:
    """The result, or what is wrong with this log. A wrong setting would fail them all."""
    try:
        return job(path, progress)
    except SettingsError:
        raise
    except LogError as error:
        return str(error)
    except (CarryOnError, MemoryError) as error:
        return f"{path}: {str(error) or 'there is not enough memory to measure it'}"


def _results[T](job: Job[T], paths: Sequence[Path]) -> list[tuple[T, Section | None] | str]:
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    from rich.console import Console
    from rich.progress import Progress as Bar

    bar = Bar(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    task = bar.add_task("Reading", total=len(paths))
    if len(paths) == 1:
        with bar:
            return [_attempt(job, paths[0], lambda done: bar.update(task, completed=done))]
    pool = ProcessPoolExecutor(min(len(paths), os.cpu_count() or 1, MOST_WORKERS))
    try:
        results = pool.map(partial(_attempt, job), paths)  # forks before the bar starts its thread
        with bar:
            return list(bar.track(results, len(paths), task_id=task))
    except BrokenProcessPool:
        raise CarryOnError("a process was killed, perhaps for memory; name fewer logs") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _measured[T](
    command: str, job: Job[T], logs: list[Path] | None, html: Path | None
) -> tuple[list[T], list[str]]:
    """Each log's result, and the errors of those that can't be read."""
    from carryon.logs import find, newest

    if html:  # before the work, so that a missing extra is reported at once
        from carryon.measure.report import page
    if not (paths := find(logs) if logs else [newest(Path.cwd())]):
        return [], [f"{folder}: it holds no .json or .jsonl file" for folder in logs or ()]
    results = _results(job, paths)
    done = [result for result in results if not isinstance(result, str)]
    if html and done:
        page.write(html, command, [section for _, section in done if section])
    return [run for run, _ in done], [error for error in results if isinstance(error, str)]


def _finish(errors: Sequence[str]) -> None:
    for error in errors:
        complain(error)
    raise typer.Exit(bool(errors))


def _replay(
    options: dict[str, Any], extra: list[str], paged: bool, path: Path, progress: Progress
) -> tuple[Replay, Section | None]:
    from carryon.measure.replay import replay
    from carryon.measure.report.sections import of_replay

    if paged:
        return of_replay(path, options, extra, progress)
    return replay(path, options, extra, progress), None


def replay(
    logs: Logs = None,
    budget: Budget = None,
    model: Model = None,
    model_url: ModelUrl = None,
    preset: Preset = None,
    strategy: Annotated[
        list[str] | None, typer.Option(help="Add one that needs a model, such as paper or summary.")
    ] = None,
    misses: Annotated[bool, typer.Option("--misses", help="List CarryOn's misses.")] = False,
    html: Html = None,
    as_json: AsJson = False,
) -> None:
    """Show what CarryOn and the alternatives would have sent, cost and missed."""
    from carryon.measure.replay import together

    options = {"budget": budget, "model": model, "model_url": model_url, "preset": preset}
    job = partial(_replay, options, strategy or [], bool(html))
    runs, errors = _measured("replay", job, logs, html)
    if as_json:
        say_json({"runs": runs, "total": together(runs), "errors": errors})
    elif runs:
        for run in runs:
            say(f"{run.file}: {tables.about_replay(run)}")
            say_table(*tables.totals(run.strategies))
            say("\n".join(tables.replay_notes(run)))
            if misses and run.missed["carryon"]:
                say_table(*tables.misses(run.missed["carryon"]))
            say()
        if len(runs) > 1:
            say(f"All {len(runs)} runs, {sum(run.calls for run in runs):,} calls")
            say_table(*tables.totals(together(runs)))
            for line in tables.fold_calls(together(runs)):
                say(line)
        say(tables.LEGEND)
    _finish(errors)


def _audit(paged: bool, path: Path, progress: Progress) -> tuple[Audit, Section | None]:
    from carryon.logs import read
    from carryon.measure.audit import audit
    from carryon.measure.replay import Comparison
    from carryon.measure.report.sections import of_audit

    compared = Comparison(read(path), progress=progress)
    result = audit(path, compared)
    return result, of_audit(result, compared) if paged else None


def _say_audit(run: Audit, everything: bool) -> None:
    say(f"{run.file}: {tables.about_audit(run)}")
    for number, found in enumerate(run.compactions, 1):
        say(f"\n{tables.about_compaction(number, found)}")
        if not found.readable:
            say(tables.UNREADABLE)
        for title, (headings, rows) in tables.compaction(found).items():
            shown = rows if everything else rows[:MOST_ROWS]
            more = f"; the first {len(shown)}, and --all lists the rest" * (len(shown) < len(rows))
            say(f"\n{title}: {len(rows)}{more}")
            if shown:
                say_table(headings, shown)
        say()
        say_table(*tables.rework(found))
    if run.compactions:
        say()


def audit(
    logs: Logs = None,
    everything: Annotated[bool, typer.Option("--all", help="List every finding.")] = False,
    html: Html = None,
    as_json: AsJson = False,
) -> None:
    """Show what the compactions recorded in a log dropped, and the rework that followed."""
    runs, errors = _measured("audit", partial(_audit, bool(html)), logs, html)
    if as_json:
        say_json({"runs": runs, "errors": errors})
    else:
        for run in runs:
            _say_audit(run, everything)
    _finish(errors)


def drift(
    strategy: Annotated[
        list[str] | None,
        typer.Option(help="One to probe, such as window, cleared or summary. Default: carryon."),
    ] = None,
    folds: Annotated[
        list[int] | None,
        typer.Option(min=1, help="Read the view after this many folds. Default: 1, 5 and 20."),
    ] = None,
    seed: Annotated[int, typer.Option(help="For the work that follows the plants.")] = 0,
    budget: Budget = None,
    model: Model = None,
    model_url: ModelUrl = None,
    as_json: AsJson = False,
) -> None:
    """Plant rules, facts and an approval in a scripted run, and show what survives its folds."""
    from carryon.measure.drift import FOLDS, probe

    options = {"budget": budget, "model": model, "model_url": model_url}
    results = [probe(name, options, folds or FOLDS, seed) for name in strategy or ["carryon"]]
    if as_json:
        say_json({"probes": results})
        return
    for result in results:
        say(f"{tables.label(result.strategy)}, at a budget of {result.budget:,}")
        say_table(*tables.drift(result))
        say()
    say("kept: in the view. recall: out of view, and a search finds it. lost: neither.")
