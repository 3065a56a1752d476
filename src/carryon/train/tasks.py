"""The tasks of `carryon eval`, as environments. A tool call is a reply that holds a JSON object."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from carryon.measure.tasks import TASKS
from carryon.measure.tasks.episode import SYSTEM, WORDS

CALLING = 'To call a tool, reply with {"name": "...", "arguments": {...}} alone. The tools:'


class EvalTask:
    def __init__(self, task: str, length: int = 8, words: int = WORDS, binary: bool = True) -> None:
        if task not in TASKS:
            raise ValueError(f"`task` must be one of {', '.join(TASKS)}")
        self._kind, self._length, self._words, self._binary = TASKS[task], length, words, binary
        self._folder: TemporaryDirectory[str] | None = None

    def reset(self, seed: int) -> str:
        self._folder = TemporaryDirectory(prefix="carryon-")
        self._task = self._kind(Path(self._folder.name), seed, self._length, self._words)
        self._requests, self._calls = self._task.messages(), 0
        tools = [json.dumps(schema["function"]) for schema in self._task.schemas()]
        return "\n".join([SYSTEM, CALLING, *tools, "", next(self._requests)])

    def step(self, reply: str) -> str | None:
        if "{" not in reply or self._calls >= self._task.patience:
            self._calls = 0
            return next(self._requests, None)
        self._calls += 1
        try:
            call, _ = json.JSONDecoder().raw_decode(reply, reply.index("{"))
            name, arguments = str(call["name"]), dict(call.get("arguments", {}))
        except KeyError, TypeError, ValueError:
            return 'Error: a call is a JSON object with "name" and "arguments"'
        return self._task.call(name, arguments)

    def reward(self) -> float:
        verdict = self._task.verdict()
        return float(verdict.binary) if self._binary else verdict.partial

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()
