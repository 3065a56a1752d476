"""What the agent and its sub-agents wrote, offered paragraph by paragraph."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterator
from itertools import chain, pairwise
from math import log, log1p

from carryon.checkpoint.sections import Section
from carryon.checkpoint.sheet import AFTER_PROSE, Offer, Passage, Piece, Sheet, measure
from carryon.core.paragraphs import (
    SHORT_CODE,
    last_sentence,
    leads_on,
    paragraphs,
    without_sketches,
)
from carryon.core.records import ROUTINE_REPEATS, File, Finding, Guide, Lookup, Plan, Record, Words
from carryon.core.text import names_in, quoted
from carryon.core.tokens import estimate
from carryon.core.transcript import voiced

MOST_REPLIES = 40  # that ended a turn; older ones are left to recall
MOST_REPORTS, MOST_SOURCES = 12, 2
GIST, USED_UP = 2, 12  # paragraphs of a report that are still offered after so many steps
MOSTLY_CODE = 0.5  # of a paragraph
LEAST_TOKENS = 11  # fewer say nothing on their own
MOST_TURNS = 12  # past these, one more makes nothing older
USUAL = 4  # remarks that end in a sentence with the same first word
REASONED = 30  # tokens; a longer announcement gives its reason too
DIAGNOSIS = 220  # characters; a longer remark on an error or an edit gives a cause
FILLER = 18  # tokens
ENDING = 4  # characters of a sentence

type Paragraph = tuple[Passage, dict[str, float]]  # with the features that its text alone gives


def _measured(paragraph: str, voice: str, at: int) -> Paragraph:
    passage = measure("\n".join(voiced(voice, paragraph)))
    features = {
        "size": log(passage.tokens),
        "place": log1p(at),
        "code": sum(map(len, paragraph.split("```")[1::2])) / len(paragraph),
        "names": log1p(len(passage.names)),
    }
    return passage, features


def _paragraphs(text: str, voice: str) -> list[Paragraph]:
    return [_measured(paragraph, voice, at) for at, paragraph in enumerate(paragraphs(text))]


def _formulas(sentence: str) -> tuple[str, str]:
    """How it opens and how it ends: an agent announces its calls in a few ways, in any language."""
    return " ".join(sentence.lower().split()[:2]), sentence.rstrip(".:。：… ")[-ENDING:]


def has_code(piece: Piece) -> bool:
    """More of it than a command or two."""
    return sum(map(len, piece.passage.text.split("```")[1::2])) > SHORT_CODE


def _pieces(
    sheet: Sheet, section: Section, record: Record, text: str, title: str = ""
) -> Iterator[tuple[Piece, dict[str, float]]]:
    voice = "data" if isinstance(record, Lookup | File | Guide) else "agent"
    for at, (passage, features) in enumerate(
        sheet.material.pool.remembered(_paragraphs, text, voice)
    ):
        label = "" if title else f"#{record.step} "
        label = f"{label}…{'\n' if title else ' '}" if at else label
        yield Piece(section, record, passage, at, at + 1, label, title), features


def pieces(
    sheet: Sheet, section: Section, record: Record, text: str, title: str = ""
) -> list[Piece]:
    return [piece for piece, _ in _pieces(sheet, section, record, text, title)]


def plan_title(plan: Plan) -> str:
    return f"#{plan.step} {'approved by the user' if plan.approved else 'proposed, NOT approved'}:"


def reports_in_hand(sheet: Sheet) -> list[Lookup]:
    """Sub-agents' reports since the agent last planned or replied, which say what came of the others."""
    replies = [finding.step for finding in sheet.latest(Finding) if finding.closing]
    since = max([*replies[1:2], *(plan.step for plan in sheet.latest(Plan))], default=0)
    return [each for each in sheet.folded(Lookup) if each.topic == "report" and each.step > since]


def _remarks(sheet: Sheet) -> list[Finding]:
    """Those between calls, but for any that the work has left behind."""
    findings = sheet.folded(Finding)
    replied_at = max((finding.step for finding in findings if finding.closing), default=0)

    def is_outdated(remark: Finding) -> bool:
        files = (sheet.describer.records.get(f"file:{path}") for path, _ in remark.about)
        changes = {f.change for f in files if isinstance(f, File) and f.changed_at > remark.step}
        # A finished turn's reply says what came of the errors and the small edits on its way.
        is_passing = (remark.after_failure or remark.edits) and len(remark.claim) < DIAGNOSIS
        return remark.step < replied_at and (is_passing or "wrote" in changes)

    return [each for each in findings if not each.closing and not is_outdated(each)]


def _is_filler(remark: Finding, body: str, last: str) -> bool:
    """A few plain words before an announcement, such as "Now I understand the code"."""
    is_plain = not (names_in(body) or "`" in body or any(map(str.isdigit, body)))
    return bool(last) and is_plain and estimate(body) < FILLER and not remark.after_failure


def _texts(sheet: Sheet) -> Iterator[tuple[Section, Record, str, str, dict[str, float]]]:
    findings, remembered = sheet.folded(Finding), sheet.material.pool.remembered
    for reply in [finding for finding in findings if finding.closing][:MOST_REPLIES]:
        text = (
            reply.claim if reply.key in sheet.pieces else remembered(without_sketches, reply.claim)
        )
        yield Section.TALK, reply, text, "", {"reply": 1}
    last_reply = max((finding.step for finding in findings if finding.closing), default=0)
    for remark in _remarks(sheet):
        body, last = sheet.material.pool.remembered(last_sentence, remark.claim)
        if not _is_filler(remark, body, last):
            features = {"after a failure": remark.after_failure, "repeats": remark.repeats}
            features["turn over"] = remark.step < last_reply
            yield Section.FOUND, remark, body, "", features
    for plan in sheet.folded(Plan):
        if plan.approved and plan.key not in sheet.pieces and plan.step > sheet.settled:
            yield Section.PLAN, plan, without_sketches(plan.text), plan_title(plan), {"reply": 1}
    for report in reports_in_hand(sheet)[:MOST_REPORTS]:
        title = sheet.describer.lines(report, 0)[0]
        yield Section.FOUND, report, report.quote, title, {"report": 1}


