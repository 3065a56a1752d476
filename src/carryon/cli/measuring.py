"""The commands that measure what a context costs and what it loses."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from carryon.cli import each_log
from carryon.cli.each_log import Progress
from carryon.cli.options import AsJson, Budget, Html, Model, ModelUrl, Preset, Trained
from carryon.cli.printing import complain, say, say_json, say_table
from carryon.core.text import counted
from carryon.errors import CarryOnError
from carryon.measure.report import audits, savings, tables

if TYPE_CHECKING:
    from carryon.measure.audit import Audit
    from carryon.measure.replay import Replay
    from carryon.measure.report.sections import Section

type Job[T] = Callable[[Shared, Path, Progress], tuple[T, Section | None]]
type Shared = Mapping[Path, int]  # how many of each log's first calls an earlier log has too
Logs = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="[LOG]...",
        help="Files or folders. Default: this folder's newest agent log.",
    ),
]
MOST_ROWS = 8  # of each list in an audit


def _paths(logs: list[Path] | None) -> list[Path]:
    from carryon.logs import find, newest

    return find(logs) if logs else [newest(Path.cwd())]


def _marks(path: Path, _: Progress) -> list[bytes]:
    from carryon.logs import read
    from carryon.measure.forks import marks

    return list(marks(read(path, warn=False)))


def _shared(paths: list[Path]) -> Shared:
    from carryon.measure.forks import shared

    if len(paths) < 2:
        return {}
    marks = each_log.results(_marks, paths)
    counts = shared([] if isinstance(own, str) else own for own in marks)
    return {path: count for path, count in zip(paths, counts, strict=True) if count}


def _measured[T](
    job: Job[T], paths: list[Path], named: list[Path] | None, html: Path | None
) -> tuple[list[T], list[Section], list[str]]:
    """Each log's result and its section of the page, and the errors of those that can't be read."""
    if html:  # before the work, so that a missing extra is reported at once
        import_module("carryon.measure.report.page")
    if not paths:
        return [], [], [f"{folder}: it holds no .json or .jsonl file" for folder in named or ()]
    results = each_log.results(partial(job, _shared(paths)), paths)
    done = [result for result in results if not isinstance(result, str)]
    errors = [error for error in results if isinstance(error, str)]
    return [run for run, _ in done], [section for _, section in done if section], errors


def _write_page(
    path: Path,
    command: str,
    sections: list[Section],
    headline: list[str],
    index: tables.Table,
    totals: tables.Table | None = None,
) -> None:
    from carryon.measure.report import page
    from carryon.measure.report.sections import Opening

    opening = Opening(headline, index, totals) if len(sections) > 1 else Opening(headline)
    page.write(path, command, sections, opening)


def _finish(errors: Sequence[str]) -> None:
    for error in errors:
        complain(error)
    raise typer.Exit(bool(errors))


def _replay(
    options: dict[str, Any],
    extra: list[str],
    prices: str,
    paged: bool,
    shared: Shared,
    path: Path,
    progress: Progress,
) -> tuple[Replay, Section | None]:
    from carryon.measure.replay import replay
    from carryon.measure.report.sections import of_replay

    given = path, options, extra, progress, prices, shared.get(path, 0)
    return of_replay(*given) if paged else (replay(*given), None)


def _say_replays(runs: Sequence[Replay], with_misses: bool) -> None:
    from carryon.measure.replay import saving, together

    say("\n".join(savings.headline(runs, saving(runs))) + "\n")
    totals = together(runs)
    if len(runs) == 1:
        say(f"{runs[0].file}: {tables.about_replay(runs[0])}")
        notes = list(tables.replay_notes(runs[0]))
    else:
        say_table(*savings.index(runs))
        say(f"\nAll {len(runs):,} runs, {sum(run.calls for run in runs):,} calls")
        notes = list(tables.fold_calls(totals))
    say_table(*tables.totals(totals))
    say("\n".join(["", *notes, tables.LEGEND]))
    for run in runs:
        if with_misses and run.missed["carryon"]:
            say(f"\nCarryOn's misses in {run.file}")
            say_table(*tables.misses(run.missed["carryon"]))


def replay(
    logs: Logs = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Replay all of your agents' local logs.")
    ] = False,
    prices: Annotated[
        str, typer.Option(metavar="MODEL", help="Bill the logs at this model's prices.")
    ] = "",
    budget: Budget = None,
    model: Model = None,
    model_url: ModelUrl = None,
    preset: Preset = None,
    strategy: Annotated[
        list[str] | None, typer.Option(help="Add one that needs a model, such as paper or summary.")
    ] = None,
    trained: Trained = None,
    misses: Annotated[bool, typer.Option("--misses", help="List CarryOn's misses.")] = False,
    html: Html = None,
    as_json: AsJson = False,
) -> None:
    """Show what CarryOn would have saved on recorded runs, and what it would have missed."""
    from carryon.logs import everything as every_log
    from carryon.measure.replay import saving, together

    if everything and logs:
        raise CarryOnError("give either logs or --all")
    options = {"budget": budget, "model": model, "model_url": model_url, "preset": preset}
    options["trained"] = trained
    job = partial(_replay, options, strategy or [], prices, bool(html))
    paths = every_log() if everything else _paths(logs)
    runs, sections, errors = _measured(job, paths, logs, html)
    if html and runs:
        headline, totals = savings.headline(runs, saving(runs)), tables.totals(together(runs))
        _write_page(html, "replay", sections, headline, savings.index(runs), totals)
    if as_json:
        say_json({"saving": saving(runs), "runs": runs, "total": together(runs), "errors": errors})
    elif runs:
        _say_replays(runs, misses)
    if not (everything and runs):
        _finish(errors)
    # Clients leave files with no conversation beside their logs, which is no fault of the user's.
    if errors:
        complain(f"{counted(len(errors), 'file')} could not be replayed; --json has the reasons")


def _audit(
    paged: bool, shared: Shared, path: Path, progress: Progress
) -> tuple[Audit, Section | None]:
    from carryon.logs import read
    from carryon.measure.audit import audit
    from carryon.measure.replay import Comparison
    from carryon.measure.report.sections import of_audit

    compared = Comparison(read(path), progress=progress, shared=shared.get(path, 0))
    result = audit(path, compared)
    return result, of_audit(result, compared) if paged else None


def _say_findings(run: Audit, everything: bool) -> None:
    say(f"\n{run.file}: {audits.about_audit(run)}")
    for number, found in enumerate(run.compactions, 1):
        say(f"\n{audits.about_compaction(number, found)}")
        if not found.readable:
            say(audits.UNREADABLE)
        for title, (headings, rows) in audits.compaction(found).items():
            shown = rows if everything else rows[:MOST_ROWS]
            count = str(len(rows))
            if len(shown) < len(rows):
                count += f"; the first {len(shown)}, and --all lists the rest"
            say(f"\n{title}: {count}")
            if shown:
                say_table(headings, shown)
        say()
        say_table(*audits.rework(found))


def _say_audits(runs: Sequence[Audit], everything: bool) -> None:
    say("\n".join(audits.headline(runs)))
    if len(runs) > 1:
        say()
        say_table(*audits.index(runs))
    if len(runs) > 1 and not everything:
        say("\nName one log to see its findings, or add --all.")
        return
    for run in runs:
        _say_findings(run, everything)


def audit(
    logs: Logs = None,
    everything: Annotated[bool, typer.Option("--all", help="List every finding.")] = False,
    html: Html = None,
    as_json: AsJson = False,
) -> None:
    """Show what the compactions recorded in a log dropped, and the rework that followed."""
    runs, sections, errors = _measured(partial(_audit, bool(html)), _paths(logs), logs, html)
    if html and runs:
        _write_page(html, "audit", sections, audits.headline(runs), audits.index(runs))
    if as_json:
        say_json({"runs": runs, "errors": errors})
    elif runs:
        _say_audits(runs, everything)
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
