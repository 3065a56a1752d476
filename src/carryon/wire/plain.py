"""A history of user and assistant strings, which could be meant for Anthropic or for OpenAI.

Alternating turns of plain strings are the only form that both accept.
"""

from collections.abc import Sequence
from itertools import takewhile

from carryon.core.messages import Json, Media
from carryon.wire import anthropic, chat
from carryon.wire.blocks import blocks_of

NAME = "plain"
PREFILLS = True
residue, system_message = chat.residue, chat.system_message


def suits(messages: Sequence[Json]) -> bool:
    return all(isinstance(m.get("content"), str) and m.get("role") != "system" for m in messages)


def _sole_text(message: Json) -> str | None:
    match blocks_of(message.get("content")):
        case [{"text": str(text)}]:
            return text
    return None


def _add(view: list[Json], message: Json) -> None:
    last = view[-1] if view else {}
    if last.get("role") != "user":
        view.append(message)
        return
    # The joined text must stay the same when a client respells a string as one block.
    first, second = _sole_text(last), _sole_text(message)
    if first is None or second is None:
        anthropic.resume(view, [message])
        return
    text = f"{first}\n\n{second}"
    spelled = [m["content"][0] for m in (last, message) if isinstance(m["content"], list)]
    content = [{**spelled[-1], "text": text}] if spelled else text
    view[-1] = {**message, **last, "content": content}


def insert(
    view: list[Json], text: str, media: Sequence[Media] = (), cache: Json | None = None
) -> None:
    _add(view, {"role": "user", "content": text})


def resume(view: list[Json], tail: Sequence[Json]) -> None:
    opening = list(takewhile(lambda message: message.get("role") == "user", tail))
    for message in opening:
        _add(view, message)
    view += tail[len(opening) :]
