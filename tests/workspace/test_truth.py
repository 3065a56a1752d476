"""Promise 9: after random real commands, no statement disagrees with the disk or with git."""

import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from scripted import Agent, Call, fold, read, start

from carryon.calls.tools import Tools
from carryon.checkpoint import describe_work
from carryon.checkpoint.lines import UNPLACED
from carryon.checkpoint.pool import Pool
from carryon.checkpoint.scene import Scene
from carryon.core.paths import Paths
from carryon.core.records import Command, File, Records
from carryon.fold import stages
from carryon.fold.track.tracker import track_step
from carryon.fold.track.tracking import Tracking
from carryon.wire.history import History

pytestmark = pytest.mark.skipif(
    os.name == "nt" or not (shutil.which("bash") and shutil.which("git")), reason="needs bash, git"
)
SEEDS = int(os.environ.get("TRUTH_SEEDS", "4"))
FILES = ["a.txt", "b.txt", "c.py", "api/a.txt", "api/d.py", "api/v2/b.txt"]
NAMES = ["a.txt", "b.txt", "c.py", "d.py", "new.txt", "'two words.txt'", "api/a.txt", "../a.txt"]
# {f} and {g} are files, {b} a branch and {n} a number that is never used twice.
COMMANDS = [
    "echo text_{n} > {f}", "echo more_{n} >> {f}", "echo text_{n} | tee {f}", "cat {f} > {g}",
    "rm {f}", "rm -f {f} {g}", "rm {f} 2>/dev/null", "rm -rf v2", "rm *.txt", "mv {f} {g}",
    "cp {f} {g}", "cp {f} api", "cp {f} api/", "cp -n {f} {g}", "mkdir -p v2", "touch {f}",
    "sed -i s/text/word{n}/ {f}", "ls *.txt | xargs sed -i s/_/_{n}_/", "F={f}; rm $F",
    "find . -name {f} -delete", "for f in {f} {g}; do echo loop_{n} > \"$f\"; done",
    "if test -f {f}; then rm {g}; fi", "sh -c \"echo inner_{n} > {f}\"", "echo $((3 > 2))",
    "cat {f}", "cat -n {f}", "head -2 {f}", "sed -n 2,3p {f}", "tail -1 {f}", "grep -n text {f}",
    "cat {f} | sed s/text/piped_text/", "grep -rn text --include=*.txt .", "test -f {f}",
    "cd api", "cd api", "cd ..", "cd v2", "cd nowhere", "pwd", "true", "false", "! test -f {f}",
    "exit 3", "set -e", "make -s test", "python3 -c \"open('a.txt', 'w').write('by_python_{n}')\"",
    "make -s test 2>&1 | tail -1",
    "git add -A", "git commit -m 'change {n}'", "git commit -qam 'change {n}'",
    "git add -A && git commit -m 'change {n}'", "git commit --amend -m 'change {n}'",
    "git checkout -b {b}", "git checkout -q -b {b}", "git checkout {b}", "git checkout -q {b}",
    "git switch -q {b}", "git checkout -q --detach", "git branch -m {b}", "git status",
    "git status -sb", "git branch --show-current", "git log --oneline -2", "git checkout -- {f}",
    "git restore {f}", "git checkout {f}", "git stash -q", "git reset -q --hard HEAD~1",
    "git rm -q {f}", "git mv {f} {g}", "git push origin HEAD", "git push -q origin main",
]  # fmt: skip
SHAPES = [
    *["{0}"] * 6, *["{0} && {1}"] * 3, "{0}; {1}", "{0} || {1}", "({0} && {1})", "({0}); {1}",
    "{0} && {1} || {2}", "{0}\n{1} && {2}", "{{ {0}; {1}; }} 2>/dev/null", "{0} 2>&1 | tail -1",
    "{0} && cat > {f} <<'EOF' && {1}\nfirst_text_{n}\n  second_{n} > x\nEOF",
]  # fmt: skip
# How each client's shell behaves: its tool, whether it keeps its folder, and how it reports.
CLIENTS = ["claude", "codex", "unknown that keeps", "unknown that resets"]


