"""The one entry point: history in, view out."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack, overload

from msgspec import structs

from carryon import recall, settings, wire
from carryon.calls.tools import Tools
from carryon.core.entries import Fold
from carryon.core.identity import Client, Sender
from carryon.core.usage import Usage
from carryon.errors import CarryOnError
from carryon.recall import Recalled
from carryon.runtime.asides import Asides
from carryon.runtime.folding import Folding
from carryon.runtime.handing import Handing
from carryon.runtime.journal import Clock
from carryon.runtime.noticing import Noticing
from carryon.runtime.projects import Projects
from carryon.runtime.remembering import Remembering
from carryon.runtime.retention import Retention
from carryon.runtime.served import Folded, Served, folded_by, served_by
from carryon.runtime.session import Session
from carryon.runtime.sessions import Sessions, is_side_call
from carryon.runtime.steering import Steerer
from carryon.runtime.traffic import Traffic
from carryon.runtime.visiting import Visits, Which
from carryon.store.projects import Project
from carryon.store.store import Conversation, Store
from carryon.wire.asking import with_instruction
from carryon.wire.closing import closing_text
from carryon.wire.refusals import Refusal
from carryon.wire.request import Request
from carryon.workspace.disk import Folder
from carryon.workspace.objects import Objects, Versions

if TYPE_CHECKING:
    from carryon.runtime.scanning import Scanner

__all__ = ["Context", "Folded", "Served"]

UNKNOWN = Client()

log = logging.getLogger("carryon")


class Options(TypedDict, total=False):
    fold: bool
    preview: bool
    caller: str
    name: str
    client: Client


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
        """`model` is "agent", "provider:name" or a pydantic-ai model. `other` takes any setting."""
        named, built = (model, None) if isinstance(model, str) else (None, model)
        self.settings = chosen = settings.load(
            workspace=workspace, budget=budget, store=store, model=named, **other
        )
        folder = Folder(Path(chosen.workspace), ignored=chosen.store) if chosen.workspace else None
        objects = Objects(folder, versions) if folder or versions else None
        tools = Tools(chosen.tools)
        self._store = Store(chosen.store)
        self._traffic = traffic = Traffic(self._store)
        self._sessions = Sessions(traffic, chosen.workspace, clock)
        self._visits = Visits(self._sessions, traffic)
        self._projects = Projects(traffic, objects, chosen.workspace)
        self._steerer = Steerer(self._sessions, traffic, self._projects, objects, clock)
        self._noticing = Noticing(objects, tools, self._projects)
        self._folding = Folding(chosen, objects, tools, built, traffic.add_fold_usage)
        self._handing = Handing(self._noticing, self._folding)
        self._remembering = Remembering(self._projects, self._steerer)
        self._retention = Retention(self._store, chosen, clock)
        self._on_fold = on_fold
        self._asides = Asides()

    @overload
    def view(self, messages: Mapping[str, Any], **options: Unpack[Options]) -> dict[str, Any]: ...
    @overload
    def view(self, messages: Sequence[Any], **options: Unpack[Options]) -> list[Any]: ...
    def view(
        self,
        messages: Any,
        *,
        fold: bool = False,
        preview: bool = False,
        caller: str = "",
        name: str = "",
        client: Client = UNKNOWN,
    ) -> Any:
        """What to send the model in place of a message list or a whole request.

        `fold` folds now, whatever the budget. `preview` gives the view that would be served, and
        stores nothing. Different callers can't reach each other's conversations. With a `name`,
        the history belongs to the conversation of that name, whatever it holds.
        """
        if preview:
            return self._preview(
                Request(messages, client.model), fold, Sender(caller, name, client)
            )
        return self.serve(messages, fold=fold, caller=caller, name=name, client=client).view

    async def aview(self, messages: Any, **options: Unpack[Options]) -> Any:
        """`view`, without blocking the event loop."""
        return await asyncio.to_thread(self.view, messages, **options)

    def serve(
        self,
        messages: Any,
        *,
        fold: bool = False,
        caller: str = "",
        name: str = "",
        client: Client = UNKNOWN,
    ) -> Served:
        """`view`, with what `report` and `overflowed` need to know about it."""
        request, made = Request(messages, client.model), []
        if not request.messages:
            return Served(request.with_messages([]))
        self._retention.start_if_due()

        def advance(session: Session) -> None:
            made.append(self._advance(session, request, fold))

        with self._visits.visit(request, Sender(caller, name, client), advance) as session:
            # Where another replica's fold was committed first, that one is served.
            own = next((each for each in made if each and each is session.lineage.fold), None)
            wants_brief = self._folding.prepare(session, request, folded=own is not None)
            served = served_by(session, request, own is not None, wants_brief)
            event = folded_by(session, own) if own else None
        if self.is_personal and not client.is_helper and (session.id or not is_side_call(request)):
            self._remembering.hear(session)
        if event:
            self._announce(event)
        return served

    def _preview(self, request: Request, fold: bool, sender: Sender) -> Any:
        if not request.messages:
            return request.with_messages([])
        with self._visits.rehearsal(request, sender) as session:
            self._advance(session, request, fold)
            return session.view(request)

    def _advance(self, session: Session, request: Request, force: bool) -> Fold | None:
        """Add the entries that are due. The view follows from them."""
        session.add_all(self._steerer.waiting(session))
        self._noticing.notice(session, request)
        made = None
        if bridge := self._handing.bridge(session, request, self._sessions.is_resumed(session)):
            session.add(bridge)
        elif made := self._folding.fold(session, request, force):
            session.add(made)
        self._noticing.answer_stubs(session, request)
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
        self.replied(served, closing_text(usage))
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

    def replied(self, served: Served, text: str) -> None:
        """Archive a reply that makes no call. If the run ends with it, no history will hold it."""
        if served.conversation and text:
            session = self._session_of(served)
            with session.lock:
                for _ in self._traffic.attempts(session):
                    session.close_with(served.tip, text)

    def brief(self, served: Served, send: Callable[[Any], Any]) -> None:
        """Under `model="agent"`, call this after each model call. It returns at once.

        Shortly before a fold, `send` is given that call's view with one instruction added, on a
        thread or, if it is async, as a task. It makes the same call, and returns the response, or
        a pair of its text and usage.
        """
        if served.wants_brief and (instruction := self.instruction(served)):
            request = with_instruction(served.view, instruction)

            def take(reply: Any) -> None:
                self.briefed(served, *reply if type(reply) is tuple else (reply,))

            self._asides.start(partial(send, request), take)

    def instruction(self, served: Served) -> str:
        """What to add to a view, to ask for a brief. Nothing, if one was asked for already."""
        if not (self._folding.briefing and served.conversation):
            return ""
        session = self._session_of(served)
        with session.lock:
            return self._folding.briefing.instruction(session, served.step, served.tip)

    def briefed(self, served: Served, reply: Any, usage: Any = None) -> None:
        """Take in the answer to `instruction`: a response or its text, or None if the call failed."""
        if self._folding.briefing:
            text = reply if isinstance(reply, str) else closing_text(reply)
            session = self._session_of(served)
            with session.lock:
                self._folding.briefing.take(
                    session, served.tip, text, wire.usage_of(usage or reply)
                )

    def _session_of(self, served: Served) -> Session:
        return self._sessions.get(served.conversation, Sender(served.caller, served.name))

    def recall(
        self,
        what: int | str,
        *,
        conversation: Which = None,
        page: int = 1,
        project: bool | None = None,
        caller: str = "",
        name: str = "",
    ) -> Recalled:
        """A step by its number, or the steps that match search words.

        `project` searches all of the workspace's conversations. It is the default under the setting
        `personal`, where no conversation is named.
        """
        if project is None:
            project = self.is_personal and conversation is None and not name
        if project and recall.step_number(what) is None:
            own = Project(caller, self.settings.workspace)
            return recall.search_project(self._store, own, str(what), page)
        place = self._visits.locate(conversation, Sender(caller, name), to_read=True)
        id, branch = self._visits.branch_at(place)
        return recall.recall(self._store, id, branch, what, page)

    @property
    def is_personal(self) -> bool:
        """Whether the agent may search the project, and record rules and approvals in it."""
        return self.settings.personal and bool(self.settings.workspace)

    def answer_recall(self, arguments: Mapping[str, Any], *, caller: str = "") -> Recalled:
        """The result for an agent's call to the recall tool. A wrong call gets the reason."""
        searchable = self.settings.workspace if self.is_personal else ""
        try:
            return recall.answer(self._store, arguments, caller, searchable)
        except CarryOnError as error:
            return Recalled.failure(f"Recall failed: {error}")

    def answer_remember(self, arguments: Mapping[str, Any], *, caller: str = "") -> Recalled:
        """The result for an agent's call to the remember tool. A wrong call gets the reason."""
        try:
            if not self.is_personal:
                raise CarryOnError("it needs a workspace and the setting `personal`")
            return Recalled(self._remembering.answer(arguments, caller))
        except CarryOnError as error:
            return Recalled.failure(f"Nothing was recorded: {error}")

    def pin(
        self,
        text: str,
        *,
        project: bool = False,
        conversation: Which = None,
        caller: str = "",
        name: str = "",
    ) -> None:
        """Keep these words in every view from the next one on: with `project`, of every conversation."""
        self._steerer.pin(text, False, project, conversation, Sender(caller, name))

    def unpin(
        self,
        text: str,
        *,
        project: bool = False,
        conversation: Which = None,
        caller: str = "",
        name: str = "",
    ) -> None:
        self._steerer.pin(text, True, project, conversation, Sender(caller, name))

    def approve(
        self,
        path: str | os.PathLike[str],
        reason: str = "",
        *,
        project: bool = True,
        conversation: Which = None,
        caller: str = "",
        name: str = "",
    ) -> None:
        """Approve a file as it is now. If it changes, the next view says that this is stale."""
        self._steerer.approve(path, reason, project, conversation, Sender(caller, name))

    def unapprove(
        self,
        path: str | os.PathLike[str],
        *,
        conversation: Which = None,
        caller: str = "",
        name: str = "",
    ) -> None:
        self._steerer.unapprove(path, conversation, Sender(caller, name))

    def strike(
        self, what: int | str, *, conversation: Which = None, caller: str = "", name: str = ""
    ) -> str:
        """Undo a project's entry by its number, or strike out a record by its key. Says what it was."""
        if isinstance(what, int):
            return self._projects.undo(caller, what)
        return self._steerer.strike(what, conversation, Sender(caller, name))

    def handoff(self, conversation: Which = None, *, caller: str = "", name: str = "") -> str:
        """A checkpoint of a whole conversation, checked against today's files, for a new one."""
        place = self._visits.locate(conversation, Sender(caller, name))
        with self._visits.at_end(place) as (session, tip):
            session.require_workspace(self.settings.workspace)
            return self._handing.handoff(session, tip)

    def resume(self, conversation: Which = None, *, caller: str = "") -> Conversation:
        """Let the next new history continue this conversation, starting from its handoff."""
        with self._visits.at_end(self._visits.locate(conversation, Sender(caller))) as (session, _):
            self._sessions.resume(session)
            return session.conversation

    def store_works(self) -> bool:
        return self._traffic.store_works()

    @property
    def scanner(self) -> Scanner | None:
        """The fold model's background work, for programs that measure it."""
        return self._folding.scanner

    def close(self) -> None:
        self._asides.close()
        self._retention.finish()
        if self.scanner:
            self.scanner.model.close()
        self._store.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
