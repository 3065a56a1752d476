"""Misses against cost, over a sweep of budgets: `python benchmarks/quality.py FOLDER [--plot PNG]`.

Every log gets the same prices and estimated tokens, so that none counts more for its model.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from carryon import logs
from carryon.cli.printing import say_table
from carryon.errors import CarryOnError
from carryon.logs import content
from carryon.logs.history import History
from carryon.logs.run import ModelCall, Run
from carryon.measure import strategies
from carryon.measure.meter import texts_in
from carryon.measure.replay import USUAL, Comparison, Totals, combined
from carryon.measure.report.tables import label
from carryon.measure.trace import history_of

BUDGETS = (16_000, 24_000, 48_000, 64_000, 96_000)
CLIFF = "cliffcompaction"
Point = tuple[str, int]  # a strategy and its budget


def signed(run: Run) -> Run:
    """The same steps as Anthropic messages, each reply opening with signed thinking."""
    source, history = history_of(run), History("anthropic")
    for message in source.messages[: source.head_end]:
        if message.role == "system":  # a run has no place for it but the head
            history.add(content.user(content.injected("\n".join(texts_in(message)))))
    for step in source.steps:
        if step.role == "agent":
            reply = [content.thinking_block("Next step.", f"signature-{step.number}")]
            reply.append(content.text_block(step.prose))
            results = []
            for number, call in enumerate(step.calls):
                id = f"toolu_{step.number}_{number}"
                reply.append(content.call_block(id, call.name, call.arguments))
                if result := call.result:
                    results.append(content.result_block(id, result.text, failed=bool(result.error)))
            history.add(content.assistant(reply))
            history.add(content.user(results))
        said = [*(content.injected(note.text) for note in step.notes), step.typed]
        history.add(content.user([content.text_block(text) for text in said]))
    return history.run(run.source)


def cliff(wire: str, budget: int) -> strategies.Strategy:
    from cliffcompaction import config, dialects, engine

    dialect = {
        "anthropic": dialects.anthropic,
        "chat": dialects.openai_chat,
        "responses": dialects.openai_responses,
    }[wire].DIALECT
    compactor = engine.Engine(config.Config(threshold_tokens=budget))

    def view(history: list[dict]) -> list[dict]:
        body = compactor.prepare({dialect.messages_key: history}, dialect).outgoing_body()
        return body[dialect.messages_key]

    return strategies.Strategy(view)


def measure(points: list[Point], sign: bool, path: Path) -> tuple[int, dict[str, Totals]]:
    run = logs.read(path)
    run = signed(run) if sign else run
    run = Run(run.source, run.wire, run.messages, [ModelCall(call.at) for call in run.calls])
    with ExitStack() as stack:
        made = {}
        for name, budget in points:
            new = cliff(run.wire, budget) if name == CLIFF else strategies.make(name, budget=budget)
            made[f"{name} {budget}"] = stack.enter_context(closing(new))
        return len(run.calls), Comparison(run, made).totals


def plot(path: Path, totals: dict[Point, Totals], full: float, title: str) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7.5, 4.6), dpi=130, layout="constrained")
    axes = figure.subplots()
    for name in dict.fromkeys(name for name, _ in totals):
        curve = {b: (t.cost / full, t.misses) for (n, b), t in totals.items() if n == name}
        width = 2.5 if name == "carryon" else 1.2
        axes.plot(*zip(*curve.values(), strict=True), "o-", label=label(name), lw=width, ms=4)
        for budget, at in curve.items():
            axes.annotate(f"{budget / 1e3:g}k", at, (4, 4), textcoords="offset points", fontsize=7)
    axes.set(xlabel="input cost, as a share of full history's", ylabel="misses", title=title)
    axes.set_ylim(bottom=0)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path)


def main() -> None:
    names = [*reversed(USUAL), *([CLIFF] if find_spec(CLIFF) else [])]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path, help="files or folders")
    parser.add_argument("--budgets", nargs="+", type=int, default=BUDGETS)
    parser.add_argument("--strategies", nargs="+", choices=names, default=names)
    parser.add_argument("--signed", action="store_true", help=signed.__doc__)
    parser.add_argument("--plot", type=Path, help="where to write it; .png, .svg or .pdf")
    parser.add_argument("--jobs", type=int, help="processes; default: one for each core")
    given = parser.parse_args()
    points = [(name, budget) for name in given.strategies for budget in sorted(given.budgets)]
    with ProcessPoolExecutor(given.jobs) as pool:
        runs = list(pool.map(partial(measure, points, given.signed), logs.find(given.logs)))
    if not (full := sum(each["full"].cost for _, each in runs)):
        raise CarryOnError("these logs have no model calls")
    totals = {(n, b): combined([each[f"{n} {b}"] for _, each in runs]) for n, b in points}
    title = f"{len(runs)} runs, {sum(calls for calls, _ in runs):,} calls"
    title += ", signed thinking" * given.signed
    print(f"{title}. Costs are shares of full history's.")
    say_table(
        ("strategy", ">budget", ">cost", ">misses", ">with look-ups"),
        (
            (
                label(name), f"{budget:,}", f"{t.cost / full:.3f}", t.misses,
                f"{t.charged / full:.3f}",
            )
            for (name, budget), t in totals.items()
        ),
    )  # fmt: skip
    if given.signed:
        print("The baselines' views are not checked: a provider may refuse the thinking they keep.")
    if given.plot:
        plot(given.plot, totals, full, title)


if __name__ == "__main__":
    try:
        main()
    except CarryOnError as error:
        raise SystemExit(f"quality.py: {error}") from None