class Machine:
    """A real repository. It remembers what each step really did."""

    def __init__(self, home, client):
        self.home, self.client = home, client
        self.root = self.folder = home / "outer" / "work"
        self.env = {"PATH": os.environ["PATH"], "HOME": str(home), "LC_ALL": "C"}
        self.env["GIT_CEILING_DIRECTORIES"] = str(home)
        for who in ("AUTHOR", "COMMITTER"):
            self.env |= {f"GIT_{who}_NAME": "t", f"GIT_{who}_EMAIL": "t@example.com"}
        for number, name in enumerate(FILES):
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text("".join(f"text_{number}_{n}\n" for n in range(3)))
        (self.root / "Makefile").write_text("test:\n\ttest -f c.py\n")
        self.shell("git init -q -b main && git add -A && git commit -qm first")
        self.shell(f"git init -q --bare {home}/far && git remote add origin {home}/far")
        self.steps = {}

    def shell(self, command, folder=None):
        return subprocess.run(
            ["bash", "-c", command], cwd=folder or self.root, env=self.env, text=True, timeout=60,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
        )  # fmt: skip

    def git(self, question):
        return self.shell(f"git {question} 2>/dev/null").stdout.strip()

    def files(self):
        paths = (path for path in self.root.rglob("*") if ".git" not in path.parts)
        return {
            path: (path.stat().st_ctime_ns, path.read_text()) for path in paths if path.is_file()
        }

    def run(self, command, step):
        # A command that climbs out of the test's own folder is never run.
        depth = len(self.folder.relative_to(self.home).parts)
        if command.count("..") >= depth or not self.folder.is_dir():
            self.folder, command = self.root, f"cd {self.root}"
        before, mark = self.files(), self.home / "folder"
        done = self.shell(f"trap 'pwd > {mark}' EXIT\n{command}", self.folder)
        if self.client in ("claude", "unknown that keeps"):
            self.folder = Path(mark.read_text().strip())
        self.steps[step] = before, self.files(), done.returncode, command
        output, code = done.stdout, done.returncode
        if self.client == "claude":
            text = f"Exit code {code}\n{output}" if code else output.rstrip()
            return Call("Bash", {"command": command}, text, error=bool(code))
        if self.client == "codex":
            text = f"Process exited with code {code}\nOutput:\n{output}"
            return Call("exec_command", {"cmd": command, "workdir": str(self.root)}, text)
        return Call("bash", {"command": command}, f"{output}\n[exit code: {code}]")


def random_command(choose, numbers):
    def filled(template, *parts):
        f, g = choose.sample(NAMES, 2)
        branch = choose.choice(["main", "feat", "fix/login"])
        return template.format(*parts, f=f, g=g, b=branch, n=next(numbers))

    return filled(choose.choice(SHAPES), *(filled(choose.choice(COMMANDS)) for _ in range(3)))


def check_file(machine, path, claim, step):
    path = Path(os.path.normpath(path))
    if not path.is_relative_to(machine.root) or path.is_dir():
        return
    before, after, _, command = machine.steps[step]
    # One command may make a file and remove it again, and then the text has the last word.
    is_sweeping = re.search(r"\*|stash|reset|checkout|switch|rm -rf", command)
    is_undone = command.count(path.name) > 1 or (is_sweeping and re.search(r"[;&|\n]", command))
    if claim in ("you deleted it", "removed while your call ran"):
        assert path not in after or is_undone
        ever = (old for files, *_ in machine.steps.values() for old in files)
        assert any(old.is_relative_to(path) for old in ever) or is_undone
    elif claim == "you restored it from git":
        assert path in after or is_undone
    else:
        assert (path in after and after[path] != before.get(path)) or is_undone


def check_git(machine, line):
    if branch := re.search(r"branch ([\w/]+)", line):
        assert branch[1] == machine.git("branch --show-current")
    if head := re.search(r'last commit ([0-9a-f]{7})? ?(?:"(.*?)")?', line):
        assert machine.git("rev-parse HEAD").startswith(head[1] or "")
        assert head[2] in (None, machine.git("log -1 --format=%s"))
    if ", pushed" in line:
        assert machine.git("branch -r --contains HEAD")


