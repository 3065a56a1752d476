"""Keeps the documents that may lay down rules. What a rule says can't be told in every language,
so they are known by their names and their length, and kept as they were read."""

import re

from carryon.checkpoint.code import stretches, text_of
from carryon.core.masking import mask
from carryon.core.records import File, Guide
from carryon.fold.track.tracking import Tracking

SHORT, LONGEST = 1_500, 8_000  # characters of any document, and of the house rules that are kept
_DOCUMENTS = (".md", ".txt", ".rst")
_HOUSE_RULES = re.compile(
    r"(?:^|/)(?:AGENTS|CLAUDE|GEMINI|CONTRIBUTING|CONVENTIONS|STYLE\w*)\.\w+$"
)


def keep(tracking: Tracking) -> None:
    files = [record for record in tracking.draft.candidates.values() if isinstance(record, File)]
    for file in files:
        copy, is_house = tracking.pool.copies.get(file.path), bool(_HOUSE_RULES.search(file.path))
        if file.change or not copy or not (is_house or file.path.endswith(_DOCUMENTS)):
            continue
        first, lines = next(stretches(copy.remembered), (0, []))
        text = text_of(lines)
        if first == 1 and (is_house or len(text) <= SHORT):
            whole_lines = text if len(text) <= LONGEST else text[:LONGEST].rpartition("\n")[0]
            guide = Guide(
                key=f"guide:{file.path}", steps=(lines[0].step,), path=file.path,
                text=mask(whole_lines), house=is_house,
            )  # fmt: skip
            tracking.draft.put(guide)
