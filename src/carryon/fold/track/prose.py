"""Tracks what the agent said: findings, plans and to-do lists."""

from functools import partial
from itertools import islice, takewhile

from carryon.calls.effects import Listed, Planned
from carryon.core.paragraphs import word_pairs
from carryon.core.records import Command, Finding, Lookup, Plan, Task, Tasks
from carryon.core.steps import Step
from carryon.core.text import clip
from carryon.fold.draft import key_of
from carryon.fold.track.screens import without_secrets
from carryon.fold.track.tracking import Tracking

LONGEST_CLAIM = 16_000  # characters
REPEAT_REACH = 40  # records before a remark, among which its wording is looked for
MOST_ABOUT = 8  # files that one finding is bound to


def _after_failure(tracking: Tracking, at: int) -> bool:
    lately = takewhile(lambda r: r.step >= at - 1, reversed(tracking.draft.records.values()))
    return any(
        isinstance(r, Command | Lookup) and r.step == at - 1 and r.outcome == "failed"
        for r in lately
    )


def _repeats(tracking: Tracking, claim: str) -> float:
    lately = islice(reversed(tracking.draft.records.values()), REPEAT_REACH)
    measured = partial(tracking.pool.remembered, word_pairs)
    pairs = fresh = measured(claim)
    for record in lately:
        if isinstance(record, Finding):
            fresh -= measured(record.claim)
    return round(1 - len(fresh) / max(len(pairs), 1), 2)


def said(tracking: Tracking, step: Step) -> None:
    claim, at = without_secrets(tracking, step.prose.strip()), step.number
    if not claim:
        return
    # Prose comes before its step's calls, but one that announces an edit is about its result.
    named = tracking.paths.named_in(claim)[:MOST_ABOUT]
    about = tuple((path, at if tracking.changed.get(path) == at else at - 1) for path in named)
    key = key_of("finding", claim)
    claim = clip(claim, LONGEST_CLAIM, at)
    finding = Finding(
        key=key, steps=(at,), claim=claim, closing=not step.calls, about=about,
        after_failure=_after_failure(tracking, at), repeats=_repeats(tracking, claim),
        edits=next(reversed(tracking.changed.values()), 0) == at,
    )  # fmt: skip
    tracking.draft.put(finding)
    tracking.pool.said(key, claim, at)


def planned(tracking: Tracking, plan: Planned, at: int) -> None:
    key = "plan:approved" if plan.approved else "plan:proposed"
    tracking.draft.put(Plan(key=key, steps=(at,), text=plan.text, approved=plan.approved))
    tracking.pool.said(key, plan.text, at)


def listed(tracking: Tracking, change: Listed, at: int) -> None:
    if change.whole:
        tasks = [Task("", task.text, task.status) for task in change.tasks]
    else:
        old = tracking.draft.get("tasks", Tasks)
        by_id = {task.id: task for task in old.tasks if task.id} if old else {}
        for task in change.tasks:
            was = by_id.get(task.id, task)
            by_id[task.id] = Task(task.id, task.text or was.text, task.status or was.status)
        tasks = [task for task in by_id.values() if task.status != "deleted"]
    tracking.draft.put(Tasks(key="tasks", steps=(at,), tasks=tuple(tasks)))
