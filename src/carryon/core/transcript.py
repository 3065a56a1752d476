"""A step as text, each line behind the voice that said it."""

from collections.abc import Iterable

from carryon.core.steps import Step, passages
from carryon.core.text import clip_tokens, defuse, prefixed, quoted, typed
from carryon.core.tokens import estimate

PREFIXES = {"agent": "you> ", "client": "client> ", "unsure": "unsure> "}
TEXT_SHARE = 0.75  # of a part's room, since prefixes add to every line


def voiced(voice: str, text: str) -> list[str]:
    if voice == "call":
        return [f"Your call {' '.join(defuse(text).split())}:"]
    if voice == "data":
        return quoted(text)
    if voice == "user":
        return typed(text)
    return prefixed(PREFIXES.get(voice, PREFIXES["client"]), defuse(text))


def transcript(step: Step, tokens: int | None = None) -> list[str]:
    """A step in full, without its thinking. With `tokens`, its longest parts are cut to fit."""
    parts = list(passages(step))
    most = None if tokens is None else fair_share([estimate(text) for _, text in parts], tokens)
    lines = [f"#{step.number}"]
    for voice, text in parts:
        if most is None or voice == "call":
            lines += voiced(voice, text)
        else:
            lines += voiced(voice, clip_tokens(text, int(most * TEXT_SHARE), step.number))
    if step.media:
        lines.append(f"({len(step.media)} image or document attached to #{step.number})")
    return lines


def fair_share(sizes: Iterable[int], total: int) -> int:
    """The largest cap on each size that keeps their sum within the total."""
    ordered = sorted(sizes)
    for done, size in enumerate(ordered):
        share = total // (len(ordered) - done)
        if size > share:
            return share
        total -= size
    return max(ordered, default=0) * 2  # all fit, with room for their prefixes
