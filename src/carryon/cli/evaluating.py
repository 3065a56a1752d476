"""The commands that measure task success, and that tune the fold model's prompts."""

import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from carryon.cli.options import AsJson, Budget, Model, ModelUrl, Trained
from carryon.cli.printing import complain, say, say_json, say_table
from carryon.errors import SettingsError, needing, require_python_314
from carryon.settings import describe

if TYPE_CHECKING:
    from carryon.evaluate.results import Estimate, Row
    from carryon.evaluate.running import Evaluation
    from carryon.evaluate.spending import Purse

MECHANISM = (
    "A check of the mechanism: the agent is a script that finds facts in its view by their "
    "wording. These figures say nothing about a model's task success."
)
_FORMATS = {"calls": ".1f", "tokens": ",.0f", "cost": ".3f", "rework": ".1f", "broken": ".1f"}

Agent = Annotated[
    str | None,
    typer.Option(help="The agent's model, as Inspect names it (provider/name), or `scripted`."),
]
AgentUrl = Annotated[str | None, typer.Option(help="The server that has the agent's model.")]
AgentArguments = Annotated[
    list[str] | None,
    typer.Option("-M", metavar="NAME=VALUE", help="For the agent's model, such as max_tokens=900."),
]
TaskArguments = Annotated[
    list[str] | None,
    typer.Option("-T", metavar="NAME=VALUE", help="For the tasks, such as length=40."),
]
Samples = Annotated[
    int | None, typer.Option(min=1, help="Of each task. Default: 5 of ours, all of another.")
]
Prompts = Annotated[str | None, typer.Option(help=describe("prompts"))]
Spend = Annotated[
    float | None, typer.Option(min=0, help="Dollars after which this command starts no call.")
]


def _arguments(pairs: Sequence[str] | None) -> dict[str, Any]:
    arguments = {}
    for name, equals, value in (pair.partition("=") for pair in pairs or ()):
        if not equals:
            raise SettingsError(f"{name} must be written as NAME=VALUE")
        try:
            arguments[name] = json.loads(value)
        except ValueError:
            arguments[name] = value
    return arguments


def _evaluation(
    tasks: list[str] | None,
    agent: str | None,
    samples: int | None,
    task_arguments: list[str] | None,
    agent_url: str | None,
    agent_arguments: list[str] | None,
    purse: Purse,
) -> Evaluation:
    if not agent:
        raise SettingsError("name the agent's model with --agent, or give `--agent scripted`")
    with needing("eval"):
        from carryon.evaluate.running import Evaluation, Plan
    from carryon.measure.tasks import TASKS

    def progress(sample: str) -> None:
        complain(f"ran {sample}; ${purse.spent:,.2f} so far")

    for_task, for_agent = _arguments(task_arguments), _arguments(agent_arguments)
    plan = Plan(tasks or list(TASKS), agent, samples, for_task, agent_url, for_agent)
    return Evaluation(plan, purse, progress if sys.stderr.isatty() else None)


def _difference(name: str, estimate: Estimate) -> str:
    form = _FORMATS.get(name, ".2f")
    bounds = ", ".join(f"{bound:+{form}}" for bound in estimate.interval or ())
    return f"{estimate.difference:+{form}}" + (f" [{bounds}]" if bounds else "")


def _say_task(rows: Sequence[Row]) -> None:
    whole = [row for row in rows if row.group == "all"]
    baseline, names = whole[0].strategy, list(whole[0].measures)
    say(f"{whole[0].task}: means, n = {whole[0].pairs}")
    say_table(
        ("", ">folds", *(f">{name}" for name in names)),
        (
            (
                row.strategy,
                f"{row.folds:.1f}",
                *(format(row.measures[name].mean, _FORMATS.get(name, ".2f")) for name in names),
            )
            for row in whole
        ),
    )
    for row in whole[1:]:
        groups = [r for r in rows if r.strategy == row.strategy and r.group != "all"]
        # One group would only repeat the whole.
        columns = {f"{r.group} folds ({r.pairs})": r for r in groups}
        columns = {f"all ({row.pairs})": row, **columns} if groups[1:] else columns
        say()
        say_table(
            (f"{row.strategy} - {baseline}", *(f">{heading}" for heading in columns)),
            ((n, *(_difference(n, r.measures[n]) for r in columns.values())) for n in names),
        )
    say()


def _say_spent(purse: Purse) -> None:
    assumed = f", at assumed prices for {', '.join(sorted(purse.unpriced))}"
    say(f"This command spent ${purse.spent:,.2f}{assumed if purse.unpriced else ''}.")


