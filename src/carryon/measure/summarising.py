"""The summary baselines: a model rewrites all that came before, and the agent waits for it."""

from collections.abc import Callable

from carryon import wire
from carryon.core import summaries
from carryon.core.messages import Json
from carryon.core.tokens import estimate
from carryon.core.usage import Usage
from carryon.errors import CarryOnError
from carryon.fold.model import briefs
from carryon.fold.model.client import FoldModel
from carryon.wire.history import History


def summarising(
    model: FoldModel, prompt: str, context: int, threshold: int, keep: int,
    spent: Callable[[Usage], object], folded: Callable[[str], object],
) -> Callable[[list[Json]], list[Json]]:  # fmt: skip
    known, summary = History(""), ""
    cut = newest = 0  # steps that the summary replaces, and the last that it has seen

    def write() -> str:
        earlier = f"Your earlier summary:\n{summary}\n\nSince then:\n" if summary else ""
        steps = [*known.steps[: known.head], *known.steps[max(cut, known.head) :]]
        text = earlier + briefs.steps_within(steps, model.room(prompt) - estimate(earlier))
        try:
            return model.start(model.ask(prompt, text, str, spent)).result()
        except Exception as error:  # a baseline with a gap would be another baseline
            raise CarryOnError(
                f"the model failed to write a summary: {type(error).__name__}"
            ) from error

    def view(history: list[Json]) -> list[Json]:
        nonlocal summary, cut, newest
        known.update(history)
        head, steps = known.head, known.steps
        used = estimate(summary) + sum(
            step.tokens for step in (*steps[:head], *steps[max(cut, head) :])
        )
        if (
            summaries.is_due(context, used, threshold)
            and len(steps) - keep > max(cut, head)
            and len(steps) > newest
        ):
            summary, cut, newest = write(), len(steps) - keep, len(steps)
            folded(summary)
        if not cut:
            return history
        kept = summaries.rebuilt(
            [], [], [history[s.start : s.end] for s in steps[head:newest]], keep
        )
        writer = wire.choose((message.wire for message in known.messages), known.sources, None)
        sent = history[: known.head_end]
        writer.insert(sent, summaries.HEADER + summary)
        writer.resume(sent, [*kept, *history[steps[newest - 1].end :]])
        return sent

    return view
