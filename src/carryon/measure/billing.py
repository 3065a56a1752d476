"""What a run's calls are billed, whatever they send."""

from collections.abc import Sequence

from msgspec import Struct, structs

from carryon import models
from carryon.core.messages import Json
from carryon.core.tokens import estimate
from carryon.core.usage import Usage
from carryon.errors import SettingsError
from carryon.logs.run import Run
from carryon.measure import counting, lapses
from carryon.measure.counting import Counting
from carryon.measure.lapses import Lapse
from carryon.wire.history import History

_FILLER = "Follow the house rules.\n" * 4


class Tariff(Struct, frozen=True):
    model: str  # whose prices these are
    prices: models.Facts
    priced: bool  # whether they are known, and not assumed
    counting: Counting
    prompt: str  # as long as the system prompt and tools that the log leaves out
    lapses: Sequence[Lapse]  # for each call
    outputs: Sequence[int]  # likewise, in tokens
    caches_replies: bool  # whether a reply enters the cache as it is written
    writes: bool  # whether new tokens are billed as cache writes
    long_cache: Sequence[bool]  # for each call: whether that is at the one-hour rate

    def usage(self, call: int, prompt: int, cached: int, output: int = 0) -> Usage:
        written = prompt - cached if self.writes else 0
        long = written if self.long_cache[call] else 0
        return Usage(prompt, cached, output, written=written, written_long=long)

    def reported(self, call: int, sent: int, repeated: int, rewritten: bool = False) -> Usage:
        """The usage of a call whose first `repeated` tokens were also those of the one before."""
        prompt = self.counting.fixed + sent
        held = self.counting.fixed + repeated if call else prompt
        if self.caches_replies and call and not rewritten:
            held = min(held + self.outputs[call - 1], prompt)
        return self.usage(call, prompt, self.lapses[call].left_of(held), self.outputs[call])

    def input_cost(self, usage: Usage) -> float:
        return self.prices.price(structs.replace(usage, output=0))

    def output_cost(self, usage: Usage) -> float:
        return self.prices.price(usage) - self.input_cost(usage)

    def request(self, call: int) -> Json:
        """What a proxy would have seen of a request, besides its messages."""
        fields: Json = {"model": self.model, "instructions": self.prompt}
        if self.long_cache[call]:
            fields["cache_control"] = {"type": "ephemeral", "ttl": "1h"}
        return fields


def known_prices(model: str) -> models.Facts | None:
    facts = models.facts(model)
    return facts if facts and facts.uncached else None


def require_prices(model: str) -> None:
    if not known_prices(model):
        raise SettingsError(f"no prices are known for {model!r}; name a model such as gpt-5.4")


def _outputs(run: Run, history: History, scale: float) -> list[int]:
    """Some clients log a reply's usage as it begins, so its text is the least that it counts as."""
    outputs = []
    for call in run.calls:
        visible = round(counting.reply_tokens(history, call.at) * scale)
        logged = call.usage.output if call.usage else 0
        outputs.append(logged if logged * counting.VISIBLE > visible else visible)
    return outputs


def _long_cache(run: Run) -> list[bool]:
    """A client may change its choice within a run, and a call that wrote nothing doesn't show it."""
    chosen, is_long = [], False
    for call in run.calls:
        if call.usage and call.usage.written:
            is_long = call.usage.written_long > call.usage.written / 2
        chosen.append(is_long)
    return chosen


def tariff(run: Run, history: History, prices: str = "") -> Tariff:
    """`prices` names a model whose prices replace those of the log's own. The cache is as logged."""
    if prices:
        require_prices(prices)
    own, model = run.model or "", prices or run.model or ""
    logged = Usage.total(call.usage for call in run.calls if call.usage)
    long_cache = _long_cache(run)
    lives = [models.ONE_HOUR if long else models.cache_life(own) for long in long_cache]
    counted, known = counting.fit(run, history), known_prices(model)
    return Tariff(
        model=model,
        prices=known or models.ASSUMED,
        priced=known is not None,
        counting=counted,
        prompt=_FILLER * round(counted.fixed / counted.scale / estimate(_FILLER)),
        lapses=lapses.as_logged(run, lives),
        caches_replies=lapses.holds_replies(run),
        outputs=_outputs(run, history, counted.scale),
        # Behind some gateways, a log's usage shows no writes for a model that has them.
        writes=model != own or logged.written > 0 or logged.calls < len(run.calls) / 2,
        long_cache=long_cache,
    )
