"""The commands, run as a user runs them."""

import asyncio
import json
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from carryon import Context, logs
from carryon.cli.printing import say_table

EXAMPLE = Path(__file__).parents[2] / "examples" / "landing-page.jsonl.gz"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def carryon(*arguments, code=0, cwd=None):
    command = [sys.executable, "-m", "carryon", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", cwd=cwd)
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


@pytest.fixture
def stored(tmp_path):
    """A folded conversation about a real file: its context, history, store and checkpoint id."""
    work, store, folds = tmp_path / "work", tmp_path / "store.db", []
    work.mkdir()
    context = Context(work, store=store, on_fold=folds.append)
    history = [{"role": "user", "content": "Draw a hero \x1b[31mimage."}]
    context.view(history)
    (work / "hero.svg").write_text("<svg>dark</svg>")
    call = {
        "type": "tool_use",
        "id": "t1",
        "name": "Write",
        "input": {"file_path": "hero.svg", "content": "x"},
    }
    image = {
        "type": "image",
        "source": {"type": "base64", "media_type": "image/png", "data": PIXEL},
    }
    text = {"type": "text", "text": "colour profile 7741\n" + "filler words " * 3_000}
    history += [
        {"role": "assistant", "content": [call]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "t1", "content": [text, image]}],
        },
    ]
    context.view(history)
    history += [
        {"role": "assistant", "content": "Use hero.svg?"},
        {"role": "user", "content": "yes"},
    ]
    context.view(history, fold=True)
    return context, history, store, folds[0].checkpoint


def test_replay_reports_each_strategy():
    (run,) = json.loads(carryon("replay", EXAMPLE, "--json"))["runs"]
    full, ours = run["strategies"]["full"], run["strategies"]["carryon"]
    assert run["calls"] == len(logs.read(EXAMPLE).calls)
    assert list(run["strategies"]) == ["full", "recorded", "window", "cleared", "carryon"]
    assert run["folds"] >= 3
    assert ours["peak"] <= run["budget"] * 1.1 < full["peak"]
    assert ours["cost"] < full["cost"] * 0.6


def test_replay_goes_on_past_a_bad_file_and_says_when_a_run_is_short(tmp_path):
    turns = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]
    (tmp_path / "short.json").write_text(json.dumps(turns))
    (tmp_path / "other.json").write_text('{"name": "not a log"}')
    output = carryon("replay", tmp_path, code=1)
    assert "too short to gain" in output
    assert "other.json: unknown format" in output


def test_a_report_is_json_even_if_no_log_can_be_read(tmp_path):
    for path, cause in ((tmp_path, "holds no .json"), (tmp_path / "typo.json", "typo.json: ")):
        report, _ = json.JSONDecoder().raw_decode(carryon("audit", path, "--json", code=1))
        assert (report["runs"], [cause in error for error in report["errors"]]) == ([], [True])


