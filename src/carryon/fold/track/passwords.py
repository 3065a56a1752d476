"""Whether text that was typed on a screen may be a password.

Most tools type at the cursor and don't say into what, so any sign of one counts. A value that is
masked needlessly costs a look-up, since the archive keeps it.
"""

import re
from collections.abc import Iterable

from carryon.core.masking import PASSWORD_WORDS
from carryon.core.records.screen import Event, Page

REACH = 4  # steps after talk of a password in which it may be typed
LONGEST, SHORTEST_STRONG = 128, 8  # characters
_SPOKEN_OF = re.compile(PASSWORD_WORDS)
_AS_GIVEN = rf"(?:{PASSWORD_WORDS})[^\n]{{0,40}}?(?<!\w)%s(?!\w)"
_SIGN_IN = re.compile(r"(?i)\b(?:log|sign)[ _-]?(?:in|on|up)\b|\b(?:o?auth|sso|2fa|mfa)\b")
_PUBLIC_FIELD = re.compile(r"(?i)user|e-?mail|search")
_ADDRESS = re.compile(r"\w++://|[~.]?/|[\w.+@/-]*\.[a-z]{2,5}$")  # or a path, or a file's name
_CLASSES = [re.compile(pattern) for pattern in (r"[a-z]", r"\d", r"[A-Z!#$%^&*?]")]


def is_spoken_of(text: str) -> bool:
    return bool(_SPOKEN_OF.search(text))


def _is_strong(word: str) -> bool:
    return len(word) >= SHORTEST_STRONG and all(each.search(word) for each in _CLASSES)


def is_secret(
    event: Event, code: str, page: Page | None, is_expected: bool, said: Iterable[str]
) -> bool:
    """`code` is how the tool found the field, and `said` the user's messages."""
    is_one_key = event.verb == "pressed" and len(event.text) == 1
    if not (event.text and (event.verb == "typed" or is_one_key)):
        return False
    finders = [line for line in code.split("\n") if event.text in line]
    if is_spoken_of(event.target) or any(
        is_spoken_of(f.rpartition(event.text)[0]) for f in finders
    ):
        return True
    # One call may fill several fields, with a tab between them.
    words = [
        word
        for word in re.split(r"[\t\n]", event.text)
        if 0 < len(word) <= LONGEST and " " not in word and not _ADDRESS.match(word)
    ]
    if not words or _PUBLIC_FIELD.search(event.target):
        return False
    if is_expected or (page and _SIGN_IN.search(f"{page.url.partition('?')[0]} {page.title}")):
        return True
    if any(map(_is_strong, words)):
        return True
    return not is_one_key and any(
        word in text and re.search(_AS_GIVEN % re.escape(word), text)
        for text in said
        for word in words
    )
