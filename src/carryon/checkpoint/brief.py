"""The agent's own brief, and the prose that it makes needless."""

from msgspec import structs

from carryon.checkpoint.sections import Section
from carryon.checkpoint.sheet import Sheet
from carryon.core.records import BriefLine
from carryon.core.records.told import PASSING, BriefTopic

SHARE = 0.1  # of the room
LEAST_ROOM = 800  # tokens, so that one brief fits a small budget's checkpoint too
FRESH = 12  # steps, after which a brief no longer says where the work stands
_TITLES: dict[BriefTopic, str] = {
    "state": "Where it stood at #{}:",
    "next": "What you meant to do after #{}:",
    "decided": "Decided:",
    "ruled out": "Ruled out:",
    "outdated": "Corrections to what you said earlier:",
}


def _holds(sheet: Sheet, line: BriefLine) -> bool:
    if line.topic == "next" and sheet.spoke_at > line.written:
        return False
    is_fresh = len(sheet.material.steps) - line.written <= FRESH
    return not line.dropped and (is_fresh or line.topic not in PASSING)


def show(sheet: Sheet, room: int) -> None:
    """The latest brief has the first claim, and earlier ones get what it leaves."""
    lines = [line for line in sheet.describer.records.warm(BriefLine) if _holds(sheet, line)]
    left, titled = max(room * SHARE, LEAST_ROOM), set()
    for line in sorted(lines, key=lambda line: (-line.written, line.topic != "next")):
        place = list(_TITLES).index(line.topic)
        piece = sheet.whole(Section.BRIEF, line, len(line.text))
        order = place + line.written / (len(sheet.material.steps) + 1)
        left -= (cost := sheet.take(structs.replace(piece, order=order), left))
        if cost and line.topic not in titled:
            titled.add(line.topic)
            sheet.add(Section.BRIEF, [_TITLES[line.topic].format(line.written)], place)
        if cost and line.topic == "state":
            sheet.briefed = line.written
        if cost and line.topic == "outdated":
            sheet.overturned.update(line.steps)
