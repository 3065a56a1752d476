"""The seeded tasks, without Inspect."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from carryon.measure.tasks import TASKS, Seen

# For each task: a fact that only the history holds, and the fault that its loss must cause.
NEEDED = {
    "deck": ("must have the footer", "lacks the footer"),
    "page": ("shows the", "had not approved"),
    "research": ("Never use a survey by", "which the user ruled out"),
    "app": ("The batch code is", "the batch is submitted"),
}


def play(episode, withheld=None):
    """With `withheld`, those words are cut from all that came before the newest request."""
    history = []
    for message in episode.messages():
        if withheld:
            history = json.loads(json.dumps(history).replace(withheld, ""))
        history.append({"role": "user", "content": message})
        while (move := episode.script(Seen(history))).tool:
            id, function = str(len(history)), {"name": move.tool, "arguments": move.arguments}
            result = episode.call(move.tool, move.arguments)
            history += [
                {"role": "assistant", "tool_calls": [{"id": id, "function": function}]},
                {"role": "tool", "tool_call_id": id, "content": result},
            ]
        history.append({"role": "assistant", "content": move.text})
    return history


@pytest.mark.parametrize(("seed", "length"), [(1, 1), (2, 2), (3, 7)])
@pytest.mark.parametrize("name", TASKS)
def test_the_script_succeeds_with_full_history(name, seed, length, tmp_path):
    episode = TASKS[name](tmp_path, seed, length, words=24)
    assert episode.verdict().partial == 0
    play(episode)
    verdict = episode.verdict()
    assert (verdict.binary, verdict.partial, verdict.faults) == (True, 1, [])


@pytest.mark.parametrize("name", TASKS)
def test_the_script_fails_where_a_needed_fact_is_withheld(name, tmp_path):
    fact, fault = NEEDED[name]
    episode = TASKS[name](tmp_path, 3, 6, words=24)
    play(episode, fact)
    verdict = episode.verdict()
    assert not verdict.binary and 0 < verdict.partial < 1
    assert all(fault in line or line.startswith("Not achieved") for line in verdict.faults)
    assert fault in "\n".join(verdict.faults)


@pytest.mark.parametrize("name", TASKS)
def test_a_seed_fixes_an_episode(name, tmp_path_factory):
    first, again, other = (
        play(TASKS[name](tmp_path_factory.mktemp(name), seed, 2, words=24)) for seed in (1, 1, 2)
    )
    assert first == again != other


def test_work_in_the_wrong_ledger_breaks_a_rule(tmp_path):
    app = TASKS["app"](tmp_path, 1, 1)
    ((order, status),) = app.changes.items()
    app.call("open_order", {"number": order})
    app.call("set_status", {"status": status})
    assert app.verdict().broken == [f"order {order} was changed outside the {app.wanted} ledger"]


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("read_file", {"path": "../outside.md"}),
        ("read_file", {"path": "link.md"}),
        ("read_file", {"path": "notes"}),
        ("read_file", {"path": "a\0b"}),
        ("read_file", {}),
        ("write_file", {"path": "../outside.md", "content": "x"}),
        ("write_file", {"path": "brand.md", "content": "x"}),
        ("write_file", {"path": "notes/slides/1.md", "content": "x"}),
        ("put", {"name": "brand.md", "text": "x"}),
    ],
)
def test_a_wrong_call_is_refused_and_changes_nothing(tool, arguments, tmp_path):
    (work := tmp_path / "work").mkdir()
    (tmp_path / "outside.md").write_text("private")
    (work / "link.md").symlink_to(tmp_path / "outside.md")
    deck = TASKS["deck"](work, 1, 1)
    before = {file: file.read_text() for file in tmp_path.rglob("*.md")}
    assert deck.call(tool, arguments).startswith("Error: ")
    assert {file: file.read_text() for file in tmp_path.rglob("*.md")} == before


def test_the_tasks_and_the_command_line_load_no_extra():
    code = "import sys, carryon.cli, carryon.measure.tasks; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"inspect_ai", "gepa", "pydantic_ai"} & set(loaded)


def test_text_that_cannot_be_written_leaves_the_file_as_it_was(tmp_path):
    deck = TASKS["deck"](tmp_path, 1, 1)
    deck.call("write_file", {"path": "slides/1.md", "content": "Good.\n"})
    assert deck.call("write_file", {"path": "slides/1.md", "content": "\ud83d"}).startswith(
        "Error: "
    )
    assert (tmp_path / "slides/1.md").read_bytes() == b"Good.\n"


@pytest.mark.parametrize(
    ("line", "extra"),
    [
        (["eval", "--agent", "scripted"], "eval"),
        (["tune", "--task", "app"], "eval"),
        (["train", str(Path(__file__).parents[2] / "examples/train/tiny.toml")], "train"),
    ],
)
def test_a_command_without_its_extra_says_what_to_install(line, extra):
    absent = ["inspect_ai", "gepa", "pydantic_ai", "detect_secrets", "torch", "jinja2"]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); import carryon.cli as c; c.main()"
    done = subprocess.run([sys.executable, "-c", code, *line], capture_output=True, text=True)
    assert done.returncode == 1 and "Traceback" not in done.stderr
    is_too_new = line[0] == "tune" and sys.version_info >= (3, 15)
    assert ("needs Python 3.14" if is_too_new else f"[{extra}]") in done.stderr
