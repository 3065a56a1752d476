"""A stand-in for a brief, where no model can be asked: a replayed or a scripted agent has none.

It is as long as a brief may be, so that its cost is right. What it says is of no use.
"""

from collections.abc import Iterator, Sequence

from carryon import wire
from carryon.core.messages import Json, Text
from carryon.core.text import one_line
from carryon.core.tokens import estimate

TOKENS = 600
LINE = 240  # characters
LASTING = 4  # one line in so many is a decision, which later checkpoints keep


def _remarks(history: Sequence[Json]) -> Iterator[str]:
    for message in map(wire.read, reversed(history)):
        for part in message.parts if message.role == "agent" else ():
            if isinstance(part, Text):
                yield from filter(str.strip, part.text.splitlines())


def brief(history: Sequence[Json]) -> str:
    """The agent's latest remarks, under a brief's labels."""
    lines, room = ["NEXT: Go on."], TOKENS
    for remark in _remarks(history):
        label = "STATE" if len(lines) % LASTING else "DECIDED"
        line = f"{label}: {one_line(remark, LINE)}"
        if (room := room - estimate(line)) < 0:
            break
        lines.append(line)
    return "\n".join(lines)
