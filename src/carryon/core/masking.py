"""Credentials are masked in whatever CarryOn quotes. The archive keeps the originals.

Every pattern starts with literal text, which the engine scans for quickly, and none backtracks.
Masking keeps every line and its prefix, and a second pass changes nothing.
"""

import re
import string
from collections.abc import Iterator

MASK = "[masked]"
LONGEST_CREDENTIAL = 4_000  # characters
# A pattern for what people and forms call a secret that is typed in.
PASSWORD_WORDS = (
    r"(?i:pass(?:word|wd|phrase|code|wort)|secret|credential|(?:api|access) (?:key|token)|card number"
    r"|(?:security|verification|one-time|recovery) code|contraseña|mot de passe|\bsenha|пароль"
    r"|パスワード|密码|密碼|비밀번호)|\b(?:PIN|OTP|CV[VC])\b"
)
type Span = tuple[int, int]

_PREFIXES = (
    "sk-", "sk_live_", "sk_test_", "rk_live_", "whsec_", "gh[pousr]_", "github_pat_", "glpat-",
    "gsk_", "hf_", "npm_", "pypi-AgE", "xai-", "xox[abeprs]-", "xapp-", "AIza", r"ya29\.",
    "GOCSPX-", "dop_v1_", "dckr_pat_", "shpat_", r"hvs\.",
)  # fmt: skip
_KNOWN_KEYS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        *(rf"{prefix}[\w-]{{20,}}+" for prefix in _PREFIXES),
        r"A[KS]IA[A-Z0-9]{16}\b",
        r"SG\.[\w-]{16,32}+\.[\w-]{20,}+",
        r"eyJ(?<![\w-]eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]{8,}+",  # a JSON Web Token
    )
]
# These are matched in lower case. Group 1 is the credential.
_IN_A_KNOWN_PLACE = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"bearer ([\w.~+/=-]{16,}+)",
        r"authorization: (?:basic|token) ([\w.~+/=-]{8,}+)",
        r"://[^\s/:@]{0,100}+:([^\s/@$<{\[*]{1,200}+)@",
        r"hooks\.slack\.com/services/([\w/]{20,}+)",
    )
]
# A browser tool's snapshot of a page gives each field's value, even one that is shown as dots.
_FIELD = re.compile(r'textbox "([^"\n]{1,200}+)"(?: \[[^\]\n]{1,80}+\])*+: ([^\n]++)')
_VALUE = r"""(?P<quote>["'])(?P<literal>[^\s"'\\]{4,}+)|(?P<bare>[^\s"'`\\,;&|<>(){}\[\]]{4,}+)"""
_GIVES = r"""(?:\\?["']\]?)?(?P<sign>[ \t]{0,16}+(?::=|=>|[=:])[ \t]{0,16}+| )\\?"""
_PASSWORDS = ("password", "passwd", "passphrase", "_pass", "_pwd", "secret")
_ASSIGNED = {
    word: re.compile(rf"{word}(?:_key|_key_base|_\d)?{_GIVES}(?:{_VALUE})")
    for word in (*_PASSWORDS, "token", "key")
}
_KEY_THAT_IS_SECRET = re.compile(
    r"(?:api|access|secret|private|auth|account|signing|encryption|master|license|service)[_-]?$"
)
_NAME_REACH = 40  # characters before a cue in which its name starts
_NAME_END = re.compile(r"[\w-]*+")
_PLAIN_WORDS = re.compile(r"(?:(?:[A-Z]?[a-z]{1,15}+|[A-Z]{1,15}+|\d{1,4}+(?![A-Za-z]))[_./-]*+)++")
_DOTTED_NAME = re.compile(r"[A-Za-z_]\w*+(?:\.[A-Za-z_]\w*+)++")
_WORDY_PIECE = 4  # characters; the pieces of a name average at least this, those of a key do not
_PIECE = re.compile(r"[A-Z]?[a-z]++|[A-Z]++|\d++")
_NO_VALUES = {"none", "null", "true", "false", "undefined", "string", "password", "secret"}
SHORTEST_TOKEN = 12  # characters; a password may be shorter
_KEY_EDGE = "PRIVATE KEY"
# Base64 alone, but for a quotation's prefix, a search hit's file and line, or a string's quotes.
_KEY_LINE = re.compile(
    r"""(?:you>|user>)?[\s|"'>-]*+(?:[\w./-]++:(?=\d))?(?:\d++[\t→:][\s"']*+)?"""
    r"""([A-Za-z0-9+/]{4,}+={0,2}+)[\s"',+]*+"""
)
_BASE64 = re.compile(r"[A-Za-z0-9+/=]{40,}+")
_LINE = re.compile(r".++")
_KEY_HEADERS = ("Proc-Type:", "DEK-Info:", "Version:", "Comment:")
_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)


