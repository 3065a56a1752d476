"""Entering steps in the journal at first sight, each bound to the entries last served before it."""

from collections.abc import Mapping, Sequence

from carryon import wire
from carryon.calls import grouping
from carryon.core.entries import Entry, Fold, Steering
from carryon.core.steps import Step, chained
from carryon.core.text import one_line
from carryon.runtime.journal import Journal
from carryon.runtime.line import TURN, Line
from carryon.store.store import Archived

TITLE = 80  # characters
TELLING_TITLE = 16  # characters; a shorter one, such as a greeting, gives way to later words


def link(
    journal: Journal, line: Line, inherited: Mapping[str, list[Entry]], offline: bool, is_sent: bool
) -> None:
    steps = line.steps
    known = journal.count_known(steps)
    new = steps[known:]
    if not (new or is_sent):  # a look at an earlier step is no rewind
        return
    journal.displaced += late_steering(journal, steps)
    replies = [step for step in new if step.role == "agent"]
    if offline and replies[1:] and any(step.signed for step in replies):
        journal.view_lost = True
    is_live = bool(known) and len(new) <= TURN
    for step in new:
        parent = steps[step.number - 2].hash if step.number > 1 else ""
        journal.link(Archived(step, line.sources_of(step)), parent, is_live)
        _entitle(journal, step)
        for entry in inherited.get(step.hash) or _of_earlier_forms(journal, step, inherited):
            journal.append(step.hash, entry)
    journal.tip = steps[-1].hash


def _entitle(journal: Journal, step: Step) -> None:
    title = one_line(step.typed, TITLE).encode(errors="replace").decode()
    if len(journal.title) < min(TELLING_TITLE, len(title)):
        journal.title = title


def _of_earlier_forms(
    journal: Journal, step: Step, inherited: Mapping[str, list[Entry]]
) -> list[Entry]:
    """A client that was interrupted may have added to a step that it had already sent."""
    if step.hash in journal.entries:
        return []
    forms = (journal.entries.get(mark) or inherited.get(mark, []) for mark in step.marks)
    return [entry for entries in forms for entry in entries if not isinstance(entry, Fold)]


def late_steering(journal: Journal, steps: Sequence[Step]) -> list[Steering]:
    """What was pinned or approved at the last served step after its reply had been archived."""
    tip = journal.links.get(journal.tip)
    if not tip or len(steps) <= tip.number or steps[tip.number - 1].hash != tip.hash:
        return []
    followed = journal.between(tip.hash, steps[tip.number].hash)
    later = journal.between(tip.hash, None)[len(followed) :]
    return [entry for entry in later if isinstance(entry, Steering)]


def link_closing(journal: Journal, tip: str, reply: str) -> None:
    """The tip stays where it is, since a client may send this reply back in other words."""
    if tip != journal.tip or tip not in journal.links:
        return
    source = {"role": "assistant", "content": reply}
    messages = [wire.read(source)]
    hashes = chained(tip, messages, in_head=False)
    if hashes[-1] not in journal.links:
        step = grouping.build(messages, journal.links[tip].number + 1, hashes)
        journal.link(Archived(step, [source]), tip, live=True)


def shared_entries(journal: Journal, steps: Sequence[Step]) -> dict[str, list[Entry]]:
    """The entries that another history would follow in this conversation, by step."""
    shared = {}
    for at, step in enumerate(steps, 1):
        child = steps[at].hash if at < len(steps) else None
        for hash in (*step.marks, step.hash):
            if hash in journal.entries:
                shared[hash] = list(journal.between(hash, child))
    return shared
