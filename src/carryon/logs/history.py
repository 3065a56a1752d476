"""Turn a log's messages, in the order they were written, into a valid history.

Every call is followed by exactly one result, and no result stands without its call. The wire
format says how they are spelled and ordered. A message that needs no repair passes whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from carryon.core.text import strings_in
from carryon.core.usage import Usage
from carryon.errors import LogError
from carryon.logs.content import as_summary, injected, unrecorded_call, user
from carryon.logs.run import Compaction, Message, ModelCall, Run
from carryon.wire import FORMATS
from carryon.wire.blocks import says_nothing

NO_RESULT = "[no result recorded]"
NO_MESSAGE = injected("[no message recorded]")


@dataclass
class Turn:
    """A reply, and all that follows it up to the next one. The first turn has no reply."""

    reply: list[Message] = field(default_factory=list)
    usages: Sequence[Usage] = ()
    time: float | None = None
    results: dict[str, Message] = field(default_factory=dict)
    said: list[Message] = field(default_factory=list)


class Mark(NamedTuple):
    """A point between two messages."""

    turn: int
    said: int


class _Cut(NamedTuple):
    turn: int
    summary: str | None
    opening: list[Message]
    kept_from: Mark


class History:
    def __init__(self, wire: str) -> None:
        self._format = FORMATS[wire]
        self._asked_at: float | None = None  # when the next reply's request was sent, if known
        self.turns = [Turn()]
        self._callers: dict[str, Turn] = {}
        self._cuts: list[_Cut] = []
        self._inherited = 0  # turns

    def reply(
        self,
        message: Message,
        usages: Sequence[Usage] = (),
        time: float | None = None,
        *,
        continues: bool = False,
    ) -> None:
        """Start a model call, or add to the last one's reply. `usages` has each run of the model."""
        if says_nothing(message) or ("role" in message and not self._format.whole_reply([message])):
            return
        if not (continues and self.turns[-1].reply):
            self.turns.append(Turn(time=self._asked_at or time))
        self._asked_at = None
        turn = self.turns[-1]
        turn.reply.append(message)
        # Each part of a reply repeats its usage, with the output counted so far.
        turn.usages = max(turn.usages, usages, key=_reported)
        for call_id in self._format.stand_ins(message, NO_RESULT):
            self._callers[call_id] = turn

    def add(
        self, message: Message, usages: Sequence[Usage] = (), time: float | None = None
    ) -> None:
        """Add any message."""
        if is_reply(message):
            last = self.turns[-1]
            adjacent = not last.results and not last.said
            self.reply(message, usages, time, continues=adjacent and self._format.SPLITS_REPLIES)
            return
        results, rest = self._format.results_in(message)
        for call_id, result in results.items():
            if call_id not in self._callers:
                self.add(unrecorded_call(self._format, call_id, result))
            if caller := self._callers.get(call_id):
                caller.results.setdefault(call_id, result)
        if rest:
            self.turns[-1].said.append(rest)
        self._asked_at = time or self._asked_at

    def inherit(self) -> None:
        """All so far is a parent's history, which a sub-agent was given. Its calls are the parent's."""
        self._inherited = len(self.turns)

    def mark(self) -> Mark:
        return Mark(len(self.turns) - 1, len(self.turns[-1].said))

    def before_replies(self, count: int) -> Mark:
        """The point just before the last `count` replies."""
        turn = max(len(self.turns) - 1 - count, 0)
        return Mark(turn, len(self.turns[turn].said))

    def compact(
        self,
        summary: str | None,
        opening: list[Message] | None = None,
        kept_from: Mark | None = None,
    ) -> None:
        """From here the agent saw `opening` (by default the summary), then all from `kept_from`."""
        if len(self.turns) == 1:  # the log starts here, so nothing else tells of what came before
            self._start_with(summary, opening or [])
            return
        opening = opening or ([self._user(summary)] if summary else [])
        now = self.mark()
        self._cuts.append(_Cut(now.turn, summary or None, opening, kept_from or now))

    def run(
        self,
        source: str,
        model: str | None = None,
        folder: str | None = None,
        tools: list[Message] | None = None,
    ) -> Run:
        messages: list[Message] = []
        calls, ends = [], []
        for number, turn in enumerate(self.turns):
            if reply := self._format.whole_reply(turn.reply):
                at = self._append(messages, reply)
                usage = turn.usages[0] if turn.usages else None
                if number >= self._inherited:
                    calls.append(ModelCall(at, usage, turn.time, tuple(turn.usages[1:])))
            messages += self._after(turn)
            ends.append(len(messages))
        if not messages:
            raise LogError("the log holds no messages")
        # A compaction takes effect at the next reply, so that it never parts a call and its result.
        compactions = [
            Compaction(ends[cut.turn], cut.summary, self._replacement(cut)) for cut in self._cuts
        ]
        model, folder = model or None, folder or None
        return Run(
            source, self._format.NAME, messages, calls, compactions, model, folder, tools or []
        )

    def _start_with(self, summary: str | None, opening: list[Message]) -> None:
        """What stayed in view may hold the user's own words, beside the summary."""
        for message in opening:
            if not (summary and summary in "".join(strings_in(message))):
                self.add(message)
        if summary:
            self.add(self._user(as_summary(summary)))

    def _user(self, text: str) -> Message:
        if self._format.NAME == "gemini":
            return {"role": "user", "parts": [{"text": text}]}
        return user(text)

    def _append(self, messages: list[Message], reply: list[Message]) -> int:
        """Add a reply, and return where it starts."""
        if self._format.ALTERNATES and (not messages or is_reply(messages[-1])):
            messages.append(self._user(NO_MESSAGE))
        messages += reply
        return len(messages) - len(reply)

    def _after(self, turn: Turn) -> list[Message]:
        results = list(turn.results.values())
        for part in turn.reply:
            for call_id, stand_in in self._format.stand_ins(part, NO_RESULT).items():
                if stand_in and call_id not in turn.results:
                    results.append(stand_in)
        return self._format.after_reply(results, turn.said)

    def _replacement(self, cut: _Cut) -> list[Message]:
        first, said = cut.kept_from
        messages = self._after(Turn(said=cut.opening + self.turns[first].said[said:]))
        for turn in self.turns[first + 1 : cut.turn + 1]:
            self._append(messages, self._format.whole_reply(turn.reply))
            messages += self._after(turn)
        return messages


def is_reply(message: Message) -> bool:
    if "role" in message:
        return message["role"] in ("assistant", "model")
    kind = message.get("type") or ""
    return kind == "reasoning" or kind.endswith("_call")


def _reported(usages: Sequence[Usage]) -> tuple[bool, int]:
    return bool(usages), sum(usage.output for usage in usages)
