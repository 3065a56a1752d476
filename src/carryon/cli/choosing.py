"""The store, the project and the conversation that a command is about."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from carryon import settings
from carryon.cli.printing import complain, moment
from carryon.errors import ConversationError, StoreError

if TYPE_CHECKING:
    from carryon.context import Context
    from carryon.store.projects import Project
    from carryon.store.store import Conversation, Store

NO_MODEL: dict[str, Any] = {"model": "", "preset": "default"}  # for commands that serve no agent
MOST_NAMED = 5  # conversations in an error


def open_store(location: str | None, may_create: bool = False) -> Store:
    from carryon.store.store import Store

    chosen = settings.load(store=location).store
    if location and not (may_create or "://" in chosen or Path(chosen).exists()):
        raise StoreError(f"there is no store at {chosen}")
    return Store(chosen)


def workspace(store: Store) -> str:
    from carryon.runtime import latest

    return settings.load().workspace or latest.workspace_of(store, Path.cwd().resolve())


def current(store: Store) -> Conversation | None:
    """In an agent's shell, its conversation. Elsewhere the folder's latest, never another folder's."""
    from carryon.runtime import latest

    if own := latest.of_this_shell(store):
        return own
    here = latest.in_workspace(store, workspace(store))
    if len({each.caller for each in here}) > 1:
        raise ConversationError(f"this folder has several callers' conversations.{_choices(here)}")
    return here[0] if here else None


def _choices(conversations: list[Conversation]) -> str:
    rows = (f"\n  {c.id}  {moment(c.updated)}  {c.title}" for c in conversations[:MOST_NAMED])
    return f" Choose one with --conversation. The latest:{''.join(rows)}"


def conversation(store: Store, id: str | None, to_read: bool = False) -> tuple[Conversation, str]:
    """The one that an id names, or else the current one; with the hash of the step that is meant."""
    from carryon.recall import locate

    if id:
        return locate(store, id, to_read)
    if found := current(store):
        return found, found.tip
    everywhere = store.conversations()
    if len(everywhere) == 1 and not everywhere[0].workspace:  # it is no other folder's
        return everywhere[0], everywhere[0].tip
    others = _choices(everywhere) if everywhere else ""
    raise ConversationError(f"there is no conversation in {workspace(store)} yet.{others}")


def project(store: Store, id: str | None = None) -> tuple[Project, Conversation | None]:
    """That of the conversation which an id names, or else this folder's, with its current one."""
    from carryon.runtime import latest
    from carryon.store.projects import Project

    try:
        found = conversation(store, id)[0] if id else current(store)
    except ConversationError:
        if id or not latest.is_in_run():
            raise
        found = None  # the agent's first call
    if found:
        return Project(found.caller, found.workspace), found
    return Project("", workspace(store)), None


def say_which(found: Conversation) -> None:
    complain(f"conversation {found.id}, {moment(found.updated)}: {found.title}")


@contextmanager
def context_of(
    workspace: str | None, store: str | None, budget: int | None = None
) -> Iterator[Context]:
    from carryon.checkpoint.sections import RECALL_COMMAND
    from carryon.context import Context

    # Whoever reads a printed handoff has a shell, if not the tool.
    recall = settings.load().recall or RECALL_COMMAND
    with Context(workspace, store=store, budget=budget, recall=recall, **NO_MODEL) as context:
        yield context
