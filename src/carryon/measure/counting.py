"""How a run's provider counted tokens, fitted to the usage in its log.

A log leaves out the system prompt, the tool schemas and often the reasoning, and the provider's
tokenizer is unknown. So a request is taken to count as

    fixed + scale * (its estimated tokens) + (the reasoning hidden in its replies)

and every strategy's requests are counted in that one way.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from msgspec import Struct

from carryon.core.messages import Message
from carryon.core.text import as_json
from carryon.core.tokens import estimate
from carryon.logs.run import Run
from carryon.measure import baselines
from carryon.measure.meter import Meter
from carryon.wire.history import History

LEAST_CALLS = 2  # with usage; one alone can't tell the fixed part from the rest
LEAST_SCALE, MOST_SCALE = 0.25, 8.0  # beyond these, the usage is not that of these messages
VISIBLE = 1.5  # times its estimate, at most, that a reply's visible part is taken to count as
CLEARED = 10_000  # tokens; a request that shrinks by this much was cut by its client


class Counting(Struct, frozen=True):
    known: Mapping[int, Message]  # the run's messages, by their identity
    fixed: int
    scale: float = 1.0
    hidden: Mapping[int, int] = {}  # by the identity of each reply's first message
    # For each call as it was recorded: what the client had added or removed without logging it.
    # Claude Code attaches files after a compaction, and clears old results between two.
    unlogged: Sequence[int] = ()

    def meter(self) -> Meter:
        return Meter(self.known, self.scale, self.hidden)


class _Sample(NamedTuple):
    call: int
    estimated: int
    reported: int  # less the hidden reasoning


def reply_tokens(history: History, at: int) -> int:
    """The estimate for the reply that starts at this message."""
    tokens = 0
    while at < len(history.messages) and history.messages[at].role == "agent":
        tokens += history.messages[at].tokens
        at += 1
    return tokens


def _hidden(run: Run, history: History) -> dict[int, int]:
    """The output that each reply was billed for, beyond what the log shows of it."""
    found = {}
    for call in run.calls:
        if call.usage:
            unseen = call.usage.output - round(reply_tokens(history, call.at) * VISIBLE)
            found[id(run.messages[call.at])] = max(unseen, 0)
    return found


def _stretches(
    run: Run, known: Mapping[int, Message], hidden: Mapping[int, int]
) -> list[list[_Sample]]:
    """The calls that have usage, parted wherever the client cut its own history."""
    view, estimated, reasoned = baselines.recorded(run), Meter(known), Meter(known, 0, hidden)
    stretches: list[list[_Sample]] = []
    last_prompt, cut = 0, True
    for number, history in enumerate(baselines.histories(run)):
        sent, usage = view(history), run.calls[number].usage
        estimated.add(sent)
        reasoned.add(sent)
        cut = cut or estimated.rewritten
        if not usage:
            continue
        if cut or usage.prompt < last_prompt - CLEARED:
            stretches.append([])
        stretches[-1].append(_Sample(number, estimated.sent[-1], usage.prompt - reasoned.sent[-1]))
        last_prompt, cut = usage.prompt, False
    return stretches


def _scale(stretches: list[list[_Sample]]) -> float:
    """How much the requests really grew within each stretch, for each token estimated."""
    pairs = [(stretch[0], sample) for stretch in stretches for sample in stretch]
    estimated = sum(sample.estimated - first.estimated for first, sample in pairs)
    reported = sum(sample.reported - first.reported for first, sample in pairs)
    if estimated <= 0:
        return 1.0
    return min(max(reported / estimated, LEAST_SCALE), MOST_SCALE)


def _fitted(
    run: Run, known: Mapping[int, Message], hidden: Mapping[int, int]
) -> tuple[float, Counting]:
    """A fit, behind its total error in tokens."""
    stretches = _stretches(run, known, hidden)
    scale = _scale(stretches)
    rests = [round(first.reported - first.estimated * scale) for first, *_ in stretches]
    fixed, unlogged, error = max(rests[0], 0), [0] * len(run.calls), 0.0
    for stretch, rest in zip(stretches, rests, strict=True):
        start = stretch[0].call
        unlogged[start:] = [rest - rests[0]] * (len(unlogged) - start)
        error += sum(abs(rest + each.estimated * scale - each.reported) for each in stretch)
    return error, Counting(known, fixed, scale, hidden, unlogged)


def fit(run: Run, history: History) -> Counting:
    known = dict(zip(map(id, run.messages), history.messages, strict=True))
    if sum(bool(call.usage) for call in run.calls) < LEAST_CALLS:
        tools = estimate(as_json(run.tools)) if run.tools else 0
        return Counting(known, fixed=tools, unlogged=[0] * len(run.calls))
    # Some providers keep earlier reasoning in the prompt, and others drop it.
    fits = [_fitted(run, known, hidden) for hidden in ({}, _hidden(run, history))]
    return min(fits, key=lambda fit: fit[0])[1]
