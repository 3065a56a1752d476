"""`/carryon`, as the user types it inside an agent."""

import shlex
from collections.abc import Callable
from contextlib import closing
from io import StringIO

from carryon import recall
from carryon.context import Context
from carryon.core.text import counted, one_line
from carryon.errors import CarryOnError, ConversationError
from carryon.plugins.threads import Thread, status_line
from carryon.runtime.overview import overview, present_view
from carryon.runtime.visiting import Which
from carryon.store.store import Conversation, Store

HELP = """\
/carryon                        the size, saving, pins and approvals
/carryon view                   what the model is sent
/carryon fold                   fold before the next call
/carryon pin TEXT               keep these words in this conversation
/carryon rule TEXT              keep them in every conversation of this project
/carryon unpin TEXT             withdraw a pin or a rule
/carryon approve FILE [REASON]  approve a file as it is now
/carryon unapprove FILE         withdraw an approval"""
TOO_SOON = "CarryOn has seen no reply in this session yet."


def _read[T](
    context: Context, thread: Thread, reader: Callable[[Store, Conversation, str], T]
) -> T:
    store = Store(context.settings.store)
    with closing(store.database):
        return reader(store, *recall.locate(store, thread.served.conversation))


def _status(context: Context, thread: Thread) -> str:
    if not thread.served.conversation:
        return f"{TOO_SOON}\n{HELP}"
    seen = _read(context, thread, overview)
    counts = f"{counted(seen.steps, 'step')}, {counted(len(seen.folds), 'fold')}"
    lines = [status_line(thread.served), f"Conversation {seen.conversation.id}: {counts}."]
    if (used := seen.fold_usage).calls:
        read = f"read {used.prompt:,} tokens ({used.cached:,} from the cache)"
        lines.append(
            f"{counted(used.calls, 'call')} for its folds {read} and wrote {used.output:,}."
        )
    lines += [f"Pinned: {one_line(text)}" for text in seen.pins]
    return "\n".join([*lines, *seen.approvals, *seen.stale, "/carryon help lists the commands."])


def _view(context: Context, thread: Thread) -> str:
    return _read(context, thread, present_view) if thread.served.conversation else TOO_SOON


def _file_and_reason(words: str) -> tuple[str, str]:
    """A name with spaces is in quotes. The reason is prose, so its own quotes mean nothing."""
    unread = StringIO(words)
    reader = shlex.shlex(unread, posix=True)
    reader.whitespace_split, reader.commenters, reader.escape = True, "", ""
    try:
        path = reader.get_token() or ""
    except ValueError:
        raise CarryOnError("the file's name has a quote that is never closed") from None
    return path.removeprefix("@"), unread.read().strip()


def _steer(context: Context, verb: str, words: str, conversation: Which) -> str:
    if verb == "rule":
        context.pin(words, project=True)
        return "Every conversation of this project gets that rule."
    if verb == "pin":
        if not conversation:
            return f"{TOO_SOON} /carryon rule keeps words for the whole project."
        context.pin(words, conversation=conversation)
        return "Pinned in this conversation."
    if verb == "unpin":
        try:
            context.unpin(words, project=True)
        except ConversationError:
            context.unpin(words, conversation=conversation)
        return "Withdrawn."
    path, reason = _file_and_reason(words)
    if verb == "unapprove":
        context.unapprove(path, conversation=conversation)
        return f"{path} is no longer approved."
    context.approve(path, reason, conversation=conversation)
    return f"{path} is approved as it is now."


def run(context: Context, thread: Thread, typed: str) -> str:
    """What the command prints. A wrong one gets the reason."""
    verb, words = [*typed.strip().split(maxsplit=1), "", ""][:2]
    try:
        match verb:
            case "" | "status":
                return _status(context, thread)
            case "view":
                return _view(context, thread)
            case "fold":
                thread.must_fold = True
                return "CarryOn folds before the next call, if that makes the context smaller."
            case "pin" | "rule" | "unpin" | "approve" | "unapprove" if words:
                return _steer(context, verb, words, thread.served.conversation or None)
    except CarryOnError as error:
        return f"Nothing was changed: {error}"
    return HELP
