"""The values in a model's sentence, which code can look for in what the model was shown."""

import re

from carryon.core.text import names_in

_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
# It may have a unit, but is no step's number, and no part of a name or a hash.
_WHOLE_NUMBER = re.compile(r"(?<![#\w.])(?<!\w-)(\d++(?:[.,]\d++)*+)(?=[a-z]{0,3}\b)", re.ASCII)
_QUOTATION = re.compile(r'`([^`\n]+)`|["“「]([^"”」\n]+)["”」]')


def quotations_in(text: str) -> set[str]:
    return {"".join(groups) for groups in _QUOTATION.findall(text)}


def values_in(text: str) -> set[str]:
    return names_in(text).union(_WHOLE_NUMBER.findall(text))


def occurs(value: str, text: str) -> bool:
    """A number must stand whole, since 2 is also a part of 12 and of 0.2. It may be spelled 2.0."""
    if not _NUMBER.fullmatch(value):
        return value in text
    number = re.escape(value)
    whole = rf"{number}(?<!\d{number})(?<!\d\.{number})(?:\.0+)?(?!\.?\d)"
    return re.search(whole, text) is not None
