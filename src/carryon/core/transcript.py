"""A step as text, each line behind the voice that said it."""

from collections.abc import Iterable

from carryon.core.steps import Step, passages
from carryon.core.text import clip_tokens, defuse, prefixed, quoted, typed
from carryon.core.tokens import estimate


def voiced(voice: str, text: str) -> list[str]:
    if voice == "call":
        return [f"Your call {' '.join(defuse(text).split())}:"]
    if voice in ("data", "user"):
        return quoted(text) if voice == "data" else typed(text)
    return prefixed("you> " if voice == "agent" else "client> ", defuse(text))


def transcript(step: Step, tokens: int | None = None) -> list[str]:
    """A step in full, without its thinking. With `tokens`, its longest parts are cut to fit."""
    parts = list(passages(step))
    most = None if tokens is None else fair_share([estimate(text) for _, text in parts], tokens)
    lines = [f"#{step.number}"]
    for voice, text in parts:
        # Prefixes add to every line, so the text gets less than all of its share.
        whole = most is None or voice == "call"
        lines += voiced(
            voice, text if whole else clip_tokens(text, (most or 0) * 3 // 4, step.number)
        )
    if step.media:
        lines.append(f"({len(step.media)} image or document attached to #{step.number})")
    return lines


def fair_share(sizes: Iterable[int], total: int) -> int:
    """The largest cap on each size that keeps their sum within the total."""
    ordered = sorted(sizes)
    for done, size in enumerate(ordered):
        if size > (share := total // (len(ordered) - done)):
            return share
        total -= size
    return max(ordered, default=0) * 2