def check(machine, text, stated):
    """Every statement in a checkpoint, against what really happened. `stated` gathers their kinds."""
    under = re.search(r"\bunder (/[^\s;,)]+)", text)
    base = Path(under[1]) if under else machine.root
    for line in text.split("\n"):
        try:
            if line.startswith("Git:"):
                stated.add("git")
                check_git(machine, line)
            elif file := re.match(
                r"([\w./ ]+?):? +((?:you|written|changed|removed)\D*) at #(\d+)", line
            ):
                stated.add("file")
                check_file(machine, base / file[1], file[2], int(file[3]))
            elif outcome := re.search(r"\b(Works|Failed)\b.*\(#(\d+)", line):
                stated.add("outcome")
                _, _, code, _ = machine.steps.get(int(outcome[2]), (0, 0, 0, 0))  # 0: filler
                assert (code == 0) == (outcome[1] == "Works")
            elif folder := re.match(r"Your shell is in (\S+)", line):
                assert Path(os.path.normpath(machine.root / folder[1])) == machine.folder
        except AssertionError as error:
            history = "\n".join(f"#{n} [{s[2]}] {s[3]!r}" for n, s in machine.steps.items())
            raise AssertionError(f"{line}\n{history}") from error


@pytest.fixture
def described(monkeypatch):
    """Gives every record of the last fold or handoff, whether or not it found room."""
    scenes = []

    def ground(job, tracked):
        grounded = real(job, tracked)
        scenes.append(Scene(grounded.draft.records, job.lineage, job.workspace))
        return grounded

    def text():
        scene = scenes[-1]
        lines = describe_work.repositories(scene)
        lines += [describe_work.file(scene, file)[0] for file in scene.records.warm(File)]
        lines += [describe_work.command(scene, each, 0)[0] for each in scene.records.warm(Command)]
        return "\n".join(lines)

    real = stages.ground
    monkeypatch.setattr(stages, "ground", ground)
    return text


@pytest.mark.parametrize("has_workspace", [True, False])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_statement_disagrees_with_the_disk(seed, has_workspace, tmp_path, described):
    choose, numbers = random.Random(seed), iter(range(100, 10_000))
    machine = Machine(tmp_path.resolve(), CLIENTS[seed % len(CLIENTS)])
    settings = {"workspace": machine.root} if has_workspace else {}
    agent, stated = start("anthropic", budget=30_000, **settings), set()
    for number in range(30):
        command, step = random_command(choose, numbers), len(agent.ends) + 1
        agent.reply("", lambda: machine.run(command, step))  # noqa: B023 (it is called at once)
        if number % 3 == 0:
            agent.ask(fold=number % 9 == 0)
            check(machine, agent.context.handoff(), stated)
            check(machine, described(), stated)
    check(machine, fold(agent), stated)
    assert "outcome" in stated and ("git" in stated or not has_workspace)


@pytest.mark.parametrize("has_workspace", [True, False])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_lines_that_may_be_quoted_are_on_the_disk(seed, has_workspace, tmp_path):
    choose, numbers = random.Random(seed), iter(range(100, 10_000))
    machine = Machine(tmp_path.resolve(), CLIENTS[seed % len(CLIENTS)])
    tools, pool = Tools(), Pool()
    tracking = Tracking(Records(), pool, Paths(str(machine.root) if has_workspace else ""))
    agent, history, checked = Agent("anthropic"), History(""), 0
    agent.user("Begin.")
    for number in range(40):
        if number % 4 == 0:
            agent.reply("", read(choose.choice(sorted(machine.files()))))
        else:
            agent.reply("", machine.run(random_command(choose, numbers), number))
        history.update(agent.history)
        track_step(tracking, history.steps[-1], tools)
        for name, copy in pool.copies.items():
            path = machine.root / tracking.paths.absolute.get(name, name)
            real = path.read_text().split("\n") if path.is_file() else []
            for at, line in copy.lines.items():
                checked += 1
                there = real if at >= UNPLACED else real[at - 1 : at]
                assert line.text in there, (name, at, [s[2:] for s in machine.steps.values()][-4:])
    assert checked
