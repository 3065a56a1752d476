"""Fill a checkpoint's last room with the lines that the next steps are most likely to need.

An excerpt is worth the chance that an edit must quote its lines, plus the chance that a call needs
a name that only it shows. The best for their tokens are taken first.
"""

import heapq
from collections.abc import Callable, Iterable, Iterator, Set
from itertools import repeat

from msgspec import Struct, structs

from carryon.checkpoint import ranking
from carryon.checkpoint.copies import LONGEST_NAMING
from carryon.checkpoint.pool import IN_TITLE, Home, Pool
from carryon.checkpoint.sheet import Sheet, tokens_of
from carryon.core.records import Command, File, Finding, Lookup
from carryon.core.text import line_at, names_in, with_parts
from carryon.core.tokens import estimate

LINE_WORTH = 1.5  # of a name's: an edit that fails costs a read and a second try
LEAST_WORTH = 0.00011  # for each token; below it, an excerpt costs more than it is likely to save
TUNED_BUDGET, THRIFT = 50_000, 1.1  # a larger budget says that tokens matter less
MOST_WANTED = 600  # names that may get a line of their own
MOST_LINES, MOST_RUNS = 20, 2  # of output under one record, and the steps that they come from
WIDEST = 120  # characters of a line of output
SLACK = 0.7  # an excerpt is still taken at this share of the best worth: exact order is slow
_LABEL = 4  # tokens for the line that says where an excerpt is from
_TITLE = 20  # tokens of a record's first line, until they are counted
_ZEROS = repeat(0.0)

type Check = Callable[
    [str], Callable[[str], bool]
]  # for a file, whether a line may still be quoted


class Excerpt(Struct, gc=False):
    key: str  # of the record that says what it is
    names: Set[str]
    tokens: int  # 0: the record's own first line shows the names
    worth: float = 0.0  # of its lines, apart from its names
    lines: dict[int, str] | None = None
    home: Home | None = None


def _stretches(pool: Pool, now: int, kept: int) -> list[Excerpt]:
    excerpts = []
    for path, group in ranking.stretch_features(pool, now):
        key, chances = f"file:{path}", ranking.chances("line", group)
        excerpts += [
            Excerpt(key, s.names, s.tokens + _LABEL, LINE_WORTH * chance, s.lines)
            for s, chance in zip(pool.copies[path].stretches(), chances, strict=True)
            if s.step < kept
        ]
    return excerpts


def _file_lines(stretches: Iterable[Excerpt], wanted: Iterable[str]) -> Iterator[Excerpt]:
    """For each wanted name, its line in the first of these stretches that has it."""
    wanted = set(wanted)
    for stretch in stretches:
        if not (found := wanted & stretch.names):
            continue
        wanted -= found
        if stretch.lines and len(stretch.lines) > 1:  # else it is its own line
            for number, line in stretch.lines.items():
                if any(map(line.__contains__, found)) and len(line) < LONGEST_NAMING:
                    names = {name for name in stretch.names if name in line}
                    tokens = estimate(line) + _LABEL + 2
                    yield Excerpt(stretch.key, names, tokens, lines={number: line})
                    found -= names


def _other_lines(pool: Pool, wanted: list[str]) -> Iterator[Excerpt]:
    done = set()
    for text in wanted:
        if home := pool.names[text].home:
            at = home.text.index(text)
            line = home.text if home.origin == IN_TITLE else line_at(home.text, at, WIDEST)
            if (home.key, line) in done:
                continue
            done.add((home.key, line))
            if home.origin == IN_TITLE:
                yield Excerpt(home.key, names_in(line), 0)
            else:
                names, tokens = with_parts(names_in(line)), estimate(line) + _LABEL
                yield Excerpt(home.key, names, tokens, home=structs.replace(home, text=line, at=at))


class _Choice:
    """What is still worth showing, as excerpts are taken."""

    def __init__(self, sheet: Sheet, pool: Pool, now: int) -> None:
        self.sheet = sheet
        shown = with_parts(sheet.names)
        texts = [text for text in pool.names if text not in shown]
        chances = ranking.chances("name", ranking.name_features(pool, now, texts))
        self.chances = dict(zip(texts, chances, strict=True))  # of the names that are out of view
        self.titles = dict.fromkeys(sheet.shown, 0)  # the tokens that a record's title would add

    def rate(self, excerpt: Excerpt) -> float:
        worth = sum(map(self.chances.get, excerpt.names, _ZEROS, strict=False), excerpt.worth)
        title = self.titles.get(excerpt.key, _TITLE)
        # A title usually serves more than one excerpt.
        return worth / (excerpt.tokens + title / 2 if excerpt.tokens else title + 1)

    def take(self, excerpt: Excerpt, least: float, check: Check) -> None:
        sheet, key = self.sheet, excerpt.key
        record = sheet.describer.records.get(key)
        if not isinstance(record, File | Finding | Command | Lookup):
            return
        if key not in self.titles:
            self.titles[key] = tokens_of(sheet.describer.lines(record, 0))
            if self.rate(excerpt) <= least:
                return
        if excerpt.tokens + self.titles[key] > sheet.room:
            return
        if excerpt.lines and isinstance(record, File):
            if not all(map(check(record.path), excerpt.lines.values())):
                return
            sheet.quote_file(key, excerpt.lines, excerpt.tokens)
        elif excerpt.home:
            steps = [*sheet.quoted_steps(key), excerpt.home.step]
            if len(steps) > MOST_LINES or len(set(steps)) > MOST_RUNS:
                return
            sheet.quote(excerpt.home, excerpt.tokens)
        names = excerpt.names if excerpt.tokens else set()
        if self.titles[key]:
            sheet.show(record, 0, sheet.room)
            names, self.titles[key] = names | names_in("\n".join(sheet.shown[key])), 0
        for name in names:
            self.chances.pop(name, None)


def fill(sheet: Sheet, pool: Pool, now: int, kept: int, check: Check, budget: int) -> None:
    """`kept` is the first step that stays in view, whose text needs no excerpt."""
    least = LEAST_WORTH * min(TUNED_BUDGET / max(budget, 1), 2) ** THRIFT
    choice = _Choice(sheet, pool, now)
    wanted = [text for text, chance in choice.chances.items() if chance > least * _LABEL]
    wanted = sorted(wanted, key=choice.chances.__getitem__, reverse=True)[:MOST_WANTED]
    excerpts = _stretches(pool, now, kept)
    rates = list(map(choice.rate, excerpts))
    best = map(excerpts.__getitem__, sorted(range(len(rates)), key=rates.__getitem__)[::-1])
    lines = [*_file_lines(best, wanted), *_other_lines(pool, wanted)]
    excerpts += lines
    rates += map(choice.rate, lines)
    # An excerpt's worth falls as others are taken, so it is rated again when it comes to the top.
    heap = [(-rate, at) for at, rate in enumerate(rates) if rate > least * SLACK]
    heapq.heapify(heap)
    while heap and sheet.room > _TITLE:
        at = heapq.heappop(heap)[1]
        if (rate := choice.rate(excerpts[at])) <= least:
            continue
        if heap and rate < -heap[0][0] * SLACK:
            heapq.heappush(heap, (-rate, at))
        else:
            choice.take(excerpts[at], least, check)
