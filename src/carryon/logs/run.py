"""A recorded run, as every log reader returns it."""

from typing import Any

from msgspec import Struct

from carryon.core.usage import Usage

type Message = dict[str, Any]


class ModelCall(Struct, frozen=True):
    """One model call: it was sent `messages[:at]`, and its reply starts at `messages[at]`."""

    at: int
    usage: Usage | None = None
    time: float | None = None  # of the request, or else of the reply; seconds since the epoch
    further: tuple[Usage, ...] = ()  # where the provider ran the model more than once for this call


class Compaction(Struct, frozen=True):
    """From `messages[at]` on, the agent saw `replacement` in place of all earlier messages."""

    at: int
    summary: str | None  # None where the log holds it encrypted, or not at all
    replacement: list[Message]


class Run(Struct, frozen=True):
    """The main thread of a log, as if the agent had never compacted it."""

    source: str  # the log format's name
    wire: str  # the wire format's name
    messages: list[Message]
    calls: list[ModelCall]
    compactions: list[Compaction] = []
    model: str | None = None
    folder: str | None = None  # where the agent worked
    tools: list[Message] = []  # tool schemas, where the log has them
    gaps: list[str] = []  # what is damaged or missing in the log, each with its place
