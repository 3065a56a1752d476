"""How a call ended, read from the wrapper that its client puts around the output.

Only the wrapper counts. A line in the output itself that says "exit code 0" proves nothing.
"""

import json
import re
from collections.abc import Callable

from msgspec import Struct

from carryon.calls import gemini_cli
from carryon.calls.answers import refusal_in, without_reminders
from carryon.calls.effects import Ending
from carryon.core.messages import ToolResult
from carryon.core.records import Outcome
from carryon.core.text import json_or_text, printable, strings_in

EDGE = 400  # characters at each end of a result, in which a wrapper's words are looked for
SHORT = 100  # characters; a tool's result that is longer is no mere note of an interruption
_CODE = r"(-?\d{1,9})"
_HEADER = re.compile(
    r"((?:(?:Chunk ID|Wall time|Process|Exit code|Script|Original token|Total output).*+\n)++)"
    r"Output:\n?"
)
_CODE_IN_HEADER = re.compile(rf"(?:exited with code|Exit code:) {_CODE}")
_CODE_FIRST = re.compile(
    rf"(?:<returncode>|(?:Error: )?Exit code:? |EXIT CODE: ){_CODE}(?:</returncode>)?\s?"
)
_STREAMS = re.compile(r"\s*+STDOUT:\n(.*)\nSTDERR:(.*+)", re.DOTALL)
_CODE_LAST = re.compile(rf"(?:Command exited with code|\[exit code:?) {_CODE}\]?")
_SHELL_NOTE = re.compile(  # Copilot CLI's last line
    rf"<(?:shellId: \S++ completed|exited) with exit code {_CODE}>"
    r"|<command (?:started in [a-z ]*background with shellId:|with shellId:|with id:) .*>"
)
_CODE_IN_STATUS = re.compile(rf"(?:<exit_code>|\(exit code |with exit code ){_CODE}")
_STATUS = re.compile(r"<status>(\w++)")
_STATUSES: dict[str, Outcome] = {"running": "running", "completed": "ran", "failed": "failed"}
_JOB = re.compile(
    r"(?:Process running with session ID|Script running with cell ID|agentId:"
    r"|background(?:ed)?(?: by user)?(?: with | \(|\. )P?ID:|with shellId:) ([\w-]++)"
)
_CUT_OFF = re.compile(
    r"(?:Killed|Terminated|Command aborted|\^C|\[no result recorded\]|aborted)$"
    r"|aborted by user|\[Request interrupted|<error>Command was aborted|User aborted the command"
    r"|Tool execution (?:aborted|was interrupted)|\[Tool execution was interrupted"
)
_CUT_OFF_WITHIN = re.compile(
    r"\b[Cc]ommand (?:timed out|was (?:killed|interrupted))|terminated command after exceeding"
)
_CANCELLED = re.compile(r"Command was (?:automatically )?cancelled |\[Operation Cancelled\] ")
_OR_STOPPED = "The user doesn't want to "
# No person refused these: a hook, a policy or a mode did.
_BLOCKED = re.compile(
    r"(?:Error: )?(?:PreToolUse:|Hook PreToolUse|Permission (?:for|to use) .{0,300}(?:was|been) denied"
    r"|Claude requested permissions|This (?:Bash )?command (?:requires|contains multiple)"
    r"|The user has specified a rule which prevents|Tool execution (?:for \S++ )?denied by policy)"
)
_NOT_STARTED = ("<tool_use_error>", "exec_command failed", "failed to parse function arguments")
_SANDBOXED = re.compile(r"Sandbox\(?Denied")
_IN_SANDBOX_ERROR = re.compile(r'(?:text|Denied \{ message): "([^"]*+)')
_TOOL_ERROR = re.compile(
    r"<tool_use_error>|apply_patch verification failed|No replacement was performed|Error:|ENOENT"
    r"|EACCES|Could not find the exact text|File does not exist|You must read|\w++ failed(?::| for)"
    r"|Failed to |Permission denied|(?:File|Path) not found|\[Errno "
)
_OUTPUTS = ("output", "stdout", "output_head", "output_tail", "stderr")
_CODES = ("exit_code", "returncode", "return_code", "exitCode")
_ENVELOPE = ("metadata", "outcome", "interrupted", "isImage", "type", "error", *_CODES)
_SIGNALLED = {124, 130, 137, 143}  # `timeout`'s code, and 128 plus SIGINT, SIGKILL or SIGTERM
_TERMINAL = re.compile(r"(?:New Terminal Output|Current Terminal Screen|Current terminal state):\n")
_PROMPT = re.compile(r"(?:\([^\s)]++\) )?[^\s@]++@[^\s:]++:[^\n#$]*+[#$](?: |$)")


