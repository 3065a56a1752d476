"""Reading a stored conversation with no `Context`, as the commands do."""

import time
from functools import partial

from msgspec import structs

from carryon.runtime.session import Session
from carryon.store.store import Conversation, Store


def _pulled(store: Store, conversation: Conversation) -> Session:
    unread = structs.replace(conversation, revision=0)
    session = Session(unread, time.time, partial(store.messages, conversation.id))
    session.pull(store)
    return session


def newest_step(store: Store, conversation: Conversation) -> str:
    """The hash of the step that was last served, or of the reply that closed its turn."""
    return _pulled(store, conversation).answered(conversation.tip)


def stored_session(store: Store, conversation: Conversation, tip: str) -> Session:
    """One branch of a conversation as the store has it, to read from."""
    session = _pulled(store, conversation)
    return session.copy(session.answered(tip))
