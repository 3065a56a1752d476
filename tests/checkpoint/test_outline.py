"""Outlines in each language, and code cut into whole blocks."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from carryon.checkpoint.blocks import LARGEST, blocks
from carryon.checkpoint.outline import GRAMMARS, signatures, top_level_parts

SAMPLES = {
    "a.py": (
        "def brew(\n    cups: int,\n) -> Tea:\n    # hot\n    def inner(): ...\n    return 1\n",
        ["def brew(cups: int) -> Tea:"],
    ),
    "a.js": ("export const brew = (cups) => {\n  go();\n};\n", ["export const brew = (cups) => {"]),
    "a.ts": (
        "interface brew {\n  // hot\n  cups: number }\n",
        ["interface brew {\n  cups: number }"],
    ),
    "a.tsx": ("function brew() { return <p/>; }\n", ["function brew() {"]),
    "a.go": (
        "func (k *Kettle) brew(n int) error {\n\treturn nil\n}\n",
        ["func (k *Kettle) brew(n int) error {"],
    ),
    "a.rs": ("pub fn brew(n: u8) -> Tea { todo!() }\n", ["pub fn brew(n: u8) -> Tea {"]),
    "a.java": ("class brew {\n  int cups() { return 1; }\n}\n", ["class brew {", "  int cups() {"]),
    "a.c": ("int brew(struct pot *p) { return 1; }\n", ["int brew(struct pot *p) {"]),
    "a.cpp": ("int brew(Pot &p) { return 1; }\n", ["int brew(Pot &p) {"]),
    "a.rb": ("def brew(cups)\n  1\nend\n", ["def brew(cups)"]),
    "a.sh": ("brew() {\n  true\n}\n", ["brew() {"]),
}


@pytest.mark.parametrize("path", SAMPLES)
def test_a_definition_is_shown_up_to_its_body(path):
    text, expected = SAMPLES[path]
    found = [each for each in signatures(path, text) if each.text]
    assert [each.text for each in found] == expected
    assert found[0].name == "brew"


def test_every_grammar_has_a_sample():
    assert {endings.split()[0] for endings in GRAMMARS} - {".h"} <= {path[1:] for path in SAMPLES}


def test_the_one_line_that_a_search_found_is_outlined():
    assert [each.name for each in signatures("a.go", "func pour(cup Cup) error {")] == ["pour"]


def test_a_type_that_was_seen_in_part_is_not_shown_as_whole():
    (kettle,) = signatures("a.go", "type Kettle struct {\n\tLitres int")
    assert kettle.text == "type Kettle struct {"


LINES = st.lists(st.sampled_from(["", "}", "def a():", "    b = 1", "\t\tc(", "  )"]), max_size=120)


@given(LINES)
def test_blocks_and_parts_cover_every_line_once(lines):
    assert [at for block in blocks(lines) for at in block] == list(range(len(lines)))
    assert "".join(top_level_parts("\n".join(lines))) == "\n".join(lines)


def test_a_block_is_not_cut_from_what_closes_it():
    short = ["func a() {", *["\tstep()"] * 10, "}", ""]
    long = ["func b() {", *["\tif x {", "\t\tstep()", "\t}"] * LARGEST, "}"]
    lines = short + long
    first, *rest = blocks(lines)
    assert first == range(len(short))
    assert all(lines[block[-1]].strip() == "}" for block in rest)
