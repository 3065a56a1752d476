"""The installed shims under Node.js, with `host.ts` in the place of each agent."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from scripted import filler, strings

from carryon.plugins import installing

pytestmark = pytest.mark.skipif(not shutil.which("node"), reason="it needs Node.js")
HOST = Path(__file__).with_name("host.ts")
TASK = "Count the kettles."
STEPS = [(f"c{n}", {"command": f"./count {n}"}, filler(300, n)) for n in range(14)]
SLOW = """
import assert from "node:assert";
import { link } from "./link.ts";
const [said, timers] = [[], []];
const after = (_, then) => (timers.push(then), () => {});
const hook = link({ send() {}, after, say: (line) => said.push(line), status() {} });
const first = hook.ask({});
timers[0]();
assert.equal(await first, undefined);
assert.equal(await hook.ask({}), undefined);
assert.equal(timers.length, 1);
hook.receive('{"text": "late"}\\n');
const third = hook.ask({});
hook.receive('{"text": "in ');
hook.receive('time"}\\n');
console.log((await third).text, said.length);
"""


def text(words):
    return {"type": "text", "text": words}


def claude():
    yield {"role": "user", "content": [text(TASK)]}
    for id, given, output in STEPS:
        call = {"type": "tool_use", "id": id, "name": "Bash", "input": given}
        yield {"role": "assistant", "content": [call]}
        result = {"type": "tool_result", "tool_use_id": id, "content": output}
        yield {"role": "user", "content": [result]}


def pi():
    yield {"role": "user", "content": TASK}
    for id, given, output in STEPS:
        call = {"type": "toolCall", "id": id, "name": "bash", "arguments": given}
        yield {"role": "assistant", "content": [call]}
        yield {"role": "toolResult", "toolCallId": id, "content": [text(output)]}


def opencode():
    info = {"role": "user", "sessionID": "s", "model": {"modelID": "m"}}
    yield {"info": info, "parts": [text(TASK)]}
    for id, given, output in STEPS:
        state = {"status": "completed", "input": given, "output": output}
        call = {"type": "tool", "tool": "bash", "callID": id, "state": state}
        yield {"info": {"role": "assistant"}, "parts": [call]}


HISTORIES = {agent.__name__: list(agent()) for agent in (claude, pi, opencode)}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CARRYON_BUDGET", "4000")


def node(*words, **options):
    ended = subprocess.run(["node", *words], capture_output=True, text=True, timeout=60, **options)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout


def hosted(agent):
    installing.install(agent, Path.cwd())
    folder = installing.folder_of(agent, Path.cwd())
    return json.loads(node(HOST, agent, folder, input=json.dumps(HISTORIES[agent]))).values()


@pytest.mark.parametrize("agent", HISTORIES)
def test_a_long_history_is_folded_and_the_user_is_told(agent):
    (first, second), said = hosted(agent)
    sent = "\n".join(strings(first))
    assert "<checkpoint id=" in sent and STEPS[3][-1] not in sent
    assert first == second and len(first) < len(STEPS)
    assert len(said) == 1 and "folded" in said[0]


def test_claude_codes_fork_writes_the_brief(monkeypatch):
    monkeypatch.setenv("BRIEF", "next: Say how many there were in all.")
    (first, _), _ = hosted("claude")
    assert "you> Say how many there were in all." in "\n".join(strings(first))


@pytest.mark.parametrize("agent", HISTORIES)
@pytest.mark.parametrize(
    "program", [["gone"], [sys.executable, "-c", "input()"], [sys.executable, "-c", "print('{')"]]
)
def test_without_carryon_the_agent_goes_on_and_the_user_is_told_once(agent, program, monkeypatch):
    monkeypatch.setattr(installing, "HOOK", program)
    views, said = hosted(agent)
    assert views == [HISTORIES[agent]] * 2
    assert len(said) == 1 and "carryon doctor" in said[0]


def test_a_wrong_setting_is_named(monkeypatch):
    monkeypatch.setenv("CARRYON_BUDGET", "plenty")
    views, [said] = hosted("pi")
    assert views == [HISTORIES["pi"]] * 2 and "CARRYON_BUDGET" in said


def test_behind_the_proxy_it_stands_down(monkeypatch):
    monkeypatch.setenv("CARRYON_PROXIED", "1")
    assert list(hosted("claude")) == [[HISTORIES["claude"]] * 2, []]


def test_of_two_copies_only_the_first_works(tmp_path):
    for copy in ("users", "projects"):
        installing.write(tmp_path / copy, installing.files_of("pi"))
    script = """for (const copy of ["users", "projects", "users"])
        console.log((await import(`./${copy}/child.ts`)).isSpare("shop"))"""
    assert node("--input-type=module", input=script).split() == ["false", "true", "false"]


def test_a_slow_hook_is_waited_for_once_and_used_again_when_it_answers():
    assert node("--input-type=module", input=SLOW, cwd=installing.SHIMS) == "in time 1\n"
