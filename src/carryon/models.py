"""Context windows and prices, from the data that ships with genai-prices."""

from functools import lru_cache
from typing import Any, NamedTuple

from carryon.core.usage import Usage

DEFAULT_WINDOW = 200_000
GEMINI_PRO_WINDOW = 1_000_000  # genai-prices has none for these models
FIVE_MINUTES, TEN_MINUTES, HALF_AN_HOUR, ONE_HOUR = 300, 600, 1_800, 3_600  # seconds
MILLION = 1_000_000
LONGEST_NAME = 200  # characters; a name comes from a request, and is matched against patterns


class Facts(NamedTuple):
    """Prices are in dollars for a million tokens."""

    window: int | None
    fresh: float  # tokens that are written to the cache
    fresh_long: float  # and to the one-hour cache
    cached: float
    uncached: float
    output: float
    vendor: str = ""  # who made the model, whichever cloud serves it
    # A prompt of more than so many tokens is billed, all of it, at other prices. Longest first.
    tiers: tuple[tuple[int, Facts], ...] = ()

    def price(self, usage: Usage) -> float:
        """In dollars. For a sum of several calls, the tier is that of their mean prompt."""
        size = usage.prompt / max(usage.calls, 1)
        rates = next((rates for start, rates in self.tiers if size > start), self)
        plain = max(usage.prompt - usage.cached - usage.written, 0)
        total = (
            plain * rates.uncached
            + usage.cached * rates.cached
            + (usage.written - usage.written_long) * rates.fresh
            + usage.written_long * rates.fresh_long
            + usage.output * rates.output
        )
        return total / MILLION


# For a model with no known prices. Most vendors relate cache writes and reads to input like this.
ASSUMED = Facts(None, fresh=3.75, fresh_long=6.0, cached=0.3, uncached=3.0, output=15.0)


def _rate(price: Any, size: int, otherwise: float) -> float:
    """What a price, which may be tiered or absent, comes to for a prompt of this size."""
    if price is None:
        return otherwise
    passed = [tier.price for tier in getattr(price, "tiers", ()) if size > tier.start]
    return float(passed[-1] if passed else getattr(price, "base", price))


def _facts_at(found: Any, size: int) -> Facts:
    prices = found.model_price
    vendor = "anthropic" if "claude" in found.model.id else found.provider.id
    is_gemini_pro = found.model.id.startswith("gemini") and "-pro" in found.model.id
    uncached = _rate(prices.input_mtok, size, otherwise=0.0)
    fresh = _rate(prices.cache_write_mtok, size, otherwise=uncached)
    return Facts(
        window=found.model.context_window or (GEMINI_PRO_WINDOW if is_gemini_pro else None),
        fresh=fresh,
        fresh_long=_rate(prices.cache_write_1h_mtok, size, otherwise=fresh),
        cached=_rate(prices.cache_read_mtok, size, otherwise=uncached),
        uncached=uncached,
        output=_rate(prices.output_mtok, size, otherwise=0.0),
        vendor=vendor,
    )


def facts(model: str) -> Facts | None:
    return _looked_up(model[:LONGEST_NAME].rpartition("/")[2]) if model else None


def _cloud_of(name: str) -> str | None:
    """The clouds have their own prices for Claude, and their own ways to spell its names."""
    if "anthropic.claude" in name:
        return "aws"
    return "google" if name.startswith("claude") and "@" in name else None


@lru_cache(maxsize=256)
def _looked_up(name: str) -> Facts | None:
    import genai_prices  # slow to import, and not needed for short runs

    usage = genai_prices.Usage(input_tokens=1)
    try:
        found = genai_prices.calc_price(usage, name, provider_id=_cloud_of(name))
    except LookupError, ValueError:
        return None
    starts = [tier.start for tier in getattr(found.model_price.input_mtok, "tiers", ())]
    tiers = tuple((start, _facts_at(found, start + 1)) for start in reversed(starts))
    return _facts_at(found, 0)._replace(tiers=tiers)


def window_of(model: str) -> int:
    return (facts(model) or ASSUMED).window or DEFAULT_WINDOW


def cache_life(model: str) -> float:
    """Seconds until an unused prompt cache expires, unless a request asks for longer."""
    known = facts(model) or ASSUMED
    if known.vendor == "anthropic":
        return FIVE_MINUTES
    if known.vendor == "openai":  # the models that charge for a cache write also keep it longer
        return HALF_AN_HOUR if known.fresh > known.uncached else TEN_MINUTES
    return ONE_HOUR
