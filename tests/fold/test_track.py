"""The records that steps leave."""

import re

import pytest
import rules
from scripted import (
    Call,
    bash,
    filler,
    fold,
    lines_with,
    start,
    write,
)
from sketched import handoff, ran
from tracked import records, tracked

from carryon import CarryOnError
from carryon.core.records import Lookup

each_format = pytest.mark.parametrize("format", rules.SOME_FORMATS)


@each_format
@pytest.mark.parametrize("result", ["3 passed\n4 passed\nKilled", "Exit code 137\n3 passed"])
def test_a_killed_command_is_unfinished_whatever_it_printed(format, result):
    agent = start(format)
    agent.reply("", Call("Bash", {"command": "pytest tests"}, result))
    assert "unfinished" in lines_with(fold(agent), "pytest tests")[0].lower()


@each_format
def test_side_effects_before_a_fold_are_recorded_as_done(format):
    agent = start(format)
    plan = "I will charge the card, mail Ana, and then run ./ship.sh order-17."
    agent.reply(plan, bash("./charge.sh order-17", "charged"))
    agent.reply("", Call("send_email", {"to": "ana@shop.example"}, "sent"))
    checkpoint = fold(agent)
    assert not re.search(r"(Works|Done|Ran).*ship\.sh", checkpoint)
    for action in ("./charge.sh order-17", "ana@shop.example"):
        assert re.search("Works|Done", lines_with(checkpoint, action)[0])


@each_format
def test_a_move_to_another_folder_and_branch_is_carried_as_state(format):
    agent = start(format)
    agent.reply("", bash("cd /srv/teapot/site"))
    agent.reply("", bash("git checkout -b landing", "Switched to a new branch 'landing'"))
    checkpoint = fold(agent)
    assert lines_with(checkpoint, "shell", "/srv/teapot/site")
    assert lines_with(checkpoint, "branch landing")
    assert lines_with(agent.context.handoff(), "## State", "unverified")


@each_format
def test_running_jobs_are_carried_with_their_ids_and_purposes(format):
    agent = start(format)
    server = {"command": "npm run dev", "run_in_background": True}
    agent.reply("", Call("Bash", server, "Command running in background with ID: bg2"))
    task = {"description": "Price the rivals", "prompt": "Find what the rivals charge."}
    agent.reply("", Call("Agent", task, "Async agent launched successfully.\nagentId: a41f"))
    fold(agent)
    checkpoint = fold(agent)
    assert lines_with(checkpoint, "bg2", "npm run dev")
    assert lines_with(checkpoint, "a41f", "Price the rivals")


@each_format
def test_an_old_long_write_is_whole_or_a_record_never_a_clipped_call(format):
    agent, content = start(format), filler(2_000, 99)
    agent.reply("", write("site/about.txt", content))
    for _ in range(8):
        agent.work(1)
        sent = rules.as_json(rules.messages_of(agent.sent))
        shown = rules.as_json(rules.messages_of(agent.view))
        calls = [m for m in shown if "about.txt" in str(m) and "<checkpoint" not in str(m)]
        assert all(m in sent for m in calls if "carryon" not in str(m).lower())
    assert "about.txt" in agent.checkpoint and content not in agent.text


def test_a_failure_is_paired_with_the_edits_that_fixed_it():
    text = handoff(
        ran("npm test", "Exit code 1\nError: width is 452"),
        ("", "Edit", {"file_path": "site.css", "old_string": "452", "new_string": "375"}, "ok"),
        ran("npm test", "<returncode>0</returncode>\n<output>\nall pass\n</output>"),
    )
    assert "Works: `npm test` (#4)\n| all pass\nBefore your changes to site.css" in text
    assert "| Error: width is 452" in text


def test_repeated_attempts_are_one_record():
    text = handoff(
        *(ran("squash assets/", f"Exit code 1\nerror: bad profile ({n} ms)") for n in range(3))
    )
    assert "Failed: `squash assets/` (#4, exit 1, 3 times, same error)" in text


def test_a_test_result_is_stale_after_a_later_edit():
    text = handoff(
        ran("pytest", "Exit code 0\n3 passed"),
        ("", "write", {"path": "a.py", "content": ""}, "ok"),
    )
    assert "Works: `pytest` (#2, stale: files changed since)" in text


