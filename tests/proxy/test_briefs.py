"""`--model agent` behind the proxy, against the strict provider."""

import asyncio
import json
import time

import pytest
import rules
from aiohttp import web
from provider import Reply
from proxied import Client, running
from scripted import Habits, bash, filler, lines_with, text_of

BRIEF = "STATE: The shelves are half counted (#2)\nDECIDED: Oak, since pine warps (#3)"
KEY = "key-of-the-test"


def is_for_a_brief(request):
    return "RULED OUT:" in json.dumps(rules.messages_of(request)[-2:])


def briefs_in(provider):
    return [seen for seen in provider.seen if is_for_a_brief(seen.request)]


def until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class Briefed(Client):
    """It gives each brief the time to arrive, as a real agent's tools do."""

    def __init__(self, format, provider, proxy, is_patient=True):
        headers = {"Authorization": f"Bearer {KEY}", "Idempotency-Key": "once"}
        habits = Habits(thinking=True, markers=True)
        super().__init__(format, provider, proxy.url, habits, headers)
        self.open, self.is_patient, self.answers = [], is_patient, []
        self.metrics = proxy.metrics
        instruction, briefed = proxy.context.instruction, proxy.context.briefed
        proxy.context.instruction = lambda served: self.open.append(1) or instruction(served)
        proxy.context.briefed = lambda *given: briefed(*given) or self.open.pop()

    def ask(self, **fields):
        count = len(self.provider.seen)
        usage = {"stream_options": {"include_usage": True}} if self.format == "chat" else {}
        streaming = {"stream": True, **usage} if len(self.answers) % 2 else {}
        self.answers.append(answer := self.post(**streaming))
        assert answer.status == 200, answer.data
        until(lambda: not (self.open and self.is_patient))
        self.view = next(
            seen.request for seen in self.provider.seen[count:] if not is_for_a_brief(seen.request)
        )
        return self.view

    def work_until(self, folds):
        while self.metrics.total("folds") < folds:
            self.reply("", bash(f"./count {len(self.ends)}", filler(2_000, len(self.ends))))


@pytest.mark.parametrize("format", rules.FORMATS)
def test_a_brief_is_read_from_the_cache_and_reaches_only_the_checkpoint(format, provider, tmp_path):
    provider.script = lambda _, request: Reply(BRIEF if is_for_a_brief(request) else "Done.")
    store = tmp_path / "store.db"
    with running(provider.url, model="agent", budget=12_000, store=store) as proxy:
        client = Briefed(format, provider, proxy)
        client.work_until(folds=2)
        billed = sum(seen.bill.prompt for seen in provider.seen)
        until(lambda: proxy.metrics.total("reported_tokens", of="prompt") == billed)
    briefs = briefs_in(provider)
    assert len(briefs) == 2 and not provider.refusals
    for brief in briefs:
        assert brief.bill.cached / brief.bill.prompt >= 0.95
        assert brief.headers["Authorization"] == f"Bearer {KEY}"
        assert "Idempotency-Key" not in brief.headers
    text = text_of(client.view)
    assert len(lines_with(text, "you> Oak, since pine warps")) == 1
    assert len(lines_with(text, "you> The shelves are half counted")) == 1
    assert not any(b"pine" in answer.data for answer in client.answers)
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize("fault", ["junk", "a call", "refused", "late"])
def test_without_a_usable_brief_the_rules_fold_alone(fault, provider):
    replies = {
        "junk": Reply("I can't help."),
        "a call": Reply(BRIEF, (("Bash", {"command": "x"}),)),
    }
    provider.script = lambda _, asked: replies[fault] if is_for_a_brief(asked) else Reply("Done.")

    async def refuse_or_stall(http):
        if fault in replies or not is_for_a_brief(await http.json()):
            return None
        if fault == "late":
            await asyncio.Event().wait()
        return web.json_response({"error": {"message": "slow down"}}, status=429)

    provider.override = refuse_or_stall
    with running(provider.url, model="agent", budget=12_000) as proxy:
        client = Briefed("chat", provider, proxy, is_patient=fault != "late")
        client.work_until(folds=1)
    assert len(briefs_in(provider)) == 1
    assert "<checkpoint" in client.text and "brief" not in client.checkpoint


@pytest.mark.parametrize("settings", [{}, {"model": "agent", "shadow": True}])
def test_no_call_is_made_unasked(settings, provider):
    with running(provider.url, budget=12_000, **settings) as proxy:
        client = Briefed("chat", provider, proxy)
        client.work_until(folds=1)
    assert len(provider.seen) == len(client.answers)
