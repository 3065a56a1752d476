"""What a provider counts, though no text shows it: reasoning, images, documents and sound."""

import struct
import wave
from base64 import b64encode
from io import BytesIO

import pytest

from carryon import Context
from carryon.core import media


def counted(kind, mime, content):
    return media.tokens(kind, mime, b64encode(content).decode())


def png(width, height):
    return b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII5B", 13, b"IHDR", width, height, 8, 2, 0, 0, 0)


@pytest.mark.parametrize(
    ("size", "tokens"), [((16, 16), 85), ((1_200, 750), 1_200), ((8_000, 6_000), 4_800)]
)
def test_an_image_counts_by_its_pixels(size, tokens):
    assert counted("image", "image/png", png(*size) + bytes(900_000)) == tokens


def test_a_document_counts_by_its_pages_or_its_text():
    pdf = b"%PDF-1.4 << /Type /Pages >>" + b"<< /Type /Page >>" * 12
    assert counted("document", "application/pdf", pdf) == 12 * media.PAGE
    assert counted("document", "application/pdf", bytes(200_000)) == 4 * media.PAGE
    assert 4_000 < counted("document", "text/plain", b"one more line of text\n" * 1_000) < 6_000


def test_sound_counts_by_its_length():
    file = BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((2, 2, 44_100, 0, "NONE", ""))
        sound.writeframes(bytes(44_100 * 4 * 10))
    assert counted("document", "audio/wav", file.getvalue()) == pytest.approx(320, abs=1)


@pytest.mark.parametrize(
    ("mime", "data"), [("", "file_011"), ("image/png", "é"), ("image/png", "bm90IGFuIGltYWdl")]
)
def test_what_cannot_be_read_counts_as_a_usual_image(mime, data):
    assert media.tokens("image", mime, data) == media.UNSEEN


def thought(number, signature):
    call = {"type": "tool_use", "id": f"t{number}", "name": "ping", "input": {"host": number}}
    result = {"type": "tool_result", "tool_use_id": f"t{number}", "content": "no loss " * 60}
    thinking = {"type": "thinking", "thinking": "", "signature": signature}
    return [
        {"role": "assistant", "content": [thinking, call]},
        {"role": "user", "content": [result]},
    ]


def drive(signature, unknown_prompt, hidden, reports):
    """The real size of each view after its prompt, and how many were folded."""
    context, sizes, folds = Context(store=":memory:", budget=20_000), [], 0
    history = [{"role": "user", "content": "Find the slow link."}]
    for number in range(50):
        history += thought(number, f"{number}{signature}")
        served = context.serve(history)
        shown = str(served.view).replace(signature, "")
        sizes.append(len(shown) // 4 + hidden * shown.count("'signature'"))
        folds += served.folded
        if reports:
            context.report(served, prompt=unknown_prompt + sizes[-1])
    return sizes, folds


@pytest.mark.parametrize(("signature", "reports"), [("Zq" * 6_300, False), ("Zq", True)])
def test_hidden_reasoning_keeps_to_the_budget(signature, reports):
    sizes, folds = drive(signature, unknown_prompt=0, hidden=2_500, reports=reports)
    assert max(sizes) < 25_000
    assert folds < 12


def test_a_prompt_that_no_fold_can_remove_is_not_taken_for_reasoning():
    _, folds = drive("Zq", unknown_prompt=60_000, hidden=0, reports=True)
    assert folds < 5
