"""What a checkpoint keeps, and for how long."""

import re

import pytest
import rules
from scripted import (
    Agent,
    bash,
    fold,
    lines_with,
    say,
    start,
)
from sketched import handoff, ran

from carryon import Context

each_format = pytest.mark.parametrize("format", rules.SOME_FORMATS)


@each_format
def test_the_request_and_a_rule_at_turn_30_outlive_300_steps(format):
    request, rule = (
        "Build the shop.\n\n  Ship by Friday, no later!",
        "Never touch prices.csv, ever.",
    )
    agent = Agent(format)
    agent.user(request)
    context = Context(budget=4_000, store=":memory:")
    for n in range(300):
        context.view(agent.request())
        if n == 30:
            say(agent, "Anything else?", rule)
        else:
            agent.work(1, 100)
    agent.context = context
    agent.ask()
    assert request in agent.text and rule in agent.checkpoint


@each_format
def test_a_finished_request_is_answered_and_the_next_is_open(format):
    agent = start(format)
    say(agent, "What first?", "Paint the lid.")
    agent.work(2)
    say(agent, "The lid is painted.", "Polish the spout.")
    checkpoint = fold(agent)
    assert lines_with(checkpoint, "answered", "Paint the lid.")
    assert lines_with(checkpoint, "OPEN", "Polish the spout.")


@each_format
def test_records_stay_in_the_conversations_language(format):
    agent = start(format, request="Faça a página da chaleira.")
    finding = "Concluí que a API exige o campo endereço, e não email. Posso continuar?"
    say(agent, finding, "Sim, mas não publique nada.")
    checkpoint = fold(agent)
    assert finding in checkpoint and "Sim, mas não publique nada." in checkpoint


@each_format
def test_nothing_of_an_abandoned_branch_appears(format):
    agent = start(format)
    agent.work(3)
    say(agent, "Which metal?", "Use zirconium.")
    agent.context.pin("Only zirconium.", conversation=agent.history)
    fold(agent)
    other = agent.fork(5)
    other.user("Use copper.")
    assert "Use copper." in fold(other)
    assert "zirconium" not in other.text + other.context.handoff()


def test_half_an_emoji_in_the_agents_prose_stops_no_fold():
    agent = start("chat")
    agent.reply("cut \ud83d here", bash("ls"))
    assert fold(agent)


@pytest.mark.parametrize("turns", [1, 4])
def test_a_list_that_was_left_behind_says_so(turns):
    todos = ("", "TodoWrite", {"todos": [{"content": "Add it", "status": "pending"}]}, "ok")
    text = handoff(todos, *[("Done?",), "go on"] * turns)
    assert ("may be done or dropped" in text) == (turns == 4)


def test_a_rule_a_finding_and_an_open_failure_outlast_routine_work():
    routine = [
        (f"Part {n} had an unused helper in it.", "bash", {"command": f"pytest t{n}.py"}, "ok")
        for n in range(600)
    ]
    text = handoff(
        ("", "read", {"path": "NOTIZEN.md"}, "Die Kasse darf nie ohne Sperre laufen."),
        ran("./export --rows 9", "Exit code 1\nerror: row 9 is cut"),
        ("The cache must be cleared before each export.", "bash", {"command": "ls"}, ""),
        *routine,
    )
    assert "| Die Kasse darf nie ohne Sperre laufen." in text
    assert "Failed: `./export --rows 9` (#3, exit 1)\n| error: row 9 is cut" in text
    assert "The cache must be cleared before each export." in text
    assert text.count("had an unused helper") <= 3


def test_files_that_were_only_seen_do_not_push_out_a_changed_one():
    reads = [("", "read", {"path": f"part{n}.py"}, "x = 1") for n in range(700)]
    text = handoff(("", "write", {"path": "export.py", "content": "y = 2"}, "ok"), *reads)
    assert "export.py: you wrote it at #2" in text
    assert text.count(": seen at #") + int(re.search(r"(\d+) files", text)[1]) == 700
