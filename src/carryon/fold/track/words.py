"""Tracks what the user and the client said."""

import re
from itertools import count

from carryon.calls import answers, clients, endings, listings, voices
from carryon.calls.effects import Polled, Used
from carryon.core.messages import ToolResult
from carryon.core.paths import normal
from carryon.core.records.words import PLAN_MODE, SETTINGS, SUMMARY, Note, NoteTopic, Words
from carryon.core.steps import Aside, AsideKind, Call, Step
from carryon.core.text import as_json, clip, one_line
from carryon.fold.draft import key_of
from carryon.fold.track import commands, files, lookups, states
from carryon.fold.track.tracking import Tracking

# In characters.
LONGEST_QUESTION, LONGEST_NOTE = 8_000, 20_000
SUBJECT = 80  # of a note's start, which names it
TOPIC = 40  # of a note's start, which stays the same when a client repeats it
JOB_HEADER = 2_000  # of a notification, before the job's own output

_TOPICS: dict[AsideKind, NoteTopic] = {
    "summary": "summary",
    "skill": "skill",
    "prompt": "prompt",
    "plan": "mode",
    "mode": "mode",
    "output": "output",
}
_KEYS = {"plan": PLAN_MODE, "summary": SUMMARY}
_SLASH_COMMAND = re.compile(r"/[\w:-]+(?: [^\n]*)?")
_DETAILS = re.compile(rf"[\d\s]+|<{clients.REMINDER}>")


def remember(tracking: Tracking, step: Step) -> None:
    """Note the question in a step that an earlier fold tracked, in case the user answers it."""
    if step.prose.strip():
        tracking.question = step.number, step.prose.strip()
    if step.typed:
        tracking.question = 0, ""


def replied(tracking: Tracking, step: Step) -> None:
    if step.prose.strip():
        tracking.question = step.number, step.prose.strip()
    # A model may put its last words before a last call, and then close with an empty reply.
    if step.closes and tracking.question[1]:
        for words in _open(tracking):
            tracking.draft.amend(words.key, answered=True, answered_at=step.number)
        tracking.unanswered = []


def _open(tracking: Tracking) -> list[Words]:
    said = (tracking.draft.get(key, Words) for key in tracking.unanswered)
    return [words for words in said if words and words.is_open]


def _interrupted(tracking: Tracking, at: int) -> None:
    """A reply that was stopped just before this step looked like a closing one, but wasn't."""
    for words in tracking.draft.records.warm(Words):
        was_in_hand = words.is_open or words.answered_at == at - 1
        if was_in_hand and words.step < at and not words.via:
            tracking.draft.amend(words.key, answered=False, interrupted=True)


def relayed(tracking: Tracking, call: Call, at: int) -> None:
    """Take in what a client added to a result. A file or a page could have forged any of it."""
    if not call.result:
        return
    result, reminders = voices.reminders_after(call.result.text)
    change = clients.PLAN_CHANGES.get(call.name)
    if change and result.startswith(change):
        _keep(tracking, Aside(result.partition("\n")[0], "plan"), at)
    if call.name in clients.SKILL_READERS and (skill := clients.SKILL_RESULT.match(result)):
        _keep(tracking, Aside(result, "skill", skill[1]), at)
    _doubt(tracking, at, answers.doubtful_words(call), call)
    for note in map(voices.aside, reminders):
        if note.kind == "relay":
            _doubt(tracking, at, voices.relayed_words(note.text), call)
        elif note.kind in ("plan", "mode"):
            _keep(tracking, note, at, unsure=not change)


def _doubt(tracking: Tracking, at: int, text: str, call: Call) -> None:
    """Keep words from a result, unless they are open already: each read of a page repeats them."""
    if text and all(words.text != text for words in _open(tracking)):
        _add(tracking, at, text, f"in a result of {one_line(call.name, SUBJECT)}", unsure=True)


def spoken(tracking: Tracking, step: Step) -> None:
    at = step.number
    for note in step.notes:
        _note(tracking, note, at)
    if step.settings:
        text = as_json(step.settings)
        tracking.draft.put(
            Note(key=SETTINGS, steps=(at,), text=text, topic="settings", system=True)
        )
    if step.unsure:
        _add(tracking, at, step.unsure, "", unsure=True)
    others_spoke = step.unsure or any(note.kind != "passing" for note in step.notes)
    attached = step.media and step.role == "user" and not others_spoke
    if step.typed or attached:
        via = f"attached {len(step.media)} image or document" if attached else ""
        _add(tracking, at, step.typed, via)
    if any(note.kind == "output" for note in step.notes):
        _ran_in_client(tracking, at)


