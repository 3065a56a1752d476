"""Time `Context` itself, on a store on disk: `python benchmarks/library.py [--steps N]`."""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path

from workload import FORMATS, turns

from carryon import Context

MILLION_TOKENS = 1_400  # steps


def timed(action: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return (time.perf_counter() - start) * 1_000


def spread(times: list[float]) -> str:
    high = statistics.quantiles(times, n=100, method="inclusive")[98]
    return f"median {statistics.median(times):.2f} ms, p99 {high:.2f} ms (n={len(times)})"


def growing(format: str, steps: int, store: Path) -> None:
    folds: list[object] = []
    context, history = Context(store=store, on_fold=folds.append), []
    calls: dict[bool, list[tuple[int, float]]] = {False: [], True: []}
    for number, messages in enumerate(islice(turns(format), steps)):
        history += messages
        before, took = len(folds), timed(context.view, history)
        calls[len(folds) > before].append((number, took))
    for label, folded, first, last in (
        ("view, first 30 steps", False, 2, 30),
        ("view, 1M tokens", False, MILLION_TOKENS - 100, MILLION_TOKENS + 100),
        (f"view, step {steps:,}", False, steps - 200, steps),
        ("fold, all", True, 0, steps),
        ("fold, about step 500", True, 250, 750),
        ("fold, about step 1,500", True, 1_250, 1_750),
        (f"fold, about step {steps:,}", True, steps - 500, steps),
    ):
        print(
            f"{format:10} {label:26} {spread([t for n, t in calls[folded] if first <= n < last])}"
        )
    context.close()
    print(f"{format:10} {'store':26} {store.stat().st_size / 1e6:.0f} MB")


def unseen(format: str, steps: int, store: Path) -> Context:
    history = [message for messages in islice(turns(format, steps), steps) for message in messages]
    context = Context(store=store)
    print(f"{format:10} {f'unseen, {steps:,} steps':26} {timed(context.view, history):.0f} ms")
    return context


def files(folder: Path) -> None:
    """What checking 1,000 unchanged files adds to a call."""
    folder.mkdir()
    reads = []
    for number in range(1_000):
        (folder / f"file{number}.py").write_text(f"value = {number}\n" * 200)
        function = {"name": "read", "arguments": f'{{"path": "file{number}.py"}}'}
        reads.append({"id": f"read{number}", "type": "function", "function": function})
    results = [{"role": "tool", "tool_call_id": read["id"], "content": "value"} for read in reads]
    for label, workspace in (("view, no workspace", None), ("view, 1,000 files", folder)):
        context, steps = Context(workspace, store=folder.parent / "files.db"), turns("chat")
        history = next(steps)
        context.view(history)
        history += [{"role": "assistant", "tool_calls": reads}, *results]
        context.view(history)
        times = []
        for messages in islice(steps, 200):
            history += messages
            times.append(timed(context.view, history))
        print(f"{'chat':10} {label:26} median {statistics.median(times):.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=5_000)
    steps = parser.parse_args().steps
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for format in FORMATS:
            growing(format, steps, folder / f"{format}.db")
            unseen(format, MILLION_TOKENS, folder / f"{format}-unseen.db")
        context = unseen("chat", 10_000, folder / "search.db")
        queries = [
            "parse_user17",
            "passed",
            "/srv/app/load_queue3.py",
            "keep token_frame9",
            "absent",
        ]
        for query in queries:
            print(
                f"{'search':10} {query:26} {spread([timed(context.recall, query) for _ in range(10)])}"
            )
        files(folder / "workspace")


if __name__ == "__main__":
    main()
