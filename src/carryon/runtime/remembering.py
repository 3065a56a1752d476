"""The agent's tool for recording what the user has settled: a rule, or an approval.

The agent can't put words in the user's mouth. Its quote must be in a message that the user typed,
and what is recorded is the user's own sentences, whole, so that no "not" can be cut off.
"""

import re
import threading
import unicodedata
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import Struct, structs

from carryon import recall
from carryon.core.entries import Approval, Pin
from carryon.core.messages import Json
from carryon.core.steps import Step
from carryon.errors import CarryOnError
from carryon.runtime.projects import Projects, subject_of
from carryon.runtime.session import Session
from carryon.runtime.steering import Steerer

RECENT = 3  # conversations of a caller in which a quote is looked for
MOST_CALLERS = 100
WHOLE_MESSAGE = 400  # characters; of a longer message, an approval keeps the quoted sentences
LONGEST_RULE = 2_000  # characters
DESCRIPTION = (
    "Record what the user has just settled, so that later conversations in this project know it: "
    "a lasting rule, or that a file is approved or final. Also withdraws one, when the user takes it "
    "back. Use it only for what the user typed, and quote their words exactly."
)
SCHEMA: Json = {
    "type": "object",
    "properties": {
        "action": {"enum": ["rule", "approve", "withdraw"], "type": "string"},
        "quote": {"type": "string", "description": "The user's words, copied exactly."},
        "path": {"type": "string", "description": "The file to approve, or to withdraw."},
        "reason": {
            "type": "string",
            "description": "Why it was approved, copied exactly from the user or your proposal.",
        },
        "rule": {"type": "string", "description": "Words from the rule to withdraw."},
    },
    "required": ["action", "quote"],
}
_SENTENCE_END = re.compile(r"[.!?](?=\s)|[\n。！？]")


class _Call(Struct, frozen=True):
    action: Literal["rule", "approve", "withdraw"]
    quote: str
    path: str = ""
    reason: str = ""
    rule: str = ""


class _Words(NamedTuple):
    session: Session
    step: Step
    sentences: str  # those that the quote is part of


def remember_tool(format: str, name: str = "remember") -> Json:
    """The tool's definition, for the `tools` of a request."""
    return recall.definition(format, name, DESCRIPTION, SCHEMA)


def _sentences_with(quote: str, text: str) -> str:
    """Empty if the text doesn't hold the quote. Spacing may differ."""
    text, words = unicodedata.normalize("NFC", text), unicodedata.normalize("NFC", quote).split()
    found = re.search(r"\s+".join(map(re.escape, words)), text) if words else None
    if not found:
        return ""
    starts = [end.end() for end in _SENTENCE_END.finditer(text, 0, found.start() + 1)]
    start = max((at for at in starts if at <= found.start()), default=0)
    end = _SENTENCE_END.search(text, found.end() - 1)
    return text[start : end.end() if end else None].strip()


def _require_unchanged(words: _Words, approval: Approval) -> None:
    """The approval is of the file as it is now, so that must be what the user spoke of."""
    session, number, path = words.session, words.step.number, approval.path
    ledger = session.lineage.ledger
    holds = ledger.holds(path, number)
    if holds is None:  # the file wasn't watched then, so only the latest words can be about it
        is_written = any(each.since > number and each.by for each in ledger.sightings.get(path, ()))
        holds = not is_written and not any(step.typed for step in session.steps[number:])
    if not holds or ledger.current.get(path, approval.version) != approval.version:
        raise CarryOnError(f"{path} may have changed since the user said that. Ask again.")


def _source(session: Session) -> str:
    """Before the first reply a conversation has no id yet, and its head's hash stands for it."""
    return session.id or session.steps[-1].hash


def _reason(words: _Words, quote: str) -> str:
    if not quote.strip():
        return ""
    number = words.step.number
    proposal = [step.prose for step in words.session.steps[max(number - 2, 0) : number]]
    for text in (words.step.typed, *proposal):
        if sentences := _sentences_with(quote, text):
            return sentences
    raise CarryOnError("`reason` is in neither the user's message nor your reply before it")


class Remembering:
    def __init__(self, projects: Projects, steerer: Steerer) -> None:
        self._projects, self._steerer = projects, steerer
        # A head's session is held by no one else, and its reply may well be a call to this tool.
        self._heard: OrderedDict[str, list[Session]] = OrderedDict()
        self._lock = threading.Lock()

    def hear(self, session: Session) -> None:
        """Note a conversation in which the user speaks."""
        caller = session.conversation.caller
        with self._lock:
            others = [
                each for each in self._heard.pop(caller, []) if each.id not in ("", session.id)
            ]
            self._heard[caller] = [session, *others][:RECENT]
            if len(self._heard) > MOST_CALLERS:
                self._heard.popitem(last=False)

    def _found(self, quote: str, caller: str) -> Iterator[_Words]:
        for session in self._heard.get(caller) or self._projects.latest_sessions(caller, RECENT):
            with session.lock:
                steps = list(session.steps)
            for step in reversed(steps):
                if sentences := _sentences_with(quote, step.typed):
                    yield _Words(session, step, sentences)

    def answer(self, arguments: Mapping[str, Any], caller: str) -> str:
        """Raises `CarryOnError` if the call is wrong."""
        try:
            call = msgspec.convert({k: v for k, v in arguments.items() if v is not None}, _Call)
        except msgspec.ValidationError as error:
            raise CarryOnError(str(error)) from None
        words = next(self._found(call.quote, caller), None)
        if not words:
            raise CarryOnError("the user didn't type those words. Copy them exactly.")
        with words.session.lock:
            entry = self._entry(call, words, caller)
        self._projects.add(
            caller, structs.replace(entry, project=True), quotes=_source(words.session)
        )
        done = "Withdrawn" if entry.withdrawn else "Recorded for this project"
        return f"{done}: {subject_of(entry)}. Tell the user; `carryon status` can undo it."

    def _entry(self, call: _Call, words: _Words, caller: str) -> Pin | Approval:
        typed, now = words.step.typed, words.session.now()
        said = typed if len(typed) <= WHOLE_MESSAGE else words.sentences
        if len(said) > LONGEST_RULE:
            raise CarryOnError(f"quote no more than {LONGEST_RULE:,} characters")
        if call.action == "rule":
            return Pin(at=now, text=words.sentences, said=words.sentences)
        if call.action == "approve":
            if not call.path:
                raise CarryOnError("give the file's `path`")
            approval = self._steerer.approval_of(call.path, "")
            _require_unchanged(words, approval)
            reason = _reason(words, call.reason)
            return structs.replace(approval, said=said, reason="" if reason in said else reason)
        standing = self._to_withdraw(call, caller)
        if (words.session.seen(words.step) or now) < standing.at:
            raise CarryOnError("those words are older than what they would withdraw")
        return structs.replace(standing, at=now, withdrawn=True, said=said)

    def _to_withdraw(self, call: _Call, caller: str) -> Pin | Approval:
        project = self._projects.standing(caller).lineage
        found: list[Pin | Approval]
        if call.path:
            path = self._steerer.name_of(call.path)
            found = [each for each in project.approvals.values() if each.path == path]
        else:
            found = [pin for pin in project.pins.values() if _sentences_with(call.rule, pin.text)]
        if len(found) != 1:
            standing = [*project.pins, *project.approvals]
            raise CarryOnError(f"give a `path` or a `rule` that names one of these: {standing}")
        return found[0]
