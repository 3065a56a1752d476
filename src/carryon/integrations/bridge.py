"""What the integrations share: a host's own messages in, and the same objects out.

A host's messages are spelled as JSON only so that CarryOn can read them. The spelling never reaches
the model: each kept message is handed back as the host's own object, with all that it holds.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from carryon import wire
from carryon.context import UNKNOWN, Context, Served
from carryon.core.identity import Client
from carryon.core.messages import Json, Media, Role, Text, ToolCall, ToolResult
from carryon.core.policy import USABLE
from carryon.recall import Recalled
from carryon.wire import outputs, refusals

RECALL = "recall"
OUTPUT_TOOL = outputs.TOOL

Piece = Text | Media


class View[Native](NamedTuple):
    messages: list[Native]
    served: Served


@contextmanager
def importing(package: str) -> Iterator[None]:
    """Around a framework's imports. One that is too old fails there too, hence the upgrade."""
    try:
        yield
    except ImportError as error:
        error.add_note(f"This integration needs {package}: run pip install --upgrade {package}")
        raise


def serve[Native](
    context: Context,
    caller: str,
    history: Sequence[Native],
    request: Json,
    spell: Callable[[Native], list[Json]],
    write: Callable[[Json], Native],
    window: int | None = None,
    *,
    fold: bool = False,
    client: Client = UNKNOWN,
) -> View[Native]:
    """The view of a history. `write` makes the host's message for each of CarryOn's own.

    `request` has the other fields. What it has under `messages` is read, and left out of the view.
    `window` is the model's, where the host knows it.
    """
    prompt = request.get("messages", [])
    spelled = [spell(message) for message in history]
    flat = [*prompt, *(item for items in spelled for item in items)]
    whole = {**request, "messages": flat}
    served = context.serve(whole, caller=caller, fold=fold, client=client)
    # A local server may cut a long request without a word, so no refusal is waited for.
    if window and not context.settings.window and served.view_tokens > window * USABLE:
        context.overflowed(served, window)
        served = context.serve(whole, caller=caller, fold=fold, client=client)
    if not served.changed:
        return View(list(history), served)
    known = set(map(id, flat))
    # One of the host's messages may be several items, and comes back in the place of the first.
    firsts = {id(items[0]): own for own, items in zip(history, spelled, strict=True) if items}
    view = []
    for item in served.view["messages"]:
        if id(item) in firsts:
            view.append(firsts[id(item)])
        elif id(item) not in known:
            view.append(write(item))
    return View(view, served)


def learn(context: Context, served: Served, error: Exception) -> bool:
    """Take in a failed call's error. True if a fold may cure it, so that a retry is worth making."""
    # Only a provider's error has a status. Another might merely quote words about a window.
    status = getattr(error, "status_code", None) or getattr(error, "code", 0)
    if status not in refusals.STATUSES or not served.conversation:
        return False
    if not (refusal := refusals.refusal_in(str(error), status)):
        return False
    context.refused(served, refusal)
    return True


def brief[Native](
    context: Context,
    view: View[Native],
    write: Callable[[Json], Native],
    ask: Callable[[list[Native]], Any],
) -> None:
    """After a call: ask for a brief, if one is wanted. `ask` calls the host's model as it just did."""
    context.brief(view.served, lambda whole: ask([*view.messages, write(whole["messages"][-1])]))


class Written(NamedTuple):
    """One of the messages in which CarryOn sends a checkpoint or a notice."""

    role: Role
    pieces: list[Piece]  # its text and attachments, or those of the result that it is
    call_id: str  # of the made-up call that it makes or answers, whose tool is `OUTPUT_TOOL`

    @property
    def text(self) -> str:
        return "\n".join(piece.text for piece in self.pieces if isinstance(piece, Text))


def written(message: Json) -> Written:
    read = wire.read(message)
    match read.parts:
        case [ToolCall() as call]:
            return Written("agent", [], call.id)
        case [ToolResult() as result]:
            return Written("tool", [Text(result.text)], result.id)
    return Written(read.role, [part for part in read.parts if isinstance(part, Piece)], "")


def pictures(recalled: Recalled) -> list[Media]:
    """The attachments that every host can return from a tool."""
    return [item for item in recalled.images if item.kind == "image" and item.mime]


# The rest spells OpenAI Chat, in which a checkpoint never joins a message of the host's.


def chat_request(model: str, prompt: str, tools: list[Json], reply_room: Any) -> Json:
    # The system message is there even when empty, since it marks the history as Chat.
    system = {"role": "system", "content": [text(prompt)]}
    return {"model": model, "messages": [system], "tools": tools, "max_tokens": reply_room}


def text(value: str) -> Json:
    return {"type": "text", "text": str(value)}  # hosts have their own subclasses of str


def url_of(mime: str, data: str) -> str:
    """`data` is base64, or a URL or file id where `mime` is empty."""
    return f"data:{mime};base64,{data}" if mime else data


def attachment(image: bool, mime: str, data: str) -> Json:
    url = url_of(mime, data)
    if image:
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "file", "file": {"file_data": url}}


def other(value: Any) -> Json:
    """Content that is only archived and counted. Its own `type` could pass for another format's."""
    return {"type": "other", "value": json.loads(json.dumps(value, default=str))}


def reply(
    content: list[Json],
    calls: Iterable[tuple[str, str, Mapping[str, Any] | str]],
    thinking: Iterable[str],
) -> Json:
    """`calls` are id, name and arguments. Any thinking counts as signed, which is valid everywhere."""
    return {
        "role": "assistant",
        "content": content,
        "tool_calls": [
            {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for id, name, arguments in calls
        ],
        "thinking_blocks": [{"type": "thinking", "thinking": thought} for thought in thinking],
    }


def result(call: str, content: list[Json], failed: bool) -> Json:
    if not failed:
        return {"role": "tool", "tool_call_id": call, "content": content}
    # Chat can't say that a call failed. Each message is read by its own shape, so this one can.
    block = {"type": "tool_result", "tool_use_id": call, "content": content, "is_error": True}
    return {"role": "user", "content": [block]}
