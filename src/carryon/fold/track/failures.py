"""What became of a command that failed: it failed again, it was mended, or another took its place."""

import re
from difflib import SequenceMatcher

from msgspec import structs

from carryon.calls.shell.checks import FAILED, covers
from carryon.core.records import Command
from carryon.fold.track.tracking import Tracking

MOST_FIXES = 5  # files that are named as changed between a failure and its end
MOST_FAILING = 100  # failures, the latest, that a later command may put to rest
RETRY_REACH = 4  # steps after a failure in which its retry is looked for
LEAST_LIKENESS = 0.5  # the share of their words that a command and its retry have in common
_WORD = re.compile(r"[\w.-]++")
_QUOTED = re.compile(r'"[^"]*+"')
_MOVE_FIRST = re.compile(r"cd \S++ (?:&&|;) ")
_NUMBER = re.compile(r"\d++")


def _alike(first: str, second: str) -> bool:
    """Timings and line numbers differ between two runs with the same error."""
    return _NUMBER.sub("", first) == _NUMBER.sub("", second)


def _got_through(command: Command) -> bool:
    return command.outcome in ("works", "ran") and not command.failed


def after_last_run(tracking: Tracking, new: Command) -> Command:
    """A command's record, with what is worth keeping from its last run."""
    old = tracking.draft.get(new.key, Command)
    if old is None:
        return new
    if old.outcome == "running" and new.outcome != "running":
        return structs.replace(new, failure="" if new.failed else old.failure)
    if old.failed and not new.looks and (_got_through(new) or new.outcome == "running"):
        lately = list(tracking.changed.items())[-MOST_FIXES:]
        fixes = tuple(path for path, step in lately if step >= old.step)
        return structs.replace(new, failure=old.quote, fixed_by=fixes)
    is_same = (old.outcome, old.verdict) == (new.outcome, new.verdict)
    if is_same and new.outcome != "running" and (new.code == 0 or _alike(old.quote, new.quote)):
        return structs.replace(new, tries=old.tries + 1, failure=old.failure, fixed_by=old.fixed_by)
    return new


def _words(command: Command) -> list[str]:
    start = _MOVE_FIRST.match(command.command)
    work = command.command[start.end() if start else 0 :].replace(" 2>&1", "")
    return _WORD.findall(work.partition(" | ")[0])


def _is_retry(tracking: Tracking, failed: Command, new: Command) -> bool:
    """Whether the command was changed to get past an error. If files were, that is a fix."""
    last_change = next(reversed(tracking.changed.values()), 0)
    if not 0 < new.step - failed.step <= RETRY_REACH or failed.step < last_change < new.step:
        return False
    if new.script or failed.script or new.looks or failed.looks:
        return False
    if _QUOTED.findall(failed.command) != _QUOTED.findall(new.command):
        return False  # another program or message, though the words around it are the same
    is_hidden = new.outcome == "ran" and (" | " in new.command or FAILED.search(new.quote))
    if new.verdict != "passed" and (new.checks or is_hidden):
        return False
    # Fewer tests, or other tests, passing is no way round a test that fails.
    same_program = {scope.program for scope in new.scopes} & {s.program for s in failed.scopes}
    if failed.checks and (not new.checks or same_program):
        return False
    before, after = _words(failed), _words(new)
    if SequenceMatcher(None, before, after).ratio() >= LEAST_LIKENESS:
        return True
    # Another program, at once, on the same files.
    shared = {word for word in before[1:] if word[0].isalpha()}.intersection(after[1:])
    return new.step == failed.step + 1 and before[:1] != after[:1] and bool(shared)


def _is_mended(tracking: Tracking, failed: Command) -> bool:
    passed = [scope for scope, step in tracking.passed.items() if step >= failed.step]
    return all(any(covers(wide, scope) for wide in passed) for scope in failed.scopes)


def delivered(tracking: Tracking, delivery: str, at: int) -> None:
    """A commit, a push or a pull request was made, which ends the failures that were to make it."""
    for key in list(tracking.failing)[-MOST_FAILING:]:
        failed = tracking.draft.get(key, Command)
        if failed and failed.deliveries[-1:] == (delivery,) and not failed.delivered_at:
            tracking.draft.amend(key, delivered_at=at)


def settle(tracking: Tracking, new: Command) -> None:
    """Note a command's end, and which earlier failures it puts to rest."""
    tracking.failing.pop(new.key, None)
    if new.failed:
        tracking.failing[new.key] = None
        for scope in new.scopes:
            tracking.passed.pop(scope, None)
    if not _got_through(new):
        return
    if new.verdict == "passed":
        tracking.passed.update(dict.fromkeys(new.scopes, new.step))
    for key in list(tracking.failing)[-MOST_FAILING:]:
        failed = tracking.draft.get(key, Command)
        if failed is None:
            continue
        if new.verdict == "passed" and failed.scopes and _is_mended(tracking, failed):
            tracking.draft.amend(key, mended_at=new.step)
            del tracking.failing[key]
        elif not failed.retry_at and _is_retry(tracking, failed, new):
            tracking.draft.amend(key, retry=new.command, retry_at=new.step)
