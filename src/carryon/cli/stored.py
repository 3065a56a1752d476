"""The commands that look into stored conversations, and remove them."""

import base64
import mimetypes
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from carryon import settings
from carryon.cli import choosing
from carryon.cli.options import AsJson, ConversationId, Html, StorePath
from carryon.cli.printing import complain, moment, say, say_json, say_table
from carryon.core.text import counted
from carryon.errors import CarryOnError, ConversationError, needing
from carryon.measure.report import tables

if TYPE_CHECKING:
    from carryon.core.messages import Media
    from carryon.runtime.overview import Overview
    from carryon.store.store import Conversation

_UNITS = {"m": 60, "h": 3_600, "d": 86_400, "w": 604_800}
MOST_ROWS = 40


def _say_conversations(conversations: list[Conversation]) -> None:
    rows = ((c.id, moment(c.updated), c.workspace, c.title) for c in conversations)
    say_table(("conversation", "last used", "workspace", "about"), rows)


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

    kept = choosing.open_store(store)
    if conversation or fold or html:
        found, tip = choosing.conversation(kept, conversation)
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


def view(
    conversation: ConversationId = None, store: StorePath = None, as_json: AsJson = False
) -> None:
    """Print what the model sees now: the head, the checkpoint, the live tail and the notices."""
    from carryon.runtime.overview import present_view

    kept = choosing.open_store(store)
    found, tip = choosing.conversation(kept, conversation, to_read=True)
    if not conversation:
        choosing.say_which(found)
    text = present_view(kept, found, tip)
    say_json({"view": text}) if as_json else say(text)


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
    """Print an archived step, or search this folder's conversations."""
    from carryon.recall import recall, search_project, step_number
    from carryon.runtime.stored import newest_step

    kept, words = choosing.open_store(store), " ".join(what)
    number = step_number(words if search else f"#{words.removeprefix('#')}")
    project = None if conversation or number is not None else choosing.project(kept)[0]
    if project and kept.conversations(**project._asdict()):
        recalled = search_project(kept, project, words, page)
    else:
        found, tip = choosing.conversation(kept, conversation, to_read=True)
        if not conversation:
            choosing.say_which(found)
        branch = kept.branch(found.id, newest_step(kept, found) if tip == found.tip else tip)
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


def forget(
    conversations: Annotated[
        list[str] | None,
        typer.Argument(metavar="[ID]...", help="Conversations' or checkpoints' ids."),
    ] = None,
    older_than: Annotated[
        str | None,
        typer.Option(metavar="AGE", help="All that were idle for this long: 12h, 30d, 8w."),
    ] = None,
    project: Annotated[
        bool,
        typer.Option(
            "--project", help="All of this folder's, with its rules, approvals and kept files."
        ),
    ] = False,
    store: StorePath = None,
    as_json: AsJson = False,
) -> None:
    """Remove conversations with all their branches, search rows and images."""
    from carryon.store import forgetting

    if bool(conversations) + bool(older_than) + project != 1:
        raise CarryOnError("give either the conversations' ids, --older-than or --project")
    kept, settled = choosing.open_store(store), 0
    if older_than:
        chosen = kept.older_than(time.time() - _seconds(older_than))
    elif project:
        workspace = choosing.workspace(kept)
        chosen = kept.conversations(workspace=workspace)
        settled = forgetting.forget_project(kept.database, workspace)
    else:
        named = (choosing.conversation(kept, id or "?")[0] for id in conversations or ())
        chosen = list({found.id: found for found in named}.values())
        settled = forgetting.forget_quotes(kept.database, [found.id for found in chosen])
    forgetting.forget(kept.database, [conversation.id for conversation in chosen])
    if as_json:
        say_json({"removed": chosen, "project_entries": settled})
        return
    also = f", and {settled} of the project's rules and approvals" if settled else ""
    say(f"Removed {counted(len(chosen), 'conversation')}{also}.")
    if chosen:
        _say_conversations(chosen)


def _seconds(age: str) -> float:
    if found := re.fullmatch(r"(\d+(?:\.\d+)?)([mhdw])", age):
        return float(found[1]) * _UNITS[found[2]]
    raise CarryOnError(f"--older-than takes a number with m, h, d or w, such as 30d; got {age!r}")


def mcp(store: StorePath = None) -> None:
    """Serve the recall and remember tools to an MCP client, on standard input and output."""
    with needing("mcp"):
        from carryon.proxy.mcp import serve
    from carryon.context import Context

    workspace = settings.load().workspace or "."
    with Context(workspace, store=store, personal=True, **choosing.NO_MODEL) as context:
        serve(context)
