"""What the Tracker makes of a short history, whether or not a checkpoint would show it."""

from sketched import history_of

from carryon.calls.tools import Tools
from carryon.checkpoint.pool import Pool
from carryon.core.paths import Paths
from carryon.core.records import Records
from carryon.fold.track.tracker import track_step
from carryon.fold.track.tracking import Tracking
from carryon.wire.history import History


def tracked(messages, workspace="", tools=None):
    history, tracking = History(""), Tracking(Records(), Pool(), Paths(workspace))
    history.update(messages)
    for step in history.steps:
        track_step(tracking, step, Tools(tools))
    return tracking


def records(*steps, **settings):
    """`steps` are as `sketched.history_of` takes them."""
    return tracked(history_of(*steps), **settings).draft.records
