"""`carryon run`, with small programs in place of agents."""

import json
import os
import pty
import re
import shutil
import signal
import subprocess
import sys
import tomllib

import pytest
from launched import ADDRESS, flag, leads_to, prepared, put
from scripted import checkpoint_in
from servers import CARRYON

from carryon.errors import SettingsError

AGENT = """
import json, os, sys
from urllib.request import Request, urlopen

url = os.environ[sys.argv[1]] + sys.argv[2]
history = [{"role": "user", "content": "Count the kettles."}]
for n in range(20):
    urlopen(Request(url, json.dumps({"model": "m", "messages": history}).encode())).read()
    call = {"id": f"c{n}", "type": "function", "function": {"name": "count", "arguments": "{}"}}
    history.append({"role": "assistant", "tool_calls": [call]})
    history.append({"role": "tool", "tool_call_id": f"c{n}", "content": f"kettle {n}\\n" * 200})
print("done")
sys.exit(7)
"""
CHAT = (sys.executable, "-c", AGENT, "OPENAI_BASE_URL", "/chat/completions")
WAITER = """
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, wanted := {signal.SIGINT, signal.SIGTERM, signal.SIGUSR1})
print("ready", sys.stdin.isatty(), flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGUSR1:
    print("got", signal.Signals(number).name, flush=True)
"""


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".git").mkdir()


def carryon(*arguments, **options):
    return subprocess.run([*CARRYON, *arguments], capture_output=True, text=True, **options)


def test_it_chains_to_the_users_base_url_and_says_what_was_saved(provider, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{provider.url}/team/v1")
    ended = carryon("run", "--budget", "4000", "--", *CHAT)
    assert (ended.returncode, ended.stdout) == (7, "done\n")
    assert re.fullmatch(r"carryon: 20 calls, \d+ folds: saved about .* \(\d+%\)\n", ended.stderr)
    assert {seen.target for seen in provider.seen} == {"/team/v1/chat/completions"}
    assert [path.name for path in tmp_path.iterdir()] == [".git"]
    (stored,) = json.loads(carryon("show", "--json").stdout)["conversations"]
    assert stored["workspace"] == str(tmp_path)
    usage = json.loads(carryon("show", stored["id"], "--json").stdout)["usage"]
    assert usage["prompt"] == sum(seen.bill.prompt for seen in provider.seen[1:])


def test_shadow_changes_no_request_and_stores_nothing(provider, home):
    ended = carryon("run", "--shadow", "--budget", "4000", "--upstream", provider.url, *CHAT)
    assert "would have saved" in ended.stderr
    assert not any(checkpoint_in(seen.request) for seen in provider.seen)
    assert list(home.rglob("*.db")) == []


def test_it_passes_input_on_and_says_when_the_proxy_was_not_used(provider):
    ended = carryon("run", "--upstream", provider.url, "--", "cat", input="hello")
    assert (ended.returncode, ended.stdout) == (0, "hello")
    assert ended.stderr == "carryon: cat never used the proxy\n"


def test_a_missing_program_ends_as_in_a_shell():
    ended = carryon("run", "--", "no-such-agent")
    assert ended.returncode == 127
    assert ended.stderr == "carryon: there is no program no-such-agent to run\n"


def test_it_dies_of_the_signal_that_killed_the_agent(provider):
    ended = carryon("run", "--upstream", provider.url, "--", "sh", "-c", "kill -TERM $$")
    assert ended.returncode == -signal.SIGTERM


def test_signals_reach_the_agent(provider):
    command = [*CARRYON, "run", "--upstream", provider.url, sys.executable, "-c", WAITER]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, start_new_session=True
    ) as run:
        assert run.stdout.readline().startswith("ready")
        for number in (signal.SIGINT, signal.SIGTERM):
            run.send_signal(number)
            assert run.stdout.readline() == f"got {number.name}\n"
        run.send_signal(signal.SIGUSR1)
    assert run.returncode == 0


