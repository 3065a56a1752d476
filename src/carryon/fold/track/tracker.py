"""Reads one step after another, and hands each thing that happened to the part that records it."""

from msgspec import structs

from carryon.calls.effects import (
    Answered,
    Changed,
    Doubted,
    Effect,
    InGit,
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
from carryon.fold.track import commands, files, git, lookups, prose, screens, states, words
from carryon.fold.track.tracking import Tracking


def track_step(tracking: Tracking, step: Step, tools: Tools) -> None:
    if screens.is_sent_apart(tracking, step):
        states.moved(tracking, Moved("screen", "The last picture sent after a call"), step.number)
        step = structs.replace(step, typed="", media=())
    if step.typed:
        tracking.pool.turns.append(step.number)
        tracking.spoke_at = step.number
    tracking.secrets.clear()
    words.replied(tracking, step)
    for call in step.calls:
        given = "\n".join(strings_in(call.arguments))
        tracking.inputs[step.number] += given
        tracking.pool.used(given, step.number)
        for effect in tools.effects(call, tracking.shell):
            _apply(tracking, effect, step, given)
        words.relayed(tracking, call, step.number)
    for note in step.notes:
        files.noted(tracking, note.text)
    prose.said(tracking, step)
    words.spoken(tracking, step)


def _apply(tracking: Tracking, effect: Effect, step: Step, given: str) -> None:
    at = step.number
    match effect:
        case Saw():
            files.saw(tracking, effect, at, given)
        case Changed():
            files.changed(tracking, effect, at)
        case Doubted():
            files.doubted(tracking, effect, at)
        case InGit():
            git.told(tracking, effect, at)
        case Ran():
            commands.ran(tracking, effect, at)
        case Polled():
            commands.polled(tracking, effect, at)
        case Used() if effect.screen:
            screens.acted(tracking, effect, effect.screen, step, given)
        case Used():
            lookups.used(tracking, effect, at, given)
        case Moved():
            states.moved(tracking, effect, at)
        case Listed():
            prose.listed(tracking, effect, at)
        case Planned():
            prose.planned(tracking, effect, at)
        case Answered():
            words.add(tracking, at, effect.text, effect.via, effect.prompt)
