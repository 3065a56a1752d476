"""Context windows and prices, from the data that ships with genai-prices."""

from functools import lru_cache
from typing import NamedTuple

DEFAULT_WINDOW = 200_000


class Facts(NamedTuple):
    """Prices are in dollars for a million tokens."""

    window: int | None
    fresh: float  # tokens that are written to the cache
    cached: float
    uncached: float
    output: float

    def cost(self, prompt: int, cached: int = 0, written: int = 0, output: int = 0) -> float:
        """In dollars. `prompt` includes the tokens read from the cache and those written to it."""
        plain = (prompt - cached - written) * self.uncached
        return (plain + cached * self.cached + written * self.fresh + output * self.output) / 1e6


# For a model with no known prices. Most vendors relate cache writes and reads to input like this.
ASSUMED = Facts(None, fresh=3.75, cached=0.3, uncached=3.0, output=15.0)


@lru_cache(maxsize=256)
def facts(model: str) -> Facts | None:
    from genai_prices import Usage, calc_price  # slow to import, and not needed for short runs

    def price(**cache: int) -> float:
        return float(calc_price(Usage(input_tokens=1_000, **cache), name).input_price) * 1_000

    name = model.rpartition("/")[2]
    try:
        window = calc_price(Usage(input_tokens=1), name).model.context_window
        output = calc_price(Usage(output_tokens=1_000), name).output_price
        return Facts(
            window,
            price(cache_write_tokens=1_000),
            price(cache_read_tokens=1_000),
            price(),
            float(output) * 1_000,
        )
    except LookupError, ValueError:
        return None


def terms_of(model: str) -> tuple[int, float]:
    """A model's window, and how many cache reads the extra cost of a cache write would pay for."""
    known = (facts(model[:200]) if model else None) or ASSUMED
    prices = known if known.cached else ASSUMED
    return known.window or DEFAULT_WINDOW, prices.fresh / prices.cached - 1
