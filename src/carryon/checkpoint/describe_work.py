"""What the agent's calls did, as lines of a checkpoint."""

from carryon.checkpoint.scene import Scene
from carryon.core.paths import is_absolute
from carryon.core.records import Command, File, Lookup, State
from carryon.core.records.work import Commit, Repository
from carryon.core.text import clip, defuse, is_scratch, one_line, quoted
from carryon.workspace import notices

MOST_REPOSITORIES, MOST_EARLIER_COMMITS, MOST_UNCOMMITTED = 2, 4, 10
LONGEST_COMMIT, LONGEST_FAILURE, LONGEST_SUBJECT = 100, 300, 400  # characters
_OUTCOMES = {
    "works": "Works",
    "ran": "Ran",
    "failed": "Failed",
    "unfinished": "Unfinished",
    "running": "Started",
    "refused": "Refused, did not run",
}
_TOPICS = {"report": "Sub-agent on", "page": "Page", "search": "Done:", "tool": "Done:"}
_CHANGES = {
    "wrote": "you wrote it",
    "edited": "you edited it",
    "changed": "your command rewrote it",
    "made": "written while your call ran",
    "deleted": "you deleted it",
    "reverted": "you restored it from git",
}
_OBSERVED = {"changed": "changed while your call ran", "deleted": "removed while your call ran"}


def file(scene: Scene, file: File, length: int = 0) -> list[str]:
    """That a file is unchanged goes without saying: its section's heading says it once."""
    facts = []
    if file.change:
        change = _CHANGES[file.change]
        if file.observed:
            change = _OBSERVED.get(file.change, change)
        facts.append(f"{change} at #{file.changed_at}")
    if file.step > file.changed_at:
        facts.append(f"seen at #{file.step}")
    line = f"{scene.path(file.path)}: {', '.join(facts)}"
    holds = scene.ledger.holds(file.path, file.step)
    if holds is False and scene.is_approved(file.path):
        line += "; that was an older version than the approved one, which is there now"
    elif holds is False:
        line += f"; stale: it has changed since. {notices.now(file.path, scene.ledger)}"
    elif file.absent and file.change != "deleted":
        line += "; not there now"
    elif holds is None and file.doubted_at:
        line += f"; #{file.doubted_at} may have changed it"
    elif holds is None and scene.ledger.looked and not file.absent:
        line += "; unverified"
    return [line]


def _label(command: Command) -> str:
    if command.outcome == "ran" and command.verdict == "failed":
        return "Printed failures"
    return "Refused or stopped" if command.maybe_ran else _OUTCOMES[command.outcome]


def _facts(scene: Scene, command: Command) -> str:
    facts = [f"#{command.step}"]
    if command.code:
        facts.append(f"exit {command.code}")
    if command.tries > 1 and command.outcome == "failed":
        facts.append(f"{command.tries} times, same error")
    if command.folder and command.folder != scene.folder:
        facts.append(f"in {scene.path(command.folder)}")
    if command.mended_at:
        facts.append(f"mended: passed at #{command.mended_at}")
    elif command.delivered_at and not command.retry:
        facts.append(f"a later {command.deliveries[-1]} worked at #{command.delivered_at}")
    elif stale := scene.staleness(command):
        facts.append(stale if scene.ledger.current else "stale: files changed since")
    return ", ".join(facts)


def _past_failure(scene: Scene, command: Command, length: int) -> list[str]:
    lead = "It had failed with:"
    if fixes := ", ".join(map(scene.path, command.fixed_by)):
        lead = f"Before your changes to {fixes}, it had failed with:"
    return [lead, *quoted(clip(command.failure, min(length, LONGEST_FAILURE)))]


def _spelled(text: str) -> str:
    return " ".join(defuse(text).splitlines())


