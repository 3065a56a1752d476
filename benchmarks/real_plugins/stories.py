"""What the mock model does, where that differs from the runs behind the proxy."""

import json
from typing import Any

from provider import Reply
from scripted import checkpoint_id, checkpoint_in, lines_with, notices_in, text_of
from story import PARTS, PROMPTS, Part, Story
from visit import MID_TURN, Visit

RULE = "Never ship on a Friday."
PLAN_HOLDS = "plan mode holds across a fold"
DECISION = "Each shelf has a file of its own"


def is_for_a_brief(request: dict[str, Any]) -> bool:
    return "RULED OUT:" in json.dumps(request.get("messages", [])[-2:])


def _trimmed(request: dict[str, Any]) -> Any:
    """Claude Code ends a text with a newline when it joins another to it."""
    return json.loads(json.dumps(request).replace('</checkpoint>\\n"', '</checkpoint>"'))


class PluginVisit(Visit):
    def reply(self, format: str, request: dict[str, Any]) -> Reply:
        if is_for_a_brief(request):
            return Reply("", (("Bash", {"command": "touch forked"}),))
        was_judged = PLAN_HOLDS in self.passed
        reply = super().reply(format, _trimmed(request))
        # The client puts a note between a checkpoint's parts, where `text_of` doesn't look.
        if PLAN_HOLDS in self.passed and not was_judged:
            self.passed[PLAN_HOLDS] = "Plan mode is active" in json.dumps(request)
        return reply

    def _judge(self, request: Any) -> None:
        super()._judge(request)
        self.passed["a brief's call is not run"] = not (self.workspace / "forked").exists()
        said = lines_with(checkpoint_in(request), "user>", MID_TURN)
        self.passed["words in mid-turn are known to be the user's"] = bool(said)


class PluginStory(Story):
    """The project has a rule, and an approved file is replaced between two sessions."""

    def reply(self, format: str, request: dict[str, Any]) -> Reply:
        if is_for_a_brief(request):
            return Reply(f"STATE: {self.shelves} shelves are built (#2)\nDECIDED: {DECISION} (#2)")
        return super().reply(format, _trimmed(request))

    def _start(self) -> Part:
        part = super()._start()
        request = yield next(part)
        self.passed["the project's rule in the first call"] = text_of(request).count(RULE) == 1
        while True:
            try:
                request = yield part.send(request)
            except StopIteration:
                return

    def _survey(self) -> Part:
        self.passed["the rule in a sub-agent's first call"] = RULE in text_of((yield Reply()))
        rest = super()._survey()
        next(rest)
        yield from rest

    def _resume(self) -> Part:
        request = yield Reply()
        told = "\n".join([checkpoint_in(request), *notices_in(request)])
        self.passed["a stale approval in the first call"] = bool(lines_with(told, "logo", "stale"))
        request = yield from self._build(12)
        kept = (PROMPTS["resume"], RULE, "shelf1.py")
        self.passed["resumed"] = all(words in checkpoint_in(request) for words in kept)
        yield from self._finish("More shelves are done.")

    def _compact(self) -> Part:
        yield Reply()
        self.passed["/compact asks for no summary"] = False
        yield Reply("<summary>A shop.</summary>")

    def _compacted(self) -> Part:
        request = yield Reply()
        self.passed.setdefault("/compact asks for no summary", True)
        self.passed["/compact folds"] = "The plan: one page" in checkpoint_in(request)
        self.passed["/compact has a brief"] = "Where it stood" in text_of(request)
        self.passed["a decision lasts"] = text_of(request).count(DECISION) == 1
        request = yield from self._build(12)
        self.passed["words after /compact"] = text_of(request).count(PROMPTS["compacted"]) == 1
        self.passed["the client's own notes return"] = "working directory" in text_of(request)
        self.passed["plan mode stays left"] = "Plan mode is active" not in text_of(request)
        yield from self._finish("The last shelves are done.")


class CodexStory(PluginStory):
    """Codex compacts by itself, and is then told what its summary lost."""

    def reply(self, format: str, request: dict[str, Any]) -> Reply:
        if "CONTEXT CHECKPOINT COMPACTION" in text_of(request["input"][-1:]):
            return Reply("A shop is being built.")
        return super().reply(format, request)

    def _start(self) -> Part:
        request = yield Reply()
        self.passed["the project's rule in the first call"] = RULE in text_of(request)
        request = yield from self._do(self.agent.shell("sort -s -k99 ledger.log"))
        for part in range(PARTS):
            if not checkpoint_in(request):
                request = yield from self._do(
                    self.agent.read(self.workspace / f"catalogue{part}.txt")
                )
        told = checkpoint_in(request)
        self.passed["words and rule after its compaction"] = (
            PROMPTS["start"] in told and RULE in told
        )
        was_lost = self._code not in text_of(request)
        id = checkpoint_id(request) if told else ""
        request = yield from self._do(self.agent.recall(id, "supplier code"))
        self.passed["folded value recalled"] = was_lost and self._code in text_of(request)
        yield Reply("The catalogue is read.")

    def _resume(self) -> Part:
        told = "\n".join(notices_in((yield Reply())))
        self.passed["a stale approval in the first call"] = bool(lines_with(told, "logo", "stale"))
        yield Reply("The logo has changed.")
