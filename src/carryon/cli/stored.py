"""The commands that look into stored conversations, and steer them."""

import base64
import mimetypes
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from carryon import settings
from carryon.cli.options import AsJson, ConversationId, Html, StorePath, Withdraw
from carryon.cli.printing import complain, moment, say, say_json, say_table
from carryon.core.text import counted
from carryon.errors import CarryOnError, ConversationError, StoreError, needing
from carryon.measure.report import tables

if TYPE_CHECKING:
    from carryon.context import Context
    from carryon.core.messages import Media
    from carryon.runtime.overview import Overview
    from carryon.store.store import Conversation, Store

_UNITS = {"m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
NO_MODEL: dict[str, Any] = {"model": "", "preset": "default"}  # for commands that serve no agent
MOST_ROWS = 40


def exists(store: str) -> bool:
    """Whether a store can be opened without making a new file."""
    return "://" in store or Path(store).exists()


def _store(location: str | None) -> Store:
    from carryon.store.store import Store

    chosen = settings.load(store=location).store
    if location and not exists(chosen):
        raise StoreError(f"there is no store at {chosen}")
    return Store(chosen)


def _select(store: Store, id: str | None) -> tuple[Conversation, str]:
    from carryon.recall import locate

    if id:
        return locate(store, id)
    everywhere = store.conversations()
    here = [c for c in everywhere if c.workspace and Path.cwd().is_relative_to(c.workspace)]
    candidates = here or everywhere
    if len(candidates) == 1:
        return candidates[0], candidates[0].tip
    if not candidates:
        raise ConversationError(f"the store {store.database.name} has no conversations")
    latest = "".join(f"\n  {c.id}  {moment(c.updated)}  {c.title}" for c in candidates[:5])
    raise ConversationError(
        f"choose one of {len(candidates)} conversations with --conversation. The latest:{latest}"
    )


@contextmanager
def opened(
    store: str | None, id: str | None, budget: int | None = None
) -> Iterator[tuple[Context, Conversation, str]]:
    """A `Context` on a stored conversation's own workspace."""
    from carryon.context import Context

    found, _ = _select(_store(store), id)
    with Context(found.workspace, store=store, budget=budget, **NO_MODEL) as context:
        yield context, found, id or found.id


def _say_conversations(conversations: list[Conversation]) -> None:
    rows = ((c.id, moment(c.updated), c.workspace, c.title) for c in conversations)
    say_table(("conversation", "last used", "workspace", "opening"), rows)


def _say_overview(view: Overview, fold: int | None, everything: bool) -> None:
    carriers = view.carriers
    if fold:
        if fold > len(view.folds):
            raise ConversationError(
                f"there is no fold {fold}; the conversation has {len(view.folds)}"
            )
        chosen = view.folds[fold - 1]
        changes = dict.fromkeys(chosen.added, "added") | dict.fromkeys(chosen.updated, "updated")
        say_table(
            ("change", "kind", "carrier, as it is now"),
            ((changes[c.key], c.kind, c.summary) for c in carriers if c.key in changes),
        )
        say(f"\n{chosen.text}")
        return
    say(f"{view.conversation.id}: {view.conversation.title}")
    say("\n".join(tables.about_conversation(view)))
    if view.folds:
        say()
        say_table(*tables.folds(view.folds, moment))
        say()
        shown = carriers if everything else carriers[:MOST_ROWS]
        say_table(*tables.carriers(shown))
        if len(shown) < len(carriers):
            say(f"{len(carriers) - len(shown)} older carriers; --all lists them.")


def show(
    conversation: Annotated[
        str | None, typer.Argument(help="A conversation's or a checkpoint's id.")
    ] = None,
    fold: Annotated[
        int | None, typer.Option(min=1, help="What this fold changed, and its checkpoint.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="List every carrier.")] = False,
    store: StorePath = None,
    html: Html = None,
    as_json: AsJson = False,
) -> None:
    """List the stored conversations, or show one's carriers and folds."""
    from carryon.runtime.overview import overview

    kept = _store(store)
    if conversation or fold or html:
        found, tip = _select(kept, conversation)
        view = overview(kept, found, tip)
        if html:
            from carryon.measure.report import page, sections

            page.write(html, "show", [sections.of_conversation(kept, view, tip)])
        say_json(view) if as_json else _say_overview(view, fold, everything)
    elif as_json:
        say_json({"conversations": kept.conversations()})
    elif conversations := kept.conversations():
        _say_conversations(conversations)
    else:
        say(f"The store {kept.database.name} has no conversations.")


def recall(
    what: Annotated[list[str], typer.Argument(help="A step's number, or search words.")],
    conversation: ConversationId = None,
    page: Annotated[int, typer.Option(min=1, help="The page of a long result.")] = 1,
    search: Annotated[
        bool, typer.Option("--search", help="Take a number as a search word.")
    ] = False,
    images: Annotated[
        Path | None, typer.Option(file_okay=False, help="A folder to save the step's images in.")
    ] = None,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Print an archived step, or search the steps."""
    from carryon.recall import recall

    kept, words = _store(store), " ".join(what)
    found, tip = _select(kept, conversation)
    number = int(words) if re.fullmatch(r"\d{1,9}", words) and not search else None
    branch = kept.branch(found.id, tip)
    recalled = recall(kept, found.id, branch, words if number is None else number, page)
    if as_json:
        attached = [{"mime": image.mime, "data": image.data} for image in recalled.images]
        say_json({"text": str(recalled), "page": page, "pages": recalled.pages, "images": attached})
    else:
        say(recalled)
    if images:
        _save(recalled.images, images, f"step-{words.strip().lstrip('#')}-{page}")


def _save(images: Sequence[Media], folder: Path, stem: str) -> None:
    for number, image in enumerate(images, 1):
        if not image.mime:  # only its address is known
            continue
        path = folder / f"{stem}-{number}{mimetypes.guess_extension(image.mime) or ''}"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            path.write_bytes(base64.b64decode(image.data))
        except (OSError, ValueError) as error:
            raise CarryOnError(f"can't save {path}: {error}") from None
        complain(f"saved {path}")


def pin(
    text: Annotated[str, typer.Argument(help="The words to keep.")],
    conversation: ConversationId = None,
    withdraw: Withdraw = False,
    store: StorePath = None,
) -> None:
    """Keep some words in a conversation's view, from its next call on."""
    with opened(store, conversation) as (context, found, id):
        (context.unpin if withdraw else context.pin)(text, conversation=id, caller=found.caller)
    say(f"{'Pin withdrawn from' if withdraw else 'Pinned in'} {found.id}: {found.title}")


def approve(
    path: Annotated[str, typer.Argument(help="A file in the conversation's workspace.")],
    reason: Annotated[str, typer.Option(help="Why this version was chosen.")] = "",
    conversation: ConversationId = None,
    withdraw: Withdraw = False,
    store: StorePath = None,
) -> None:
    """Approve a file as it is now. If it changes, the agent is told."""
    with opened(store, conversation) as (context, found, id):
        if found.workspace and Path.cwd().is_relative_to(found.workspace) and "://" not in path:
            path = str(Path(path).absolute())
        if withdraw:
            context.unapprove(path, conversation=id, caller=found.caller)
        else:
            context.approve(path, reason, conversation=id, caller=found.caller)
    say(f"{'Approval withdrawn from' if withdraw else 'Approved in'} {found.id}: {found.title}")
    if not (found.workspace or withdraw):
        say(
            "The conversation has no workspace, so the approval is unverified: changes won't be noticed."
        )


def forget(
    conversations: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]...", help="Conversations' or checkpoints' ids."),
    ] = None,
    older_than: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="All that were idle for this long: 12h, 30d, 8w."),
    ] = None,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Remove conversations with all their branches, search rows and images."""
    if bool(conversations) == bool(older_than):
        raise CarryOnError("give either the conversations' ids or --older-than")
    kept = _store(store)
    if not older_than:
        named = (_select(kept, id or "?")[0] for id in conversations or ())
        chosen = list({found.id: found for found in named}.values())
    elif age := re.fullmatch(r"(\d+(?:\.\d+)?)([mhdw])", older_than):
        chosen = kept.older_than(time.time() - float(age[1]) * _UNITS[age[2]])
    else:
        raise CarryOnError(
            f"--older-than takes a number with m, h, d or w, such as 30d; got {older_than!r}"
        )
    from carryon.store import forgetting

    forgetting.forget(kept.database, [conversation.id for conversation in chosen])
    if as_json:
        say_json({"removed": chosen})
    else:
        say(f"Removed {counted(len(chosen), 'conversation')}.")
        if chosen:
            _say_conversations(chosen)


def mcp(store: StorePath = None) -> None:
    """Serve the recall and remember tools to an MCP client, on standard input and output."""
    with needing("mcp"):
        from carryon.proxy.mcp import serve
    from carryon.context import Context

    workspace = settings.load().workspace or "."
    with Context(workspace, store=store, personal=True, **NO_MODEL) as context:
        serve(context)
