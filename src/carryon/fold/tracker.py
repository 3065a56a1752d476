"""The Tracker: reads steps, and proposes what the records should now say."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec import structs

from carryon.core.messages import digest
from carryon.core.records import (
    PLAN_MODE,
    Command,
    File,
    Finding,
    Lookup,
    Note,
    Plan,
    Record,
    Records,
    State,
    Task,
    Tasks,
    Words,
)
from carryon.core.steps import Step
from carryon.core.text import clip, is_scratch, one_line, strings_in
from carryon.fold import listings, outputs
from carryon.fold.effects import (
    Answered,
    Changed,
    Effect,
    Listed,
    Moved,
    Polled,
    Proposed,
    Ran,
    Saw,
    Used,
)
from carryon.fold.paths import Paths, folder_in, is_absolute
from carryon.fold.pool import Pool
from carryon.fold.tools import Tools

WORKING_FOLDER = "Working folder "
LONGEST_COMMAND = 600  # characters; a longer one is a script, and is described, not repeated
_CHECK = re.compile(
    r"(?:^|[\s/])(?:\w*test|check|\w*lint|build|vet|compile|tsc|mypy|ruff|make|bench)\w*(?::[\w:-]+|\.py|\.sh)?(?!\S)"
)
_NO_CHECK = ("git ", "gh ", "sed ", "rm ", "cp ", "mv ", "mkdir ", "echo ", "cat ")
_INLINE_SCRIPT = re.compile(r"<<|\s-[ce]\s")
_PASSING_NOTES = (
    "<local-command-caveat>",
    "[Request interrupted",
    "<turn_aborted>",
    "Called the Read tool",
)
_ATTACHED_FILE = re.compile(r"(?:<system-reminder>\s*)?<path>([^<\n]+)</path>")
_FINISHED_JOB = re.compile(r"<task-id>([\w-]+)</task-id>.*?<status>(\w+)</status>", re.DOTALL)
_REMINDER = re.compile(r"<system-reminder>\s*(The user sent .*?)</system-reminder>\s*$", re.DOTALL)
_GISTS = {"tool": outputs.values_in, "page": outputs.outline_of}


def _key(kind: str, *subject: str) -> str:
    return f"{kind}:{digest(*subject).hex()[:12]}"


def _topic(note: str) -> str:
    """Clients repeat a note with new details, so its first words say which one it replaces."""
    text = re.sub(r"^<system-reminder>\s*", "", note[:200])
    if tag := re.match(r"<([\w -]+)>", text):
        return tag[1]
    return (
        "plan mode"
        if re.match(r"(?i)(?:#+ )?(?:exited )?plan mode|your operational mode has changed", text)
        else re.sub(r"[\d\s]+", " ", text)[:40]
    )


class Tracker:
    def __init__(self, records: Records, tools: Tools, pool: Pool, paths: Paths) -> None:
        self.records = records.copy()  # as they would be after the fold
        self.candidates: dict[str, Record] = {}
        # Each with its step, its source, the output, and the call's input.
        self.evidence: list[tuple[int, str, str, str]] = []
        self.inputs: dict[int, str] = defaultdict(str)  # of each step's calls
        files = records.warm(File)
        self.paths = paths
        self._changed = {
            f.path: f.changed_at for f in sorted(files, key=lambda f: f.changed_at) if f.change
        }
        self._open = [words.key for words in records.warm(Words) if not words.answered]
        self._tools, self.pool = tools, pool
        self._prompt = (0, "")  # the agent's last prose since the user last spoke

    def put(self, record: Record) -> None:
        if old := self.records.get(record.key):
            steps = sorted({*old.steps, *record.steps})
            record = structs.replace(record, steps=(*steps[:-3][:1], *steps[-3:]))
        self.records.put(record)
        self.candidates[record.key] = record

    def _get[R: Record](self, key: str, kind: type[R]) -> R | None:
        record = self.records.get(key)
        return record if isinstance(record, kind) else None

    def _amend(self, key: str, **changes: Any) -> None:
        self.put(structs.replace(self.records[key], **changes))

    @property
    def working_folder(self) -> str:
        state = self._get("state:start", State)
        return state.text.removeprefix(WORKING_FOLDER) if state else ""

    def remember(self, step: Step) -> None:
        """Note the proposal in a step that an earlier fold tracked, in case the user answers it."""
        if step.prose.strip():
            self._prompt = step.number, step.prose.strip()
        if step.typed:
            self._prompt = 0, ""

    def track(self, step: Step) -> None:
        if step.typed:
            self.pool.turns.append(step.number)
        if step.prose.strip():
            self._prompt = step.number, step.prose.strip()
            if not step.calls:
                self._answered()
        for call in step.calls:
            given = "\n".join(strings_in(call.arguments))
            self.inputs[step.number] += given
            self.pool.used(given, step.number)
            for effect in self._tools.effects(call):
                self._apply(effect, step, given)
            if call.result and (relayed := _REMINDER.search(call.result.text[-4_000:])):
                # A file or a page could have forged it, so it is kept, but only as data.
                subject = f"{call.name}, whose result ended with this"
                key = _key("relayed", relayed[1])
                self.put(
                    Lookup(
                        key=key,
                        steps=(step.number,),
                        topic="report",
                        subject=subject,
                        outcome="ran",
                        quote=relayed[1],
                    )
                )
        self._prose(step)
        for note in step.notes:
            if attachment := _ATTACHED_FILE.match(note):
                self._apply(listings.read_listing(attachment[1], note, None), step, "")
            else:
                self._note(note, step.number)
        attached = step.media and step.role == "user" and not step.notes
        if step.typed or attached:
            self._words(
                step.number,
                step.typed,
                via=f"attached {len(step.media)} image or document" if attached else "",
            )

    def _answered(self) -> None:
        for key in self._open:
            self._amend(key, answered=True)
        self._open = []

    def _prose(self, step: Step) -> None:
        closing = not step.calls
        if claim := step.prose.strip() if closing else outputs.substance_of(step.prose):
            # Prose comes before its step's calls, but one that announces an edit is about its result.
            named, at = self.paths.named_in(claim)[:8], step.number
            about = tuple((path, at if self._changed.get(path) == at else at - 1) for path in named)
            key = _key("finding", claim)
            claim = clip(claim, 8_000, step.number)
            self.put(
                Finding(
                    key=key,
                    steps=(step.number,),
                    claim=claim,
                    closing=closing,
                    about=about,
                    caution=outputs.caution_in(claim),
                )
            )
            self.pool.said(key, claim, step.number)

    def _words(self, step: int, text: str, via: str, prompt: str = "") -> None:
        key = next(key for n in range(10_000) if (key := f"words:{step}.{n}") not in self.records)
        prompt_step, prompt = (step, prompt) if prompt else self._prompt
        prompt = clip(prompt, 8_000, prompt_step)
        self.put(
            Words(
                key=key, steps=(step,), text=text, prompt=prompt, prompt_step=prompt_step, via=via
            )
        )
        self.pool.said(key, text, step)
        self._open.append(key)
        self._prompt = 0, ""

    def _note(self, note: str, step: int) -> None:
        if folder := folder_in(note):
            self.put(State(key="state:start", steps=(step,), text=f"{WORKING_FOLDER}{folder}"))
        if finished := _FINISHED_JOB.search(note[:2_000]):
            self._poll(
                Polled(finished[1], note, "ran" if finished[2] == "completed" else "unfinished"),
                step,
            )
        elif (report := note.removeprefix("<subagent_notification>")) != note:
            self._lookup(Used("report", one_line(report, 60), report, "ran"), step, "")
        elif not any(passing in note[:60] for passing in _PASSING_NOTES):
            key = PLAN_MODE if (topic := _topic(note)) == "plan mode" else _key("note", topic)
            self.put(Note(key=key, steps=(step,), text=clip(note, 20_000, step)))
            self.pool.printed(key, note, step)

    def _apply(self, effect: Effect, step: Step, given: str) -> None:
        at = step.number
        match effect:
            case Saw():
                path = self.paths.name(effect.path)
                file = self._get(f"file:{path}", File) or File(
                    key=f"file:{path}", steps=(), path=path
                )
                if not (effect.searched and file.steps):  # a few hits don't renew what was read
                    warnings = outputs.warnings_in(path, (line for _, line in effect.lines))
                    self.put(structs.replace(file, steps=(at,), warnings=warnings or file.warnings))
                self.pool.saw(path, effect, at)
                self.evidence.append((at, path, "\n".join(line for _, line in effect.lines), given))
            case Changed():
                path = self.paths.name(effect.path)
                remark, old = one_line(step.prose, 200), self._get(f"file:{path}", File)
                removed = "\n".join(before for before, _ in effect.hunks)
                warnings = (
                    tuple(w for w in old.warnings if w.strip() not in removed)
                    if old and effect.hunks
                    else ()
                )
                self.put(
                    File(
                        key=f"file:{path}",
                        steps=(at,),
                        path=path,
                        change=effect.how,
                        changed_at=at,
                        remark=remark,
                        warnings=warnings,
                    )
                )
                self._changed.pop(path, None)
                self._changed[path] = at
                self.pool.changed(path, effect, at)
            case Ran():
                self._command(effect, at)
            case Polled():
                self._poll(effect, at)
            case Used():
                self._lookup(effect, at, given)
            case Moved():
                self.put(State(key=f"state:{effect.topic}", steps=(at,), text=effect.text))
            case Listed():
                self.put(Tasks(key="tasks", steps=(at,), tasks=tuple(self._tasks(effect))))
            case Proposed():
                key = "plan:approved" if effect.approved else "plan:proposed"
                self.put(Plan(key=key, steps=(at,), text=effect.text, approved=effect.approved))
                self.pool.said(key, effect.text, at)
            case Answered():
                self._words(at, effect.text, effect.via, effect.prompt)

    def _tasks(self, listed: Listed) -> Iterator[Task]:
        if listed.whole:
            return (Task("", task.text, task.status) for task in listed.tasks)
        old = self._get("tasks", Tasks)
        tasks = {task.id: task for task in old.tasks if task.id} if old else {}
        for task in listed.tasks:
            was = tasks.get(task.id, task)
            tasks[task.id] = Task(task.id, task.text or was.text, task.status or was.status)
        return (task for task in tasks.values() if task.status != "deleted")

    def _command(self, ran: Ran, at: int) -> None:
        text, key = ran.command, _key("command", ran.command, ran.folder)
        script = len(text) > LONGEST_COMMAND or (
            text.count("\n") > 3 and bool(_INLINE_SCRIPT.search(text))
        )
        if script:
            opening, count = one_line(text.partition("\n")[0], 100), text.count("\n") + 1
            text = f"script of {count} lines, `{opening}`" + (
                f", to: {one_line(ran.purpose, 100)}" if ran.purpose else ""
            )
            if (
                ran.outcome == "failed"
            ):  # attempts that differ a little and fail alike are one dead end
                key = _key("command", opening, outputs.error_in(ran.output))
        named = self.paths.named_in(ran.command[:2_000])[:8]
        checks = (
            not (ran.looks or script)
            and bool(_CHECK.search(ran.command))
            and not ran.command.startswith(_NO_CHECK)
        )
        changed = [path for path in list(self._changed)[-8:] if not is_scratch(path)]
        about = tuple((path, at) for path in dict.fromkeys([*named, *(changed if checks else ())]))
        command = Command(
            key=key, steps=(at,), command=text, outcome=ran.outcome, script=script,
            looks=ran.looks, checks=checks, folder=ran.folder, about=about,
        )  # fmt: skip
        self._finish(command, ran, at)
        if is_absolute(ran.folder) and not self.working_folder:
            self.put(State(key="state:start", steps=(at,), text=f"{WORKING_FOLDER}{ran.folder}"))
        self.pool.titled(key, text, at)
        if script:
            self.pool.printed(key, ran.command, at, own=True)
        if ran.job:
            name = "A background job" if ran.job == "&" else f"Job {ran.job}"
            self._start_job(
                key if ran.job == "&" else ran.job, f"{name}, `{one_line(text)}`", key, at
            )

    def _finish(self, command: Command, end: Ran | Polled, at: int) -> None:
        bad = end.outcome in ("failed", "refused")
        quote = (
            outputs.error_in(end.output) if bad else outputs.result_in(end.output, end.code == 0)
        )
        new = structs.replace(command, steps=(at,), outcome=end.outcome, code=end.code, quote=quote)
        if old := self._get(command.key, Command):
            if end.outcome == "running":  # the verdict is still to come, so remember the last one
                failure = old.quote if old.outcome == "failed" else ""
                new = structs.replace(new, failure=failure, fixed_by=self._changed_after(old.step))
            elif old.outcome == "running":
                new = structs.replace(new, failure="" if bad else old.failure)
            elif old.outcome == "failed" and end.outcome in ("works", "ran") and not command.looks:
                new = structs.replace(
                    new, failure=old.quote, fixed_by=self._changed_after(old.step)
                )
            elif old.outcome == end.outcome and (end.code == 0 or _alike(old.quote, quote)):
                new = structs.replace(
                    new, tries=old.tries + 1, failure=old.failure, fixed_by=old.fixed_by
                )
        self.put(new)
        self.pool.printed(command.key, end.output, at)
        self.evidence.append(
            (at, f"`{one_line(command.command, 80)}`", end.output, getattr(end, "command", ""))
        )

    def _changed_after(self, step: int) -> tuple[str, ...]:
        return tuple(path for path, at in list(self._changed.items())[-5:] if at >= step)

    def _start_job(self, job: str, title: str, record: str, at: int) -> None:
        self.put(
            State(
                key=f"job:{job}", steps=(at,), text=f"{title}, was started; no end seen", of=record
            )
        )

    def _poll(self, polled: Polled, at: int) -> None:
        job = self._get(f"job:{polled.job}", State)
        if job and polled.outcome != "running":
            self._amend(job.key, ended=True, steps=(at,))
        if command := self._get(job.of if job else "", Command):
            if polled.outcome == "running":
                self.pool.printed(command.key, polled.output, at)
            else:
                self._finish(command, polled, at)
            return
        agent = self._get(job.of if job else "", Lookup)
        subject = agent.subject if agent else f"job {polled.job}"
        self._lookup(
            Used("report" if agent else "tool", subject, polled.output, polled.outcome), at, ""
        )

    def _lookup(self, used: Used, at: int, given: str) -> None:
        key = _key("lookup", used.subject, *([] if used.topic == "report" else [given]))
        old = self._get(key, Lookup)
        if used.outcome == "failed":
            quote = outputs.error_in(used.output)
        elif not (used.topic in _GISTS and (quote := _GISTS[used.topic](used.output))):
            quote = clip(used.output.strip(), 6_000 if used.topic == "report" else 1_000, at)
        tries = old.tries + 1 if old and old.outcome == used.outcome else 1
        self.put(
            Lookup(
                key=key,
                steps=(at,),
                topic=used.topic,
                subject=used.subject,
                outcome=used.outcome,
                quote=quote,
                tries=tries,
            )
        )
        self.pool.titled(key, used.subject[:400], at)
        self.pool.printed(key, used.output, at)
        self.evidence.append((at, one_line(used.subject, 80), used.output, given))
        if used.job:
            self._start_job(used.job, f"Sub-agent {used.job}, on: {used.subject}", key, at)


def _alike(first: str, second: str) -> bool:
    """Timings and line numbers differ between two runs with the same error."""
    return re.sub(r"\d+", "", first) == re.sub(r"\d+", "", second)
