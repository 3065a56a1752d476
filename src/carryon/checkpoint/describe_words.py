"""What the user and the client said, as lines of a checkpoint."""

import re

from carryon.checkpoint import questions
from carryon.core.records import (
    Note,
    Words,
)
from carryon.core.text import clip, quoted, typed
from carryon.core.transcript import voiced

_OUTPUT_NOTE = re.compile(r"<[\w-]*(?:stdout|stderr|notification|shell_command|selection)>")


def words(words: Words, length: int, prompt_length: int, date: str) -> list[str]:
    lines = []
    if words.prompt and prompt_length:
        prompt = questions.shortened(words.prompt, words.text, prompt_length)
        lines = voiced(
            "agent", prompt if prompt_length > questions.BRIEF else " ".join(prompt.split())
        )
        lines[:1] = [f"#{words.prompt_step} {line}" for line in lines[:1]]
    head = f"#{words.step} {date + ', ' if date else ''}{'answered' if words.answered else 'OPEN'}"
    said = typed(clip(words.text, length, words.step))
    if words.via:
        return [*lines, f"{head} (the user {words.via})", *said]
    return [*lines, f"{head} {said[0]}", *said[1:]]


def note(record: Note, length: int) -> list[str]:
    text = clip(record.text, length, record.step)
    relays_output = _OUTPUT_NOTE.match(record.text)
    return [
        f"#{record.step}",
        *(quoted(text) if relays_output else voiced("client", text)),
    ]
