"""Text for the fold model goes to another party, so a secret scanner's patterns mask it too."""

import re
import time

from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
from detect_secrets.plugins.keyword import QUOTES_REQUIRED_DENYLIST_REGEX_TO_GROUP

from carryon.core.masking import MASK
from carryon.core.masking import mask as mask_known

__all__ = ["MASK", "mask"]

# The scanner's patterns are made for one short line. On a terminal's padding or a long text, some
# backtrack for minutes, and a match holds up every thread. So padding is cut, and repeats are bounded.
_PADDING = re.compile(r"(?<=[ \t]{16})[ \t]+")


def _bounded(pattern: re.Pattern[str]) -> re.Pattern[str]:
    source = re.sub(r"(\\[ws]|\.)\*", r"\1{0,40}", pattern.pattern)
    return re.compile(source.replace("]*", "]{0,1000}"), pattern.flags)


_PATTERNS: list[tuple[re.Pattern[str], int | str]] = [
    *((_bounded(p), group) for p, group in QUOTES_REQUIRED_DENYLIST_REGEX_TO_GROUP.items()),
    # Only the patterns are used: the scanner's plugins would test a key against its service.
    *(
        (pattern, 0)
        for plugin in get_mapping_from_secret_type_to_class().values()
        for pattern in getattr(plugin(), "denylist", ())
    ),
]


def mask(text: str) -> str:
    text = mask_known(_PADDING.sub("", text))
    for pattern, group in _PATTERNS:
        time.sleep(0)  # this runs in the background, and a request must not wait for its turn
        for found in reversed(list(pattern.finditer(text))):
            start, end = found.span(group)
            text = f"{text[:start]}{MASK}{text[end:]}" if end > start else text
    return text
