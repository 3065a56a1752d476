"""Every way of keeping a context small that can be measured, behind one interface."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from carryon import settings
from carryon.context import Context
from carryon.core import summaries
from carryon.core.messages import Json
from carryon.core.presets import AGENT, NONE, PRESETS
from carryon.core.tokens import estimate
from carryon.core.usage import Usage
from carryon.errors import SettingsError, needing
from carryon.measure import baselines, stand_in
from carryon.measure.compaction import asking
from carryon.measure.compaction.sizes import Estimated, Trained
from carryon.measure.compaction.viewing import Compacting
from carryon.wire.asking import with_instruction

if TYPE_CHECKING:
    from carryon.fold.model.client import FoldModel

PROVIDERS_THRESHOLD = 150_000
MOST_THRESHOLD = 1 / 6  # of a context that is smaller than the paper's
COMPACTION_RL = "compactionrl"
SUMMARIES = ("summary", "guided", "threshold", COMPACTION_RL)
NAMES = ("full", "window", "cleared", "carryon", *list(PRESETS)[1:], *SUMMARIES)


class Strategy:
    """It serves one conversation: `view` maps each history to what is sent."""

    def __init__(self, view: baselines.Viewer = baselines.whole) -> None:
        self.view = view
        self.request: Json = {}  # the fields that are sent beside the messages
        self.now: float | None = None  # the time of a replayed call
        self.context: Context | None = None  # where the strategy is CarryOn's
        self.model = ""  # the name of the model that it calls
        self.usage = Usage(calls=0)  # of those calls
        self.folds: list[str] = []  # each checkpoint or summary
        self.outcomes: dict[str, int] = {}
        self.close: Callable[[], None] = lambda: None

    def answered(self, usage: Usage) -> None:
        """Take in what the provider reported for the last view."""


class _CarryOn(Strategy):
    context: Context

    def __init__(self, **options: Any) -> None:
        super().__init__(self._view)
        options = {"workspace": "", "store": ":memory:", **options}
        self._writer: asking.Asker | None = None  # of briefs
        if isinstance(options.get("model"), asking.Asker):
            self._writer, options["model"] = options["model"], AGENT
        self.context = Context(
            on_fold=lambda fold: self.folds.append(fold.text),
            clock=lambda: self.now or time.time(),
            **options,
        )
        self.close = self.context.close
        self.model = self.context.settings.model.split(":", 1)[-1] if self.context.scanner else ""

    def _view(self, history: list[Json]) -> list[Json]:
        self._served = self.context.serve({**self.request, "messages": history})
        if scanner := self.context.scanner:
            scanner.wait()  # a replayed agent takes no time, so the fold model would always be late
            self.usage, self.outcomes = scanner.usage, dict(scanner.outcomes)
        sent: list[Json] = self._served.view["messages"]
        self._history = history
        self._instruction = self._served.wants_brief and self.context.instruction(self._served)
        if self._writer and self._instruction:
            messages = with_instruction(self._served.view, self._instruction)["messages"]
            self._take(self._writer.ask(asking.Question(self.request, messages, None, None)))
        return sent

    def _take(self, answer: asking.Answer) -> None:
        self.context.briefed(self._served, answer.text, answer.usage)
        self.usage += answer.usage
        self.model = answer.model

    def answered(self, usage: Usage) -> None:
        self.context.report(self._served, usage)
        if self._instruction and not self._writer:
            scale = usage.prompt / self._served.view_tokens  # the model's tokens for each estimated
            prompt = usage.prompt + round(estimate(self._instruction) * scale)
            used = Usage(prompt, cached=usage.prompt, output=round(stand_in.TOKENS * scale))
            self._take(asking.Answer(stand_in.brief(self._history), used))


class _CompactionRL(Strategy):
    def __init__(self, chosen: settings.Settings, built: Any) -> None:
        super().__init__(lambda history: self._compacting.view(history, self.request))
        sizes = Trained(Path(chosen.trained).expanduser()) if chosen.trained else Estimated()
        terms = sizes.terms if isinstance(sizes, Trained) else _published(chosen)
        self._compacting = Compacting(terms, sizes, self._asker(chosen, built), self._written)

    def _asker(self, chosen: settings.Settings, built: Any) -> asking.Ask:
        if isinstance(built, asking.Asker):
            return built.ask
        if callable(built):
            return asking.through(built)
        model = _fold_model(COMPACTION_RL, chosen, built)
        self.model, self.close = model.name, model.close
        from carryon.measure.compaction import named

        return named.through(model)

    def _written(self, answer: asking.Answer) -> None:
        self.folds.append(answer.text)
        self.usage += answer.usage
        self.model = answer.model or self.model

    def answered(self, usage: Usage) -> None:
        self._compacting.answered(usage)


def _published(chosen: settings.Settings) -> summaries.Terms:
    with needing("model"):
        from carryon.fold.model.client import prompts_of

    context = chosen.window or summaries.CONTEXT
    threshold = min(summaries.THRESHOLD, int(context * MOST_THRESHOLD))
    return summaries.Terms(context, threshold, summaries.KEPT_STEPS, prompts_of(chosen)["summary"])


def _fold_model(name: str, chosen: settings.Settings, built: Any) -> FoldModel:
    if not built and chosen.model in ("", NONE, AGENT):
        raise SettingsError(f"the strategy {name} needs a model: set `model` to provider:name")
    with needing("model"):
        from carryon.fold.model.client import FoldModel

    return FoldModel(chosen, built)


def _summary(name: str, chosen: settings.Settings, built: Any) -> Strategy:
    def spent(used: Usage) -> None:
        strategy.usage += used

    model, strategy = _fold_model(name, chosen, built), Strategy()
    from carryon.measure.summarising import Summarising

    prompt = "guided" if name == "guided" else "summary"
    limit = PROVIDERS_THRESHOLD if name == "threshold" else chosen.budget
    strategy.view = Summarising(model, prompt, limit, spent, strategy.folds.append)
    strategy.model, strategy.close = model.name, model.close
    return strategy


def make(name: str, **options: Any) -> Strategy:
    """A new strategy by its name. `options` are those of a `Context`."""
    if name not in NAMES:
        raise SettingsError(f"strategy must be one of: {', '.join(NAMES)}")
    if name == "carryon":
        return _CarryOn(**options)
    if name in PRESETS:
        return _CarryOn(**options | {"preset": name})
    built = None  # a model that the caller made is no setting
    if not isinstance(options.get("model"), str):
        built = options.pop("model", None)
    options.pop("versions", None)
    chosen = settings.load(**options)
    if name == COMPACTION_RL:
        return _CompactionRL(chosen, built)
    if name in SUMMARIES:
        return _summary(name, chosen, built)
    if name == "full":
        return Strategy()
    if name == "window":
        return Strategy(baselines.window(chosen.budget))
    return Strategy(baselines.clearing(chosen.budget))
