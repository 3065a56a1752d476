"""One rollout, as tokens: when it compacts, and what each of its context windows held.

Sampled ids are kept as they came, in their own segment and wherever a later one repeats them.
Only the first time are they trained.
"""

from collections.abc import Generator
from itertools import chain
from typing import Literal, NamedTuple

from msgspec import Struct

from carryon.core import summaries
from carryon.train.config import Rollout
from carryon.train.template import Template


class Request(NamedTuple):
    tokens: list[int]
    limit: int
    summarising: bool = False


class Sample(NamedTuple):
    tokens: list[int]
    logprobs: list[float]


class Segment(Struct):
    """One context window. It ends with its last sampled token."""

    tokens: list[int] = []
    sampled: list[int] = []  # positions in `tokens`
    logprobs: list[float] = []  # one for each of those
    summary: int = 0  # how many of them, at the end, are the summary

    def add(self, request: Request, sample: Sample) -> None:
        self.tokens = request.tokens + sample.tokens
        self.sampled += range(len(request.tokens), len(self.tokens))
        self.logprobs += sample.logprobs
        self.summary = len(sample.tokens) if request.summarising else 0


class Episode(Struct):
    seed: int
    version: int  # of the weights that sampled it
    segments: list[Segment] = []
    summaries: list[str] = []
    reward: float = 0.0
    ending: Literal["done", "turns", "context"] = "done"
    error: str = ""  # why it was lost, if it was


# Yields a request and is sent its sample, or yields a reply and is sent what the agent sees next.
Play = Generator[Request | str, Sample | str | None]


def play(episode: Episode, task: str, template: Template, settings: Rollout) -> Play:
    """Fill in `episode`. It does no I/O, so that a driver can batch many of these."""
    head = template.head(template.encode(task))
    context, segment = head, Segment()
    steps: list[list[int]] = []

    def sample(
        prompt: list[int], limit: int, summarising: bool = False
    ) -> Generator[Request, Sample | str | None, list[int]]:
        """The sampled tokens, or none if the context is full."""
        prompt = prompt + template.reply_start
        request = Request(prompt, min(limit, settings.context - len(prompt)), summarising)
        if request.limit < 1:
            episode.ending = "context"
            episode.error = "" if episode.segments else "the task alone fills `rollout.context`"
            return []
        answer = yield request
        assert isinstance(answer, Sample)
        if not segment.tokens:
            episode.segments.append(segment)
        segment.add(request, answer)
        return answer.tokens

    for _ in range(settings.turns):
        if (
            summaries.is_due(settings.context, len(context), settings.threshold)
            and len(steps) > settings.keep
            and len(episode.summaries) < settings.compactions
        ):
            asked = context + template.user(template.encode(settings.summary_prompt))
            if not (summary := (yield from sample(asked, settings.summary_tokens, True))):
                return
            episode.summaries.append(template.decode(summary))
            said = [token for token in summary if token not in template.stops]
            message = template.user(template.encode(settings.summary_header) + said)
            segment, steps = Segment(), steps[-settings.keep :]
            context = [*head, *message, *chain.from_iterable(steps)]
        if not (reply := (yield from sample(context, settings.reply_tokens))):
            return
        seen = yield template.decode(reply)
        if not isinstance(seen, str):
            return
        observation = template.user(template.encode(seen)[: settings.observation_tokens])
        steps.append(template.reply_start + reply + template.closing(reply) + observation)
        context = context + steps[-1]
    episode.ending = "turns"
