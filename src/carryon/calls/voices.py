"""Who is speaking in text that isn't the agent's: the user, the client, or a program.

Structure decides first: the message's role, the call that the text answers, and what stands just
before it. Then come the clients' markers. Where the user and another could both have written a
text, it is kept like the user's words, but as doubtful.
"""

import re
from collections.abc import Sequence

from carryon.calls import clients, gemini_cli
from carryon.calls.clients import REMINDER, Marked
from carryon.core.messages import Message, Text
from carryon.core.steps import Aside, Call, Expected

_TAG_NAMES = "|".join(clients.TAGS)
_OPENING_TAG = re.compile(rf"\s*+<({_TAG_NAMES})(?: [^<>\n]*+)?>")
_CLOSING_TAG = re.compile(rf"</({_TAG_NAMES})>\Z")
_LONGEST_TAG = 40  # characters
_COMMAND_PART = re.compile(rf"\s*+<({'|'.join(clients.COMMAND_TAGS)})>(.*?)(?:</\1>|\Z)", re.DOTALL)
_MACHINE_TAG = re.compile(r"\s*+<([a-z]+(?:[_-][a-z]+)++)[ >]")
_PARAGRAPH = re.compile(r"\n\n(?=\S)")
_OPENS, _CLOSES = f"<{REMINDER}>", f"</{REMINDER}>"


def _end_of_text(text: str, end: int) -> int:
    while end and text[end - 1].isspace():
        end -= 1
    return end


def reminders_after(result: str) -> tuple[str, list[str]]:
    """A tool's result, and the reminders at its end. The tool itself could have written them."""
    reminders, end = [], len(result)
    while result.endswith(_CLOSES, 0, closed := _end_of_text(result, end)):
        start = result.rfind(_OPENS, 0, closed)
        if start < 0:
            break
        reminders.append(result[start:closed])
        end = start
    return result[:end], reminders[::-1]


def _end_of_tag(text: str, name: str, start: int) -> int | None:
    """Where a tag closes. A closing tag that was never opened is part of what it quotes."""
    closing = f"</{name}>"
    end = text.find(closing, start)
    if end < 0:
        return None
    reopened = text.find(f"<{name}", end)
    return text.rfind(closing, end, reopened if reopened >= 0 else None) + len(closing)


def _tagged(text: str) -> tuple[list[str], str]:
    """The clients' tagged notes at either end of a text, and what stands between them."""
    first, last, start, end = [], [], 0, len(text)
    while tag := _OPENING_TAG.match(text, start):
        closed = _end_of_tag(text, tag[1], tag.end())
        if closed is None:
            break
        first.append(text[start:closed].strip())
        start = closed
    while True:
        closed = _end_of_text(text, end)
        tag = _CLOSING_TAG.search(text, max(closed - _LONGEST_TAG, start), closed)
        opened = text.rfind(f"\n<{tag[1]}>", start, closed) if tag else -1
        if opened < 0:
            break
        last.append(text[opened + 1 : closed])
        end = opened
    rest = text[start:end]
    return first + last[::-1], rest.strip() if first or last else rest


def _unwrapped(note: str) -> str:
    return note.removeprefix(_OPENS).removesuffix(_CLOSES).strip()


def relayed_words(note: str) -> str:
    """The user's words in a note that relays them, without the client's first and last lines."""
    words = _unwrapped(note).partition("\n")[2]
    if words.startswith(clients.RELAY_OPENS) and clients.RELAY_CLOSES in words:
        return words.removeprefix(clients.RELAY_OPENS).rpartition(clients.RELAY_CLOSES)[0]
    before, _, footer = words.rpartition("\n\n")
    return before if before and footer.startswith(clients.RELAY_FOOTERS) else words


def aside(note: str, system: bool = False) -> Aside:
    """A text that a client wrote, with what it is about."""
    text = _unwrapped(note)
    kind, name = clients.by_topic(text) or Marked("note")
    if kind == "skill":
        named = clients.SKILL_NAME.search(text, 0, clients.OPENING)
        name = (named[1] or named[2]) if named else ""
    return Aside(note, kind, name, system)


def _system_notes(text: str) -> list[Aside]:
    """Claude Code joins all its notes for one turn into a single system message."""
    starts = [0]
    for paragraph in _PARAGRAPH.finditer(text):
        marked = clients.by_topic(text[paragraph.end() : paragraph.end() + clients.OPENING])
        # A note may quote a file or a program, so words of the user's can only open the message.
        if marked and marked.kind != "relay":
            starts.append(paragraph.end())
    ends = [*starts[1:], len(text)]
    return [aside(text[a:b].strip(), system=True) for a, b in zip(starts, ends, strict=True)]


