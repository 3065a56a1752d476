"""A scripted agent whose calls have ids as real providers give them, and whose client edits."""

import copy
import hashlib
import json
import re

from scripted import Agent, Habits, bash, filler

from carryon import Context

CLEARED = "[Old tool result content cleared]"
SUMMARY = "This session is being continued from a previous conversation. The shop is half built."


def _random_looking(found):
    return "toolu_" + hashlib.sha256(found[0].encode()).hexdigest()[:24]


class Editor(Agent):
    def __init__(self, format, context, request="Build the kettle shop.", habits=None, **options):
        super().__init__(format, context, habits or Habits(), options.pop("caller", ""))
        self.options = options
        self.prompt = len(self.history)
        self.user(request)

    def ask(self, **options):
        return super().ask(**self.options | options)

    def add(self, *messages):
        return super().add(
            *json.loads(re.sub(r"\bcall\d+\b", _random_looking, json.dumps(messages)))
        )

    def probe(self, value, words=250):
        self.reply("", bash("./probe", f"{value}\n{filler(words, len(self.ends))}"))

    def _steps(self):
        starts = [self.prompt, *self.ends]
        return [copy.deepcopy(self.history[a:b]) for a, b in zip(starts, self.ends, strict=False)]

    def _set(self, steps):
        self.history, self.ends = self.history[: self.prompt], []
        for step in steps:
            Agent.add(self, *step)

    def clear(self, keep=1):
        """Empty the results of all but the newest steps, and drop their images."""
        steps = self._steps()
        for message in (message for step in steps[:-keep] for message in step):
            content = message.get("content") or message.get("parts")
            for part in [message, *(content if isinstance(content, list) else ())]:
                if part.get("role") == "tool" or part.get("type") == "tool_result":
                    part["content"] = CLEARED
                elif part.get("type") == "function_call_output":
                    part["output"] = CLEARED
                elif "functionResponse" in part:
                    part["functionResponse"] |= {"response": {"output": CLEARED}, "parts": []}
        self._set(steps)

    def _last(self, keep):
        """The newest steps, from a reply on."""
        steps = self._steps()[1:]
        start = max(len(steps) - keep, 0)
        while start and steps[start][0].get("role") == "user":
            start -= 1
        return steps[start:]

    def trim(self, keep=3):
        self._set([self._steps()[0], *self._last(keep)])

    def reopen(self, words, keep=10_000):
        """Put other words in the place of the opening message, and maybe of the steps after it."""
        self._set([[self.said(words)], *(self._last(keep) if keep else [])])

    def recall(self, what):
        own = {"name": self.options["name"]} if "name" in self.options else {}
        if not own and "client" not in self.options:
            own = {"conversation": self.history}
        return self.context.recall(what, caller=self.caller, **own)


def context_on(store, **settings):
    return Context(**{"budget": 4_000, "store": store} | settings)
