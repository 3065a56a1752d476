"""A project's rules and approvals, and how they reach its conversations.

The store holds them apart from any conversation. As a view is served, those that concern it are
copied into its entries, so the view still follows from the chain and its entries alone.
"""

import posixpath
import threading
import unicodedata
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from hashlib import sha256

from msgspec import structs

from carryon.core.entries import Approval, Pin, Steering
from carryon.core.lineage import Lineage
from carryon.core.steps import Step, passages
from carryon.core.text import has_whole
from carryon.errors import CarryOnError, ConversationError
from carryon.runtime.session import Session
from carryon.runtime.stored import stored_session
from carryon.runtime.traffic import Traffic
from carryon.store.projects import Project
from carryon.workspace.objects import Objects

LARGEST_KEPT = 25_000_000  # bytes of an approved file
MOST_PROJECTS = 1_000  # in memory
MOST_STEPS = 200  # searched for a file's name, in a history that wasn't seen as it happened


class Standing:
    """What a project's entries add up to."""

    def __init__(self, entries: dict[int, Steering]) -> None:
        self.entries, self.lineage = entries, Lineage()
        for entry in entries.values():
            self.lineage.add(0, entry)

    def id_of(self, entry: Steering) -> int:
        return next(id for id, other in self.entries.items() if other is entry)


def subject_of(entry: Pin | Approval) -> str:
    return f'the rule "{entry.text}"' if isinstance(entry, Pin) else f"the approval of {entry.path}"


def _comes_up(path: str, text: str) -> bool:
    name = posixpath.basename(path) or path
    return name in text and has_whole(text, name)


def _text_of(steps: Sequence[Step]) -> str:
    text = "\n".join(text for step in steps for _, text in passages(step))
    return unicodedata.normalize("NFC", text)


class Projects:
    """One for each caller of a workspace. With no workspace there are none."""

    def __init__(self, traffic: Traffic, objects: Objects | None, workspace: str) -> None:
        self._traffic, self._objects, self.workspace = traffic, objects, workspace
        self._known: OrderedDict[str, Standing] = OrderedDict()
        self._lock = threading.Lock()

    def _project(self, caller: str) -> Project:
        if not self.workspace:
            raise CarryOnError("with no workspace there is no project")
        return Project(caller, self.workspace)

    def standing(self, caller: str) -> Standing:
        known = self._known.get(caller) or Standing({})
        entries = self._traffic.store.projects.read(self._project(caller), known.entries)
        now = known if entries is known.entries else Standing(entries)
        with self._lock:
            self._known[caller] = now
            self._known.move_to_end(caller)
            if len(self._known) > MOST_PROJECTS:
                self._known.popitem(last=False)
        return now

    def add(self, caller: str, entry: Steering, quotes: str = "") -> None:
        """`quotes` is the conversation whose words it holds, so that forgetting that reaches it."""
        if entry.withdrawn:
            self.standing(caller).lineage.require_standing(entry)
        self._traffic.store.projects.add(self._project(caller), entry, quotes, self._bytes(entry))

    def _bytes(self, entry: Steering) -> bytes | None:
        folder = self._objects.folder if self._objects else None
        if not (isinstance(entry, Approval) and entry.version and folder) or "://" in entry.path:
            return None
        data = folder.data(entry.path, LARGEST_KEPT)
        is_approved = data is not None and sha256(data).hexdigest().startswith(entry.version)
        return data if is_approved else None

    def undo(self, caller: str, id: int) -> str:
        """Remove an entry, so that what stood before it stands again, and say what it was."""
        entry = self.standing(caller).entries.get(id)
        if not isinstance(entry, Pin | Approval):
            raise ConversationError(f"this project has no rule or approval {id}")
        self._traffic.store.projects.remove(self._project(caller), id)
        return ("the withdrawal of " if entry.withdrawn else "") + subject_of(entry)

    def latest_sessions(self, caller: str, count: int) -> Iterator[Session]:
        """The latest conversations in which the user spoke, as the store has them."""
        store = self._traffic.store
        stored = store.conversations(**self._project(caller)._asdict())
        for conversation in [each for each in stored if not each.is_helper][:count]:
            yield stored_session(store, conversation, conversation.tip)

    def update(self, session: Session) -> None:
        """Bring a conversation into line with its project."""
        if not self.workspace:
            return
        caller = session.conversation.caller
        read = None if session.offline else self._traffic.attempt(lambda _: self.standing(caller))
        if standing := read or self._known.get(caller):
            session.add_all(list(self._news(session, standing.lineage)))

    def _news(self, session: Session, project: Lineage) -> Iterator[Steering]:
        own = session.lineage
        gone: list[Pin | Approval] = [p for text, p in own.pins.items() if text not in project.pins]
        gone += [each for path, each in own.approvals.items() if path not in project.approvals]
        for entry in gone:
            if entry.project:
                yield structs.replace(entry, at=session.now(), withdrawn=True)
        yield from (pin for text, pin in project.pins.items() if text not in own.pins)

        unheard = project.approvals.keys() - own.approvals.keys()
        fresh = _text_of(session.steps[own.ledger.looked :][-MOST_STEPS:]) if unheard else ""
        for path, approval in project.approvals.items():
            if held := own.approvals.get(path):
                is_news = held.at != approval.at and (held.project or held.at < approval.at)
            else:
                is_news = path in own.ledger.current or _comes_up(path, fresh)
            if is_news:
                yield self.comparable(approval)

    def comparable(self, approval: Approval) -> Approval:
        """A version that another program's own function gave is unverified here."""
        if self._objects and self._objects.can_compare(approval.version):
            return approval
        return structs.replace(approval, version=None)
