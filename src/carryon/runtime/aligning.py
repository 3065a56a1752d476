"""Finding the steps of a history that a client has edited among those of its conversation.

Clients clear results, drop images, trim steps, reword the opening and compact. All of these only
take away, so such a history still is its conversation. New words from the user, in the place of
old ones, are a branch, as a rewind is.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from carryon.core.identity import call_key, summary_in
from carryon.core.steps import Step

UNPLACED = 0  # a step that the client put in the place of others, such as a summary


class Alignment(NamedTuple):
    places: list[int]  # the numbers of the history's first steps; the rest of them are new
    kept: int  # the number of the step that the new ones follow


def _has_same_words(sent: Step, original: Step) -> bool:
    if len(sent.media) < len(original.media):  # a client leaves a remark where an image was
        return original.typed in sent.typed
    return sent.typed == original.typed


def _is_same(sent: Step, original: Step) -> bool:
    if sent.role != original.role or not _has_same_words(sent, original):
        return False
    if key := call_key(sent):
        return key == call_key(original)
    calls = [[(c.id, c.name, c.arguments) for c in step.calls] for step in (sent, original)]
    is_same_reply = sent.prose == original.prose and calls[0] == calls[1]
    return is_same_reply and summary_in(sent) == summary_in(original)


def _replies(steps: Sequence[Step]) -> int:
    return sum(step.role == "agent" for step in steps)


def _among(sent: Sequence[Step], originals: Sequence[Step]) -> list[int]:
    """Where steps look alike the later is taken, so that a fold never drops one too soon."""
    places, end = [], len(originals)
    for step in reversed(sent):
        at = next((at for at in reversed(range(end)) if _is_same(step, originals[at])), None)
        places.append(UNPLACED if at is None else originals[at].number)
        end = end if at is None else at
    return places[::-1]


def _run(sent: Sequence[Step], line: Sequence[Step], after: int) -> list[int]:
    """The places of those first steps that follow step `after` of the line one by one."""
    places = []
    for step, at in zip(sent, range(after, len(line)), strict=False):
        if not _is_same(step, line[at]):
            break
        places.append(at + 1)
    return places


def _overlap(sent: Sequence[Step], line: Sequence[Step], after: int) -> list[int]:
    """The places of first steps that are the line's last: all before them were trimmed."""
    for start in range(max(after, len(line) - len(sent)), len(line)):
        places = _run(sent, line, start)
        if places[-1:] == [len(line)] and _replies(sent[: len(places)]):
            return places
    return []


def _by_calls(
    sent: Sequence[Step], head: int, line: Sequence[Step], anchors: list[tuple[int, int]]
) -> tuple[list[int], bool]:
    """The places of the steps before the last known call, and whether they all have one.

    `anchors` pairs the index of each step that has a known call with that of its original.
    """
    places: list[int] = []
    for (first, start), (last, end) in pairwise([(0, 0), *anchors]):
        is_adjacent = last - first == end - start == 1 and first > 0
        if is_adjacent and sent[first].typed == line[start].typed:  # as most steps are
            places.append(start + 1)
            continue
        part, originals = sent[first:last], line[start:end]
        found = _among(part, originals)
        if _replies(part) >= _replies(originals):  # nothing was trimmed here
            for at, place in enumerate(found):
                if place == UNPLACED and first + at >= head:
                    return places + found[:at], False
        places += found
    return places, True


def _by_words(sent: Sequence[Step], head: int, line: Sequence[Step]) -> list[int]:
    """The places of a history that has no known call. It starts where its head does."""
    runs = (_run(sent, line, start) for start in reversed(range(len(line))))
    longest: list[int] = max(runs, key=len, default=[])
    return longest if len(longest) >= max(head, 1) else []


def align(
    sent: Sequence[Step], head: int, line: Sequence[Step], numbers: Mapping[str, int]
) -> Alignment:
    """`line` is one branch of the conversation, and `numbers` has its steps by their call keys."""
    anchors: list[tuple[int, int]] = []
    for at, step in enumerate(sent):
        number = numbers.get(call_key(step))
        if number and (not anchors or number - 1 > anchors[-1][1]):
            anchors.append((at, number - 1))
    if anchors:
        places, is_whole = _by_calls(sent, head, line, anchors)
        if not is_whole:
            return Alignment(places, max(places, default=0))
        kept = anchors[-1][1]
        places += _run(sent[len(places) :], line, kept)
    else:
        places, kept = _by_words(sent, head, line), 0
        if any(map(summary_in, sent[len(places) : head + 1])):
            return Alignment([], len(line))
    places = places or [UNPLACED] * head
    kept = max(kept, *places, 0)
    places += _overlap(sent[len(places) :], line, kept)
    kept = max(kept, *places, 0)
    if not kept:  # it shares nothing with the line, so it is what follows a compaction
        return Alignment([], len(line))
    if len(places) == len(sent):  # the newest step counts as it was sent, results and all
        return Alignment(places[:-1], places[-1] - 1)
    return Alignment(places, kept)
