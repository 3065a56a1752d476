"""The wire formats. Where two could claim a message or a request, the earlier has it."""

from carryon.wire import anthropic, chat, gemini, plain, responses
from carryon.wire.format import Format, Wire

FORMATS: dict[str, Format] = {
    "gemini": gemini,
    "chat": chat,
    "responses": responses,
    "anthropic": anthropic,
}
WIRES: dict[str, Wire] = {**FORMATS, "plain": plain}
