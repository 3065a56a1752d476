"""Gemini's `generateContent`: on Google's own API, on Vertex, and behind a Google login.

A message is a role and its parts. The API and its SDKs take each field in camelCase and in
snake_case, so both are read. A call need not have an id, and its result is then known by its name.
A thought signature must come back with its own part, but is not bound to what stands before it.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import takewhile
from typing import Any

from carryon.core.messages import Json, Media, Part, Role, ToolCall, ToolResult, id_by_name
from carryon.core.text import as_json
from carryon.core.usage import UsageNames
from carryon.wire import blocks
from carryon.wire.blocks import Progress, Thought

NAME = "gemini"
KEY = "contents"
TEXT = ""  # parts have no type
PROMPT_KEYS: tuple[str, ...] = (
    "systemInstruction",
    "system_instruction",
    "tools",
    "config.system_instruction",  # as the SDK's methods take them
    "config.tools",
)
REPLY_LIMITS: tuple[str, ...] = (
    "generationConfig.maxOutputTokens",
    "generation_config.max_output_tokens",
    "config.max_output_tokens",
)
PREFILLS = SPLITS_REPLIES = ALTERNATES = True
TOO_LONG = re.compile(r"input token count\b|request payload size exceeds", re.I)
WINDOW = re.compile(r"(?:tokens allowed \(?|only supports up to )(\d{4,9})", re.I)
USAGE = UsageNames(
    sign="promptTokenCount",
    prompt=("promptTokenCount",),
    output="candidatesTokenCount",
    cached="cachedContentTokenCount",
    reasoning="thoughtsTokenCount",
    adds_reasoning=True,
)
PAUSE = "(Paused to read a note.)"
_CODE_TOOL = "code_execution"  # the provider runs it
_OUTPUT_KEYS = {"output", "result", "content", "error"}  # what a result's text is wrapped in
_ANNOTATIONS = ("text", "thought", "thoughtSignature", "thought_signature")
_STATUSES = {
    "authentication_error": "UNAUTHENTICATED",
    "permission_error": "PERMISSION_DENIED",
    "not_found_error": "NOT_FOUND",
    "api_error": "UNAVAILABLE",
    "timeout_error": "DEADLINE_EXCEEDED",
}


@cache
def _snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def _get(holder: Json, name: str) -> Any:
    return holder.get(name) or holder.get(_snake_case(name))


def _object(holder: Json, name: str) -> Json:
    inner = _get(holder, name)
    return inner if isinstance(inner, dict) else {}


def _parts(message: Json) -> list[Json]:
    given = message.get("parts") or []
    listed = given if isinstance(given, list | tuple) else [given]
    return [part if isinstance(part, dict) else {"text": part} for part in listed]


def endpoint(path: str) -> str | None:
    if path.endswith(":countTokens"):
        return "count"
    return "call" if path.endswith((":generateContent", ":streamGenerateContent")) else None


def error(kind: str, text: str, status: int) -> Json:
    name = _STATUSES.get(kind, "INVALID_ARGUMENT")
    return {"error": {"code": status, "message": text, "status": name}}


def progress(event: Json) -> Progress:
    response = _object(event, "response") or event  # a Google login's endpoint wraps it
    candidates = [each for each in response.get("candidates") or () if not each.get("index")]
    if not candidates:
        return Progress()
    parts = _parts(_object(candidates[0], "content"))
    return Progress(
        "".join(part.get("text") or "" for part in parts if not part.get("thought")),
        calls=any(_get(part, "functionCall") for part in parts),
        ends=_get(candidates[0], "finishReason") == "STOP",
    )


def is_partial(request: Mapping[str, Any]) -> bool:
    return isinstance(request.get(KEY), str)


def suits(request: Mapping[str, Any], messages: Sequence[Json]) -> bool:
    return False  # each of its messages tells


def tool(name: str, description: str, schema: Json) -> Json:
    function = {"name": name, "description": description, "parametersJsonSchema": schema}
    return {"functionDeclarations": [function]}


def _attachment(part: Json) -> list[Part]:
    inline, file = _object(part, "inlineData"), _object(part, "fileData")
    mime = str(_get(inline or file, "mimeType") or "")
    is_image = mime.startswith("image/")
    if inline:
        data = str(inline.get("data"))
        url_safe = "-" in data or "_" in data  # as Python's SDK writes it
        block = {"inlineData": {"mimeType": mime, "data": data}}
        return [Media("image" if is_image else "document", mime, data, block, url_safe=url_safe)]
    uri = str(_get(file, "fileUri"))
    return [Media("image" if is_image else "document", "", uri, {"fileData": file})]


def _id_of(function: Json) -> str:
    """Gemini CLI keeps the tool's name in front of an id, and takes it off in only some requests."""
    name = str(function.get("name"))
    return str(function.get("id") or "").removeprefix(f"{name}__") or id_by_name(name)


def _result(function: Json) -> ToolResult:
    response = function.get("response") or {}
    wrapped = response if isinstance(response, dict) else {"output": response}
    values = wrapped.values() if wrapped.keys() <= _OUTPUT_KEYS else [wrapped]
    texts = [
        each if isinstance(each, str) else as_json(each) for each in values if each is not None
    ]
    parts = [*blocks.text("\n".join(texts))]
    for part in _parts(function):
        parts += _read_part(part)
    return blocks.result_of(_id_of(function), parts, True if wrapped.get("error") else None)