def _is_wording(value: str) -> bool:
    """Whether it reads as a name or a phrase, such as `hf_hub_download_timeout`."""
    if not _PLAIN_WORDS.fullmatch(value.lstrip("_")):
        return False
    return len(value) >= _WORDY_PIECE * len(_PIECE.findall(value))


def _known_keys(text: str, lower: str) -> Iterator[Span]:
    for pattern in _KNOWN_KEYS:
        for found in pattern.finditer(text):
            before = text[max(found.start() - 2, 0) : found.start()]
            within_word = before[-1:].isascii() and before[-1:].isalnum() and before != r"\n"
            is_name = "-" in found[0][4:] or "_" in found[0][4:]
            if not within_word and not (is_name and _is_wording(found[0])):
                yield found.span()
    for pattern in _IN_A_KNOWN_PLACE:
        for found in pattern.finditer(lower):
            start, end = found.span(1)
            if found[0].startswith("://") or not _is_wording(text[start:end]):
                yield start, end


def _is_credential(word: str, name: str, value: str, is_literal: bool) -> bool:
    """`name` ends in `word`. Code gives such names variables and types, which are no secrets."""
    if value[0] in "$<{[%*/~.+" or "://" in value or value.lower() in _NO_VALUES:
        return False
    if not is_literal and _DOTTED_NAME.fullmatch(value):
        return False
    if word in _PASSWORDS:
        has_digit = any(character.isdigit() for character in value)
        return has_digit or (is_literal and "_" not in value and not value.istitle())
    stem = name.lower().removesuffix(word)
    if word == "key" and not (name.endswith("_KEY") or _KEY_THAT_IS_SECRET.search(stem)):
        return False
    return len(value) >= SHORTEST_TOKEN and not _is_wording(value)


def _assigned(text: str, lower: str) -> Iterator[Span]:
    for word, pattern in _ASSIGNED.items():
        for found in pattern.finditer(lower):
            lead = text[max(found.start() - _NAME_REACH, 0) : found.start() + len(word)]
            backwards = _NAME_END.match(lead[::-1])
            name = backwards[0][::-1] if backwards else word
            is_option = name.startswith("--")
            start, end = found.span("literal" if found["quote"] else "bare")
            is_call = text[end : end + 1] in ("(", "[")
            if is_call or (found["sign"] == " " and not is_option):
                continue
            is_variable = name.isupper() and found["sign"] == "="  # as `env` prints it
            is_literal = bool(found["quote"]) or is_variable
            if _is_credential(word, name, text[start:end], is_literal):
                yield start, end


def _private_keys(text: str) -> Iterator[Span]:
    """The lines of base64 after a key's first line or, if that was cut off, before its last."""
    if _KEY_EDGE not in text:
        return
    inside = False
    run: list[Span] = []
    # In JSON, the lines end in an escaped newline.
    for line in _LINE.finditer(text.replace(r"\n", "\n\n")):
        if _KEY_EDGE in line[0] and "-----" in line[0]:
            inside = "-----BEGIN" in line[0]
            yield from () if inside else run
            yield from (found.span() for found in _BASE64.finditer(text, *line.span()))
            run = []
        elif body := _KEY_LINE.fullmatch(line[0]):
            span = line.start() + body.start(1), line.start() + body.end(1)
            if inside:
                yield span
            else:
                run.append(span)
        elif line[0].strip("| \t\r") and not any(header in line[0] for header in _KEY_HEADERS):
            inside, run = False, []


def _fields(text: str) -> Iterator[Span]:
    for field in _FIELD.finditer(text):
        if re.search(PASSWORD_WORDS, field[1]):
            yield field.span(2)


def mask(text: str) -> str:
    lower = text.lower()
    if len(lower) != len(text):  # a few letters grow in lower case, which would shift the spans
        lower = text.translate(_ASCII_LOWER)
    spans = sorted(
        [*_known_keys(text, lower), *_assigned(text, lower), *_private_keys(text), *_fields(text)]
    )
    pieces, done = [], 0
    for start, end in spans:
        if start >= done:
            pieces += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def mask_start(text: str, length: int) -> str:
    """Enough of a text's start, masked, for `length` characters to be cut from it."""
    return mask(text[: length + LONGEST_CREDENTIAL])
