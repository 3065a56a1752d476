"""Noticing an agent that spends its budget on reading again what the last fold took away."""

from collections.abc import Sequence

from carryon.calls.effects import Ran, Saw, Used
from carryon.calls.tools import Tools
from carryon.core.entries import Fold
from carryon.core.messages import tokens_of
from carryon.core.steps import Step

SHARE = 0.6  # of the tail's tokens


def is_looping(steps: Sequence[Step], last: Fold, tools: Tools) -> bool:
    folded, room = [], last.before
    for step in reversed(steps[: last.quoted - 1]):
        folded += [(call.arguments, call.result.text) for call in step.calls if call.result]
        if (room := room - step.tokens) < 0:
            break
    tail, again = steps[last.through :], 0
    for call in (call for step in tail for call in step.calls):
        if call.result and (pair := (call.arguments, call.result.text)) in folded:
            folded = [
                other for other in folded if other != pair
            ]  # a second repeat isn't the fold's fault
            if any(map(_is_reading, tools.effects(call))):
                again += tokens_of(call.result)
    return again > SHARE * sum(step.tokens for step in tail)


def _is_reading(effect: object) -> bool:
    return isinstance(effect, Saw | Used) or (isinstance(effect, Ran) and effect.looks)
