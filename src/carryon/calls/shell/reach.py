"""Which files a program may have written, where nothing shows what it did.

To doubt every file after every command would leave nothing to quote. So a program is taken to
write only what it names, unless it is of a kind that sweeps through a project.
"""

import re

from carryon.calls.effects import ANYTHING, Doubted
from carryon.calls.shell import checks
from carryon.calls.shell.flow import Run
from carryon.calls.shell.programs import INTERPRETERS, Program, words_of
from carryon.calls.shell.syntax import Expanded

_LEAVE_FILES = {
    "mkdir", "rmdir", "chmod", "chown", "touch", "export", "unset", "local", "kill", "pkill",
    "wait", "exit", "clear", "read", "pip", "pip3", "apt", "apt-get", "brew", "mktemp", "tee",
    "code", "open",
}  # fmt: skip
# Programs that write files which their arguments don't name.
_SWEEP = {
    "", "xargs", "find", "fd", "patch", "tar", "unzip", "rsync", "eval", "make", "just", "task",
    "pre-commit", "codex", "claude", "aider", "hg", "svn", "jj", ANYTHING,
}  # fmt: skip
_SWEEPING_WORDS = {
    "fix", "fmt", "format", "gofmt", "goimports", "prettier", "black", "isort", "gen", "generate",
    "codemod", "rename", "migrate", "bump", "upgrade",
}  # fmt: skip
_MANIFESTS = {
    "go": ("go.mod", "go.sum"), "cargo": ("Cargo.toml",), "uv": ("pyproject.toml",),
    "poetry": ("pyproject.toml",), **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("*package.json",)),
}  # fmt: skip
_CHANGES_MANIFEST = {"mod", "get", "add", "remove", "install", "i", "uninstall", "version"}
_SCRIPT_ENDINGS = (".sh", ".bash", ".py", ".js", ".mjs", ".ts", ".rb", ".pl")
_WRITES = re.compile(
    r"""write|dump|save|unlink|remove|rename|shutil|subprocess|system\(|exec|, *+['"][wa]|inplace"""
    r"|\b(?:sed|perl|mv|cp|rm|tee|git) |>",
    re.IGNORECASE,
)
_WALKS = re.compile(r"glob|walk|listdir|iterdir|scandir|readdir|argv|\b(?:find|git) |\*\.|\$")


def leaves_files(run: Run) -> bool:
    program = run.program
    if program.name == "curl":
        return not program.has("-o", "-O", "--output", "--remote-name")
    if program.name == "gh":
        return {"checkout", "merge", "download", "clone", "sync"}.isdisjoint(program.operands[:2])
    if program.name in ("source", "."):
        return "".join(program.operands).endswith(("activate", "env", "rc"))
    if program.looks or program.name in _LEAVE_FILES or "--version" in program.arguments:
        return True
    return checks.scope_of(run) is not None and not checks.rewrites(program)


def of_script(text: str) -> Doubted:
    """A script writes the files that it names, or any if it looks for them."""
    if not _WRITES.search(text):
        return Doubted(())
    return Doubted() if _WALKS.search(text) else Doubted((), named_in=text)


def _script_file(program: Program) -> str | None:
    if program.name in INTERPRETERS or program.name in ("source", "."):
        return next(iter(program.operands), None)
    return program.path if program.name.endswith(_SCRIPT_ENDINGS) else None


def reach_of(run: Run) -> Doubted:
    program = run.program
    if program.name in INTERPRETERS:
        inline = program.value("-c", "-e") or run.part.stdin
        if inline is not None and not isinstance(inline, Expanded):
            return of_script(inline)
    script = _script_file(program)
    if script or program.name in INTERPRETERS:
        place = run.place(script) if script and not program.has("-c", "-e") else None
        return Doubted(_named(run), script=place) if place else Doubted()
    words = {word for name in (program.name, *program.operands[:2]) for word in words_of(name)}
    if program.name in _SWEEP:
        return Doubted()
    if not _SWEEPING_WORDS.isdisjoint(words) or checks.rewrites(program):
        names_files = any("." in word[1:] or "/" in word for word in program.operands)
        return Doubted(_named(run)) if names_files else Doubted()
    if program.name in _MANIFESTS:
        changes = not _CHANGES_MANIFEST.isdisjoint(program.operands[:1])
        return Doubted(_placed(run, _MANIFESTS[program.name]) if changes else ())
    return Doubted(_named(run))


def _placed(run: Run, paths: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(place or ANYTHING for path in paths for place in run.places(path))


def _named(run: Run) -> tuple[str, ...]:
    """Its operands, as files or folders. A script doesn't rewrite itself."""
    script = _script_file(run.program)
    operands = (word.removesuffix("...") for word in run.program.operands if word != script)
    return _placed(run, tuple(word for word in operands if "\n" not in word and "://" not in word))
