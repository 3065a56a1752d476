"""File text as tools show it: numbered listings, search hits and patches."""

import re
from collections.abc import Iterator

from carryon.calls.effects import Changed, Saw

_NUMBERED = re.compile(r"^ *(\d{1,9})(?:→|\t|: ?|\| ?|$)(.*)$", re.MULTILINE)
_HIT = re.compile(r"(?:([^\s:]+?\.\w{1,8})[:-])?(\d{1,9})[:-](.*)")
_SECTION = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
_FOOTER = re.compile(r"\n\n(?:\[|\.\.\. \()(?:Showing lines|\d+ more lines)[^\n]*\s*$")
_GAP = re.compile(r"tokens truncated|Warning: truncated output|<elided_chars>|lines truncated\]")


def read_listing(path: str, text: str, first: int | None) -> Saw:
    """`first` is the number of the first line, for output that has no numbers of its own."""
    numbered = [(int(number), line) for number, line in _NUMBERED.findall(text)]
    lines = _FOOTER.sub("", text).rstrip("\n").split("\n")
    in_order = numbered and numbered[-1][0] - numbered[0][0] >= len(numbered) - 1
    if (
        in_order
        and len(numbered) >= (len(lines) - 8) * 0.8
        and len(numbered) * 3 >= min(len(lines), 9)
    ):
        return Saw(path, tuple(numbered))
    if first is None or not text or text.startswith(("File unchanged since", "<path>")):
        return Saw(path)
    gap = (
        next((n for n, line in enumerate(lines) if _GAP.search(line)), None)
        if _GAP.search(text)
        else None
    )
    return Saw(path, tuple(enumerate(lines[:gap], first)))


def read_hits(text: str, only: str | None) -> Iterator[Saw]:
    """Lines that a search found. `only` is the file searched, whose name such output omits."""
    hits: dict[str, list[tuple[int, str]]] = {}
    for line in text.split("\n", 2_000)[:2_000]:
        if (hit := _HIT.match(line, 0, 1_000)) and (path := hit[1] or only):
            hits.setdefault(path, []).append((int(hit[2]), hit[3]))
    return (Saw(path, tuple(lines), searched=True) for path, lines in hits.items())


def read_diff(path: str, diff: str) -> Changed:
    hunks = []
    for hunk in re.split(r"^@@.*\n?", diff, flags=re.MULTILINE):
        lines = [line for line in hunk.rstrip("\n").split("\n") if not line.startswith("***")]
        old = "\n".join(line[1:] for line in lines if line[:1] in " -")
        new = "\n".join(line[1:] for line in lines if line[:1] in " +")
        if old != new:
            hunks.append((old, new))
    return Changed(path, "edited", hunks=tuple(hunks), whole_lines=True)


def added_lines(diff: str) -> str:
    return "\n".join(line[1:] for line in diff.split("\n") if line.startswith("+"))


def read_patch(patch: str) -> Iterator[Changed]:
    pieces = _SECTION.split(patch.rpartition("*** End Patch")[0] or patch)
    for action, path, body in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        path, body = path.strip(), body.removeprefix("\n")
        if action == "Add":
            yield Changed(path, "wrote", added_lines(body))
        elif action == "Delete":
            yield Changed(path, "deleted")
        elif moved := re.match(r"\*\*\* Move to: (.+)", body):
            yield Changed(path, "deleted")
            yield read_diff(moved[1].strip(), body)
        else:
            yield read_diff(path, body)
