"""What commands leave in the records: files, folders, checks, failures and git's state."""

import json

import pytest
from sketched import handoff, history_of
from tracked import records, tracked

from carryon.calls.shell.syntax import parse
from carryon.core.records import Command, File, Lookup, State

KEY = "ghp_" + "Zq3x" * 9


def run(command, output="", code=0, tool="Bash", **arguments):
    return "", tool, {"command": command, **arguments}, f"Exit code {code}\n{output}"


def changes(*steps, **settings):
    return {
        file.path: file.change for file in records(*steps, **settings).warm(File) if file.change
    }


def commands(*steps):
    return sorted(records(*steps).warm(Command), key=lambda command: command.step)


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (run("test -f a.py || rm b.db"), {}),
        (run("sh check.sh && echo ok > b.txt", "1 failed", 1), {}),
        (run("echo ok > b.txt && sh check.sh", "1 failed", 1), {"b.txt": "wrote"}),
        (run("echo $((3 > 2)); [[ a > b ]]; echo 'c > d' # > e"), {}),
        (run("(cd api && echo y > x.py); echo z > x.py"), {"api/x.py": "wrote", "x.py": "wrote"}),
        (run("rm a.txt; ls", "rm: cannot remove 'a.txt'"), {}),
        (run("rm a.txt 2>/dev/null; ls"), {}),
        (run("rm -f never_seen.txt"), {}),
        (run("if false; then rm a.txt; fi; f() { rm b.txt; }"), {}),
        (run("cp a.txt somewhere"), {}),
        (run("mv a.txt old/"), {"a.txt": "deleted", "old/a.txt": "wrote"}),
        (run("cat > a.py <<'E' 2>&1 | tail -1; ls\nrm b.py\nE"), {"a.py": "wrote"}),
        (run("cat > a.py <<'E'; ls\nrm b.py\nE"), {"a.py": "wrote"}),
        (run("git restore a.py && git restore --staged b.py"), {"a.py": "reverted"}),
        (run("rm a.txt && sleep 900", "", 137), {}),
        (run("rm a.txt", tool="ssh_run"), {}),
        (run("rm 'a.txt"), {}),
        (("", "post_review_comment", {"path": "a.py", "content": "nit"}, "posted"), {}),
        (("", "write_file", {"repo": "shop", "path": "a.py", "content": "x"}, "ok"), {}),
        (("", "mcp__fs__write_file", {"path": "a.py", "content": "x"}, "ok"), {"a.py": "wrote"}),
    ],
)
def test_a_change_is_claimed_only_where_the_result_shows_it(step, expected):
    assert changes(step) == expected


@pytest.mark.parametrize(
    ("tool", "own", "expected"),
    [
        ("Bash", None, {"api/a.txt": "deleted"}),
        ("shell", None, {"a.txt": "deleted"}),
        ("bash", None, {}),
        ("bash", {"bash": {"is": "terminal"}}, {"api/a.txt": "deleted"}),
        ("bash", {"bash": {"is": "run"}}, {"a.txt": "deleted"}),
    ],
)
def test_the_folder_is_carried_where_the_clients_shell_keeps_it(tool, own, expected):
    assert changes(run("cd api", tool=tool), run("rm a.txt", tool=tool), tools=own) == expected


def test_a_shell_that_enters_one_folder_twice_starts_anew_each_time():
    steps = [run(command, tool="bash") for command in ("cd api && ls", "cd api && ls", "rm a.txt")]
    assert changes(*steps) == {"a.txt": "deleted"}


@pytest.mark.parametrize(
    ("step", "is_current"),
    [
        (run("pytest -q && git add -A && git commit -m x && go run ./cmd"), True),
        (run("python -c 'print(1)'"), True),
        (run("gofmt -w other.go"), True),
        (run("ls *.py | xargs sed -i s/a/b/"), False),
        (run("sed -i s/a/b/ *.py"), False),
        (run("ruff check --fix"), False),
        (run("npm run format"), False),
        (run("./unseen.sh"), False),
        (run("git stash"), False),
        (run("python -c \"open('rates.py', 'w').write('')\""), False),
        (("", "Agent", {"prompt": "Rename it."}, "I changed rates.py."), False),
        (("", "refactor", {"path": "rates.py"}, "done"), False),
    ],
)
def test_lines_are_current_until_a_call_may_have_written_their_file(step, is_current):
    write = ("", "write", {"path": "rates.py", "content": "RATE = 1"}, "ok")
    copy = tracked(history_of(write, step)).pool.copies["rates.py"]
    assert (bool(copy.lines), bool(copy.remembered)) == (is_current, True)


@pytest.mark.parametrize(
    ("command", "checks"),
    [
        ("cd api && timeout 60 uv run python -m pytest -q | tail", True),
        ("GOFLAGS=-v go vet ./...", True),
        ("npm run test:unit", True),
        ("./scripts/check", True),
        ("mkdir build && cp test lint", False),
        ("pip install pytest", False),
        ("git checkout latest", False),
        ("npm ci", False),
    ],
)
def test_a_check_is_known_by_its_program(command, checks):
    assert commands(run(command))[0].checks == checks


def test_a_check_is_the_same_however_its_output_is_filtered():
    first, second, other = commands(
        run("pytest tests -q"), run("python -m pytest -v tests/ 2>&1 | tail -5"), run("pytest docs")
    )
    assert first.same_check == second.same_check != other.same_check


