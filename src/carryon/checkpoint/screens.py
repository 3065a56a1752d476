"""Work on a screen: the latest runs whole, earlier ones in brief, and the rest as a count."""

from carryon.checkpoint import describe_screen
from carryon.checkpoint.sections import Section
from carryon.checkpoint.sheet import Piece, Sheet
from carryon.core.records import Run
from carryon.core.records.screen import ENTRIES
from carryon.core.text import counted

SHARE = 0.25  # of the room
WHOLE = 3  # runs, the latest


def _has_entries(run: Run) -> bool:
    return any(event.verb in (*ENTRIES, "shown") for event in run.events)


def show(sheet: Sheet, room: int) -> None:
    runs = [run for run in sheet.latest(Run) if run.events and run.steps[0] < sheet.kept]
    if not runs:
        return
    site = next((describe_screen.site_of(run.end) for run in runs if run.end), "")
    # What was entered can't be seen by looking at the screen again, so it goes before mere clicks.
    earlier = sorted(runs[WHOLE:], key=lambda run: not _has_entries(run))
    left = room * SHARE
    hidden: list[Run] = []
    for at, run in enumerate([*runs[:WHOLE], *earlier]):
        # In the user's turn, a page's words would borrow the user's standing.
        lines = describe_screen.lines(run, at < WHOLE, site, sheet.material.as_result)
        is_full = bool(hidden) and at > WHOLE  # so that those shown have no gap among them
        piece = Piece(Section.SCREEN, run, sheet.measured("\n".join(lines)))
        cost = 0 if is_full else sheet.take(piece, left)
        left -= cost
        hidden += [] if cost else [run]
    if site and len(hidden) < len(runs):
        sheet.add(Section.SCREEN, [f"Paths are on {site}."])
    if hidden:
        first, last = min(run.steps[0] for run in hidden), max(run.step for run in hidden)
        entries = sum(event.verb in ENTRIES for run in hidden for event in run.events)
        more = f"{counted(len(hidden), 'run')} of actions between #{first} and #{last}"
        sheet.add(Section.SCREEN, [f"Not shown: {more}, with {counted(entries, 'value')} entered."])
