"""Each record as lines of a checkpoint.

Every line of text from the conversation stands behind a prefix that names its voice, or is
flattened into one line that CarryOn began. So none can pass for another voice or for a heading.
"""

from carryon.checkpoint import describe_screen, describe_words, describe_work
from carryon.checkpoint.scene import Scene
from carryon.core.records import (
    BriefLine,
    Command,
    Duty,
    File,
    Finding,
    Guide,
    Insight,
    Lookup,
    ModelRecord,
    Note,
    Plan,
    Record,
    Run,
    Setup,
    State,
    Tasks,
    Words,
    Work,
)
from carryon.core.records.told import PASSING
from carryon.core.text import clip, one_line
from carryon.core.transcript import voiced
from carryon.workspace.notices import cite

BRIEF = 120  # characters of a finding that is shown as one line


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
            case Run():
                return describe_screen.lines(record, whole=bool(length), quotes=bool(length))
            case Insight() | Work() | Setup() | Duty():
                return self._told(record, length)
            case BriefLine():
                return [self._brief_line(record, length)]
            case State():
                return [f"{one_line(record.text, 400)} (#{record.step})"]
            case Tasks():
                return [one_line(f"[{task.status}] {task.text}") for task in record.tasks] or [
                    "No tasks"
                ]
            case Guide():
                return [f"{self.path(record.path)}, as read at #{record.step}"]
            case Plan():
                return [f"#{record.step} you> {one_line(record.text, length or BRIEF)}"]
            case Note():
                return describe_words.note(record, length)
            case Words():
                return describe_words.words(record, length, "")

    def _finding(self, finding: Finding, length: int) -> list[str]:
        claim = (
            clip(finding.claim, length, finding.step) if length else one_line(finding.claim, BRIEF)
        )
        return [f"#{finding.step} {line}" for line in voiced("agent", claim) or ["you>"]]

    def _brief_line(self, line: BriefLine, length: int) -> str:
        # A decision outlasts the edits that carry it out, so only a checked version outdates it.
        may_age = line.topic == "state" or (self.ledger.current and line.topic != "next")
        stale = self.staleness(line) if may_age else ""
        facts = ["" if line.topic in PASSING else f"id {line.id}", stale]
        facts.append(f"unverified: {', '.join(line.unseen)}" if line.unseen else "")
        aside = f" ({'; '.join(filter(None, facts))})" if any(facts) else ""
        return f"{cite(line.steps)}{aside} you> {one_line(line.text, length or BRIEF)}"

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
