"""What the fold model is sent: steps, shortened to fit and with their credentials masked."""

import re
from collections.abc import Iterable, Sequence

from carryon.core.records import ModelRecord
from carryon.core.steps import Step, passages
from carryon.core.text import clip, clip_tokens, one_line
from carryon.core.tokens import estimate
from carryon.core.transcript import fair_share, voiced
from carryon.fold.model.masking import mask
from carryon.fold.model.shapes import Candidate

MARGIN = 4_000  # characters masked beyond what is sent, so that no cut leaves half a key
MOST_QUOTABLE = 100
SPEECH = 6  # times the room of a tool's text, for what the user or the agent said


def steps_within(steps: Sequence[Step], tokens: int) -> str:
    """The steps, with their longest texts cut first. Data is cut sooner than speech."""
    parts = [(step.number, voice, text) for step in steps for voice, text in passages(step)]
    weights = [SPEECH if voice in ("user", "agent") else 1 for _, voice, _ in parts]
    sizes = [
        (estimate(text[:100_000]) + 1) // weight
        for (_, _, text), weight in zip(parts, weights, strict=True)
    ]
    pieces = (size for size, weight in zip(sizes, weights, strict=True) for _ in range(weight))
    share = max(fair_share(pieces, int(tokens * 0.8) - 6 * len(parts)), 12)
    lines, last = [], 0
    for (number, voice, text), weight in zip(parts, weights, strict=True):
        lines += [f"#{number}"] * (number != last)
        safe = mask(clip(text, share * weight * 8 + MARGIN))
        lines += voiced(voice, safe if voice == "call" else clip_tokens(safe, share * weight))
        last = number
    return clip_tokens("\n".join(lines), tokens)


def quotable(sent: str) -> dict[str, list[str]]:
    """The lines of a short input, to choose from: small models can't copy a passage exactly."""
    whole = re.sub(r" \[….*", "", sent)
    prefixes = {"user": r"user> +(\S.{0,159})", "other": r"(?:you>|\|) +(\S.{11,159})"}
    lines = {v: list(dict.fromkeys(re.findall(f"(?m)^{p}", whole))) for v, p in prefixes.items()}
    return lines if sum(map(len, lines.values())) <= MOST_QUOTABLE else {}


def within(lines: Iterable[str], tokens: int) -> str:
    """As many of the first lines as fit."""
    kept = []
    for line in lines:
        if (tokens := tokens - estimate(line) - 1) < 0:
            break
        kept.append(mask(line))
    return "\n".join(kept) or "(none)"


def record_line(record: ModelRecord) -> str:
    return f"id {record.id}, {record.topic}: {one_line(record.text, 600)}"


def candidate_line(candidate: Candidate) -> str:
    updates = f", updates {one_line(candidate.updates, 20)}" if candidate.updates else ""
    return f"{candidate.kind}: {one_line(candidate.subject)} (steps {candidate.steps}{updates})"
