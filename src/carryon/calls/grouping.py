"""Messages grouped into steps. Stores hold the step numbers, so a step's bounds must never move."""

from collections.abc import Iterator, Sequence

from carryon.calls import voices
from carryon.core.messages import Media, Message, Opaque, Text, ToolCall, ToolResult
from carryon.core.steps import Call, Step, chained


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
        hashes = chained(parent.hash if parent else root, own, in_head)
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
