"""Messages grouped into steps. Stores hold the step numbers, so a step's bounds must never move."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence

from carryon.calls import text_calls
from carryon.calls.voices import Voices
from carryon.core.messages import (
    Media,
    Message,
    Opaque,
    Part,
    Text,
    ToolCall,
    ToolResult,
    id_by_name,
)
from carryon.core.steps import Call, Expected, Step, chained


def _text(messages: Sequence[Message]) -> str:
    return "\n".join(p.text for m in messages for p in m.parts if isinstance(p, Text))


def _text_command(step: Sequence[Message], answer: Message) -> str | None:
    if any(m.role != "agent" or ToolCall in map(type, m.parts) for m in step):
        return None
    return text_calls.command_in(_text(step), _text([answer]))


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
    start = parent.end if parent else 0
    while start < len(messages):
        end = _end_of(messages, start)
        if messages[start].role == "system" and messages[end - 1].role != "user":
            # A system prompt with no user message after it is a head of its own.
            end = next((n for n in range(start, end) if messages[n].role == "agent"), end)
        own = messages[start:end]
        in_head = in_head and own[0].role != "agent"
        hashes = chained(parent.hash if parent else root, own, in_head)
        parent = build(own, parent.number + 1 if parent else 1, hashes, start, parent, in_head)
        yield parent
        start = end


def _paired(parts: Sequence[Part]) -> tuple[list[Call], list[ToolResult]]:
    """Each call with its result, and the results that are left. Those of one id pair in order."""
    waiting: defaultdict[str, deque[ToolResult]] = defaultdict(deque)
    for part in parts:
        if isinstance(part, ToolResult):
            waiting[part.id].append(part)
    calls = []
    for part in parts:
        if isinstance(part, ToolCall):
            results = waiting[part.id] or waiting[id_by_name(part.name)]
            result = results.popleft() if results else None
            calls.append(Call(part.id, part.name, part.arguments, result))
    return calls, [result for results in waiting.values() for result in results]


def build(
    own: Sequence[Message],
    number: int,
    hashes: Sequence[str],
    start: int = 0,
    before: Step | None = None,
    in_head: bool = False,
) -> Step:
    """A step from its messages. The step `before` it may tell who speaks in this one."""
    is_reply = own[0].role == "agent"
    replies = [message for message in own if message.role == "agent"]
    prose = _text(replies)
    parts = [part for message in own for part in message.parts]
    calls, strays = _paired(parts)

    voices = Voices(calls, before.expects if before and not is_reply else ())
    for at, message in enumerate(own):
        command = _text_command(own[:at], message) if is_reply and message.role == "user" else None
        if command is not None:
            calls.append(Call("", "shell", {"command": command}, ToolResult("", _text([message]))))
            prose = text_calls.without_command(prose)
        elif message.role != "agent" and not (in_head and at == 0 and message.role == "system"):
            voices.hear(message, in_head)
    if not calls and (tool := text_calls.tool_in(prose)):
        voices.expected.append(Expected("result", tool))

    # A provider runs its own tools within a reply, so their results are in the reply too.
    hosted = sum(isinstance(part, ToolResult) for reply in replies for part in reply.parts)
    media = [m for p in parts for m in (p.media if isinstance(p, ToolResult) else (p,))]
    settings = [message.settings for message in own if message.settings]
    return Step(
        number=number,
        hash=hashes[-1],
        marks=tuple(hashes[:-1]),
        start=start,
        end=start + len(own),
        role="agent" if is_reply else "user",
        prose=prose,
        calls=tuple(calls),
        closes=is_reply and len(calls) <= hosted and not voices.expected,
        typed="\n".join(voices.typed),
        unsure="\n".join(voices.unsure),
        notes=tuple(voices.notes),
        settings=settings[-1] if settings else None,
        media=tuple(m for m in media if isinstance(m, Media)),
        other=tuple(part for part in parts if isinstance(part, Opaque)),
        strays=tuple(strays),
        expects=tuple(voices.expected),
        tokens=sum(message.tokens for message in own),
        reasoning=sum(message.reasoning for message in own),
        signed=any(message.signed for message in own),
        lasting=any(message.lasting for message in own),
    )
