"""Ask the agent's own model a question on the side: the view that it was just sent, and one more line.

All before that line is as it was, so the provider reads it from its cache, and signed thinking stays valid.
"""

from typing import Any

from carryon import wire
from carryon.wire.history import plain
from carryon.wire.request import Request


def with_instruction(view: Any, instruction: str, writer: wire.Wire | None = None) -> Any:
    """A message list or a whole request, in the same form. The given one is not changed.

    `writer` settles the format, where the messages could be meant for several.
    """
    request = Request(view)
    messages = [plain(message) for message in request.messages]
    evidence = (wire.read(message).wire for message in messages)
    writer = writer or wire.choose(evidence, messages, request.fields)
    writer.insert(messages, instruction)
    return request.with_messages(messages)
