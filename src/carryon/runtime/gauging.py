"""What a provider's reported usage teaches about one conversation. It is not stored."""

import logging
from collections.abc import Mapping

from carryon.core.cutting import Cutting, Reading
from carryon.core.gauge import Gauge
from carryon.core.usage import Usage
from carryon.runtime.served import Served
from carryon.runtime.session import Session

log = logging.getLogger("carryon")


class Gauging:
    def __init__(self, gauge: Gauge) -> None:
        self._gauge, self._cutting = gauge, Cutting()
        self._fold = 0  # the newest step that the last fold saw
        self._reasoned = 0  # as reported since that fold; no message need show it
        self._has_warned = False

    def reported(self, session: Session, served: Served, used: Usage) -> None:
        fold = session.lineage.tracked
        if fold != self._fold:
            self._fold, self._reasoned = fold, 0
        # With this field, a request asks the server to clear what is old.
        if not (isinstance(served.view, Mapping) and "context_management" in served.view):
            self._cutting.take(self._reading(session, served, used))
        self._reasoned += used.reasoning
        if self._cutting.is_proven:
            self._fit(session, served)
        elif not self._cutting.is_suspected:
            self._gauge.reported(served.view_tokens, used.prompt, fold)

    def _reading(self, session: Session, served: Served, used: Usage) -> Reading:
        fold = session.lineage.fold
        tail = session.steps[fold.start - 1 if fold else 0 : served.step]
        reasoning = sum(step.reasoning for step in tail)
        # Vendors count an image, or a tool that is not loaded yet, too differently to compare.
        era = (self._fold, session.fixed_tokens(), sum(len(step.media) for step in tail))
        return Reading(served.view_tokens - reasoning, reasoning + self._reasoned, used.prompt, era)

    def _fit(self, session: Session, served: Served) -> None:
        window = self._cutting.window
        can_fit = session.fixed_tokens() < window
        if can_fit:
            self._gauge.overflowed(served.view_tokens, window)
        if not self._has_warned:
            self._has_warned = True
            log.warning(
                "The server reads only about %s tokens of a request, and drops the rest without "
                "saying so. %s Raise the server's context length (Ollama: OLLAMA_CONTEXT_LENGTH).",
                f"{window:,}",
                "Views are now folded to fit."
                if can_fit
                else "The system prompt and tools alone are more.",
            )
