"""Shortening what the agent proposed, so that the user's answer to it still makes sense."""

import re

from carryon.core.text import line_at, one_line

BRIEF = 600  # characters; up to this length a proposal is one line, and its options stand for it
MOST_PICKED = 4
PICKED, LISTED = 240, 70  # characters of an option that the answer names, and of any other
LEAD = 400  # characters before a list in which its question is looked for
FURTHEST = 1_500  # the same, before the end of a proposal
LEAST_SENTENCE = 30  # characters; "Ready?" needs the one before it
_FIRST_WORD = re.compile(r"^\S{1,20}(?=\s)")
_BREAK = re.compile(r"[.!?]\s+|[。！？\n]\s*")
_QUESTION = re.compile(r"\?(?!\w)|[？؟]")
_OPTION = re.compile(r"^[^\w\n]{0,8}(?:\w+ )?([A-Ha-h1-9])[.):：）](?!\w).*", re.MULTILINE)
# A label that stands alone, and is not the article in "add a test".
_LABEL = re.compile(r"(?<![\w.'’/-])(?!a (?!and |or )\w)[A-Ha-h1-9](?![\w'’/-]|\.\w)", re.ASCII)


def _ending(text: str, limit: int) -> str:
    """The end, where the question usually is, with a little of the start."""
    asks = [mark.end() for mark in _QUESTION.finditer(text, max(len(text) - limit * 3, 0))]
    end = asks[-1] if asks and len(text) - asks[-1] > limit // 2 else len(text)
    start = limit // 4 if limit >= 400 else 0
    cut = max(end - limit + start, start)
    # Half a sentence can say the opposite of the whole, if it has lost its "not".
    breaks = [found.end() for found in _BREAK.finditer(text, max(cut - PICKED, start), end)]
    breaks = [at for at in breaks if end - at > LEAST_SENTENCE]
    cut = min(breaks, key=lambda at: abs(at - cut), default=cut)
    kept = f" {text[cut:end]}" if breaks else _FIRST_WORD.sub("", text[cut:end])
    return f"{text[:start]}…{kept}{'…' * (end < len(text))}"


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


def shortened(text: str, answer: str, limit: int) -> str:
    """About `limit` characters of a proposal: its end or, if it offers a choice, what was chosen."""
    if len(text) <= limit + 20:
        return text
    lines = _choice(text, answer, limit > LISTED)
    if lines and limit <= BRIEF:
        return "… " + " … ".join(lines)
    ending = _ending(text, limit)
    if not (lines or _QUESTION.search(ending)) and limit > LISTED:
        lines = _question(text, len(text) - FURTHEST, len(text))
    flat = " ".join(ending.split())
    return "".join(f"… {line}\n" for line in lines if line.strip("…") not in flat) + ending