def _last_sentences(sheet: Sheet) -> Iterator[tuple[Piece, dict[str, float]]]:
    """A remark's last sentence mostly announces the call, so it is judged apart from the rest."""
    remembered = sheet.material.pool.remembered
    cuts = [remembered(last_sentence, f.claim) for f in sheet.folded(Finding) if not f.closing]
    uses = Counter(formula for _, last in cuts for formula in _formulas(last))
    announcing = {last.split()[0] for _, last in cuts if leads_on(last)}
    openers = {words.step + 1 for words in sheet.latest(Words)}  # nothing has been found yet
    first_words = Counter(word for _, last in cuts for word in last.split()[:1])
    for remark in _remarks(sheet):
        body, last = remembered(last_sentence, remark.claim)
        if not last or leads_on(last) or remark.key in sheet.pieces:
            continue
        at = len(remembered(_paragraphs, body, "agent"))
        passage, features = remembered(_measured, last, "agent", 0)
        is_usual = first_words[last.split()[0]] >= USUAL or last.split()[0] in announcing
        if (is_usual or remark.step in openers) and passage.tokens < REASONED:
            continue
        label = f"#{remark.step} … " if at else f"#{remark.step} "
        usual = log(max(map(uses.__getitem__, _formulas(last))))
        opening = log(first_words[last.split()[0]])
        own = {
            "last sentence": 1,
            "usual": usual,
            "usual opening": opening,
            "repeats": remark.repeats,
        }
        yield Piece(Section.FOUND, remark, passage, at, at + 1, label), features | own


def _stands_last(sheet: Sheet, record: Record) -> bool:
    return any(p.section is Section.STANDING for p in sheet.pieces.get(record.key, {}).values())


def _superseded(sheet: Sheet) -> set[int]:
    """The replies of a discussion that has ended in a plan or in finished work, but for its last.

    They hold the designs that were dropped. The plan, or the report of the work, says what was kept.
    """
    findings = sheet.latest(Finding)[::-1]
    plans = [plan.step for plan in sheet.latest(Plan) if plan.approved]
    changes = sorted(
        {*(f.step for f in findings if f.edits), *(f.changed_at for f in sheet.latest(File))}
    )
    superseded: set[int] = set()
    talk: list[int] = []
    for before, step in pairwise([0, *(finding.step for finding in findings if finding.closing)]):
        if bisect(changes, before) < bisect(changes, step):
            superseded.update(talk[:-1])
            talk = []
        else:
            talk.append(step)
    return superseded.union([step for step in talk if step < max(plans, default=0)][:-1])


def offers(sheet: Sheet) -> Iterator[Offer]:
    # What pushes a finding out is later findings, and not steps of routine work.
    said = sorted(each.step for each in sheet.latest(Finding) if each.repeats <= ROUTINE_REPEATS)
    turns = sorted(words.step for words in sheet.latest(Words))
    superseded = _superseded(sheet)
    whole = (
        (piece, features | own)
        for section, record, text, title, own in _texts(sheet)
        if not _stands_last(sheet, record)
        for piece, features in _pieces(sheet, section, record, text, title)
    )
    for piece, features in chain(whole, _last_sentences(sheet)):
        # Code in an old reply was a sketch, and the files have what came of it.
        if (
            features["code"] > MOSTLY_CODE and has_code(piece)
        ) or piece.passage.tokens < LEAST_TOKENS:
            continue
        step = piece.record.step
        if step in sheet.overturned or step in superseded:
            continue
        if step < sheet.settled and piece.start > 0 and "last sentence" not in features:
            continue
        if "report" in features and piece.start >= GIST and sheet.kept - step > USED_UP:
            continue
        ages = {
            "later findings": log1p(len(said) - bisect(said, step)),
            "turns": log1p(min(len(turns) - bisect(turns, step), MOST_TURNS)),
        }
        yield Offer(piece, {"prose": features | ages}, sheet.share_of(piece.record))


def qualify(sheet: Sheet) -> None:
    """Say of each finding that is shown whether it is stale, and of the latest what they rest on."""
    shown = [finding for finding in sheet.latest(Finding) if finding.key in sheet.pieces]
    for finding in shown:
        if sheet.material.checked and (stale := sheet.describer.staleness(finding)):
            section = next(iter(sheet.pieces[finding.key].values())).section
            sheet.add(section, [f"(#{finding.step} is {stale})"], finding.step - AFTER_PROSE)
    pieces = (piece for each in sheet.pieces.values() for piece in each.values())
    text = "\n".join(piece.passage.text for piece in pieces)
    sourced = [finding for finding in shown if finding.quote and finding.quote not in text]
    for finding in [each for each in sourced if each.step > sheet.in_play][:MOST_SOURCES]:
        is_file = f"file:{finding.source}" in sheet.describer.records
        if is_file or sheet.material.as_result:
            where = sheet.describer.path(finding.source)
            source = f"#{finding.step} Source: {where} (#{finding.source_step})"
            sheet.add(Section.FOUND, [source, *quoted(finding.quote)], finding.step - AFTER_PROSE)
