"""The wire formats: messages to their meaning, and CarryOn's own text back into a view.

Each message is read by its own shape, so reading never depends on guessing a history's format.
Only writing does.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from carryon.core import tokens
from carryon.core.messages import Json, Message, Role, digest_of, tokens_of
from carryon.core.steps import Step
from carryon.wire import anthropic, blocks, chat, plain
from carryon.wire.format import Format, Wire
from carryon.wire.table import FORMATS, WIRES
from carryon.wire.usage import runs_of, usage_of

__all__ = [
    "FORMATS",
    "WIRES",
    "Format",
    "Wire",
    "carries_output",
    "choose",
    "detect",
    "read",
    "runs_of",
    "usage_of",
]

_ROLES: dict[str, Role] = {
    "user": "user",
    "assistant": "agent",
    "system": "system",
    "developer": "system",
}


def read(message: Json) -> Message:
    owner = next((format for format in FORMATS.values() if format.owns(message)), None)
    reader = owner or anthropic  # what is left is spelled alike in all formats
    named = str(message.get("role") or "user")  # Gemini lets the user's role go unsaid
    role, parts = reader.read(message, _ROLES.get(named, "user"))
    is_stranger = role == "user" and named not in _ROLES
    thoughts = _thoughts(message) if role == "agent" else []
    reasoning = sum(tokens.reasoning(thought.text, thought.sealed) for thought in thoughts)
    marks = blocks.cache_marks(message)
    return Message(
        role=role,
        parts=tuple(parts),
        digests=tuple(map(digest_of, parts)),
        tokens=tokens.MESSAGE + reasoning + sum(map(tokens_of, parts)),
        reasoning=reasoning,
        signed=any(thought.bound for thought in thoughts),
        lasting=reader.lasts(message),
        cache=marks[-1] if marks else None,
        wire=owner.NAME if owner else None,
        stranger=named if is_stranger else "",
        settings=anthropic.settings_of(message) if role == "system" else None,
    )


def _thoughts(message: Json) -> list[blocks.Thought]:
    """A gateway may spell the same reasoning in two formats. The signed spelling tells most."""
    spellings = [format.thoughts(message) for format in FORMATS.values()]
    return max(spellings, key=lambda thoughts: (any(t.bound for t in thoughts), len(thoughts)))


def choose(
    evidence: Iterable[str | None], messages: Sequence[Json], request: Mapping[str, Any] | None
) -> Wire:
    """The format to write in. `evidence` is each message's `wire`."""
    request = request or {}
    keyed = [format for format in FORMATS.values() if format.KEY in request]
    if len(keyed) == 1:
        return keyed[0]
    if name := next(filter(None, evidence), None):
        return FORMATS[name]
    for format in FORMATS.values():
        if format.suits(request, messages):
            return format
    return plain if plain.suits(messages) else anthropic


def carries_output(wire: str, steps: Iterable[Step]) -> bool:
    """Whether quoted output will be a tool's result. If not, it stays in the user's turn.

    Only a history that has calls shows that its model, server and client all accept them.
    """
    return wire in FORMATS and any(call.id for step in steps for call in step.calls)


def detect(messages: Sequence[Json], request: Mapping[str, Any] | None = None) -> Format:
    """A format that these messages are valid in."""
    wire = choose((read(message).wire for message in messages), messages, request)
    return FORMATS.get(wire.NAME, chat)
