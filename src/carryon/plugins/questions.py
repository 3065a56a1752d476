"""What a shim asks the hook command, and what it is answered. `shims/link.ts` is the other end."""

from typing import Any

from msgspec import Struct

from carryon.core.identity import Client
from carryon.core.messages import Json


class Row(Struct, frozen=True, rename="camel"):
    """One entry of Claude Code's transcript. A message of its API history may span several."""

    is_typed: bool  # it is in the user's turn, and is no tool's result
    text: str


class Question(Struct, frozen=True, rename="camel"):
    event: str
    session: str = ""
    run: str = ""  # the `carryon run` that started the agent
    helper: str = ""  # the sub-agent's id, if it is about one
    shared: int = 0  # the history: this many messages of the last one that was sent, then `added`
    added: list[Json] | None = None
    model: str = ""
    window: int = 0
    prompt: str | None = None  # what was typed, if it is not in the history yet
    text: str = ""  # a command's words, or a reply's
    usage: Json | None = None
    is_planning: bool = False  # Claude Code is in plan mode
    rows: list[Row] = []
    name: str = ""  # of a tool
    arguments: Json = {}

    @property
    def client(self) -> Client:
        return Client(self.session + self.helper, bool(self.helper), self.run)


class Answer(Struct, omit_defaults=True, rename="camel"):
    error: str = ""
    say: list[str] = []  # lines for the user
    status: str = ""
    text: str = ""  # of a command's or a tool's result
    notice: str = ""  # for the model
    due: bool = False  # whether the history should be folded before the next call
    instruction: str = ""  # to put to the agent's model, after the request that it last got
    view: list[Any] | None = None  # a number stands for the agent's own message at that place
    content: list[Json] = []  # a tool's result
    is_error: bool = False
