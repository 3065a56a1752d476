"""A message list or a whole request, taken apart and put back together."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec

from carryon.core.messages import Json
from carryon.core.text import as_json
from carryon.core.tokens import estimate
from carryon.errors import HistoryError
from carryon.wire import gemini
from carryon.wire.blocks import cache_marks, field, objects_in
from carryon.wire.history import plain
from carryon.wire.table import FORMATS

# Google's endpoint for a login, and its token count, take a request within one of these fields.
WRAPPERS = ("request", "generateContentRequest")
KEYS = dict.fromkeys(format.KEY for format in FORMATS.values())
_FIXED = dict.fromkeys(key for format in FORMATS.values() for key in format.PROMPT_KEYS)
_REPLY_LIMITS = dict.fromkeys(key for format in FORMATS.values() for key in format.REPLY_LIMITS)

_FUNCTIONS = ("function", "functionDeclarations", "function_declarations")  # within a tool
_TOOLS = ("tools", "config.tools", "cachedContent", "config.cached_content")


class Request:
    def __init__(self, given: Any, model: str = "") -> None:
        """`model` stands in where the request names none."""
        self.given = given
        outer: Mapping[str, Any] = given if isinstance(given, Mapping) else {}
        self._wrapper = next((key for key in WRAPPERS if field(outer, f"{key}.{gemini.KEY}")), "")
        self.fields: Mapping[str, Any] = outer[self._wrapper] if self._wrapper else outer
        self.model = str(outer.get("model") or self.fields.get("model") or model)
        self._key = next((key for key in reversed(KEYS) if key in self.fields), "")
        self.is_partial = any(format.is_partial(self.fields) for format in FORMATS.values())
        messages = self.fields.get(self._key) if isinstance(given, Mapping) else given
        self.messages: Sequence[Any] = []
        if self.is_partial:
            return
        if not isinstance(messages, list | tuple):
            keys = " or ".join(f"`{key}`" for key in KEYS)
            has_none = isinstance(given, Mapping) and not self._key
            got = "a request with none of those" if has_none else type(messages).__name__
            raise HistoryError(
                f"expected a list of messages, or a request with a list under {keys}; got {got}"
            )
        self.messages = messages

    @property
    def reply_room(self) -> int:
        limits = (field(self.fields, path) for path in _REPLY_LIMITS)
        return next((limit for limit in limits if isinstance(limit, int)), 0)

    @property
    def offers_tools(self) -> bool:
        """Whether it does, or may: some APIs keep them in the history, or on the server."""
        return "input" in self.fields or any(field(self.fields, path) for path in _TOOLS)

    def with_messages(self, view: list[Any]) -> Any:
        if not isinstance(self.given, Mapping):
            return view
        fields = dict(self.fields) if self.is_partial else {**self.fields, self._key: view}
        return {**self.given, self._wrapper: fields} if self._wrapper else fields


class CacheMarks(NamedTuple):
    """Those of a request's cache marks that are outside its messages."""

    used: int
    automatic: Json | None  # the one that the provider moves to the end of each request


class Fixed:
    """The system prompt and tool schemas of a conversation's requests, measured when they change."""

    def __init__(self) -> None:
        self.values: dict[str, Any] = {}
        self.cache_marks: CacheMarks | None = None  # unknown for a bare list of messages
        self._marks: dict[str, int] = {}
        self._twins: dict[str, Any] = {}
        self._tokens: dict[str, int] = {}

    def update(self, request: Request) -> None:
        for name in _FIXED:
            value = field(request.fields, name)
            if name in self._twins and value == self._twins[name]:
                continue
            try:
                copy = plain(value)
            except (
                TypeError,
                ValueError,
            ):  # an SDK's marker for "not given", or a Python function as a tool
                copy = str(value) if value else None
            self.values[name] = copy
            self._twins[name] = value.copy() if isinstance(value, msgspec.Raw) else copy
            self._tokens[name] = estimate(as_json(copy)) if copy else 0
            self._marks[name] = len(cache_marks({"content": copy}))
        automatic = plain(request.fields.get("cache_control") or None)
        count = sum(self._marks.values()) + bool(automatic)
        self.cache_marks = CacheMarks(count, automatic) if request.fields else None

    @property
    def tokens(self) -> int:
        return sum(self._tokens.values())

    def recall_tool(self) -> str:
        """The name under which the request offers CarryOn's recall tool, if it does."""
        for tool in objects_in(self.values.get("tools") or self.values.get("config.tools")):
            inner = next(filter(None, map(tool.get, _FUNCTIONS)), tool)
            for function in objects_in(inner):
                name = str(function.get("name"))
                if name.endswith("recall") and '"checkpoint"' in as_json(function):
                    return name
        return ""