class Voices:
    """Sorts the text of one step, block by block."""

    def __init__(self, calls: Sequence[Call] = (), expected: Sequence[Expected] = ()) -> None:
        self.typed: list[str] = []
        self.unsure: list[str] = []
        self.notes: list[Aside] = []
        self.expected = [*expected, *_launched(calls)]  # what the next blocks are, by their place
        self._shared = any(clients.writes_beside_results(call.id, call.name) for call in calls)

    def hear(self, message: Message, in_head: bool = False) -> None:
        texts = [part.text for part in message.parts if isinstance(part, Text)]
        if not texts:
            return
        if message.role == "system":
            for text in texts:
                self._system(text, in_head)
        elif message.stranger == "human":
            self.unsure += texts
        elif message.stranger:
            self.notes.append(Aside("\n".join(texts), "result", message.stranger))
        elif self._expects("result") and clients.TEXT_RESULT.match(texts[0]):
            self._result(texts)
        else:
            texts, files = gemini_cli.attached(texts)
            for text in texts:
                self._block(text, in_head)
            self.notes += files

    def _expects(self, *kinds: str) -> bool:
        return bool(self.expected) and self.expected[0].kind in kinds

    def _system(self, text: str, in_head: bool) -> None:
        if not in_head:
            for note in _system_notes(text):
                self._note(note)
        elif folder := clients.folder_in(text):  # the rest of a system prompt always stays in view
            self.notes.append(Aside(f"Working directory: {folder}", "passing", system=True))

    def _result(self, texts: list[str]) -> None:
        notes, result = _tagged("\n".join(texts))
        self.notes += [Aside(result, "result", self.expected.pop(0).name), *map(aside, notes)]
        for tag in clients.WORDS_IN_RESULT:
            words, closed, _ = result.partition(f"<{tag}>")[2].partition(f"</{tag}>")
            if closed:
                self.unsure.append(words.strip())

    def _note(self, note: Aside) -> None:
        if note.kind == "relay":
            self.typed.append(relayed_words(note.text))
            return
        self.notes.append(note)
        if note.kind == "interruption":  # the next words can only be the user's
            self.expected, self._shared = [], False

    def _block(self, text: str, in_head: bool) -> None:
        if _COMMAND_PART.match(text):
            text = self._command(text)
        notes, rest = _tagged(text)
        marked = clients.by_opening(rest)
        if marked and marked.kind == "interruption":
            mark, _, rest = rest.partition("]")
            self._note(Aside(f"{mark}]", "interruption"))
            return self._block("\n".join([*notes, rest.strip()]), in_head)
        if self._expects("skill", "prompt") and rest.strip():
            return self._expansion(text)
        for note in map(aside, notes):
            if self._expects("skill", "prompt") and note.kind in ("note", "skill"):
                self._wrapped_expansion(note)
            else:
                self._note(note)
        if _COMMAND_PART.match(rest):
            return self._block(rest, in_head)
        if marked:
            self._note(aside(rest))
        elif in_head and rest == clients.SUMMARY_QUESTION:
            self._note(Aside(rest, "summary"))
        elif rest.strip():
            self._words(rest, is_doubtful=not in_head and self._is_doubtful(rest))
        return None

    def _words(self, text: str, is_doubtful: bool) -> None:
        was_stopped = any(note.kind == "interruption" for note in self.notes)
        if is_doubtful:
            self.unsure.append(text)
        elif was_stopped and self.typed and text.startswith(self.typed[-1].rstrip()):
            self.typed[-1] = text  # Esc gives a message back, to be added to and sent again
        else:
            self.typed.append(text)

    def _command(self, text: str) -> str:
        """Take a slash command as it was typed, and return what follows it."""
        parts, at = {}, 0
        while part := _COMMAND_PART.match(text, at):
            parts[part[1]], at = part[2], part.end()
        name = parts.get("command-name") or parts.get("command-message", "")
        self.typed.append(f"{name} {parts.get('command-args', '')}".strip())
        expands = text.lstrip().startswith(clients.EXPANDING_COMMAND)
        self.expected = [Expected("prompt", name)] if expands else []
        return text[at:].strip()

    def _expansion(self, text: str) -> None:
        """What a command or a skill stands for. It is taken whole, whatever it quotes."""
        kind, name = self.expected.pop(0)
        marked = aside(text)
        if clients.LOADED_SKILL.match(text):
            self.notes.append(marked)
            return
        is_skill = kind == "skill" or marked.kind == "skill"
        name = marked.name if marked.kind == "skill" and marked.name else name
        self.notes.append(Aside(text, "skill" if is_skill else "prompt", name))

    def _wrapped_expansion(self, note: Aside) -> None:
        """A log's reader wraps an expansion, but a reminder might also stand before a bare one."""
        self._expansion(note.text)
        if note.kind != "skill":
            self.expected.append(Expected("doubt"))

    def _is_doubtful(self, text: str) -> bool:
        if self._shared or self._expects("result", "doubt"):
            return True
        tag = _MACHINE_TAG.match(text)
        is_wrapped = tag is not None and text.rstrip().endswith(f"</{tag[1]}>")
        return bool(tag and is_wrapped and tag[1] not in clients.USERS_TAGS)


def _launched(calls: Sequence[Call]) -> list[Expected]:
    results = [call.result for call in calls if call.result and call.name in clients.SKILL_TOOLS]
    launches = [clients.LAUNCHED_SKILL.match(result.text) for result in results]
    return [Expected("skill", launch[1]) for launch in launches if launch]
