"""What a caller is told about a view, and about a fold."""

from typing import Any

from msgspec import Struct

from carryon.core.entries import Fold
from carryon.core.steps import ID_LENGTH
from carryon.runtime import sizes
from carryon.runtime.session import Session
from carryon.wire.request import Request


class Served(Struct, frozen=True):
    view: Any
    changed: bool = False  # whether it differs from the history
    folded: bool = False  # by this call
    conversation: str = ""  # empty before the first reply
    caller: str = ""
    full_tokens: int = 0  # estimates of the whole request, without CarryOn and with it
    view_tokens: int = 0
    step: int = 0  # the number of the history's newest step
    tip: str = ""  # and its hash
    name: str = ""  # the caller's own for the conversation
    wants_brief: bool = False  # a fold is near, and `Context.brief` would ask for one


class Folded(Struct, frozen=True):
    """What `on_fold` is told."""

    conversation: str
    checkpoint: str  # its id
    step: int  # the newest step that the fold saw
    tokens_before: int
    tokens_after: int
    changed: int  # records
    text: str


def served_by(session: Session, request: Request, folded: bool, wants_brief: bool) -> Served:
    fixed = session.fixed_tokens()
    return Served(
        view=session.view(request),
        changed=bool(session.lineage.fold or session.lineage.notices),
        folded=folded,
        conversation=session.id,
        caller=session.conversation.caller,
        full_tokens=fixed + session.tokens - sum(step.tokens for step in session.sent_head),
        view_tokens=fixed + sizes.of_view(session) - session.tokens_left_out(),
        step=len(session.steps),
        tip=session.steps[-1].hash,
        name=session.conversation.name,
        wants_brief=wants_brief,
    )


def folded_by(session: Session, fold: Fold) -> Folded:
    id = session.steps[-1].hash[:ID_LENGTH]
    return Folded(
        session.id, id, fold.through, fold.before, fold.after, len(fold.edits), fold.checkpoint
    )
