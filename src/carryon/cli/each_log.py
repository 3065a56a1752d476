"""Running one job on each of several logs, on several cores, behind a progress bar."""

import logging
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from carryon.errors import CarryOnError, LogError, SettingsError

type Progress = Callable[[float], object] | None
type Job[T] = Callable[[Path, Progress], T]
MOST_WORKERS = 8


def _warn_as_the_command_does() -> None:
    logging.basicConfig(format="carryon: %(message)s")


def _attempt[T](job: Job[T], path: Path, progress: Progress = None) -> T | str:
    """The result, or what is wrong with this log. A wrong setting would fail them all."""
    try:
        return job(path, progress)
    except SettingsError:
        raise
    except LogError as error:
        return str(error)
    except (CarryOnError, MemoryError) as error:
        return f"{path}: {str(error) or 'there is not enough memory to measure it'}"


def results[T](job: Job[T], paths: Sequence[Path]) -> list[T | str]:
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor

    from rich.console import Console
    from rich.progress import Progress as Bar

    bar = Bar(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty())
    task = bar.add_task("Reading", total=len(paths))
    if len(paths) == 1:
        with bar:
            return [_attempt(job, paths[0], lambda done: bar.update(task, completed=done))]
    workers = min(len(paths), os.cpu_count() or 1, MOST_WORKERS)
    pool = ProcessPoolExecutor(workers, initializer=_warn_as_the_command_does)
    try:
        done = pool.map(partial(_attempt, job), paths)  # forks before the bar starts its thread
        with bar:
            return list(bar.track(done, len(paths), task_id=task))
    except BrokenProcessPool:
        raise CarryOnError("a process was killed, perhaps for memory; name fewer logs") from None
    finally:
        pool.shutdown(cancel_futures=True)
