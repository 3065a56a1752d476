"""Each real agent: how it is started offline, and how a model calls its tools."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

Call = tuple[str, Any]


class Agent(NamedTuple):
    sessions: dict[str, list[str]]  # the command for each kind of session; the prompt follows it
    env: dict[str, str]
    shell: Callable[[str], Call]
    write: Callable[[Path, str], Call]
    read: Callable[[Path], Call]
    edit: Callable[[Path, str, str], Call]
    recall: Callable[[str, str], Call]
    delegate: Callable[[str], list[Call]] | None = None
    hand_back: Callable[[str], Call] | None = None  # for a sub-agent that must end with a call
    finish: Call | None = None  # for an agent that doesn't stop at a plain reply
    plan_words: str = ""  # how the client tells the model that it may only plan
    files: dict[str, str] = {}  # noqa: RUF012  # its settings, by their path in its home

    @property
    def program(self) -> str:
        return self.sessions["start"][0]


def _script(tool: str, given: object) -> Call:
    return "exec", f"text(await tools.{tool}({json.dumps(given)}))"


def _patch(*lines: str) -> Call:
    return _script("apply_patch", "\n".join(["*** Begin Patch", *lines, "*** End Patch"]))


def _bash(command: str) -> Call:
    return "bash", {"command": command}


_CLAUDE = ["claude", "--allowedTools", "Bash,Read,Write,Edit,Agent", "--permission-mode"]
_CODEX = [
    "codex", "exec", "--skip-git-repo-check", "-s", "danger-full-access",
    "-c", "analytics.enabled=false", "-c", "check_for_update_on_startup=false",
    "-c", "approval_policy=never",
]  # fmt: skip
_MODEL = "claude-sonnet-5-5"
_OPENCODE = ["opencode", "run", "-m", f"anthropic/{_MODEL}"]
# Declared, since opencode drops old models from its own list.
_OPENCODE_CONFIG = json.dumps({"provider": {"anthropic": {"models": {_MODEL: {}}}}})
_GEMINI = ["gemini", "-m", "gemini-3.1-pro-preview", "--approval-mode"]
_GEMINI_OFFLINE = {
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
}
_NO_METADATA_SERVER = {"METADATA_SERVER_DETECTION": "none", "AWS_EC2_METADATA_DISABLED": "true"}
# What Gemini CLI asks about a Google login before its first call.
ACCOUNT = {
    ":loadCodeAssist": {"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "shop"},
    ":retrieveUserQuota": {"buckets": []},
    ":listExperiments": {"flags": []},
    ":recordCodeAssistMetrics": {"recorded": True},
    ":fetchAdminControls": {"adminControlsApplicable": False},
}
_OPENCODE_ONLINE = ("MODELS_FETCH", "AUTOUPDATE", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")

AGENTS = {
    "claude": Agent(
        sessions={
            "start": [*_CLAUDE, "acceptEdits", "-p"],
            "resume": [*_CLAUDE, "acceptEdits", "--continue", "-p"],
            "plan": [*_CLAUDE, "plan", "--continue", "-p"],
            "compact": [*_CLAUDE, "acceptEdits", "--continue", "-p"],
        },
        env={"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
        shell=lambda command: ("Bash", {"command": command}),
        write=lambda path, text: ("Write", {"file_path": str(path), "content": text}),
        read=lambda path: ("Read", {"file_path": str(path)}),
        edit=lambda path, old, new: (
            "Edit",
            {"file_path": str(path), "old_string": old, "new_string": new},
        ),
        recall=lambda id, query: ("mcp__carryon__recall", {"checkpoint": id, "query": query}),
        delegate=lambda task: [
            ("Agent", {"description": "Survey", "prompt": task, "run_in_background": False})
        ],
        plan_words="Plan mode",
    ),
    "codex": Agent(
        sessions={"start": _CODEX, "resume": [*_CODEX, "resume", "--last"]},
        env={"CODEX_API_KEY": "dummy"},
        shell=lambda command: _script("exec_command", {"cmd": command, "login": False}),
        write=lambda path, text: _patch(
            f"*** Add File: {path}", *(f"+{line}" for line in text.splitlines())
        ),
        read=lambda path: _script("exec_command", {"cmd": f"cat {path}", "login": False}),
        edit=lambda path, old, new: _patch(f"*** Update File: {path}", "@@", f"-{old}", f"+{new}"),
        recall=lambda id, query: _script(
            "mcp__carryon__recall", {"checkpoint": id, "query": query}
        ),
        delegate=lambda task: [
            (
                "collaboration.spawn_agent",
                {"task_name": "survey", "message": task, "fork_turns": "none"},
            ),
            ("collaboration.wait_agent", {"timeout_ms": 120_000}),
        ],
    ),
    "opencode": Agent(
        sessions={
            "start": _OPENCODE,
            "resume": [*_OPENCODE, "--continue"],
            "plan": [*_OPENCODE, "--continue", "--agent", "plan"],
        },
        env={f"OPENCODE_DISABLE_{name}": "1" for name in _OPENCODE_ONLINE}
        | {"OPENCODE_CONFIG_CONTENT": _OPENCODE_CONFIG},
        shell=lambda command: ("bash", {"command": command, "description": "Run"}),
        write=lambda path, text: ("write", {"filePath": str(path), "content": text}),
        read=lambda path: ("read", {"filePath": str(path)}),
        edit=lambda path, old, new: (
            "edit",
            {"filePath": str(path), "oldString": old, "newString": new},
        ),
        recall=lambda id, query: ("carryon_recall", {"checkpoint": id, "query": query}),
        delegate=lambda task: [
            ("task", {"description": "Survey", "prompt": task, "subagent_type": "general"})
        ],
        plan_words="Plan mode",
    ),
    "gemini": Agent(
        sessions={
            "start": [*_GEMINI, "yolo", "-p"],
            "resume": [*_GEMINI, "yolo", "--resume", "latest", "-p"],
            "plan": [*_GEMINI, "plan", "--resume", "latest", "-p"],
        },
        env={"GEMINI_API_KEY": "dummy", "GEMINI_CLI_TRUST_WORKSPACE": "true"} | _NO_METADATA_SERVER,
        shell=lambda command: ("run_shell_command", {"command": command}),
        write=lambda path, text: ("write_file", {"file_path": str(path), "content": text}),
        read=lambda path: ("read_file", {"file_path": str(path)}),
        edit=lambda path, old, new: (
            "replace",
            {
                "file_path": str(path),
                "instruction": "Set it.",
                "old_string": old,
                "new_string": new,
            },
        ),
        recall=lambda id, query: (
            "run_shell_command",
            {"command": f"carryon recall -c {id} {query}"},
        ),
        delegate=lambda task: [("invoke_agent", {"agent_name": "generalist", "prompt": task})],
        hand_back=lambda text: ("complete_task", {"result": {"response": text}}),
        files={".gemini/settings.json": json.dumps(_GEMINI_OFFLINE)},
    ),
    "mini": Agent(
        sessions={
            "start": ["mini", "-m", "openai/gpt-4.1", "-y", "-l", "0", "--exit-immediately", "-t"]
        },
        env={
            "MSWEA_CONFIGURED": "true",
            "MSWEA_COST_TRACKING": "ignore_errors",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        },
        shell=_bash,
        write=lambda path, text: _bash(f"cat > {path} <<'EOF'\n{text}EOF"),
        read=lambda path: _bash(f"cat {path}"),
        edit=lambda path, old, new: _bash(f"sed -i 's/{old}/{new}/' {path}"),
        recall=lambda id, query: _bash(f"carryon recall -c {id} {query}"),
        finish=_bash("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"),
    ),
}


def _on_cloud(name: str, **env: str) -> Agent:
    """The same agent with another provider, for its first session."""
    agent = AGENTS[name]
    own = {key: value for key, value in agent.env.items() if key != "GEMINI_API_KEY"}
    sessions = {"start": agent.sessions["start"]}
    return agent._replace(sessions=sessions, env=own | _NO_METADATA_SERVER | env)


AGENTS |= {
    "gemini-vertex": _on_cloud("gemini", GOOGLE_GENAI_USE_VERTEXAI="true", GOOGLE_API_KEY="dummy"),
    "gemini-login": _on_cloud(
        "gemini", GOOGLE_GENAI_USE_GCA="true", GOOGLE_CLOUD_ACCESS_TOKEN="dummy"
    ),
    "claude-vertex": _on_cloud(
        "claude",
        CLAUDE_CODE_USE_VERTEX="1",
        CLAUDE_CODE_SKIP_VERTEX_AUTH="1",
        ANTHROPIC_VERTEX_PROJECT_ID="shop",
        CLOUD_ML_REGION="us-east5",
    ),
    "claude-bedrock": _on_cloud(
        "claude",
        CLAUDE_CODE_USE_BEDROCK="1",
        AWS_BEARER_TOKEN_BEDROCK="dummy",
        AWS_REGION="us-east-1",
    ),
}
