"""A message's meaning, apart from any wire format's spelling of it."""

from hashlib import blake2b
from typing import Any, Literal

from msgspec import Struct

from carryon.core import media, tokens
from carryon.core.text import as_json, strings_in

type Json = dict[str, Any]
type Role = Literal["user", "agent", "tool", "system"]

CHECKPOINT_OPENS, CHECKPOINT_CLOSES = '<checkpoint id="', "</checkpoint>"
# The lines around the quoted output in CarryOn's own text. A view sends it as a tool's result.
OUTPUT_OPENS, OUTPUT_CLOSES = "<carryon-output>", "</carryon-output>"
NOTICE_OPENS = "<carryon-notice>"
DIGEST_BYTES = 16
_JSON_A_TOKEN = 4  # characters


class Text(Struct, frozen=True, gc=False):
    text: str


class Media(Struct, frozen=True, gc=False):
    """An image or a document. `data` is base64, or a URL or file id where `mime` is empty."""

    kind: Literal["image", "document"]
    mime: str
    spelled: str  # the message's own string, which is never copied to be kept
    block: Json  # as it would be sent in a user message
    start: int = 0  # of the data in it, past the header of a `data:` URL
    url_safe: bool = False  # it is spelled in base64's other alphabet

    @property
    def data(self) -> str:
        data = self.spelled[self.start :]
        return data.replace("-", "+").replace("_", "/") if self.url_safe else data


class ToolCall(Struct, frozen=True, gc=False):
    id: str
    name: str
    arguments: Json
    hashed: Json | None = None  # in their place, where stores hold hashes that lack them


class ToolResult(Struct, frozen=True, gc=False):
    id: str
    text: str
    media: tuple[Media, ...] = ()
    error: bool | None = None  # None where the format has no such flag


class Opaque(Struct, frozen=True, gc=False):
    """A block that CarryOn passes on and archives, but doesn't understand."""

    value: Any


type Part = Text | Media | ToolCall | ToolResult | Opaque


class Message(Struct, frozen=True, gc=False):
    role: Role
    parts: tuple[Part, ...]
    digests: tuple[bytes, ...]  # one for each part
    tokens: int
    reasoning: int = 0  # of those tokens
    signed: bool = False  # holds thinking that is bound to everything before it
    lasting: bool = False  # holds provider state that must outlive a fold
    cache: Json | None = None  # its last cache breakpoint
    wire: str | None = None  # the format, if only one could have spelled it so
    stranger: str = ""  # its own role, where no format has it; `role` is then "user"
    settings: Json | None = None  # a system message's fields that hold until a later one's


def id_by_name(tool: str) -> str:
    """What stands for the id of a call or a result that has only its tool's name."""
    return f"{tool}:0"


def digest(*pieces: str) -> bytes:
    data = "\0".join(pieces).encode(errors="surrogatepass")
    return blake2b(data, digest_size=DIGEST_BYTES).digest()


def digest_of(part: Part) -> bytes:
    match part:
        case Text():
            return digest("text", part.text)
        case Media():
            return digest("media", part.data)
        case ToolCall():
            arguments = part.arguments if part.hashed is None else part.hashed
            return digest("call", part.id, part.name, as_json(arguments, sort_keys=True))
        case ToolResult():
            data = (item.data for item in part.media)
            return digest("result", part.id, str(bool(part.error)), part.text, *data)
        case Opaque():
            return digest("opaque", as_json(part.value, sort_keys=True))


def tokens_of(part: Part) -> int:
    match part:
        case Text():
            return tokens.estimate(part.text)
        case Media():
            return media.tokens(part.kind, part.mime, part.data)
        case ToolCall():
            text = " ".join([part.name, *part.arguments, *strings_in(part.arguments)])
            framed = [part.id, part.name, *part.arguments]  # each stands between separators
            return tokens.estimate(text) + tokens.MESSAGE * len(framed)
        case ToolResult():
            return tokens.estimate(part.text) + tokens.MESSAGE + sum(map(tokens_of, part.media))
        case Opaque():
            return len(as_json(part.value)) // _JSON_A_TOKEN
