"""The table that tells what a tool call did, from the shape of its arguments and its result."""

import json
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from msgspec import Struct

from carryon.calls import answers, listings, shell
from carryon.calls.arguments import ARGUMENTS, Use, by_role
from carryon.calls.effects import (
    Changed,
    Effect,
    Ending,
    Listed,
    Moved,
    Polled,
    Used,
)
from carryon.calls.endings import ending_of
from carryon.core.messages import Json, ToolResult
from carryon.core.records import Task
from carryon.core.steps import Call
from carryon.core.text import as_json, json_or_text, one_line, strings_in
from carryon.errors import SettingsError


def _read(use: Use) -> Iterator[Effect]:
    line = use.text("line")
    first = max(int(line), 1) if line.isdecimal() and len(line) < 9 else 1
    pictured = use.call.result and use.call.result.media
    yield listings.read_listing(use.text("path"), "" if pictured else use.ending.output, first)


def _write(use: Use) -> Iterator[Effect]:
    yield Changed(use.text("path"), "wrote", use.text("content"))


def _edit(use: Use) -> Iterator[Effect]:
    edits = [by_role(edit) for edit in use.items("edits")] or [use.given]
    hunks = tuple((str(edit.get("old", "")), str(edit.get("new", ""))) for edit in edits)
    yield Changed(use.text("path"), "edited", hunks=hunks)


def _patch(use: Use) -> Iterator[Effect]:
    action, path = use.call.arguments.get("type"), use.text("path")
    if action == "create_file":
        yield Changed(path, "wrote", listings.added_lines(use.text("diff")))
    elif action == "delete_file":
        yield Changed(path, "deleted")
    elif "diff" in use.given:
        yield listings.read_diff(path, use.text("diff"))
    else:
        yield from listings.read_patch(use.text("source"))


def _run(use: Use) -> Iterator[Effect]:
    command = use.given["command"]
    if not isinstance(command, str):
        words = list(strings_in(command))
        is_wrapped = len(words) == 3 and words[1] in ("-c", "-lc")
        is_several = "commands" in use.call.arguments
        command = words[2] if is_wrapped else "\n".join(words) if is_several else shlex.join(words)
    ending = ending_of(use.call.result, command=True)
    yield from shell.effects(command, ending, use.text("folder"), use.text("purpose"))


