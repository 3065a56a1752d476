"""Ask the agent's own model a question on the side: the view that it was just sent, and one more line.

All before that line is as it was, so the provider reads it from its cache, and signed thinking stays valid.
"""

import re
from typing import Any

from msgspec import Raw

from carryon import wire
from carryon.wire.blocks import field, objects_in
from carryon.wire.history import plain
from carryon.wire.request import Request

# With a tool that the provider runs itself, a call in the reply would have its effect at once.
_ACTS = re.compile(r"mcp|code_?(?:execution|interpreter)", re.IGNORECASE)
_FREE_CHOICES = ("auto", "none", "AUTO", "NONE", "VALIDATED")
_CHOICE = ("tool_choice", "tool_choice.type", "toolConfig.functionCallingConfig.mode")
_SHAPE = (
    "response_format.json_schema", "text.format.schema", "output_config.format",
    "generationConfig.responseSchema", "generationConfig.responseJsonSchema",
)  # fmt: skip


def can_ask(request: Request) -> bool:
    """Whether the same request could be answered in prose, and would do nothing else."""
    fields = request.fields
    choices = (field(fields, path) for path in _CHOICE)
    is_forced = any(isinstance(each, str) and each not in _FREE_CHOICES for each in choices)
    if is_forced or fields.get("mcp_servers") or any(field(fields, path) for path in _SHAPE):
        return False
    listed = fields.get("tools") or field(fields, "config.tools")
    tools = objects_in(plain(listed) if isinstance(listed, Raw) else listed)
    return not any(_ACTS.match(str(kind)) for tool in tools for kind in (tool.get("type"), *tool))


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
