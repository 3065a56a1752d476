"""BrowseComp-Plus, from the user's own copy of its questions and corpus."""

import asyncio
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import msgspec
import platformdirs
from inspect_ai import Task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import model_graded_qa
from inspect_ai.solver import Generate, Solver, TaskState, solver
from inspect_ai.tool import ToolDef
from msgspec import Struct

from carryon.core.messages import digest
from carryon.core.text import clip_tokens
from carryon.errors import SettingsError
from carryon.evaluate import trial
from carryon.evaluate.seeded import take_turn

NAME = "browsecomp-plus"
HITS, HIT_TOKENS, DOCUMENT_TOKENS = 5, 512, 8_000
ASK = (
    "Answer this question by searching the corpus, as often as you need. End your reply with a "
    "line `Exact Answer: ...`.\n\n"
)
GRADE = (
    "Judge only whether the submission's final answer means the same as the criterion. Don't solve "
    "the question yourself. No final answer, or several, is incorrect. Give your reason, then end "
    "with 'GRADE: C' for correct or 'GRADE: I' for incorrect."
)


class Question(Struct):
    query_id: str | int
    query: str
    answer: str


class Document(Struct):
    docid: str | int
    text: str


def _rows[T](path: Path, shape: type[T]) -> Iterator[T]:
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    yield msgspec.json.decode(line, type=shape)
            except (msgspec.DecodeError, UnicodeDecodeError) as error:
                raise SettingsError(f"{path}, line {number}: {error}") from None


class Corpus:
    """BM25 by SQLite. The index is built once for each version of the file, in the user's cache."""

    def __init__(self, path: Path) -> None:
        seen = path.stat()
        key = digest(str(path.resolve()), str(seen.st_size), str(seen.st_mtime_ns)).hex()
        cache = platformdirs.user_cache_path("carryon", appauthor=False, ensure_exists=True)
        self._index = cache / f"{key}.db"
        if not self._index.exists():
            self._build(path)

    def _build(self, path: Path) -> None:
        (draft := self._index.with_suffix(".part")).unlink(missing_ok=True)
        with closing(sqlite3.connect(draft)) as db, db:
            db.execute("CREATE TABLE docs (docid TEXT PRIMARY KEY, text TEXT)")
            db.execute("CREATE VIRTUAL TABLE words USING fts5(text, content=docs, tokenize=porter)")
            rows = ((str(row.docid), row.text) for row in _rows(path, Document))
            db.executemany("INSERT OR IGNORE INTO docs VALUES (?, ?)", rows)
            db.execute("INSERT INTO words (words) VALUES ('rebuild')")
        draft.replace(self._index)

    def _select(self, statement: str, value: str) -> list[tuple[str, str]]:
        with closing(sqlite3.connect(self._index)) as db:
            return db.execute(statement, [value]).fetchall()

    def tools(self) -> list[ToolDef]:
        async def search(query: str) -> str:
            words = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", query)[:64]) or '""'
            best = f"SELECT rowid, rank FROM words WHERE words MATCH ? ORDER BY rank LIMIT {HITS}"
            joined = f"SELECT docid, text FROM ({best}) h JOIN docs ON docs.rowid = h.rowid ORDER BY rank"
            hits = await asyncio.to_thread(self._select, joined, words)
            shown = (f"docid {id}:\n{clip_tokens(text, HIT_TOKENS)}" for id, text in hits)
            return "\n\n".join(shown) or "Nothing matches."

        async def get_document(docid: str) -> str:
            found = self._select("SELECT docid, text FROM docs WHERE docid = ?", docid)
            return clip_tokens(found[0][1], DOCUMENT_TOKENS) if found else "Error: no such docid"

        return [
            ToolDef(search, None, "Search the corpus.", {"query": "Words."}, max_output=0),
            ToolDef(get_document, None, "Read a document.", {"docid": "Its id."}, max_output=0),
        ]


@solver
def researcher(corpus: str, calls: int) -> Solver:
    tools = Corpus(Path(corpus)).tools()

    async def solve(state: TaskState, generate: Generate) -> TaskState:
        state.tools = [tool.as_tool() for tool in (*tools, *trial.current.get().equip())]
        state.user_prompt.text = ASK + state.user_prompt.text
        await take_turn(state, generate, calls)
        return state

    return solve


def browsecomp_plus(
    questions: str, corpus: str, grader: str | None = None, calls: int = 100
) -> Task:
    """Both files are JSON Lines. With no `grader`, the agent's model grades."""
    rows = _rows(Path(questions), Question)
    dataset = [Sample(row.query, target=row.answer, id=row.query_id) for row in rows]
    graded = model_graded_qa(instructions=GRADE, model=grader)
    return Task(dataset, solver=researcher(corpus, calls), scorer=graded, name=NAME)
