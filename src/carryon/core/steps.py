"""Steps, each hashed with its parent.

A hash covers meaning and tool-call ids. It leaves out thinking and the system prompt, and
`wire` has already dropped cache markers, item ids and other spelling.
"""

from collections.abc import Iterator, Sequence
from hashlib import blake2b
from typing import Literal, NamedTuple

from msgspec import Struct

from carryon.core.messages import DIGEST_BYTES, Json, Media, Message, Opaque, ToolResult
from carryon.core.text import as_json

ID_LENGTH = 12  # a checkpoint's id is this much of its newest step's hash
CONVERSATION_ID_LENGTH = 16


class Call(Struct, frozen=True, gc=False):
    id: str
    name: str
    arguments: Json
    result: ToolResult | None


type AsideKind = Literal[
    "note",  # on any other topic
    "passing",  # of no use once its turn is over
    "interruption",  # the user stopped the agent
    "relay",  # of words that the user typed while the agent worked
    "plan",  # whether the agent may only plan
    "mode",  # other state of the client's, which holds until its next note on it
    "summary",  # of a history that the client cut
    "skill",
    "prompt",  # what a slash command stands for
    "file",  # one that the user attached
    "output",  # of a command that the user ran
    "result",  # of a call that was written as text
    "report",  # from a background job or another agent
]
_OUTSIDE_TEXT = ("file", "output", "result", "report")


class Aside(Struct, frozen=True, gc=False):
    """Text that is neither the user's nor the agent's."""

    text: str
    kind: AsideKind = "note"
    name: str = ""  # of the skill, file, tool or tag
    system: bool = False  # it came in the system's role


class Expected(NamedTuple):
    """What the next text in the user's role will be, going by what came before it."""

    kind: Literal["skill", "prompt", "result", "doubt"]
    name: str = ""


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
    closes: bool  # a reply that leaves the client no call to answer
    typed: str  # the user's own text; clients may put it behind tool results
    unsure: str  # text that may or may not be the user's
    notes: tuple[Aside, ...]
    settings: Json | None  # those of its last system message
    media: tuple[Media, ...]
    other: tuple[Opaque, ...]
    strays: tuple[ToolResult, ...]  # results of calls in earlier steps
    expects: tuple[Expected, ...]
    tokens: int
    signed: bool
    lasting: bool
    reasoning: int = 0  # of its tokens


def _link(parent: str, digest: bytes) -> str:
    return blake2b(parent.encode() + digest, digest_size=DIGEST_BYTES).hexdigest()


def chained(parent: str, messages: Sequence[Message], in_head: bool) -> list[str]:
    hashes = []
    for message in messages:
        if not (in_head and message.role == "system"):
            voice = b"a" if message.role == "agent" else b"u"
            for digest in message.digests:
                parent = _link(parent, voice + digest)
                hashes.append(parent)
    return hashes or [_link(parent, b"")]


def conversation_id(root: str, opening: Sequence[Message]) -> str:
    """The id of the conversation that opens with this head and first reply."""
    return chained(root, opening, in_head=True)[-1][:CONVERSATION_ID_LENGTH]


type Voice = Literal["agent", "call", "data", "client", "unsure", "user"]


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
        yield "data" if note.kind in _OUTSIDE_TEXT else "client", note.text
    if step.unsure:
        yield "unsure", step.unsure
    if step.typed:
        yield "user", step.typed
