"""Reads one step after another, and hands each thing that happened to the part that records it."""

from carryon.calls.effects import (
    Answered,
    Changed,
    Effect,
    Listed,
    Moved,
    Planned,
    Polled,
    Ran,
    Saw,
    Used,
)
from carryon.calls.tools import Tools
from carryon.core.steps import Step
from carryon.core.text import strings_in
from carryon.fold.track import prose, words, work
from carryon.fold.track.tracking import Tracking


def track_step(tracking: Tracking, step: Step, tools: Tools) -> None:
    if step.typed:
        tracking.pool.turns.append(step.number)
    words.replied(tracking, step)
    for call in step.calls:
        given = "\n".join(strings_in(call.arguments))
        tracking.inputs[step.number] += given
        tracking.pool.used(given, step.number)
        for effect in tools.effects(call):
            _apply(tracking, effect, step, given)
        words.relayed(tracking, call, step.number)
    prose.said(tracking, step)
    words.spoken(tracking, step)


def _apply(tracking: Tracking, effect: Effect, step: Step, given: str) -> None:
    at = step.number
    match effect:
        case Saw():
            work.saw(tracking, effect, at, given)
        case Changed():
            work.changed(tracking, effect, step)
        case Ran():
            work.ran(tracking, effect, at)
        case Polled():
            work.polled(tracking, effect, at)
        case Used():
            work.used(tracking, effect, at, given)
        case Moved():
            work.moved(tracking, effect, at)
        case Listed():
            prose.listed(tracking, effect, at)
        case Planned():
            prose.planned(tracking, effect, at)
        case Answered():
            words.add(tracking, at, effect.text, effect.via, effect.prompt)