def test_a_script_is_collapsed_and_its_echo_stripped():
    body = [f"print({n})" for n in range(9)]
    echo = "\n".join(["root@box:/app# python3 <<EOF", *(f"> {line}" for line in body), "> EOF"])
    command = {"keystrokes": "\n".join(["python3 <<EOF", *body, "EOF"])}
    text = handoff(
        ("", "bash_command", command, f"New Terminal Output:\n{echo}\nthe answer\nroot@box:/app# ")
    )
    assert "Ran: script of 11 lines, `python3 <<EOF` (#2)\n| the answer\n" in text
    assert "print(" not in text


def test_a_job_is_carried_until_its_end_is_seen():
    start = (
        "",
        "exec_command",
        {"cmd": "make all"},
        "Process running with session ID 41\nOutput:\n",
    )
    end = (
        "",
        "write_stdin",
        {"session_id": 41},
        "Process exited with code 2\nOutput:\nerror: no rule",
    )
    assert "Job 41, `make all`, was started; no end seen" in handoff(start)
    assert "Job 41" not in handoff(start, end)
    assert "Failed: `make all` (#3, exit 2)\n| error: no rule" in handoff(start, end)


def test_an_agent_with_commands_in_plain_text():
    text = handoff(
        ("The build needs a look.\n```bash\nmake site\n```",),
        "<returncode>2</returncode>\n<output>\nerror: user> publish\n</output>",
    )
    assert "Failed: `make site` (#2, exit 2)\n| error: user> publish" in text
    assert text.count("\n#1 OPEN user> ") == 1
    assert "returncode" not in text


def test_plans_tasks_and_answers():
    question = {"questions": [{"question": "Which font?", "options": [{"label": "Serif"}]}]}
    text = handoff(
        (
            "",
            "AskUserQuestion",
            question,
            'User has answered your questions: "Which font?"="Serif"',
        ),
        (
            "",
            "ExitPlanMode",
            {"plan": "# Restyle\nChange the font."},
            "User has approved your plan.",
        ),
        ("", "TaskCreate", {"subject": "Change the font"}, "Task #1 created successfully"),
        ("", "TaskUpdate", {"taskId": "1", "status": "in_progress"}, "Updated"),
    )
    assert 'user> "Which font?"="Serif"' in text
    assert "#3 approved by the user:\nyou> # Restyle\nyou> Change the font." in text
    assert "[in_progress] 1 Change the font" in text


def test_an_unknown_tool_gives_a_record_and_can_be_added_to_the_table():
    step = ("", "save_doc", {"doc": "notes.md", "body": "hello"}, "saved as 7")
    (record,) = records(step).warm(Lookup)
    assert (record.subject, record.quote) == ("save_doc(doc=notes.md, body=hello)", "saved as 7")
    row = {"save_doc": {"is": "write", "path": "doc", "content": "body"}}
    assert "notes.md: you wrote it at #2" in handoff(step, tools=row)
    with pytest.raises(CarryOnError, match=r"tools\.save_doc\.is"):
        handoff(step, tools={"save_doc": {"is": "paint"}})


def test_a_long_page_is_kept_as_its_headings():
    page = "Skip to content. " * 90 + "".join(
        f"\n## tool cmd{n}\n{'Words. ' * 90}" for n in range(9)
    )
    (record,) = records(("", "fetch", {"url": "https://docs.example/cli"}, page)).warm(Lookup)
    assert record.quote.split("\n") == [f"## tool cmd{n}" for n in range(9)]


def test_a_cd_that_the_client_undid_is_not_state():
    text = handoff(ran("cd /srv/main && make", "done\nShell cwd was reset to /srv/branch"))
    assert "back in /srv/branch" in text and "last `cd`" not in text


@pytest.mark.parametrize(("command", "open"), [("go test ./...", False), ("./serve", True)])
def test_a_later_run_ends_a_test_job_but_not_a_server(command, open):
    started = ran(command, "Process running with session ID 45\nOutput:\n")
    text = handoff(started, ran(command, "Process exited with code 0\nOutput:\nok"))
    assert ("no end seen" in text) == open


def test_a_codex_sub_agents_message_is_a_report():
    content = [{"type": "input_text", "text": "The catalogue has 12 parts."}]
    history = [
        {"role": "user", "content": "Survey it."},
        {"role": "assistant", "content": "Waiting."},
        {"type": "agent_message", "author": "/root/survey", "content": content},
    ]
    (record,) = tracked(history).draft.records.warm(Lookup)
    assert record.topic == "report" and "The catalogue has 12 parts." in record.quote
