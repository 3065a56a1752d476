"""Work on a screen: the latest runs whole, earlier ones in brief, and the rest as a count.

A screenshot leaves no text behind, so what the agent said of one is kept before its other remarks.
"""

from carryon.checkpoint import describe_screen, prose
from carryon.checkpoint.sections import Section
from carryon.checkpoint.sheet import Piece, Sheet
from carryon.core.records import Finding, Run
from carryon.core.records.screen import ENTRIES
from carryon.core.text import counted, names_in

RUNS_SHARE, LATELY_SHARE, VALUES_SHARE = 0.25, 0.06, 0.08  # of the room
WHOLE = 3  # runs, the latest
LATELY = 10  # steps, in which a remark on a picture may be about the work in hand


def _has_entries(run: Run) -> bool:
    return any(event.verb in (*ENTRIES, "shown") for event in run.events)


def _runs(sheet: Sheet, room: int) -> None:
    runs = [run for run in sheet.latest(Run) if run.events and run.steps[0] < sheet.kept]
    if not runs:
        return
    site = next((describe_screen.site_of(run.end) for run in runs if run.end), "")
    # What was entered can't be seen by looking at the screen again, so it goes before mere clicks.
    earlier = sorted(runs[WHOLE:], key=lambda run: not _has_entries(run))
    left = room * RUNS_SHARE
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


def _remarks(sheet: Sheet, room: int) -> None:
    """The latest whole. Of earlier ones, those with a value that was read and not yet entered."""
    steps, remembered = sheet.material.steps, sheet.material.pool.remembered
    remarks = [
        remark
        for remark in sheet.folded(Finding)
        if not remark.closing and remark.step > 1 and steps[remark.step - 2].media
    ]
    lately = [each for each in remarks if each.step > max(sheet.kept - LATELY, sheet.spoke_at)]
    left = room * LATELY_SHARE
    for remark in lately:
        left = sheet.take_within(prose.pieces(sheet, Section.LATEST, remark, remark.claim), left)
    events = (event for run in sheet.latest(Run) for event in run.events)
    entered = names_in(" ".join(event.text for event in events if event.verb in ENTRIES))
    left = room * VALUES_SHARE
    for remark in remarks:
        if values := remembered(names_in, remark.claim) - entered - sheet.names:
            pieces = prose.pieces(sheet, Section.FOUND, remark, remark.claim)
            left = sheet.take_within((p for p in pieces if values & p.passage.names), left)


def show(sheet: Sheet, room: int) -> None:
    _runs(sheet, room)
    _remarks(sheet, room)
