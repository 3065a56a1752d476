"""What an image, a document or a recording counts as, by its kind and size.

Vendors differ, so these are near the dearest usual rate. Reported usage corrects the rest.
"""

import math
import re
from base64 import b64decode
from io import BytesIO

from carryon.core.tokens import estimate

ATTACHMENT_KEYS = ("data", "url", "image_url", "file_data", "result")  # in any wire format
UNSEEN = 1_600  # tokens, for what is given by a URL or an id, or can't be read
PIXELS_A_TOKEN = 750
LONGEST_EDGE = 2_576  # pixels; the provider scales a larger image down
LEAST_IMAGE, MOST_IMAGE = 85, 4_800  # tokens
HEADER = 400_000  # characters of base64; a photo's size stands behind its thumbnail and profile
PAGE = 2_300  # tokens, since a PDF's page is sent both as text and as a picture
BYTES_A_PAGE = 50_000  # where the pages can't be counted
AUDIO_SECOND, VIDEO_SECOND = 32, 300  # tokens
AUDIO_RATE, VIDEO_RATE = 16_000, 250_000  # bytes a second, once compressed
_WAV_RATE = slice(28, 32)  # where a WAV file's header gives its bytes a second
_PDF_PAGE = re.compile(rb"/Type\s*/Page\b")


def tokens(kind: str, mime: str, data: str) -> int:
    """`data` is base64, or a URL or file id where `mime` is empty."""
    content = _decoded(data[:HEADER] if kind == "image" else data) if mime else b""
    if not content:
        return UNSEEN
    if kind == "image":
        return _image(content)
    if mime.startswith("audio/"):
        return _audio(content)
    if mime.startswith("video/"):
        return math.ceil(len(content) / VIDEO_RATE * VIDEO_SECOND)
    if mime.startswith("text/") or mime.endswith(("json", "xml")):
        return estimate(content.decode(errors="replace"))
    pages = len(_PDF_PAGE.findall(content)) or math.ceil(len(content) / BYTES_A_PAGE)
    return pages * PAGE


def _decoded(data: str) -> bytes:
    try:
        return b64decode(data)
    except ValueError:
        return b""


def _image(content: bytes) -> int:
    import imagesize  # type: ignore[import-untyped]

    # Always a stream: given a string or bytes, it would open them as a path or a URL.
    width, height = imagesize.get(BytesIO(content))
    if min(width, height) <= 0:
        return UNSEEN
    shrink = min(LONGEST_EDGE / max(width, height), 1)
    counted = round(width * height * shrink**2 / PIXELS_A_TOKEN)
    return min(max(counted, LEAST_IMAGE), MOST_IMAGE)


def _audio(content: bytes) -> int:
    stated = int.from_bytes(content[_WAV_RATE], "little") if content.startswith(b"RIFF") else 0
    return math.ceil(len(content) / (stated or AUDIO_RATE) * AUDIO_SECOND)