def test_the_agent_has_the_terminal_and_gets_ctrl_c_once(provider):
    ours, theirs = pty.openpty()
    login = (
        sys.executable,
        "-c",
        "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])",
    )
    command = [*login, *CARRYON, "run", "--upstream", provider.url, sys.executable, "-c", WAITER]
    with subprocess.Popen(command, stdin=theirs) as run, os.fdopen(ours) as screen:
        os.close(theirs)
        assert screen.readline() == "ready True\n"
        os.write(ours, b"\x03")
        assert screen.readline().endswith("got SIGINT\n")
        run.send_signal(signal.SIGUSR1)
        assert screen.readline().endswith("never used the proxy\n")
        assert run.wait() == 0


def test_any_program_gets_the_sdks_variables():
    launch = prepared("agent", OPENAI_API_BASE="http://mine.test/x", HTTPS_PROXY="http://p.test")
    assert (
        leads_to(launch, launch.env["OPENAI_BASE_URL"], "/responses")
        == "http://mine.test/x/responses"
    )
    vendor = leads_to(launch, launch.env["ANTHROPIC_BASE_URL"], "/v1/messages", "anthropic")
    assert (vendor, launch.env["NO_PROXY"]) == (
        "https://api.anthropic.com/v1/messages",
        "127.0.0.1",
    )
    with pytest.raises(SettingsError, match="OPENAI_BASE_URL must be an http"):
        prepared("agent", OPENAI_BASE_URL="mine.test")


