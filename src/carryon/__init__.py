"""CarryOn keeps a long-running agent's context small without losing what it has established."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from carryon.errors import CarryOnError

if TYPE_CHECKING:
    from carryon.context import Context, Folded
    from carryon.core.identity import Client
    from carryon.recall import Recalled, recall_tool
    from carryon.runtime.remembering import remember_tool

__all__ = [
    "CarryOnError",
    "Client",
    "Context",
    "Folded",
    "Recalled",
    "recall_tool",
    "remember_tool",
]
_HOMES = {
    "Context": "context",
    "Folded": "context",
    "Recalled": "recall",
    "recall_tool": "recall",
    "remember_tool": "runtime.remembering",
    "Client": "core.identity",
}


def __getattr__(name: str) -> Any:
    # Imported at first use, so that `carryon --help` doesn't wait for the database library.
    if name not in _HOMES:
        raise AttributeError(f"module 'carryon' has no attribute {name!r}")
    return getattr(import_module(f"carryon.{_HOMES[name]}"), name)
