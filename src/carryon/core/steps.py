"""Messages grouped into steps, each hashed with its parent.

A hash covers meaning and tool-call ids. It leaves out thinking and the system prompt, and
`wire` has already dropped cache markers, item ids and other spelling.
"""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import Literal

from msgspec import Struct

from carryon.core import voices
from carryon.core.messages import Json, Media, Message, Opaque, Text, ToolCall, ToolResult
from carryon.core.text import as_json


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


def _hashes(parent: str, messages: Sequence[Message], in_head: bool) -> list[str]:
    hashes = []
    for message in messages:
        if not (in_head and message.role == "system"):
            voice = b"a" if message.role == "agent" else b"u"
            for digest in message.digests:
                hashes.append(parent := _link(parent, voice + digest))
    return hashes or [_link(parent, b"")]


def conversation_id(root: str, opening: Sequence[Message]) -> str:
    """The id of the conversation that opens with this head and first reply."""
    return _hashes(root, opening, in_head=True)[-1][:16]


def _text(messages: Sequence[Message]) -> str:
    return "\n".join(p.text for m in messages for p in m.parts if isinstance(p, Text))


def _text_command(step: Sequence[Message], answer: Message) -> str | None:
    if any(m.role != "agent" or ToolCall in map(type, m.parts) for m in step):
        return None
    return voices.command_in(_text(step), _text([answer]))


def _end_of(messages: Sequence[Message], start: int) -> int:
    end = start
    while end < len(messages) - 1 and messages[end].role == "system":
        end += 1
    for at in range(end + 1, len(messages)):
        message = messages[at]
        if message.role == "agent" and messages[at - 1].role != "agent":
            return at
        if message.role == "user" and _text_command(messages[start:at], message) is None:
            return at
    return len(messages)


def steps_after(before: Sequence[Step], messages: Sequence[Message], root: str) -> Iterator[Step]:
    """The steps of `messages` that follow those already known."""
    parent = before[-1] if before else None
    in_head = not any(step.role == "agent" for step in before)
    while (start := parent.end if parent else 0) < len(messages):
        end = _end_of(messages, start)
        if messages[start].role == "system" and messages[end - 1].role != "user":
            # A system prompt with no user message after it is a head of its own.
            end = next((n for n in range(start, end) if messages[n].role == "agent"), end)
        own = messages[start:end]
        in_head = in_head and own[0].role != "agent"
        hashes = _hashes(parent.hash if parent else root, own, in_head)
        number, before_it = (parent.number + 1, parent.last_text) if parent else (1, "")
        yield (parent := build(own, number, hashes, start, before_it, in_head))


def build(
    own: Sequence[Message],
    number: int,
    hashes: Sequence[str],
    start: int = 0,
    last_text: str = "",
    in_head: bool = False,
) -> Step:
    prose = _text([message for message in own if message.role == "agent"])
    parts = [part for message in own for part in message.parts]
    results = {part.id: part for part in parts if isinstance(part, ToolResult)}
    made = [part for part in parts if isinstance(part, ToolCall)]
    calls = [Call(c.id, c.name, c.arguments, results.pop(c.id, None)) for c in made]
    typed, notes = [], []
    for at, message in enumerate(own):
        is_output = at and message.role == "user" and own[0].role == "agent"
        if is_output and (command := _text_command(own[:at], message)) is not None:
            calls.append(Call("", "shell", {"command": command}, ToolResult("", _text([message]))))
            prose = voices.without_command(prose)
            continue
        for part in message.parts:
            if isinstance(part, Text) and message.role == "system":
                notes += [] if in_head else [part.text]
            elif isinstance(part, Text) and message.role != "agent":
                words, injected = voices.split(part.text, last_text)
                typed += [words] if words else []
                notes += injected
            last_text = part.text[:40] if isinstance(part, Text | ToolResult) else ""
    media = [m for p in parts for m in (p.media if isinstance(p, ToolResult) else (p,))]
    return Step(
        number=number,
        hash=hashes[-1],
        marks=tuple(hashes[:-1]),
        start=start,
        end=start + len(own),
        role="agent" if own[0].role == "agent" else "user",
        prose=prose,
        calls=tuple(calls),
        typed="\n".join(typed),
        notes=tuple(notes),
        media=tuple(m for m in media if isinstance(m, Media)),
        other=tuple(part for part in parts if isinstance(part, Opaque)),
        strays=tuple(results.values()),
        last_text=last_text,
        tokens=sum(message.tokens for message in own),
        signed=any(message.signed for message in own),
        lasting=any(message.lasting for message in own),
    )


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
