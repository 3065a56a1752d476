"""Files are pointed to. Each may show an outline, and those in hand may show whole blocks."""

from collections.abc import Iterator

from carryon.checkpoint import prose, standing
from carryon.checkpoint.code import Code, stretches, text_of
from carryon.checkpoint.pool import FAR
from carryon.checkpoint.results import own_scripts
from carryon.checkpoint.sections import Section
from carryon.checkpoint.sheet import Offer, Piece, Sheet, measure
from carryon.core.paths import is_absolute
from carryon.core.records import Command, File, Guide, Words
from carryon.core.text import clip, is_scratch, quoted
from carryon.core.tokens import estimate

STALE_SHARE, CHANGED_SHARE, GUIDES_SHARE = 0.1, 0.07, 0.08  # of the room
OLD_GUIDE = 250  # tokens; a longer document that was read for settled work is left to recall
SHORT_GUIDE = 0.05  # of the room; a longer guide is only pointed to

IN_HAND = 12  # files, the most lately read or edited
LAST_EDITS, IN_HAND_STEPS = 900, 12  # tokens for the blocks edited within so many steps
CODE_FOR_AN_EDIT = 400  # tokens, for each recent edit that was made from memory
CHANCE_EDITS = 2  # so few of those are no habit
MOST_OUTLINED, MOST_NAMED = 24, 150  # files
MOST_SCANNED = 60_000  # characters of the user's words in which files are looked for


def _title(sheet: Sheet, file: File) -> str:
    return sheet.describer.lines(file, 0)[0]


def _pointer(sheet: Sheet, file: File) -> Piece:
    return Piece(Section.FILES, file, sheet.measured(""), start=-1, title=_title(sheet, file))


def changed(sheet: Sheet, room: int) -> None:
    """Those that changed after the agent saw them must say so. Then those that it changed."""
    ledger = sheet.material.lineage.ledger
    stale = [file for file in sheet.latest(File) if ledger.holds(file.path, file.step) is False]
    sheet.take_within((_pointer(sheet, file) for file in stale), room * STALE_SHARE)
    files = [file for file in sheet.latest(File) if file.change]
    listed = standing.listed(sheet)
    files = [file for file in files if file not in listed]
    files.sort(key=lambda file: (is_scratch(file.path), -file.changed_at))
    sheet.take_within((_pointer(sheet, file) for file in files[:MOST_NAMED]), room * CHANGED_SHARE)


def _is_current(sheet: Sheet, guide: Guide) -> bool:
    file = sheet.describer.records.get(f"file:{guide.path}")
    return sheet.describer.holds(guide.path, guide.step) is not False and not (
        isinstance(file, File) and file.absent
    )


def guides(sheet: Sheet, room: int) -> None:
    """House rules, the short files that the user pointed to, and other short documents."""
    material, latest = sheet.material, sheet.latest(Words)
    said = "\n".join(words.text for words in (*latest[-1:], *latest[:-1]))  # the task comes first
    named = list(dict.fromkeys(material.paths.named_in(clip(said, MOST_SCANNED))))
    kept = {guide.path: guide for guide in sheet.folded(Guide)[::-1] if _is_current(sheet, guide)}
    # The rules of a project that the agent only looked into don't bind it.
    ours = [
        path
        for path in kept
        if not is_absolute(sheet.describer.path(path)) or not sheet.describer.folder
    ]
    left = room * GUIDES_SHARE
    for path in dict.fromkeys([*(path for path in ours if kept[path].house), *named, *ours]):
        file = sheet.describer.records.get(f"file:{path}")
        if guide := kept.get(path):
            is_old = guide.step < sheet.settled and not guide.house and path not in named
            if is_old and estimate(guide.text) > OLD_GUIDE:
                continue
            title = sheet.describer.lines(guide, 0)[0] + ":"
            left = sheet.take_within(
                prose.pieces(sheet, Section.FILES, guide, guide.text, title), left
            )
        elif isinstance(file, File) and not file.change and file.step < sheet.kept:
            left -= sheet.take(whole(sheet, file), min(left, room * SHORT_GUIDE))
            left -= sheet.take(_pointer(sheet, file), left)


def whole(sheet: Sheet, file: File) -> Piece:
    copy = sheet.material.pool.copies.get(file.path)
    first, lines = next(stretches(copy.lines), (0, [])) if copy else (0, [])
    text = "\n".join(quoted(text_of(lines))) if first == 1 else ""
    passage = sheet.material.pool.remembered(measure, text, False)
    return Piece(Section.FILES, file, passage, -1, title=_title(sheet, file), source=text)


def last_edits(sheet: Sheet) -> None:
    """The blocks that the agent changed last, if it is still at work on that request."""
    if not standing.in_hand(sheet):
        return
    since = max(sheet.spoke_at, sheet.kept - IN_HAND_STEPS)
    files = [
        f for f in sheet.latest(File) if f.change == "edited" and since < f.changed_at < sheet.kept
    ]
    left: float = LAST_EDITS
    last = max((file.changed_at for file in sheet.latest(File)), default=0)
    for file in sorted(files, key=lambda file: -file.changed_at):
        if file.path in sheet.material.pool.copies:
            code = Code(sheet, file, _title(sheet, file))
            left = sheet.take_within(code.edited_since(since, last), left)


def code_room(sheet: Sheet) -> int:
    """Tokens for whole blocks. An agent that reads before it edits needs none."""
    if sheet.material.elsewhere:  # a new reader opens the files anyway
        return 0
    from_memory = sum(gap > FAR for gap in sheet.material.pool.gaps)
    return CODE_FOR_AN_EDIT * max(from_memory - CHANCE_EDITS, 0)


def offers(sheet: Sheet) -> Iterator[Offer]:
    copies = sheet.material.pool.copies
    files = [file for file in sheet.latest(File) if file.change != "deleted"][:MOST_NAMED]
    yield from (Offer(_pointer(sheet, file), {}) for file in files if file.step > sheet.settled)
    known = [
        file
        for file in files
        if file.path in copies and file.step > (sheet.settled if file.change else sheet.in_play)
    ]
    scripts = {path for run in sheet.latest(Command) for path in own_scripts(sheet, run)}
    has_room = code_room(sheet) > 0
    known.sort(key=lambda file: -copies[file.path].touched)
    for later, file in enumerate(known[:MOST_OUTLINED]):
        code = Code(sheet, file, _title(sheet, file))
        yield from code.purpose()
        # Nothing calls into a script that the agent wrote to run once.
        if later == 0 or not (is_scratch(file.path) or file.path in scripts):
            yield from code.outline()
        if later < IN_HAND and has_room and file.step > sheet.in_play:
            yield from code.blocks()
