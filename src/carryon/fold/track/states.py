"""Tracks where the agent is, and the jobs that it has left running."""

from carryon.calls.effects import Moved
from carryon.core.masking import mask
from carryon.core.records import Records, State
from carryon.fold.track.tracking import Tracking

WORKING_FOLDER = "Working folder "


def working_folder(records: Records) -> str:
    state = records.get("state:start")
    return state.text.removeprefix(WORKING_FOLDER) if isinstance(state, State) else ""


def started_in(tracking: Tracking, folder: str, at: int) -> None:
    tracking.paths.start = folder
    tracking.draft.put(State(key="state:start", steps=(at,), text=f"{WORKING_FOLDER}{folder}"))


def moved(tracking: Tracking, move: Moved, at: int) -> None:
    key = f"state:{move.topic}"
    if move.text:
        tracking.draft.put(State(key=key, steps=(at,), text=mask(move.text)))
    elif key in tracking.draft.records:
        tracking.draft.amend(key, ended=True)


def job_started(tracking: Tracking, job: str, title: str, record: str, at: int) -> None:
    """`record` is the key of the command or the sub-agent that goes on running."""
    text = f"{title}, was started; no end seen"
    tracking.draft.put(State(key=f"job:{job}", steps=(at,), text=text, of=record))