_JS_STRING = r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|`(?:[^`\\]++|\\.)*+`?"""
_JS_VALUE = re.compile(rf"""(\bcmd["']?\s*:\s*)({_JS_STRING})|({_JS_STRING})""", re.DOTALL)


def _js_string(literal: str) -> str:
    def unescape(escape: re.Match[str]) -> str:
        known = escape[1][0] in "ntr" or len(escape[1]) == 5
        return str(json.loads(f'"{escape[0]}"')) if known else escape[1]

    return re.sub(r"\\(u[0-9a-fA-F]{4}|.)", unescape, literal[1:-1], flags=re.DOTALL)


def _script(use: Use) -> Iterator[Effect]:
    """Codex's `exec`: JavaScript that calls the shell and patch tools."""
    source = re.sub(r"""(["'])cmd\1(?=\s*:)""", "cmd", use.text("source"))
    values = [(bool(key), _js_string(a or b)) for key, a, b in _JS_VALUE.findall(source)]
    commands = [text for is_command, text in values if is_command]
    patches = [text for is_command, text in values if not is_command and "*** Begin Patch" in text]
    outer = ending_of(use.call.result, command=True)
    failed = use.call.result and use.call.result.text.startswith("Script failed")
    ending = Ending(outer.output, "failed") if failed else outer
    for change in (change for patch in patches for change in listings.read_patch(patch)):
        yield change if ending.outcome in ("works", "ran") else Changed(change.path, "changed")
    if len(commands) == 1:
        inner = ending_of(ToolResult("", ending.output), command=True)
        yield from shell.effects(commands[0], inner if ending.outcome == "ran" else ending)
    elif commands:  # one output for all of them, so no single exit code
        yield from shell.effects(
            "\n".join(commands), Ending(ending.output, ending.outcome, job=ending.job)
        )
    elif not patches:
        yield from _other(use)


def _poll(use: Use) -> Iterator[Effect]:
    ending = ending_of(use.call.result, command=True)
    stopped = re.search("kill|stop", use.call.name, re.IGNORECASE) and ending.outcome == "ran"
    yield Polled(
        use.text("job"), ending.output, "unfinished" if stopped else ending.outcome, ending.code
    )


def _tasks(use: Use) -> Iterator[Effect]:
    tasks = [
        Task(
            str(n),
            str(item.get("content") or item.get("step") or item.get("title")),
            str(item.get("status", "")),
        )
        for n, item in enumerate(use.items("tasks"))
    ]
    yield Listed(tuple(tasks), whole=True)


def _task(use: Use) -> Iterator[Effect]:
    arguments, created = use.call.arguments, re.search(r"#(\w+)", use.ending.output)
    id = arguments.get("taskId") or (created[1] if created else use.call.id)
    task = Task(str(id), str(arguments.get("subject", "")), str(arguments.get("status", "")))
    yield Listed((task,), whole=False)


def _delegate(use: Use) -> Iterator[Effect]:
    purpose = one_line(use.text("purpose") or use.text("prompt"), 160)
    output, job = use.ending.output, use.ending.job
    if output.startswith("{"):  # some clients return their blocks or their receipt as JSON
        objects = [
            value for value in map(json_or_text, output.split("\n")) if isinstance(value, dict)
        ]
        output = "\n".join(str(value["text"]) for value in objects if "text" in value) or output
        job = next((str(value["agent_id"]) for value in objects if "agent_id" in value), job)
    yield Used("report", purpose, output, "running" if job else use.ending.outcome, job)


def _page(use: Use) -> Iterator[Effect]:
    yield Used("page", use.text("url"), use.ending.output, use.ending.outcome)
    if re.search("navigate|goto|browser|open_url", use.call.name, re.IGNORECASE):
        yield Moved("page", f"Browser at {use.text('url')}")


def _search(use: Use) -> Iterator[Effect]:
    path = use.text("path")
    yield from listings.read_hits(use.ending.output, path if re.search(r"\w\.\w+$", path) else None)
    yield Used("search", _spelled(use.call), use.ending.output, use.ending.outcome)


def _spelled(call: Call) -> str:
    values = {name: v if isinstance(v, str) else as_json(v) for name, v in call.arguments.items()}
    shown = [f"{name}={one_line(value, 200)}" for name, value in list(values.items())[:8]]
    return f"{call.name}({', '.join(shown)})"


def _other(use: Use) -> Iterator[Effect]:
    yield Used("tool", _spelled(use.call), use.ending.output, use.ending.outcome)


type Reader = Callable[[Use], Iterator[Effect]]


class Row(Struct, frozen=True):
    kind: str
    read: Reader
    needs: tuple[str, ...] = ()  # roles that the call's arguments must fill
    name: str = ""  # a pattern for the tool's name
    holds: str = ""  # text that the `source` argument must hold
    any_ending: bool = False  # it can tell what a call did that didn't go through


# The first row that fits a call reads it.
TABLE = (
    Row(
        "ask",
        answers.read_ask,
        ("question",),
        r"^(AskUserQuestion|question|request_user_input|ask_(user|human|followup_question))$",
    ),
    Row("plan", answers.read_plan, name=r"^(ExitPlanMode|exit_plan_mode)$", any_ending=True),
    Row("plan_mode", answers.read_plan_mode, name=r"^EnterPlanMode$"),
    Row("task", _task, name=r"^Task(Create|Update)$"),
    Row("tasks", _tasks, ("tasks",), r"todo|update_plan"),
    Row("script", _script, ("source",), holds="tools.", name=r"^exec$", any_ending=True),
    Row("patch", _patch, ("source",), holds="*** Begin Patch"),
    Row("patch", _patch, ("path",), r"apply_patch"),
    Row("edit", _edit, ("path", "new")),
    Row("edit", _edit, ("path", "edits")),
    Row("edit", _edit, ("path", "old")),
    Row("write", _write, ("path", "content")),
    Row("search", _search, ("query",), r"search|grep|glob|find|query"),
    Row("read", _read, ("path",), r"read|view|open|cat|str_replace|text_editor"),
    Row("poll", _poll, ("job",), r"stdin|output|wait|kill|stop", any_ending=True),
    Row("run", _run, ("command",), r"bash|shell|exec|run|terminal|command|cmd", any_ending=True),
    Row("page", _page, ("url",), r"fetch|web|navigate|goto|browse|open|visit|page|get|read"),
    Row("delegate", _delegate, ("prompt",), r"^(task|agent)$|delegate|spawn|subagent"),
    Row("other", _other, any_ending=True),
)
_OWN_KINDS = ("read", "write", "edit", "run", "search", "page", "delegate", "ask")


class Tools:
    """The table, with the user's own rows: `{"open_doc": {"is": "read", "path": "doc_name"}}`."""

    def __init__(self, own: Mapping[str, Mapping[str, str]] | None = None) -> None:
        self._own: dict[str, tuple[Row, dict[str, Any]]] = {}
        for name, fields in (own or {}).items():
            if fields.get("is") not in _OWN_KINDS:
                raise SettingsError(f"tools.{name}.is must be one of: {', '.join(_OWN_KINDS)}")
            if unknown := fields.keys() - {"is", *ARGUMENTS}:
                raise SettingsError(
                    f"tools.{name}.{min(unknown)} is none of: {', '.join(ARGUMENTS)}"
                )
            row = next(row for row in TABLE if row.kind == fields["is"])
            self._own[name] = (
                row,
                ARGUMENTS | {role: (a,) for role, a in fields.items() if role != "is"},
            )

    def _match(self, call: Call) -> tuple[Row, Json]:
        own, names = self._own.get(call.name, (None, ARGUMENTS))
        given = by_role(call.arguments, names)
        if own and given.keys() >= set(own.needs):
            return own, given
        return next(
            (row, given)
            for row in TABLE
            if given.keys() >= set(row.needs)
            and re.search(row.name, call.name, re.IGNORECASE)
            and (not row.holds or row.holds in str(given["source"]))
        )

    def effects(self, call: Call) -> list[Effect]:
        row, given = self._match(call)
        use = Use(call, given, ending_of(call.result))
        went_through = use.ending.outcome in ("works", "ran", "running")
        found = list((row.read if went_through or row.any_ending else _other)(use))
        if call.result and call.result.media and row.kind != "read":
            found.append(Moved("screen", f"Last screenshot, from {call.name}"))
        return [*found, *answers.read_refusal(use, row.kind, found)]
