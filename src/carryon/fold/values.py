"""The values in a model's sentence, which code can look for in what the model was shown."""

import re

from carryon.core.text import has_whole, names_in

_NUMBER = r"\d+(?:[.,]\d+)*"
_NUMBERS = re.compile(rf"(?a:(?<![#\w.])){_NUMBER}")
_QUOTATION = re.compile(r'`([^`\n]+)`|["“「]([^"”」\n]+)["”」]')


def quotations_in(text: str) -> set[str]:
    return {"".join(groups) for groups in _QUOTATION.findall(text)}


def values_in(text: str) -> set[str]:
    """Its names and numbers, but for those of steps."""
    return names_in(text).union(_NUMBERS.findall(text))


def occurs(value: str, text: str) -> bool:
    """A number must stand whole, since 2 is also a part of 12 and of 0.2."""
    return has_whole(text, value, ".") if re.fullmatch(_NUMBER, value) else value in text
