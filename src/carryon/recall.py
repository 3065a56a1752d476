"""Recall: any archived step of one branch, by its number or by search words; or a search of a project."""

import math
import re
import time
from collections.abc import Mapping, Sequence
from typing import Any

from carryon.core import steps
from carryon.core.messages import Json, Media
from carryon.core.steps import ID_LENGTH
from carryon.core.text import one_line
from carryon.core.transcript import PREFIXES, transcript
from carryon.errors import CarryOnError, ConversationError
from carryon.store import search
from carryon.store.projects import Project
from carryon.store.store import Conversation, Store, steps_from
from carryon.wire import FORMATS

PAGE = 12_000  # characters of a step
HITS = 8  # on a page of search results
IMAGES = 4  # on a page
SNIPPETS = 3  # lines of one search result
BEFORE, AFTER = 120, 200  # characters of a line around a search word
TITLE = 50  # characters
PLUGIN_MARK = "Served by the CarryOn plugin."  # in a tool's description: that agent folds by itself
NO_MATCH = "No step matches. Try fewer or other words."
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
# Where one person works, the tool also reaches the project's other conversations.
PERSONAL_DESCRIPTION = (
    f"{DESCRIPTION} With a query and no checkpoint, it searches all of this project's conversations, "
    "earlier days and other agents included."
)
PERSONAL_SCHEMA: Json = {**SCHEMA, "required": []}


class Recalled(str):
    """One page of recalled text. `images` holds its attachments, each with `mime` and base64 `data`."""

    images: tuple[Media, ...] = ()
    pages: int = 1
    failed: bool = False  # the call was wrong, and the text says why

    @classmethod
    def failure(cls, reason: str) -> Recalled:
        made = cls(reason)
        made.failed = True
        return made


def definition(format: str, name: str, description: str, schema: Json) -> Json:
    if format not in FORMATS:
        raise CarryOnError(f"format must be one of: {', '.join(FORMATS)}")
    return FORMATS[format].tool(name, description, schema)


def recall_tool(format: str, name: str = "recall", *, personal: bool = False) -> Json:
    """The recall tool's definition, for the `tools` of a request."""
    if personal:
        return definition(format, name, PERSONAL_DESCRIPTION, PERSONAL_SCHEMA)
    return definition(format, name, DESCRIPTION, SCHEMA)


def locate(store: Store, id: str, to_read: bool = False, **scope: str) -> tuple[Conversation, str]:
    """The conversation that an id names, and the step: a checkpoint's own, or else the newest.

    Twins have their first steps in common. For reading those, either of them will do.
    """
    found = store.find(id, **scope) if re.fullmatch(r"[0-9a-f]{6,32}", id) else []
    is_one_step = len({step for _, step in found}) == 1
    if len(found) != 1 and not (to_read and is_one_step):
        many = (
            "more than one conversation or checkpoint" if found else "no conversation or checkpoint"
        )
        raise ConversationError(f"there is {many} with the id {one_line(id, TITLE)!r}")
    return found[-1]


def _load(store: Store, conversation: str, hash: str) -> steps.Step:
    """With the step before it, which may tell who speaks in this one."""
    link = store.link(conversation, hash)
    hashes = [link.parent, hash] if link.parent else [hash]
    first = link.number + 1 - len(hashes)
    return steps_from(store.messages(conversation, hashes), hashes, first)[-1]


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
    count = max(len(pages), math.ceil(len(step.media) / IMAGES))
    lines = pages[page - 1] if 1 <= page <= len(pages) else []
    text = "\n".join([f"#{step.number}, as it was then:", *lines])
    return _paged(text, step.media[(page - 1) * IMAGES : page * IMAGES], page, count)


