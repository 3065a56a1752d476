"""The instruction that asks for a brief. It is the only part of that call that is not cached."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files

from carryon.calls.arguments import by_role
from carryon.core.records import BriefLine, Records
from carryon.core.records.told import PASSING
from carryon.core.steps import Step
from carryon.core.text import one_line, strings_in
from carryon.workspace import notices

MOST_LANDMARKS = 16
TOOL, HINT = 16, 24  # characters of a landmark
_EARLIER = (
    "STATE and NEXT replace those of your earlier brief, so say again what still holds. Its lines "
    "with an id stay by themselves: don't repeat them, and remove any that is wrong now by DROP: id"
)


@cache
def _task() -> str:
    return (files("carryon.fold.brief") / "instruction.md").read_text(encoding="utf-8").strip()


def _landmark(step: Step) -> str:
    """Only the agent's own words: no result may be repeated in the user's turn."""
    if step.role == "user":
        return "user"
    if not step.calls:
        return "your reply"
    call = step.calls[0]
    path = str(by_role(call.arguments).get("path") or "").rpartition("/")[2]
    hint = path or next(strings_in(call.arguments), "")
    return f"{one_line(call.name, TOOL)} {one_line(hint, HINT)}".strip()


def _numbering(tail: Sequence[Step]) -> str:
    """Steps in view have no numbers, so the model is given some, and counts between them."""
    stride = -(-len(tail) // MOST_LANDMARKS)
    marked = tail[::-stride][::-1]
    landmarks = "; ".join(f"#{step.number} {_landmark(step)}" for step in marked)
    return (
        f"A step is a user message, or a reply of yours with its results. Some of them: {landmarks}"
    )


def instruction(tail: Sequence[Step], records: Records, extra: str = "") -> str:
    """`tail` is the steps that the view has in full. `extra` is what the user adds to prompts."""
    has_earlier = any(line.topic not in PASSING for line in records.warm(BriefLine))
    parts = [_EARLIER if has_earlier else "", extra, _numbering(tail)]
    return notices.notice(list(filter(None, parts)), reason=_task())
