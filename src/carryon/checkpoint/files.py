"""Files are pointed to. Each may show an outline, and those in hand may show whole blocks."""

import re
from collections.abc import Iterator

from carryon.checkpoint import prose
from carryon.checkpoint.code import Code, stretches, text_of
from carryon.checkpoint.pool import FAR
from carryon.checkpoint.results import own_scripts
from carryon.checkpoint.sections import Section
from carryon.checkpoint.sheet import Offer, Piece, Sheet
from carryon.core.records import Command, File, Words
from carryon.core.text import clip, is_scratch

STALE_SHARE, CHANGED_SHARE, GUIDES_SHARE = 0.1, 0.07, 0.08  # of the room
SHORT_GUIDE = 0.05  # of the room; a longer guide is only pointed to

IN_HAND = 12  # files, the most lately read or edited
LAST_EDIT = 400  # tokens
CODE_FOR_AN_EDIT = 400  # tokens, for each recent edit that was made from memory
CHANCE_EDITS = 2  # so few of those are no habit
MOST_OUTLINED, MOST_NAMED = 24, 150  # files
MOST_SCANNED = 60_000  # characters of the user's words in which files are looked for
_DOCUMENTS = (".md", ".txt", ".rst")
_HOUSE_RULES = re.compile(
    r"(?:^|/)(?:AGENTS|CLAUDE|GEMINI|CONTRIBUTING|CONVENTIONS|STYLE\w*)\.\w+$"
)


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
    files.sort(key=lambda file: (is_scratch(file.path), -file.changed_at))
    sheet.take_within((_pointer(sheet, file) for file in files[:MOST_NAMED]), room * CHANGED_SHARE)


def _text_of(sheet: Sheet, file: File) -> list[Piece]:
    """A document as the agent read it, if it read from the start. Its rules outlast any doubt."""
    copy = sheet.material.pool.copies.get(file.path)
    if not copy:
        return []
    is_document = file.path.endswith(_DOCUMENTS) and not sheet.material.checked
    first, lines = next(stretches(copy.remembered if is_document else copy.lines), (0, []))
    title = _title(sheet, file)
    if is_document and not copy.lines:
        title += "\nWhen last seen, it said:"
    return prose.pieces(sheet, Section.FILES, file, text_of(lines), title) if first == 1 else []


def guides(sheet: Sheet, room: int) -> None:
    """The house rules that the agent read, and if short, the user's files and other documents."""
    material, latest = sheet.material, sheet.latest(Words)
    said = "\n".join(words.text for words in (*latest[-1:], *latest[:-1]))  # the task comes first
    files = {file.path: file for file in sheet.folded(File) if not file.change}
    named = material.paths.named_in(clip(said, MOST_SCANNED))
    left = room * GUIDES_SHARE
    documents = [path for path in reversed(files) if path.endswith(_DOCUMENTS)]
    for path in dict.fromkeys([*filter(_HOUSE_RULES.search, files), *named, *documents]):
        if path not in files:
            continue
        file = files[path]
        pieces = _text_of(sheet, file)
        is_short = sum(piece.passage.tokens for piece in pieces) <= room * SHORT_GUIDE
        if pieces and (is_short or _HOUSE_RULES.search(path)):
            left = sheet.take_within(pieces, left)
        elif path in named:
            left -= sheet.take(_pointer(sheet, file), left)


def last_edit(sheet: Sheet) -> None:
    """The blocks that the agent changed last, if it is still at work on that request."""
    asked_at = max((words.step for words in sheet.latest(Words)[:1] if words.is_open), default=None)
    edited = [
        file
        for file in sheet.latest(File)
        if file.change == "edited" and file.changed_at < sheet.kept
    ]
    file = max(edited, key=lambda file: file.changed_at, default=None)
    if file and asked_at and file.changed_at > asked_at and file.path in sheet.material.pool.copies:
        sheet.take_within(
            Code(sheet, file, _title(sheet, file)).edited_at(file.changed_at), LAST_EDIT
        )


def code_room(sheet: Sheet) -> int:
    """Tokens for whole blocks. An agent that reads before it edits needs none."""
    if sheet.material.elsewhere:  # a new reader opens the files anyway
        return 0
    from_memory = sum(gap > FAR for gap in sheet.material.pool.gaps)
    return CODE_FOR_AN_EDIT * max(from_memory - CHANCE_EDITS, 0)


def offers(sheet: Sheet) -> Iterator[Offer]:
    copies = sheet.material.pool.copies
    files = [file for file in sheet.latest(File) if file.change != "deleted"][:MOST_NAMED]
    yield from (Offer(_pointer(sheet, file), {}) for file in files)
    known = [file for file in files if file.path in copies]
    scripts = {path for run in sheet.latest(Command) for path in own_scripts(sheet, run)}
    has_room = code_room(sheet) > 0
    known.sort(key=lambda file: -copies[file.path].touched)
    for later, file in enumerate(known[:MOST_OUTLINED]):
        code = Code(sheet, file, _title(sheet, file))
        yield from code.purpose()
        # Nothing calls into a script that the agent wrote to run once.
        if later == 0 or not (is_scratch(file.path) or file.path in scripts):
            yield from code.outline()
        if later < IN_HAND and has_room:
            yield from code.blocks()