@pytest.mark.parametrize(
    ("failed", "later", "is_mended"),
    [
        ("pytest tests/a.py::test_b", run("pytest"), True),
        ("pytest -k cart", run("pytest -q | tail -1", "9 passed in 1s"), True),
        ("go test ./api -run TestA", run("go test ./..."), True),
        ("go test ./api", run("go test ."), False),
        ("go test -race ./api", run("go test ./..."), False),
        ("pytest", run("pytest -k cart"), False),
        ("pytest tests/a.py", run("pytest | tail -1", "1 failed, 8 passed in 1s"), False),
        ("pytest tests/a.py", run("cd other && pytest"), False),
        ("go vet ./... && go test ./...", run("go vet ./..."), False),
    ],
)
def test_a_failure_stands_until_the_same_or_a_wider_check_passes(failed, later, is_mended):
    assert commands(run(failed, "FAIL", 1), later)[0].stands != is_mended


def test_a_dead_end_gets_its_recipe():
    steps = run("git push", "rejected", 1), run("ls"), run("git pull --rebase && git push")
    assert "Then `git pull --rebase && git push` got through (#4)." in handoff(*steps)
    assert commands(steps[0], run("npm install"))[0].stands


def test_a_quote_has_the_error_once_and_no_stack():
    frames = '  File "a.py", line 3, in run\n    go()\n' * 9
    noise = "npm error code 1\nnpm error path /srv\n"
    output = f"Traceback (most recent call last):\n{frames}KeyError: 'zone'\n" * 2 + noise
    assert commands(run("npm start", output, 1))[0].quote == "KeyError: 'zone'"


def test_no_cut_leaves_part_of_a_credential():
    steps = [run(f"{'#' * 85} {KEY}\n{'ls;' * 300}", f"{'x' * 225} {KEY}")]
    steps += [("", "send", {"text": f"{'x' * 185} {KEY}"}, f"{'x ' * 325} {KEY} {'y ' * 900}")]
    assert KEY[:9] not in repr(list(records(*steps).values()))


@pytest.mark.parametrize(
    ("result", "outcome", "maybe_ran"),
    [
        ("The user doesn't want to proceed with this tool use.", "refused", True),
        (
            "The user doesn't want to proceed with this tool use. the user said:\nno",
            "refused",
            False,
        ),
        ("PreToolUse:Bash hook error: not on main", "refused", False),
        ("aborted by user after 3.1s", "unfinished", False),
        ("Command running in background with ID: b1", "running", False),
        ('{"type": "bash_code_execution_result", "stdout": "", "return_code": 2}', "failed", False),
    ],
)
def test_a_call_gets_its_real_ending(result, outcome, maybe_ran):
    step = ("", "Bash", {"command": "./migrate.sh > log.txt"}, result)
    assert [(each.outcome, each.maybe_ran) for each in commands(step)] == [(outcome, maybe_ran)]


def test_a_poll_brings_the_end_but_its_own_error_does_not():
    def poll(result):
        return "", "write_stdin", {"session_id": 4}, result

    running = "Process running with session ID 4\nOutput:\n"
    start = ("", "exec_command", {"cmd": "pytest | tail"}, running)
    assert commands(start, poll("write_stdin failed: stdin is closed"))[0].outcome == "running"
    (ended,) = commands(start, poll(running + "2 failed"), poll("Exit code: 0\nOutput:\n"))
    assert (ended.outcome, ended.verdict, ended.quote) == ("ran", "failed", "2 failed")


def test_a_scripts_calls_are_parsed_not_matched():
    def script(source):
        return "", "exec", {"input": source}, json.dumps({"output": "", "exit_code": 0})

    call = 'await tools.exec_command({cmd, workdir: "api"})'
    assert changes(script(f'const cmd = "rm a.txt"; {call}')) == {"api/a.txt": "deleted"}
    assert changes(script(f'const cmd = "rm a.txt"; if (old) {call}')) == {}
    (record,) = records(script('// tools.exec_command({cmd: "rm a.txt"})')).warm(Lookup)
    assert record.topic == "tool"


def test_git_is_told_as_its_results_show_it():
    steps = [
        run("git commit -am 'Add the form'", "[landing 4be91c2] Add the form\n 1 file changed"),
        ("", "write", {"path": "style.css", "content": "a {}"}, "ok"),
    ]
    text = handoff(*steps)
    assert 'branch landing, last commit 4be91c2 "Add the form" (#2), no push seen since' in text
    assert "no commit seen since: style.css" in text
    steps += [run("git push && gh pr create", "https://git.example/shop/pull/7")]
    assert "(#2), pushed; you opened https://git.example/shop/pull/7 (#4)" in handoff(*steps)
    (state,) = [s for s in records(*steps, run("git checkout -q main")).warm(State) if s.git]
    assert (state.git.branch, state.git.head) == ("", None)


def test_a_failed_commit_stands_until_one_is_made():
    failed = run('git add -A && git commit -m "One"', "hook failed", 1)
    assert commands(failed, run("git add -A"))[0].stands
    assert not commands(failed, run('git commit -m "Two"', "[main 4be91c2] Two"))[0].stands


@pytest.mark.parametrize("command", ["a@" * 20_000, "(" * 20_000, "a|" * 20_000], ids=range(3))
def test_a_command_that_would_stall_the_parser_is_recorded_unread(command):
    assert parse(command) is None
    assert commands(run(command))[0].outcome == "ran"


def test_a_worktree_that_the_shell_is_put_back_in_is_not_the_repository_around_it():
    text = handoff(
        run("cd /shop && git status", "On branch main\nShell cwd was reset to /shop/.trees/till"),
        run("git status", "On branch till"),
    )
    (line,) = [line for line in text.splitlines() if "branch till" in line and line[:3] == "Git"]
    assert "/shop:" not in line
