"""Our own tasks as Inspect tasks, and their scripted agent as an Inspect model."""

import asyncio
from base64 import b64encode
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.model import (
    ChatMessage,
    ChatMessageSystem,
    ChatMessageUser,
    GenerateConfig,
    ModelAPI,
    ModelOutput,
    modelapi,
)
from inspect_ai.scorer import Score, Scorer, Target, mean, scorer
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import ToolChoice, ToolDef, ToolInfo, ToolParams, ToolResult

from carryon.core.messages import Json
from carryon.errors import CarryOnError, SettingsError
from carryon.evaluate import trial
from carryon.evaluate.messages import as_chat, tool_result
from carryon.evaluate.screen.task import Invoices
from carryon.measure.tasks import TASKS, Episode, Seen
from carryon.measure.tasks.episode import SYSTEM, WORDS

SCRIPTED = "scripted"
OURS: dict[str, type[Episode]] = TASKS | {"screen": Invoices}


def _tool(episode: Episode, function: Json) -> ToolDef:
    def use(arguments: Json) -> ToolResult:
        text, picture = episode.call(function["name"], arguments), episode.picture()
        return tool_result(text, [("image/png", b64encode(picture).decode())] if picture else [])

    async def execute(**kwargs: Any) -> ToolResult:
        return await asyncio.to_thread(use, kwargs)  # a browser takes its time

    parameters = ToolParams(**function["parameters"])
    return ToolDef(
        execute, function["name"], function["description"], parameters, parallel=False, max_output=0
    )


async def take_turn(state: TaskState, generate: Generate, calls: int) -> None:
    """Let the agent work until it replies without a tool call. An overflow ends the sample."""
    for _ in range(calls):
        await generate(state, tool_calls="single")
        state.completed |= state.output.stop_reason == "model_length"
        if state.completed or not state.output.message.tool_calls:
            return


@solver
def episode(name: str, length: int, words: int) -> Solver:
    async def solve(state: TaskState, generate: Generate) -> TaskState:
        with (
            TemporaryDirectory(prefix="carryon-") as folder,
            closing(OURS[name](Path(folder), int(state.sample_id), length, words)) as played,
        ):
            tools = [_tool(played, schema["function"]) for schema in played.schemas()]
            state.tools = [t.as_tool() for t in (*tools, *trial.current.get().equip(played.folder))]
            state.messages = [ChatMessageSystem(content=SYSTEM)]
            try:
                for message in played.messages():
                    if not state.completed:
                        state.messages.append(ChatMessageUser(content=message))
                        await take_turn(state, generate, played.patience)
            finally:  # one of Inspect's limits may end the sample, and it is scored as it stands
                verdict = played.verdict()
                value = {
                    "binary": float(verdict.binary),
                    "partial": verdict.partial,
                    "broken": len(verdict.broken),
                }
                state.store.set(
                    "verdict", {"value": value, "explanation": "\n".join(verdict.faults)}
                )
        return state

    return solve


@scorer(metrics={"*": [mean()]})
def checks() -> Scorer:
    async def score(state: TaskState, target: Target) -> Score:
        return Score(**state.store.get("verdict"))

    return score


def seeded(
    name: str, samples: int, length: int | None = None, words: int = WORDS, seed: int = 1
) -> Task:
    """Each sample's id is its seed."""
    OURS[name].require()
    length = OURS[name].LENGTH if length is None else length
    if not all(isinstance(n, int) and n > 0 for n in (length, words, seed)):
        raise SettingsError("length, words and seed must be whole numbers above 0")
    dataset = [Sample(f"{name}, seed {n}", id=n) for n in range(seed, seed + samples)]
    return Task(dataset, solver=episode(name, length, words), scorer=checks(), name=name)


@modelapi(SCRIPTED)
class Scripted(ModelAPI):
    """It tells the task by its tools. It reports no usage, so its tokens are CarryOn's estimates."""

    def tool_result_images(self) -> bool:
        return True  # or else Inspect would move them into messages of the user's

    async def generate(
        self,
        input: list[ChatMessage],
        tools: list[ToolInfo],
        tool_choice: ToolChoice,
        config: GenerateConfig,
    ) -> ModelOutput:
        names = {tool.name for tool in tools}
        task = next((t for t in OURS.values() if set(t.TOOLS) == names - {trial.RECALL}), None)
        if task is None:
            raise CarryOnError(f"the scripted agent knows only these tasks: {', '.join(OURS)}")
        move = task.script(Seen(as_chat(input), can_recall=trial.RECALL in names))
        if not move.tool:
            return ModelOutput.from_content(SCRIPTED, move.text)
        return ModelOutput.for_tool_call(SCRIPTED, move.tool, move.arguments, content=move.text)
