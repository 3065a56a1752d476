"""The table that tells what a tool call did, from its name and the shape of its arguments."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec import Struct

from carryon.calls import answers, batches, commands, files, lookups, names, tasks
from carryon.calls.arguments import ARGUMENTS, Use, by_role
from carryon.calls.effects import Answered, Effect, Moved
from carryon.calls.endings import ending_of
from carryon.calls.screen import reading
from carryon.calls.shell.place import Shell, tells_folder
from carryon.core.messages import Json
from carryon.core.steps import Call, Step
from carryon.errors import SettingsError

MOST_SHELLS = 4_096  # whose places are remembered, over all conversations
type Reader = Callable[[Use], Iterator[Effect]]


class Row(Struct, frozen=True):
    kind: str
    read: Reader
    needs: tuple[str, ...] = ()  # roles that the call's arguments must fill
    name: str = ""  # a pattern for the tool's whole name
    words: str = ""  # one of these must be a word of the tool's name
    holds: str = ""  # text that the `source` argument must hold
    local: bool = False  # the tool must be one that works on the agent's own files
    when: Callable[[Call], bool] | None = None  # a test of its own
    any_ending: bool = False  # it can tell what a call did that didn't go through

    def fits(self, call: Call, given: Json) -> bool:
        return (
            all(role in given for role in self.needs)
            and (not self.name or bool(re.fullmatch(self.name, call.name, re.IGNORECASE)))
            and (not self.words or not names.words_in(call.name).isdisjoint(self.words.split()))
            and (not self.holds or self.holds in str(given["source"]))
            and (not self.local or names.is_local(call))
            and (not self.when or self.when(call))
        )


_ASKS = r"AskUserQuestion|question|request_user_input|ask_(user|human|question|followup_question)"
_RUNS = "bash shell sh exec execute run terminal command commands cmd"
_FETCHES = "fetch webfetch web navigate goto browse browser open visit page get read"
# The first row that fits a call reads it.
TABLE = (
    Row("ask", answers.read_ask, ("question",), _ASKS),
    Row("plan", answers.read_plan, name=r"ExitPlanMode|exit_plan_mode", any_ending=True),
    Row("plan_mode", answers.read_plan_mode, name=r"EnterPlanMode|enter_plan_mode"),
    Row("worktree", commands.worktree, name=r"(Enter|Exit)Worktree"),
    Row("task", tasks.one_task, name=r"Task(Create|Update)"),
    Row("tasks", tasks.whole_list, ("tasks",), words="todo todos todowrite plan"),
    Row("screen", reading.read, when=reading.fits, any_ending=True),
    Row("script", commands.script, ("source",), r"exec", holds="tools.", any_ending=True),
    Row("patch", files.patch, ("source",), holds="*** Begin Patch", local=True),
    Row("patch", files.patch, ("path",), words="patch", local=True),
    Row("edit", files.edit, ("path", "new"), local=True),
    Row("edit", files.edit, ("path", "edits"), local=True),
    Row("edit", files.edit, ("path", "old"), local=True),
    Row("write", files.write, ("path", "content"), words="write create save editor tool", local=True),
    Row("search", lookups.search, ("query",), words="search websearch grep glob find query"),
    Row("read", files.read, ("path",), words="read view open cat str editor", local=True),
    Row("poll", commands.poll, ("job",), words="stdin output wait kill stop", any_ending=True),
    Row("poll", commands.poll, ("job",), r"read_bash", any_ending=True),
    Row("run", commands.run, ("command",), words=_RUNS, any_ending=True),
    Row("page", lookups.page, ("url",), words=_FETCHES),
    Row("delegate", lookups.delegate, ("prompt",), r"task|(invoke_)?agent|.*(delegate|spawn|subagent).*"),
    Row("other", lookups.other, any_ending=True),
)  # fmt: skip
# What a user may declare a tool to be. A terminal is a `run` that keeps its folder between calls.
_OWN_ROWS = {
    kind: next(row for row in TABLE if row.kind == kind)
    for kind in ("read", "write", "edit", "run", "search", "page", "delegate", "ask")
} | {"terminal": Row("terminal", commands.run, ("command",), any_ending=True)}


def _own_row(name: str, fields: Mapping[str, str]) -> tuple[Row, Mapping[str, Sequence[str]]]:
    if fields.get("is") not in _OWN_ROWS:
        raise SettingsError(f"tools.{name}.is must be one of: {', '.join(_OWN_ROWS)}")
    if unknown := fields.keys() - {"is", *ARGUMENTS}:
        raise SettingsError(f"tools.{name}.{min(unknown)} is none of: {', '.join(ARGUMENTS)}")
    roles = {role: (argument,) for role, argument in fields.items() if role != "is"}
    return _OWN_ROWS[fields["is"]], ARGUMENTS | roles


class Tools:
    """The table, with the user's own rows: `{"open_doc": {"is": "read", "path": "doc_name"}}`."""

    def __init__(self, own: Mapping[str, Mapping[str, str]] | None = None) -> None:
        self._own = {name: _own_row(name, fields) for name, fields in (own or {}).items()}
        self._shells: dict[str, Shell] = {}  # by the hash of the step after which they are so

    def _match(self, call: Call) -> tuple[Row, Json, bool]:
        own, arguments = self._own.get(call.name, (None, ARGUMENTS))
        given = by_role(call.arguments, arguments)
        if own and given.keys() >= set(own.needs):
            return own, given, True
        return next(row for row in TABLE if row.fits(call, given)), given, False

    def effects(self, call: Call, shell: Shell | None = None) -> list[Effect]:
        """`shell` is where the calls before it left the shell, and is moved by this one."""
        shell = shell or Shell()
        calls = [call] if call.name in self._own else batches.singles(call)
        return [effect for single in calls for effect in self._effects(single, shell)]

    def _effects(self, call: Call, shell: Shell) -> list[Effect]:
        row, given, is_own = self._match(call)
        use = Use(call, given, ending_of(call.result), shell, row.kind, is_own)
        went_through = use.ending.outcome in ("works", "ran", "running")
        read = row.read if went_through or row.any_ending else lookups.other
        found = list(read(use))
        if call.result and call.result.media and row.kind not in ("read", "screen"):
            found.append(Moved("image", f"Last image, from {call.name}"))
        return [*found, *answers.read_refusal(use, row.kind, found)]

    def answers(self, call: Call) -> list[Answered]:
        """The user's words in a call's result. Most calls are passed over unread."""
        row = self._match(call)[0]
        if row.kind not in ("ask", "plan") and answers.refusal_in(call.result) is None:
            return []
        return [effect for effect in self.effects(call) if isinstance(effect, Answered)]

    def shell_after(self, steps: Sequence[Step], count: int) -> Shell:
        """Where the first `count` steps leave the shell. It follows from them, so is never stored."""
        known, shell = count, None
        while known and (shell := self._shells.get(steps[known - 1].hash)) is None:
            known -= 1
        shell = shell.copy() if shell else Shell()
        for step in steps[known:count]:
            for call in filter(tells_folder, step.calls):
                self.effects(call, shell)
        if count:
            self.remember(steps[count - 1], shell)
        return shell

    def remember(self, step: Step, shell: Shell) -> None:
        """Note where a step left the shell, so that its calls are not read for that again."""
        if len(self._shells) > MOST_SHELLS:
            self._shells.clear()
        self._shells[step.hash] = shell.copy()