def evaluate(
    tasks: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[TASK]...",
            help="deck, page, research, app, screen, browsecomp-plus, or any Inspect task. "
            "Default: the first four.",
        ),
    ] = None,
    agent: Agent = None,
    strategy: Annotated[
        list[str] | None,
        typer.Option(
            help="Repeat it. The first is the baseline. Default: full, window, cleared, carryon."
        ),
    ] = None,
    samples: Samples = None,
    task_arguments: TaskArguments = None,
    agent_url: AgentUrl = None,
    agent_arguments: AgentArguments = None,
    budget: Budget = None,
    model: Model = None,
    model_url: ModelUrl = None,
    prompts: Prompts = None,
    trained: Trained = None,
    spend: Spend = None,
    out: Annotated[
        Path, typer.Option(help="The folder for the logs and folds.jsonl. A run in it is resumed.")
    ] = Path("carryon-eval"),
    as_json: AsJson = False,
) -> None:
    """Run the same tasks and model under each strategy, and compare their success and cost."""
    from carryon.evaluate.results import LEAST_PAIRS, compare, export_folds
    from carryon.evaluate.spending import Purse

    names = list(dict.fromkeys(strategy or ("full", "window", "cleared", "carryon")))
    options = {"budget": budget, "model": model, "model_url": model_url, "prompts": prompts}
    options["trained"] = trained
    purse = Purse(spend)
    with redirect_stdout(sys.stderr):  # a task's own printing must not enter the report
        evaluation = _evaluation(
            tasks, agent, samples, task_arguments, agent_url, agent_arguments, purse
        )
        outcome = evaluation.run(names, options, out)
    export_folds(outcome.results, out / "folds.jsonl")
    rows, note = compare(outcome.results, names), MECHANISM if agent == "scripted" else None
    if as_json:
        each = [msgspec.to_builtins(r) | {"folds": len(r.folds)} for r in outcome.results]
        say_json(
            {"agent": agent, "note": note, "baseline": names[0], "rows": rows, "samples": each}
            | {"unfinished": outcome.unfinished, "errors": outcome.errors}
            | {"spent": purse.spent, "unpriced": sorted(purse.unpriced)}
        )
    else:
        say(f"{note or f'Agent: {agent}'}\n")
        for task in dict.fromkeys(row.task for row in rows):
            _say_task([row for row in rows if row.task == task])
        say(
            f"Differences are paired, with 95% intervals where there are {LEAST_PAIRS} pairs or more."
        )
        say("Calls, tokens and cost (in dollars) include the fold calls.")
        _say_spent(purse)
    if outcome.unfinished:
        why = "the spending limit is reached" if purse.is_empty else "; ".join(outcome.errors)
        complain(f"{outcome.unfinished} runs of a sample are unfinished: {why or 'it was stopped'}")
        complain("run the same command to resume")
        raise typer.Exit(1)


def tune(
    logs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[LOG]...", help="Files or folders, to tune against their misses."),
    ] = None,
    task: Annotated[
        list[str] | None, typer.Option(help="Tune against this task's score instead. Repeat it.")
    ] = None,
    strategy: Annotated[str, typer.Option(help="The one whose prompts are tuned.")] = "carryon",
    model: Model = None,
    model_url: ModelUrl = None,
    reflection_model: Annotated[
        str | None, typer.Option(help="The model that proposes prompts. Default: the fold model.")
    ] = None,
    prompts: Prompts = None,
    budget: Budget = None,
    agent: Agent = None,
    samples: Samples = None,
    task_arguments: TaskArguments = None,
    agent_url: AgentUrl = None,
    agent_arguments: AgentArguments = None,
    runs: Annotated[
        int, typer.Option(min=1, help="Runs of a case after which the search ends.")
    ] = 100,
    spend: Spend = None,
    out: Annotated[Path, typer.Option(help="The folder for prompts that win.")] = Path(
        "carryon-prompts"
    ),
    as_json: AsJson = False,
) -> None:
    """Optimise the fold model's prompts, and keep them only if they win on held-out cases."""
    if bool(logs) == bool(task):
        raise SettingsError("give either logs or --task")
    require_python_314("`tune`", "GEPA")
    with needing("eval"):
        from carryon.evaluate import tuning
    from carryon.evaluate.spending import Purse
    from carryon.logs import find

    options = {"budget": budget, "model": model, "model_url": model_url, "prompts": prompts}
    purse = Purse(spend)
    rest = strategy, options, out, purse, runs, reflection_model
    with redirect_stdout(sys.stderr):
        if logs:
            paths = find(logs)
            tuned = tuning.tune(paths, tuning.by_misses(paths, purse), *rest)
        else:
            evaluation = _evaluation(
                task, agent, samples, task_arguments, agent_url, agent_arguments, purse
            )
            tuned = tuning.tune(evaluation.cases, tuning.by_score(evaluation, purse), *rest)
    if as_json:
        say_json(
            msgspec.to_builtins(tuned) | {"spent": purse.spent, "unpriced": sorted(purse.unpriced)}
        )
        return
    if agent == "scripted":
        say(MECHANISM)
    say(f"Cases: {tuned.searched} for the search, {tuned.held_out} held out.")
    if tuned.after is None:
        say(f"Held-out score: {tuned.before:.3f}. The search found no better prompt to try.")
    else:
        say(f"Held-out score: {tuned.before:.3f} before, {tuned.after:.3f} after.")
    if tuned.interval:
        say("95% interval of the difference: [{:+.3f}, {:+.3f}]".format(*tuned.interval))
    if tuned.written:
        say(f"Wrote {', '.join(tuned.written)}. To use them, set CARRYON_PROMPTS={out}")
    else:
        say("Nothing was written.")
    _say_spent(purse)
