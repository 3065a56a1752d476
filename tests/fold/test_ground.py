"""A finding cites only a line that supports it, and the disk and git decide what happened."""

import shutil
import subprocess
import unicodedata

import pytest
from scripted import bash, fold, lines_with, notices_in, read, say, start
from sketched import history_of, ran
from tracked import tracked

from carryon.fold.sources import supported
from carryon.workspace.disk import Folder
from carryon.workspace.git import checkout_in


def source_of(claim, *steps):
    *_, finding = supported(tracked(history_of(*steps, (claim,))))
    return finding.source, finding.quote


def test_a_finding_cites_output_but_not_an_echo_of_its_input():
    claim = "The API wants the field `mail_to`."
    page = ("", "read", {"path": "api.md"}, "POST /join takes mail_to")
    assert source_of(claim, page) == ("api.md", "POST /join takes mail_to")
    assert source_of(claim, ran("echo mail_to", "mail_to")) == ("", "")
    script = ("", "write", {"path": "v.py", "content": "print('It takes mail_to, then')"}, "ok")
    assert source_of(claim, script, ran("python v.py", "It takes mail_to, then")) == ("", "")


@pytest.mark.parametrize(
    ("claim", "output"),
    [
        ("No `summary` can be made.", "// Info holds summary data"),
        ("The `receive-pack` probe is in.", "9529088 Explain receive-pack"),
        ("So there are 1234 rows.", "12345 rows"),
        ("All tests pass, with sum_rows in place.", "undefined: sum_rows"),
        ("All tests in cart.go pass.", "cart.go:3:1: syntax error"),
    ],
)
def test_no_source_is_cited_for_a_plain_word_or_for_a_name_that_the_agent_wrote(claim, output):
    edit = ("", "write", {"path": "cart.go", "content": "func sum_rows() {}"}, "ok")
    assert source_of(claim, edit, ran("./report", output)) == ("", "")


def test_a_source_keeps_its_spaces():
    step = ran("./parse", "Segment_3: '     '\n12345 rows")
    assert source_of("So Segment_3 is wide.", step) == ("`./parse`", "Segment_3: '     '")


def test_the_disk_overrules_a_commands_text(tmp_path):
    for name in ("kept.txt", "same.txt", "gone.txt"):
        (tmp_path / name).write_text("text\n")
    agent = start("chat", workspace=tmp_path)
    agent.reply("", read(tmp_path / "same.txt"), read(tmp_path / "gone.txt"))
    agent.reply("", bash("rm kept.txt && sed -i s/nothing/x/ same.txt && echo 1 > never.txt"))
    agent.reply("", lambda: (tmp_path / "gone.txt").unlink() or bash("./tidy.sh"))
    agent.ask()
    text = agent.context.handoff()
    assert not lines_with(text, "kept.txt: you deleted") + lines_with(text, "same.txt: your")
    assert lines_with(text, "never.txt", "not there")
    assert lines_with(text, "gone.txt", "removed while your call ran")


@pytest.mark.parametrize(("on_disk", "typed"), [("NFD", "NFC"), ("NFC", "NFD")])
def test_a_name_matches_in_either_unicode_form(on_disk, typed, tmp_path):
    cover = tmp_path / unicodedata.normalize(on_disk, "그림/표지.png")
    cover.parent.mkdir()
    cover.write_text("one")
    agent = start("chat", workspace=tmp_path)
    say(agent, "어떤 표지를 쓸까요?", unicodedata.normalize(typed, "표지.png로 확정합니다"))
    agent.work(1)
    cover.write_text("another")
    assert lines_with(notices_in(agent.ask())[-1], "그림/표지.png", "stale")


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_git_is_read_from_its_files_and_only_inside_the_workspace(tmp_path):
    def git(words):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        command = ["git", *identity, *words.split()]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)

    for words in ("init -b main", "commit --allow-empty -m Start", "worktree add side -b wip"):
        git(words)
    git("pack-refs --all")
    hash = git("rev-parse HEAD").stdout.strip()
    assert checkout_in(Folder(tmp_path)) == ("main", hash, "Start", False)
    assert checkout_in(Folder(tmp_path), "side")[:2] == ("wip", hash)
    assert checkout_in(Folder(tmp_path / "side")) is None
    agent = start("chat", workspace=tmp_path)
    agent.reply("", bash("git checkout -b wished", "Switched to a new branch 'wished'"))
    assert lines_with(fold(agent), "branch main", hash[:7], "Start")
