"""Noticing an agent that spends its budget on reading again what the last fold took away."""

from collections.abc import Sequence

from carryon.calls.effects import Ran, Saw, Used
from carryon.calls.tools import Tools
from carryon.core.entries import Fold
from carryon.core.messages import Json, tokens_of
from carryon.core.steps import Step

SHARE = 0.6  # of the tail's tokens


def _folded(steps: Sequence[Step], last: Fold) -> list[tuple[Json, str]]:
    """The arguments and result of each call that the last fold took out of view."""
    calls, room = [], last.before
    for step in reversed(steps[: last.quoted - 1]):
        calls += [(call.arguments, call.result.text) for call in step.calls if call.result]
        room -= step.tokens
        if room < 0:
            break
    return calls


def _is_reading(effect: object) -> bool:
    if isinstance(effect, Used) and effect.screen:  # the same click may bring up anything
        return effect.screen.has_content
    return isinstance(effect, Saw | Used) or (isinstance(effect, Ran) and effect.looks)


def is_looping(steps: Sequence[Step], last: Fold, tools: Tools) -> bool:
    folded, tail, again = _folded(steps, last), steps[last.through :], 0
    for call in (call for step in tail for call in step.calls):
        if not call.result:
            continue
        asked = call.arguments, call.result.text
        if asked not in folded:
            continue
        # The result is in view again, so a second repeat is not the fold's fault.
        folded = [other for other in folded if other != asked]
        if any(map(_is_reading, tools.effects(call))):
            again += tokens_of(call.result)
    return again > SHARE * sum(step.tokens for step in tail)
