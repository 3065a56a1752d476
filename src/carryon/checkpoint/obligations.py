"""What binds the agent, besides the user's messages: pins, approvals, its plan and its client."""

from carryon.checkpoint import prose
from carryon.checkpoint.sections import Section
from carryon.checkpoint.sheet import Sheet, tokens_of
from carryon.core.paragraphs import without_sketches
from carryon.core.records import (
    PLAN_MODE,
    Duty,
    File,
    Insight,
    ModelRecord,
    Note,
    Plan,
    Record,
    Setup,
    Words,
    Work,
)
from carryon.core.text import one_line
from carryon.workspace import notices

# Shares of the room.
STALE_SHARE, PLAN_SHARE, DUTIES_SHARE, TOLD_SHARE = 0.1, 0.2, 0.2, 0.2
IN_HAND_SHARE, OLD_NOTES_SHARE = 0.45, 0.04
_ALWAYS = ("mode", "summary")  # topics of notes
_PORTABLE = ("summary", "skill", "prompt")  # the others are of one client and one conversation
LEAST_LEFT = 1_000  # tokens, after a skill or a summary
CHARACTERS = 3  # to a token, for turning a share into a length
OLD_NOTE, TOLD = 400, 1_200  # characters
MOVED_ON = 4  # messages from the user, after which a plan or a list may have lapsed
MOST_CITED = 20  # steps


def talk_has_moved_on(sheet: Sheet, record: Record) -> bool:
    return sum(words.step > record.step for words in sheet.latest(Words)[:MOVED_ON]) == MOVED_ON


def steering(sheet: Sheet, room: int) -> None:
    """Pins and approvals, and what the user said of files that have since changed."""
    lineage, ledger = sheet.material.lineage, sheet.material.lineage.ledger
    for pin in lineage.pins.values():
        sheet.add(Section.PINS, notices.pin_lines(pin))
    sheet.add(Section.PINS, [notices.approval_line(a, ledger) for a in lineage.approvals.values()])
    said = {words.step: words.text or words.via for words in sheet.latest(Words)[::-1]}
    outdated = {path: notices.outdated_words(path, ledger) for path in ledger.spoken}
    # A change by another hand comes first: the agent can't know of it otherwise.
    order = sorted(
        filter(outdated.get, outdated),
        key=lambda path: (ledger.sightings[path][-1].by != "other", -outdated[path][-1]),
    )
    left = room * STALE_SHARE
    for done, path in enumerate(order):
        if left < 0:
            rest = f"{len(order) - done} more files are stale: no older word on a file approves it now."
            sheet.add(Section.STALE, [rest])
            break
        line = [notices.words_line(path, outdated[path], ledger, lambda step: said.get(step, ""))]
        sheet.add(Section.STALE, line)
        left -= tokens_of(line)


def plan(sheet: Sheet, room: int) -> None:
    """The plan in force. One that the user answered without approving it is no longer a plan."""
    plans = sheet.folded(Plan)
    current = [p for p in plans[:1] if not p.approved and sheet.spoke_at <= p.step]
    current += [p for p in plans if p.approved and not talk_has_moved_on(sheet, p)]
    for each in current:
        is_begun = any(file.changed_at > each.step for file in sheet.latest(File))
        text = without_sketches(each.text) if is_begun else each.text
        pieces = prose.pieces(sheet, Section.PLAN, each, text, prose.plan_title(each))
        sheet.take_within(sorted(pieces, key=prose.has_code), room * PLAN_SHARE / len(current))


def _is_in_hand(sheet: Sheet, note: Note) -> bool:
    """A skill may guide many turns, so it lasts until another takes over or the talk moves on."""
    if note.topic != "skill" or note.step >= sheet.spoke_at:
        return note.step >= sheet.spoke_at
    latest = next(other for other in sheet.latest(Note) if other.topic == "skill")
    return note is latest and not talk_has_moved_on(sheet, note)


def notes(sheet: Sheet, room: int) -> None:
    """The client's state and its own summary, what it loaded for the work in hand, and short notes."""
    material = sheet.material
    left_plan_mode_at = max((plan.step for plan in sheet.latest(Plan) if plan.approved), default=0)
    in_hand, old = room * IN_HAND_SHARE, room * OLD_NOTES_SHARE
    for note in sorted(sheet.folded(Note), key=lambda note: note.topic not in _ALWAYS):
        is_over = note.key == PLAN_MODE and note.step <= left_plan_mode_at
        is_restated = note.topic == "mode" and note.system
        if note.step <= material.head or note.topic == "settings" or is_over or is_restated:
            continue
        if material.elsewhere and note.topic not in _PORTABLE and note.key != PLAN_MODE:
            continue
        section = Section.FOUND if note.topic == "output" else Section.NOTES
        if note.topic == "output":
            in_hand -= sheet.take(
                sheet.whole(section, note, OLD_NOTE), in_hand * _is_in_hand(sheet, note)
            )
        elif note.key == PLAN_MODE or note.topic in _ALWAYS or _is_in_hand(sheet, note):
            most = sheet.room - LEAST_LEFT if note.topic in ("skill", "summary") else in_hand
            in_hand -= sheet.take(sheet.whole(section, note, max(int(most * CHARACTERS), OLD_NOTE)))
        elif note.topic == "skill":
            told = f"The skill {one_line(note.name)} is no longer in view. Recall #{note.step} to follow it."
            sheet.add(section, [told], note.step)
        elif len(note.text) <= OLD_NOTE:
            old -= sheet.take(sheet.whole(section, note, OLD_NOTE), old)


def duties(sheet: Sheet, room: int) -> None:
    """A fold model's. Rules come first. None leaves by omission: those that don't fit are counted."""
    standing = [duty for duty in sheet.latest(Duty) if not duty.closed]
    outdated = [duty for duty in standing if duty.topic == "next"][1:]
    standing = sorted((d for d in standing if d not in outdated), key=lambda d: d.topic != "rule")
    sheet.take_within((sheet.whole(Section.DUTIES, d, TOLD) for d in standing), room * DUTIES_SHARE)
    if left := [duty.step for duty in standing if duty.key not in sheet.pieces]:
        steps = notices.cite(left[:MOST_CITED])
        sheet.add(
            Section.DUTIES,
            [f"{len(left)} more still apply, among them those at {steps}."],
            sheet.kept,
        )


def told(sheet: Sheet, most: float) -> None:
    """A fold model's other notes."""
    every: list[ModelRecord] = [*sheet.latest(Insight), *sheet.latest(Work), *sheet.latest(Setup)]
    ranked = sorted(every, key=lambda r: (r.topic not in ("approval", "decision"), -r.step))
    sheet.take_within((sheet.whole(Section.TOLD, r, TOLD) for r in ranked if not r.closed), most)
