"""The lines of files and of output that a checkpoint quotes."""

import itertools
import json
import random

import pytest
from sketched import handoff, history_of, ran
from tracked import tracked

from carryon import Context
from carryon.calls.effects import Saw
from carryon.calls.tools import Tools
from carryon.checkpoint.copies import READ, UNPLACED, Copy
from carryon.core.messages import ToolResult
from carryon.core.steps import Call


def effects(name, arguments, result="", error=None, tools=None):
    return Tools(tools).effects(Call("c", name, arguments, ToolResult("c", result, error=error)))


def test_hits_in_a_piped_file_and_the_end_of_a_cut_listing_are_kept():
    piped = effects("bash", {"command": "cat a.py | grep -n -A1 one"}, "5:one\n6-two")
    assert Saw("a.py", ((5, "one"), (6, "two")), searched=True) in piped
    cut = "one\n…900 tokens truncated…\n" + "last_name = 1\n" * 40
    saw, ran = effects("bash", {"command": "cat a.py"}, cut)
    assert (saw.lines, ran.output.count("last_name")) == (((1, "one"),), 40)


def test_a_command_that_is_run_again_and_again_is_quoted_from_few_runs():
    runs = [ran("make bench", f"wrote run_{n}.json\n" + "ok\n" * 5) for n in range(40)]
    assert 1 <= handoff(*runs).count("| wrote run_") <= 2


@pytest.mark.parametrize("result", ["cut \ud83d\nhere", {"output": "cut \ud83d\nhere"}])
def test_half_an_emoji_in_encoded_output_does_not_reach_a_checkpoint(result):
    assert b"| cut ?\n| here" in handoff(ran("make", json.dumps(result))).encode()


def test_a_file_that_the_task_names_outlasts_those_of_later_requests():
    steps = [("", "read", {"path": "guide.md"}, "The font is Garamond."), ("Read.",)]
    for n in range(12):
        note = ("", "read", {"path": f"note{n}.md"}, "Some words about the sales.\n" * 5)
        steps += [f"Now use note{n}.md.", note, ("Done.",)]
    history = history_of(*steps)
    history[0]["content"] = "Follow guide.md."
    assert "| The font is Garamond." in Context(store=":memory:", budget=4_000).handoff(history)


def test_an_edit_that_fits_several_places_makes_up_no_line():
    lines = ["func first() Result {", "\treturn Result{old_name}", "}", "var other = old_name", "}"]
    patched, replaced = Copy(), Copy()
    for copy in (patched, replaced):
        copy.read(list(enumerate(lines, 1)), 1, READ)
    patched.edit([("}", "}\ntype added int")], 2, whole_lines=True)
    assert [line.text for n, line in sorted(patched.remembered.items()) if n < UNPLACED] == lines
    assert "type added int" in [line.text for line in patched.lines.values()]
    replaced.edit([("old_name", "new_name")], 2)
    assert not [line for line in replaced.lines.values() if "old_name" in line.text]


def test_code_that_only_resembles_our_tags_is_quoted_exactly():
    code = "let all: List<CheckpointInfo> = load('<checkpoint-id>')"
    assert f"| {code}\n" in handoff(ran("./show", code))


def test_a_reverted_file_keeps_none_of_its_edits():
    write = ("", "write", {"path": "a.py", "content": "some_value = load_all(1)"}, "ok")
    branched = history_of(write, ran("git checkout -b release-1.2", ""))
    assert tracked(branched).pool.copies["a.py"].lines
    reverted = write, ran("git checkout -- a.py", "")
    assert not tracked(history_of(*reverted)).pool.copies["a.py"].remembered
    assert "a.py: you restored it from git" in handoff(*reverted)


def test_a_copy_follows_edits_and_lines_that_moved():
    lines = [f"the text of line number {n} of the file" for n in range(1, 21)]
    copy = Copy()
    copy.read(list(enumerate(lines, 1)), 1, READ)
    copy.edit([("number 3 of", "number 3\nand more of")], 2)
    edited = "\n".join(lines).replace("number 3 of", "number 3\nand more of").split("\n")
    assert [line.text for _, line in sorted(copy.lines.items())] == edited
    copy.read(list(enumerate(edited[9:15], 15)), 3, READ)  # five lines were put in above
    assert copy.remembered[26].text == lines[-1]


@pytest.mark.parametrize("seed", range(200))
def test_current_lines_are_whole_in_order_and_rightly_numbered(seed):
    choose, numbers = random.Random(seed), itertools.count()

    def some_lines(count):
        texts = ["}", "", "    return nil", *[f"value_{next(numbers)} = load(the, rest)"] * 3]
        return [choose.choice(texts).replace("load", f"load{next(numbers)}") for _ in range(count)]

    text, copy = "\n".join(some_lines(40)), Copy()
    for step in range(1, 20):
        lines, first = text.split("\n"), choose.randrange(len(text))
        old = text[first : first + choose.randint(1, 90)]
        if choose.random() < 0.3:
            start = choose.randrange(len(lines))
            copy.read(list(enumerate(lines, 1))[start : start + 10], step, READ)
        elif text.find(old) == text.rfind(old):  # as an edit tool requires
            new = "\n".join(["changed", *some_lines(choose.randrange(4))])
            text = text.replace(old, new)
            copy.edit([(old, new)], step)
        lines = text.split("\n")
        for number, line in copy.lines.items():
            assert line.text in (lines if number >= UNPLACED else lines[number - 1 : number])
            if following := copy.lines.get(number + 1):
                assert f"\n{line.text}\n{following.text}\n" in f"\n{text}\n"
