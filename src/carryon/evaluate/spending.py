"""The spending limit. It is checked before each call, so the calls under way may pass it."""

import math
import threading

from carryon import models
from carryon.core.messages import Json
from carryon.core.usage import Usage
from carryon.errors import CarryOnError
from carryon.measure.strategies import Strategy


class OverLimit(CarryOnError):
    """No further call may be made."""


class Purse:
    def __init__(self, limit: float | None = None) -> None:
        self.limit = math.inf if limit is None else limit
        self.spent = 0.0
        self.unpriced: set[str] = set()  # models that were charged at assumed prices
        self._lock = threading.Lock()

    @property
    def is_empty(self) -> bool:
        return self.spent >= self.limit

    def check(self) -> None:
        if self.is_empty:
            raise OverLimit(f"the spending limit of ${self.limit:,.2f} is reached")

    def pay(self, model: str, used: Usage) -> float:
        """Returns the cost in dollars."""
        known = models.facts(model)
        cost = (known or models.ASSUMED).price(used)
        with self._lock:
            self.spent += cost
            self.unpriced |= set() if known else {model}
        return cost


class Paying:
    """Makes a strategy's views check the limit, and pay for the calls to its model."""

    def __init__(self, strategy: Strategy, purse: Purse) -> None:
        self.cost = 0.0
        self._strategy, self._purse, self._view = strategy, purse, strategy.view
        strategy.view = self._paid_view

    def _paid_view(self, history: list[Json]) -> list[Json]:
        self._purse.check()
        old = self._strategy.usage
        try:
            return self._view(history)
        finally:
            new = self._strategy.usage
            if new != old:
                self.cost += self._purse.pay(self._strategy.model, new - old)
