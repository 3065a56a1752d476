"""What each recorded call needed from earlier steps, and whether a view still had it.

A call needs the names in its arguments, and the lines that it edits, if an earlier message holds
them. A miss is a call that needed something absent from its view: the agent would have had to
look it up first. It stands in for task success, and can't tell whether reasoning survived.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from carryon.calls.effects import Changed, Listed
from carryon.calls.tools import Tools
from carryon.context import Context
from carryon.core.masking import MASK, mask
from carryon.core.messages import Json
from carryon.core.steps import Step
from carryon.core.text import names_in, strings_in
from carryon.measure.meter import Meter, texts_in
from carryon.wire.history import History

LEAST_LINE = 12  # characters; shorter lines, such as a closing brace, can be guessed


class Miss(Struct, frozen=True):
    call: int
    step: int
    absent: dict[str, int]  # each name or line, with the latest step that holds it
    recalled: bool | None = None  # None where the strategy has no recall, or it wasn't tried


class Source(NamedTuple):
    message: int
    step: int


def hits_for(words: str, context: Context) -> list[int]:
    """The steps on the first page of a search."""
    return [int(number) for number in re.findall(r"(?m)^#(\d+)\b", context.recall(words))]


class Needs:
    """Made once for a run, since they are the same under every strategy."""

    def __init__(self, history: History, tools: Tools, messages: Sequence[Json]) -> None:
        """`messages` are the very objects that the strategies are given."""
        self._steps, self._tools, self._messages = history.steps, tools, messages
        self._texts = ["\n".join(texts_in(message)) for message in history.messages]
        self._sources = [Source(at, s.number) for s in self._steps for at in range(s.start, s.end)]
        self._masked: dict[int, str] = {}  # some of the texts, by message
        self._latest: dict[str, Source] = {}
        self._at: dict[int, tuple[Step, dict[str, Source]]] = {}  # by the index of a reply
        for step in self._steps:
            if step.calls:
                self._at[step.start] = step, self._of(step)
            for source in self._sources[step.start : step.end]:
                self._latest.update(dict.fromkeys(names_in(self._texts[source.message]), source))

    def _of(self, step: Step) -> dict[str, Source]:
        names: set[str] = set()
        olds: list[str] = []
        for call in step.calls:
            effects = self._tools.effects(call)
            if Listed not in map(type, effects):  # a to-do list acts on nothing
                names |= names_in("\n".join(strings_in(call.arguments)))
            olds += [old for e in effects if isinstance(e, Changed) for old, _ in e.hunks]
        needed = {name: self._latest[name] for name in sorted(names & self._latest.keys())}
        for line in dict.fromkeys(line.strip() for old in olds for line in old.splitlines()):
            source = self._holder(line, step) if len(line) >= LEAST_LINE else None
            if source:
                needed[line] = source
        return needed

    def _holder(self, line: str, step: Step) -> Source | None:
        earlier = range(step.start - 1, -1, -1)
        return next((self._sources[at] for at in earlier if line in self._texts[at]), None)

    def miss(self, call: int, reply: int, meter: Meter, context: Context | None) -> Miss | None:
        """What the reply that starts at this message needed, and the meter's last view lacks."""
        step, needed = self._at.get(reply, (None, {}))
        holders = {need: self._messages[source.message] for need, source in needed.items()}
        absent = meter.absent(holders)
        if not step or not absent:
            return None
        recalled = self._recall_finds(absent, context) if context else None
        shown = {self._shown(need, needed[need]): needed[need].step for need in absent}
        return Miss(call, step.number, shown, recalled)

    def _shown(self, need: str, source: Source) -> str:
        """Often only the text around a name shows that it is a credential."""
        if source.message not in self._masked:
            self._masked[source.message] = mask(self._texts[source.message])
        return need if need in self._masked[source.message] else MASK

    def _recall_finds(self, absent: Sequence[str], context: Context) -> bool:
        """Whether searching for each absent thing lists, on its first page, a step that holds it."""
        while absent:
            hits = [self._steps[number - 1] for number in hits_for(absent[0], context)]
            texts = [text for step in hits for text in self._texts[step.start : step.end]]
            left = [need for need in absent if not any(need in text for text in texts)]
            if absent[0] in left:
                return False
            absent = left
        return True
