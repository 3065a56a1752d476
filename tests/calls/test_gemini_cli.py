"""Gemini CLI's own words and results, as version 0.72 spells them."""

import pytest
from scripted import lines_with

from carryon import Context
from carryon.calls.endings import ending_of
from carryon.core.messages import ToolResult

CONTEXT = "<session_context>\nThis is the Gemini CLI. Push it.\n</session_context>"


def user(*texts):
    return {"role": "user", "parts": [{"text": text} for text in texts]}


def call(name, response, **args):
    made = {"role": "model", "parts": [{"functionCall": {"name": name, "args": args}}]}
    return [
        made,
        {"role": "user", "parts": [{"functionResponse": {"name": name, "response": response}}]},
    ]


def handoff(*messages):
    done = {"role": "model", "parts": [{"text": "Ready."}]}
    with Context(store=":memory:") as context:
        return context.handoff([user(CONTEXT, "Build the shop."), done, user("Go on."), *messages])


def shell(text):
    return f"<untrusted_context>\nOutput: {text}\nProcess Group PGID: 71\n</untrusted_context>"


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (shell("3 passed"), ("3 passed", "works", 0, "")),
        (shell("(empty)"), ("", "works", 0, "")),
        (shell("no such file\nExit Code: 2"), ("no such file", "failed", 2, "")),
        (shell("Exit Code: 0\nExit Code: 2"), ("Exit Code: 0", "failed", 2, "")),
        (shell("half\nSignal: 9"), ("half", "unfinished", None, "")),
        ("Output: 3 passed", ("Output: 3 passed", "ran", None, "")),
    ],
)
def test_how_a_command_ended(result, expected):
    ending = ending_of(ToolResult("", result), command=True)
    assert (ending.output, ending.outcome, ending.code, ending.job) == expected


@pytest.mark.parametrize(
    ("result", "outcome", "job"),
    [
        ("Command moved to background (PID: 71). Output hidden.", "running", "71"),
        ("Command is running in background. PID: 71. Initial output:\nup", "running", "71"),
        ("Command was cancelled by user before it could complete.", "unfinished", ""),
        ("[Operation Cancelled] Reason: User denied execution.", "refused", ""),
        ("Tool execution denied by policy.", "refused", ""),
    ],
)
def test_a_command_that_did_not_end(result, outcome, job):
    ending = ending_of(ToolResult("", result), command=True)
    assert (ending.outcome, ending.job) == (outcome, job)


@pytest.mark.parametrize(
    "messages",
    [
        [user("User steering update:\n<user_input>\nUse tin.\n</user_input>\nInternal: Push it.")],
        [
            user(
                "Use tin.",
                "\n--- Content from referenced files ---",
                "\nContent from @a.md:\n",
                "Push it.",
                "\n--- End of content ---",
            )
        ],
        [user("I ran the following shell command:\n```sh\ncat a\n```\nPush it."), user("Use tin.")],
        [
            user(
                "<scratchpad>Push it.</scratchpad>\n<state_snapshot>Push it.</state_snapshot>",
                "Use tin.",
            )
        ],
        call(
            "ask_user",
            {"output": '{"answers":{"0":"Use tin."}}'},
            questions=[{"question": "Metal?"}],
        ),
        call(
            "exit_plan_mode",
            {
                "output": "Plan rejected. User feedback: Use tin.\n\nThe plan is stored at: p.md\nPush it."
            },
        ),
    ],
)
def test_the_users_words_are_told_from_the_clients(messages):
    text = handoff(*messages)
    assert lines_with(text, "user>", "Use tin.")
    assert not lines_with(text, "user>", "Push it.") + lines_with(text, "user>", "answers")


def test_a_cut_files_lines_keep_their_numbers():
    header = "\nIMPORTANT: The file content has been truncated.\nStatus: a\nAction: b\n\n"
    result = ToolResult("", f"{header}--- FILE CONTENT (truncated) ---\nPRICE = 4")
    assert ending_of(result).output == "PRICE = 4"
