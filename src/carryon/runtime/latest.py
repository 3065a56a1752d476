"""Which project and which conversation a person means, going by where they are."""

import os
from contextlib import suppress
from pathlib import Path

from carryon import logs
from carryon.core.identity import alias
from carryon.errors import ConversationError, LogError
from carryon.store.store import Conversation, Store

RUN = "CARRYON_RUN"  # `carryon run` sets it for its agent
SESSIONS = ("CODEX_THREAD_ID", "CLAUDE_CODE_SESSION_ID")  # agents set these for their shells
LOG_DELAY = 60  # seconds for which an agent may still write to the log of a stored conversation


def workspace_of(store: Store, folder: Path) -> str:
    """The nearest folder, from this one up, that the store knows. Else this one.

    It looks no further than the top of a repository, and never takes the home folder for another's.
    """
    known = {*store.workspaces(), *store.projects.workspaces()}
    for candidate in (folder, *folder.parents):
        if candidate != folder and Path.home().resolve().is_relative_to(candidate):
            break
        if str(candidate) in known:
            return str(candidate)
        if (candidate / ".git").exists():
            break
    return str(folder)


def is_in_run() -> bool:
    return bool(os.environ.get(RUN))


def of_this_shell(store: Store) -> Conversation | None:
    """The conversation of the agent that is running this command, if CarryOn has it."""
    sessions = filter(None, map(os.environ.get, SESSIONS))
    found = [each for id in sessions for each in store.aliased(alias("", "session", id))]
    if run := os.environ.get(RUN):
        in_run = store.aliased(alias("", "run", run))
        # One agent may have started another, whose shell then has the variables of both.
        found = [each for each in found if each in in_run or each.is_helper] or in_run
        if not found:
            raise ConversationError("this conversation is stored only from its next call on")
    return max(found, key=lambda each: each.updated, default=None)


def in_workspace(store: Store, workspace: str) -> list[Conversation]:
    """The latest first. A sub-agent's conversation is not one that a person would mean."""
    return [each for each in store.conversations(workspace=workspace) if not each.is_helper]


def newer_log(workspace: str, stored: Conversation | None) -> Path | None:
    """The folder's last log, if an agent worked there without CarryOn since that conversation."""
    with suppress(LogError, OSError):
        log = logs.newest(Path(workspace))
        if not stored or log.stat().st_mtime > stored.updated + LOG_DELAY:
            return log
    return None
