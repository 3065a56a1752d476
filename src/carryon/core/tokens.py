"""Token estimates that need no vocabulary. `docs/folding.md` gives the method and its error."""

import string

MESSAGE = 4  # the role and separators around a message or a call
SEAL = 230  # characters of encrypted reasoning that are there even when it holds nothing
SEALED_A_TOKEN = 5  # further characters, for each token that it hides

_SCALE = 50  # weights are in fiftieths of a token, so that each fits a byte
_ROUND_UP = 0.99  # unlike `ceil`, it leaves a sum that is whole but for a float's error
_BYTE_WEIGHTS = (
    (range(128), 0.1),
    (string.ascii_lowercase.encode(), 0.2),
    (string.ascii_uppercase.encode(), 0.7),
    (string.digits.encode(), 0.58),
    (b" \t", 0.06),
    (b"\n", 1.15),
    # Beyond ASCII, the first byte of a character tells its script.
    (range(0xC0, 0xE0), 0.45),  # accented Latin, Greek, Cyrillic, Hebrew, Arabic
    (range(0xE0, 0xF0), 0.96),  # Indic scripts, symbols, kana
    (range(0xE4, 0xEA), 1.06),  # Han
    (range(0xEA, 0xEE), 1.1),  # Hangul
    (range(0xF0, 0x100), 3.0),  # emoji
)
# Tokenizers split where the kind of character changes, which makes hashes and tables costly.
_PAIR_WEIGHTS = ((b"0a", 0.7), (b"a.", 0.62), (b" 0", 1.3))


def _tables() -> tuple[bytes, bytes]:
    weights, kinds = bytearray(256), bytearray(b"?" * 256)
    for values, weight in _BYTE_WEIGHTS:
        for value in values:
            weights[value] = round(weight * _SCALE)
    members = {"a": string.ascii_lowercase, "0": string.digits, ".": string.punctuation, " ": " \t"}
    for kind, characters in members.items():
        for value in characters.encode():
            kinds[value] = ord(kind)
    return bytes(weights), bytes(kinds)


_WEIGHTS, _KINDS = _tables()


def estimate(text: str) -> int:
    data = text.encode(errors="replace")
    kinds = data.translate(_KINDS)
    total = sum(data.translate(_WEIGHTS)) / _SCALE
    for pair, weight in _PAIR_WEIGHTS:
        total += kinds.count(pair) * weight
    return int(total + _ROUND_UP)


def reasoning(text: str, sealed: str) -> int:
    """Reasoning is billed in full, though `text` may be a summary of it or empty.

    The provider restores it from `sealed`, a signature or encrypted copy that grows with it.
    """
    return max(estimate(text), (len(sealed) - SEAL) // SEALED_A_TOKEN)
