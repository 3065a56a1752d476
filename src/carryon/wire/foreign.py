"""Histories in a form that no wire format has.

Read as one of the formats, such a history would never fold, or would fold into a view that its API
refuses. So it is refused. One odd block or item is not enough for that: it passes like any other.
"""

from collections.abc import Iterable

from carryon.core.messages import Json, Message, Opaque
from carryon.errors import HistoryError
from carryon.wire.blocks import objects_in, type_of, without

FEWEST_UNREAD = 3  # messages with no reply among them, before a history is taken to be foreign
_KNOWN = "Anthropic Messages, OpenAI Chat, OpenAI Responses and Gemini's generateContent"
_LABELS = ("role", "name", "id", "type", "status")


class ForeignHistory(HistoryError):
    """Its text quotes nothing of the conversation, so it may be logged."""

    def __init__(self, sign: str) -> None:
        super().__init__(
            f"the history is in a form that CarryOn doesn't know: {sign}. It reads {_KNOWN}."
        )


def _sign_in(message: Json, index: int) -> str:
    content, parts = objects_in(message.get("content")), objects_in(message.get("parts"))
    opens_untyped = index == 0 and any(block.keys() == {"text"} for block in content)
    if opens_untyped or any(block.keys() & {"toolUse", "toolResult"} for block in content):
        return "has blocks with no type, as in Bedrock's Converse API"
    if any(type_of(block) in ("tool-call", "tool-result", "toolCall") for block in content):
        return "has a framework's own blocks for tool calls"
    if not content and any(part.keys() & {"type", "kind", "part_kind"} for part in parts):
        return "has a framework's own `parts`"
    if type_of(message) in ("user_input", "model_output", "function_result"):
        return "is a step of Gemini's Interactions API"
    if "tool_plan" in message or any("document" in block for block in content):
        return "has a `tool_plan` or a `document` field, as in Cohere's API"
    if "tool_name" in message and "tool_call_id" not in message:
        return "names its tool and not its call, as in Ollama's own API"
    others = without(message, *_LABELS).values()
    is_blank = message.get("role") == "user" and not message.keys() & {"content", "parts"}
    if is_blank and any(others):
        return "has neither `content` nor `parts`"
    return ""


def check_message(message: Json, index: int) -> None:
    """Some forms have the usual roles, and differ only within a message."""
    if sign := _sign_in(message, index):
        raise ForeignHistory(f"message {index} {sign}")


def _is_unread(message: Message) -> bool:
    match message.parts:
        case [Opaque(value)] if message.role == "system" and not message.lasting:
            return bool(value) and type_of(value) != "item_reference"
    return bool(message.stranger)


def check_history(messages: Iterable[Message]) -> None:
    """In other forms, not even the model's replies are recognised."""
    unread = 0
    for message in messages:
        if message.role == "agent":
            return
        unread += _is_unread(message)
    if unread >= FEWEST_UNREAD:
        raise ForeignHistory(f"{unread} messages have unknown roles or types, and none is a reply")
