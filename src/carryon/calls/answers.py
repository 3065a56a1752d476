"""What the user said through a client's own tools: answers, plan approvals and refusals."""

import re
from collections.abc import Iterator, Sequence

from carryon.calls.arguments import Use
from carryon.calls.effects import Answered, Effect, Moved, Planned, Ran
from carryon.core.messages import ToolResult
from carryon.core.text import one_line, strings_in

_REFUSAL = re.compile(
    r"The user doesn't want to (?:proceed with this tool use|take this action)"
    r"|The user rejected permission to use this specific tool call"
    r"|(?:exec command|patch) rejected by user|Permission to use \S+ .*has been denied"
)
_REASON = re.compile(
    r"(?:the user said:\n|following feedback: )(.*?)(?:\n\nNote: The user's next message.*)?$",
    re.DOTALL,
)
# What these tools return is written by the client, never by a file, a page or a program.
_SPEAKS_FOR_CLIENT = {"ask", "plan", "edit", "write", "patch"}
# Claude Code puts its own words before these tools' errors, so no output can pass for a refusal.
_FRAMES_ITS_ERRORS = {
    "Bash",
    "Read",
    "Grep",
    "Glob",
    "WebFetch",
    "WebSearch",
    "Task",
    "Agent",
    "Skill",
    "AskUserQuestion",
}


def without_reminders(text: str) -> str:
    while text.rstrip().endswith("</system-reminder>") and "<system-reminder>" in text:
        text = text[: text.rindex("<system-reminder>")]
    return text


def refusal_in(result: ToolResult | None) -> str | None:
    """What the user said on refusing a call, which may be nothing; None if it wasn't refused."""
    if result is None or result.error is False or not _REFUSAL.match(result.text):
        return None
    reason = _REASON.search(without_reminders(result.text).rstrip())
    return reason[1] if reason else ""


def read_plan(use: Use) -> Iterator[Effect]:
    answer, *approved_text = re.split(r"## Approved Plan[^\n]*\n", use.ending.output, maxsplit=1)
    approved = answer.startswith("User has approved")
    if text := "".join(approved_text if approved else ()) or use.text("tasks"):
        yield Planned(text, approved)
    if approved:
        saved = re.search(r"saved to: (\S+)", answer)
        title = one_line(text.strip().partition("\n")[0], 120)
        yield Answered(
            "", f"approved your plan {title}" + (f", saved as {saved[1]}" if saved else "")
        )
        yield Moved("mode", "Plan mode is off")


def read_plan_mode(use: Use) -> Iterator[Effect]:
    yield Moved("mode", "Plan mode is on: change nothing until a plan is approved")


_ANSWER_WRAPPER = re.compile(
    r"^User has answered your questions: |\. You can now continue with the user's answers in mind\.$"
)


def read_ask(use: Use) -> Iterator[Effect]:
    lines = []
    for item in use.items("question"):
        options = item.get("options")
        labels = (
            [": ".join(strings_in(option)) for option in options]
            if isinstance(options, list)
            else []
        )
        lines += [str(item.get("question", "")), *(f"- {label}" for label in labels)]
    text = without_reminders(use.call.result.text if use.call.result else "").strip()
    yield Answered(
        _ANSWER_WRAPPER.sub("", text),
        f"answered through {use.call.name}",
        "\n".join(lines) or use.text("question"),
    )


def read_refusal(use: Use, kind: str, effects: Sequence[Effect]) -> Iterator[Effect]:
    """The user's refusal of any call. `kind` is the call's row, and `effects` what that row read."""
    call = use.call
    reason = refusal_in(call.result)
    if call.result is None or reason is None:
        return
    flagged = call.result.error and call.name in _FRAMES_ITS_ERRORS
    if flagged or kind in _SPEAKS_FOR_CLIENT:
        what = next((e.command for e in effects if isinstance(e, Ran)), use.text("path"))
        spelled = one_line(f"{call.name} {what}", 160)
        yield Answered(reason, f"refused your call `{spelled}`, which did not run")
