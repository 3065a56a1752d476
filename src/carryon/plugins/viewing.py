"""The agents that let a plugin change the messages before each call. They get the view itself."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from carryon.context import Context
from carryon.core.messages import NOTICE_OPENS, Json
from carryon.core.usage import Usage
from carryon.integrations import bridge
from carryon.integrations.bridge import Written
from carryon.logs.node import Node
from carryon.plugins.questions import Answer, Question
from carryon.plugins.threads import Thread, stale_lines, status_line

RECALL = "carryon_recall"


class Dialect(NamedTuple):
    """How an agent spells its messages."""

    spell: Callable[[Node], list[Json]]  # one of its own, as Chat's
    write: Callable[[list[Written | int], list[Json]], list[Json | int]]  # a view of a history
    usage: Callable[[Node], Usage]  # of a reply


class Viewing:
    def __init__(self, dialect: Dialect, context: Context) -> None:
        self._dialect, self._context = dialect, context
        self.events = {"call": self.call, "reply": self.reply}

    def call(self, asked: Question, thread: Thread, history: list[Json]) -> Answer:
        def spell(at: Written | int) -> list[Json]:
            assert isinstance(at, int)
            return self._dialect.spell(Node(history[at], f"message {at + 1}"))

        request = bridge.chat_request(asked.model, "", thread.unseen_tools("chat"), None)
        must_fold, thread.must_fold = thread.must_fold, False
        places: Sequence[Written | int] = range(len(history))
        view, served = bridge.serve(
            self._context, "", places, request, spell, bridge.written, asked.window,
            fold=must_fold, client=asked.client,
        )  # fmt: skip
        thread.note(served)
        answer = Answer(status=status_line(served))
        if served.changed:
            answer.view = self._dialect.write(view, history)
            last = view[-1]
            notice = last.text if isinstance(last, Written) else ""
            if notice.startswith(NOTICE_OPENS) and thread.is_news(notice):
                answer.say = stale_lines(notice)
        return answer

    def reply(self, asked: Question, thread: Thread, history: list[Json]) -> Answer:
        self._context.replied(thread.served, asked.text)
        thread.report(self._context, self._dialect.usage(Node(asked.usage or {}, "the usage")))
        return Answer()
