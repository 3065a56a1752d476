"""How near a replay comes to a log's own usage: `python benchmarks/accounting.py LOG…`.

A replay takes its token counts and its lost caches from that same usage, so this also withholds
each of them in turn. Figures are the replay's cost of the agent's input, over the log's own.
"""

import argparse
from pathlib import Path

from msgspec import structs

from carryon import logs
from carryon.calls.tools import Tools
from carryon.cli.printing import say_table
from carryon.logs.run import Run
from carryon.measure import baselines, billing, costs
from carryon.measure.billing import Tariff
from carryon.measure.strategies import Strategy
from carryon.measure.trace import follow, history_of


def without_usage(run: Run, start: int) -> Run:
    later = [structs.replace(call, usage=None) for call in run.calls[start:]]
    return structs.replace(run, calls=[*run.calls[:start], *later])


def replayed(run: Run, tariff: Tariff) -> float:
    compared = {"recorded": Strategy(baselines.recorded(run))}
    trace = follow(run, history_of(run), compared, Tools(), tariff=tariff)["recorded"]
    series = costs.as_recorded(run, tariff, trace)
    return series.cost[-1] - series.fold_cost[-1]


def row(path: Path) -> list[str] | None:
    run = logs.read(path)
    history = history_of(run)
    usual = billing.tariff(run, history)
    truth = costs.as_reported(run, usual)
    if not truth:
        return None
    half = billing.tariff(without_usage(run, len(run.calls) // 2), history)
    blind = billing.tariff(without_usage(run, 0), history)
    tariffs = (
        usual,
        structs.replace(usual, counting=half.counting),
        structs.replace(usual, lapses=blind.lapses),
        blind,
    )
    shares = [f"{replayed(run, tariff) / truth:.3f}" for tariff in tariffs]
    return [f"${truth:.2f}", *shares, path.name]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", type=Path, help="files or folders")
    headings = (
        ">by its usage", ">replay", ">counts from the first half", ">cache by the clock",
        ">no usage", "log",
    )  # fmt: skip
    say_table(headings, filter(None, map(row, logs.find(parser.parse_args().logs))))
