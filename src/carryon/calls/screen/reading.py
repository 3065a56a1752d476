"""A call on a screen as an effect: its actions, and what its result showed."""

from collections.abc import Iterator

from carryon.calls import lookups
from carryon.calls.arguments import Use
from carryon.calls.effects import Effect, OnScreen, Used
from carryon.calls.screen import actions, results
from carryon.core.steps import Call

_FETCHES = {"look", "went"}  # such a call may return a page's content


def fits(call: Call) -> bool:
    if not actions.asked_for(call, shows_screen=True):
        return False
    if actions.asked_for(call, shows_screen=False):
        return True
    return bool(call.result and (call.result.media or results.sight_in(call.result.text).page))


def read(use: Use) -> Iterator[Effect]:
    call = use.call
    asked = actions.asked_for(call, shows_screen=True)
    kinds = {kind for kind, _, _ in asked}
    sight = results.sight_in(use.ending.output, is_content="read" in kinds)
    outcome = "failed" if sight.failed else use.ending.outcome
    is_long = len(sight.text) > results.SHORT and outcome in ("works", "ran")
    screen = OnScreen(
        events=tuple(event for action in asked for event in actions.events(*action)),
        page=sight.page,
        messages=sight.messages,
        code=sight.code,
        has_picture=bool(call.result and call.result.media),
        has_content=kinds == {"read"} or (is_long and kinds <= _FETCHES),
    )
    if kinds == {"went"} and "://" in use.text("url") and outcome in ("works", "ran"):
        yield Used("page", use.text("url"), sight.text, outcome, screen=screen)
    else:
        yield Used("tool", lookups.spelled(call), sight.text, outcome, screen=screen)
