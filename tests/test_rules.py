"""The checker must refuse what the providers refuse, or the other tests prove nothing."""

import pytest
import rules
from scripted import MARKER, Agent, Habits, bash


def request_in(format):
    agent = Agent(format, habits=Habits(thinking=True))
    agent.user("Count the kettles.")
    agent.reply("Looking.", bash("ls", "a b"))
    agent.reply("", bash("wc", "2"))
    return rules.as_json(agent.request())


def note(role):
    return {"role": role, "content": "A note."}


def text_first(request):
    request["messages"][-1]["content"].insert(0, {"type": "text", "text": "A note."})


def five_markers(request):
    marked = {"type": "text", "text": "A note.", "cache_control": MARKER}
    request["messages"][-1]["content"] += [marked] * 5


def trim_a_result(request):
    request["messages"][2]["content"][0]["content"] = "cut"


@pytest.mark.parametrize(
    ("format", "damage", "reason"),
    [
        ("anthropic", lambda r: r["messages"].pop(), "no result"),
        ("anthropic", lambda r: r["messages"].append(note("user")), "alternate"),
        ("anthropic", lambda r: r["messages"].insert(0, note("system")), "first message"),
        ("anthropic", lambda r: r["messages"].insert(2, note("system")), "must follow a user"),
        ("anthropic", text_first, "results must come first"),
        ("anthropic", trim_a_result, "different conversation"),
        ("anthropic", lambda r: r["tools"].pop(), "different conversation"),
        ("anthropic", lambda r: r["messages"][3]["content"].pop(0), "stripped"),
        ("anthropic", five_markers, "breakpoints"),
        ("chat", lambda r: r["messages"].insert(3, note("user")), "directly after"),
        ("chat", lambda r: r["messages"].pop(2), "answers no call"),
        ("gemini", lambda r: r["contents"].pop(), "alternate"),
        ("gemini", lambda r: r["contents"][2]["parts"].append({"text": "A note."}), "mixes"),
        ("gemini", lambda r: r["contents"][2].update(parts=[{"text": "A note."}]), "answers"),
        ("gemini", lambda r: r["contents"][1]["parts"][-1].pop("thoughtSignature"), "missing"),
        ("gemini", lambda r: r["contents"][1]["parts"][-1]["functionCall"].pop("args"), "Corrupt"),
        ("gemini", lambda r: r["contents"].insert(0, note("user")), "unknown names"),
        ("responses", lambda r: r["input"].pop(), "no output"),
        ("responses", lambda r: r["input"].pop(1), "lacks its reasoning"),
        ("responses", lambda r: r["input"].insert(2, note("user")), "lacks the item after"),
        ("responses", lambda r: r["tools"][0].update(defer_loading=True), "not loaded"),
    ],
)
def test_a_broken_request_is_refused(format, damage, reason):
    request = request_in(format)
    rules.check(format, request)
    damage(request)
    with pytest.raises(rules.Refused, match=reason):
        rules.check(format, request)


def test_respelling_keeps_a_signature():
    block = {"text": "Hello.", "type": "text", "cache_control": MARKER}
    plain = rules.sign([{"role": "user", "content": "Hello."}])
    assert rules.sign([{"content": [block], "role": "user"}]) == plain
    assert rules.sign([{"role": "user", "content": "Hello!"}]) != plain
