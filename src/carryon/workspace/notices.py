"""How changes of version, pins and approvals are put into words."""

import time
from collections.abc import Callable, Iterable

from carryon.core.entries import MISSING, Approval, Pin, Steering, Strike
from carryon.core.ledger import Ledger
from carryon.core.messages import NOTICE_OPENS
from carryon.core.text import one_line, typed

type Said = Callable[[int], str]  # the user's words at a step
_HANDS = {
    "agent": "by your own call",
    "command": "while your call ran",
    "other": "none of your calls wrote it",
}


def day(at: float) -> str:
    moment = time.localtime(at)
    return f"{time.strftime('%b', moment)} {moment.tm_mday}"


def cite(steps: Iterable[int]) -> str:
    return ", ".join(f"#{step}" for step in steps)


def now(path: str, ledger: Ledger) -> str:
    """An object's present version, and who made it so."""
    last = ledger.sightings[path][-1]
    hand = _HANDS.get(last.by, "")
    when = f"at #{last.since}" if last.by in ("agent", "command") else f"first seen {day(last.at)}"
    return f"Now {ledger.label(path, last.version)}, {when}" + (f"; {hand}." if hand else ".")


def outdated_words(path: str, ledger: Ledger) -> list[int]:
    return [step for step in ledger.spoken.get(path, ()) if ledger.holds(path, step) is False]


def words_line(path: str, steps: list[int], ledger: Ledger, said: Said) -> str:
    """That what the user said at these steps was said of another version."""
    version = ledger.version_at(path, steps[-1])
    then = ledger.label(path, version) if version else "an earlier version"
    same = [step for step in steps if ledger.version_at(path, step) == version]
    others = [step for step in steps if step not in same]
    line = (
        f"{one_line(path)} stale: {cite(same[-4:])} {'were' if same[1:] else 'was'} said of {then}"
    )
    line += f", {cite(others[-4:])} of older ones. " if others else ". "
    line += now(path, ledger)
    if ledger.sightings[path][-1].by == "agent":  # it knows what it did, and why
        return line + f' Said then: "{one_line(said(same[0]), 80)}"'
    quotes = (f'#{step} "{one_line(said(step))}"' for step in dict.fromkeys([same[0], *same[-2:]]))
    return line + f" Said then: {', '.join(quotes)}"


def _grounds(approval: Approval) -> str:
    """When and why it was given. One that outlasts its conversation needs its date."""
    grounds = f" Approved on {day(approval.at)}." if approval.project else ""
    for title, text in (("Reason given", approval.reason), ("The user said", approval.said)):
        if text:
            grounds += f' {title}: "{one_line(text, len(text))}"'
    return grounds


def approval_line(approval: Approval, ledger: Ledger) -> str:
    path, current = approval.path, ledger.current.get(approval.path)
    name, grounds = one_line(path), _grounds(approval)
    if approval.withdrawn:
        return f"{name}: the user withdrew the approval."
    if approval.version is None:
        return (
            f"{name} was approved by the user; unverified: its version can't be checked.{grounds}"
        )
    approved = ledger.label(path, approval.version)
    if current is None:
        return f"{name} unverified: the user approved {approved}, but it can't be checked now.{grounds}"
    if current == approval.version:
        return f"{name} {approved} is approved by the user.{grounds}"
    gone = "The file is gone" if current == MISSING else "This version is not approved"
    if all(sighting.version != approval.version for sighting in ledger.sightings[path]):
        return f"{name} stale: the user approved another version. {gone}.{grounds}"
    return f"{name} stale: the user's approval was for {approved}. {now(path, ledger)} {gone}.{grounds}"


def pin_lines(pin: Pin) -> list[str]:
    title = "Pinned by the user:"
    if pin.withdrawn:
        title = "The user withdrew this pin; it no longer applies:"
    elif pin.project:
        title = f"A rule for this project, in the user's words of {day(pin.at)}:"
    return [title, *typed(pin.text)]


def steering_lines(entry: Steering, ledger: Ledger) -> list[str]:
    if isinstance(entry, Strike):
        return [f"The user struck out this record as wrong: {one_line(entry.summary)}"]
    return pin_lines(entry) if isinstance(entry, Pin) else [approval_line(entry, ledger)]


def notice(lines: list[str], reason: str = "From CarryOn; not a new request.") -> str:
    return "\n".join([NOTICE_OPENS, reason, *lines, "</carryon-notice>"]) if lines else ""
