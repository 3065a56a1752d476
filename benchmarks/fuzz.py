"""Fuzz the log readers, or with no logs the wire adapters: `python benchmarks/fuzz.py [LOG…]`.

A finding is an error that is not CarryOn's own, a logged failure, or a broken assertion. Each kind
is printed once, with its case. `--seed CASE --minutes 0` runs that case alone.
"""

import argparse
import itertools
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from test_fuzz import FORMATS, measure_mangled, rows_of, serve_mangled

from carryon import Context, logs


def run_case(case: int, originals: list[list[dict]], folder: Path) -> bool:
    if originals:
        return measure_mangled(originals[case % len(originals)], folder / "log", case)
    with Context(folder, store=":memory:", budget=1_000) as context:
        return serve_mangled(context, FORMATS[case % len(FORMATS)], case)


def kind_of(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} at {Path(place.filename).name}:{place.lineno}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", type=Path, help="files or folders, to cut and mangle")
    parser.add_argument("--minutes", type=float, default=10, help="of CPU time")
    parser.add_argument("--seed", type=int, default=0, help="the first case")
    arguments = parser.parse_args()
    originals = [rows_of(path) for path in logs.find(arguments.logs)]
    if arguments.logs and not originals:
        parser.error("found no logs")
    outcomes, findings = Counter(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        for case in itertools.count(arguments.seed):
            try:
                outcomes["passed" if run_case(case, originals, Path(folder)) else "refused"] += 1
            except Exception as error:
                if (kind := kind_of(error)) not in findings:
                    print(f"Case {case}: {traceback.format_exc()}", flush=True)
                findings[kind] += 1
            if time.process_time() >= arguments.minutes * 60:
                break
    print(f"{outcomes.total() + findings.total()} cases, {time.process_time() / 60:.1f} minutes")
    for name, count in (outcomes + findings).most_common():
        print(f"{count:8} {name}")
    sys.exit(bool(findings))


if __name__ == "__main__":
    main()
