"""Whose a history is, and the keys by which its conversation is known again."""

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from carryon.core.messages import digest
from carryon.core.steps import CONVERSATION_ID_LENGTH, Step

SHORTEST_UNIQUE_ID = 8  # characters
FEWEST_KINDS = 5  # of characters in it; `000000000017` is a counter
PROVING_REPLIES = 10  # two runs that agree for this long are taken to be one
_COUNTER = re.compile(r"[a-z-]*\d{1,5}|[a-z]*0{4}\d*")
# Gemini CLI's, for a call that came with none: it holds the session's random id, and then counts.
_OF_A_PROMPT = re.compile(r"synth_[0-9a-f]{8}-[0-9a-f-]{27}")
_OPAQUE_SUMMARIES = ("compaction", "compaction_summary")


class Client(Struct, frozen=True):
    """What an agent's own program says about a request. None of it is needed."""

    session: str = ""  # its id for this thread of messages, which outlasts a compaction
    is_helper: bool = False  # the thread is a sub-agent's, so no person speaks in it
    run: str = ""  # the `carryon run` that started the agent
    model: str = ""  # for a request that doesn't name it, as where an API has it in the path


class Sender(Struct, frozen=True):
    caller: str = ""
    name: str = ""  # the caller's own for the conversation
    client: Client = Client()


def root_of(caller: str, workspace: str, name: str = "") -> str:
    """The hash that a conversation's first step is chained to. With no name, it is the project's."""
    return digest(caller, workspace, *filter(None, [name])).hex()


def named_id(root: str) -> str:
    return digest("name", root).hex()[:CONVERSATION_ID_LENGTH]


def alias(caller: str, *parts: str) -> str:
    """A key that leads from a client's session, or from a run, to its conversations."""
    return digest("alias", caller, *parts).hex()


@lru_cache(maxsize=20_000)
def _is_unique(call_id: str) -> bool:
    """Whether a provider drew this id at random. Some only count, as in `call_0` or `bash:3`."""
    ending = re.split("[_:]", call_id)[-1]
    is_varied = len(ending) >= SHORTEST_UNIQUE_ID and len(set(ending)) >= FEWEST_KINDS
    is_random = (is_varied and not _COUNTER.fullmatch(ending)) or bool(_OF_A_PROMPT.match(call_id))
    return is_random and call_id.isascii() and call_id.isprintable()


def call_key(step: Step) -> str:
    """The id by which a step is known whatever a client has done to its text, if it has one."""
    for call in step.calls:
        if _is_unique(call.id):
            return call.id
    return ""


def proof_in(steps: Sequence[Step]) -> Step | None:
    """The step by which a history can no longer be a twin's, if it has got that far."""
    replies = 0
    for step in steps:
        replies += step.role == "agent"
        if replies == PROVING_REPLIES or call_key(step):
            return step
    return None


def summary_in(step: Step) -> str:
    """What a client has put in the place of a history that it compacted, if this step holds it."""
    texts = [note.text for note in step.notes if note.kind == "summary"]
    for block in step.other:
        if isinstance(block.value, dict) and str(block.value.get("type")) in _OPAQUE_SUMMARIES:
            texts.append(str(block.value.get("encrypted_content") or block.value.get("content")))
    return "".join(texts)
