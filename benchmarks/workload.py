"""A seeded coding conversation of any length, in each wire format, for timing."""

import json
import random
from collections.abc import Iterator
from typing import Any

Json = dict[str, Any]
KEYS = {"anthropic": "messages", "chat": "messages", "responses": "input", "gemini": "contents"}
FORMATS = tuple(KEYS)
_WORDS = ["load", "parse", "user", "cache", "index", "route", "token", "frame", "queue", "batch"]


def _name(random_: random.Random) -> str:
    return f"{random_.choice(_WORDS)}_{random_.choice(_WORDS)}{random_.randrange(60)}"


def _code(random_: random.Random, count: int) -> list[str]:
    return [
        f"    {_name(random_)} = {_name(random_)}(items, limit) or default"
        if line % 8
        else f"def {_name(random_)}(items, limit):"
        for line in range(count)
    ]


def _calls(random_: random.Random) -> Iterator[tuple[str, Json, str]]:
    while True:
        path, lines = f"/srv/app/{_name(random_)}.py", _code(random_, random_.randrange(20, 160))
        yield "Read", {"file_path": path}, "\n".join(f"{n}\t{t}" for n, t in enumerate(lines, 1))
        edit = {"old_string": "\n".join(lines[9:13]), "new_string": "\n".join(_code(random_, 6))}
        yield "Edit", {"file_path": path, **edit}, "The file has been updated."
        output = "\n".join(f"tests/test_{_name(random_)}.py passed" for _ in range(20))
        yield "Bash", {"command": f"pytest -k {_name(random_)}"}, output


def _said(format: str, role: str, text: str) -> Json:
    if format == "gemini":
        return {"role": "user" if role == "user" else "model", "parts": [{"text": text}]}
    return {"role": role, "content": text}


def _step(format: str, id: str, prose: str, name: str, given: Json, result: str) -> list[Json]:
    if format == "anthropic":
        call = {"type": "tool_use", "id": id, "name": name, "input": given}
        answer = {"type": "tool_result", "tool_use_id": id, "content": result}
        reply = [{"type": "text", "text": prose}, call]
        return [{"role": "assistant", "content": reply}, {"role": "user", "content": [answer]}]
    if format == "gemini":
        call = {"functionCall": {"id": id, "name": name, "args": given}}
        answer = {"functionResponse": {"id": id, "name": name, "response": {"output": result}}}
        reply = [{"text": prose}, call]
        return [{"role": "model", "parts": reply}, {"role": "user", "parts": [answer]}]
    function = {"name": name, "arguments": json.dumps(given)}
    if format == "chat":
        calls = [{"id": id, "type": "function", "function": function}]
        return [
            {"role": "assistant", "content": prose, "tool_calls": calls},
            {"role": "tool", "tool_call_id": id, "content": result},
        ]
    return [
        {"role": "assistant", "content": prose},
        {"type": "function_call", "call_id": id, **function},
        {"type": "function_call_output", "call_id": id, "output": result},
    ]


def turns(format: str, seed: int = 0) -> Iterator[list[Json]]:
    """The messages that each call adds to the history: about 700 tokens on average."""
    random_ = random.Random(seed)
    yield [_said(format, "user", f"Tidy up the app, part {seed}.")]
    for number, call in enumerate(_calls(random_), 1):
        prose = f"The value of {_name(random_)} is unused here, so it can go."
        yield _step(format, f"call_{seed}_{number}", prose, *call)
        if number % 40 == 0:
            done = _said(format, "assistant", f"I have tidied {_name(random_)}. Go on?")
            yield [done, _said(format, "user", f"Yes, but keep {_name(random_)} as it is.")]
