"""Each record as lines of a checkpoint.

Every line of text from the conversation stands behind a prefix that names its voice, or is
flattened into one line that CarryOn began. So none can pass for another voice or for a heading.
"""

from carryon.checkpoint import describe_words, describe_work
from carryon.checkpoint.scene import Scene
from carryon.core.records import (
    Command,
    Duty,
    File,
    Finding,
    Insight,
    Lookup,
    ModelRecord,
    Note,
    Plan,
    Record,
    Setup,
    State,
    Tasks,
    Words,
    Work,
)
from carryon.core.text import clip, one_line, quoted
from carryon.core.transcript import voiced
from carryon.workspace.notices import cite


class Describer(Scene):
    def lines(self, record: Record, length: int) -> list[str]:
        """`length` is about how many characters of text to show; with 0 it is a single line."""
        match record:
            case File():
                return describe_work.file(self, record, length)
            case Finding():
                return self._finding(record, length)
            case Command():
                return describe_work.command(self, record, length)
            case Lookup():
                return describe_work.lookup(self, record, length)
            case Insight() | Work() | Setup() | Duty():
                return self._told(record, length)
            case State():
                return [f"{one_line(record.text, 400)} (#{record.step})"]
            case Tasks():
                old = [task for task in record.tasks if task.status == "completed"][:-8]
                lines = [
                    f"Your list at #{record.step}:",
                    *([f"{len(old)} earlier tasks are done."] if old else []),
                ]
                tasks = (task for task in record.tasks if task not in old)
                return lines + [
                    one_line(f"[{t.status or 'pending'}] {t.id} {t.text}", 400) for t in tasks
                ]
            case Plan():
                status = "approved by the user" if record.approved else "proposed, NOT approved"
                return [
                    f"#{record.step} {status}:",
                    *voiced("agent", clip(record.text, length, record.step)),
                ]
            case Note():
                return describe_words.note(record, length)
            case Words():
                return describe_words.words(record, length, length, "")

    def _finding(self, finding: Finding, length: int) -> list[str]:
        if length > 300:
            claim = clip(finding.claim, length, finding.step)
        elif finding.caution and len(finding.claim) > max(length, 120):
            claim = f"… {one_line(finding.caution, 300)}"
        else:
            claim = one_line(finding.claim, length or 120)
        lines = voiced("agent", claim) or ["you>"]
        lines[0] = f"#{finding.step} {lines[0]}"
        if finding.quote and length:
            lines += [
                f"Source: {self.path(finding.source)} (#{finding.source_step})",
                *quoted(finding.quote),
            ]
        return [*lines, f"({stale})"] if (stale := self.staleness(finding)) else lines

    def _told(self, told: ModelRecord, length: int) -> list[str]:
        facts = [cite(told.steps), self.staleness(told)]
        unchecked = any(self.holds(path, step) is None for path, step in told.about)
        if told.topic in ("approval", "object", "state") and (unchecked or not told.about):
            facts.append("unverified")
        elif told.topic == "approval":
            facts += [
                f"of {self.path(p)} {self.ledger.label(p, self.ledger.version_at(p, n))}"
                for p, n in told.about
            ]
        text = one_line(told.text, length or 160)
        head = f"{told.topic.capitalize()} ({'; '.join(filter(None, facts))}): {text}"
        return [head, *(voiced(told.voice, told.quote) if length else ())]