class _Opened(Struct, frozen=True):
    """A result, taken out of its wrapper."""

    output: str
    code: int | None = None
    wrapper: str = ""
    status: Outcome | None = None  # where the wrapper gives one in words
    on_screen: bool = False
    new_shell: bool = False


def _code(found: re.Match[str] | None) -> int | None:
    return int(found[1]) if found else None


def _behind_header(text: str) -> _Opened | None:
    start = text.find("\nChunk ID") + 1 if text.startswith("Command: ") else 0
    header = _HEADER.match(text, start)
    if header is None:
        return None
    code = _code(_CODE_IN_HEADER.search(header[1]))
    status: Outcome | None = "failed" if header[1].startswith("Script failed") else None
    return _Opened(text[header.end() :], code, header[1], status)


def _behind_code(text: str) -> _Opened | None:
    first = _CODE_FIRST.match(text)
    if first is None:
        return None
    output = text[first.end() :].removeprefix("<output>\n").rstrip().removesuffix("</output>")
    if streams := _STREAMS.fullmatch(output):
        output = "\n".join(filter(None, map(str.strip, streams.groups())))
    return _Opened(output, _code(first), new_shell=text.startswith("<returncode>"))


def _before_code(text: str) -> _Opened | None:
    output, _, last_line = text.rstrip().rpartition("\n")
    last = _CODE_LAST.fullmatch(last_line)
    return _Opened(output, _code(last), new_shell=last_line.startswith("Command")) if last else None


def _before_shell_note(text: str) -> _Opened | None:
    output, _, last_line = text.rstrip().rpartition("\n")
    note = _SHELL_NOTE.fullmatch(last_line)
    if note is None:
        return None
    if note[1]:
        return _Opened(output, _code(note), new_shell=True)
    was_stopped = last_line.endswith(" stopped>")
    return _Opened(output, wrapper=last_line, status="unfinished" if was_stopped else None)


def _before_trailer(text: str) -> _Opened | None:
    ended = gemini_cli.finished(text)
    if ended is None:
        return None
    return _Opened(ended.output, ended.code, status="unfinished" if ended.code is None else None)


def _cancelled(text: str) -> _Opened | None:
    return _Opened(text, status="unfinished") if _CANCELLED.match(text) else None


def _with_status(text: str) -> _Opened | None:
    """A job's state, as a poll or a notification gives it."""
    if not text.startswith(("<retrieval_status>", "<status>", "<task-notification>")):
        return None
    wrapper, opens, output = text.partition("<output>" if "<output>" in text else "<stdout>")
    found = _STATUS.search(wrapper)
    status = _STATUSES.get(found[1], "unfinished") if found else "running"
    output = output.rpartition(opens.replace("<", "</"))[0] or output if opens else ""
    return _Opened(output, _code(_CODE_IN_STATUS.search(wrapper)), wrapper, status)


def _on_screen(text: str) -> _Opened | None:
    screen = _TERMINAL.search(text, 0, EDGE)
    if screen is None:
        return None
    kept, is_echo = [], False
    for line in text[screen.end() :].split("\n"):
        is_echo = bool(_PROMPT.match(line)) or (is_echo and line.startswith(">"))
        if not is_echo:
            kept.append(line)
    return _Opened("\n".join(kept), on_screen=True)


def _encoded(text: str) -> _Opened | None:
    """The agent's loop may have encoded the output as a JSON string."""
    if not (text.startswith('"') and text.endswith('"') and "\\n" in text):
        return None
    try:
        return _Opened(json.loads(text))
    except ValueError:
        return None


