"""Steps, each hashed with its parent.

A hash covers meaning and tool-call ids. It leaves out thinking and the system prompt, and
`wire` has already dropped cache markers, item ids and other spelling.
"""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import Literal

from msgspec import Struct

from carryon.core.messages import Json, Media, Message, Opaque, ToolResult
from carryon.core.text import as_json

ID_LENGTH = 12  # a checkpoint's id is this much of its newest step's hash


class Call(Struct, frozen=True, gc=False):
    id: str
    name: str
    arguments: Json
    result: ToolResult | None


class Step(Struct, frozen=True, gc=False):
    """A user message, or a model reply with its tool results: `messages[start:end]`."""

    number: int
    hash: str
    marks: tuple[str, ...]  # the hashes that it had, if a client sent it before it was complete
    start: int
    end: int
    role: Literal["user", "agent"]
    prose: str  # the agent's own text
    calls: tuple[Call, ...]
    typed: str  # the user's own text; clients may put it behind tool results
    notes: tuple[str, ...]  # text from the client or the system
    media: tuple[Media, ...]
    other: tuple[Opaque, ...]
    strays: tuple[ToolResult, ...]  # results of calls in earlier steps
    last_text: str
    tokens: int
    signed: bool
    lasting: bool


def _link(parent: str, digest: bytes) -> str:
    return blake2b(parent.encode() + digest, digest_size=16).hexdigest()


def chained(parent: str, messages: Sequence[Message], in_head: bool) -> list[str]:
    hashes = []
    for message in messages:
        if not (in_head and message.role == "system"):
            voice = b"a" if message.role == "agent" else b"u"
            for digest in message.digests:
                hashes.append(parent := _link(parent, voice + digest))
    return hashes or [_link(parent, b"")]


def conversation_id(root: str, opening: Sequence[Message]) -> str:
    """The id of the conversation that opens with this head and first reply."""
    return chained(root, opening, in_head=True)[-1][:16]


type Voice = Literal["agent", "call", "data", "client", "user"]


def passages(step: Step) -> Iterator[tuple[Voice, str]]:
    """Everything that a step says, in order. A "call" is a label for the data after it."""
    if step.prose:
        yield "agent", step.prose
    for call in step.calls:
        for name, value in call.arguments.items():
            yield "call", f"{call.name} {name}"
            yield "data", value if isinstance(value, str) else as_json(value)
        if call.result:
            yield "call", f"{call.name} {'failed' if call.result.error else 'returned'}"
            yield "data", call.result.text
        else:
            yield "call", f"{call.name} has no result"
    for result in step.strays:
        yield "call", "an earlier call returned"
        yield "data", result.text
    for block in () if step.lasting else step.other:
        yield "call", "other content"
        yield "data", as_json(block.value)
    for note in step.notes:
        yield "client", note
    if step.typed:
        yield "user", step.typed
