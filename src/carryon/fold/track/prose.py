"""Tracks what the agent said: findings, plans and to-do lists."""

from carryon.calls.effects import Listed, Planned
from carryon.core.records import Finding, Plan, Task, Tasks
from carryon.core.steps import Step
from carryon.core.text import clip
from carryon.fold import outputs
from carryon.fold.draft import key_of
from carryon.fold.track.tracking import Tracking

LONGEST_CLAIM = 8_000  # characters
MOST_ABOUT = 8  # files that one finding is bound to


def said(tracking: Tracking, step: Step) -> None:
    closing, at = not step.calls, step.number
    claim = step.prose.strip() if closing else outputs.substance_of(step.prose)
    if not claim:
        return
    # Prose comes before its step's calls, but one that announces an edit is about its result.
    named = tracking.paths.named_in(claim)[:MOST_ABOUT]
    about = tuple((path, at if tracking.changed.get(path) == at else at - 1) for path in named)
    key = key_of("finding", claim)
    claim = clip(claim, LONGEST_CLAIM, at)
    caution = outputs.caution_in(claim)
    tracking.draft.put(
        Finding(key=key, steps=(at,), claim=claim, closing=closing, about=about, caution=caution)
    )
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
