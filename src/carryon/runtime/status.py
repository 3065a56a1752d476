"""A project as it stands today: its rules, its approvals, and its latest conversations."""

from typing import Literal

from msgspec import Struct

from carryon.core.entries import MISSING, Approval, Pin
from carryon.core.usage import Usage
from carryon.runtime.overview import objects_in
from carryon.runtime.projects import Standing
from carryon.runtime.stored import stored_session
from carryon.store.projects import Project
from carryon.store.store import Conversation, Store
from carryon.workspace.objects import Objects

type State = Literal["current", "stale", "gone", "unverified"]


class Settled(Struct, frozen=True):
    """A rule or an approval, or the withdrawal of one."""

    id: int
    at: float
    subject: str  # the rule's words, or the file's path
    said: str  # the user's words, if the agent recorded it
    reason: str = ""
    state: State | None = None  # of an approved file


class Status(Struct, frozen=True):
    workspace: str
    rules: list[Settled]
    approvals: list[Settled]
    withdrawn: list[Settled]  # by the agent, so that the user can check them
    conversations: list[Conversation]  # the latest first, without those of sub-agents
    pins: list[str]  # that only the latest conversation has
    usage: Usage  # of all conversations
    fold_usage: Usage  # of their briefs and their fold model


def _state(approval: Approval, objects: Objects) -> State:
    is_checkable = approval.version and objects.can_compare(approval.version)
    now = objects.version(approval.path, approved=True) if is_checkable else None
    if now is None:
        return "unverified"
    if now == MISSING:
        return "gone"
    return "current" if now == approval.version else "stale"


def _settled(id: int, entry: Pin | Approval, objects: Objects) -> Settled:
    if isinstance(entry, Pin):
        return Settled(id, entry.at, entry.text, entry.said)
    state = None if entry.withdrawn else _state(entry, objects)
    return Settled(id, entry.at, entry.path, entry.said, entry.reason, state)


def _pins_of(store: Store, conversation: Conversation) -> list[str]:
    pins = stored_session(store, conversation, conversation.tip).lineage.pins
    return [text for text, pin in pins.items() if not pin.project]


def status(store: Store, project: Project) -> Status:
    standing, objects = Standing(store.projects.read(project, {})), objects_in(project.workspace)
    lineage, everything = standing.lineage, store.conversations(**project._asdict())
    conversations = [each for each in everything if not each.is_helper]
    withdrawn = [
        _settled(id, entry, objects)
        for id, entry in standing.entries.items()
        if isinstance(entry, Pin | Approval) and entry.said and entry.withdrawn
        if not lineage.stands(entry)
    ]
    return Status(
        workspace=project.workspace,
        rules=[_settled(standing.id_of(pin), pin, objects) for pin in lineage.pins.values()],
        approvals=[_settled(standing.id_of(a), a, objects) for a in lineage.approvals.values()],
        withdrawn=withdrawn,
        conversations=conversations,
        pins=_pins_of(store, conversations[0]) if conversations else [],
        usage=Usage.total(store.usage(each.id) for each in everything),
        fold_usage=Usage.total(store.usage(each.id, folding=True) for each in everything),
    )
