"""What the user and the client said, as lines of a checkpoint."""

import re

from carryon.core.records import (
    Note,
    Words,
)
from carryon.core.text import clip, one_line
from carryon.core.transcript import voiced

_OUTPUT_NOTE = re.compile(r"<[\w-]*(?:stdout|stderr|notification|shell_command|selection)>")


def words(words: Words, length: int, date: str) -> list[str]:
    is_bare_choice = words.answered and not words.text
    facts = ", ".join(filter(None, [date, "" if is_bare_choice else words.status]))
    head = f"#{words.step} {facts}".rstrip()
    text = clip(words.text, length, words.step)
    said = voiced("unsure" if words.unsure else "user", text)
    if words.via:
        via = words.via if words.unsure else f"the user {words.via}"
        return [f"{head} ({via})", *said]
    return [" ".join([head, *said[:1]]), *said[1:]]


def note(record: Note, length: int) -> list[str]:
    if not record.text:  # a mode that no longer holds
        return []
    # Notes in older stores have no topic.
    is_output = record.topic == "output" or _OUTPUT_NOTE.match(record.text)
    voice = "unsure" if record.unsure else "client"
    text = clip(record.text, length, record.step)
    what = f" (what {one_line(record.name)} stands for)" if record.topic == "prompt" else ""
    return [f"#{record.step}{what}", *voiced("data" if is_output else voice, text)]