def command(scene: Scene, command: Command, length: int) -> list[str]:
    """`length` is about how many characters of its output to quote."""
    label, facts = _label(command), _facts(scene, command)
    quote = quoted(clip(command.quote, length)) if length else []
    if "\n" in command.command:
        lines = [f"{label} ({facts}), this command:", *quoted(command.command)]
        if quote:
            lines.append("which printed:")
    elif command.script:
        lines = [f"{label}: {_spelled(command.command)} ({facts})"]
    else:
        lines = [f"{label}: `{_spelled(command.command)}` ({facts})"]
    lines += quote
    if length and command.failure:
        lines += _past_failure(scene, command, length)
    if command.retry:
        lines.append(f"Then `{_spelled(command.retry)}` got through (#{command.retry_at}).")
    return lines


def lookup(scene: Scene, record: Lookup, length: int) -> list[str]:
    label = _TOPICS[record.topic]
    if record.outcome not in ("works", "ran"):
        label = "Refused:" if record.outcome == "refused" else f"{_OUTCOMES[record.outcome]}:"
    times = f", {record.tries} times" if record.tries > 1 else ""
    subject = record.subject.replace(scene.folder + "/", "") if scene.folder else record.subject
    head = f"{label} {one_line(subject, max(length, LONGEST_SUBJECT))} (#{record.step}{times})"
    return [head, *(quoted(clip(record.quote, length, record.step)) if length else ())]


def _commit(commit: Commit, branch: str = "") -> str:
    words = [commit.hash]
    if commit.subject:
        words.append(f'"{one_line(commit.subject, LONGEST_COMMIT)}"')
    if commit.branch and commit.branch != branch:
        words.append(f"on {one_line(commit.branch)}")
    if commit.step:
        words.append(f"(#{commit.step})")
    return " ".join(filter(None, words)) or "unknown"


def _position(git: Repository) -> str:
    facts = []
    if git.branch:
        seen = f" (#{git.branch_at})" if git.branch_at > (git.head.step if git.head else 0) else ""
        facts.append(f"branch {one_line(git.branch)}{seen}")
    if git.head:
        facts.append(f"last commit {_commit(git.head, git.head.branch)}")
    if git.head and git.pushed:
        facts.append("pushed")
    elif git.head and git.head.step:
        facts.append("no push seen since")
    elif git.pushed_at:
        facts.append(f"you last pushed at #{git.pushed_at}")
    return ", ".join(facts)


def _is_within(scene: Scene, path: str, folder: str) -> bool:
    if folder in ("", scene.folder):
        return not is_absolute(scene.path(path))
    return scene.path(path).startswith(scene.path(folder) + "/")


def _uncommitted(scene: Scene, git: Repository) -> list[str]:
    """Whether earlier changes went into a commit is not known, so they are not spoken of."""
    files = sorted(scene.records.warm(File), key=lambda file: -file.changed_at)
    paths = [
        scene.path(file.path)
        for file in files
        if file.changed_at > git.settled_at
        and file.change not in ("reverted", "made")
        and not is_scratch(file.path)
        and _is_within(scene, file.path, git.folder)
    ]
    if not paths:
        return []
    named = ", ".join(paths[:MOST_UNCOMMITTED])
    if more := len(paths[MOST_UNCOMMITTED:]):
        named += f" and {more} more"
    return [f"Changed, with no commit seen since: {named}."]


def repositories(scene: Scene) -> list[str]:
    """The branch, commits, pushes and pull requests. It covers every `State` that has `git`."""
    states = sorted(scene.records.warm(State), key=lambda state: state.step)
    # The working folder may be known both as such and by its path. The later record holds.
    latest = {state.git.folder or scene.folder: state.git for state in states if state.git}
    lines = []
    for folder, git in list(latest.items())[-MOST_REPOSITORIES:]:
        where = "" if folder == scene.folder else f" in {scene.path(folder)}"
        facts = [_position(git)]
        earlier = [commit for commit in git.commits if commit != git.head][-MOST_EARLIER_COMMITS:]
        if earlier:
            listed = "; ".join(_commit(commit, git.branch) for commit in earlier)
            facts.append(f"you {'also ' if git.head else ''}committed {listed}")
        facts += [f"you opened {one_line(url)} (#{step})" for url, step in git.pulls]
        if any(facts):
            lines.append(f"Git{where}: {'; '.join(filter(None, facts))}.")
            lines += _uncommitted(scene, git)
    return lines
