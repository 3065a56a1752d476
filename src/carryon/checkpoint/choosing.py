"""Who gets the room that is left: the offers that are worth most for their tokens.

An offer is worth the chance that the agent has to know it, plus the chance that a call needs one of
its names or lines. What the checkpoint already says counts for nothing, so nothing is said twice.
An offer that isn't worth its tokens is left out, even if there is room.
"""

import heapq
from collections.abc import Iterable
from math import fsum

from carryon.checkpoint import ranking
from carryon.checkpoint.sections import Section
from carryon.checkpoint.sheet import LISTS, Offer, Piece, Sheet

# Worths are in needs. Not knowing something costs a wrong turn; lacking code or a name, only a look-up.
WORTHS = {"prose": 1.4, "result": 0.5, "signature": 0.5, "block": 1.0}
NAME_WORTH = 0.25
LEAST_WORTH = 0.00009  # for each token
SHORT, LEAST_SHARE = 3_000, 0.2  # in a shorter checkpoint that worth is lower, down to this share
ATTENTION = 60  # tokens; a separate piece costs its reader more than its length
SLACK = 0.8  # an offer is still taken at this share of the best worth: exact order is slow
REPEAT = 0.3  # with less than this share of new word pairs, a piece only repeats


class _Rates:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet = sheet
        self.taken: dict[tuple[str, int], float] = {}  # the worth of each piece that was chosen
        pool, now = sheet.material.pool, len(sheet.material.steps)
        texts = [text for text in pool.names if text not in sheet.names]
        self._chances = dict(zip(texts, ranking.name_chances(pool, now, texts), strict=True))

    def of(self, piece: Piece, worth: float) -> float:
        sheet, passage = self._sheet, piece.passage
        if (cost := sheet.cost(piece)) <= 0:
            return 0.0
        replaced = self.taken.get((piece.record.key, piece.start), 0.0)
        if replaced:
            worth = max(worth - replaced, 0)
        elif passage.pairs:
            fresh = len(passage.pairs - sheet.pairs) / len(passage.pairs)
            worth *= max(fresh - REPEAT, 0) / (1 - REPEAT)
        names = passage.names or sheet.measured(piece.title).names
        if piece.section is not Section.FILES and piece.label not in LISTS:
            names = set()  # output is not quoted for the sake of a name in it
        wanted = fsum([self._chances.get(name, 0.0) for name in names - sheet.names])
        return (worth + NAME_WORTH * wanted) / (cost + (0 if piece.label in LISTS else ATTENTION))


def _least(sheet: Sheet) -> float:
    """While a checkpoint is very short, its reader has attention to spare."""
    return LEAST_WORTH * min(max(sheet.used / SHORT, LEAST_SHARE), 1)


def choose(sheet: Sheet, offers: Iterable[Offer], code_room: int) -> None:
    """Blocks of code take at most `code_room` tokens."""
    rates, heap = _Rates(sheet), []
    for number, offer in enumerate(offers):
        judged = offer.features.items()
        worth = offer.share * sum(
            WORTHS[model] * ranking.chance(model, own) for model, own in judged
        )
        if (rate := rates.of(offer.piece, worth)) > _least(sheet) * SLACK:
            heap.append((-rate, number, worth, offer.piece))
    heapq.heapify(heap)
    # An offer's worth falls as others are taken, so it is rated again when it comes to the top.
    while heap:
        _, number, worth, piece = heapq.heappop(heap)
        if (rate := rates.of(piece, worth)) <= _least(sheet):
            continue
        if heap and rate < -heap[0][0] * SLACK:
            heapq.heappush(heap, (-rate, number, worth, piece))
            continue
        is_code = piece.section is Section.FILES and piece.label not in LISTS and bool(piece.source)
        if cost := sheet.take(piece, code_room if is_code else None):
            rates.taken[piece.record.key, piece.start] = worth
            code_room -= cost * is_code
