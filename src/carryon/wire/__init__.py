"""The wire formats: messages to their meaning, and CarryOn's own text back into a view.

Each message is read by its own shape, so reading never depends on guessing a history's format.
Only writing does.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

from carryon.core import tokens
from carryon.core.messages import Json, Media, Message, Role, digest_of, tokens_of
from carryon.wire import anthropic, blocks, chat, plain, responses
from carryon.wire.usage import runs_of, usage_of

__all__ = ["WIRES", "Wire", "choose", "detect", "read", "runs_of", "usage_of"]


class Wire(Protocol):
    NAME: str
    PREFILLS: bool

    def residue(self, steps: Sequence[Sequence[Json]]) -> list[Json]:
        """The messages that must stay in view when these steps leave it."""

    def insert(
        self, view: list[Json], text: str, media: Sequence[Media] = (), cache: Json | None = None
    ) -> None:
        """Add CarryOn's own text at the end of a view."""

    def resume(self, view: list[Json], tail: Sequence[Json]) -> None:
        """Add the live tail after a checkpoint."""


WIRES: dict[str, Wire] = {
    "anthropic": anthropic,
    "chat": chat,
    "responses": responses,
    "plain": plain,
}
_ROLES: dict[str, Role] = {"assistant": "agent", "system": "system", "developer": "system"}


def read(message: Json) -> Message:
    owner = next((wire for wire in (chat, responses, anthropic) if wire.owns(message)), None)
    reader = owner or anthropic
    role, parts = reader.read(message, _ROLES.get(str(message.get("role")), "user"))
    content = [b for b in blocks.blocks_of(message.get("content")) if isinstance(b, dict)]
    thinking = [block for block in content if block.get("type") in anthropic.THINKING]
    thinking += [b for b in blocks.blocks_of(message.get("thinking_blocks")) if isinstance(b, dict)]
    thought = sum(tokens.estimate(str(block.get("thinking", ""))) for block in thinking)
    # Encrypted reasoning is billed as the tokens that it hides, about one for six characters.
    thought += len(str(message.get("encrypted_content") or "")) // 6 if not parts else 0
    inner = [
        b
        for block in content
        for b in blocks.blocks_of(block.get("content"))
        if isinstance(b, dict)
    ]
    markers = [b["cache_control"] for b in (*inner, *content, message) if b.get("cache_control")]
    return Message(
        role=role,
        parts=tuple(parts),
        digests=tuple(map(digest_of, parts)),
        tokens=tokens.MESSAGE + thought + sum(map(tokens_of, parts)),
        signed=bool(thinking),
        lasting=reader.lasts(message),
        cache=markers[-1] if markers else None,
        wire=owner.NAME if owner else None,
    )


def choose(
    evidence: Iterable[str | None], messages: Sequence[Json], request: Mapping[str, Any] | None
) -> Wire:
    """The format to write in, from the request's fields and then the messages' own shapes."""
    request = request or {}
    if "input" in request:
        return responses
    if name := next(filter(None, evidence), None):
        return WIRES[name]
    tools = [tool for tool in blocks.blocks_of(request.get("tools")) if isinstance(tool, dict)]
    if messages and messages[0].get("role") in ("system", "developer"):
        return responses if "type" in messages[0] else chat
    if any("function" in tool for tool in tools):
        return chat
    if "system" in request or "thinking" in request or tools:
        return anthropic
    strings = all(isinstance(m.get("content"), str) and m.get("role") != "system" for m in messages)
    return plain if strings else anthropic


def detect(messages: Sequence[Json], request: Mapping[str, Any] | None = None) -> Wire:
    """One of the three formats that these messages are valid in."""
    wire = choose((read(message).wire for message in messages), messages, request)
    return chat if wire is plain else wire
