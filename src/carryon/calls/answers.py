"""What the user said through a client's own tools: answers, plan approvals and refusals."""

import re
from collections.abc import Iterator, Sequence

from carryon.calls import voices
from carryon.calls.arguments import Use
from carryon.calls.effects import Answered, Effect, Moved, Planned, Ran, Used
from carryon.core.messages import ToolResult
from carryon.core.steps import Call
from carryon.core.text import json_or_text, one_line, strings_in

CALL_NAME, PLAN_TITLE = 160, 120  # characters

_REFUSAL = re.compile(
    r"The user doesn't want to (?:proceed with this tool use|take this action)"
    r"|The user rejected permission to use this specific tool call"
    r"|(?:exec command|patch) rejected by user"
    r"|The user rejected this tool call\.|This tool call was rejected by the user"
    r"|The user denied this operation\."
    r"|\[Operation Cancelled\] Reason: User denied execution"
)
# The client's own rules refused the call, or it doesn't say who did.
_DENIAL = re.compile(
    r"Permission (?:to use \S++ .*has been|for this (?:tool use|action) (?:was|has been)) denied"
    r"|Permission (?:to run this tool was denied|denied because no interactive user)"
    r"|Tool approval requires an interactive session"
)
_REASON = re.compile(
    r"(?:the user said|following feedback|reason for the rejection|User feedback):\s*"
)
_AFTER_REASON = "\n\nNote: The user's next message"
_PLAN_FEEDBACK = re.compile(r"Plan (?:rejected|not approved)\. User feedback:\s*")
_AFTER_FEEDBACK = "\n\nThe plan is stored at: "
_NOT_A_REASON = "The user wants to clarify these questions."  # the client's words, for a button
_WAS_RUNNING = "this call was stopped while running"
_ANSWER_OPENING = re.compile(
    r"(?:User has answered(?: your questions)?|Your questions have been answered"
    r"|The user (?:answered|responded)|User (?:selected|responded)):\s*"
)
_ANSWER_ENDING = ". You can now continue with "
_NO_ANSWER = (
    "The user did not answer",
    "No response after",
    "[Request interrupted",
    "User dismissed ask_user",
    "User skipped question",
    "User cancelled the request",
)
# These wrap each answer in words of their own. An agent's own tool returns it bare.
_WRAPS_ANSWERS = ("AskUserQuestion", "question")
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
    "run_shell_command",  # Gemini CLI never gives a command's output as an error
}


def without_reminders(text: str) -> str:
    return voices.reminders_after(text)[0]


def refusal_in(result: ToolResult | None) -> str | None:
    """What the user said on refusing a call, which may be nothing; None if it wasn't refused."""
    if result is None or result.error is False:
        return None
    if not _REFUSAL.match(result.text):
        return "" if _DENIAL.match(result.text) else None
    refusal, *rest = _REASON.split(without_reminders(result.text), maxsplit=1)
    if _WAS_RUNNING in refusal:
        return None
    reason = "".join(rest).partition(_AFTER_REASON)[0].rstrip()
    return "" if reason.startswith(_NOT_A_REASON) else reason


def read_plan(use: Use) -> Iterator[Effect]:
    answer, *approved_text = re.split(r"## Approved Plan[^\n]*\n", use.ending.output, maxsplit=1)
    approved = answer.startswith(("User has approved", "Plan approved"))
    if text := "".join(approved_text if approved else ()) or use.text("tasks"):
        yield Planned(text, approved)
    if approved:
        saved = re.search(r"(?:saved to|stored at): (\S+)", answer)
        title = one_line(text.strip().partition("\n")[0], PLAN_TITLE)
        via = f"approved your plan {title}".rstrip()
        yield Answered("", f"{via}, saved as {saved[1]}" if saved else via)
        yield Moved("mode", "Plan mode is off")
    elif opening := _PLAN_FEEDBACK.match(answer):
        feedback = answer[opening.end() :]
        yield Answered(feedback.rpartition(_AFTER_FEEDBACK)[0] or feedback, "refused your plan")


def read_plan_mode(use: Use) -> Iterator[Effect]:
    yield Moved("mode", "Plan mode is on: change nothing until a plan is approved")


def _questions(use: Use) -> str:
    lines = []
    for item in use.items("question"):
        lines.append(str(item.get("question", "")))
        if isinstance(options := item.get("options"), list):
            lines += [f"- {': '.join(strings_in(option))}" for option in options]
    return "\n".join(lines) or use.text("question")


def _chosen(result: str) -> str:
    """Codex and Gemini CLI give the answers as JSON, by the id of their question."""
    document = json_or_text(result)
    answers = document.get("answers") if isinstance(document, dict) else None
    if not isinstance(answers, dict):
        return ""
    chosen = {id: "; ".join(strings_in(answer)) for id, answer in answers.items()}
    if chosen.keys() == {"0"}:  # the number of the only question
        return chosen["0"]
    return "\n".join(f"{id}: {text}" for id, text in chosen.items() if text)


def _asked_back(call: Call) -> str:
    """What a question tool returned, unless it says that there was no answer."""
    result = without_reminders(call.result.text if call.result else "").strip()
    return "" if result.startswith(_NO_ANSWER) else result


def _answer(call: Call) -> str:
    result = _asked_back(call)
    if opening := _ANSWER_OPENING.match(result):
        words = result[opening.end() :]
        return words.rpartition(_ANSWER_ENDING)[0] or words
    if call.name == "request_user_input" or result.startswith('{"answers":{'):
        return _chosen(result)
    return "" if call.name in _WRAPS_ANSWERS else result


def read_ask(use: Use) -> Iterator[Effect]:
    name, asked = use.call.name, _questions(use)
    if answer := _answer(use.call):
        yield Answered(answer, f"answered through {name}", asked)
    else:
        yield Used("tool", f"{name} {one_line(asked, CALL_NAME)}", use.ending.output, "ran")


def doubtful_words(call: Call) -> str:
    """What may be the user's answer or refusal, though the tool could have written it too."""
    reason = refusal_in(call.result)  # in a format with no mark for errors too
    if reason is not None or (call.result and call.result.error):
        return reason or ""
    return _asked_back(call) if call.name in _WRAPS_ANSWERS and not _answer(call) else ""


def read_refusal(use: Use, kind: str, effects: Sequence[Effect]) -> Iterator[Effect]:
    """The user's refusal of any call. `kind` is the call's row, and `effects` what that row read."""
    call = use.call
    reason = refusal_in(call.result)
    if call.result is None or reason is None or not _REFUSAL.match(call.result.text):
        return
    what = next((e.command for e in effects if isinstance(e, Ran)), use.text("path"))
    spelled = one_line(f"{call.name} {what}", CALL_NAME)
    if kind in _SPEAKS_FOR_CLIENT or (call.result.error and call.name in _FRAMES_ITS_ERRORS):
        # Older clients report Esc during a call in the words of a refusal with no reason.
        verb = "refused" if reason or kind in _SPEAKS_FOR_CLIENT else "refused or stopped"
        yield Answered(reason, f"{verb} your call `{spelled}`")
