"""A client may answer a read with "unchanged", believing that the model still sees the first one."""

from collections.abc import Sequence

from carryon.calls import clients
from carryon.calls.answers import without_reminders
from carryon.calls.arguments import by_role
from carryon.core.lineage import Lineage
from carryon.core.messages import OUTPUT_CLOSES, OUTPUT_OPENS
from carryon.core.steps import Call, Step
from carryon.core.text import one_line, quoted

LONGEST_STUB = 500  # characters


def _text(call: Call) -> str:
    return without_reminders(call.result.text) if call.result and not call.result.error else ""


def _path(call: Call) -> object:
    return by_role(call.arguments).get("path")


def _is_stub(call: Call) -> bool:
    if not call.result or not clients.UNCHANGED_FILE.match(call.result.text):
        return False
    return bool(_path(call)) and len(_text(call)) < LONGEST_STUB


def _first_read(stub: Call, steps: Sequence[Step]) -> tuple[int, Call] | None:
    """The latest read of the same lines or, failing that, of the same file."""
    reads = [
        (step.number, call)
        for step in steps
        for call in step.calls
        if call.name == stub.name and _path(call) == _path(stub)
        if _text(call) and not _is_stub(call)
    ]
    alike = [(number, call) for number, call in reads if call.arguments == stub.arguments]
    return (alike or reads)[-1] if reads else None


def lines_again(steps: Sequence[Step], lineage: Lineage) -> str:
    """A notice with the folded reads that the newest step's results point to, or nothing."""
    if not lineage.fold:
        return ""
    lines = []
    for stub in filter(_is_stub, steps[-1].calls):
        number, read = _first_read(stub, steps) or (0, None)
        if not read or number >= lineage.fold.quoted:
            continue
        title = f"Your read of {one_line(str(_path(read)))} at #{number}:"
        if not any(f"\n{title}\n" in notice.text for _, notice in lineage.notices):
            lines += [title, *quoted(_text(read))]
    if not lines:
        return ""
    reason = "The client refers you to an earlier result, which has left your context. Here it is."
    span = [OUTPUT_OPENS, *lines, OUTPUT_CLOSES]
    return "\n".join(["<carryon-notice>", reason, *span, "</carryon-notice>"])
