"""A fold: track, ground, compile, validate. Each stage takes what the one before it gave."""

from msgspec import structs

from carryon.core.entries import Fold
from carryon.fold.compile import compile_fold, compile_handoff
from carryon.fold.ground import ground
from carryon.fold.job import Job, Occasion
from carryon.fold.track import track
from carryon.fold.validate import validate


def fold(job: Job, occasion: Occasion) -> Fold:
    """The entry to commit. Raises `FoldRefused` if the Validator objects."""
    tracked = track(job)
    grounded = ground(job, tracked)
    compiled = compile_fold(job, grounded, occasion)
    return validate(job, compiled, occasion)


def handoff(job: Job) -> str:
    """A checkpoint of everything, the head too, for a reader who has nothing else."""
    job = structs.replace(job, head=0, elsewhere=True)
    return compile_handoff(job, ground(job, track(job)))
