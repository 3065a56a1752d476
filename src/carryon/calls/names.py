"""What a tool's name says of it. A name is read by whole words, never by a substring."""

from functools import lru_cache

from carryon.calls.shell.programs import words_of
from carryon.core.steps import Call

_OF_FILES = {
    "read", "view", "open", "cat", "write", "create", "save", "overwrite", "edit", "editor",
    "replace", "insert", "update", "modify", "apply", "patch", "diff", "search", "str", "string",
    "based", "multi", "notebook", "text", "file", "files", "fs", "filesystem", "content", "new",
}  # fmt: skip
_OF_SHELLS = {
    "bash", "shell", "sh", "exec", "execute", "run", "terminal", "command", "commands", "cmd",
}  # fmt: skip
_FILLERS = {"tool", "local", "to", "in", "and", "get", "call"}
_ELSEWHERE = ("repo", "repository", "host", "hostname", "bucket", "container", "sandbox_id")


@lru_cache(maxsize=1_024)
def words_in(name: str) -> frozenset[str]:
    """The words of a tool's own name, without that of its MCP server or namespace."""
    return frozenset(words_of(name.rpartition("__")[2].rpartition(".")[2]))


def is_local(call: Call) -> bool:
    """Whether it works on the agent's own files: `write_file` does, `post_review_comment` not."""
    if any(name in call.arguments for name in _ELSEWHERE):
        return False
    words = words_in(call.name) - _FILLERS
    return bool(words) and (words <= _OF_FILES or words <= _OF_SHELLS)
