"""Choose a log's reader from its content."""

from pathlib import Path

from carryon.errors import LogError
from carryon.logs import atif, claude_code, codex, dump, mini_swe, opencode, pi
from carryon.logs.rows import load
from carryon.logs.run import Run

# Plain dumps come last, since several other formats also have `messages`.
READERS = (claude_code, codex, pi, opencode, atif, mini_swe, dump)


def read(path: Path) -> Run:
    """Read the main thread of a log, or raise a LogError that names the place and the cause."""
    try:
        rows = load(path)
        for reader in READERS:
            if reader.matches(rows):
                run: Run = reader.read(rows)
                return run
        raise LogError(
            "unknown format; expected a log of Claude Code, Codex, pi, opencode, ATIF or "
            "mini-swe-agent, or Anthropic or OpenAI messages"
        )
    except LogError as error:
        raise LogError(f"{path}: {error}") from error.__cause__
    except MemoryError:
        raise LogError(f"{path}: there is not enough memory to read it") from None
