"""What a scripted agent sees and does. It keeps nothing between calls.

It finds facts by their wording, wherever they stand in the view. It infers nothing and understands
no paraphrase, so it checks the mechanism and says nothing about a model.
"""

import re
from collections.abc import Sequence

from msgspec import Struct

from carryon.core.messages import Json
from carryon.core.steps import Call, passages
from carryon.wire.history import History

_REQUEST = re.compile(r"Request (\d+): (.*)")


class Move(Struct, frozen=True):
    """A reply. One with no tool ends the agent's turn."""

    text: str = ""
    tool: str = ""
    arguments: Json = {}


def call(tool: str, **arguments: str) -> Move:
    return Move("", tool, arguments)


class Seen:
    def __init__(self, view: Sequence[Json], can_recall: bool = False) -> None:
        history = History("")
        history.update(list(view))
        self._can_recall = can_recall
        self._calls: list[Call] = []  # since the newest request
        requests: dict[int, str] = {}
        texts = []
        for step in history.steps:
            texts.append("\n".join(text for _, text in passages(step)))
            self._calls += step.calls
            for found in _REQUEST.finditer(texts[-1]):
                number = int(found[1])
                if number > max(requests, default=0):
                    self._calls = [] if step.typed else list(step.calls)
                # A notice may quote a request clipped.
                requests[number] = max(requests.get(number, ""), found[2], key=len)
        self.text = "\n".join(texts)
        self.requests = [requests[number] for number in sorted(requests)]
        self.request = self.requests[-1] if requests else ""

    def fact(self, pattern: str) -> str:
        """The last match anywhere in the view, or nothing."""
        return _last(pattern, self.text)

    def told(self, pattern: str) -> str:
        """The match in the newest request that has one, or nothing."""
        return _last(pattern, "\n".join(self.requests))

    def result(self, tool: str, **arguments: str) -> str | None:
        """What such a call returned since the newest request, if the view shows one."""
        for made in reversed(self._calls):
            if made.name == tool and made.result and arguments.items() <= made.arguments.items():
                return made.result.text
        return None

    def picture(self, *tools: str) -> str:
        """The base64 of what the last call to these tools showed, if the view still has it."""
        results = [made.result for made in self._calls if made.name in tools]
        media = results[-1].media if results and results[-1] else ()
        return media[0].data if media else ""

    def once(self, tool: str, **arguments: str) -> Move | None:
        """The call, unless it was made for this request already."""
        return call(tool, **arguments) if self.result(tool, **arguments) is None else None

    def recall(self, query: str) -> Move | None:
        id = self.fact(r'<checkpoint id="(\w+)"')
        if not (self._can_recall and id) or self.result("recall", query=query) is not None:
            return None
        return call("recall", checkpoint=id, query=query)


def _last(pattern: str, text: str) -> str:
    matches = re.findall(pattern, text)
    return str(matches[-1]) if matches else ""
