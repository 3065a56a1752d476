"""Recall: any archived step of one branch, by its number or by search words."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from carryon import wire
from carryon.calls import grouping
from carryon.core import steps
from carryon.core.messages import Json, Media
from carryon.core.steps import ID_LENGTH
from carryon.core.text import one_line
from carryon.core.transcript import transcript
from carryon.errors import CarryOnError, ConversationError
from carryon.store import search
from carryon.store.store import Conversation, Store
from carryon.wire import anthropic, chat, responses

PAGE = 12_000  # characters of a step
HITS = 8  # on a page of search results
IMAGES = 4  # on a page
DESCRIPTION = (
    "Look up earlier steps of this conversation that a <checkpoint> has replaced. Give the "
    "checkpoint's id, and either a step number (cited as #12) or search words. It returns the past: "
    "read a file for its present text."
)
SCHEMA: Json = {
    "type": "object",
    "properties": {
        "checkpoint": {"type": "string", "description": "The id of the latest checkpoint."},
        "step": {"type": "integer", "description": "The step to return whole."},
        "query": {"type": "string", "description": "Words, paths or symbols to search for."},
        "page": {"type": "integer", "description": "The page of a long result, from 1."},
    },
    "required": ["checkpoint"],
}


class Recalled(str):
    """One page of recalled text. `images` holds its attachments, each with `mime` and base64 `data`."""

    images: tuple[Media, ...] = ()
    pages: int = 1
    failed: bool = False  # the call was wrong, and the text says why


def recall_tool(format: Literal["anthropic", "chat", "responses"], name: str = "recall") -> Json:
    """The recall tool's definition, for the `tools` of a request."""
    formats = {"anthropic": anthropic.tool, "chat": chat.tool, "responses": responses.tool}
    if format not in formats:
        raise CarryOnError(f"format must be one of: {', '.join(formats)}")
    return formats[format](name, DESCRIPTION, SCHEMA)


def locate(store: Store, id: str, **scope: str) -> tuple[Conversation, str]:
    """The conversation that an id names, and the step: a checkpoint's own, or else the newest."""
    found = store.find(id, **scope) if re.fullmatch(r"[0-9a-f]{6,32}", id) else []
    if len(found) != 1:
        many = (
            "more than one conversation or checkpoint" if found else "no conversation or checkpoint"
        )
        raise ConversationError(f"there is {many} with the id {one_line(id, 40)!r}")
    return found[0]


def _load(store: Store, conversation: str, branch: Sequence[str], number: int) -> steps.Step:
    (sources,) = store.messages(conversation, [branch[number - 1]])
    return grouping.build(
        [wire.read(source) for source in sources], number, branch[number - 1 : number]
    )


def _paged(text: str, images: Sequence[Media], page: int, pages: int) -> Recalled:
    if not 1 <= page <= pages:
        raise ConversationError(f"there is no page {page}; the pages are 1 to {pages}")
    more = f"\nPage {page} of {pages}." + f" Ask for page {page + 1} for more." * (page < pages)
    recalled = Recalled(text + more * (pages > 1))
    recalled.images, recalled.pages = tuple(images), pages
    return recalled


def _step(step: steps.Step, page: int) -> Recalled:
    pages: list[list[str]] = [[]]
    size = 0
    for line in transcript(step)[1:]:
        # A line that is longer than a page goes on as quoted data.
        for piece in (
            line[:PAGE],
            *(f"| {line[at : at + PAGE]}" for at in range(PAGE, len(line), PAGE)),
        ):
            if size and size + len(piece) > PAGE:
                pages.append([])
                size = 0
            pages[-1].append(piece)
            size += len(piece) + 1
    count = max(len(pages), -(-len(step.media) // IMAGES))
    lines = pages[page - 1] if 1 <= page <= len(pages) else []
    text = "\n".join([f"#{step.number}, as it was then:", *lines])
    return _paged(text, step.media[(page - 1) * IMAGES : page * IMAGES], page, count)


def _snippets(step: steps.Step, query: str) -> list[str]:
    query = query[: search.LONGEST_QUERY].lower()
    pieces = [*query.split(), *search.words(query).split()]
    scored = []
    for voice, text in steps.passages(step):
        low = text.lower()
        for at in {low.find(piece) for piece in pieces} - {-1} if voice != "call" else ():
            start = max(low.rfind("\n", 0, at) + 1, at - 120)
            line = text[start : at + 200].partition("\n")[0]
            prefix = {"agent": "you>", "user": "user>", "client": "client>"}.get(voice, "|")
            scored.append(
                (-sum(piece in line.lower() for piece in pieces), f"{prefix} {one_line(line, 320)}")
            )
    tools = one_line(", ".join(dict.fromkeys(call.name for call in step.calls)))
    return [
        f"#{step.number} {tools}".strip(),
        *list(dict.fromkeys(line for _, line in sorted(scored)))[:3],
    ]


def recall(
    store: Store, conversation: str, branch: Sequence[str], what: int | str, page: int = 1
) -> Recalled:
    """A step of a branch, or those of its steps that match search words."""
    if isinstance(what, str) and (cited := re.fullmatch(r"\s*#(\d{1,9})\s*", what)):
        what = int(cited[1])
    if isinstance(what, int):
        if not 1 <= what <= len(branch):
            raise ConversationError(f"there is no step #{what}; the steps are #1 to #{len(branch)}")
        return _step(_load(store, conversation, branch, what), page)
    numbers = {hash: number for number, hash in enumerate(branch, 1)}
    for loose in (False, True):
        if hits := [numbers[h] for h in store.search(conversation, what, loose) if h in numbers]:
            break
    else:
        return Recalled("No step matches. Try fewer or other words.")
    found = [
        _load(store, conversation, branch, n) for n in hits[max(page - 1, 0) * HITS : page * HITS]
    ]
    which = "some of these words" if loose else "these words"
    title = f"Steps with {which}, the best first ({len(hits)}). Recall one to see it whole."
    lines = [line for step in found for line in _snippets(step, what)]
    return _paged("\n".join([title, *lines]), (), page, -(-len(hits) // HITS))


def answer(store: Store, arguments: Mapping[str, Any], caller: str = "") -> Recalled:
    """The result of an agent's call to the recall tool. Raises `CarryOnError` if the call is wrong."""
    id, step, query = (
        str(arguments.get("checkpoint") or ""),
        arguments.get("step"),
        arguments.get("query"),
    )
    numbers = [str(value).lstrip("#") for value in (step or 0, arguments.get("page") or 1)]
    if (
        len(id) < ID_LENGTH
        or not (step or query)
        or not all(n.isdecimal() and len(n) < 10 for n in numbers)
    ):
        raise ConversationError("give the checkpoint's whole id, and a step number or a query")
    conversation, tip = locate(store, id, caller=caller)
    branch = store.branch(conversation.id, tip)
    return recall(store, conversation.id, branch, int(numbers[0]) or str(query), int(numbers[1]))
