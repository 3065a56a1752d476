"""Each record as lines of a checkpoint.

Every line of text from the conversation stands behind a prefix that names its voice, or is
flattened into one line that CarryOn began. So none can pass for another voice or for a heading.
"""

import re
from collections.abc import Mapping
from functools import cached_property
from itertools import islice

from carryon.core import notices, proposals
from carryon.core.checkpoint import voiced
from carryon.core.ledger import Ledger
from carryon.core.notices import cite
from carryon.core.records import (
    Command,
    Duty,
    File,
    Finding,
    Insight,
    Lookup,
    Note,
    Plan,
    Proposal,
    Record,
    Records,
    Setup,
    State,
    Tasks,
    Words,
    Work,
)
from carryon.core.text import clip, defuse, is_scratch, one_line, prefixed, quoted, typed

_OUTCOMES = {
    "works": "Works",
    "ran": "Ran",
    "failed": "Failed",
    "unfinished": "Unfinished",
    "running": "Started",
    "refused": "Refused, did not run",
}
_CHANGES = {
    "wrote": "you wrote it",
    "edited": "you edited it",
    "changed": "your command changed it",
    "made": "it appeared while your call ran",
    "deleted": "you deleted it",
}
_OUTPUT_NOTE = re.compile(r"<[\w-]*(?:stdout|stderr|notification|shell_command|selection)>")


def _spoken(prefix: str, text: str) -> list[str]:
    return prefixed(prefix, defuse(text))


