"""Which conversation a history belongs to. History is the key, and the surest evidence comes first.

1. The caller's name for it.
2. A call id that a provider drew at random, which outlasts whatever a client does to the text.
3. The client's session id, with a head that it has sent before or a summary of its last history.
4. Its hashes. Anyone may open with the same words and get the same reply, so a short history with
   no such call only continues a conversation whose newest step it holds. Else it is a new one.
"""

import secrets
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from carryon.core.identity import Sender, alias, call_key, proof_in, root_of, summary_in
from carryon.core.messages import Message
from carryon.core.steps import CONVERSATION_ID_LENGTH, Step, conversation_id
from carryon.runtime.openings import keys_of
from carryon.runtime.session import Session
from carryon.runtime.traffic import Traffic
from carryon.store.openings import Opening
from carryon.wire.history import History

FIRST_READ, FURTHER_READ = 8, 4  # messages, and the factor by which each further read is longer
MOST_KEYS = 2_000  # looked up at once


class Found(NamedTuple):
    id: str  # empty before the first reply
    is_certain: bool = True  # else a twin may get there first
    is_new: bool = False
    parent: str = ""  # for a new one: the conversation that it is a rewind of


def read_opening(messages: Sequence[Any], root: str) -> History:
    """A history, read only as far as it takes to tell its conversation."""
    history, count = History(root), FIRST_READ
    history.update(messages[:count])
    while count < len(messages) and not proof_in(history.steps[:-1]):
        count *= FURTHER_READ
        history.update(messages[:count])
    return history


def head_alias(head: Sequence[Step], sender: Sender) -> str:
    """The key of a head within a client's session, or else within a run."""
    thread = sender.client.session or sender.client.run
    return alias(sender.caller, "head", thread, head[-1].hash) if thread and head else ""


def run_alias(sender: Sender) -> str:
    """The key of the main conversations of a `carryon run`."""
    client = sender.client
    return alias(sender.caller, "run", client.run) if client.run and not client.is_helper else ""


def _first_id(history: History) -> str:
    """The id of the first conversation that opens so: the hash of its head and its first reply."""
    reply: list[Message] = []
    for message in history.messages[history.head_end :]:
        if message.role != "agent":
            break
        reply.append(message)
    return conversation_id(history.root, history.messages[: history.head_end] + reply)


def random_id() -> str:
    return secrets.token_hex(CONVERSATION_ID_LENGTH // 2)


class Finder:
    def __init__(
        self, traffic: Traffic, workspace: str, held: Callable[[], Iterable[Session]]
    ) -> None:
        self._traffic, self._workspace, self._held = traffic, workspace, held

    def _unstored(self, caller: str) -> list[Session]:
        """The sessions that know more than the store can tell now."""
        root, is_down = root_of(caller, self._workspace), bool(self._traffic.failure)
        return [each for each in self._held() if (is_down or each.is_ahead) and each.root == root]

    def known(self, history: History, messages: Sequence[Any], sender: Sender) -> str | None:
        """The conversation that a call id, a long enough history or a client's session proves."""
        caller, proof = sender.caller, proof_in(history.steps)
        if proof and not call_key(proof):
            if found := self._with_step(proof, caller):
                return found[0]
            history.update(messages)  # a trimmed history may have its calls further on
        keys = [key for key in map(call_key, history.steps) if key][:MOST_KEYS]
        return self._with_call(keys, caller) or self._of_client(history, sender)

    def _with_call(self, keys: list[str], caller: str) -> str | None:
        if not keys:
            return None
        stored = self._traffic.attempt(lambda store: store.with_call(keys, caller, self._workspace))
        return stored or next(
            (s.id for s in self._unstored(caller) if any(map(s.holds, keys))), None
        )

    def _with_step(self, step: Step, caller: str) -> list[str]:
        stored = self._traffic.attempt(lambda store: store.with_steps([step.hash])) or []
        held = [session.id for session in self._unstored(caller) if session.holds(step.hash)]
        return list(dict.fromkeys([*stored, *held]))

    def _of_client(self, history: History, sender: Sender) -> str | None:
        keys = [head_alias(history.steps[: history.head], sender)]
        is_compacted = any(map(summary_in, history.steps[: history.head + 1]))
        if is_compacted and sender.client.session:
            keys.append(alias(sender.caller, "session", sender.client.session))
        elif is_compacted:  # Gemini CLI names no session, so it is the run's latest conversation
            keys.append(run_alias(sender))
        for key in filter(None, keys):
            scope = {"caller": sender.caller, "workspace": self._workspace, "name": ""}
            stored = self._traffic.attempt(lambda store: store.aliased(key, **scope))  # noqa: B023
            # A preview tells which conversation a run is in, and stores nothing.
            sessions = self._held() if key == run_alias(sender) else self._unstored(sender.caller)
            held = [session.id for session in sessions if session.holds(key)]
            if found := [*(conversation.id for conversation in stored or ()), *held]:
                return found[0]
        return None

    def holding(self, history: History, caller: str) -> list[str]:
        """The conversations that hold all of a history already."""
        return self._with_step(history.steps[-1], caller)

    def by_hashes(
        self,
        history: History,
        sender: Sender,
        opening_of: Callable[[list[str]], Opening | None],
    ) -> Found:
        """For a history with a reply, of which nothing proves whose it is."""
        steps, head = history.steps, history.head
        hashes = [hash for step in steps[head:] for hash in (*step.marks, step.hash)]
        replies = [step for step in steps if step.role == "agent"]
        opening = opening_of(keys_of(steps[:head], sender)) if len(replies) == 1 else None
        ends = self._traffic.attempt(lambda store: store.ending_at(hashes[:MOST_KEYS])) or []
        candidates = [(each.tip, each.updated, each.id) for each in ends]
        for session in self._unstored(sender.caller):
            candidates.append((session.tip, session.conversation.updated, session.id))
        # A head that was served after a conversation's last step is another run's.
        opened = opening.at if opening and opening.views else -1.0
        continued = [
            (hashes.index(tip), updated, id)
            for tip, updated, id in candidates
            if tip in hashes and updated >= opened
        ]
        if continued:
            return Found(max(continued)[-1], is_certain=False)
        parent = "" if opening else self._rewound(steps[head:])
        return Found(self._free_id(history), is_certain=False, is_new=True, parent=parent)

    def _rewound(self, steps: Sequence[Step]) -> str:
        """The conversation that shares the most with these steps, if that is more than a greeting."""
        is_greeting = not (steps[0].calls or steps[0].signed)
        hashes = [hash for step in steps[is_greeting:] for hash in (*step.marks, step.hash)]
        sharing = self._traffic.attempt(lambda store: store.with_steps(hashes[:MOST_KEYS]))
        return sharing[0] if sharing else ""

    def _free_id(self, history: History) -> str:
        """Replicas agree on the first one, and so does a restart while the store is down."""
        id = _first_id(history)
        is_held = any(session.id == id and session.tip for session in self._held())
        is_stored = self._traffic.attempt(lambda store: store.conversations(id=id))
        is_taken = is_stored or (is_held and (is_stored is None or self._traffic.failure))
        return random_id() if is_taken else id
