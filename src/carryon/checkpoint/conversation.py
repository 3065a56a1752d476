"""The first claim on a checkpoint's room: the user's words, and the replies that they answer."""

from typing import NamedTuple

from carryon.checkpoint import describe_words, prose, questions
from carryon.checkpoint.sections import Section
from carryon.checkpoint.sheet import BEFORE_PROSE, Passage, Sheet, measure
from carryon.core.policy import OLD_PASTE
from carryon.core.records import Finding, Words
from carryon.core.transcript import voiced

PASTE = 4_000  # characters; a longer message is a paste, and is clipped to this
OPEN_PASTE = 16_000  # the same, for the task and for the request being worked on
BRIEF_ANSWER = 200  # characters; a longer message explains itself
QUESTION, CROWDED_QUESTION, LEAST_QUESTION = 240, 120, 60  # characters that are always kept of one
PASTED_LINES = 40  # nobody types as many, so an old message that has them is clipped harder
RECENT = 2  # messages, whose questions get all the length of a short proposal
# Shares of the room.
WORDS_SHARE = 0.4  # past it, old pastes and questions are clipped harder
LATEST_REPLY_SHARE, ACCEPTED_SHARE = 0.13, 0.05


class Kept(NamedTuple):
    """A message as it will be shown. The lengths are in characters."""

    words: Words
    length: int
    question: int
    date: str

    def lines(self, shown: str = "") -> list[str]:
        """`shown` is what the checkpoint has of the reply before it."""
        words = self.words
        asked = questions.shortened(words.prompt, words.text, self.question, shown)
        question = [f"#{words.prompt_step} {line}" for line in voiced("agent", asked)]
        return question + describe_words.words(words, self.length, self.date)


def _kept(sheet: Sheet, words: list[Words], at: int, paste: int, question: int) -> Kept:
    said, is_recent = words[at], at >= len(words) - RECENT
    if len(said.text) < questions.SHORT_ANSWER:
        question *= 2
    elif len(said.text) >= BRIEF_ANSWER:
        question = LEAST_QUESTION
    if is_recent or said.prompt_step == said.step:
        question = questions.BRIEF
    is_task = at == 0 and (sheet.material.head == 0 or not said.prompt)
    if is_task or (is_recent and (said.interrupted or not said.answered)):
        paste = max(paste, min(OPEN_PASTE, sheet.material.limits.budget))
    elif said.text.count("\n") > PASTED_LINES and not is_recent:
        paste = OLD_PASTE
    date = sheet.material.date
    is_new_day = at == 0 or date(said.step) != date(words[at - 1].step)
    return Kept(said, paste, question, date(said.step) if is_new_day else "")


def reserve(sheet: Sheet, room: int, most: int) -> list[Kept]:
    """Set room aside for all of the user's words. They may take more than `room`, up to `most`."""
    words = [said for said in sheet.folded(Words)[::-1] if said.step > sheet.material.head]
    share = min(room * WORDS_SHARE, most)
    for paste, question, allowed in (
        (PASTE, QUESTION, share),
        (PASTE, CROWDED_QUESTION, share),
        (OLD_PASTE, LEAST_QUESTION, most),
    ):
        fitting, used = [], 0
        for at in reversed(range(len(words))):
            kept = _kept(sheet, words, at, paste, question)
            tokens = sheet.material.pool.remembered(_passage, kept).tokens
            if used + tokens > allowed:
                break
            fitting.append(kept)
            used += tokens
        if len(fitting) == len(words):
            break
    for kept in fitting:
        sheet.reserve(sheet.material.pool.remembered(_passage, kept))
    if dropped := words[: len(words) - len(fitting)]:
        span = f"#{dropped[0].step} to #{dropped[-1].step}"
        told = f"The user's {len(dropped)} messages from {span} don't fit, and went to the archive."
        sheet.add(Section.TALK, [told])
    return fitting[::-1]


def _passage(kept: Kept) -> Passage:
    return measure("\n".join(kept.lines()))


def latest_replies(sheet: Sheet, room: int) -> None:
    """The last reply that ended a turn, and the proposals that the latest short answers took up."""
    replies = {finding.step: finding for finding in sheet.folded(Finding) if finding.closing}
    shares = dict.fromkeys(list(replies)[:1], LATEST_REPLY_SHARE)
    for words in sheet.latest(Words)[:RECENT]:
        if words.prompt_step in replies and len(words.text) < BRIEF_ANSWER:
            shares.setdefault(words.prompt_step, ACCEPTED_SHARE)
    for step, share in shares.items():
        pieces = prose.pieces(sheet, Section.TALK, replies[step], replies[step].claim)
        # If it is too long, its question and its start matter most, and its code least.
        ordered = sorted([*pieces[-1:], *pieces[:-1]], key=prose.has_code)
        sheet.take_within(ordered, room * share)


def _flat(text: str) -> str:
    return " ".join(text.replace("you> ", "").split())


def show(sheet: Sheet, reserved: list[Kept]) -> None:
    """Each message, after its question, unless the reply that is shown before it holds that."""
    shown = {
        finding.step: _flat(" ".join(piece.passage.text for _, piece in sorted(pieces.items())))
        for finding in sheet.latest(Finding)
        if finding.closing and (pieces := sheet.pieces.get(finding.key))
    }
    for reply in sheet.latest(Finding):
        if reply.closing and reply.step in shown and 0 not in sheet.pieces[reply.key]:
            start = sheet.material.pool.remembered(questions.opening, reply.claim)
            if start not in shown[reply.step]:
                sheet.put(
                    Section.TALK, [f"#{reply.step} you> {start} …"], reply.step - BEFORE_PROSE
                )
                shown[reply.step] += f" {start}"
    for kept in reserved:
        sheet.put(
            Section.TALK,
            sheet.material.pool.remembered(Kept.lines, kept, shown.get(kept.words.prompt_step, "")),
            kept.words.step,
        )
