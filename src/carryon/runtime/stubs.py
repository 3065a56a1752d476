"""A client may answer "unchanged" or "already loaded", believing that the model still sees it all."""

from collections.abc import Sequence

from carryon.calls import clients
from carryon.calls.answers import without_reminders
from carryon.calls.arguments import by_role
from carryon.core.entries import Fold
from carryon.core.lineage import Lineage
from carryon.core.messages import OUTPUT_CLOSES, OUTPUT_OPENS
from carryon.core.records import Note
from carryon.core.steps import Call, Step
from carryon.core.text import one_line, quoted
from carryon.core.transcript import voiced
from carryon.workspace import notices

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


def _is_told(title: str, lineage: Lineage) -> bool:
    return any(f"\n{title}\n" in notice.text for _, notice in lineage.notices)


def _reads(steps: Sequence[Step], lineage: Lineage, fold: Fold) -> list[str]:
    lines = []
    for stub in filter(_is_stub, steps[-1].calls):
        number, read = _first_read(stub, steps) or (0, None)
        if read and number < fold.quoted:
            title = f"Your read of {one_line(str(_path(read)))} at #{number}:"
            lines += [] if _is_told(title, lineage) else [title, *quoted(_text(read))]
    return [OUTPUT_OPENS, *lines, OUTPUT_CLOSES] if lines else []


def _skills(step: Step, lineage: Lineage, fold: Fold) -> list[str]:
    texts = [note.text for note in step.notes] + [c.result.text for c in step.calls if c.result]
    stubs = filter(None, map(clients.LOADED_SKILL.match, texts))
    names = {stub[1].rpartition(":")[2] for stub in stubs}  # a plugin's name may come first
    lines = []
    for note in lineage.records.warm(Note) if names else ():
        if note.topic != "skill" or note.name.rpartition(":")[2] not in names:
            continue
        title, skill = (
            f"The skill {one_line(note.name)} of #{note.step}:",
            voiced("client", note.text),
        )
        is_in_view = note.step >= fold.quoted or "\n".join(skill) in fold.checkpoint
        lines += [] if is_in_view or _is_told(title, lineage) else [title, *skill]
    return lines


def lines_again(steps: Sequence[Step], lineage: Lineage) -> str:
    """A notice with the folded skills and reads that the newest step points to, or nothing."""
    fold = lineage.fold
    lines = [*_skills(steps[-1], lineage, fold), *_reads(steps, lineage, fold)] if fold else []
    reason = "The client refers you to something that has left your context. Here it is."
    return notices.notice(lines, reason)
