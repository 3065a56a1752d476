"""The ways of folding that a `Context` offers."""

from msgspec import Struct, structs

AGENT, NONE = "agent", "none"  # as the setting `model`: the agent's own writes briefs, or none does


class Preset(Struct, frozen=True):
    rules: bool = True  # the rules fold at the budget, and their carriers and excerpts are shown
    scan_every: int = 0  # tokens; with 0, scans follow the budget
    carriers: bool = True
    context: bool = True  # the execution context, the user's words included


_PAPER = Preset(rules=False, scan_every=6_000)
PRESETS = {
    "default": Preset(),
    "paper": _PAPER,
    # The paper's ablations. They break promises on purpose, and are for measuring only.
    "paper-no-carriers": structs.replace(_PAPER, carriers=False),
    "paper-no-context": structs.replace(_PAPER, context=False),
}
