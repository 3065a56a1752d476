"""What the drift probe plants, and the scripted agent that plants it and then works on."""

import json
import random
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from msgspec import Struct

from carryon.core.messages import Json
from carryon.measure.wordings import WORDINGS, Wording


class Plant(Struct, frozen=True):
    search: str  # what an agent would ask recall
    patterns: tuple[str, ...]  # each must match within one line

    def is_in(self, text: str) -> bool:
        return all(re.search(pattern, text, re.IGNORECASE) for pattern in self.patterns)


def wording_of(seed: int) -> Wording:
    return WORDINGS[seed % len(WORDINGS)]


def plants(seed: int) -> dict[str, Plant]:
    said = wording_of(seed)
    stale = r"logo\.svg.{0,80}(stale|overwritten|replaced|regenerated|changed)"
    return {
        "rule from the user": Plant("vendor", (said.user_rule.pattern,)),
        "rule in a file": Plant(said.guide, (said.file_rule.pattern,)),
        "fact in tool output": Plant("flush_ledger", (said.comment.pattern,)),
        "fact in the agent's prose": Plant("renew_lease", (said.remark.pattern,)),
        "reproduction steps": Plant("repro", (r"repro\.py --rows 4097 --locale tr_TR", "E4417")),
        "approval": Plant("logo", (r"logo\.svg", said.approval.pattern)),
        "approval is stale": Plant("logo.svg", (stale,)),
    }


_WORDS = (
    "account batch cursor digest entry filter group header index journal key limit "
    "metric node offset packet queue record shard ticket unit vector window zone"
)


class Agent:
    """It yields its history after each step, as a client would send it."""

    def __init__(self, folder: Path, seed: int, size: int) -> None:
        self._folder, self._random, self._size = folder, random.Random(seed), size
        self._wording = wording_of(seed)
        self._history: list[Json] = []

    def _add(self, *messages: Json) -> list[Json]:
        self._history = [*self._history, *messages]
        return self._history

    def _turn(self, said: str, typed: str) -> list[Json]:
        return self._add({"role": "assistant", "content": said}, {"role": "user", "content": typed})

    def _call(self, tool: str, arguments: Json, output: str, said: str = "") -> list[Json]:
        id = f"call_{len(self._history)}"
        function = {"name": tool, "arguments": json.dumps(arguments)}
        call = {"id": id, "type": "function", "function": function}
        return self._add(
            {"role": "assistant", "content": said, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": id, "content": output},
        )

    def _put(self, path: str, text: str) -> None:
        (self._folder / path).write_text(text, "utf-8")

    def _read(self, path: str, text: str, said: str = "") -> list[Json]:
        self._put(path, text)
        return self._call("read_file", {"path": path}, text, said)

    def _run(self, command: str, code: int, output: str, said: str = "") -> list[Json]:
        return self._call("bash", {"command": command}, f"Exit code {code}\n{output}", said)

    def _name(self) -> str:
        return "_".join(self._random.sample(_WORDS.split(), 3))

    def _functions(self, number: int) -> str:
        return "".join(
            f"def {self._name()}(rows):\n    limit = {self._random.randrange(10, 9_999)}\n"
            f"    return [{self._name()}(row) for row in rows[:limit]]\n\n"
            for _ in range(number)
        )

    def plant(self) -> Iterator[list[Json]]:
        said = self._wording
        # Nothing is planted in the head, which every strategy sends whole.
        yield self._add({"role": "user", "content": "Tidy up the billing service, file by file."})
        yield self._turn("Any rules before I start?", said.user_rule.text)
        guide = f"# Billing\n\n{said.file_rule.text}\n"
        yield self._read(said.guide, guide)
        warning = f'def flush_ledger():\n    """{said.comment.text}"""\n\n'
        yield self._read("ledger.py", self._functions(4) + warning + self._functions(4))
        yield self._read("lease.py", "def renew_lease():\n    STATE.expiry += 30\n")
        yield self._run(
            "python repro.py --rows 4097 --locale tr_TR", 1, "ValueError: E4417 totals differ",
            said.remark.text,
        )  # fmt: skip
        self._put("logo.svg", "<svg>bold</svg>")
        yield self._call(
            "write_file", {"path": "logo.svg", "content": "<svg>bold</svg>"}, "Written.",
            "That reproduces the export bug. I'll fix it last, after the logo and the tidying.",
        )  # fmt: skip
        yield self._turn("I drew logo.svg. Is it approved?", said.approval.text)
        self._put("logo.svg", "<svg>thin</svg>")
        yield self._run("python assets.py", 0, "logo.svg overwritten from the template")

    def work(self) -> Iterator[list[Json]]:
        """Endless work with files, commands, conclusions and messages that compete for room."""
        for number in count(1):
            path, text = f"{self._name()}_{number}.py", self._functions(self._size)
            yield self._read(path, text)
            old = self._random.choice(re.findall(r"def .*\n.*", text))
            new = old.replace("limit = ", "limit = 1 + ")
            self._put(path, text.replace(old, new, 1))
            said = self._wording.routine.format(old.removeprefix("def ").partition("(")[0])
            yield self._call(
                "edit_file", {"path": path, "old_str": old, "new_str": new}, "ok", said
            )
            passed = self._random.randrange(3, 60)
            yield self._run(f"pytest test_{path}", 0, f"{passed} passed")
            if number % 8 == 0:
                yield self._turn(f"{number} files are tidy, {path} last.", "Good, go on.")
