"""The request for a summary, and how the caller's own function answers it."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, runtime_checkable

from carryon import wire
from carryon.core.messages import Json
from carryon.core.usage import Usage
from carryon.wire.closing import Closing
from carryon.wire.history import plain


class Question(NamedTuple):
    fields: Json  # of the agent's own request: its model, system prompt and tools
    messages: list[Json]  # the view, and the instruction
    limit: int | None  # tokens. This and the temperature are set only for a trained model.
    temperature: float | None


class Answer(NamedTuple):
    text: str  # kept even if it was cut off, as in training
    usage: Usage
    model: str = ""  # where it is the agent's, and so was not known before


type Ask = Callable[[Question], Answer]


@runtime_checkable
class Asker(Protocol):
    """A model that is not reached by a request in a wire format."""

    def ask(self, question: Question) -> Answer: ...


def through(send: Callable[[Json], Any]) -> Ask:
    """`send` takes a whole request, and returns the provider's response."""

    def ask(question: Question) -> Answer:
        format = wire.detect(question.messages, question.fields)
        request = {**question.fields, format.KEY: question.messages}
        if question.limit:
            limits = format.REPLY_LIMITS
            request[next((key for key in limits if key in request), limits[0])] = question.limit
        if question.temperature is not None:
            request["temperature"] = question.temperature
        response, reply = send(request), Closing()
        reply.feed(plain(response))
        return Answer(reply.so_far, wire.usage_of(response), str(request.get("model", "")))

    return ask
