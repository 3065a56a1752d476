"""The first claim on a checkpoint's room: the user's words, and the work that is open."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain, takewhile

from carryon.checkpoint import describe_words
from carryon.checkpoint.sheet import Sheet, tokens_of
from carryon.core.lineage import Lineage
from carryon.core.policy import OLD_PASTE
from carryon.core.records import (
    PLAN_MODE,
    Command,
    Duty,
    File,
    Lookup,
    Note,
    Plan,
    Record,
    State,
    Tasks,
    Words,
)
from carryon.core.text import clip, defuse, one_line, prefixed
from carryon.workspace import notices

PASTE = 4_000  # characters; a longer message is a paste, and is clipped to this
OPEN_PASTE = 16_000  # the same, for the request being worked on
# Shares of the checkpoint's room. What one leaves unused goes to the excerpts.
WORDS, PLAN, NOTES, STALE, STOP = 0.3, 0.14, 0.12, 0.1, 0.08
DUTIES, IN_HAND = 0.2, 0.3
CHARACTERS = 3  # to a token, for turning a share into a length


def conversation(
    sheet: Sheet, words: Sequence[Words], room: int, most: int, date: Callable[[int], str]
) -> None:
    """All of the user's words. They may take more than `room`, up to `most` tokens."""

    def lines(at: int, paste: int, old_prompt: int) -> list[str]:
        said, age = words[at], len(words) - at
        # "yes" leans on its question, and a long message explains itself.
        prompt = (
            old_prompt * 2 if len(said.text) < 30 else old_prompt if len(said.text) < 200 else 60
        )
        if age <= 2:
            prompt = max(prompt, min(int(room * STOP * CHARACTERS) // age, 4_000))
        if (age == 1 and not said.answered) or not (
            at or said.prompt
        ):  # the request in hand, or the task
            paste = max(paste, min(OPEN_PASTE, room))
        day = date(said.step)
        shown = "" if at and day == date(words[at - 1].step) else day
        return describe_words.words(said, paste, prompt, shown)

    share = min(room * WORDS, most)
    for paste, old_prompt, left in (
        (PASTE, 300, share),
        (PASTE, 120, share),
        (OLD_PASTE, 60, most),
    ):
        blocks = []  # the newest that fit
        for at in reversed(range(len(words))):
            if (left := left - tokens_of(block := lines(at, paste, old_prompt))) < 0:
                break
            blocks.append(block)
        if not (dropped := len(words) - len(blocks)):
            break
    if dropped:
        span = f"#{words[0].step} to #{words[dropped - 1].step}"
        sheet.add(
            "words",
            [f"The user's {dropped} messages from {span} don't fit, and went to the archive."],
        )
    sheet.add("words", list(chain(*reversed(blocks))))


def standing(sheet: Sheet, lineage: Lineage, room: int, said: notices.Said) -> None:
    """Pins and approvals, and what the user said of files that have since changed."""
    ledger = lineage.ledger
    for pin in lineage.pins.values():
        sheet.add("pins", notices.pin_lines(pin))
    sheet.add("pins", [notices.approval_line(a, ledger) for a in lineage.approvals.values()])
    stale = {
        path: steps for path in ledger.spoken if (steps := notices.outdated_words(path, ledger))
    }
    # A change by another hand comes first: the agent can't know of it otherwise.
    order = sorted(
        stale, key=lambda path: (ledger.sightings[path][-1].by != "other", -stale[path][-1])
    )
    left = room * STALE
    for done, path in enumerate(order):
        if left < 0:
            rest = f"{len(order) - done} more files are stale: no older word on a file approves it now."
            sheet.add("stale", [rest])
            break
        line = [notices.words_line(path, stale[path], ledger, said)]
        sheet.add("stale", line)
        left -= tokens_of(line)


def _talk_has_moved_on(sheet: Sheet, record: Record) -> bool:
    return sum(words.step > record.step for words in sheet.latest(Words)[:4]) == 4


def _has_ended(sheet: Sheet, state: State) -> bool:
    """A test run that was left behind is of no interest once a later one has ended. A server is."""
    run = sheet.describer.records.get(state.of)
    return state.ended or (isinstance(run, Command) and run.checks and run.outcome != "running")


def open_work(sheet: Sheet, room: int, head: int) -> None:
    """The plan, the to-do list, state, and the client's notes that came after `head`."""
    lines = sheet.describer.lines
    plans = sheet.latest(Plan)
    plans = plans[: 1 if plans and plans[0].approved else 2]
    for plan in plans:
        share = PLAN / len(plans) / (3 if _talk_has_moved_on(sheet, plan) else 1)
        sheet.add("plan", lines(plan, int(room * share * CHARACTERS)))
    for tasks in sheet.latest(Tasks):
        sheet.add("tasks", lines(tasks, 0) if tasks.tasks else [])
        if _talk_has_moved_on(sheet, tasks) and {t.status for t in tasks.tasks} - {"completed"}:
            sheet.add(
                "tasks", ["You have not kept this list up since, so some may be done or dropped."]
            )
    states = [state for state in sheet.latest(State) if not _has_ended(sheet, state)]
    jobs = [state for state in states if state.of]
    for state in [state for state in states if not state.of] + jobs[:12]:
        sheet.add("state", lines(state, 0))
    if jobs[12:]:
        sheet.add("state", [f"{len(jobs) - 12} older jobs were also never seen to end."])
    notes = [note for note in sheet.latest(Note) if note.step > head]
    left_at = max((plan.step for plan in plans if plan.approved), default=0)
    if modes := [note for note in notes if note.key == PLAN_MODE]:
        notes.remove(modes[0])
        if modes[0].step >= left_at:
            sheet.show(modes[0], room * CHARACTERS // 2, sheet.room)
    # What the client loaded for the request in hand, such as a skill, says how to do it.
    asked_at = max((words.step for words in sheet.latest(Words)[:1]), default=0)
    in_hand = [note for note in notes if note.step >= asked_at]
    show_in_order(sheet, in_hand, room * IN_HAND, lambda at: int(room * IN_HAND * CHARACTERS))
    show_in_order(
        sheet, notes, room * NOTES, lambda at: int(room * NOTES * CHARACTERS / (2 + at * 2))
    )


def duties(sheet: Sheet, room: int) -> None:
    """Rules come first. None leaves by omission: those that don't fit are counted."""
    standing = [duty for duty in sheet.latest(Duty) if not duty.closed]
    next_steps = [duty for duty in standing if duty.topic == "next"]
    standing = [duty for duty in standing if duty not in next_steps[1:]]
    show_in_order(
        sheet,
        sorted(standing, key=lambda duty: duty.topic != "rule"),
        room * DUTIES,
        lambda at: 1_200,
    )
    if left := [duty.step for duty in standing if duty.key not in sheet.shown]:
        sheet.add(
            "duty",
            [f"{len(left)} more still apply, among them those at {notices.cite(left[:20])}."],
        )


def stop(sheet: Sheet, room: int, step: int, prose: str) -> None:
    first, *rest = prefixed(
        "you> ", defuse(clip(prose, int(room * STOP * CHARACTERS * 2), step))
    ) or ["you>"]
    sheet.add("stop", [f"#{step} {first}", *rest])


def last_calls(sheet: Sheet, since: int, kept: int) -> None:
    """What the agent did after it last spoke, in order."""
    done: list[Record] = []
    for kind in (File, Command, Lookup):
        records: list[Record] = sheet.latest(kind)
        done += [r for r in takewhile(lambda r: r.step >= since, records) if r.step < kept]
    lines = [sheet.describer.lines(r, 0)[0] for r in sorted(done, key=lambda r: r.step)[-4:]]
    sheet.add("stop", [f"Then: {one_line(line, 240)}" for line in lines])


def show_in_order(
    sheet: Sheet, records: Iterable[Record], room: float, length: Callable[[int], int]
) -> float:
    """Show records in order, each at its length or else shorter. Returns the room left."""
    misses = 0
    for at, record in enumerate(records):
        lengths = dict.fromkeys((length(at), min(length(at), 160), 0))
        took = next(filter(None, (sheet.show(record, tried, room) for tried in lengths)), 0)
        misses += not took and record.key not in sheet.shown
        room -= took
        if room < 10 or misses > 3:
            break
    return room
