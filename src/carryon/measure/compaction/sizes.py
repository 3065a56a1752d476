"""How long a message is: by estimate, or by a trained model's own tokenizer, as training counted."""

from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from carryon import wire
from carryon.core import summaries
from carryon.core.messages import Json, Message, Part, Text, ToolCall, ToolResult, tokens_of
from carryon.core.summaries import Terms
from carryon.core.text import as_json
from carryon.errors import SettingsError, needing

_TEXT_KEYS = ("content", "text", "output", "parts", "functionResponse", "response")
_VOCABULARY = "tokenizer.json"


class Sized(NamedTuple):
    message: Json  # as it is sent
    tokens: int


class Estimated:
    def of(self, source: Json, read: Message, in_head: bool) -> Sized:
        return Sized(source, read.tokens)


class Trained(Estimated):
    """What a trained model's folder says about its contexts."""

    def __init__(self, folder: Path) -> None:
        try:
            self.terms = msgspec.json.decode((folder / summaries.FILE).read_bytes(), type=Terms)
        except (OSError, msgspec.DecodeError) as error:
            raise SettingsError(
                f"trained: name the `model` folder that `carryon train` saved: {error}"
            ) from None
        with needing("train"):
            from tokenizers import Tokenizer

        try:
            self._tokenizer = Tokenizer.from_file(str(folder / _VOCABULARY))
        except Exception as error:  # it raises nothing narrower
            raise SettingsError(f"trained: {folder / _VOCABULARY}: {error}") from None
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._tokenizer.encode_special_tokens = True  # text that spells one is still text

    def of(self, source: Json, read: Message, in_head: bool) -> Sized:
        framing = self.terms.framing
        if read.role == "agent":
            return Sized(source, framing.reply + self._count(read))
        if in_head:  # the system prompt's framing is part of the opening
            return Sized(source, framing.user * (read.role != "system") + self._count(read))
        sent = self._clipped(source)
        return Sized(sent, framing.user + self._count(wire.read(sent)))

    def _ends(self, text: str) -> list[int]:
        """Where each of a text's tokens ends."""
        encodable = text.encode(errors="replace").decode()
        encoding = self._tokenizer.encode(encodable, add_special_tokens=False)
        return [end for _, end in encoding.offsets]

    def _count(self, read: Message) -> int:
        return sum(map(self._count_part, read.parts))

    def _count_part(self, part: Part) -> int:
        match part:
            case Text() | ToolResult():
                return len(self._ends(part.text))
            case ToolCall():
                return len(self._ends(as_json({"name": part.name, "arguments": part.arguments})))
        return tokens_of(part)

    def _clipped(self, value: Any) -> Any:
        """A message or a part of one, with each text cut as training cut an observation."""
        if isinstance(value, list):
            return [self._clipped(item) for item in value]
        if isinstance(value, dict):
            return value | {key: self._clipped(value[key]) for key in _TEXT_KEYS if key in value}
        most = self.terms.observation_tokens
        if most and isinstance(value, str) and len(ends := self._ends(value)) > most:
            return value[: ends[most - 1]]
        return value
