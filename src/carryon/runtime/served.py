"""What a caller is told about a view, and about a fold."""

from typing import Any

from msgspec import Struct


class Served(Struct, frozen=True):
    view: Any
    changed: bool = False  # whether it differs from the history
    folded: bool = False  # by this call
    conversation: str = ""  # empty before the first reply
    caller: str = ""
    full_tokens: int = 0  # estimates of the whole request, without CarryOn and with it
    view_tokens: int = 0
    step: int = 0  # the number of the history's newest step


class Folded(Struct, frozen=True):
    """What `on_fold` is told."""

    conversation: str
    checkpoint: str  # its id
    step: int  # the newest step that the fold saw
    tokens_before: int
    tokens_after: int
    changed: int  # records
    text: str
