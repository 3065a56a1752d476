"""Full-text search over the archive, by each database's own index.

Both are given the same words: punctuation splits paths and symbols, and scripts that are written
without spaces are split into characters. A search word is then a phrase of such pieces.
"""

import re
import string
from typing import NamedTuple

import sqlalchemy as sa

from carryon.store.projects import Project

MOST_HITS = 2_000
MOST_WORDS, MOST_PIECES = 32, 64  # in a query, and in each of its words
SHORTEST_PREFIX = 4  # characters; a shorter last piece must match whole
LONGEST_QUERY = 2_000  # characters; the rest of one is ignored
_UNSPACED = "\u0e00-\u0eff\u1100-\u11ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff"
_PIECE = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_IS_UNSPACED = re.compile(rf"[{_UNSPACED}]")
_ASCII = str.maketrans(dict.fromkeys(string.punctuation + "".join(map(chr, range(32))), " "))
_ESCAPE = re.compile(r"\\[nrt]|\\u([0-9a-fA-F]{4})")
_IN_CONVERSATION = "archive.conversation = :conversation"
_IN_PROJECT = """archive.conversation IN (
    SELECT id FROM conversations WHERE caller = :who AND workspace = :folder)"""
_SQLITE = """SELECT archive.conversation, step FROM search CROSS JOIN archive ON archive.id = search.rowid
    WHERE search MATCH :query AND {scope} ORDER BY bm25(search, 0, 1), id DESC LIMIT :most"""
# A tsvector keeps no positions past its 16,383rd word, so the text itself confirms a phrase.
_POSTGRESQL = """SELECT conversation, step FROM archive, to_tsquery('simple', :query) AS query
    WHERE {scope} AND search @@ query AND words ~* {which} (:phrases)
    ORDER BY ts_rank(search, query, 1) DESC, id DESC LIMIT :most"""


class Hit(NamedTuple):
    conversation: str
    step: str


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


def _phrases(query: str, loose: bool) -> list[list[str]]:
    each_word = query[:LONGEST_QUERY].split()[:MOST_WORDS]
    phrases = list(filter(None, (words(word).split()[:MOST_PIECES] for word in each_word)))
    return [pair for phrase in phrases for pair in _loosened(phrase)] if loose else phrases


def _is_prefix(phrase: list[str]) -> bool:
    return len(phrase[-1]) >= SHORTEST_PREFIX


def search(connection: sa.Connection, scope: str | Project, query: str, loose: bool) -> list[Hit]:
    """The steps that hold all the words or, if `loose`, any of them. The best first."""
    phrases = _phrases(query, loose)
    if not phrases:
        return []
    values: dict[str, object] = {"most": MOST_HITS}
    values |= scope.bound if isinstance(scope, Project) else {"conversation": scope}
    within = _IN_PROJECT if isinstance(scope, Project) else _IN_CONVERSATION
    if connection.dialect.name == "sqlite":
        terms = ['"' + " ".join(phrase) + '"' + "*" * _is_prefix(phrase) for phrase in phrases]
        match = f"words:({(' OR ' if loose else ' AND ').join(terms)})"
        narrowed = match if isinstance(scope, Project) else f'conversation:"{scope}" AND {match}'
        statement, values["query"] = _SQLITE.format(scope=within), narrowed
    else:
        terms = [" & ".join(phrase) + ":*" * _is_prefix(phrase) for phrase in phrases]
        values["query"] = (" | " if loose else " & ").join(f"({term})" for term in terms)
        values["phrases"] = [" +".join(phrase) for phrase in phrases]
        statement = _POSTGRESQL.format(scope=within, which="ANY" if loose else "ALL")
    return [Hit(*row) for row in connection.execute(sa.text(statement), values)]