class Describer:
    def __init__(
        self, records: Records, ledger: Ledger, folder: str, absolute: Mapping[str, str] = {}
    ) -> None:
        """Paths are given from `folder`. `absolute` has those that may be relative to another."""
        self.records, self.ledger, self.folder, self._absolute = records, ledger, folder, absolute

    def path(self, path: str) -> str:
        path = self._absolute.get(path, path)
        return one_line(path.removeprefix(self.folder + "/") if self.folder else path, 400)

    def holds(self, path: str, step: int) -> bool | None:
        holds, file = self.ledger.holds(path, step), self.records.get(f"file:{path}")
        if holds is None and isinstance(file, File) and file.changed_at > step:
            return False
        return holds

    @cached_property
    def _changes(self) -> list[tuple[int, str]]:
        """The objects that changed last, the latest first."""
        last = {file.path: file.changed_at for file in self.records.warm(File)}
        last |= {path: seen[-1].since for path, seen in self.ledger.sightings.items() if seen[1:]}
        latest = sorted(zip(last.values(), last, strict=True), reverse=True)
        return list(
            islice(((step, path) for step, path in latest if step and not is_scratch(path)), 50)
        )

    def stale_paths(self, record: Finding | Command | Proposal) -> list[str]:
        """The objects that have changed since a finding or a result was about them."""
        about = record.about
        if isinstance(record, Command) and record.checks:
            about = (
                *((path, record.step) for at, path in self._changes if at > record.step),
                *about,
            )
        return list(dict.fromkeys(path for path, step in about if self.holds(path, step) is False))

    def _staleness(self, record: Finding | Command | Proposal) -> str:
        stale = self.stale_paths(record)
        if not stale:
            return ""
        # With checked versions each path is named. Without, all of it is unverified anyway.
        named = stale[: 8 if self.ledger.current else 1]
        more = " and more" if stale[len(named) :] else ""
        return f"stale: {', '.join(map(self.path, named))}{more} changed since"

    def lines(self, record: Record, length: int) -> list[str]:
        """`length` is about how many characters of text to show; with 0 it is a single line."""
        match record:
            case File():
                return self._file(record, length)
            case Finding():
                return self._finding(record, length)
            case Command():
                return self._command(record, length)
            case Lookup():
                label = (
                    "Sub-agent on"
                    if record.topic == "report"
                    else "Page"
                    if record.topic == "page"
                    else "Done:"
                )
                label = (
                    label if record.outcome in ("works", "ran") else _OUTCOMES[record.outcome] + ":"
                )
                times = f", {record.tries} times" if record.tries > 1 else ""
                subject = (
                    record.subject.replace(self.folder + "/", "") if self.folder else record.subject
                )
                head = f"{label} {one_line(subject, max(length, 400))} (#{record.step}{times})"
                return [head, *(quoted(clip(record.quote, length, record.step)) if length else ())]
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
                    *_spoken("you> ", clip(record.text, length, record.step)),
                ]
            case Note():
                text = clip(record.text, length, record.step)
                relays_output = _OUTPUT_NOTE.match(record.text)
                return [
                    f"#{record.step}",
                    *(quoted(text) if relays_output else _spoken("client> ", text)),
                ]
            case Words():
                return self.words(record, length, length, "")

    def words(self, words: Words, length: int, prompt_length: int, date: str) -> list[str]:
        lines = []
        if words.prompt and prompt_length:
            prompt = proposals.shortened(words.prompt, words.text, prompt_length)
            lines = _spoken(
                "you> ", prompt if prompt_length > proposals.BRIEF else " ".join(prompt.split())
            )
            lines[:1] = [f"#{words.prompt_step} {line}" for line in lines[:1]]
        head = (
            f"#{words.step} {date + ', ' if date else ''}{'answered' if words.answered else 'OPEN'}"
        )
        said = typed(clip(words.text, length, words.step))
        if words.via:
            return [*lines, f"{head} (the user {words.via})", *said]
        return [*lines, f"{head} {said[0]}", *said[1:]]

    def _file(self, file: File, length: int) -> list[str]:
        facts = [f"{_CHANGES[file.change]} at #{file.changed_at}"] if file.change else []
        if file.step > file.changed_at:
            facts.append(f"seen at #{file.step}")
        line = f"{self.path(file.path)}: {', '.join(facts)}"
        holds = self.ledger.holds(file.path, file.step)
        if holds is False:
            line += f"; stale: it has changed since. {notices.now(file.path, self.ledger)}"
        elif holds and file.change != "deleted":
            line += (
                f"; {self.ledger.label(file.path, self.ledger.current[file.path])}, unchanged since"
            )
        elif holds is None and self.ledger.looked:
            line += "; unverified"
        return [
            line,
            *([f"you> {one_line(file.remark, length)}"] if file.remark and length else []),
        ]

    def _finding(self, finding: Finding, length: int) -> list[str]:
        if length > 300:
            claim = clip(finding.claim, length, finding.step)
        elif finding.caution and len(finding.claim) > max(length, 120):
            claim = f"… {one_line(finding.caution, 300)}"
        else:
            claim = one_line(finding.claim, length or 120)
        lines = _spoken("you> ", claim) or ["you>"]
        lines[0] = f"#{finding.step} {lines[0]}"
        if finding.quote and length:
            lines += [
                f"Source: {self.path(finding.source)} (#{finding.source_step})",
                *quoted(finding.quote),
            ]
        return [*lines, f"({stale})"] if (stale := self._staleness(finding)) else lines

    def _told(self, told: Proposal, length: int) -> list[str]:
        facts = [cite(told.steps), self._staleness(told)]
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

    def _command(self, command: Command, length: int) -> list[str]:
        facts = [cite(command.steps[-min(command.tries, 3) :])]
        if command.code is not None:
            facts.append(f"exit {command.code}")
        if command.tries > 1:
            facts.append(f"{command.tries} times" + ", same error" * (command.outcome == "failed"))
        if command.folder and command.folder != self.folder:
            facts.append(f"in {self.path(command.folder)}")
        facts += filter(None, [self._staleness(command)])
        label, text = _OUTCOMES[command.outcome], command.command
        if "\n" in text:
            lines = [f"{label} ({', '.join(facts)}), this command:", *quoted(text)]
            lines += ["which printed:"] * bool(command.quote and length)
        else:
            lines = [
                f"{label}: {defuse(text) if command.script else f'`{defuse(text)}`'} ({', '.join(facts)})"
            ]
            lines = [" ".join(lines[0].splitlines())]
        if length and command.quote:
            lines += quoted(clip(command.quote, length))
        if length and command.failure:
            fixes = ", ".join(map(self.path, command.fixed_by))
            lines += [
                f"Before your changes to {fixes}, it had failed with:"
                if fixes
                else "It had failed with:"
            ]
            lines += quoted(clip(command.failure, min(length, 300)))
        return lines
