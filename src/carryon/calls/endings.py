"""How a call ended, read from the wrapper that its client puts around the output.

Only the wrapper counts. A line in the output itself that says "exit code 0" proves nothing.
"""

import json
import re
from contextlib import suppress

from carryon.calls.answers import refusal_in, without_reminders
from carryon.calls.effects import Ending
from carryon.core.messages import ToolResult
from carryon.core.text import json_or_text, printable, strings_in

_HEADER = re.compile(
    r"(?:Command: .*?\n(?=Chunk ID))?((?:(?:Chunk ID|Wall time|Process|Exit code|Script|Original token"
    r"|Total output)[^\n]*\n)+)Output:\n?",
    re.DOTALL,
)
_CODE_IN_HEADER = re.compile(r"(?:exited with code|Exit code:) (-?\d+)")
_CODE_FIRST = re.compile(r"(?:<returncode>|(?:Error: )?Exit code:? )(-?\d+)(?:</returncode>)?\s*")
_CODE_LAST = re.compile(r"(?:^|\n)(?:Command exited with code|\[exit code:?) (-?\d+)\]?\s*$")
_CODE_IN_STATUS = re.compile(r"<exit_code>(-?\d+)</exit_code>")
_JOB = re.compile(
    r"(?:Process running with session ID|Script running with cell ID"
    r"|(?:running in background with|backgrounded by user with) ID:|agentId:) ([\w-]+)"
)
_CUT_OFF = re.compile(
    r"(?:^|\n)(?:Killed|Terminated|Command aborted|aborted by user.*|\^C|\[no result recorded\]"
    r"|.*\b[Cc]ommand (?:timed out|was (?:killed|interrupted)).*|\[Request interrupted.*"
    r"|.*terminated command after exceeding timeout.*(?:\n</\w+>)?)\s*$"
)
_OUTPUTS = ("output", "stdout", "output_head", "output_tail", "stderr")
_SIGNALLED = {124, 130, 137, 143}
_TOOL_ERROR = re.compile(
    r"<tool_use_error>|apply_patch verification failed|No replacement was performed"
    r"|Could not find the exact text|Error:|ENOENT|File does not exist|You must read"
)
_TERMINAL = re.compile(r"(?:New Terminal Output|Current Terminal Screen|Current terminal state):\n")
_PROMPT = re.compile(r"(?:\(\S+\) )?\S+@\S+:[^\n#$]*[#$](?: |$)")


def _without_echo(screen: str) -> str:
    kept, echo = [], False
    for line in screen.split("\n"):
        echo = bool(_PROMPT.match(line)) or (echo and line.startswith(">"))
        if not echo:
            kept.append(line)
    return "\n".join(kept)


def _unwrap(text: str) -> tuple[str, str | None, str]:
    """The output, the exit code, and the wrapper's own text."""
    if header := _HEADER.match(text):
        code = _CODE_IN_HEADER.search(header[1])
        return text[header.end() :], code and code[1], header[1]
    if first := _CODE_FIRST.match(text):
        output = text[first.end() :].removeprefix("<output>\n").rstrip().removesuffix("</output>")
        return output, first[1], ""
    if last := _CODE_LAST.search(text, max(len(text) - 60, 0)):
        return text[: last.start()], last[1], ""
    if text.startswith(("<retrieval_status>", "<status>")):
        status, _, output = text.partition("<output>")
        code = _CODE_IN_STATUS.search(status)
        return output.rstrip().removesuffix("</output>"), code and code[1], status
    if screen := _TERMINAL.search(text, 0, 400):
        return _without_echo(text[screen.end() :]), None, ""
    if text.startswith('"') and text.endswith('"') and "\\n" in text:
        with suppress(ValueError):  # the agent's loop may have encoded it
            return json.loads(text), None, ""
    if isinstance(value := json_or_text(text), dict) and value.keys() & set(_OUTPUTS):
        fields = value.copy()
        for inner in (value.get("metadata"), value.get("outcome")):
            fields |= inner if isinstance(inner, dict) else {}
        codes = [fields.get(name) for name in ("exit_code", "returncode", "exitCode")]
        output = "\n".join(strings_in([value.get(name) for name in _OUTPUTS]))
        return output, next((str(code) for code in codes if isinstance(code, int)), None), ""
    return text, None, text[:300] if text.startswith(("Command ", "Async agent")) else ""


def ending_of(result: ToolResult | None, command: bool = False) -> Ending:
    if result is None:
        return Ending("", "unfinished")
    if refusal_in(result) is not None:
        return Ending(result.text, "refused")
    output, found, wrapper = _unwrap(without_reminders(result.text))
    if "\r" in output:  # progress bars redraw their line
        output = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n"))
    output, code = printable(output), int(found[:9]) if found else None
    if code is None and ((job := _JOB.search(wrapper)) or "<status>running" in wrapper):
        return Ending(output, "running", job=job[1] if job else "")
    cut_off = (
        code != 0
        and (command or len(output) < 100)
        and _CUT_OFF.search(output, max(len(output) - 200, 0))
    )
    if cut_off or code in _SIGNALLED or (code or 0) < 0 or output.startswith("<exception>"):
        return Ending(output, "unfinished", code)
    if code or result.error or (result.error is None and not command and _TOOL_ERROR.match(output)):
        return Ending(output, "failed", code)
    return Ending(output, "works" if code == 0 else "ran", code)
