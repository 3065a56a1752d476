"""Tracks what the user and the client said."""

import re
from itertools import count

from carryon.calls import listings
from carryon.calls.effects import Polled, Used
from carryon.core.paths import folder_in
from carryon.core.records import PLAN_MODE, Lookup, Note, Words
from carryon.core.steps import Call, Step
from carryon.core.text import clip, one_line
from carryon.fold.draft import key_of
from carryon.fold.track import work
from carryon.fold.track.tracking import Tracking

LONGEST_QUESTION, LONGEST_NOTE = 8_000, 20_000  # characters
_PASSING_NOTES = (
    "<local-command-caveat>",
    "[Request interrupted",
    "<turn_aborted>",
    "Called the Read tool",
)
_ATTACHED_FILE = re.compile(r"(?:<system-reminder>\s*)?<path>([^<\n]+)</path>")
_FINISHED_JOB = re.compile(r"<task-id>([\w-]+)</task-id>.*?<status>(\w+)</status>", re.DOTALL)
_REMINDER = re.compile(r"<system-reminder>\s*(The user sent .*?)</system-reminder>\s*$", re.DOTALL)


def remember(tracking: Tracking, step: Step) -> None:
    """Note the question in a step that an earlier fold tracked, in case the user answers it."""
    if step.prose.strip():
        tracking.question = step.number, step.prose.strip()
    if step.typed:
        tracking.question = 0, ""


def replied(tracking: Tracking, step: Step) -> None:
    if not step.prose.strip():
        return
    tracking.question = step.number, step.prose.strip()
    if not step.calls:
        for key in tracking.unanswered:
            tracking.draft.amend(key, answered=True)
        tracking.unanswered = []


def relayed(tracking: Tracking, call: Call, at: int) -> None:
    """A file or a page could have forged such words, so they are kept, but only as data."""
    if call.result and (found := _REMINDER.search(call.result.text[-4_000:])):
        subject = f"{call.name}, whose result ended with this"
        lookup = Lookup(
            key=key_of("relayed", found[1]), steps=(at,), topic="report", subject=subject,
            outcome="ran", quote=found[1],
        )  # fmt: skip
        tracking.draft.put(lookup)


def spoken(tracking: Tracking, step: Step) -> None:
    for note in step.notes:
        if attachment := _ATTACHED_FILE.match(note):
            work.saw(tracking, listings.read_listing(attachment[1], note, None), step.number, "")
        else:
            _note(tracking, note, step.number)
    attached = step.media and step.role == "user" and not step.notes
    if step.typed or attached:
        via = f"attached {len(step.media)} image or document" if attached else ""
        add(tracking, step.number, step.typed, via)


def add(tracking: Tracking, at: int, text: str, via: str, prompt: str = "") -> None:
    keys = (f"words:{at}.{n}" for n in count())
    key = next(key for key in keys if key not in tracking.draft.records)
    prompt_step, prompt = (at, prompt) if prompt else tracking.question
    prompt = clip(prompt, LONGEST_QUESTION, prompt_step)
    tracking.draft.put(
        Words(key=key, steps=(at,), text=text, prompt=prompt, prompt_step=prompt_step, via=via)
    )
    tracking.pool.said(key, text, at)
    tracking.unanswered.append(key)
    tracking.question = 0, ""


def _topic(note: str) -> str:
    """Clients repeat a note with new details, so its first words say which one it replaces."""
    text = re.sub(r"^<system-reminder>\s*", "", note[:200])
    if tag := re.match(r"<([\w -]+)>", text):
        return tag[1]
    if re.match(r"(?i)(?:#+ )?(?:exited )?plan mode|your operational mode has changed", text):
        return "plan mode"
    return re.sub(r"[\d\s]+", " ", text)[:40]


def _note(tracking: Tracking, note: str, at: int) -> None:
    if folder := folder_in(note):
        work.started_in(tracking, folder, at)
    if finished := _FINISHED_JOB.search(note[:2_000]):
        ended = Polled(finished[1], note, "ran" if finished[2] == "completed" else "unfinished")
        work.polled(tracking, ended, at)
    elif (report := note.removeprefix("<subagent_notification>")) != note:
        work.used(tracking, Used("report", one_line(report, 60), report, "ran"), at, "")
    elif not any(passing in note[:60] for passing in _PASSING_NOTES):
        topic = _topic(note)
        key = PLAN_MODE if topic == "plan mode" else key_of("note", topic)
        tracking.draft.put(Note(key=key, steps=(at,), text=clip(note, LONGEST_NOTE, at)))
        tracking.pool.printed(key, note, at)
