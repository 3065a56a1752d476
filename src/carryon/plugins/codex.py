"""Codex's part. Its hooks can only add to a context, so it is never folded.

A hook runs once, as a session starts or after Codex's own compaction, and the tools are served
over MCP.
"""

from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct

from carryon import logs
from carryon.checkpoint.sections import Section
from carryon.context import Context
from carryon.core.messages import CHECKPOINT_CLOSES, NOTICE_OPENS, Json
from carryon.plugins.threads import stale_lines
from carryon.proxy import mcp_messages
from carryon.runtime.status import status
from carryon.store.projects import Project
from carryon.store.store import Store

RECALL = "tools.mcp__carryon__recall"
# What a hook adds has a developer's authority, so no section that quotes a tool may be in it.
SECTIONS = (Section.TALK, Section.PINS, Section.STALE)
HEADING = "\n## "
RECALL_HEADING = "Look it up"


class Start(Struct):
    source: str
    transcript_path: str | None = None


def _project_notice(context: Context) -> str:
    """The rules, and the approvals that no longer hold."""
    store = Store(context.settings.store)
    approvals = status(store, Project("", context.settings.workspace)).approvals
    store.database.close()
    # An approval reaches a conversation when its file comes up, so this opening names them.
    lapsed = " ".join(each.subject for each in approvals if each.state != "current")
    view = context.view([{"role": "user", "content": f"Files: {lapsed}"}], preview=True)
    _, opens, notice = view[-1]["content"].partition(NOTICE_OPENS)
    return str(opens + notice)


def _after_compaction(context: Context, log: Path) -> str:
    """The user's words, pins and approvals. The log's steps are archived on the way, for recall."""
    handoff = context.handoff(logs.read(log).messages).removesuffix(CHECKPOINT_CLOSES)
    opening, *sections = handoff.rstrip().split(HEADING)
    headings = tuple(section.heading for section in SECTIONS)
    kept = [each for each in sections if each.startswith(headings)]
    kept += [each for each in sections[-1:] if each.startswith(RECALL_HEADING)]
    return HEADING.join([opening, *kept]) + f"\n{CHECKPOINT_CLOSES}"


def start(given: bytes) -> Json:
    """The answer to a `SessionStart` hook."""
    event = msgspec.json.decode(given, type=Start)
    with Context(".", personal=True, recall=RECALL) as context:
        if event.source == "compact" and event.transcript_path:
            text = _after_compaction(context, Path(event.transcript_path))
        else:
            text = _project_notice(context)
    answer: Json = {
        "hookSpecificOutput": {"hookEventName": "SessionStart", "additionalContext": text}
    }
    if stale := stale_lines(text):
        answer["systemMessage"] = "\n".join(stale)
    return answer


def serve_tools(questions: BinaryIO, answers: BinaryIO) -> None:
    """MCP over pipes, with no need for the extra that `carryon mcp` takes."""
    with Context(".", personal=True) as context:
        for line in questions:
            message = msgspec.json.decode(line, type=mcp_messages.Message)
            if message.id is not None:
                answers.write(
                    msgspec.json.encode(mcp_messages.respond(message, context, "").body) + b"\n"
                )
                answers.flush()
