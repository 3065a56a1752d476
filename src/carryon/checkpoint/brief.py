"""The agent's own brief, and the prose that it makes needless."""

from typing import get_args

from msgspec import structs

from carryon.checkpoint.sections import Section
from carryon.checkpoint.sheet import Sheet
from carryon.core.records import BriefLine
from carryon.core.records.told import PASSING, BriefTopic

SHARE = 0.14  # of the room
FRESH = 12  # steps, after which a brief no longer says where the work stands
_ORDER = get_args(BriefTopic.__value__)


def _holds(sheet: Sheet, line: BriefLine) -> bool:
    if line.topic == "next" and sheet.spoke_at > line.written:
        return False
    is_fresh = len(sheet.material.steps) - line.written <= FRESH
    return not line.dropped and (is_fresh or line.topic not in PASSING)


def show(sheet: Sheet, room: int) -> None:
    """The latest brief has the first claim, and earlier ones get what it leaves."""
    lines = [line for line in sheet.describer.records.warm(BriefLine) if _holds(sheet, line)]
    pieces = (
        structs.replace(
            sheet.whole(Section.BRIEF, line, len(line.text)),
            order=_ORDER.index(line.topic) + line.written / (len(sheet.material.steps) + 1),
        )
        for line in sorted(lines, key=lambda line: (-line.written, line.topic != "next"))
    )
    sheet.take_within(pieces, room * SHARE)
    sheet.briefed = max((line.written for line in lines if line.topic == "state"), default=0)
