"""What a request's headers say about its conversation."""

from collections.abc import Mapping

from carryon.core.identity import Client, Sender

NAME = "CarryOn-Conversation"
# The first of these that a request has is its client's id for a session.
_SESSIONS = (
    "X-Claude-Code-Session-Id",
    "Thread-Id",  # Codex's; its sub-agents have their own, and share the next
    "Session-Id",
    "X-Opencode-Session",
    "X-Session-Affinity",
)
_CLAUDE_HELPER = "X-Claude-Code-Agent-Id"  # Claude Code's sub-agents share their parent's session
_HELPERS = (_CLAUDE_HELPER, "X-Codex-Parent-Thread-Id", "X-Parent-Session-Id")


def _text(headers: Mapping[str, str], name: str) -> str:
    """A header may hold bytes that are not text, and no store would take those."""
    return headers.get(name, "").encode(errors="replace").decode()


def sender_of(headers: Mapping[str, str], caller: str, run: str, model: str) -> Sender:
    session = next(filter(None, (_text(headers, name) for name in _SESSIONS)), "")
    is_helper = any(name in headers for name in _HELPERS)
    client = Client(session + _text(headers, _CLAUDE_HELPER), is_helper, run, model)
    return Sender(caller, _text(headers, NAME), client)