def _read_part(part: Json) -> list[Part]:
    if call := _object(part, "functionCall"):
        return [
            ToolCall(_id_of(call), str(call.get("name")), blocks.arguments_of(call.get("args")))
        ]
    if result := _object(part, "functionResponse"):
        return [_result(result)]
    if part.get("thought"):
        return []
    if _object(part, "inlineData") or _object(part, "fileData"):
        return _attachment(part)
    if code := _object(part, "executableCode"):
        return [ToolCall(id_by_name(_CODE_TOOL), _CODE_TOOL, {"code": code.get("code")})]
    if ran := _object(part, "codeExecutionResult"):
        failed = ran.get("outcome") != "OUTCOME_OK"
        return [blocks.result_of(id_by_name(_CODE_TOOL), blocks.text(ran.get("output")), failed)]
    if part.get("text"):
        return blocks.text(part["text"])
    unknown = blocks.opaque(blocks.without(part, *_ANNOTATIONS))
    return [unknown] if unknown.value else []


def owns(message: Json) -> bool:
    return "parts" in message and "content" not in message


def read(message: Json, role: Role) -> tuple[Role, list[Part]]:
    parts = [each for part in _parts(message) for each in _read_part(part)]
    if message.get("role") == "model":
        return "agent", parts
    if role == "user" and ToolResult in map(type, parts):
        return "tool", parts
    return role, parts


def thoughts(message: Json) -> list[Thought]:
    found = []
    for part in _parts(message) if owns(message) else ():
        text = part.get("text") if part.get("thought") else ""
        signature = _get(part, "thoughtSignature")
        if text or signature:
            found.append(Thought(str(text or ""), str(signature or "")))
    return found


def lasts(message: Json) -> bool:
    return False


def residue(steps: Sequence[Sequence[Json]]) -> list[Json]:
    return []


def _add(view: list[Json], message: Json) -> None:
    """Add a user's message so that roles alternate, and no turn holds both results and text."""
    last = view[-1] if view else {"role": "model"}
    if results_in(last)[0]:
        view += [reply(PAUSE), message]
    elif last.get("role") in ("user", None):
        view[-1] = {**message, **last, "parts": _parts(last) + _parts(message)}
    else:
        view.append(message)


def insert(
    view: list[Json], text: str, media: Sequence[Media] = (), cache: Json | None = None
) -> None:
    _add(view, {"role": "user", "parts": [{"text": text}, *(item.block for item in media)]})


def resume(view: list[Json], tail: Sequence[Json]) -> None:
    opening = list(takewhile(lambda message: message.get("role") != "model", tail))
    for message in opening:
        if message.get("role") != "system":
            _add(view, message)
        elif _parts(message):  # a history has no such role
            _add(view, {"role": "user", "parts": _parts(message)})
    view += tail[len(opening) :]


def system_message(text: str) -> Json:
    return {"role": "system", "parts": [{"text": text}] if text else []}


def reply(text: str) -> Json:
    return {"role": "model", "parts": [{"text": text}]}


def exchange(call_id: str, tool: str, result: str, like: Json) -> list[Json]:
    """With no id, which some of Vertex's models refuse. An ended turn needs no signature."""
    call = {"functionCall": {"name": tool, "args": {}}}
    answer = {"functionResponse": {"name": tool, "response": {"output": result}}}
    return [{"role": "model", "parts": [call]}, {"role": "user", "parts": [answer]}]


def _keyed(message: Json, kind: str) -> Iterator[tuple[str, Json]]:
    """A message's calls or results. One with no id goes by its name and its place among those."""
    seen: Counter[str] = Counter()
    for part in _parts(message):
        if function := _object(part, kind):
            name = str(function.get("name"))
            seen[name] += 1
            yield str(function.get("id") or f"{name}:{seen[name]}"), part


def stand_ins(reply: Json, text: str) -> dict[str, Json | None]:
    made: dict[str, Json | None] = {}
    for key, part in _keyed(reply, "functionCall"):
        call = _object(part, "functionCall")
        named = {field: call[field] for field in ("id", "name") if call.get(field)}
        made[key] = {"functionResponse": {**named, "response": {"output": text}}}
    return made


def results_in(message: Json) -> tuple[dict[str, Json], Json | None]:
    results = dict(_keyed(message, "functionResponse"))
    rest = [part for part in _parts(message) if not _object(part, "functionResponse")]
    return results, {**message, "parts": rest} if rest else None


def whole_reply(parts: Sequence[Json]) -> list[Json]:
    whole = [part for message in parts for part in _parts(message)]
    if not any(map(_read_part, whole)):
        return []
    return [{**parts[0], "parts": whole}]


def after_reply(results: Sequence[Json], others: Sequence[Json]) -> list[Json]:
    prompts = [message for message in others if message.get("role") == "system"]
    said = [part for message in others if message not in prompts for part in _parts(message)]
    turns = [parts for parts in (list(results), said) if parts]
    return [*prompts, *({"role": "user", "parts": parts} for parts in turns)]
