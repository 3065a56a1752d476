"""Compaction by summary: when it happens, and on what terms.

Training and the `compactionrl` strategy both use these, so a model is served as it was trained.
"""

from typing import Annotated

from msgspec import Meta, Struct

from carryon.core.tokens import MESSAGE

HEADER = "A summary of the conversation so far:\n"
CONTEXT, THRESHOLD, KEPT_STEPS = 65_536, 10_240, 2  # CompactionRL's published settings
FILE = "compaction.json"  # in a trained model's folder, which holds its `Terms`

type _Size = Annotated[int, Meta(ge=1)]


class Framing(Struct, frozen=True):
    """The tokens that a chat template puts around the text of messages."""

    opening: int = 0  # once, before them all
    user: int = MESSAGE
    reply: int = MESSAGE
    cue: int = 0  # at the end, to start the next reply
    alternates: bool = False  # it refuses two user messages in a row


class Terms(Struct, frozen=True):
    """How a model compacts its own context."""

    context: _Size
    threshold: int  # a summary is written when fewer tokens are free
    keep: _Size  # replies that stay after it, each with all that came before the next
    summary_prompt: str
    summary_header: str = HEADER
    summary_tokens: _Size | None = None
    observation_tokens: _Size | None = None
    temperature: float | None = None
    framing: Framing = Framing()


def is_due(context: int, used: int, threshold: int) -> bool:
    """C - |h| < T"""
    return context - used < threshold
