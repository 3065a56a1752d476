"""The one entry point: history in, view out."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self, overload

from msgspec import Struct

from carryon import recall, settings
from carryon.core.entries import MISSING, Approval, Fold, Pin, Steering
from carryon.core.lineage import Lineage
from carryon.core.paths import Paths
from carryon.core.steps import ID_LENGTH
from carryon.errors import CarryOnError, ConversationError, StoreError
from carryon.recall import Recalled
from carryon.runtime import folding
from carryon.runtime.session import Session
from carryon.runtime.sessions import Sessions
from carryon.store.store import Store, Usage
from carryon.wire.refusals import Refusal
from carryon.wire.request import Request
from carryon.wire.view import assemble
from carryon.workspace.disk import Folder
from carryon.workspace.objects import Objects, Versions

type Which = Sequence[Any] | Mapping[str, Any] | str | None  # a history, a request, or an id
DAY = 86_400

log = logging.getLogger("carryon")


class Folded(Struct, frozen=True):
    """What `on_fold` is told."""

    conversation: str
    checkpoint: str  # its id
    step: int  # the newest step that the fold saw
    tokens_before: int
    tokens_after: int
    changed: int  # records
    text: str


class Served(Struct, frozen=True):
    view: Any
    changed: bool = False  # whether it differs from the history
    folded: bool = False  # by this call
    conversation: str = ""  # empty before the first reply
    caller: str = ""
    full_tokens: int = 0  # estimates of the whole request, without CarryOn and with it
    view_tokens: int = 0


class Context:
    """Serves the views of any number of conversations, from any number of threads."""

    def __init__(
        self,
        workspace: str | os.PathLike[str] | None = None,
        *,
        budget: int | None = None,
        store: str | os.PathLike[str] | None = None,
        model: Any = None,
        versions: Versions | None = None,
        on_fold: Callable[[Folded], object] | None = None,
        **other: Any,
    ) -> None:
        """`model` is "provider:name" or a pydantic-ai model. `other` takes any other setting."""
        named, built = (model, None) if isinstance(model, str) else (None, model)
        self.settings = chosen = settings.load(
            workspace=workspace, budget=budget, store=store, model=named, **other
        )
        folder = Folder(Path(chosen.workspace), ignored=chosen.store) if chosen.workspace else None
        self._objects = Objects(folder, versions) if folder or versions else None
        self._store = Store(chosen.store)
        self._sessions = Sessions(self._store, chosen.workspace)
        self._folding = folding.Folding(chosen, self._objects, built, self._sessions.add_fold_usage)
        self._on_fold = on_fold
        self._waiting: dict[str, list[Steering]] = {}  # made before any conversation
        self._swept = 0.0

    @overload
    def view(
        self,
        messages: Mapping[str, Any],
        *,
        fold: bool = ...,
        preview: bool = ...,
        caller: str = ...,
    ) -> dict[str, Any]: ...
    @overload
    def view(
        self, messages: Sequence[Any], *, fold: bool = ..., preview: bool = ..., caller: str = ...
    ) -> list[Any]: ...
    def view(
        self, messages: Any, *, fold: bool = False, preview: bool = False, caller: str = ""
    ) -> Any:
        """What to send the model in place of a message list or a whole request.

        `fold` folds now, whatever the budget. `preview` gives the view that would be served, and
        stores nothing. Callers with different names can't reach each other's conversations.
        """
        if not preview:
            return self.serve(messages, fold=fold, caller=caller).view
        request = Request(messages)
        if not request.messages:
            return request.with_messages([])
        session = self._session(request, caller)
        with session.lock:
            session.follow(request)
            self._sessions.pull(session)
            with session.rehearsal():
                for entry in self._waiting.get(caller, ()):
                    session.add(entry)
                self._advance(session, request, force=False)
                return request.with_messages(
                    assemble(request.messages, session.history, session.lineage)
                )

    def serve(self, messages: Any, *, fold: bool = False, caller: str = "") -> Served:
        """`view`, with what `report` and `overflowed` need to know about it."""
        request = Request(messages)
        if not request.messages:
            return Served(request.with_messages([]))
        self._sweep()
        session = self._session(request, caller)
        with session.lock:
            session.follow(request)
            made = None
            for _ in self._sessions.attempts(session):
                session.settle(self._sessions.get(None, caller), self._waiting.pop(caller, ()))
                made = self._advance(session, request, fold) or made
            self._sessions.note(session, caller)
            lineage, fixed = session.lineage, session.fixed_tokens()
            event = _event(session, made) if made and made is lineage.fold else None
            served = Served(
                view=request.with_messages(assemble(request.messages, session.history, lineage)),
                changed=bool(lineage.fold or lineage.notices),
                folded=event is not None,
                conversation=session.id,
                caller=caller,
                full_tokens=fixed + session.full_size(),
                view_tokens=fixed + session.size(),
            )
            self._folding.scan(session, request, served.folded)
        if event:
            self._announce(event)
        return served

    def report(self, served: Served, *, prompt: int, cached: int = 0, output: int = 0) -> None:
        """Take in the usage that the provider reported for a view. `prompt` includes `cached`."""
        if served.conversation and prompt > 0:
            self._sessions.get(served.conversation, served.caller).gauge.reported(
                served.view_tokens, prompt
            )
            unfolded = round(prompt * served.full_tokens / max(served.view_tokens, 1))
            self._sessions.add_usage(served.conversation, Usage(prompt, cached, output, unfolded))

    def overflowed(self, served: Served, window: int | None = None) -> None:
        """The provider found a view too long, so the conversation's next ones are smaller."""
        if served.conversation:
            self._sessions.get(served.conversation, served.caller).gauge.overflowed(
                served.view_tokens, window
            )

    def unbound(self, served: Served) -> None:
        """The provider refused a view's signed thinking, so the next view is folded past all of it."""
        if served.conversation:
            self._sessions.get(served.conversation, served.caller).journal.view_lost = True

    def refused(self, served: Served, refusal: Refusal) -> None:
        """`overflowed` or `unbound`, whichever a provider's error calls for."""
        if refusal.too_long:
            self.overflowed(served, refusal.window)
        else:
            self.unbound(served)

    async def aview(
        self, messages: Any, *, fold: bool = False, preview: bool = False, caller: str = ""
    ) -> Any:
        """`view`, without blocking the event loop."""
        return await asyncio.to_thread(
            self.view, messages, fold=fold, preview=preview, caller=caller
        )

    def _advance(self, session: Session, request: Request, force: bool) -> Fold | None:
        """Add the notice and the fold that are due."""
        self._folding.notice(session, request)
        if made := self._folding.fold(session, request, force):
            session.add(made)
        return made

    def _session(self, request: Request, caller: str) -> Session:
        return self._sessions.of(request.messages, caller)

    def _announce(self, event: Folded) -> None:
        log.info(
            "Folded conversation %s at #%d, from %d to %d tokens (checkpoint %s)",
            event.conversation, event.step, event.tokens_before, event.tokens_after, event.checkpoint,
        )  # fmt: skip
        try:
            if self._on_fold:
                self._on_fold(event)
        except Exception:
            log.exception("on_fold failed")

    def _sweep(self) -> None:
        if self.settings.retention and time.time() - self._swept > DAY / 24:
            self._swept = time.time()
            try:
                limit = self._swept - self.settings.retention * DAY
                old = self._store.older_than(limit, workspace=self.settings.workspace)
                self._store.forget([conversation.id for conversation in old])
            except StoreError as error:
                log.warning("Old conversations were not deleted: %s", error)

    def _locate(self, which: Which, caller: str) -> tuple[Session, str]:
        """The session that the caller means, and the hash of a step in it."""
        if which is None:
            return self._sessions.only(caller)
        if isinstance(which, str):
            conversation, step = recall.locate(self._store, which, caller=caller)
            return self._sessions.get(conversation.id, caller), step
        request = Request(which)
        if not request.messages:
            raise ConversationError("the history is empty")
        session = self._session(request, caller)
        with session.lock:
            session.history.update(request.messages)
            for _ in self._sessions.attempts(session):
                session.settle(self._sessions.get(None, caller))
            self._sessions.note(session, caller)
            return session, session.steps[-1].hash

    def recall(
        self, what: int | str, *, conversation: Which = None, page: int = 1, caller: str = ""
    ) -> Recalled:
        """A step by its number, or the steps that match search words."""
        session, tip = self._locate(conversation, caller)
        if not session.id:
            raise ConversationError("nothing is archived before the first reply")
        with session.lock:
            self._sessions.push(session)
            # A conversation that this process has not served is left in the store.
            branch = session.journal.branch(tip) or self._store.branch(session.id, tip)
        return recall.recall(self._store, session.id, branch, what, page)

    def answer_recall(self, arguments: Mapping[str, Any], *, caller: str = "") -> Recalled:
        """The result for an agent's call to the recall tool. A wrong call gets the reason."""
        try:
            return recall.answer(self._store, arguments, caller)
        except CarryOnError as error:
            reason = Recalled(f"Recall failed: {error}")
            reason.failed = True
            return reason

    def pin(self, text: str, *, conversation: Which = None, caller: str = "") -> None:
        """Keep these words in every view from the next one on."""
        if not text.strip():
            raise CarryOnError("a pin needs some text")
        self._steer(Pin(at=time.time(), text=text), conversation, caller)

    def unpin(self, text: str, *, conversation: Which = None, caller: str = "") -> None:
        self._steer(Pin(at=time.time(), text=text, withdrawn=True), conversation, caller)

    def approve(
        self,
        path: str | os.PathLike[str],
        reason: str = "",
        *,
        conversation: Which = None,
        caller: str = "",
    ) -> None:
        """Approve a file as it is now. If it changes, the next view says that this is stale."""
        name = self._name(path)
        version = self._objects.version(name, approved=True) if self._objects else None
        if version == MISSING:
            raise CarryOnError(f"there is no file {name} to approve in {self.settings.workspace}")
        self._steer(
            Approval(at=time.time(), path=name, version=version, reason=reason),
            conversation,
            caller,
        )

    def unapprove(
        self, path: str | os.PathLike[str], *, conversation: Which = None, caller: str = ""
    ) -> None:
        self._steer(
            Approval(at=time.time(), path=self._name(path), withdrawn=True), conversation, caller
        )

    def _name(self, path: str | os.PathLike[str]) -> str:
        return Paths(self._objects.workspace if self._objects else "").name(os.fspath(path))

    def _steer(self, entry: Steering, which: Which, caller: str) -> None:
        before_any = which is None and caller not in self._sessions.served
        if before_any and (not entry.withdrawn or caller in self._waiting):
            if entry.withdrawn:
                lineage = Lineage()
                for waiting in self._waiting.get(caller, ()):
                    lineage.add(1, waiting)
                lineage.require_standing(entry)
            self._waiting.setdefault(caller, []).append(entry)
            return
        session, step = self._locate(which, caller)
        with session.lock:
            for _ in self._sessions.attempts(session):
                # A history names its exact step. An id means the conversation as it is now.
                exact = not session.id or not (which is None or isinstance(which, str))
                place = step if exact else session.journal.newest_after(step)
                if isinstance(entry, Approval):
                    self._require_own(session)
                    self._require_comparable(session, place, entry)
                session.steer(entry, place)
            if session.journal.is_ahead and not session.steps:  # no view would commit it later
                raise StoreError(self._sessions.failure or "other writers kept committing first")

    def _require_own(self, session: Session) -> None:
        if (workspace := session.journal.conversation.workspace) != self.settings.workspace:
            raise ConversationError(f"that conversation's workspace is {workspace or 'not set'}")

    def _require_comparable(self, session: Session, step: str, approval: Approval) -> None:
        if not self._objects or approval.withdrawn:
            return
        sightings = session.lineage_at(step).ledger.sightings
        files = [each for path, each in sightings.items() if "://" not in path]
        alike = [sightings[approval.path]] if approval.path in sightings else files
        if not all(self._objects.can_compare(first.version) for first, *_ in alike):
            raise ConversationError(
                "that conversation's versions come from its own program's `versions` function: "
                f"approve {approval.path} there"
            )

    def handoff(self, conversation: Which = None, *, caller: str = "") -> str:
        """A checkpoint of a whole conversation, checked against today's files, for a new one."""
        session, step = self._locate(conversation, caller)
        with session.lock:
            self._sessions.pull(session)
            self._require_own(session)
            tip = session.journal.newest_after(step) if isinstance(conversation, str) else step
            if session.steps and session.steps[-1].hash == tip:
                messages = session.history.sources
            else:
                archived = self._store.messages(session.id, session.journal.branch(tip))
                messages = [message for step in archived for message in step]
            return self._folding.handoff(session.copy(messages))

    def store_works(self) -> bool:
        try:
            self._store.changes("")
        except StoreError:
            return False
        return True

    def wait(self) -> None:
        """Wait for the fold model's running scans. A replay does, since its agent takes no time."""
        if self._folding.scanner:
            self._folding.scanner.wait()

    @property
    def fold_usage(self) -> Usage:
        """The tokens of this `Context`'s calls to the fold model."""
        return self._sessions.fold_usage

    @property
    def fold_outcomes(self) -> dict[str, int]:
        """How many of the fold model's edits were accepted, and why others and whole scans weren't."""
        return dict(self._folding.scanner.outcomes) if self._folding.scanner else {}

    def close(self) -> None:
        if self._folding.scanner:
            self._folding.scanner.model.close()
        self._store.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _event(session: Session, fold: Fold) -> Folded:
    id = session.steps[-1].hash[:ID_LENGTH]
    return Folded(
        session.id, id, fold.through, fold.before, fold.after, len(fold.edits), fold.checkpoint
    )
