"""Shortening what the agent proposed, so that the user's answer to it still makes sense."""

import re

from carryon.core.paragraphs import leads_on, paragraphs, sentences, without_code
from carryon.core.text import line_at, one_line

BRIEF = 600  # characters; up to this length a proposal is one line, and its options stand for it
SHORT_ANSWER = 30  # characters; such an answer means nothing without what it answers
MOST_PICKED = 4
PICKED, LISTED = 240, 70  # characters of an option that the answer names, and of any other
LEAD = 400  # characters before a list in which its question is looked for
FURTHEST = 1_500  # the same, before the end of a proposal
LEAST_SENTENCE = 40  # characters; "Ready?" needs the one before it
LONGEST_SENTENCE = 500  # characters
_QUESTION = re.compile(r"\?(?!\w)|[？؟]")
_OPTION = re.compile(r"^[^\w\n]{0,8}(?:\w+ )?([A-Ha-h1-9])[.):：）](?!\w).*", re.MULTILINE)
# A label that stands alone, and is not the article in "add a test".
_LABEL = re.compile(r"(?<![\w.'’/-])(?!a (?!and |or )\w)[A-Ha-h1-9](?![\w'’/-]|\.\w)", re.ASCII)


def _sentences(text: str) -> list[str]:
    """Those of its prose. Half a sentence can say the opposite of the whole, so none is cut."""
    lines = (line for line in without_code(text).splitlines() if not line.startswith(("#", "|")))
    said = (each for line in lines for each in sentences(line) if any(map(str.isalnum, each)))
    return [one_line(each, LONGEST_SENTENCE) for each in said]


def _leading(said: list[str], limit: int) -> list[str]:
    """The first sentences: enough to say something, and then as many as fit."""
    kept: list[str] = []
    for sentence in said:
        length = len(" ".join(kept))
        if length >= LEAST_SENTENCE and length + len(sentence) > limit:
            break
        kept.append(sentence)
    return kept


def _question(text: str, start: int, end: int) -> list[str]:
    marks = [mark.start() for mark in _QUESTION.finditer(text, max(start, 0), end)]
    return [line_at(text, at, PICKED).strip() for at in marks[-1:]]


def _choice(text: str, answer: str, all_of_it: bool) -> list[str]:
    """The options that an answer such as "B" or "do 2" names, with the questions around them.

    With `all_of_it`, an answer that names none gets the start of each.
    """
    labels = {label.upper() for label in _LABEL.findall(answer[:300])[:MOST_PICKED]}
    lists: list[dict[str, re.Match[str]]] = []
    for option in _OPTION.finditer(text) if labels or all_of_it else ():
        if (label := option[1].upper()) in "A1":
            lists.append({})
        if lists:
            lists[-1].setdefault(label, option)
    lists = [options for options in lists if len(options) > 1]
    if not (fitting := [options for options in lists if labels & options.keys()] or lists):
        return []
    first, *_, last = (options := fitting[-1]).values()
    before = _question(text, first.start() - LEAD, first.start())
    shown = [one_line(option[0], PICKED) for label, option in options.items() if label in labels]
    if not shown and all_of_it and (before or first[1] != "1"):  # else it may be a list of facts
        shown = [one_line(option[0], LISTED) for option in options.values()]
    return [*before, *shown, *_question(text, last.end(), len(text))] if shown else []


def _first_paragraph(text: str) -> list[str]:
    """The sentences of the first that says something."""
    each = map(_sentences, paragraphs(without_code(text), LEAST_SENTENCE))
    return next(filter(None, each), [])


def opening(text: str) -> str:
    """The sentence or two with which a reply begins."""
    return " ".join(_leading(_first_paragraph(text), 0))


def _runs(text: str, answer: str, limit: int, every_option: bool) -> list[list[str]]:
    """Runs of neighbouring sentences. A reply's start says what it is about, and its end what it asks."""
    if choice := _choice(text, answer, every_option):
        return [[line] for line in choice]
    said = _sentences(text)
    asks = [at for at, sentence in enumerate(said) if _QUESTION.search(sentence)]
    is_asked = bool(asks) and len(" ".join(said[asks[-1] :])) < FURTHEST
    if not is_asked and len(answer) >= SHORT_ANSWER:
        start = _leading(_first_paragraph(text), limit)
        while start[1:] and leads_on(start[-1]):
            start.pop()
        return [start]
    before = said[: asks[-1] + 1] if is_asked else said
    end = _leading(before[::-1], limit // 2)[::-1]
    start = _leading(before[: -len(end)], 0) if limit > LISTED else []
    return [start + end] if len(start + end) == len(before) else [start, end]


def shortened(text: str, answer: str, limit: int, shown: str = "") -> str:
    """About `limit` characters of what a message answers, on one line.

    If some of it is `shown` already, only a question or a picked option that is missing there.
    """
    if len(text) <= limit and not shown and "```" not in text:
        return " ".join(text.split())
    every_option = (
        len(answer) < SHORT_ANSWER and limit > LISTED and bool(_QUESTION.search(text[-FURTHEST:]))
    )
    runs = [
        [" ".join(part.split()) for part in run] for run in _runs(text, answer, limit, every_option)
    ]
    if shown:
        missing = (part for run in runs for part in run if part.strip("…") not in shown)
        runs = [[part] for part in missing if _QUESTION.search(part) or _OPTION.match(part)]
    line = " … ".join(" ".join(run) for run in runs if run)
    flat = " ".join(text.split())
    if line and not flat.startswith(line[:LEAST_SENTENCE]):
        line = f"… {line}"
    return line if not line or flat.endswith(line[-LEAST_SENTENCE:]) else f"{line} …"
