"""Agent logs, read as recorded runs."""

from carryon.core.usage import Usage
from carryon.logs.formats import read
from carryon.logs.run import Compaction, ModelCall, Run
from carryon.logs.search import everything, find, newest

__all__ = ["Compaction", "ModelCall", "Run", "Usage", "everything", "find", "newest", "read"]