def test_a_wrong_strategy_is_reported_once(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.json").write_text('[{"role": "user", "content": "Hello"}]')
    assert carryon("replay", tmp_path, "--strategy", "best", code=1).count("must be one of") == 1


@pytest.mark.parametrize(("columns", "longest"), [(44, 44), (20, 40)])
def test_a_narrow_terminal_cuts_no_figure(capsys, monkeypatch, columns, longest):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    row = ["CarryOn", "1,234,567", "$10.25", "$11.75"]
    say_table(["", ">input tokens", ">input cost", ">with look-ups"], [row])
    *headings, line = capsys.readouterr().out.splitlines()
    assert line.split() == row
    assert "look-ups" in headings[-1]
    assert len(line) <= longest


def test_handoff_of_a_log_keeps_its_date_and_its_words_in_any_locale(tmp_path, monkeypatch):
    reply = {"type": "assistant", "message": {"content": "Done."}}
    rows = [{"type": "user", "message": {"content": "緑茶をください"}}]
    for month in ("03", "04"):
        rows += [reply | {"timestamp": f"2020-{month}-15T12:00:00Z"}, rows[0]]
    (log := tmp_path / "log.json").write_text(json.dumps(rows))
    for name, value in {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}.items():
        monkeypatch.setenv(name, value)
    text = carryon("handoff", log)
    assert "user> 緑茶をください" in text
    assert 'logged="2020-04-1' in text
    assert 'logged="2020-03-1' in carryon("handoff", log, "--call", 2)
    assert "either a log or" in carryon("handoff", log, "-c", "abcdef", code=1)


@pytest.mark.parametrize("torn", [[], ['{"type": "user", "mess']])
def test_handoff_tells_its_reader_of_a_damaged_log(tmp_path, torn):
    rows = [
        json.dumps({"type": role, "message": {"content": "Tea."}}) for role in ("user", "assistant")
    ]
    (log := tmp_path / "log.jsonl").write_text("\n".join([*rows, *torn, *rows]))
    assert ("may be missing.\n</checkpoint>" in carryon("handoff", log)) == bool(torn)


def test_handoff_of_the_example_keeps_every_typed_message():
    text = carryon("handoff", EXAMPLE)
    typed = [m["content"] for m in logs.read(EXAMPLE).messages if m["role"] == "user"]
    blocks = [
        b for content in typed for b in content if isinstance(b, dict) and b["type"] == "text"
    ]
    lines = [t for t in typed if isinstance(t, str)] + [block["text"] for block in blocks]
    assert len(lines) > 4
    assert all(f"user> {line.splitlines()[0]}" in text for line in lines)
    assert " OPEN user> " in text


def test_show_and_handoff_check_todays_files(stored):
    _, _, store, id = stored
    listing = carryon("show", "--store", store)
    assert "Draw a hero image." in listing
    (file,) = [
        c
        for c in json.loads(carryon("show", id, "--store", store, "--json"))["carriers"]
        if "hero" in c["key"]
    ]
    assert (file["kind"], file["version"], file["status"]) == ("external object", 1, "current")
    (store.parent / "work" / "hero.svg").write_text("<svg>pale</svg>")
    assert "hero.svg stale" in carryon("show", id, "--store", store)
    assert "added" in carryon("show", id, "--fold", 1, "--store", store)
    handoff = carryon("handoff", "--store", store, cwd=store.parent / "work")
    assert "hero.svg stale: #4 was said of v1" in handoff
    assert "\x1b" not in handoff


@pytest.mark.parametrize("has_workspace", [False, True])
def test_show_leaves_unverified_what_only_the_callers_function_can_check(tmp_path, has_workspace):
    (tmp_path / "hero.svg").write_text("<svg/>")
    store, history = tmp_path / "store.db", [{"role": "user", "content": "Draw a hero."}]
    workspace = tmp_path if has_workspace else None
    with Context(workspace, store=store, versions={"hero.svg": "build 7"}.get) as context:
        context.view(history)
        history += [{"role": "assistant", "content": "Use hero.svg?"}, history[0]]
        id = context.serve(history).conversation
        context.approve("hero.svg")
    shown = carryon("show", id, "--store", store)
    assert "unverified" in shown
    assert "stale" not in shown
    if has_workspace:
        assert "hero.svg stale" not in carryon("handoff", "-c", id, "--store", store)
        refusal = carryon("approve", "hero.svg", "--store", store, cwd=tmp_path, code=1)
        assert "`versions` function" in " ".join(refusal.split())


def test_pin_and_approve_reach_a_running_conversation(stored):
    context, history, store, id = stored
    work = store.parent / "work"
    carryon("pin", "Keep it at 11pt.", "--store", store, cwd=work)
    carryon("approve", "hero.svg", "--reason", "reads well", "-c", id, "--store", store, cwd=work)
    history += [{"role": "assistant", "content": "Noted."}, {"role": "user", "content": "go on"}]
    last = json.dumps(context.view(history)[-1])
    assert "user> Keep it at 11pt." in last
    assert "reads well" in last
    carryon("pin", "Keep it at 11pt.", "--withdraw", "--store", store, cwd=work)
    assert "withdrew" in json.dumps(context.view(history)[-1])
    assert "no file" in carryon("approve", "typo.svg", "--store", store, cwd=work, code=1)


def test_recall_and_forget(stored, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path / "work")
    _, _, store, id = stored
    assert "| colour profile 7741" in carryon("recall", "colour", "profile", "--store", store)
    assert "Page 1 of" in carryon("recall", 2, "--images", tmp_path / "out", "--store", store)
    assert [path.read_bytes()[:4] for path in (tmp_path / "out").iterdir()] == [b"\x89PNG"]
    assert "no step #99" in carryon("recall", 99, "--store", store, code=1)
    assert "No step matches" in carryon("recall", "9" * 5_000, "--store", store)
    assert "carryon: " in carryon("recall", 2, "--store", "long" * 100, code=1)
    assert "Removed 0" in carryon("forget", "--older-than", "1d", "--store", store)
    assert "Draw a hero" in carryon("forget", id, "--store", store)
    assert not any(b"7741" in path.read_bytes() for path in tmp_path.glob("store.db*"))


def test_a_real_mcp_client_lists_and_calls_the_tool(stored):
    _, _, store, id = stored
    server = StdioServerParameters(
        command=sys.executable, args=["-m", "carryon", "mcp", "--store", str(store)]
    )

    async def use():
        async with Client(server) as client:
            found = await client.call_tool("recall", {"checkpoint": id, "step": 2})
            wrong = await client.call_tool("recall", {"checkpoint": "0" * 12, "step": 2})
            return await client.list_tools(), found, wrong

    listed, found, wrong = asyncio.run(use())
    assert [tool.name for tool in listed.tools] == ["recall", "remember"]
    assert "hero.svg" in found.content[0].text
    assert found.content[1].data == PIXEL
    assert wrong.is_error
