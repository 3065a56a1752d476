"""The names that `words` and the Compiler still import from here."""

from carryon.fold.track.commands import polled
from carryon.fold.track.files import saw
from carryon.fold.track.lookups import used
from carryon.fold.track.states import started_in, working_folder

__all__ = ["polled", "saw", "started_in", "used", "working_folder"]
