"""Tracks the files that calls read, changed, or may have changed."""

from collections.abc import Iterable

from msgspec import structs

from carryon.calls.effects import ANYTHING, Changed, Doubted, Saw
from carryon.calls.shell import reach
from carryon.checkpoint.lines import WRITTEN
from carryon.core.records import File
from carryon.fold.track.tracking import Evidence, Tracking

_EDITED_OUTSIDE = "was modified"  # as Claude Code tells of the user's or a linter's edit
NOTE_START = 600  # characters of such a note, in which it names the file


def saw(tracking: Tracking, seen: Saw, at: int, given: str) -> None:
    path = tracking.paths.name(seen.path)
    key = f"file:{path}"
    file = tracking.draft.get(key, File) or File(key=key, steps=(), path=path)
    if file.change == "deleted":  # something has brought it back
        file = File(key=key, steps=(), path=path)
    if not (seen.searched and file.steps):  # a few hits don't renew what was read
        tracking.draft.put(structs.replace(file, steps=(at,), doubted_at=0, absent=False))
    tracking.pool.saw(path, seen, at)
    tracking.evidence.append(Evidence(at, path, "\n".join(line for _, line in seen.lines), given))


def _doubt_lines(tracking: Tracking, paths: Iterable[str]) -> None:
    for path in paths:
        if copy := tracking.pool.copies.get(path):
            copy.doubt()


def _record(tracking: Tracking, path: str, change: Changed, at: int) -> None:
    file = File(key=f"file:{path}", steps=(at,), path=path, change=change.how, changed_at=at)
    tracking.draft.put(file)
    tracking.changed.pop(path, None)
    tracking.changed[path] = at
    if change.how == "reverted":
        change = Changed(path, "wrote")  # nothing that was known of its text holds any longer
    elif change.how == "edited" and change.text:
        appended = ("", change.text.removesuffix("\n"))
        change = Changed(path, "edited", hunks=(appended,), whole_lines=True)
    tracking.pool.changed(path, change, at)
    if change.how == "changed":
        _doubt_lines(tracking, [path])


def changed(tracking: Tracking, change: Changed, at: int) -> None:
    if change.how != "deleted":
        path = tracking.paths.name(change.path)
        _record(tracking, path, change, at)
        _doubt_lines(tracking, tracking.paths.maybe_same(path))
        return
    # A folder's files go with it. What was never seen may not have been there to delete.
    known = tracking.paths.at_or_under(change.path)
    for path in known:
        file = tracking.draft.get(f"file:{path}", File)
        if file and file.change != "deleted":
            _record(tracking, path, change, at)
    if not (known or change.if_there):
        _record(tracking, tracking.paths.name(change.path), change, at)
    _doubt_lines(tracking, tracking.paths.matching(change.path))


def _reach_of_script(tracking: Tracking, path: str) -> Doubted:
    """Only a script that the agent wrote is known whole."""
    for name in tracking.paths.at_or_under(path):
        copy = tracking.pool.copies.get(name)
        if copy and any(line.origin == WRITTEN for line in copy.remembered.values()):
            return reach.of_script("\n".join(line.text for line in copy.remembered.values()))
    return Doubted()


def doubted(tracking: Tracking, doubt: Doubted, at: int) -> None:
    if doubt.script:
        doubted(tracking, _reach_of_script(tracking, doubt.script), at)
    if doubt.named_in:
        _doubt_lines(tracking, tracking.paths.named_in(doubt.named_in))
    if ANYTHING in doubt.paths:  # too common to be said of each file
        _doubt_lines(tracking, tracking.pool.copies)
        return
    paths = [path for pattern in doubt.paths for path in tracking.paths.matching(pattern)]
    _doubt_lines(tracking, paths)
    for path in paths:
        if f"file:{path}" in tracking.draft.records:
            tracking.draft.amend(f"file:{path}", doubted_at=at)


def noted(tracking: Tracking, note: str) -> None:
    start = note[:NOTE_START]
    if _EDITED_OUTSIDE in start:
        _doubt_lines(tracking, tracking.paths.named_in(start.partition(_EDITED_OUTSIDE)[0]))