def _in_fields(text: str) -> _Opened | None:
    value = json_or_text(text)
    if not isinstance(value, dict):
        return None
    if "error_code" in value and str(value.get("type")).endswith("_error"):  # of a hosted tool
        return _Opened(str(value["error_code"]), status="failed")
    if value.keys().isdisjoint(_OUTPUTS):
        return None
    fields = value.copy()
    for inner in (value.get("metadata"), value.get("outcome")):
        if isinstance(inner, dict):
            fields |= inner
    code = next((fields[name] for name in _CODES if isinstance(fields.get(name), int)), None)
    output = "\n".join(strings_in([value.get(name) for name in _OUTPUTS]))
    if code is None and "session_id" in fields:
        return _Opened(output, wrapper=f"Process running with session ID {fields['session_id']}")
    if code is None and not value.keys() <= {*_OUTPUTS, *_ENVELOPE}:
        return None  # a JSON file or an API's answer that happens to have such a field
    was_stopped = fields.get("interrupted") is True or fields.get("type") == "timeout"
    return _Opened(output, code, status="unfinished" if was_stopped else None)


def _bare(text: str) -> _Opened:
    return _Opened(
        text, wrapper=text[:EDGE] if text.startswith(("Command ", "Async agent")) else ""
    )


_WRAPPERS: tuple[Callable[[str], _Opened | None], ...] = (
    _behind_header, _behind_code, _before_code, _before_shell_note, _before_trailer, _cancelled,
    _with_status, _on_screen, _encoded, _in_fields,
)  # fmt: skip


def _as_shown(output: str) -> str:
    if "\r" in output:  # progress bars redraw their line
        output = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n"))
    return printable(output)


def _was_cut_off(output: str) -> bool:
    lines = output.rstrip()[-EDGE:].split("\n")
    last = lines[-2] if lines[-1].startswith("</") and lines[1:] else lines[-1]
    noted = _CUT_OFF.match(last) or _CUT_OFF_WITHIN.search(last)
    return bool(noted) or output.startswith(("<exception>", "Command timed out"))


def _outcome(opened: _Opened, output: str, result: ToolResult, command: bool) -> Outcome:
    code = opened.code
    if code is None and _JOB.search(opened.wrapper):
        return "running"
    if opened.status in ("running", "unfinished") or code in _SIGNALLED or (code or 0) < 0:
        return opened.status if opened.status == "running" else "unfinished"
    if code != 0 and (command or len(output) < SHORT) and _was_cut_off(output):
        return "unfinished"
    says_error = result.error is None and not command and _TOOL_ERROR.match(output)
    if code or result.error or opened.status == "failed" or says_error:
        return "failed"
    return "works" if code == 0 else "ran"


def _not_run(text: str) -> Ending:
    """The client's own error. Codex's sandbox stops a command midway, and quotes its output."""
    if not _SANDBOXED.search(text):
        return Ending(_as_shown(text), "failed", started=False)
    quoted = max(_IN_SANDBOX_ERROR.findall(text.replace('\\"', '"')), key=len, default="")
    output = re.sub(r"\\++n", "\n", quoted) or text
    return Ending(f"{_as_shown(output).rstrip()}\n(denied by the sandbox)", "failed", partial=True)


def ending_of(result: ToolResult | None, command: bool = False, flags: bool = False) -> Ending:
    """`command`: it is a shell's result. `flags`: its client marks every failure as an error."""
    if result is None:
        return Ending("", "unfinished")
    text = gemini_cli.unwrapped(without_reminders(result.text))
    reason = refusal_in(result)
    if result.error is not False and text.startswith(_OR_STOPPED) and not reason:
        # Claude Code has the same words for Esc during a call, and only sometimes corrects them.
        return Ending("", "unfinished" if reason is None else "refused", partial=True)
    if reason is not None:
        return Ending("" if reason else text, "refused")
    if result.error is not False and _BLOCKED.match(text):
        return Ending(text, "refused")
    if command and result.error is not False and text.startswith(_NOT_STARTED):
        return _not_run(text)
    opened = next(filter(None, (unwrap(text) for unwrap in _WRAPPERS)), None)
    unflagged = flags and result.error is False and opened is None
    opened = opened or _bare(text)
    output = _as_shown(opened.output)
    outcome = _outcome(opened, output, result, command)
    job = _JOB.search(opened.wrapper) if outcome == "running" else None
    return Ending(
        output, outcome, opened.code, job[1] if job else "", unflagged=unflagged,
        on_screen=opened.on_screen, new_shell=opened.new_shell,
    )  # fmt: skip
