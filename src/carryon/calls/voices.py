"""Who is speaking in a message that has the user's role: the user, the client, or a terminal.

When in doubt, text counts as the user's. Taking a client's note for the user's words wastes a
little room; the opposite mistake would lose what the user said.
"""

import re

from carryon.core.text import json_or_text

_CLIENT_TAGS = (
    "system-reminder|environment_context|user_instructions|turn_aborted|user_shell_command"
    "|subagent_notification|task-notification|local-command-caveat|local-command-stdout"
    "|local-command-stderr|bash-input|bash-stdout|bash-stderr|ide_opened_file|ide_selection"
    "|user-prompt-submit-hook|environment_details|skill|carryon-notice"
)
_OPENING_TAG = re.compile(rf"\s*<({_CLIENT_TAGS})>")
_CLOSING_TAG = re.compile(rf"</({_CLIENT_TAGS})>$")
_CLIENT_OPENINGS = (
    "# AGENTS.md instructions for ",
    "Base directory for this skill: ",
    "This session is being continued from a previous conversation",
    "Called the Read tool with the following input: ",
    "<path>/",
)
_SLASH_COMMAND = re.compile(r"\s*<command-(?:name|message)>")
_SLASH_PARTS = re.compile(r"<command-(?:name|args)>(.*?)(?:</command-(?:name|args)>|\Z)", re.DOTALL)
_RELAYED = re.compile(
    r"<system-reminder>\s*The user sent (?:a new|the following) message[^\n]*\n(.*?)"
    r"(?:\n\n(?:IMPORTANT: After|Please address)[^\n]*)?\n?</system-reminder>",
    re.DOTALL,
)
_FENCE = re.compile(r"^```(\w*(?:bash|sh|shell)\w*|)[ \t]*\n(.*?)\n```", re.DOTALL | re.MULTILINE)
_TERMINAL_OUTPUT = re.compile(
    r"\s*(?:<returncode>|<exception>|Observation:|OBSERVATION:|EXECUTION RESULT"
    r"|(?:New|Current) [Tt]erminal (?:Output|Screen|state):|Previous response had warnings:"
    r"|The last command <command>)"
)


def split(text: str, after: str = "") -> tuple[str, list[str]]:
    """The typed words in a text, and the client's notes. `after` is the text just before it."""
    if _SLASH_COMMAND.match(text) and (parts := _SLASH_PARTS.findall(text)):
        return " ".join(parts).strip(), []
    # A command or skill that stands for a prompt is followed at once by that prompt.
    expanded = after.startswith(("<command-message>", "Launching skill: "))
    if text.startswith(_CLIENT_OPENINGS):
        return "", [text]
    notes = []
    if text.startswith("[Request interrupted by user"):
        note, _, text = text.partition("]")
        notes.append(note + "]")
    at = 0
    while (tag := _OPENING_TAG.match(text, at)) and (end := text.find(f"</{tag[1]}>", at)) > 0:
        end += len(tag[1]) + 3
        notes.append(text[at:end].strip())
        at = end
    text = text[at:].strip() if notes else text
    last: list[str] = []
    while (tag := _CLOSING_TAG.search(body := text.rstrip(), max(len(body) - 40, 0))) and (
        start := body.rfind(f"\n<{tag[1]}>")
    ) >= 0:
        last.insert(0, body[start + 1 :])
        text = body[:start].rstrip()
    notes += last
    if expanded and text.startswith("# "):
        return "", [*notes, text]
    typed = [text] if text.strip() else []
    typed += [relayed[1] for note in notes if (relayed := _RELAYED.fullmatch(note))]
    return "\n".join(typed), [note for note in notes if not _RELAYED.fullmatch(note)]


def command_in(reply: str, answer: str) -> str | None:
    """The command of an agent with no tool calls, if `answer` is that command's output."""
    looks_like_output = _TERMINAL_OUTPUT.match(answer) is not None
    if not looks_like_output and "```mswea_bash_command" not in reply:
        return None
    if fences := _FENCE.findall(reply):
        # mini-swe-agent wraps the output of every command but its last.
        command: str = fences[-1][1]
        return command if looks_like_output or "COMPLETE_TASK_AND_SUBMIT" in command else None
    document = json_or_text(reply[reply.find("{") : reply.rfind("}") + 1])
    if isinstance(document, dict) and isinstance(commands := document.get("commands"), list):
        return "".join(str(c.get("keystrokes", "")) for c in commands if isinstance(c, dict))
    action = re.search(r"^Action(?: Input)?:(.*)", reply, re.MULTILINE | re.DOTALL)
    return action[1].strip() if action else None


def without_command(reply: str) -> str:
    """The prose of a reply whose command is part of its text."""
    document = json_or_text(reply[reply.find("{") : reply.rfind("}") + 1])
    if isinstance(document, dict) and "commands" in document:
        return "\n".join(value for value in document.values() if isinstance(value, str))
    return _FENCE.sub("", reply).strip()
