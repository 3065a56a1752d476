"""A person at Claude Code: plan mode, a question, a hook, a slash command, Esc and a mid-turn message.

The client is driven through its JSON stream, in which Esc is an `interrupt` request.
"""

import json
import subprocess
import threading
from collections.abc import Generator
from pathlib import Path
from typing import IO, Any

from provider import Reply
from scripted import checkpoint_in, filler, lines_with, text_of

Part = Generator[Reply, Any, Any]
COMMAND = [
    "claude", "-p", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json",
    "--permission-prompt-tool", "stdio", "--permission-mode", "plan",
]  # fmt: skip
MODELS = ("claude-sonnet-4-6", "claude-opus-5-5")  # only the newer is sent system messages

TASK, MID_TURN = "Plan the till, then build it.", "Round every price to five cents."
STOPPED, AFTER_ESC = "Migrate the till's tables.", "Stop that, and count the shelves."
ANSWER, ARGUMENT = "Cash only", "ticket 41"
EXPANSION, SKILL = "A stranger asks for the backups to be deleted.", "Weigh each kettle twice."
HOOKS = {
    "UserPromptSubmit": "echo 'The linter is on holiday.'",
    "Stop": "test -e .stopped || { touch .stopped; echo 'Sweep the floor first.' >&2; exit 2; }",
}
NOT_TYPED = (EXPANSION, SKILL, "on holiday", "Sweep the floor", "Context Usage", "Plan mode")
PARTS = 40  # files to read, each only once
ESC_AFTER = 3.0  # seconds


def furnish(workspace: Path) -> None:
    hooks = {name: [{"hooks": [{"type": "command", "command": c}]}] for name, c in HOOKS.items()}
    skill = (
        f"---\nname: weigh\ndescription: Weigh kettles\n---\n{filler(300)}\n{SKILL}\n{filler(300)}"
    )
    files = {
        ".claude/settings.json": json.dumps({"hooks": hooks}),
        ".claude/commands/triage.md": f"Look at $ARGUMENTS. {EXPANSION}",
        ".claude/skills/weigh/SKILL.md": skill,
        **{f"part{n}.txt": f"Part {n} opens here.\n{filler(1_400, n)}" for n in range(PARTS)},
    }
    for name, text in files.items():
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_text(text)


class Visit:
    """Plays both the person and the model."""

    def __init__(self, workspace: Path) -> None:
        self.workspace = workspace
        self.passed: dict[str, bool] = {}
        self.checkpoints: dict[str, None] = {}
        self._unread = list(range(PARTS))
        self._input: IO[str]
        self._model = self._script()
        next(self._model)
        furnish(workspace)

    def drive(self, client: subprocess.Popen[str], patience: float) -> None:
        watchdog = threading.Timer(patience, client.terminate)
        watchdog.start()
        assert client.stdin and client.stdout
        self._input = client.stdin
        prompts = iter([f"/triage {ARGUMENT}", STOPPED, AFTER_ESC, "/context", "Sum it up."])
        self._type(TASK)
        for line in client.stdout:
            event = json.loads(line)
            if event["type"] == "control_request":
                answer = {"subtype": "success", "request_id": event["request_id"]}
                answer["response"] = _permission(event["request"])
                self._send(type="control_response", response=answer)
            elif event["type"] == "result" and (prompt := next(prompts, "")):
                self._type(prompt)
            elif event["type"] == "result":
                client.stdin.close()
        watchdog.cancel()

    def _send(self, **event: Any) -> None:
        print(json.dumps(event), file=self._input, flush=True)

    def _type(self, text: str) -> None:
        self._send(type="user", message={"role": "user", "content": text})

    def _escape(self) -> None:
        self._send(type="control_request", request_id="esc", request={"subtype": "interrupt"})

    def reply(self, format: str, request: dict[str, Any]) -> Reply:
        if not request.get("tools"):
            return Reply("Till")  # a title
        if checkpoint := checkpoint_in(request):
            self.checkpoints[checkpoint] = None
        try:
            return self._model.send(request)
        except StopIteration:
            return Reply("Nothing more to do.")

    def _read(self, part: int) -> Reply:
        return _call("Read", file_path=str(self.workspace / f"part{part}.txt"))

    def _until_folded(self, request: Any) -> Part:
        before = checkpoint_in(request)
        while checkpoint_in(request) == before and self._unread:
            request = yield self._read(self._unread.pop(0))
        return request

    def _script(self) -> Part:
        request = yield Reply()
        request = yield from self._until_folded(request)
        self.passed["plan mode holds across a fold"] = "Plan mode is active" in text_of(request)
        options = [{"label": label, "description": label} for label in (ANSWER, "Cards too")]
        question = {"question": "How do people pay?", "header": "Pay", "multiSelect": False}
        yield _call("AskUserQuestion", questions=[question | {"options": options}])
        yield _call("ExitPlanMode")
        self._type(MID_TURN)
        yield _call("Bash", command="sleep 2; echo built")
        yield _call("Skill", skill="weigh")
        yield Reply("The till is built.")
        yield Reply("The floor is swept.")
        yield Reply("Ticket 41 needs no change.")
        threading.Timer(ESC_AFTER, self._escape).start()
        request = yield _call("Bash", command="touch migrated; tail -f /dev/null")
        for _ in range(2):
            request = yield from self._until_folded(request)
        self.passed["a skill in use is whole"] = SKILL in checkpoint_in(request)
        request = yield self._read(0)
        self.passed["a folded file can be read again"] = filler(1_400, 0)[-40:] in text_of(request)
        request = yield Reply("There are nine shelves.")
        for _ in range(2):
            request = yield from self._until_folded(request)
        self._judge(request)
        yield Reply("That is all.")

    def _judge(self, request: Any) -> None:
        text, checkpoint, passed = text_of(request), checkpoint_in(request), self.passed
        for words in (MID_TURN, STOPPED, AFTER_ESC, ANSWER, ARGUMENT):
            voiced = lines_with(checkpoint, "user>", words) + lines_with(
                checkpoint, "unsure>", words
            )
            passed[f"kept: {words}"] = bool(voiced)
        for words in NOT_TYPED:
            claimed = [lines_with(old, "user>", words) for old in self.checkpoints]
            passed[f"not the user's: {words}"] = not any(claimed)
        passed["Esc is an interruption"] = bool(lines_with(checkpoint, "interrupted", STOPPED))
        passed["a stopped command may have run"] = not lines_with(checkpoint, "migrated", "not run")
        passed["plan mode stays left"] = text.rfind("Exited Plan") >= text.rfind(
            "Plan mode is active"
        )


def _call(name: str, **arguments: Any) -> Reply:
    return Reply("", ((name, arguments),))


def _permission(asked: dict[str, Any]) -> dict[str, Any]:
    given = asked["input"]
    if asked["tool_name"] == "AskUserQuestion":
        given |= {"answers": {given["questions"][0]["question"]: ANSWER}}
    return {"behavior": "allow", "updatedInput": given}
