"""Cline's older form, a task: a list of messages in which results, and often calls, are text.

The user's words always stand in one of a few tags. All other text in their role is the client's.
"""

import re

from carryon.core.usage import Usage
from carryon.logs import cline_files, content
from carryon.logs.history import History
from carryon.logs.node import Node
from carryon.logs.rows import Log
from carryon.logs.run import Message, Run

# These calls are how the model replies or summarises. Each has the argument that holds its text.
_ANSWERS = {"attempt_completion": "result", "plan_mode_respond": "response"}
_SUMMARIES = {"summarize_task": "context", "condense": "context"}
_QUESTION = "ask_followup_question"

_CALL_OPENS = re.compile(r"^<([a-z]++(?:_[a-z]++)++|condense)>\s*+(?=<)", re.MULTILINE)
_ARGUMENT = re.compile(r"\s*+<(\w++)>\n?(.*?)</\1>", re.DOTALL)
_HUNK = re.compile(r"[-<]{3,} SEARCH\n(.*?)^={3,}\n(.*?)^[+>]{3,} REPLACE", re.DOTALL | re.M)
_RESULT_OPENS = re.compile(r"\[(\w++).*?\] Result:\n?", re.DOTALL)
_COMMAND_OPENS = re.compile(
    r"Command (?:executed|failed)\D*?(?:exit code (\d+)\)?)?\.(?:\nOutput:\n|\Z)"
)
_DENIED = "The user denied this operation."
_FAILED = "The tool execution failed"
_WORDS_OPEN = re.compile(r"<(task|user_message|feedback|answer)>")
_BEFORE_WORDS = (
    *("<task>", "<user_message>", "<explicit_instructions", "[TASK RESUMPTION]"),
    *("New instructions", "New message", "The user provided the following feedback"),
    *("<feedback>", "You seem to be having trouble proceeding"),
)


def matches(rows: list[Node]) -> bool:
    blocks = rows[0].data.get("content") if rows and rows[0].data.get("role") == "user" else None
    return isinstance(blocks, list) and any(
        isinstance(block, dict) and str(block.get("text")).startswith("<environment_details>")
        for block in blocks
    )


def read(log: Log) -> Run:
    history = History("anthropic")
    model = ""
    waiting: dict[str, str] = {}  # the names of the last reply's calls, by id
    for number, message in enumerate(log.rows):
        if message.one_of("role", "user", "assistant") == "user":
            history.add(content.user(_answer(message, waiting)), time=message.time("ts"))
            continue
        model = message.child("modelInfo").text("modelId") or model
        blocks = [each for part in message.parts("content") for each in _spoken(part, number)]
        waiting = {each["id"]: each["name"] for each in blocks if each["type"] == "tool_use"}
        if summary := "".join(_text_in(block, _SUMMARIES) for block in blocks):
            history.compact(summary)
        else:
            reply = content.assistant(list(map(_as_reply, blocks)))
            history.reply(reply, _usage(message), message.time("ts"))
    opening = content.text_of(list(map(content.checked, log.rows[0].parts("content"))))
    return history.run("cline", model, cline_files.folder_in(opening))


def _usage(message: Node) -> list[Usage]:
    tokens = message.child("metrics").child("tokens")
    prompt, cached = tokens.count("prompt"), tokens.count("cached")
    if cached > prompt:  # some providers count the cached part apart
        prompt += cached
    return content.plausible(Usage(prompt, cached, tokens.count("completion")))


def _spoken(part: Node, number: int) -> list[Message]:
    """A block of a reply. Text that ends in a call becomes two."""
    kind = part.text("type")
    if kind == "tool_use":
        return [_call(part.need("id", str), part.need("name", str), part.child("input").data)]
    if kind != "text":
        return [part.data] if kind == "thinking" else []
    text = part.need("text", str)
    opens = _CALL_OPENS.search(text)
    if not opens or f"</{opens[1]}>" not in text:
        return [content.text_block(text)]
    arguments, at = {}, opens.end()
    while argument := _ARGUMENT.match(text, at):
        arguments[argument[1]], at = argument[2], argument.end()
    prose = content.text_block(text[: opens.start()].rstrip())
    return [prose, _call(f"call_{number}", opens[1], arguments)]


def _call(call_id: str, name: str, arguments: Message) -> Message:
    if name == "replace_in_file" and (hunks := _HUNK.findall(str(arguments.get("diff")))):
        edits = [{"old_text": old, "new_text": new} for old, new in hunks]
        arguments = {"path": arguments.get("path"), "edits": edits}
    return content.call_block(call_id, name, arguments)


def _text_in(block: Message, tools: dict[str, str]) -> str:
    key = tools.get(block.get("name", ""))
    return str(block["input"].get(key) or "").strip() if key else ""


def _as_reply(block: Message) -> Message:
    if block.get("name") in _ANSWERS:
        return content.text_block(_text_in(block, _ANSWERS))
    return block


def _answer(message: Node, waiting: dict[str, str]) -> list[Message]:
    """What came after a reply: results, the user's words and the client's notes."""
    blocks = []
    parts = iter(message.parts("content"))
    for part in parts:
        kind, text = part.text("type"), part.text("text")
        if kind == "tool_result":
            call_id = part.need("tool_use_id", str)
            inner = [content.checked(each) for each in part.parts("content")]
            blocks += _result(call_id, waiting.pop(call_id, ""), content.text_of(inner))
            blocks += [each for each in inner if each.get("type") == "image"]
        elif waiting and (opens := _RESULT_OPENS.match(text)):
            if opens.end() == len(text):  # early versions gave the output a block of its own
                text += next(parts, Node({}, "")).text("text")
            call_id = next(iter(waiting))
            blocks += _result(call_id, waiting.pop(call_id), text)
        elif kind == "text":
            blocks += _words(text) if text.startswith(_BEFORE_WORDS) else [_note(text)]
        elif kind == "image":
            blocks.append(part.data)
    return blocks


def _result(call_id: str, tool: str, text: str) -> list[Message]:
    if opens := _RESULT_OPENS.match(text):
        text = text[opens.end() :]
    if tool in _ANSWERS or tool in _SUMMARIES:
        return _words(text) if tool in _ANSWERS else []
    words, _ = _tagged(text)
    if text.startswith(_DENIED.rstrip(".")):
        return [content.result_block(call_id, _DENIED, failed=True), content.text_block(words)]
    if tool == _QUESTION and words:
        return [content.result_block(call_id, words)]
    if tool == "execute_command" and (ran := _COMMAND_OPENS.match(text)):
        text = (f"Exit code {ran[1]}\n" if ran[1] else "") + text[ran.end() :]
    blocks = [content.result_block(call_id, text, failed=text.startswith(_FAILED))]
    if words and text.endswith("</feedback>"):
        # Output could end so too. In a tag that no client has, the words count as doubtful.
        blocks.append(content.text_block(f"<maybe-feedback>\n{words}\n</maybe-feedback>"))
    return blocks


def _words(text: str) -> list[Message]:
    """The files that the user named follow their words, and may hold the closing tag too."""
    own, opens, attached = text.partition("\n\n<file_content ")
    words, rest = _tagged(own)
    return [content.text_block(words), _note(rest + opens + attached)]


def _tagged(text: str) -> tuple[str, str]:
    """What stands in the first of the user's tags, and the text around it."""
    opens = _WORDS_OPEN.search(text)
    if not opens:
        return "", text
    words, closes, after = text[opens.end() :].rpartition(f"</{opens[1]}>")
    return (words.strip(), text[: opens.start()] + after) if closes else ("", text)


def _note(text: str) -> Message:
    return content.text_block(content.injected(text.strip()))
