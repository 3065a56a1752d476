"""What the agent's calls did, as lines of a checkpoint."""

from carryon.checkpoint.scene import Scene
from carryon.core.records import (
    Command,
    File,
    Lookup,
)
from carryon.core.text import clip, defuse, one_line, quoted
from carryon.workspace import notices
from carryon.workspace.notices import cite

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


def file(scene: Scene, file: File, length: int) -> list[str]:
    facts = [f"{_CHANGES[file.change]} at #{file.changed_at}"] if file.change else []
    if file.step > file.changed_at:
        facts.append(f"seen at #{file.step}")
    line = f"{scene.path(file.path)}: {', '.join(facts)}"
    holds = scene.ledger.holds(file.path, file.step)
    if holds is False:
        line += f"; stale: it has changed since. {notices.now(file.path, scene.ledger)}"
    elif holds and file.change != "deleted":
        line += (
            f"; {scene.ledger.label(file.path, scene.ledger.current[file.path])}, unchanged since"
        )
    elif holds is None and scene.ledger.looked:
        line += "; unverified"
    return [
        line,
        *([f"you> {one_line(file.remark, length)}"] if file.remark and length else []),
    ]


def command(scene: Scene, command: Command, length: int) -> list[str]:
    facts = [cite(command.steps[-min(command.tries, 3) :])]
    if command.code is not None:
        facts.append(f"exit {command.code}")
    if command.tries > 1:
        facts.append(f"{command.tries} times" + ", same error" * (command.outcome == "failed"))
    if command.folder and command.folder != scene.folder:
        facts.append(f"in {scene.path(command.folder)}")
    facts += filter(None, [scene.staleness(command)])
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
        fixes = ", ".join(map(scene.path, command.fixed_by))
        lines += [
            f"Before your changes to {fixes}, it had failed with:"
            if fixes
            else "It had failed with:"
        ]
        lines += quoted(clip(command.failure, min(length, 300)))
    return lines


def lookup(scene: Scene, record: Lookup, length: int) -> list[str]:
    label = (
        "Sub-agent on"
        if record.topic == "report"
        else "Page"
        if record.topic == "page"
        else "Done:"
    )
    label = label if record.outcome in ("works", "ran") else _OUTCOMES[record.outcome] + ":"
    times = f", {record.tries} times" if record.tries > 1 else ""
    subject = record.subject.replace(scene.folder + "/", "") if scene.folder else record.subject
    head = f"{label} {one_line(subject, max(length, 400))} (#{record.step}{times})"
    return [head, *(quoted(clip(record.quote, length, record.step)) if length else ())]
