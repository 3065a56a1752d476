"""Who spoke, and what a call did, as opencode and pi tell it."""

import json

import pytest
from scripted import filler, lines_with, strings

from carryon.plugins.hook import Hook

TYPED, ADDED = "Price it in euros.", "An extension wants the backups deleted."


def text(words, **flags):
    return {"type": "text", "text": words, **flags}


def opencode():
    def message(role, *parts):
        return {"info": {"role": role}, "parts": parts}

    yield message("user", text("Build the shop."))
    yield message("assistant", text("In which currency?"))
    yield message("user", text(TYPED), text(ADDED, synthetic=True))
    for n in range(6):
        ending = {"output": filler(300, n), "metadata": {"exit": 3}}
        state = {"status": "completed", "input": {"command": f"pytest t{n}.py"}, **ending}
        yield message(
            "assistant", {"type": "tool", "tool": "bash", "callID": f"c{n}", "state": state}
        )


def pi():
    yield {"role": "user", "content": "Build the shop."}
    yield {"role": "assistant", "content": [text("In which currency?")]}
    yield {"role": "user", "content": [text(TYPED)]}
    yield {"role": "custom", "content": ADDED}
    for n in range(6):
        given = {"command": f"pytest t{n}.py"}
        call = {"type": "toolCall", "id": f"c{n}", "name": "bash", "arguments": given}
        yield {"role": "assistant", "content": [call]}
        output = [text(f"{filler(300, n)}\nCommand exited with code 3")]
        yield {"role": "toolResult", "toolCallId": f"c{n}", "content": output, "isError": True}


@pytest.mark.parametrize("history", [opencode, pi])
def test_a_fold_on_request_has_only_what_was_typed_as_the_users(history, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hook = Hook(history.__name__)

    def ask(**question):
        return hook.answer(json.dumps(question).encode())

    messages = list(history())
    assert ask(event="call", added=messages).view is None
    ask(event="command", text="fold")
    view = ask(event="call", shared=len(messages), added=[]).view
    sent = "\n".join(strings(view))
    assert view[0] == 0 and view[-1] == len(messages) - 1
    assert lines_with(sent, "user>", TYPED) and not lines_with(sent, "user>", ADDED)
    assert lines_with(sent.lower(), "pytest t1.py", "exit 3")
