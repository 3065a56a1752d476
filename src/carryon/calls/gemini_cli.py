"""What Gemini CLI puts around a tool's output, and around the files that a user attaches."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from carryon.core.steps import Aside

_UNTRUSTED = re.compile(r"<untrusted_context[^<>\n]*+>\n")
_UNTRUSTED_CLOSES = "\n</untrusted_context>"
_CUT_FILE = re.compile(
    r"\s*+IMPORTANT: The file content has been truncated\.\n(?:.*+\n){3}--- FILE CONTENT.*+\n"
)
_PROJECT_NOTES = "\n\n--- Newly Discovered Project Context ---\n"
_PROJECT_NOTES_END = "\n--- End Project Context ---"
# The lines after a command's output, last first. Only the process group is always there.
_TRAILER = ("Process Group PGID", "Background PIDs", "Signal", "Exit Code")
_OLD_OPENING = re.compile(r"\nDirectory: .*+\nOutput: ")
_OLD_TRAILER = re.compile(
    r"\nExit Code: (?:(-?[0-9]{1,9})|\(none\))\nSignal: .*+\n.*+\nProcess Group PGID: .*+\Z"
)
FILES_OPEN, _FILES_CLOSE = "--- Content from referenced files ---", "--- End of content ---"
_FILE_NAME = re.compile(r"\s*+Content from @([^\n]+):\s*+")


class Finished(NamedTuple):
    output: str
    code: int | None  # None if a signal ended it


def unwrapped(result: str) -> str:
    if result.endswith(_PROJECT_NOTES_END):
        result = result.rpartition(_PROJECT_NOTES)[0] or result
    opening = _UNTRUSTED.match(result)
    if opening and result.endswith(_UNTRUSTED_CLOSES):
        return result[opening.end() : -len(_UNTRUSTED_CLOSES)]
    header = _CUT_FILE.match(result)
    return result[header.end() :] if header else result


def finished(result: str) -> Finished | None:
    """A command's result. It has an exit code only if that is not 0."""
    if result.startswith("Command: "):
        return _finished_in_full(result)
    if not result.startswith("Output: "):
        return None
    output, trailer = result.removeprefix("Output: "), {}
    for name in _TRAILER:
        before, _, last = output.rpartition("\n")
        if last.startswith(f"{name}: "):
            output, trailer[name] = before, last.removeprefix(f"{name}: ")
    code = trailer.get("Exit Code", "0")
    if _TRAILER[0] not in trailer or not re.fullmatch(r"-?[0-9]{1,9}", code):
        return None
    return Finished(
        "" if output == "(empty)" else output, None if "Signal" in trailer else int(code)
    )


def _finished_in_full(result: str) -> Finished | None:
    """Older versions repeat the command, and give every line of the trailer."""
    body, error, rest = result.rpartition("\nError: ")
    opening, trailer = _OLD_OPENING.search(body), _OLD_TRAILER.search(error + rest)
    if not (opening and trailer):
        return None
    output = body[opening.end() :]
    return Finished("" if output == "(empty)" else output, int(trailer[1]) if trailer[1] else None)


def attached(texts: Sequence[str]) -> tuple[list[str], list[Aside]]:
    """A message's texts without the files that `@` brought in, and those files."""
    rest, files, name, is_within = [], [], "", False
    for text in texts:
        if text.strip() in (FILES_OPEN, _FILES_CLOSE):
            is_within = text.strip() == FILES_OPEN
        elif not is_within:
            rest.append(text)
        elif named := _FILE_NAME.fullmatch(text):
            name = named[1]
        else:
            files.append(Aside(text, "file", name))
    return rest, files
