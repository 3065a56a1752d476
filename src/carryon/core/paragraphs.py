"""Prose cut where a reader would cut it: at the end of a paragraph or a list, in any language."""

import re
from itertools import pairwise

LONGEST = 900  # characters; a longer paragraph is cut between the items of its list
SHORTEST = 240  # characters; a shorter one can seldom be understood alone
SHORT_CODE = 160  # characters
_SHELLS = ("bash", "sh", "shell", "console")
# One that the next follows at once, and not as a part of it. A single # may start a comment in code.
_EMPTY_HEADING = re.compile(r"^(#{2,6}) [^\n]*+\n\s*+(?=#{2,6} )(?!\1#)", re.MULTILINE)
_FENCED = re.compile(
    r"(?:^[^\n]{0,200}[:：]\**\n\s*+)?^ *```(?P<language>[^\n`]*)\n(?P<code>.*?)(?:^ *```|\Z)",
    re.MULTILINE | re.DOTALL,
)
_COLONS = (":", "：")
_RULE = re.compile(r"[-*_=─| :`]{3,}")  # a horizontal rule, or the one under a table's head
_ITEM = re.compile(r"(?:[-*•|]|\d{1,2}[.)]) ")
_SENTENCE_END = re.compile(r"(?<=[^\d\s][.!?])\s+|(?<=[。！？])\s*|\n")
# A character of a script that puts no spaces between words counts as a word.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]|[^\W_]+")


def _blocks(text: str) -> list[list[str]]:
    """The lines between blank lines. A fenced block stays in one piece."""
    blocks: list[list[str]] = [[]]
    fenced = False
    for line in map(str.rstrip, text.splitlines()):
        if line.lstrip().startswith("```"):
            fenced = not fenced
        elif not fenced and _RULE.fullmatch(line):
            continue
        if not fenced and (not line or line.startswith("#")):
            blocks.append([])
        if line:
            blocks[-1].append(line)
    return [block for block in blocks if block]


def leads_on(paragraph: str) -> bool:
    """Whether it is a heading, or announces what comes next."""
    last = paragraph.rpartition("\n")[2]
    is_title = last.startswith("#") or (last.startswith("**") and last.endswith("**"))
    return is_title or last.rstrip("*").endswith(_COLONS)


def _between_items(lines: list[str]) -> list[str]:
    if sum(map(len, lines)) <= LONGEST:
        return ["\n".join(lines)]
    pieces, fenced = [""], False
    for line in lines:
        if not fenced and len(pieces[-1]) > LONGEST // 2 and _ITEM.match(line):
            pieces.append("")
        fenced ^= line.lstrip().startswith("```")
        pieces[-1] += line + "\n"
    return [piece.rstrip() for piece in pieces]


def paragraphs(text: str, shortest: int = SHORTEST) -> list[str]:
    """A heading, or a line that introduces a list, stays with what follows it."""
    joined: list[list[str]] = []
    for block in _blocks(text):
        if joined and (leads_on(joined[-1][-1]) or _is_too_short(joined[-1], block, shortest)):
            joined[-1] += block
        else:
            joined.append(block)
    return [piece for lines in joined for piece in _between_items(lines)]


def _is_too_short(paragraph: list[str], following: list[str], shortest: int) -> bool:
    starts_section = following[0].startswith(("#", "```")) or leads_on(following[0])
    return sum(map(len, paragraph)) < shortest and not starts_section


def without_code(text: str) -> str:
    """Less its fenced blocks, each with the line that introduces it."""
    return _FENCED.sub("", text)


def without_sketches(text: str) -> str:
    """Less its long blocks of code, but for commands: once the work is done, the files have the code."""

    def shortened(block: re.Match[str]) -> str:
        is_kept = len(block["code"]) <= SHORT_CODE or block["language"].strip() in _SHELLS
        return block[0] if is_kept else ""

    return _EMPTY_HEADING.sub("", _FENCED.sub(shortened, text))


def sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def last_sentence(text: str) -> tuple[str, str]:
    """All that comes before it, and that sentence. The last item of a list is not one."""
    last = sentences(text)[-1] if text.strip() else ""
    line = text.rstrip().rpartition("\n")[2].lstrip()
    if _ITEM.match(line) or line.startswith("```"):
        return text, ""
    return text.rstrip().removesuffix(last).rstrip(), last


def word_pairs(text: str) -> frozenset[tuple[str, str]]:
    """What two texts share of these shows how far one repeats the other."""
    return frozenset(pairwise(["", *_WORD.findall(text.lower())]))
