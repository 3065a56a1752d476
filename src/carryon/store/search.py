"""Full-text search over the archive, by each database's own index.

Both are given the same words: punctuation splits paths and symbols, and scripts that are written
without spaces are split into characters. A search word is then a phrase of such pieces.
"""

import re
import string

import sqlalchemy as sa

MOST_HITS = 2_000
LONGEST_QUERY = 2_000  # characters; the rest of one is ignored
_UNSPACED = "\u0e00-\u0eff\u1100-\u11ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_PIECE = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_IS_UNSPACED = re.compile(rf"[{_UNSPACED}]")
_ASCII = str.maketrans(dict.fromkeys(string.punctuation + "".join(map(chr, range(32))), " "))
_ESCAPE = re.compile(r"\\[nrt]|\\u([0-9a-fA-F]{4})")
_SQLITE = sa.text(
    """SELECT step FROM archive JOIN (
         SELECT rowid, bm25(search, 0, 1) AS score FROM search WHERE search MATCH :query
         ORDER BY score, rowid DESC LIMIT :most
       ) AS hit ON archive.id = hit.rowid ORDER BY score, id DESC"""
)
# A tsvector keeps no positions past its 16,383rd word, so the text itself confirms a phrase.
_POSTGRESQL = """SELECT step FROM archive, to_tsquery('simple', :query) AS query
    WHERE conversation = :conversation AND search @@ query AND words ~* {} (:phrases)
    ORDER BY ts_rank(search, query, 1) DESC, id DESC LIMIT :most"""


def words(text: str) -> str:
    return text.translate(_ASCII) if text.isascii() else " ".join(_PIECE.findall(text))


def _unescaped(found: re.Match[str]) -> str:
    return chr(int(found[1], 16)) if found[1] else " "


def indexed(text: str) -> str:
    """A step's words. Some clients wrap output in JSON, where `\\nport` holds the word "port"."""
    escaped = [run for run in text.split() if "\\" in run] if "\\" in text else []
    return words(" ".join([text, _ESCAPE.sub(_unescaped, " ".join(escaped))]))


def _loosened(phrase: list[str]) -> list[list[str]]:
    """Pairs of characters, since a run of them may hold several words, or a word and its ending."""
    if len(phrase) > 2 and any(map(_IS_UNSPACED.match, phrase)):
        return [phrase[at : at + 2] for at in range(len(phrase) - 1)]
    return [phrase]


def search(connection: sa.Connection, conversation: str, query: str, loose: bool) -> list[str]:
    """Hashes of the steps that hold all the words or, if `loose`, any of them. The best first."""
    phrases = [
        pieces
        for word in query[:LONGEST_QUERY].split()[:32]
        if (pieces := words(word).split()[:64])
    ]
    if loose:
        phrases = [pair for phrase in phrases for pair in _loosened(phrase)]
    if not phrases:
        return []
    if connection.dialect.name == "sqlite":
        terms = ['"' + " ".join(phrase) + '"' + "*" * (len(phrase[-1]) > 3) for phrase in phrases]
        query = f'conversation:"{conversation}" AND words:({(" OR " if loose else " AND ").join(terms)})'
        return list(connection.scalars(_SQLITE, {"query": query, "most": MOST_HITS}))
    terms = [" & ".join(phrase) + ":*" * (len(phrase[-1]) > 3) for phrase in phrases]
    query = (" | " if loose else " & ").join(f"({term})" for term in terms)
    values = {"query": query, "most": MOST_HITS, "conversation": conversation}
    values["phrases"] = [" +".join(phrase) for phrase in phrases]
    return list(connection.scalars(sa.text(_POSTGRESQL.format("ANY" if loose else "ALL")), values))