def _ran_in_client(tracking: Tracking, at: int) -> None:
    """A slash command that the client has answered itself asks nothing of the agent."""
    for words in _open(tracking):
        if words.step >= at - 1 and _SLASH_COMMAND.fullmatch(words.text):
            tracking.draft.amend(words.key, answered=True, via="ran this in your client")


def add(tracking: Tracking, at: int, text: str, via: str, prompt: str = "") -> None:
    """What the user said through a tool. A bare yes or no asks for no reply."""
    key = _add(tracking, at, text, via, prompt)
    if not text:
        tracking.draft.amend(key, answered=True)


def _add(
    tracking: Tracking, at: int, text: str, via: str, prompt: str = "", unsure: bool = False
) -> str:
    keys = (f"words:{at}.{n}" for n in count())
    key = next(key for key in keys if key not in tracking.draft.records)
    if unsure and not prompt:  # the agent's question still waits for the user
        prompt_step = 0
    else:
        prompt_step, prompt = (at, prompt) if prompt else tracking.question
        tracking.question = 0, ""
    words = Words(
        key=key,
        steps=(at,),
        text=text,
        prompt=clip(prompt, LONGEST_QUESTION, prompt_step),
        prompt_step=prompt_step,
        via=via,
        unsure=unsure,
    )
    tracking.draft.put(words)
    tracking.pool.said(key, text, at)
    tracking.unanswered.append(key)
    return key


def _note(tracking: Tracking, note: Aside, at: int) -> None:
    match note.kind:
        case "interruption":
            _interrupted(tracking, at)
        case "file":
            files.saw(tracking, listings.read_listing(note.name, note.text, None), at, "")
        case "report":
            _report(tracking, note.text, at)
        case "result":
            subject = one_line(note.text.strip().partition("\n")[0], SUBJECT)
            lookups.used(
                tracking, Used("tool", f"{note.name}: {subject}", note.text, "ran"), at, ""
            )
        case "summary":
            _forget_modes(tracking)
            _keep(tracking, note, at)
        case "passing":
            _find_folder(tracking, note, at)
        case _:
            _find_folder(tracking, note, at)
            _keep(tracking, note, at)


def _forget_modes(tracking: Tracking) -> None:
    """A client that has cut its history says again which modes hold, but not which have ended."""
    for note in tracking.draft.records.warm(Note):
        if note.topic in ("mode", "settings"):
            tracking.draft.amend(note.key, text="", topic="", system=False)


def _find_folder(tracking: Tracking, note: Aside, at: int) -> None:
    if note.kind in ("note", "passing") and (folder := clients.folder_in(note.text)):
        states.started_in(tracking, normal(folder), at)


def _report(tracking: Tracking, report: str, at: int) -> None:
    """News from a background job or from another agent."""
    notification = clients.JOB_NEWS.search(report, 0, JOB_HEADER)
    if not notification:
        report = report.removeprefix("<subagent_notification>")
        lookups.used(tracking, Used("report", one_line(report, SUBJECT), report, "ran"), at, "")
        return
    ending = endings.ending_of(ToolResult("", report[notification.start() :]), command=True)
    # A sub-agent's answer comes along, but a command's output is only pointed to.
    answer = report.partition("<result>")[2].rpartition("</result>")[0]
    commands.polled(tracking, Polled(notification[1], answer, ending.outcome, ending.code), at)


def _key(note: Aside) -> str:
    """Clients repeat a note with new details, so its tag or first words say which it replaces."""
    if note.kind in _KEYS:
        return _KEYS[note.kind]
    first_words = _DETAILS.sub(" ", note.text[: clients.OPENING]).strip()[:TOPIC]
    return key_of("note", note.name.lower() or first_words)


def _keep(tracking: Tracking, note: Aside, at: int, unsure: bool = False) -> None:
    # The client won't send a skill or its own summary again, so neither may lose a line.
    is_whole = note.kind in ("skill", "summary")
    record = Note(
        key=_key(note),
        steps=(at,),
        text=note.text if is_whole else clip(note.text, LONGEST_NOTE, at),
        topic=_TOPICS.get(note.kind, ""),
        name=note.name if note.kind in ("skill", "prompt") else "",
        system=note.system,
        unsure=unsure,
    )
    tracking.draft.put(record)
    tracking.pool.printed(record.key, note.text, at)
