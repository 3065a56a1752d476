"""The Validator: a fold is taken whole or refused. It checks consistency, not the work."""

from msgspec import structs

from carryon.core.entries import Fold
from carryon.core.records import is_carrier
from carryon.fold.job import Job, Occasion


class FoldRefused(Exception):
    """Why a fold was not taken."""


def validate(job: Job, fold: Fold, occasion: Occasion) -> Fold:
    if not (occasion.again or any(map(is_carrier, fold.edits))):
        raise FoldRefused("it changes no carrier")
    if fold.after >= fold.before and not occasion.repairs:
        raise FoldRefused("it doesn't make the view smaller")
    for edit in fold.edits:
        old = job.lineage.records.get(edit.key)
        if edit.version != (old.version if old else 0) + 1:
            raise FoldRefused(f"{edit.key} is edited at an outdated version")
        if old and structs.replace(edit, version=old.version) == old:
            raise FoldRefused(f"the edit to {edit.key} changes nothing")
        if not all(1 <= step <= fold.through for step in edit.steps):
            raise FoldRefused(f"{edit.key} cites a step that it wasn't given")
    return fold
