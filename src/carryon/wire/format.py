"""What a wire format provides. A format is a module with these names, and a row in `table.py`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from carryon.core.messages import Json, Media, Part, Role
from carryon.core.usage import UsageNames
from carryon.wire.blocks import Progress, Thought


class Wire(Protocol):
    """How CarryOn's own text is written into a view."""

    NAME: str
    PREFILLS: bool  # a history that ends in a reply asks the model to go on with that reply

    def residue(self, steps: Sequence[Sequence[Json]]) -> list[Json]:
        """The messages that must stay in view when these steps leave it."""

    def insert(
        self, view: list[Json], text: str, media: Sequence[Media] = (), cache: Json | None = None
    ) -> None:
        """Add CarryOn's own text at the end of a view, with a cache mark if one is given."""

    def resume(self, view: list[Json], tail: Sequence[Json]) -> None:
        """Add messages after CarryOn's own text."""

    def system_message(self, text: str) -> Json:
        """A message in the system's role, for within a history. `text` may be empty."""


class Format(Wire, Protocol):
    """All that CarryOn knows of one provider's API."""

    # Requests
    KEY: str  # the field that holds the history
    PROMPT_KEYS: tuple[str, ...]  # fields that the model reads before the history
    REPLY_LIMITS: tuple[str, ...]  # fields that cap the reply's tokens; in both, a dot leads inward

    def is_partial(self, request: Mapping[str, Any]) -> bool:
        """Whether the server holds the history, so that a request has only its newest messages."""

    def suits(self, request: Mapping[str, Any], messages: Sequence[Json]) -> bool:
        """Whether a request looks like this format's, though none of its messages tells."""

    def tool(self, name: str, description: str, schema: Json) -> Json:
        """A tool's definition, for a request's `tools`."""

    # Messages
    def owns(self, message: Json) -> bool:
        """Whether only this format could have spelled a message so."""

    def read(self, message: Json, role: Role) -> tuple[Role, list[Part]]:
        """What a message says, and who says it. `role` is what its own role suggests."""

    def thoughts(self, message: Json) -> list[Thought]:
        """A message's reasoning. Every format is asked, since gateways mix their fields."""

    def lasts(self, message: Json) -> bool:
        """Whether a message holds provider state, which `residue` keeps."""

    TEXT: str  # the type of a text block in a request

    def reply(self, text: str) -> Json:
        """A made-up reply."""

    def exchange(self, call_id: str, tool: str, result: str, like: Json) -> list[Json]:
        """A made-up call with no arguments, and its result. `like` is a reply of the model's."""

    # Pairing calls with results, to make a valid history of a log
    SPLITS_REPLIES: bool  # replies with nothing between them are parts of one
    ALTERNATES: bool  # a user message stands before each reply

    def stand_ins(self, reply: Json, text: str) -> dict[str, Json | None]:
        """The calls in a reply by id, each with a result that says `text`, if it needs one."""

    def results_in(self, message: Json) -> tuple[dict[str, Json], Json | None]:
        """The results in a message by their call's id, and what is left of the message."""

    def whole_reply(self, parts: Sequence[Json]) -> list[Json]:
        """The parts of one reply, as they can be sent again. Nothing, if they say nothing."""

    def after_reply(self, results: Sequence[Json], others: Sequence[Json]) -> list[Json]:
        """What comes between two replies, in the order and grouping that the API asks for."""

    # Responses
    USAGE: UsageNames
    TOO_LONG: re.Pattern[str]  # in an error
    WINDOW: re.Pattern[str]  # its group is the model's window, where such an error names it

    def progress(self, event: Json) -> Progress:
        """What a response or an event adds to the reply. Nothing, if it is another format's."""

    def error(self, kind: str, text: str, status: int) -> Json:
        """An error's body, as this API's SDKs expect it."""

    def endpoint(self, path: str) -> str | None:
        """What a path does with a history: the model answers it ("call"), or it is measured ("count")."""
