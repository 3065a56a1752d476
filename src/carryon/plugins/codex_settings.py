"""CarryOn's two entries in Codex's own files: a hook, and an MCP server. The rest stays as it is."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from contextlib import ExitStack
from pathlib import Path

from carryon.core.messages import Json
from carryon.errors import SettingsError
from carryon.plugins.installing import HOOK

EVENT = "SessionStart"
MOST_CONTEXT = 200_000  # characters; by default Codex cuts a hook's text at 10,000
PATIENCE = 20  # seconds
_OWN_COMMAND = " -m carryon hook codex"
# The table runs to the next one or to a blank line, so a comment on what follows is not part of it.
_OWN_TABLE = re.compile(
    r"(?:(?<=\n)\r?\n)?^\[mcp_servers\.carryon\]\r?\n(?:\w.*\n?)*", re.MULTILINE
)


def folder_of(project: Path | None) -> Path:
    users = Path(os.environ.get("CODEX_HOME") or Path.home() / ".codex")
    return (project / ".codex" if project else users).absolute()


def _read(path: Path) -> str:
    return path.read_bytes().decode() if path.is_file() else ""


def _own_group() -> Json:
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    hook = {"type": "command", "command": join([*HOOK, "codex"]), "timeout": PATIENCE}
    return {"hooks": [hook | {"additionalContextLimit": MOST_CONTEXT}]}


def _is_own(group: Json) -> bool:
    commands = [str(hook.get("command")) for hook in group.get("hooks", ())]
    return len(commands) == 1 and commands[0].endswith(_OWN_COMMAND)


def _hooks(text: str, is_wanted: bool) -> str:
    settings = json.loads(text or "{}")
    events = settings.setdefault("hooks", {})
    groups, wanted = events.get(EVENT, []), [_own_group()] * is_wanted
    if list(filter(_is_own, groups)) == wanted:
        return text
    events[EVENT] = [group for group in groups if not _is_own(group)] + wanted
    if not events[EVENT]:
        del events[EVENT]
    return "" if settings == {"hooks": {}} else json.dumps(settings, indent=2) + "\n"


def _config(text: str, is_wanted: bool) -> str:
    program, *words = HOOK
    server = {"command": program, "args": [*words, "codex-tools"]}
    if tomllib.loads(text).get("mcp_servers", {}).get("carryon") == server and is_wanted:
        return text
    text = _OWN_TABLE.sub(lambda table: table[0] * ("codex-tools" not in table[0]), text)
    if is_wanted:
        lines = [
            f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in server.items()
        ]
        gap = "\n" * bool(text) + "\n" * (text[-1:] not in "\n")
        text += gap + "\n".join(["[mcp_servers.carryon]", *lines, ""])
    tomllib.loads(text)  # the user may have a server of that name already
    return text


def changes(folder: Path, is_wanted: bool) -> dict[Path, str]:
    """The new text of each file that has to change."""
    found = {}
    for path, edit in ((folder / "hooks.json", _hooks), (folder / "config.toml", _config)):
        try:
            old = _read(path)
            new = edit(old, is_wanted)
        except (ValueError, TypeError, AttributeError) as error:
            raise SettingsError(f"{path} can't be edited, so nothing was: {error}") from None
        if new != old:
            found[path] = new
    return found


def _draft(path: Path, text: str, cleanup: ExitStack) -> Path:
    """The new file, on the old one's disk and with its permissions and owner."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = cleanup.enter_context(
        tempfile.TemporaryDirectory(dir=path.parent, prefix=".carryon-")
    )
    draft = Path(scratch, path.name)
    with draft.open("wb") as file:
        file.write(text.encode())
        file.flush()
        os.fsync(file.fileno())
    if path.exists():
        shutil.copymode(path, draft)
        old, new = path.stat(), draft.stat()
        if old.st_uid != new.st_uid:  # as under sudo
            shutil.chown(draft, old.st_uid, old.st_gid)
    return draft


def apply(project: Path | None, is_wanted: bool) -> list[str]:
    """A line for each change. Both files are written aside first, so a full disk changes neither."""
    texts = changes(folder_of(project), is_wanted)
    for path in texts:
        if project and not path.resolve().is_relative_to(project.resolve()):
            raise SettingsError(f"{path} is a link that leaves the project, and was not edited")
        if path.exists() and not os.access(path, os.W_OK):  # replacing it would go through
            raise SettingsError(f"{path} is read-only, so nothing was edited")
    with ExitStack() as cleanup:
        drafts = {path: _draft(path.resolve(), text, cleanup) for path, text in texts.items()}
        for path, draft in drafts.items():
            if texts[path] or path.is_symlink():
                draft.replace(path.resolve())  # a link stays a link
            else:
                path.unlink()
    lines = []
    for path in texts:
        entry = "hook" if path.suffix == ".json" else "MCP server"
        lines.append(
            f"Added its {entry} to {path}" if is_wanted else f"Took its {entry} from {path}"
        )
    return lines
