"""File text as tools show it: numbered listings, search hits and patches."""

import re
from collections.abc import Iterator
from itertools import pairwise, takewhile

from carryon.calls.effects import Changed, Saw

MOST_HITS, LONGEST_HIT = 2_000, 1_000  # lines, and characters of one
NUMBERED_SHARE, CLIENT_LINES = 0.8, 8  # of a listing's lines, and those that a client may add
FEWEST_NUMBERED = 3  # lines of a listing, unless they are a third of all
_NUMBERED = re.compile(r"^ *+(\d{1,9})(?:→|\t|: ?|\| ?|$)(.*)$", re.MULTILINE)
_HIT = re.compile(r"(?:([^\s:]{1,300}?\.\w{1,8})[:-])?(\d{1,9})[:-](.*)")
_HIT_IN_ONE = re.compile(r"(\d{1,9})[:-](.*)")
_SECTION = re.compile(r"^\*\*\* (Add|Update|Delete) File: (.+)$", re.MULTILINE)
_FOOTER = re.compile(r"(?:\[|\.\.\. \()(?:Showing lines|\d++ more lines).*+")
_CUTS = (
    "tokens truncated", "Warning: truncated output", "<elided_chars>", "lines truncated]",
    "chars truncated", "characters truncated", "<persisted-output>", "<response clipped>",
    "[Showing lines", "output limited to", "[... output truncated", "<tool_output_masked>",
    "Output too large. Showing first",
)  # fmt: skip
_SHORTENED = ("[Omitted long", "[truncated]", "(line truncated to")  # marks within one line
_NO_TEXT = ("File unchanged since", "<path>", "<system-reminder>", "<persisted-output>")


def is_cut(text: str) -> bool:
    """Whether a client left part of this output out."""
    return any(mark in text for mark in _CUTS)


def _whole(lines: list[tuple[int, str]], text: str) -> tuple[tuple[int, str], ...]:
    """The lines, without those that a client shortened."""
    marks = [mark for mark in (*_CUTS, *_SHORTENED) if mark in text]
    if not marks:
        return tuple(lines)
    return tuple((n, line) for n, line in lines if not any(mark in line for mark in marks))


def read_plain(path: str, text: str, first: int) -> Saw:
    """Output that is a file's text from line `first` on, with no numbers of its own."""
    if not text or text.startswith(_NO_TEXT):
        return Saw(path)
    body, _, last = text.rstrip("\n").rpartition("\n\n")
    if _FOOTER.fullmatch(last):
        if "Showing lines" in last and f"lines {first}-" not in last:
            return Saw(path)  # the client kept the end
        text = body
    lines = text.rstrip("\n").split("\n")
    if is_cut(text):
        lines = list(takewhile(lambda line: not is_cut(line), lines))
    return Saw(path, _whole(list(enumerate(lines, first)), text))


def read_listing(path: str, text: str, first: int | None) -> Saw:
    """`first` is the number of the first line, in case the output has no numbers of its own."""
    numbered = [(int(number), line) for number, line in _NUMBERED.findall(text)]
    count = text.rstrip("\n").count("\n") + 1
    in_order = all(earlier < later for (earlier, _), (later, _) in pairwise(numbered))
    is_most = len(numbered) >= (count - CLIENT_LINES) * NUMBERED_SHARE
    is_enough = len(numbered) >= min(count / FEWEST_NUMBERED, FEWEST_NUMBERED)
    if numbered and in_order and is_most and is_enough:
        return Saw(path, _whole(numbered, text))
    return Saw(path) if first is None else read_plain(path, text, first)


def read_hits(text: str, only: str | None) -> Iterator[Saw]:
    """Lines that a search found. `only` is the file searched, whose name such output omits."""
    hits: dict[str, list[tuple[int, str]]] = {}
    for line in text.split("\n", MOST_HITS)[:MOST_HITS]:
        hit = _HIT.match(line) if len(line) <= LONGEST_HIT else None
        if hit and only and (bare := _HIT_IN_ONE.match(line)):
            hits.setdefault(only, []).append((int(bare[1]), bare[2]))
        elif hit and hit[1]:
            hits.setdefault(hit[1], []).append((int(hit[2]), hit[3]))
    marked = text if is_cut(text) or any(mark in text for mark in _SHORTENED) else ""
    return (Saw(path, _whole(lines, marked), searched=True) for path, lines in hits.items())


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
