"""Compaction by summary: when it happens, and the context after it.

The summary baselines and CompactionRL's rollouts both use these, so a trained model is served as
it was trained.
"""

from collections.abc import Sequence

HEADER = "A summary of the conversation so far:\n"
CONTEXT, THRESHOLD, KEPT_STEPS = 65_536, 10_240, 2  # CompactionRL's published settings


def is_due(context: int, used: int, threshold: int) -> bool:
    """C - |h| < T"""
    return context - used < threshold


def rebuilt[T](
    head: Sequence[T], summary: Sequence[T], steps: Sequence[Sequence[T]], keep: int
) -> list[T]:
    """The head, the summary and the last `keep` steps, as messages or as tokens."""
    return [
        *head,
        *summary,
        *(item for step in steps[max(len(steps) - keep, 0) :] for item in step),
    ]
