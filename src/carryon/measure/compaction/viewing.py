"""The views of one conversation. They are the contexts that `train/episode.py` builds from tokens."""

from collections.abc import Callable

from carryon import wire
from carryon.core import summaries
from carryon.core.messages import Json, Message
from carryon.core.summaries import Terms
from carryon.core.usage import Usage
from carryon.errors import CarryOnError
from carryon.measure.compaction.asking import Answer, Ask, Question
from carryon.measure.compaction.sizes import Estimated, Sized
from carryon.wire import chat, plain
from carryon.wire.asking import with_instruction
from carryon.wire.history import History
from carryon.wire.request import Fixed, Request


class Compacting:
    def __init__(
        self, terms: Terms, sizes: Estimated, ask: Ask, written: Callable[[Answer], object]
    ) -> None:
        self._terms, self._sizes, self._ask, self._written = terms, sizes, ask, written
        self._fields: Json = {}
        self._known, self._fixed = History(""), Fixed()
        self._sized: list[tuple[Message, Sized]] = []  # the history's messages
        self._summary = ""
        self._start = 0  # the first message that follows the summary, once there is one
        self._unseen: int | None = None  # tokens that the server counts and no message shows

    def answered(self, usage: Usage) -> None:
        if usage.prompt:
            self._unseen = max(usage.prompt - self._terms.framing.cue - self._counted(), 0)

    def view(self, history: list[Json], fields: Json) -> list[Json]:
        """`fields` are those that the agent's request has beside its messages."""
        self._fields = fields
        self._follow(history)
        terms, replies = self._terms, self._replies()
        used = self._counted() + (self._fixed.tokens if self._unseen is None else self._unseen)
        if len(replies) > terms.keep and summaries.is_due(terms.context, used, terms.threshold):
            self._summary = self._write(used)
            self._start = replies[-terms.keep]
        return self._shown()

    def _follow(self, history: list[Json]) -> None:
        known = self._known
        known.update(history)
        self._fixed.update(Request({**self._fields, chat.KEY: history}))
        head_end, before = known.head_end, self._sized
        self._sized = []
        for at, read in enumerate(known.messages):
            if at < len(before) and before[at][0] is read:
                self._sized.append(before[at])
            else:
                self._sized.append((read, self._sizes.of(history[at], read, at < head_end)))
        if self._start >= len(history):  # it was rewound to before the summary
            self._start = 0

    def _replies(self) -> list[int]:
        """Where each reply in view starts."""
        steps = self._known.steps
        return [step.start for step in steps if step.role == "agent" and step.start >= self._start]

    def _parts(self) -> tuple[list[Sized], list[Sized]]:
        """The head, and the messages in view that follow it."""
        sized, head_end = [own for _, own in self._sized], self._known.head_end
        return sized[:head_end], sized[self._start or head_end :]

    def _tokens_of(self, text: str) -> int:
        """Those of one of our own messages."""
        message = {"role": "user", "content": text}
        return self._sizes.of(message, wire.read(message), in_head=True).tokens

    def _counted(self) -> int:
        head, tail = self._parts()
        summary = self._tokens_of(self._terms.summary_header + self._summary) if self._start else 0
        return self._terms.framing.opening + summary + sum(own.tokens for own in head + tail)

    def _writer(self) -> wire.Wire:
        known = self._known
        chosen = wire.choose((read.wire for read in known.messages), known.sources, self._fields)
        if chosen.NAME not in (chat.NAME, plain.NAME):
            return chosen
        # Training gives the summary, and the request for it, a message of its own.
        return plain if self._terms.framing.alternates else chat

    def _shown(self) -> list[Json]:
        view, tail = ([own.message for own in part] for part in self._parts())
        if not self._start:
            return view + tail
        writer = self._writer()
        writer.insert(view, self._terms.summary_header + self._summary)
        writer.resume(view, tail)
        return view

    def _write(self, used: int) -> str:
        terms = self._terms
        messages = with_instruction(self._shown(), terms.summary_prompt, self._writer())
        limit = terms.summary_tokens
        if limit:
            free = terms.context - used - self._tokens_of(terms.summary_prompt) - terms.framing.cue
            limit = min(limit, free) if free > 0 else limit
        try:
            answer = self._ask(Question(self._fields, messages, limit, terms.temperature))
        except CarryOnError:
            raise
        except Exception as error:  # a baseline with a gap would be another baseline
            raise CarryOnError(
                f"the model failed to summarise a context of {used:,} tokens: {type(error).__name__}"
            ) from error
        self._written(answer)
        return answer.text
