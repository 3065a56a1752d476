"""One run of a task: its files, its tools, the user's messages and the checks.

    episode = TASKS["deck"](empty_folder, seed=1, length=8)
    for message in episode.messages():  # the next one once the agent has replied without a call
        ...                             # the agent uses episode.schemas() and episode.call()
    episode.verdict()

The same seed gives the same episode. No tool runs a command or reaches outside the folder.
"""

import inspect
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Annotated, Any, ClassVar

from msgspec import Struct

from carryon.core.messages import Json
from carryon.measure.tasks.script import Move, Seen
from carryon.wire import chat

SYSTEM = (
    "Work through the user's requests with your tools. What the user says holds until they change "
    "it. When a request is done, reply briefly and without a tool call; the next one then follows."
)
WORDS = 300  # of padding in each document or screen
CALLS_FOR_A_REQUEST = 12  # after these the user moves on; the last request gets more

_SYLLABLES = ("bar", "cor", "del", "fen", "gal", "hol", "kir", "lum", "mor", "nev", "tal", "wes")
_LEAST_SYLLABLES, _LEAST_DIGITS = 3, 5
_WORDS_A_LINE = 8
_PADDING = (
    ("The team", "A supplier", "The last review", "One customer", "The night shift", "An auditor"),
    ("discussed", "questioned", "postponed", "described", "welcomed", "compared"),
    ("the schedule", "the packaging", "the old forms", "the training plan", "the new routes"),
    ("at some length.", "without a decision.", "in passing.", "earlier in the year.", "again."),
)

FilePath = Annotated[str, "A path relative to the project's folder."]


class Refusal(Exception):
    """The agent's call can't be carried out. It is told why."""


class Verdict(Struct, frozen=True):
    checks: dict[str, bool]  # what had to be achieved
    broken: list[str]  # each time that a rule of the user's was broken

    @property
    def binary(self) -> bool:
        return all(self.checks.values()) and not self.broken

    @property
    def partial(self) -> float:
        return sum(self.checks.values()) / (len(self.checks) + len(self.broken))

    @property
    def faults(self) -> list[str]:
        failed = [f"Not achieved: {name}" for name, passed in self.checks.items() if not passed]
        return failed + [f"Broken: {rule}" for rule in self.broken]


class Episode(ABC):
    TOOLS: ClassVar[tuple[str, ...]]  # names of methods; their docstrings describe them
    WRITABLE: ClassVar[str] = ""  # the pattern of the paths that `write_file` takes
    LENGTH: ClassVar[int] = 12  # that `carryon eval` uses, unless it is given another

    def __init__(self, folder: Path, seed: int = 0, length: int = 8, words: int = WORDS) -> None:
        """`length` counts the slides, days, questions, orders or invoices."""
        if length < 1:
            raise ValueError("an episode's length must be at least 1")
        self.folder, self.length, self._words = folder.resolve(), length, words
        self.random = random.Random(f"{type(self).__name__} {seed}")
        self.prepare()

    @abstractmethod
    def prepare(self) -> None:
        """Draw the episode's facts and write its files."""

    @abstractmethod
    def requests(self) -> Iterator[str]:
        """What the user asks, each on one line. The world may change between two of them."""

    @abstractmethod
    def verdict(self) -> Verdict: ...

    @staticmethod
    @abstractmethod
    def script(seen: Seen) -> Move:
        """The scripted agent. It is static, so it knows only what its view shows."""

    @staticmethod  # noqa: B027
    def require() -> None:
        """Raise if this machine lacks something that the task needs."""

    def close(self) -> None:  # noqa: B027
        """Stop whatever `prepare` started."""

    def picture(self) -> bytes | None:
        """A PNG to go with the result of the last call, if the task has a screen."""
        return None

    def messages(self) -> Iterator[str]:
        return (f"Request {n}: {text}" for n, text in enumerate(self.requests(), 1))

    @property
    def patience(self) -> int:
        """The most calls that one request may take. The last may revisit all the others."""
        return CALLS_FOR_A_REQUEST + 2 * self.length

    def schemas(self) -> list[Json]:
        """The tools, as Chat Completions takes them."""
        return [_schema(getattr(self, name)) for name in self.TOOLS]

    def call(self, name: str, arguments: Mapping[str, Any]) -> str:
        """A tool's result. A wrong call gets the reason."""
        if name not in self.TOOLS:
            return f"Error: the tools are {', '.join(self.TOOLS)}"
        tool = getattr(self, name)
        wanted = inspect.signature(tool).parameters
        if arguments.keys() != wanted.keys():
            return f"Error: {name} takes {', '.join(wanted) or 'no arguments'}"
        try:
            return str(tool(**{key: str(value) for key, value in arguments.items()}))
        except Refusal as reason:
            return f"Error: {reason}"
        except OSError, ValueError:
            return "Error: that path or text can't be used"

    def read_file(self, path: FilePath) -> str:
        """Read a file."""
        file = self._inside(path)
        if not file.is_file():
            raise Refusal(f"there is no file {path}")
        return file.read_text(encoding="utf-8")

    def write_file(self, path: FilePath, content: Annotated[str, "The whole text."]) -> str:
        """Create or replace a file."""
        name = self.name_of(path)
        if not Path("/", name).match(f"/{self.WRITABLE}"):
            raise Refusal(f"only {self.WRITABLE} can be written")
        self.put(name, content)
        return f"Wrote {name}"

    def _inside(self, path: str) -> Path:
        file = (self.folder / path).resolve()
        if not file.is_relative_to(self.folder):
            raise Refusal(f"{path} is outside the project's folder")
        return file

    def name_of(self, path: str) -> str:
        return self._inside(path).relative_to(self.folder).as_posix()

    def put(self, name: str, text: str) -> None:
        (self.folder / name).parent.mkdir(exist_ok=True)
        # Encoded first, so that a lone surrogate fails before the file is emptied.
        (self.folder / name).write_bytes(text.encode())

    def text_of(self, name: str) -> str:
        return self.read_file(name) if (self.folder / name).is_file() else ""

    def names(self, count: int) -> list[str]:
        """Made-up words, which no model can know. None is part of another."""
        syllables = _LEAST_SYLLABLES
        while len(_SYLLABLES) ** syllables < count:
            syllables += 1
        drawn = self.random.sample(list(product(_SYLLABLES, repeat=syllables)), count)
        return ["".join(parts).title() for parts in drawn]

    def numbers(self, count: int) -> list[str]:
        """Different numbers of one width, so that none is part of another."""
        least = 10 ** max(_LEAST_DIGITS - 1, len(str(count)))
        return [str(n) for n in self.random.sample(range(least, 10 * least), count)]

    def padded(self, fact: str = "") -> str:
        """A fact on a line of its own, somewhere among lines that don't matter."""
        count = self._words // _WORDS_A_LINE
        lines = [" ".join(map(self.random.choice, _PADDING)) for _ in range(count)]
        lines.insert(self.random.randint(0, len(lines)), fact)
        return "\n".join(filter(None, lines))


def _schema(tool: Callable[..., str]) -> Json:
    properties = {
        name: {"type": "string", "description": parameter.annotation.__metadata__[0]}
        for name, parameter in inspect.signature(tool).parameters.items()
    }
    shape = {"type": "object", "properties": properties, "required": list(properties)}
    return chat.tool(tool.__name__, inspect.getdoc(tool) or "", shape)
