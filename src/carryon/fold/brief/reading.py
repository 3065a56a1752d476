"""A reply to the instruction, taken apart. Nothing in it is believed yet."""

import re
from typing import get_args

from msgspec import Struct

from carryon.core.records.told import BriefTopic
from carryon.core.steps import Step
from carryon.core.text import one_line

LONGEST_REPLY, LONGEST_LINE = 20_000, 1_200  # characters
_TOPICS: dict[str, BriefTopic] = {topic.upper(): topic for topic in get_args(BriefTopic.__value__)}
# Models put labels in lists and in bold, and some write a label once above its lines.
_LABEL = re.compile(
    rf"[-*#\s]*+({'|'.join(_TOPICS)}|DROP)\**+\s*+(?:[:：]\**+|$)(.*)", re.IGNORECASE
)
_ITEM = re.compile(r"\s*+(?:[-*•]|\d{1,2}\.)\s(.*)")
_CITATION = re.compile(r"\s?[(（]#\d{1,9}[-–#,、\d\s]{0,200}+[)）]")
_STEP = re.compile(r"\d{1,9}")
_ID = re.compile(r"b\d{1,9}\.\d{1,3}")


class Point(Struct, frozen=True):
    topic: BriefTopic
    text: str
    cited: tuple[int, ...]


class Reply(Struct, frozen=True):
    points: tuple[Point, ...]
    drops: frozenset[str]  # the ids of earlier lines


class Brief(Struct, frozen=True):
    """A reply, with the view that it was written from."""

    reply: Reply
    checkpoint: str
    steps: tuple[Step, ...]  # the head and the live tail


def _point(topic: BriefTopic, text: str) -> Point:
    cited = _STEP.findall(" ".join(_CITATION.findall(text)))
    bare = one_line(_CITATION.sub("", text), LONGEST_LINE)
    return Point(topic, bare, tuple(map(int, cited)))


def read(text: str) -> Reply:
    """Lines without a label are left out, so a refusal or any other junk has no points."""
    points, drops, label = [], set(), ""
    for line in text[:LONGEST_REPLY].splitlines():
        if labelled := _LABEL.match(line):
            label, said = labelled[1].upper(), labelled[2]
        elif item := _ITEM.match(line):
            said = item[1]
        else:
            continue
        if label == "DROP":
            drops.update(_ID.findall(said))
        elif label in _TOPICS and len(said) <= LONGEST_LINE:
            points.append(_point(_TOPICS[label], said))
    return Reply(tuple(point for point in points if point.text), frozenset(drops))
