"""What the fold model returns. The shapes are flat, so that small models can fill them.

Each call's schema offers only the steps, ids and quotations that it may use, and bounds each length.
A server that enforces schemas then keeps a small model on track. Nothing more is validated here,
since one bad item must not cost the others.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from operator import or_
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field, create_model

from carryon.core.records import USERS, Topic


class Candidate(BaseModel):
    kind: Topic
    subject: str
    steps: list[int]
    updates: str = Field("", description="The id of the record that it changes, if any.")
    ready: bool = True


class Candidates(BaseModel):
    candidates: list[Candidate]


class Edit(BaseModel):
    steps: list[int]
    quote: str
    kind: Topic
    text: str
    path: str = ""
    action: Literal["add", "update", "close"] = "add"
    id: str = Field("", description="The record to update or close.")


class Edits(BaseModel):
    edits: list[Edit]


def _hinted(item: type[BaseModel], hints: Mapping[str, Any], variant: str = "") -> Any:
    def hint(schema: dict[str, Any]) -> None:
        for name, field in schema["properties"].items():
            field.update(hints.get(name, {}))

    return type(
        variant.title() + item.__name__, (item,), {"model_config": {"json_schema_extra": hint}}
    )


def _hints(steps: Iterable[int], ids: Iterable[str]) -> dict[str, Any]:
    known, numbers = {"enum": ["", *ids]}, {"type": "integer", "enum": sorted(steps)}
    lengths = {"subject": 100, "quote": 160, "text": 400, "path": 200}
    bounded = {name: {"maxLength": length} for name, length in lengths.items()}
    return bounded | {
        "steps": {"minItems": 1, "maxItems": 4, "items": numbers},
        "updates": known,
        "id": known,
    }


def _listing[Shape: BaseModel](shape: type[Shape], item: Any, most: int) -> type[Shape]:
    field: Any = dict.fromkeys(
        shape.model_fields, (list[item], Field(json_schema_extra={"maxItems": most}))
    )
    return create_model(shape.__name__, __base__=shape, **field)


def candidates_shape(most: int, steps: Iterable[int], ids: Iterable[str]) -> type[Candidates]:
    return _listing(Candidates, _hinted(Candidate, _hints(steps, ids)), most)


def edits_shape(
    most: int, steps: Iterable[int], ids: Iterable[str], quotes: Mapping[str, Sequence[str]]
) -> type[Edits]:
    """`quotes` holds the lines to choose from, under "user" and "other", or is empty."""
    hints = _hints(steps, ids)
    kinds = {
        "user": get_args(Topic),
        "other": [kind for kind in get_args(Topic) if kind not in USERS],
    }
    items = [
        _hinted(
            Edit,
            hints | {"quote": {"enum": list(lines)}, "kind": {"enum": list(kinds[voice])}},
            voice,
        )
        for voice, lines in quotes.items()
        if lines
    ]
    return _listing(Edits, reduce(or_, items) if items else _hinted(Edit, hints), most)
