"""Small operations on text."""

import pytest

from carryon.core.paths import Paths
from carryon.core.text import line_at
from carryon.core.tokens import estimate


@pytest.mark.parametrize(
    "text", ["9f8e7d6c5b4a" * 50, "0.123 4.567 89.01\n" * 50, "日本語の文章です。" * 50]
)
def test_dense_text_is_not_counted_as_four_characters_a_token(text):
    assert estimate(text) > len(text) / 2


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("See a.py.", ["src/a.py", "lib/a.py"]),
        ("lib/a.py: done", ["lib/a.py"]),
        ("data.py, a.pyc and my-a.py", []),
        ("設定.envを見て", [".env"]),
        ("Open 'Q3 plan.md'", ["docs/Q3 plan.md"]),
    ],
)
def test_a_file_is_named_only_by_its_whole_name(text, found):
    assert Paths("", ["src/a.py", "lib/a.py", ".env", "docs/Q3 plan.md"]).named_in(text) == found


def test_a_long_line_is_cut_between_words():
    text = "first\n" + "before " * 40 + "retry_limit=7 " + "after " * 40 + "\nlast"
    line = line_at(text, text.index("retry"), 45)
    assert line == "…before before before retry_limit=7 after after…"
    assert line_at(text, len(text) - 1, 45) == "last"
    assert len(line_at("x" * 9_000, 4_000, 45)) < 140
