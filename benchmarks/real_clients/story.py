"""What the mock model does. Each part yields its replies, and is sent the request that follows."""

import secrets
from collections.abc import Generator
from pathlib import Path
from typing import Any

from agents import Agent, Call
from provider import Reply
from scripted import checkpoint_id, checkpoint_in, filler, lines_with, notices_in, text_of

Part = Generator[Reply, Any, Any]
PROMPTS = {
    "start": "Build the kettle shop, and keep every price in euros.",
    "resume": "Yes, and add six more shelves.",
    "plan": "Plan a checkout page. Change nothing yet.",
    "compact": "/compact",
    "compacted": "Add two last shelves.",
}
SURVEY = "Survey the catalogue, and say how many parts it has."
PARTS = 12  # of the catalogue


class Story:
    def __init__(self, agent: Agent, workspace: Path) -> None:
        self.agent, self.workspace = agent, workspace
        self.passed: dict[str, bool] = {}
        self.checkpoints: dict[str, None] = {}
        self.steps = self.shelves = 0
        self._latest = ""  # the main conversation's checkpoint
        self._code = secrets.token_hex(6)
        ledger = [filler(600, 1), f"supplier code {self._code}", filler(600, 2)]
        (workspace / "ledger.log").write_text("\n".join(ledger))
        for part in range(PARTS):
            (workspace / f"catalogue{part}.txt").write_text(filler(1_400, part))
        self._main = self._helper = None

    def begin(self, session: str) -> None:
        self._main = getattr(self, f"_{session}")()
        next(self._main)

    def reply(self, format: str, request: dict[str, Any]) -> Reply:
        text = text_of(request)
        if not request.get("tools") and "input" not in request:
            return Reply("Kettle shop")  # a title
        self.steps += 1
        if checkpoint := checkpoint_in(request):
            self.checkpoints[checkpoint] = None
        is_helper = SURVEY in text and PROMPTS["start"] not in text
        try:
            return (self._helper if is_helper else self._main).send(request)
        except StopIteration:
            return Reply("Nothing more to do.")

    def _do(self, call: Call, text: str = "") -> Part:
        request = yield Reply(text, (call,))
        self._latest = checkpoint_in(request)
        return request

    def _build(self, count: int) -> Part:
        agent = self.agent
        for _ in range(count):
            self.shelves = n = self.shelves + 1
            path = self.workspace / f"shelf{n}.py"
            notes = "".join(f"# {line}\n" for line in filler(300, n).splitlines())
            yield from self._do(agent.write(path, f"{notes}PRICE = 0\nprint(PRICE)\n"))
            yield from self._do(agent.read(path))
            edit = agent.edit(path, "PRICE = 0", f"PRICE = {n}")
            yield from self._do(edit, f"Shelf {n} has no price yet, so I am setting it.")
            request = yield from self._do(agent.shell(f"python3 {path.name}"))
        return request

    def _finish(self, text: str) -> Part:
        shelves = (self.workspace / f"shelf{n}.py" for n in range(1, self.shelves + 1))
        self.passed["files written and edited"] = all(
            path.exists() and f"PRICE = {n}\n" in path.read_text()
            for n, path in enumerate(shelves, 1)
        )
        yield Reply(text, (self.agent.finish,) if self.agent.finish else ())

    def _browse(self) -> Part:
        for part in range(PARTS):
            request = yield Reply("", (self.agent.read(self.workspace / f"catalogue{part}.txt"),))
        return request

    def _survey(self) -> Part:
        yield Reply()
        request = yield from self._browse()
        self.passed["sub-agent across a fold"] = bool(checkpoint_in(request))
        answer, hand_back = f"The catalogue has {PARTS} parts.", self.agent.hand_back
        yield Reply("", (hand_back(answer),)) if hand_back else Reply(answer)

    def _start(self) -> Part:
        agent, hero = self.agent, self.workspace / "hero.txt"
        yield Reply()
        yield from self._do(agent.shell("sort -s -k99 ledger.log"), "First, the ledger.")
        yield from self._do(agent.write(hero, "A copper kettle.\n"))
        yield from self._build(13)
        if agent.delegate:
            self.passed["sub-agent across a fold"], self._helper = False, self._survey()
            next(self._helper)
            for call in agent.delegate(SURVEY):
                yield from self._do(call)
        yield from self._build(13)
        hero.write_text("A steel kettle, put here by someone else.\n")
        request = yield from self._do(agent.shell("true"))
        told = "\n".join([checkpoint_in(request), *notices_in(request)])
        self.passed["replaced file noticed"] = bool(lines_with(told, "hero.txt", "stale"))
        was_folded = self._code not in text_of(request)
        request = yield from self._do(agent.recall(checkpoint_id(request), "supplier code"))
        self.passed["folded value recalled"] = was_folded and self._code in text_of(request)
        self.passed["checkpoint names recall"] = "recall" in checkpoint_in(request)
        self.passed["three folds"] = len(self.checkpoints) >= 3 + bool(agent.delegate) * 2
        yield from self._finish("The shop has 26 shelves. Shall I keep going?")

    def _resume(self) -> Part:
        before, request = self._latest, (yield Reply())
        # Had the history changed, it would be a new conversation, which never saw the replacement.
        known = checkpoint_in(request) == before or lines_with(
            text_of(request), "hero.txt", "stale"
        )
        request = yield from self._build(6)
        self.passed["resumed"] = bool(known) and PROMPTS["resume"] in checkpoint_in(request)
        yield from self._finish("Six more shelves are done.")

    def _plan(self) -> Part:
        before = checkpoint_in((yield Reply()))
        request = yield from self._browse()
        folded = checkpoint_in(request) != before
        self.passed["plan mode across a fold"] = folded and self.agent.plan_words in text_of(
            request
        )
        yield Reply("The plan: one page, with a form for the address.")

    def _compact(self) -> Part:
        yield Reply()
        yield Reply(f"<summary>{PROMPTS['start']} It has {self.shelves} shelves so far.</summary>")

    def _compacted(self) -> Part:
        request = yield Reply()
        self.passed["/compact"] = "shelves so far" in text_of(request)
        request = yield from self._build(2)
        self.passed["plan mode stays left"] = "Plan mode is active" not in text_of(request)
        yield from self._finish("The last two shelves are done.")
