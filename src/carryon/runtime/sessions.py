"""The conversations that one `Context` has in memory, and which of them a request is for."""

import threading
from collections import OrderedDict
from functools import partial
from itertools import islice

from carryon.core.identity import Sender, alias, named_id, root_of
from carryon.errors import ConversationError
from carryon.runtime.finding import Finder, Found, head_alias, random_id, read_opening, run_alias
from carryon.runtime.journal import Clock
from carryon.runtime.openings import Openings, keys_of
from carryon.runtime.session import Session
from carryon.runtime.traffic import Traffic
from carryon.store.store import Conversation
from carryon.wire.history import History
from carryon.wire.request import Request

# Beyond either of these, idle sessions are dropped, and rebuilt if they go on. Images are counted
# apart, or one long run on a screen and any other conversation would drop each other at every call.
MOST_BYTES = 400_000_000
MOST_MEDIA_BYTES = 2**31
LEAST_WEIGHT = 100_000
MOST_CALLERS = 10_000  # whose latest conversations are remembered
RECENT = 3  # conversations that are remembered of each caller
MOST_TRIED = 256  # sessions that a history is compared with, before it is read


def is_side_call(request: Request) -> bool:
    """Whether a client only asks for a title or the like. Such a request offers no tools."""
    return bool(request.fields) and not request.offers_tools


