"""Run every sample under every strategy. Inspect's logs are the only record, so a run resumes."""

import copy
import json
import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from inspect_ai import Task, eval_set
from inspect_ai.log import EvalLog, EvalSample, read_eval_log_samples
from inspect_ai.model import ModelAPI
from inspect_ai.scorer import value_to_float
from inspect_ai.solver import Generate, Solver, TaskState, solver
from msgspec import Struct, structs

from carryon import settings
from carryon.core import summaries
from carryon.core.messages import Json, digest
from carryon.errors import SettingsError
from carryon.evaluate import catalog, trial
from carryon.evaluate.results import Result
from carryon.evaluate.spending import Purse

type Case = tuple[str, str]  # a task's name and a sample's id
# The settings that can change a result, unlike API keys and folders.
_FOLDING = ("budget", "window", "tools", "model", "model_window", "preset", "instructions")


class Plan(Struct, frozen=True):
    tasks: Sequence[str]
    agent: str  # an Inspect model, or "scripted"
    samples: int | None = None
    task_arguments: Json = {}
    agent_url: str | None = None
    agent_arguments: Json = {}


class Outcome(Struct, frozen=True):
    results: list[Result]
    unfinished: int  # samples, counted once for each strategy
    errors: list[str]


def _result(task: str, strategy: str, sample: EvalSample) -> Result | None:
    if sample.error or not sample.scores or "carryon" not in sample.store:
        return None
    score = next(iter(sample.scores.values()))
    given = score.value if isinstance(score.value, Mapping) else {"partial": score.value}
    numbers = {name: value_to_float()(value or 0) for name, value in given.items()}
    # A grader that gives no grade leaves NaN, which would spoil every mean.
    values = {name: 0.0 if math.isnan(number) else number for name, number in numbers.items()}
    partial = values.get("partial", next(iter(values.values()), 0.0))
    fields = {
        "task": task,
        "sample": str(sample.id),
        "strategy": strategy,
        "binary": values.get("binary", float(partial >= 1)),
        "partial": partial,
        "broken": values.get("broken"),
        "explanation": score.explanation or "",
    }
    return msgspec.convert(sample.store["carryon"] | fields, Result)


def _results(log: EvalLog) -> Iterator[Result]:
    strategy = (log.eval.metadata or {})["carryon_strategy"]
    large = {"events", "messages", "attachments"}
    samples = read_eval_log_samples(log.location, all_samples_required=False, exclude_fields=large)
    return filter(None, (_result(log.eval.task, strategy, sample) for sample in samples))


def _claim(folder: Path, plan: Plan, options: Mapping[str, Any]) -> None:
    """Results of different settings must not be paired. Only digests are kept: some hold keys."""
    named = {k: v for k, v in options.items() if k != "model" or isinstance(v, str)}
    chosen = settings.load(**named)
    prompts = sorted(Path(chosen.prompts).expanduser().glob("*.md")) if chosen.prompts else []
    if chosen.trained:
        prompts += Path(chosen.trained).expanduser().glob(summaries.FILE)
    values = {name: getattr(chosen, name) for name in _FOLDING} | structs.asdict(plan)
    values["prompts"] = [file.read_bytes() for file in prompts]
    ours = {
        name: digest(msgspec.json.encode(value, order="sorted").decode()).hex()
        for name, value in values.items()
        if name not in ("tasks", "agent_url")
    }
    file = folder / "settings.digests"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if not file.exists():
            file.write_text(json.dumps(ours), encoding="utf-8")
        theirs = dict(json.loads(file.read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise SettingsError(f"{folder} can't hold a run: {error}") from None
    if changed := [name for name in ours if ours[name] != theirs.get(name)]:
        raise SettingsError(
            f"{folder} holds a run with another {', '.join(changed)}. Choose another folder"
        )


class Evaluation:
    def __init__(
        self, plan: Plan, purse: Purse, progress: Callable[[str], object] | None = None
    ) -> None:
        self._plan, self._purse, self._progress = plan, purse, progress
        self._tasks = [
            task
            for name in dict.fromkeys(plan.tasks)
            for task in catalog.tasks(name, plan.samples, plan.task_arguments)
        ]
        self.cases = [(task.name, str(s.id)) for task in self._tasks for s in task.dataset]

    def _under(self, task: Task, strategy: str, options: Mapping[str, Any]) -> Task:
        trials: dict[str, trial.Trial] = {}

        @solver
        def carryon(strategy: str) -> Solver:  # Inspect tells tasks apart by this argument
            async def begin(state: TaskState, generate: Generate) -> TaskState:
                trials[state.uuid] = trial.Trial(strategy, options, self._purse)
                trial.current.set(trials[state.uuid])
                return state

            return begin

        async def end(state: TaskState) -> None:
            if ended := trials.pop(state.uuid, None):
                state.store.set("carryon", msgspec.to_builtins(ended.close()))
                if self._progress:
                    self._progress(f"{task.name} {state.sample_id} under {strategy}")
            if task.cleanup:
                await task.cleanup(state)

        setup = task.setup or []
        own = setup if isinstance(setup, Sequence) else [setup]
        under = copy.copy(task)
        under.setup, under.cleanup, under.model = [carryon(strategy), *own], end, None
        under.metadata = {**(task.metadata or {}), "carryon_strategy": strategy}
        return under

    def run(
        self,
        strategies: Sequence[str],
        options: Mapping[str, Any],
        folder: Path,
        only: Collection[Case] | None = None,
    ) -> Outcome:
        """`options` are a `Context`'s."""
        plan, cases = self._plan, set(self.cases if only is None else only)
        agent = trial.Agent(
            catalog.model(plan.agent, plan.agent_url, plan.agent_arguments), self._purse
        )
        for name in strategies:  # before any money is spent
            if name not in trial.NAMES:
                raise SettingsError(f"strategy must be one of: {', '.join(trial.NAMES)}")
            if name == trial.NATIVE and type(agent.api).compact is ModelAPI.compact:
                raise SettingsError(f"the agent {plan.agent} has no native compaction")
            trial.make(name, options, trial.own_model(name, agent, options)).close()
        _claim(folder, plan, options)
        tasks = []
        for task in self._tasks:
            ids = {id for name, id in cases if name == task.name}
            for name in strategies if ids else ():
                under = self._under(task, name, options)
                tasks.append(under)
                under.dataset = task.dataset.filter(lambda s, ids=ids: str(s.id) in ids)  # type: ignore[misc]
        _, logs = eval_set(
            tasks,
            log_dir=str(folder),
            model=agent,
            epochs=1,  # repeats of a sample are not independent pairs
            max_tasks=len(strategies),  # side by side, so that a run that is cut short has pairs
            fail_on_error=True,  # or else a failed sample would never be run again
            retry_attempts=0,
            retry_immediate=False,
            log_dir_allow_dirty=True,
            log_buffer=1,  # a killed run keeps every sample that it finished
            log_realtime=False,
            ctl_server=False,
            display="none",  # it would print text from conversations as markup
        )
        names = [task.name for task in self._tasks]
        results = [
            result
            for log in logs
            for result in _results(log)
            if result.strategy in strategies and (result.task, result.sample) in cases
        ]
        results.sort(key=lambda r: (names.index(r.task), len(r.sample), r.sample, r.strategy))
        errors = dict.fromkeys(log.error.message for log in logs if log.error)
        return Outcome(results, len(cases) * len(strategies) - len(results), list(errors))