def _snippets(step: steps.Step, query: str) -> list[str]:
    """The lines of a step that hold the most of the words."""
    query = query[: search.LONGEST_QUERY].lower()
    pieces = [*query.split(), *search.words(query).split()]
    scores = {}
    for voice, text in steps.passages(step):
        if voice == "call":
            continue
        low, prefix = text.lower(), {**PREFIXES, "user": "user> "}.get(voice, "| ")
        for at in {low.find(piece) for piece in pieces} - {-1}:
            start = max(low.rfind("\n", 0, at) + 1, at - BEFORE)
            line = text[start : at + AFTER].partition("\n")[0]
            found = sum(piece in line.lower() for piece in pieces)
            scores[prefix + one_line(line, BEFORE + AFTER)] = found
    return sorted(scores, key=lambda line: (-scores[line], line))[:SNIPPETS]


def _label(step: steps.Step) -> str:
    tools = one_line(", ".join(dict.fromkeys(call.name for call in step.calls)))
    return f"#{step.number} {tools}".strip()


def _search(
    store: Store, scope: str | Project, query: str, page: int, branch: Sequence[str] = ()
) -> Recalled:
    """In a project, or in one branch of a conversation."""
    within = set(branch)
    for loose in (False, True):
        found = store.search(scope, query, loose)
        # Twins have steps in common, and one of each is enough.
        hits = list({hit.step: hit for hit in found if not within or hit.step in within}.values())
        if hits:
            break
    else:
        return Recalled(NO_MATCH)
    which = "some of these words" if loose else "these words"
    lines = [f"Steps with {which}, the best first ({len(hits)}). Recall one to see it whole."]
    for hit in hits[max(page - 1, 0) * HITS : page * HITS]:
        step = _load(store, *hit)
        origin = _origin(store, hit) if isinstance(scope, Project) else ""
        lines += [_label(step) + origin, *_snippets(step, query)]
    return _paged("\n".join(lines), (), page, math.ceil(len(hits) / HITS))


def _origin(store: Store, hit: search.Hit) -> str:
    """Where and when a step of the project was, and the id that recalls it."""
    seen = time.strftime("%Y-%m-%d %H:%M", time.localtime(store.link(*hit).seen))
    titles = [one_line(each.title, TITLE) for each in store.conversations(id=hit.conversation)]
    return f' (checkpoint {hit.step[:ID_LENGTH]}, archived {seen}, in "{"".join(titles)}")'


def step_number(what: int | str) -> int | None:
    """The step that is meant, if these are not search words."""
    if isinstance(what, int):
        return what
    cited = re.fullmatch(r"\s*#(\d{1,9})\s*", what)
    return int(cited[1]) if cited else None


def recall(
    store: Store, conversation: str, branch: Sequence[str], what: int | str, page: int = 1
) -> Recalled:
    """A step of a branch, or those of its steps that match search words."""
    number = step_number(what)
    if number is None:
        return (
            _search(store, conversation, str(what), page, branch) if branch else Recalled(NO_MATCH)
        )
    if not 1 <= number <= len(branch):
        raise ConversationError(f"there is no step #{number}; the steps are #1 to #{len(branch)}")
    return _step(_load(store, conversation, branch[number - 1]), page)


def search_project(store: Store, project: Project, query: str, page: int = 1) -> Recalled:
    if not project.workspace:
        raise CarryOnError("with no workspace there is no project to search")
    return _search(store, project, query, page)


def _count(value: object) -> int:
    digits = re.fullmatch(r"#*([0-9]{1,9})", str(value))
    if not digits:
        raise ConversationError("a step and a page are numbers")
    return int(digits[1])


def answer(
    store: Store, arguments: Mapping[str, Any], caller: str = "", workspace: str = ""
) -> Recalled:
    """The result of an agent's call to the recall tool. Raises `CarryOnError` if the call is wrong.

    `workspace` is given only where the agent may search the whole project.
    """
    id, query = str(arguments.get("checkpoint") or ""), str(arguments.get("query") or "")
    step, page = _count(arguments.get("step") or 0), _count(arguments.get("page") or 1)
    if workspace and query and not (id or step):
        return search_project(store, Project(caller, workspace), query, page)
    if len(id) < ID_LENGTH or not (step or query):
        raise ConversationError("give the checkpoint's whole id, and a step number or a query")
    conversation, tip = locate(store, id, to_read=True, caller=caller)
    return recall(store, conversation.id, store.branch(conversation.id, tip), step or query, page)
