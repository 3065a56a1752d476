"""The one entry point: history in, view out."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, overload

from msgspec import structs

from carryon import recall, settings, wire
from carryon.calls.tools import Tools
from carryon.core.entries import Fold
from carryon.core.steps import ID_LENGTH
from carryon.core.usage import Usage
from carryon.errors import CarryOnError, ConversationError
from carryon.recall import Recalled
from carryon.runtime import sizes
from carryon.runtime.folding import Folding
from carryon.runtime.journal import Clock
from carryon.runtime.noticing import Noticing
from carryon.runtime.retention import Retention
from carryon.runtime.served import Folded, Served
from carryon.runtime.session import Session
from carryon.runtime.sessions import Sessions, Which
from carryon.runtime.steering import Steerer
from carryon.runtime.traffic import Traffic
from carryon.store.store import Store
from carryon.wire.refusals import Refusal
from carryon.wire.request import Request
from carryon.workspace.disk import Folder
from carryon.workspace.objects import Objects, Versions

if TYPE_CHECKING:
    from carryon.runtime.scanning import Scanner

__all__ = ["Context", "Folded", "Served"]

log = logging.getLogger("carryon")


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
        clock: Clock = time.time,
        **other: Any,
    ) -> None:
        """`model` is "provider:name" or a pydantic-ai model. `other` takes any other setting."""
        named, built = (model, None) if isinstance(model, str) else (None, model)
        self.settings = chosen = settings.load(
            workspace=workspace, budget=budget, store=store, model=named, **other
        )
        folder = Folder(Path(chosen.workspace), ignored=chosen.store) if chosen.workspace else None
        objects = Objects(folder, versions) if folder or versions else None
        tools = Tools(chosen.tools)
        self._store = Store(chosen.store)
        self._traffic = Traffic(self._store)
        self._sessions = Sessions(self._traffic, chosen.workspace, clock)
        self._steerer = Steerer(self._sessions, self._traffic, objects, chosen.workspace, clock)
        self._noticing = Noticing(objects, tools)
        self._folding = Folding(chosen, objects, tools, built, self._traffic.add_fold_usage)
        self._retention = Retention(self._store, chosen, clock)
        self._on_fold = on_fold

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
        if preview:
            return self._preview(Request(messages), fold, caller)
        return self.serve(messages, fold=fold, caller=caller).view

    async def aview(
        self, messages: Any, *, fold: bool = False, preview: bool = False, caller: str = ""
    ) -> Any:
        """`view`, without blocking the event loop."""
        return await asyncio.to_thread(
            self.view, messages, fold=fold, preview=preview, caller=caller
        )

    def serve(self, messages: Any, *, fold: bool = False, caller: str = "") -> Served:
        """`view`, with what `report` and `overflowed` need to know about it."""
        request = Request(messages)
        if not request.messages:
            return Served(request.with_messages([]))
        self._retention.sweep()
        session = self._sessions.of(request.messages, caller)  # history is the key
        with session.lock:
            session.follow(request)
            made = None
            for _ in self._traffic.attempts(session):  # the first commit wins
                session.settle(self._sessions.get(None, caller), self._steerer.waiting(caller))
                made = self._advance(session, request, fold) or made
            self._sessions.note(session, caller)
            event = _event(session, made) if made and made is session.lineage.fold else None
            served = _served(session, request, folded=event is not None)
            self._folding.scan(session, request, served.folded)
        if event:
            self._announce(event)
        return served

    def _preview(self, request: Request, fold: bool, caller: str) -> Any:
        if not request.messages:
            return request.with_messages([])
        session = self._sessions.of(request.messages, caller)
        with session.lock:
            session.follow(request)
            self._traffic.pull(session)
            with session.rehearsal():
                for entry in self._steerer.waiting(caller, take=False):
                    session.add(entry)
                self._advance(session, request, fold)
                return session.view(request)

    def _advance(self, session: Session, request: Request, force: bool) -> Fold | None:
        """Add the notice and the fold that are due. The view follows from the entries."""
        self._noticing.notice(session, request)
        if made := self._folding.fold(session, request, force):
            session.add(made)
        return made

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

    def report(
        self,
        served: Served,
        usage: Any = None,
        *,
        prompt: int = 0,
        cached: int = 0,
        output: int = 0,
    ) -> None:
        """Take in what the provider reported for a view: its response, its usage, or the counts.

        `prompt` includes `cached`.
        """
        if usage is None:
            usage = Usage(prompt, cached, output)
        used = usage if isinstance(usage, Usage) else wire.usage_of(usage)
        if served.conversation and used.prompt > 0:
            self._folding.reported(self._session_of(served), served, used)
            unfolded = round(used.prompt * served.full_tokens / max(served.view_tokens, 1))
            self._traffic.add_usage(served.conversation, structs.replace(used, unfolded=unfolded))

    def overflowed(self, served: Served, window: int | None = None) -> None:
        """The provider found a view too long, so the conversation's next ones are smaller."""
        if served.conversation:
            self._folding.overflowed(self._session_of(served), served, window)

    def unbound(self, served: Served) -> None:
        """The provider refused a view's signed thinking, so the next view is folded past all of it."""
        if served.conversation:
            self._session_of(served).lose_view()

    def refused(self, served: Served, refusal: Refusal) -> None:
        """`overflowed` or `unbound`, whichever a provider's error calls for."""
        if refusal.too_long:
            self.overflowed(served, refusal.window)
        else:
            self.unbound(served)

    def _session_of(self, served: Served) -> Session:
        return self._sessions.get(served.conversation, served.caller)

    def recall(
        self, what: int | str, *, conversation: Which = None, page: int = 1, caller: str = ""
    ) -> Recalled:
        """A step by its number, or the steps that match search words."""
        session, tip = self._sessions.locate(conversation, caller)
        if not session.id:
            raise ConversationError("nothing is archived before the first reply")
        with session.lock:
            self._traffic.push(session)
            # A conversation that this process has not served is left in the store.
            branch = session.branch(tip) or self._store.branch(session.id, tip)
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
        self._steerer.steer(self._steerer.pin(text), conversation, caller)

    def unpin(self, text: str, *, conversation: Which = None, caller: str = "") -> None:
        self._steerer.steer(self._steerer.pin(text, withdrawn=True), conversation, caller)

    def approve(
        self,
        path: str | os.PathLike[str],
        reason: str = "",
        *,
        conversation: Which = None,
        caller: str = "",
    ) -> None:
        """Approve a file as it is now. If it changes, the next view says that this is stale."""
        self._steerer.steer(self._steerer.approval(path, reason), conversation, caller)

    def unapprove(
        self, path: str | os.PathLike[str], *, conversation: Which = None, caller: str = ""
    ) -> None:
        self._steerer.steer(self._steerer.approval(path, withdrawn=True), conversation, caller)

    def handoff(self, conversation: Which = None, *, caller: str = "") -> str:
        """A checkpoint of a whole conversation, checked against today's files, for a new one."""
        session, step = self._sessions.locate(conversation, caller)
        with session.lock:
            self._traffic.pull(session)
            session.require_workspace(self.settings.workspace)
            tip = session.newest_after(step) if isinstance(conversation, str) else step
            whole = session.copy(tip, self._store)
            self._noticing.look(whole)
            return self._folding.handoff(whole)

    def store_works(self) -> bool:
        return self._traffic.store_works()

    @property
    def scanner(self) -> Scanner | None:
        """The fold model's background work, for programs that measure it."""
        return self._folding.scanner

    def wait(self) -> None:
        if self.scanner:
            self.scanner.wait()

    @property
    def fold_usage(self) -> Usage:
        return self.scanner.usage if self.scanner else Usage(calls=0)

    @property
    def fold_outcomes(self) -> dict[str, int]:
        return dict(self.scanner.outcomes) if self.scanner else {}

    def close(self) -> None:
        if self.scanner:
            self.scanner.model.close()
        self._store.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _served(session: Session, request: Request, folded: bool) -> Served:
    fixed = session.fixed_tokens()
    return Served(
        view=session.view(request),
        changed=bool(session.lineage.fold or session.lineage.notices),
        folded=folded,
        conversation=session.id,
        caller=session.conversation.caller,
        full_tokens=fixed + sizes.of_history(session),
        view_tokens=fixed + sizes.of_view(session),
        step=len(session.steps),
    )


def _event(session: Session, fold: Fold) -> Folded:
    id = session.steps[-1].hash[:ID_LENGTH]
    return Folded(
        session.id, id, fold.through, fold.before, fold.after, len(fold.edits), fold.checkpoint
    )
