"""Agents that write a call as text, and are sent its result in the user's role."""

import re

from carryon.core.text import json_or_text

_FENCE = re.compile(r"^```((?=\w*sh)\w++|)[ \t]*+\n(.*?)\n```", re.DOTALL | re.MULTILINE)
_TERMINAL_OUTPUT = re.compile(
    r"\s*+(?:<returncode>|<exception>|Observation:|OBSERVATION:|EXECUTION RESULT"
    r"|(?:New|Current) [Tt]erminal (?:Output|Screen|state):|Previous response had warnings:"
    r"|The last command <command>)"
)
_ACTION = re.compile(r"^Action(?: Input)?:(.*)", re.MULTILINE | re.DOTALL)
_LAST_TAG = re.compile(r"</([\w:-]+)>\Z")
_LONGEST_TAG = 60  # characters
_NAMES_A_TOOL = {"tool", "tool_name", "action", "function", "commands", "arguments"}


def _document_in(reply: str) -> dict[str, object]:
    document = json_or_text(reply[reply.find("{") : reply.rfind("}") + 1])
    return document if isinstance(document, dict) else {}


def command_in(reply: str, answer: str) -> str | None:
    """The shell command in a reply, if `answer` is that command's output.

    This decides where steps end, and stores hold step numbers. So it must never accept more or
    less: other calls that are written as text are for `tool_in`.
    """
    looks_like_output = _TERMINAL_OUTPUT.match(answer) is not None
    if not looks_like_output and "```mswea_bash_command" not in reply:
        return None
    if fences := _FENCE.findall(reply):
        # mini-swe-agent wraps the output of every command but its last.
        command: str = fences[-1][1]
        return command if looks_like_output or "COMPLETE_TASK_AND_SUBMIT" in command else None
    commands = _document_in(reply).get("commands")
    if isinstance(commands, list):
        return "".join(str(c.get("keystrokes", "")) for c in commands if isinstance(c, dict))
    action = _ACTION.search(reply)
    return action[1].strip() if action else None


def without_command(reply: str) -> str:
    """The prose of a reply whose command is part of its text."""
    document = _document_in(reply)
    if "commands" in document:
        return "\n".join(value for value in document.values() if isinstance(value, str))
    return _FENCE.sub("", reply).strip()


def tool_in(reply: str) -> str:
    """The tool that a reply seems to call in its last words, as XML or JSON; or nothing."""
    reply = reply.rstrip()
    if tag := _LAST_TAG.search(reply[-_LONGEST_TAG:]):
        name = tag[1]
        inside = reply[reply.rfind(f"<{name}") : -len(tag[0])]
        has_arguments = "</" in inside or "{" in inside
        # A tool's name has parts, which tells it from HTML and from `<answer>`.
        return name if "_" in name and has_arguments else ""
    if reply.endswith("}") and _document_in(reply).keys() & _NAMES_A_TOOL:
        return "a tool"
    return "a tool" if _ACTION.match(reply.rpartition("\n")[2]) else ""
