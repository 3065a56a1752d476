"""Two days of one project, with the real Claude Code and Codex, against the tests' mock provider.

    python benchmarks/two_days.py [--bin FOLDER] [--keep FOLDER]

On Monday Claude Code makes a deck, the user approves its cover in chat, in Korean, and compacts.
Someone then replaces the cover. On Tuesday Codex starts a new conversation, and then continues
Monday's. The user runs no command but `carryon run`. The model is a script.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
sys.path[:0] = [
    str(HERE / "real_clients"),
    str(HERE.parent / "tests"),
    str(HERE.parent / "tests/proxy"),
]

from agents import AGENTS, Call  # noqa: E402
from provider import Provider, Reply  # noqa: E402
from scripted import checkpoint_id, checkpoint_in, lines_with, notices_in, text_of  # noqa: E402
from servers import CARRYON  # noqa: E402
from stage import isolate  # noqa: E402

type Turn = Generator[Reply, Any]  # it yields the model's replies, and is sent each request

TASK = "투자자 발표 자료를 만들어 줘. 금액은 항상 원화로 표기해."
RULE = "금액은 항상 원화로 표기해."
APPROVAL = "좋아, 이 표지로 확정할게. 남색이 휴대폰에서 더 잘 읽혀."
SUMMARY = "발표 자료 초안을 만들었다."
PIN = "발표는 10분이다."
CHECKS = 13  # fewer means that an agent stopped early
CLAUDE, CODEX = AGENTS["claude"], AGENTS["codex"]
COVER = '<svg xmlns="http://www.w3.org/2000/svg"><rect fill="{}"/></svg>\n'


def remember(**arguments: str) -> Call:
    return "mcp__carryon__remember", arguments


def codex_tool(name: str, **arguments: object) -> Call:
    return "exec", f"text(await tools.mcp__carryon__{name}({json.dumps(arguments)}))"


class Days:
    def __init__(self, folder: Path, path: str) -> None:
        self.deck, self.passed, self.told = folder / "deck", {}, []
        for inner in ("home", "tmp", "deck"):
            (folder / inner).mkdir(parents=True)
        self.env = (
            CLAUDE.env | CODEX.env | {"ANTHROPIC_API_KEY": "dummy", "OPENAI_API_KEY": "dummy"}
        )
        self.env |= {"HOME": str(folder / "home"), "TMPDIR": str(folder / "tmp"), "LANG": "C.UTF-8"}
        self.env |= {"PATH": path, "PWD": str(self.deck)}
        self._turn: Turn | None = None

    def reply(self, format: str, request: dict[str, Any]) -> Reply:
        if not (self._turn and (request.get("tools") or "input" in request)):
            return Reply("발표 자료")  # a title
        try:
            return self._turn.send(request)
        except StopIteration:
            return Reply("끝났습니다.")

    def carryon(self, *arguments: str) -> str:
        done = subprocess.run(
            [*CARRYON, *arguments], env=self.env, cwd=self.deck, stdin=subprocess.DEVNULL,
            capture_output=True, text=True, timeout=300, check=True,
        )  # fmt: skip
        return done.stdout

    def run(self, url: str, turn: Turn, command: list[str], words: str, *flags: str) -> None:
        self._turn = turn
        next(turn)
        self.carryon("run", "--upstream", url, *flags, "--", *command, words)

    def draft(self) -> Turn:
        yield Reply()
        request = yield Reply("", (remember(action="rule", quote=RULE),))
        self.passed["the rule is recorded in the first reply"] = "Recorded" in text_of(request)
        yield Reply("", (CLAUDE.write(self.deck / "cover.svg", COVER.format("navy")),))
        yield Reply("", (CLAUDE.write(self.deck / "deck.md", "![](cover.svg)\n# 매출 41억 원\n"),))
        yield Reply("", (CLAUDE.shell(f"{sys.executable} -m carryon pin '{PIN}'"),))
        yield Reply("초안은 deck.md, 표지는 남색 cover.svg입니다. 이 표지로 할까요?")

    def approve(self) -> Turn:
        yield Reply()
        quote = "이 표지로 확정할게"
        request = yield Reply("", (remember(action="approve", path="cover.svg", quote=quote),))
        self.passed["the approval is recorded"] = "the approval of cover.svg" in text_of(request)
        yield Reply("표지를 확정했습니다.")

    def compact(self) -> Turn:
        yield Reply()
        yield Reply(f"<summary>{SUMMARY}</summary>")

    def after_compacting(self) -> Turn:
        request = yield Reply()
        told = "\n".join([checkpoint_in(request), *notices_in(request)])
        is_compacted = SUMMARY in text_of(request)
        self.passed["a pin outlasts /compact"] = is_compacted and PIN in told
        self.passed["the approval outlasts /compact"] = bool(
            lines_with(told, "is approved", APPROVAL)
        )
        yield Reply("네, 내일 이어서 하겠습니다.")

    def go_on(self) -> Turn:
        request = yield Reply()
        checkpoint = checkpoint_in(request)
        self.told.append(checkpoint)
        self.passed["--continue has Monday's words and pin"] = (
            TASK in checkpoint and PIN in checkpoint
        )
        self.passed["--continue warns"] = bool(lines_with(checkpoint, "cover.svg stale", APPROVAL))
        request = yield Reply(
            "", (codex_tool("recall", checkpoint=checkpoint_id(request), query="navy"),)
        )
        self.passed["--continue can recall"] = "Steps with these words" in text_of(request)
        self.passed["--continue lasts"] = TASK in checkpoint_in(request)
        yield Reply("표지가 승인된 것과 다릅니다.")

    def export(self) -> Turn:
        request = yield Reply()
        self.passed["Tuesday starts with the rule"] = RULE in text_of(request)
        self.passed["and with nothing else"] = not any(
            w in text_of(request) for w in (PIN, APPROVAL)
        )
        request = yield Reply("", (CODEX.read(self.deck / "deck.md"),))
        self.told += notices_in(request)
        stale = lines_with(text_of(request), "cover.svg stale", APPROVAL)
        self.passed["Tuesday is told that the approval is stale, and why it was given"] = bool(
            stale
        )
        request = yield Reply("", (codex_tool("recall", query="매출"),))
        self.passed["Tuesday can search Monday"] = "투자자 발표" in text_of(request)
        yield Reply("cover.svg가 어제 확정하신 표지와 다릅니다. 되돌릴까요?")

    def play(self, url: str) -> Iterator[str]:
        claude, codex = CLAUDE.sessions, CODEX.sessions
        self.run(url, self.draft(), claude["start"], TASK)
        self.run(url, self.approve(), claude["resume"], APPROVAL)
        self.run(url, self.compact(), claude["resume"], "/compact")
        self.run(url, self.after_compacting(), claude["resume"], "오늘은 여기까지.")
        (self.deck / "cover.svg").write_text(COVER.format("beige"))
        self.run(url, self.go_on(), codex["start"], "이어서 해 줘.", "--continue")
        self.run(url, self.export(), codex["start"], "발표 자료를 PDF로 내보내 줘.")
        yield from self.told
        yield self.carryon("status")
        yield self.carryon("restore", "cover.svg")
        self.passed["the cover is restored"] = "navy" in (self.deck / "cover.svg").read_text()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, help="The folder that has the agents. Default: PATH.")
    parser.add_argument("--keep", type=Path, help="A new folder for the project and its store.")
    given = parser.parse_args()
    path = f"{given.bin.absolute()}:{os.defpath}" if given.bin else os.environ["PATH"]
    if not all(shutil.which(name, path=path) for name in ("claude", "codex")):
        parser.error("claude and codex must be installed")
    isolate()
    with tempfile.TemporaryDirectory() as scratch:
        days = Days((given.keep or Path(scratch)).resolve(), path)
        with Provider(days.reply) as provider:
            print(*days.play(provider.url), sep="\n\n")
    for check, passed in days.passed.items():
        print(f"{'ok    ' if passed else 'FAILED'} {check}")
    # After /compact, Claude Code resends thinking from before it, which is refused with any proxy.
    for reason in provider.refusals:
        print(f"refused once: {reason}")
    sys.exit(len(days.passed) < CHECKS or not all(days.passed.values()))


main()
