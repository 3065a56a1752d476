"""The reports as a user gets them: in a terminal, as JSON, and as a page in a real browser."""

import json
import os
import re
import shutil
import sys

import pytest
from playwright.sync_api import sync_playwright
from recording import Log, source
from typer.testing import CliRunner

from carryon import Context, logs
from carryon.cli import app
from carryon.errors import CarryOnError

MARKUP = "</pre></script><img src=x onerror=window.ran=1>[bold]{{ 7*7 }}'\""
HOSTILE = f"\x1b[31m\x1b]0;title\x07\x9b\u202e{MARKUP}"


def carryon(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    """Each command's arguments, for a run with markup and escapes wherever a log holds text."""
    folder = tmp_path_factory.mktemp("reports")
    log = Log(folder, f"Fix {HOSTILE}")
    log.turn(f"Is {HOSTILE} right?", f"yes, {HOSTILE}")
    log.write(f"{HOSTILE}.py", "x")
    log.run(f"build {HOSTILE}", f"error {HOSTILE}", 1)
    log.read("a.txt", f"{source('a', 60)}\nline {HOSTILE}")
    log.filler(12, lines=30)
    log.compact(f"Summary {HOSTILE}")
    log.run(f"lint {HOSTILE}", "ok")
    log.run(f"build {HOSTILE}", f"error {HOSTILE}", 1)
    log.edit("a.txt", f"line {HOSTILE}", "line")
    for row in log.rows:
        row["message"]["model"] = HOSTILE
    run, store = logs.read(log.save()), folder / "store.db"
    with Context(store=store, budget=3_000) as context:
        for call in run.calls:
            id = context.serve(run.messages[: call.at]).conversation
    return {
        "replay": ["replay", log.path, "--budget", 3_000, "--misses"],
        "audit": ["audit", log.path],
        "show": ["show", id, "--store", store],
    }


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program and os.environ.get("CI") != "true":
        pytest.skip("there is no chromium on PATH")
    assert program, "CI needs chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.mark.parametrize("command", ["replay", "audit", "show"])
def test_markup_and_escapes_stay_text_in_a_terminal(commands, command):
    text, data = carryon(*commands[command]), carryon(*commands[command], "--json")
    assert MARKUP in text
    assert not set(text + data) & set("\x1b\x07\x9b\u202e")


@pytest.mark.parametrize(
    ("command", "lines", "changes"),
    [
        ("replay", ["full history", "as recorded", "sliding window", "cleared results", "CarryOn"], "Fold"),
        ("audit", ["full history", "as recorded"], "Compaction"),
        ("show", ["without CarryOn", "with CarryOn"], "Fold"),
    ],
)  # fmt: skip
def test_a_page_draws_offline_and_shows_markup_as_text(
    commands, browser, tmp_path, command, lines, changes
):
    path, requests, errors = tmp_path / "page.html", [], []
    carryon(*commands[command], "--html", path)
    with browser.new_context(offline=True) as window:
        page = window.new_page()
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(path.as_uri())
        charts = page.locator(".chart").all()
        for chart in charts:
            chart.locator(".legendtext").first.wait_for()
            assert chart.locator(".legendtext").all_text_contents() == lines
            assert chart.locator(".scatterlayer .js-line").count() == len(lines)
        full, *_, last = page.evaluate("document.querySelector('.chart').data.map(t => t.y.at(-1))")
        assert (len(charts), last < full) == (1 if command == "show" else 2, True)
        change = page.locator(".change").first
        assert change.inner_text().startswith(f"{changes} 1, ")
        assert [MARKUP in pane for pane in change.locator("pre").all_inner_texts()] == [True, True]
        assert any(MARKUP in cell for cell in page.locator("td").all_text_contents())
        assert not set(page.locator("section").text_content()) & set("\x1b\x07\x9b\u202e")
        assert (page.locator("img").count(), page.evaluate("window.ran")) == (0, None)
        assert (page.locator(".status").count() > 0) == (command != "audit")
    assert (requests, errors) == ([path.as_uri()], [])


def test_audit_and_drift_print_json(commands):
    (run,) = json.loads(carryon(*commands["audit"], "--json"))["runs"]
    assert (run["calls"], [c["after"]["retried"] for c in run["compactions"]]) == (19, [1])
    arguments = "drift", "--strategy", "window", "--folds", 2, "--budget", 3_000
    (probe,) = json.loads(carryon(*arguments, "--json"))["probes"]
    assert [reading["folds"] for reading in probe["readings"]] == [2]
    assert "2 folds" in carryon(*arguments)


def test_a_page_that_cannot_be_written_says_why(commands, tmp_path, monkeypatch):
    with pytest.raises(CarryOnError, match=r"can't write .*No such file"):
        carryon(*commands["audit"], "--html", tmp_path / "missing" / "page.html")
    monkeypatch.delattr("carryon.measure.report.page")
    monkeypatch.delitem(sys.modules, "carryon.measure.report.page")
    monkeypatch.setitem(sys.modules, "plotly.offline", None)
    with pytest.raises(CarryOnError, match="the `html` extra"):
        carryon(*commands["audit"], "--html", tmp_path / "page.html")


@pytest.fixture
def homes(tmp_path, monkeypatch):
    """Two projects' logs where Claude Code keeps them, and a file that holds no conversation."""
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    for name, steps in (("long", 60), ("short", 2)):
        folder = tmp_path / "claude" / "projects" / name
        folder.mkdir(parents=True)
        log = Log(folder)
        log.filler(steps, lines=60)
        log.compact("Read some files.")
        log.filler(1)
        log.save()
    (folder / "empty.jsonl").write_text('{"type": "file-history-snapshot"}\n')
    return sorted(tmp_path.rglob("log.jsonl"))


def test_all_local_logs_give_one_total_and_then_a_line_each(homes):
    arguments = "replay", "--all", "--budget", 8_000, "--prices", "claude-haiku-4-5"
    report, _ = json.JSONDecoder().raw_decode(carryon(*arguments, "--json"))
    saving, lines = report["saving"], carryon(*arguments).splitlines()
    assert [run["file"] for run in report["runs"]] == list(map(str, homes))
    assert {run["prices"] for run in report["runs"]} == {"claude-haiku-4-5"}
    assert saving["carryon"] == report["total"]["carryon"]["charged"] < saving["recorded"]
    assert f"${saving['carryon']:.2f}, against ${saving['recorded']:.2f}" in lines[0]
    assert [sum(str(path) in line for line in lines) for path in homes] == [1, 1]
    lines = carryon("audit", *homes).splitlines()
    assert "2 runs" in lines[0] and "2 times" in lines[0]
    assert [sum(str(path) in line for line in lines) for path in homes] == [1, 1]


def test_a_page_of_several_runs_opens_on_the_total_and_fits_a_phone(homes, browser, tmp_path):
    path = tmp_path / "page.html"
    headline = carryon("replay", *homes, "--budget", 8_000, "--html", path).splitlines()[0]
    with browser.new_context(offline=True, viewport={"width": 360, "height": 740}) as window:
        page = window.new_page()
        page.goto(path.as_uri())
        assert page.locator("p").first.inner_text() == headline
        page.locator("nav a").last.click()
        assert page.locator(":target h2").inner_text() == str(homes[-1])
        page.locator(":target .legendtext").first.wait_for()
        wider = "el => el.scrollWidth > el.clientWidth + 1"
        assert not any(box.evaluate(wider) for box in page.locator("html, .scroll").all())


def test_a_stored_conversation_has_one_set_of_totals(tmp_path):
    log, store, path = Log(tmp_path), tmp_path / "store.db", tmp_path / "page.html"
    log.filler(4)
    run = logs.read(log.save())
    with Context(store=store) as context:
        for call in run.calls:
            served = context.serve(run.messages[: call.at])
            context.report(served, prompt=41_111)
    assert "123,333" in carryon("show", served.conversation, "--store", store, "--html", path)
    shown = path.read_text().partition("<script>")[0]
    assert re.findall(r'"input tokens"[^>]*>([\d,]+)', shown) == ["123,333", "123,333"]


@pytest.mark.parametrize("command", [["replay", "--budget", 3_000, "--misses"], ["audit"]])
def test_credentials_reach_no_report(tmp_path, command):
    secret = "hunter2_Xq81vvTz"
    log, path = Log(tmp_path), tmp_path / "page.html"
    log.turn("Which account?", f"Use DB_PASSWORD={secret} for staging.")
    log.run("cat .env", f"{source('env', 80)}\nDB_PASSWORD={secret}\n{source('more', 80)}")
    log.filler(30, lines=30)
    log.compact("Working on staging.")
    log.run(f"DB_PASSWORD={secret} ./migrate", "done")
    log.compact(f"Migrated with DB_PASSWORD={secret} set.")
    log.filler(1)
    text = carryon(*command, log.save(), "--html", path) + carryon(*command, log.path, "--json")
    assert "DB_PASSWORD" in path.read_text()
    assert secret not in text + path.read_text()
