"""Every way of keeping a context small that can be measured, behind one interface."""

from collections.abc import Callable
from typing import Any

from carryon import settings
from carryon.context import Context
from carryon.core import summaries
from carryon.core.messages import Json
from carryon.core.presets import PRESETS
from carryon.errors import SettingsError, needing
from carryon.measure import baselines
from carryon.runtime.sessions import summed
from carryon.store.store import Usage

PROVIDERS_THRESHOLD = 150_000
SUMMARIES = ("summary", "guided", "threshold", "compactionrl")
NAMES = ("full", "window", "cleared", "carryon", *list(PRESETS)[1:], *SUMMARIES)


class Strategy:
    """It serves one conversation: `view` maps each history to what is sent."""

    def __init__(self, view: baselines.Viewer = list) -> None:
        self.view = view
        self.close: Callable[[], None] = lambda: None
        self.context: Context | None = None  # where the strategy is CarryOn's
        self.model = ""  # the name of the model that it calls
        self.usage = Usage(calls=0)  # of those calls
        self.folds: list[str] = []  # each checkpoint or summary
        self.outcomes: dict[str, int] = {}


def _carryon(**options: Any) -> Strategy:
    def view(history: list[Json]) -> list[Json]:
        sent = context.view(history)
        context.wait()
        strategy.usage, strategy.outcomes = context.fold_usage, context.fold_outcomes
        return sent

    strategy = Strategy(view)
    options = {"workspace": "", "store": ":memory:", **options}
    context = Context(on_fold=lambda fold: strategy.folds.append(fold.text), **options)
    strategy.context, strategy.close = context, context.close
    strategy.model = context.settings.model.split(":", 1)[-1]
    return strategy


def _summary(name: str, chosen: settings.Settings, built: Any) -> Strategy:
    if not (built or chosen.model):
        raise SettingsError(f"the strategy {name} needs a model: set `model`")
    with needing("model"):
        from carryon.fold.model.client import FoldModel
        from carryon.measure.summarising import summarising

    def spent(used: Usage) -> None:
        strategy.usage = summed(strategy.usage, used)

    context, threshold, keep = {
        "threshold": (PROVIDERS_THRESHOLD, 0, 0),
        "compactionrl": (
            chosen.window or summaries.CONTEXT,
            min(summaries.THRESHOLD, (chosen.window or summaries.CONTEXT) // 6),
            summaries.KEPT_STEPS,
        ),
    }.get(name, (chosen.budget, 0, 0))
    model, strategy = FoldModel(chosen, built), Strategy()
    prompt = "guided" if name == "guided" else "summary"
    strategy.view = summarising(
        model, prompt, context, threshold, keep, spent, strategy.folds.append
    )
    strategy.model, strategy.close = model.name, model.close
    return strategy


def make(name: str, **options: Any) -> Strategy:
    """A new strategy by its name. `options` are those of a `Context`."""
    if name not in NAMES:
        raise SettingsError(f"strategy must be one of: {', '.join(NAMES)}")
    if name == "carryon" or name in PRESETS:
        return _carryon(**options if name == "carryon" else options | {"preset": name})
    built = None if isinstance(options.get("model"), str) else options.pop("model", None)
    options.pop("versions", None)
    chosen = settings.load(**options)
    if name in SUMMARIES:
        return _summary(name, chosen, built)
    if name == "full":
        return Strategy()
    return Strategy((baselines.window if name == "window" else baselines.clearing)(chosen.budget))
