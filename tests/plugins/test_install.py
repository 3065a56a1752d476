import json
import os
import tomllib

import pytest
from typer.testing import CliRunner

from carryon import Context
from carryon.cli import app
from carryon.errors import CarryOnError
from carryon.plugins import codex, doctor, installing, launching

THEIR_HOOKS = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "date"}]}]}}
THEIR_CONFIG = '# Mine.\nmodel = "m"\n\n[mcp_servers.docs]\ncommand = "docs"\n'


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PI_CODING_AGENT_DIR", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return tmp_path


def carryon(*words):
    return CliRunner().invoke(app, words, catch_exceptions=False).output


def files_in(*folders):
    return {path: path.read_bytes() for f in folders for path in f.rglob("*") if path.is_file()}


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def pretend_claude(project, version):
    put(project / "bin/claude", f"#!/bin/sh\necho {version}\n").chmod(0o755)


@pytest.mark.parametrize("scope", [(), ("--project",)])
@pytest.mark.parametrize("agent", ["claude", "opencode", "pi", "codex"])
def test_an_install_can_be_repeated_and_undone(agent, scope, home, project):
    put(home / ".claude/settings.json", "{}")
    before = files_in(home, project)
    assert str(project if scope else home) in carryon("install", agent, *scope)
    installed = files_in(home, project)
    assert "nothing was changed" in carryon("install", agent, *scope)
    assert files_in(home, project) == installed != before
    carryon("uninstall", agent, *scope)
    assert files_in(home, project) == before
    assert "nothing was changed" in carryon("uninstall", agent, *scope)


def test_codexs_own_settings_stay(home):
    hooks = put(home / ".codex/hooks.json", json.dumps(THEIR_HOOKS))
    config = put(home / ".codex/config.toml", THEIR_CONFIG)
    carryon("install", "codex")
    assert len(json.loads(hooks.read_text())["hooks"]["SessionStart"]) == 2
    assert list(tomllib.loads(config.read_text())["mcp_servers"]) == ["docs", "carryon"]
    later = "\n# Added later.\n[tui]\nanimations = false\n"
    config.write_text(config.read_text() + later)
    carryon("uninstall", "codex")
    assert json.loads(hooks.read_text()) == THEIR_HOOKS
    assert config.read_text() == THEIR_CONFIG + later


@pytest.mark.parametrize(
    ("agent", "path", "text"),
    [
        ("claude", ".claude/skills/carryon/SKILL.md", "Mine."),
        ("opencode", "config/opencode/plugins/carryon.ts", "// Mine."),
        ("codex", ".codex/hooks.json", "{broken"),
        ("codex", ".codex/config.toml", '[mcp_servers.carryon]\ncommand = "mine"\n'),
    ],
)
def test_what_is_in_the_way_is_left_alone(agent, path, text, home):
    put(home / path, text)
    before = files_in(home)
    with pytest.raises(CarryOnError, match=r"carryon|codex"):
        carryon("install", agent)
    assert files_in(home) == before


def test_doctor_says_how_to_mend_each_fault(home, project):
    def advice():
        finding = doctor.examine("claude", project)
        return "active" if finding.active else finding.advice

    pretend_claude(project, "2.0.1")
    assert "carryon install claude" in advice()
    carryon("install", "claude")
    assert "update claude" in advice()
    pretend_claude(project, "3.0.0")
    assert advice() == "active"
    put(installing.folder_of("claude", None) / "link.ts", "// An older one.")
    assert "out of date" in advice()
    assert "Updated" in carryon("install", "claude")
    put(home / ".claude/settings.json", '{"disableAllHooks": true}')
    assert "disableAllHooks" in advice()


def test_run_takes_the_plugin_only_where_it_can_work(project):
    pretend_claude(project, "3.0.0")
    assert launching.obstacle(["claude", "-p", "Hello"], "store.db") == ""
    assert "--bare" in launching.obstacle(["claude", "--bare"], "store.db")
    pretend_claude(project, "2.1.100")
    assert "version" in launching.obstacle([os.fspath(project / "bin/claude")], "store.db")


def test_codex_starts_with_the_rules_and_the_stale_approvals(project):
    with Context(project) as context:
        context.pin("Never ship on a Friday.", project=True)
        context.approve(put(project / "logo.txt", "blue"))
    put(project / "logo.txt", "red")
    answer = codex.start(b'{"source": "startup", "transcript_path": null}')
    told = answer["hookSpecificOutput"]["additionalContext"]
    assert "Never ship on a Friday." in told and "logo.txt stale" in told
    assert "logo.txt stale" in answer["systemMessage"]


def test_codex_gets_the_users_words_and_no_output_after_its_compaction(project):
    items = [
        {
            "type": "message",
            "role": "user",
            "content": [{"type": "input_text", "text": "Use euros."}],
        },
        {
            "type": "function_call",
            "call_id": "c",
            "name": "exec_command",
            "arguments": '{"cmd": "x"}',
        },
        {"type": "function_call_output", "call_id": "c", "output": "A fetched page."},
    ]
    rows = [{"type": "session_meta", "payload": {"cwd": str(project)}}]
    rows += [{"type": "response_item", "payload": item} for item in items]
    log = put(project / "log.jsonl", "\n".join(map(json.dumps, rows)))
    answer = codex.start(json.dumps({"source": "compact", "transcript_path": str(log)}).encode())
    told = answer["hookSpecificOutput"]["additionalContext"]
    assert "user> Use euros." in told and codex.RECALL in told and "fetched" not in told
