"""A call's arguments by their role, whatever names its tool gives them."""

from collections.abc import Iterable, Mapping

from msgspec import Struct

from carryon.calls.effects import Ending
from carryon.calls.shell.place import Shell
from carryon.core.messages import Json
from carryon.core.steps import Call
from carryon.core.text import as_json, json_or_text

# Each role that an argument can have, and the names that agents give it.
ARGUMENTS = {
    "path": ("file_path", "filePath", "path", "notebook_path", "filename", "target_file"),
    "old": ("old_string", "oldString", "oldText", "old_str", "old_text"),
    "new": (
        "new_string",
        "newString",
        "newText",
        "new_str",
        "new_text",
        "new_source",
        "insert_text",
    ),
    "edits": ("edits",),
    "content": ("content", "file_text", "contents"),
    "diff": ("diff",),
    "line": ("offset", "start_line", "view_range"),
    "command": ("command", "cmd", "keystrokes", "commands"),
    "folder": ("workdir", "cwd", "working_directory", "dir_path"),
    "purpose": ("description", "title", "subject"),
    "source": ("input", "patch", "patchText", "code"),
    "tasks": ("todos", "plan"),
    "job": ("session_id", "task_id", "bash_id", "shell_id", "shellId", "cell_id", "pid"),
    "url": ("url", "uri"),
    "query": ("query", "pattern", "q", "queries"),
    "prompt": ("prompt", "task", "message"),
    "question": ("questions", "question"),
}


class Use(Struct, frozen=True):
    """A call, with its arguments by role."""

    call: Call
    given: Json
    ending: Ending
    shell: Shell
    kind: str  # of the row that reads it
    is_own: bool = False  # the user declared the tool

    def text(self, role: str) -> str:
        value = self.given.get(role, "")
        return value if isinstance(value, str) else as_json(value)

    def items(self, role: str) -> list[Json]:
        value = json_or_text(self.text(role))
        return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def by_role(arguments: Json, names: Mapping[str, Iterable[str]] = ARGUMENTS) -> Json:
    return {
        role: arguments[name]
        for role, aliases in names.items()
        for name in aliases
        if arguments.get(name) is not None
    }