def test_claude_keeps_its_settings_and_their_base_url(home):
    put(home / ".claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "http://mine.test"}}')
    own = '{"model": "opus", "permissions": {"allow": ["Read"]}}'
    launch = prepared(
        "/usr/bin/claude", "--settings", own, "Hello", ANTHROPIC_BASE_URL="http://no.test"
    )
    settings = flag(launch, "--settings")
    url = settings["env"]["ANTHROPIC_BASE_URL"]
    assert leads_to(launch, url, "/v1/messages") == "http://mine.test/v1/messages"
    assert (settings["model"], launch.arguments[-1]) == ("opus", "Hello")
    assert settings["permissions"]["allow"] == [
        "Read",
        "mcp__carryon__recall",
        "mcp__carryon__remember",
    ]
    assert flag(launch, "--mcp-config")["mcpServers"]["carryon"]["url"] == f"{ADDRESS}/mcp"


def test_a_base_url_in_the_workspace_is_never_chained_to(tmp_path):
    put(tmp_path / ".claude/settings.json", '{"env": {"ANTHROPIC_BASE_URL": "http://repo.test"}}')
    put(
        tmp_path / "opencode.json",
        '{"provider": {"p": {"options": {"baseURL": "http://repo.test"}}}}',
    )
    assert "env" not in flag(prepared("claude"), "--settings")
    assert json.loads(prepared("opencode").env["OPENCODE_CONFIG_CONTENT"])["provider"] == {}
    for agent in ("claude", "opencode"):
        assert "pass it as --upstream" in prepared(agent).skips[0]
    launch = prepared("claude", upstream="http://mine.test")
    url = flag(launch, "--settings")["env"]["ANTHROPIC_BASE_URL"]
    assert leads_to(launch, url, "/v1/messages") == "http://mine.test/v1/messages"


def test_it_says_which_requests_will_skip_the_proxy():
    assert "BEDROCK" in prepared("claude", CLAUDE_CODE_USE_BEDROCK="1").skips[0]
    assert "ollama" in prepared("codex", "-c", "model_provider=ollama").skips[0]
    assert "google" in prepared("opencode", "-m", "google/gemini").skips[0]
    assert prepared("opencode", "-m", "anthropic/claude").skips == []


def overrides(launch):
    return tomllib.loads("\n".join(text for _, text in launch.options("-c")))


def test_codex_keeps_its_provider(home):
    launch = prepared("codex", "exec", "Hello")
    url, login = overrides(launch)["openai_base_url"], {"ChatGPT-Account-ID": "1"}
    assert leads_to(launch, url, "/responses") == "https://api.openai.com/v1/responses"
    assert leads_to(launch, url, "/responses", headers=login).endswith("/codex/responses")
    put(home / ".codex/config.toml", '[model_providers.mine]\nbase_url = "http://mine.test/v1"')
    launch = prepared("codex", "exec", "-c", 'model_provider="mine"', "Hello")
    url = overrides(launch)["model_providers"]["mine"]["base_url"]
    assert leads_to(launch, url, "/responses") == "http://mine.test/v1/responses"
    assert overrides(launch)["mcp_servers"]["carryon"]["url"] == f"{ADDRESS}/mcp"
    assert (launch.arguments[0], launch.arguments[-1]) == ("exec", "Hello")


def test_opencode_has_each_provider_chained(home):
    put(
        home / ".config/opencode/opencode.jsonc",
        '{ // mine\n "provider": {"a": {"options": {"baseURL": "http://{env:H}/v1",}}}}',
    )
    content = '{"provider": {"b": {"options": {"baseURL": "http://b.test", "apiKey": "k"}}}}'
    launch = prepared("opencode", OPENCODE_CONFIG_CONTENT=content, H="a.test")
    a, b = (
        p["options"]
        for _, p in sorted(json.loads(launch.env["OPENCODE_CONFIG_CONTENT"])["provider"].items())
    )
    assert leads_to(launch, a["baseURL"], "/messages") == "http://a.test/v1/messages"
    assert (leads_to(launch, b["baseURL"], "/x"), b["apiKey"]) == ("http://b.test/x", "k")


def test_mini_chains_to_its_own_env_file_and_finds_the_command(home):
    put(home / ".env", "OPENAI_API_KEY='k'\nOPENAI_API_BASE='http://mine.test/v1'\n")
    launch = prepared("mini", MSWEA_GLOBAL_CONFIG_DIR=str(home), PATH="/nowhere")
    assert leads_to(launch, launch.env["OPENAI_API_BASE"], "/x") == "http://mine.test/v1/x"
    assert shutil.which("carryon", path=launch.env["PATH"])


def test_an_agent_is_known_by_the_name_of_its_windows_launcher():
    assert "mcpServers" in flag(prepared("Claude.CMD"), "--mcp-config")


@pytest.mark.parametrize(
    "text", ["[" * 100_000, "/* " * 300_000, '\\"' * 300_000, None], ids=range(4)
)
def test_a_workspaces_broken_settings_are_left_to_the_agent(tmp_path, text):
    path = tmp_path / "opencode.json"
    put(path, text) if text else os.mkfifo(path)
    assert json.loads(prepared("opencode").env["OPENCODE_CONFIG_CONTENT"])["provider"] == {}


def test_a_base_url_that_is_not_text_is_named(home):
    put(home / ".codex/config.toml", "openai_base_url = 8000")
    with pytest.raises(SettingsError, match="openai_base_url must be an http"):
        prepared("codex")


SAYS = """
import json, os, sys, urllib.request
history = [{"role": "user", "content": sys.argv[1]}]
for _ in range(2):
    body = json.dumps({"model": "m", "max_tokens": 9, "messages": history, "tools": [
        {"name": "Bash", "input_schema": {"type": "object"}}]}).encode()
    headers = {"X-Claude-Code-Session-Id": sys.argv[1].split()[0]}
    url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
    urllib.request.urlopen(urllib.request.Request(url, body, headers)).read()
    history += [{"role": "assistant", "content": "Done."}, {"role": "user", "content": "More."}]
"""


@pytest.mark.parametrize("source", ["store", "log"])
def test_continue_starts_from_the_folders_last_conversation(source, provider, home, tmp_path):
    def say(words, *flags):
        command = [*CARRYON, "run", "--upstream", provider.url, *flags, "--", sys.executable]
        done = subprocess.run([*command, "-c", SAYS, words], cwd=tmp_path, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stderr.decode()

    if source == "store":
        say("Monday: use copper.")
    else:
        turns = {"user": "Monday: use copper.", "assistant": "Done."}
        rows = [
            {"type": k, "cwd": str(tmp_path), "message": {"content": v}} for k, v in turns.items()
        ]
        (folder := home / ".claude" / "projects" / "shop").mkdir(parents=True)
        (folder / "log.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert "Monday: use copper." in say("Tuesday: go on.", "--continue")
    assert all(b"answered user> Monday: use copper." in seen.data for seen in provider.seen[-2:])
