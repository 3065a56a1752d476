"""Ask the model that the settings name. A view in any wire format is respelled for it."""

from collections.abc import Iterator

from pydantic_ai import messages as m
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from carryon import wire
from carryon.core.messages import Json, Media, Text, ToolCall, ToolResult
from carryon.core.usage import Usage
from carryon.fold.model.client import FoldModel
from carryon.measure.compaction.asking import Answer, Ask, Question
from carryon.wire.blocks import field, objects_in, text_in

_PROMPTS = ("system", "instructions", "systemInstruction.parts")
_SCHEMAS = ("parameters", "input_schema", "parametersJsonSchema")


def _attachments(media: list[Media]) -> list[m.UserContent]:
    """Those that the view itself holds: another provider's file id would mean nothing."""
    held = (item for item in media if item.mime)
    return [m.BinaryContent.from_data_uri(f"data:{i.mime};base64,{i.data}") for i in held]


def _respelled(question: Question) -> Iterator[m.ModelMessage]:
    for path in _PROMPTS:
        if prompt := text_in(field(question.fields, path)):
            yield m.ModelRequest([m.SystemPromptPart(prompt)])
    tools: dict[str, str] = {}  # by the call's id
    for message in map(wire.read, question.messages):
        text = "\n\n".join(part.text for part in message.parts if isinstance(part, Text))
        calls = [part for part in message.parts if isinstance(part, ToolCall)]
        results = [part for part in message.parts if isinstance(part, ToolResult)]
        media = _attachments([part for part in message.parts if isinstance(part, Media)])
        tools |= {call.id: call.name for call in calls}
        if message.role == "agent":
            made = [m.ToolCallPart(call.name, call.arguments, call.id) for call in calls]
            yield m.ModelResponse([m.TextPart(text), *made] if text or not made else made)
            continue
        for result in results:
            shown = _attachments(list(result.media))
            content = [result.text, *shown] if shown else result.text
            yield m.ModelRequest([m.ToolReturnPart(tools.get(result.id, ""), content, result.id)])
        if message.role == "system":
            yield m.ModelRequest([m.SystemPromptPart(text)])
        elif text or media or not results:
            yield m.ModelRequest([m.UserPromptPart([text, *media] if media else text)])


def _joined(messages: Iterator[m.ModelMessage]) -> list[m.ModelMessage]:
    """Some formats spell one reply as several items, whose calls must stand together."""
    joined: list[m.ModelMessage] = []
    for message in messages:
        last = joined[-1] if joined else None
        if isinstance(last, m.ModelResponse) and isinstance(message, m.ModelResponse):
            last.parts = [*last.parts, *message.parts]
        else:
            joined.append(message)
    return joined


def _tools(fields: Json) -> Iterator[ToolDefinition]:
    for tool in objects_in(fields.get("tools")):
        for own in objects_in(tool.get("functionDeclarations") or tool.get("function") or tool):
            if schema := next(filter(None, map(own.get, _SCHEMAS)), None):
                yield ToolDefinition(
                    name=own["name"],
                    description=own.get("description"),
                    parameters_json_schema=schema,
                    strict=False,  # or its schema would be rewritten
                )


def through(model: FoldModel) -> Ask:
    def ask(question: Question) -> Answer:
        settings = ModelSettings(max_tokens=question.limit or model.most_output)
        if question.temperature is not None:
            settings["temperature"] = question.temperature
        messages, tools = _joined(_respelled(question)), list(_tools(question.fields))
        response = model.start(model.reply(messages, tools, settings)).result()
        used = response.usage
        usage = Usage(used.input_tokens, used.cache_read_tokens, used.output_tokens)
        return Answer(response.text or "", usage)

    return ask