class Sessions:
    def __init__(self, traffic: Traffic, workspace: str, clock: Clock) -> None:
        self._traffic, self._workspace, self._clock = traffic, workspace, clock
        self.openings = Openings(traffic, workspace, clock)
        self._finder = Finder(traffic, workspace, self._held)
        # For each caller, the ids of a few conversations. One with no reply yet has an empty id,
        # under its opening's key.
        self._served: OrderedDict[str, dict[str, str]] = OrderedDict()
        self._sessions: OrderedDict[str, Session] = OrderedDict()
        self._weights: dict[str, int] = {}
        self._media_bytes: dict[str, int] = {}
        self._resuming: dict[str, str] = {}  # by caller, what its next new history continues
        self._lock = threading.Lock()

    def _held(self, most: int | None = None) -> list[Session]:
        """The most lately used first."""
        with self._lock:
            return list(islice(reversed(self._sessions.values()), most))

    def served(self, caller: str) -> dict[str, str]:
        with self._lock:
            return dict(self._served.get(caller, {}))

    def _make(self, id: str, sender: Sender, history: History | None = None) -> Session:
        now, helps = self._clock(), sender.client.is_helper
        new = Conversation(
            id, sender.caller, self._workspace, "", now, 0, 0, "", sender.name, helps
        )
        return Session(new, self._clock, partial(self._traffic.archived, id), history)

    def get(self, id: str, sender: Sender, history: History | None = None) -> Session:
        """`history` is what has been read already, for a session that has to be made."""
        with self._lock:
            if id not in self._sessions:
                self._sessions[id] = self._make(id, sender, history)
                self._weights[id] = LEAST_WEIGHT
                self._evict()
            self._sessions.move_to_end(id)
            return self._sessions[id]

    def stored(self, id: str, caller: str) -> Session:
        """The session of a conversation that is known by its id alone."""
        if id in self._sessions:
            return self.get(id, Sender(caller))
        found = self._traffic.attempt(lambda store: store.conversations(id=id))
        return self.get(id, Sender(caller, found[0].name if found else ""))

    def named(self, sender: Sender) -> Session:
        return self.get(named_id(root_of(sender.caller, self._workspace, sender.name)), sender)

    def drop(self, session: Session) -> None:
        with self._lock:
            if self._sessions.get(session.id) is session:
                self._remove(session.id)

    def _remove(self, id: str) -> None:
        del self._sessions[id], self._weights[id]
        self._media_bytes.pop(id, None)

    def resume(self, session: Session) -> None:
        stored = session.conversation
        session.require_workspace(self._workspace)
        if not session.id:
            raise ConversationError("there is nothing to continue before the first reply")
        if stored.name:
            raise ConversationError(f"that conversation goes on under its name, {stored.name!r}")
        self._resuming[stored.caller] = stored.id

    def of(
        self, request: Request, sender: Sender, is_served: bool, afresh: bool = False
    ) -> tuple[Session, Found]:
        """The session of a history. Before the first reply, that is one for this request alone.

        A history that is not being served may be the start of a conversation that has gone on.
        """
        if sender.name:
            session = self.named(sender)
            return session, Found(session.id)
        messages, caller = request.messages, sender.caller
        root = root_of(caller, self._workspace)
        for recent in self._held(MOST_TRIED):
            if recent.root == root and recent.opens(messages):
                return self.get(recent.id, sender), Found(recent.id)
        history = read_opening(messages, root)
        found = (
            Found(random_id(), is_new=True)
            if afresh
            else self._find(history, request, sender, is_served)
        )
        if not found.id:
            return self._make("", sender, history), found
        return self.get(found.id, sender, history), found

    def _find(self, history: History, request: Request, sender: Sender, is_served: bool) -> Found:
        has_reply = history.head < len(history.steps)
        if id := self._finder.known(history, request.messages, sender):
            return Found(id)
        if id := self._resumed(request, sender, has_reply):
            return Found(id)
        if not has_reply:
            return Found("")
        holding = [] if is_served else self._finder.holding(history, sender.caller)
        if len(holding) == 1:
            return Found(holding[0])
        return self._finder.by_hashes(history, sender, self.openings.read)

    def _resumed(self, request: Request, sender: Sender, has_reply: bool) -> str | None:
        is_main = not sender.client.is_helper and (has_reply or not is_side_call(request))
        return self._resuming.get(sender.caller) if is_main else None

    def is_resumed(self, session: Session) -> bool:
        return self._resuming.get(session.conversation.caller) == session.id

    def prepare(self, session: Session, found: Found, sender: Sender, take: bool) -> None:
        """Give a conversation that is not stored yet the entries that were made before it was."""
        if not session.id or session.tip or not (session.sent_head or sender.name):
            return
        if found.parent:
            parent = self.get(found.parent, sender)
            with parent.lock:
                self._traffic.pull(parent)
                session.inherit(parent.entries_along(session.sent))
            return
        head = session.sent_head
        keys = [session.root] if sender.name else keys_of(head, sender)
        with self.openings.lock:
            if opening := self.openings.read(keys):
                step = session.sent[-1] if sender.name else head[-1]
                session.inherit({step.hash: list(opening.entries)})
                if take:
                    self.openings.answered(keys, opening)

    def introduce(self, session: Session, sender: Sender) -> None:
        """Let a conversation be found by its client's session and by its run."""
        client, caller = sender.client, sender.caller
        head = head_alias(session.sent_head, sender)
        if head and (client.session or session.continues):  # in a run, many threads may open alike
            session.know_as(head)
        if client.session:
            session.know_as(alias(caller, "session", client.session))
        if run := run_alias(sender):
            session.know_as(run)

    def note(self, session: Session, found: Found, sender: Sender) -> None:
        """Remember that a conversation was served, and keep memory bounded."""
        caller = sender.caller
        is_first = found.is_new or not session.id or bool(session.continues)
        keys = keys_of(session.sent_head, sender) if is_first else []
        with self._lock:
            if session.id and not sender.client.is_helper:
                self._resuming.pop(caller, None)
            served = self._served.setdefault(caller, {})
            self._served.move_to_end(caller)
            for key in (*keys, found.parent):
                served.pop(key, None)
            served[session.id or keys[-1]] = session.id
            while len(served) > RECENT:
                del served[next(iter(served))]
            if len(self._served) > MOST_CALLERS:
                self._served.popitem(last=False)
            if session.id in self._sessions:
                self._weights[session.id] = max(session.weight, LEAST_WEIGHT)
                self._media_bytes[session.id] = session.media_bytes
            self._evict()

    def _is_full(self) -> bool:
        text, media = sum(self._weights.values()), sum(self._media_bytes.values())
        return text > MOST_BYTES or media > MOST_MEDIA_BYTES

    def _evict(self) -> None:
        while self._is_full() and len(self._sessions) > 1:
            # Those that the store can give back go first, the least lately used among them.
            idle = min(list(self._sessions.values())[:-1], key=lambda session: session.is_ahead)
            self._remove(idle.id)

    def only(self, caller: str) -> tuple[str, str]:
        """The one conversation that was served here, or else stored: its key, and its id."""
        served = list(self.served(caller).items())
        if not served:
            stored = self._traffic.store.conversations(caller=caller, workspace=self._workspace)
            served = [(conversation.id, conversation.id) for conversation in stored]
        if len(served) != 1:
            count = "more than one conversation" if served else "no conversation yet"
            raise ConversationError(
                f"there is {count}: pass name=, or conversation= with a history or a checkpoint id"
            )
        return served[0]
