"""The records as a fold would leave them. The conversation's own are never changed."""

from typing import Any

from msgspec import structs

from carryon.core.messages import digest
from carryon.core.records import Record, Records

LATEST_SOURCES = 3  # steps that a record cites, besides its first


def key_of(kind: str, *subject: str) -> str:
    return f"{kind}:{digest(*subject).hex()[:12]}"


class Draft:
    def __init__(self, records: Records) -> None:
        self.records = records.copy()
        self.candidates: dict[str, Record] = {}  # those that this fold has added or changed

    def put(self, record: Record) -> None:
        if old := self.records.get(record.key):
            steps = sorted({*old.steps, *record.steps})
            first = steps[:-LATEST_SOURCES][:1]
            record = structs.replace(record, steps=(*first, *steps[-LATEST_SOURCES:]))
        self.records.put(record)
        self.candidates[record.key] = record

    def get[R: Record](self, key: str, kind: type[R]) -> R | None:
        record = self.records.get(key)
        return record if isinstance(record, kind) else None

    def amend(self, key: str, **changes: Any) -> None:
        self.put(structs.replace(self.records[key], **changes))
