"""The errors that CarryOn raises. Each message names the cause, and is fit to show to a user."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec


class CarryOnError(Exception):
    """The base of every error that CarryOn raises on purpose."""


class HistoryError(CarryOnError, ValueError):
    """The caller passed something that is not a message list or a request."""


class SettingsError(CarryOnError, ValueError):
    """A setting has a wrong name or value."""


class LogError(CarryOnError):
    """A log can't be read."""


class StoreError(CarryOnError):
    """The store can't be opened, read or written."""


class DamageError(StoreError):
    """Something that the store holds can't be read any more."""


class ConversationError(CarryOnError, LookupError):
    """No single conversation, step or pin matches what the caller named."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the imports of an optional part, so that a missing library names what to install."""
    try:
        yield
    except ImportError as error:
        raise CarryOnError(
            f"{error}. This needs the `{extra}` extra: in CarryOn's folder, run pip install '.[{extra}]'"
        ) from None


def require_python_314(feature: str, library: str) -> None:
    """On a later Python the extras leave this library out, so installing one again wouldn't help."""
    if sys.version_info[:2] != (3, 14) and not find_spec(library.lower()):
        raise CarryOnError(
            f"{feature} needs Python 3.14, since {library} has no release for a later one"
        )
