"""`carryon hook`: the one process behind every shim.

Starting Python takes far longer than a hook may, so the agent starts this once, as its child, and
asks it over pipes. No one else can reach it, and it ends when the agent closes them.
"""

import json
import logging
import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import BinaryIO

import msgspec
from msgspec import structs

from carryon import settings
from carryon.context import Context, Folded
from carryon.core.messages import Json
from carryon.core.presets import AGENT
from carryon.core.text import one_line, printable
from carryon.errors import CarryOnError
from carryon.plugins import claude, codex, commands, opencode, pi, viewing
from carryon.plugins.questions import Answer, Question
from carryon.plugins.threads import Thread, fold_line
from carryon.proxy import tool
from carryon.runtime import latest

type Handler = Callable[[Question, Thread, list[Json]], Answer]
type Events = Callable[[Context], Mapping[str, Handler]]

# For each agent: what its model calls the recall tool, and the events that are its own.
AGENTS: dict[str, tuple[str, Events]] = {
    "claude": (claude.RECALL, lambda context: claude.Claude(context).events),
    "opencode": (viewing.RECALL, lambda context: viewing.Viewing(opencode.DIALECT, context).events),
    "pi": (viewing.RECALL, lambda context: viewing.Viewing(pi.DIALECT, context).events),
}


class _Warnings(logging.Handler):
    """The agent has the terminal, so what is logged reaches the user through the shim."""

    def __init__(self, lines: list[str]) -> None:
        super().__init__(logging.WARNING)
        self._lines = lines

    def emit(self, record: logging.LogRecord) -> None:
        self._lines.append(f"CarryOn: {one_line(record.getMessage())}")


class Hook:
    def __init__(self, agent: str) -> None:
        recall, events = AGENTS[agent]
        self.unsaid: list[str] = []
        self._folds: list[Folded] = []
        workspace = os.environ.get("CARRYON_WORKSPACE") or "."
        # There a brief takes the place of the summary that the client would have asked for.
        is_briefed = agent == "claude" and not settings.load(workspace=workspace).model
        self._context = Context(
            workspace,
            model=AGENT if is_briefed else None,
            personal=True,
            recall=recall,
            on_fold=self._folds.append,
        )
        self._events = {"tool": self._tool, "command": self._command, **events(self._context)}
        self._threads: dict[str, Thread] = defaultdict(Thread)
        self._history: list[Json] = []

    def _tool(self, asked: Question, thread: Thread, history: list[Json]) -> Answer:
        result = tool.call(self._context, asked.name, asked.arguments, caller="")
        content = result["content"]
        return Answer(text=content[0]["text"], content=content, is_error=result["isError"])

    def _command(self, asked: Question, thread: Thread, history: list[Json]) -> Answer:
        return Answer(text=printable(commands.run(self._context, thread, asked.text)))

    def answer(self, line: bytes) -> Answer:
        # Unlike msgspec, `json` reads half of a surrogate pair, which JavaScript's strings may hold.
        asked = msgspec.convert(json.loads(line), Question)
        asked = structs.replace(asked, run=os.environ.get(latest.RUN, ""))
        if asked.added is not None:
            self._history = self._history[: asked.shared] + asked.added
        thread = self._threads[asked.client.session]
        self._folds.clear()
        answer = self._events[asked.event](asked, thread, self._history)
        if asked.helper:  # the screen is about the main conversation
            answer.status, answer.say = "", []
        elif answer.view:
            answer.say = [*map(fold_line, self._folds), *answer.say]
        answer.say = [*self.unsaid, *answer.say]
        self.unsaid.clear()
        return answer

    def close(self) -> None:
        self._context.close()


def _failure(error: Exception) -> Answer:
    """Another kind of error is named without its message, which may quote the conversation."""
    reason = one_line(str(error)) if isinstance(error, CarryOnError) else type(error).__name__
    return Answer(error=f"failed ({reason})")


def _serve(agent: str, questions: BinaryIO, answers: BinaryIO) -> None:
    hook = None
    for line in questions:
        try:
            if not hook:  # here, so that a wrong setting is told to the user like any failure
                hook = Hook(agent)
                logging.getLogger().handlers = [_Warnings(hook.unsaid)]
            answer = hook.answer(line)
        except Exception as error:
            answer = _failure(error)
        answers.write(json.dumps(msgspec.to_builtins(answer)).encode() + b"\n")
        answers.flush()
    if hook:
        hook.close()


def run(agent: str, questions: BinaryIO, answers: BinaryIO) -> None:
    if agent == "codex-tools":
        codex.serve_tools(questions, answers)
    elif agent != "codex":
        _serve(agent, questions, answers)
    elif not os.environ.get("CARRYON_PROXIED"):
        answers.write(json.dumps(codex.start(questions.read())).encode())
