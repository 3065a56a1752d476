"""Calls that keep the agent's to-do list."""

import re
from collections.abc import Iterator

from carryon.calls.arguments import Use
from carryon.calls.effects import Effect, Listed
from carryon.core.records import Task

_CREATED = re.compile(r"#(\w++)")


def whole_list(use: Use) -> Iterator[Effect]:
    tasks = []
    for number, item in enumerate(use.items("tasks")):
        text = (
            item.get("content") or item.get("step") or item.get("title") or item.get("description")
        )
        tasks.append(Task(str(number), str(text), str(item.get("status", ""))))
    yield Listed(tuple(tasks), whole=True)


def one_task(use: Use) -> Iterator[Effect]:
    arguments, created = use.call.arguments, _CREATED.search(use.ending.output)
    id = arguments.get("taskId") or (created[1] if created else use.call.id)
    text = str(arguments.get("subject", ""))
    if text and arguments.get("description"):
        text += f": {arguments['description']}"
    yield Listed((Task(str(id), text, str(arguments.get("status", ""))),), whole=False)
