"""The commands about a project, and which conversation they mean."""

import json
import os
import sys
from pathlib import Path

import pytest
from scripted import Agent, bash, fold, lines_with, say, text_of

from carryon import Client, Context
from carryon.cli import main

RULE = "Prices stay in euros."


@pytest.fixture
def site(tmp_path, monkeypatch):
    (folder := tmp_path.resolve() / "site").mkdir()
    (folder / "hero.png").write_text("dark")
    monkeypatch.chdir(folder)
    for name in ("CLAUDE_CODE_SESSION_ID", "CODEX_THREAD_ID"):
        monkeypatch.delenv(name, raising=False)
    return folder


@pytest.fixture
def carryon(monkeypatch, capsys):
    def run(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["carryon", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        output = "".join(capsys.readouterr())
        assert ended.value.code == code, output
        return output

    return run


def converse(folder, request, client=Client()):  # noqa: B008
    agent = Agent("chat", Context(folder, budget=4_000, personal=True))
    agent.user(request)
    agent.reply("", bash("./weigh", f"weight of {request}"))
    agent.context.view(agent.request(), client=client)
    return agent


def test_status_shows_what_stands_today_and_strike_and_restore_undo(site, carryon):
    assert "No conversations in this folder yet" in carryon("status")
    carryon("pin", "--project", RULE)
    carryon("approve", "hero.png", "--reason", "reads well")
    agent = converse(site, "hi")
    say(agent, "Hello!", "Build the kettle shop.")
    fold(agent)
    agent.context.report(agent.context.serve(agent.request()), prompt=1_000)
    (site / "hero.png").write_text("pale")
    screen = carryon("status")
    assert lines_with(screen, "hero.png", "stale", "reads well") and RULE in screen
    assert "Build the kettle shop." in screen and "Saved about" in screen
    assert "hero.replaced-1.png" in carryon("restore", "hero.png")
    found = json.loads(carryon("status", "--json"))
    assert found["approvals"][0]["state"] == "current"
    assert RULE in carryon("strike", found["rules"][0]["id"]) and RULE not in carryon("status")
    assert "no rule or approval 99" in carryon("strike", 99, code=1)
    assert "give a number" in carryon("strike", " ", code=1)
    assert "unverified" in carryon("approve", "../outside.png")


def test_the_view_is_printed_and_a_struck_carrier_leaves_it(site, carryon):
    agent = converse(site, "Build the kettle shop.")
    say(agent, "The spout leaks because the gasket is 3 mm too small.", "I see.")
    checkpoint = fold(agent)
    carryon("pin", RULE)
    printed = carryon("view")
    assert checkpoint in printed and "Build the kettle shop." in printed and RULE in printed
    assert "carriers of" in carryon("strike", "no such words", code=1)
    carryon("strike", "./weigh")
    assert lines_with(text_of(agent.ask()), "struck out", "./weigh")
    assert "./weigh" in checkpoint and "./weigh" not in fold(agent)


def test_a_command_means_the_shells_conversation_or_else_the_folders_latest(
    site, carryon, monkeypatch
):
    converse(site, "Monday", Client("session-1", run="run-1"))
    converse(site, "Tuesday")
    converse(site, "A survey", Client("session-1a", is_helper=True, run="run-1"))
    (site / "src").mkdir()
    monkeypatch.chdir(site / "src")
    assert lines_with(carryon("recall", 2), "conversation", "Tuesday")
    assert "Monday" in carryon("recall", "weight")
    for name, value in (("CLAUDE_CODE_SESSION_ID", "session-1"), ("CARRYON_RUN", "run-1")):
        with monkeypatch.context() as shell:
            shell.setenv(name, value)
            assert "Monday" in carryon("pin", name) and "weight of Monday" in carryon("handoff")
    monkeypatch.setenv("CARRYON_RUN", "run-2")
    assert "next call" in carryon("pin", RULE, code=1)
    assert str(site) in carryon("pin", "--project", RULE)


@pytest.mark.parametrize("elsewhere", ["beside", "in a repository", "under home"])
def test_no_command_falls_back_to_another_folder(elsewhere, site, home, carryon, monkeypatch):
    converse(home if elsewhere == "under home" else site, "Monday")
    parent = {"beside": site.parent, "in a repository": site, "under home": home}[elsewhere]
    (parent / "other" / ".git" if parent == site else parent / "other").mkdir(parents=True)
    monkeypatch.chdir(parent / "other")
    for command in (["pin", RULE], ["recall", 2], ["recall", "weight"], ["handoff"], ["view"]):
        assert "no conversation in" in carryon(*command, code=1)


def test_a_logs_handoff_has_the_pins_the_stale_approvals_and_recall(site, home, carryon):
    call = {
        "type": "tool_use",
        "id": "toolu_01Ab9xKq27LmZ4",
        "name": "Bash",
        "input": {"command": "ls"},
    }
    result = {"type": "tool_result", "tool_use_id": call["id"], "content": "hero.png"}
    turns = [
        ("user", "Make a hero."),
        ("assistant", [call]),
        ("user", [result]),
        ("assistant", "Made."),
    ]
    messages = [{"role": role, "content": content} for role, content in turns]
    context = Context(site)
    context.view([{"role": "user", "content": "On this day: make a hero."}, *messages[1:3]])
    context.pin(RULE)
    carryon("approve", "hero.png", "--reason", "reads well")
    (site / "hero.png").write_text("pale")
    rows = [{"type": m["role"], "cwd": str(site), "message": m} for m in messages]
    (log := home / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    text = carryon("handoff", log)
    assert RULE in text and lines_with(text, "hero.png", "stale", "reads well")
    id = text.partition("carryon recall -c ")[2].split()[0]
    assert "Made." in carryon("recall", "-c", id, 3)


def test_forget_reaches_what_the_project_holds(site, home, carryon):
    (site / "hero.png").write_text("zqxjpicture")
    carryon("approve", "hero.png")
    agent = Agent("chat", Context(site, personal=True))
    agent.user("Never print zqxjsecret.")
    agent.ask()
    agent.context.answer_remember({"action": "rule", "quote": "zqxjsecret"})
    agent.work(2)

    def stored():
        return b"".join(file.read_bytes() for file in (home / "data" / "carryon").iterdir())

    assert "1 of the project's" in carryon(
        "forget", agent.context.serve(agent.request()).conversation
    )
    assert b"zqxjsecret" not in stored() and b"zqxjpicture" in stored()
    converse(site, "zqxjlater")
    assert "Removed 1 conversation" in carryon("forget", "--project")
    assert b"zqxj" not in stored()


def test_continue_needs_a_conversation_in_this_folder(site, carryon):
    converse(site.parent / "site", "Monday")
    (other := Path(site.parent, "other")).mkdir()
    os.chdir(other)
    flags = ["--continue", "--upstream", "http://127.0.0.1:9"]
    assert "no conversation in" in carryon("run", *flags, "--", sys.executable, "-V", code=1)
