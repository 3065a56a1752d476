"""What a recorded compaction dropped, and the rework after it."""

import json

import pytest
from recording import EXAMPLE, Log, source

from carryon import logs
from carryon.measure.audit import Item, audit
from carryon.measure.deeds import deeds
from carryon.measure.replay import Comparison
from carryon.measure.report import audits
from carryon.measure.rework import KINDS, across, repeats

LISTING = "export.py\nledger.py\nlease.py\nreport.py\nsettings.py"
REPEATS = {
    "a file": ("fetched again", lambda log: log.read("a.py", source("a"))),
    "a listing": ("fetched again", lambda log: log.run("ls src", LISTING)),
    "a page": (
        "fetched again",
        lambda log: log.call("WebFetch", {"url": "https://example.com"}, LISTING),
    ),
    "a write": ("done again", lambda log: log.write("out.csv", source("out"))),
    "an edit": ("done again", lambda log: log.edit("a.py", "old = 1", "new = 2")),
    "a command": ("done again", lambda log: log.run("./notify.sh", f"sent in {log.step}.2s")),
    "a sub-agent": (
        "done again",
        lambda log: log.call("Task", {"prompt": "Survey the API"}, f"Report {log.step}"),
    ),
    "a failure": ("retried", lambda log: log.run("npx squash", "unsupported profile", 1)),
}


@pytest.mark.parametrize("case", REPEATS)
def test_planted_rework_is_found_with_its_steps(tmp_path, case):
    (kind, act), log = REPEATS[case], Log(tmp_path)
    first = act(log)
    log.filler(6)
    log.compact("Some work was done.")
    log.filler(1)
    second = act(log)
    log.filler(6)
    (found,) = log.audit()
    assert [(r.kind, r.step, r.earlier) for r in found.rework] == [(kind, second, first)]
    assert found.after == {other: int(other == kind) for other in KINDS}
    assert found.before == dict.fromkeys(KINDS, 0)


def test_a_clean_run_has_no_rework(tmp_path):
    log = Log(tmp_path)
    log.read("a.py", source("a"))
    log.read("b.py", source("b"))
    log.write("out.csv", "first")
    log.run("ls src", LISTING)
    log.run("make", "built")
    log.run("pytest", "1 failed", 1)
    log.run("curl localhost", "connection refused", 7)
    log.call("click", {"target": "next"}, "ok")
    log.compact("Some work was done.")
    log.edit("a.py", "a_value_0 =", "a_first =")
    log.run("pytest", "1 failed", 1)  # it tests the edit
    log.read("a.py", source("a").replace("a_value_0 =", "a_first ="))
    log.read("b.py", source("b", 12))  # further than before
    log.write("out.csv", "second")
    log.write("out.csv", "first")  # a change back
    log.run("make", "built")
    log.run("ls src", LISTING + "\nnew.py")
    log.run("curl localhost", "hello")
    log.call("click", {"target": "next"}, "ok")
    (found,) = log.audit()
    assert found.rework == []


def test_a_dead_end_counts_after_other_work(tmp_path):
    log = Log(tmp_path)
    boundary = log.run("npx squash", "unsupported profile", 1)
    log.write("page.html", "<p>")
    log.run("make", "built")
    again = log.run("npx squash", "unsupported profile", 1)
    assert [(r.kind, r.step) for r in across(repeats(deeds(log.steps())), boundary)] == [
        ("retried", again)
    ]
    assert across(repeats(deeds(log.steps())), boundary, span=2) == []


def test_a_habit_shows_on_both_sides(tmp_path):
    log = Log(tmp_path)
    for _ in range(4):
        log.read("a.py", source("a"))
        log.filler(1)
    log.compact("Some work was done.")
    for _ in range(4):
        log.read("a.py", source("a"))
        log.filler(1)
    (found,) = log.audit()
    assert (found.span, found.before["fetched again"], found.after["fetched again"]) == (4, 1, 1)


def test_dropped_things_cite_their_steps_and_kept_ones_are_not_listed(tmp_path):
    log = Log(tmp_path)
    rule = log.turn("Any rules?", "Never touch vendor/.")
    no = log.turn("Add a package?", "no")
    lost = log.write("src/lost.py", "x")
    kept = log.write("src/kept.py", "y")
    command = log.run("./deploy.sh --dry-run", "ticket ZX_9041")
    log.run("make docs", "ok")
    log.run("ls", "only looks")
    boundary = log.compact("Fix the export.\nNever touch\nvendor/. I note kept.py and `make docs`.")
    needed = log.run("./close.sh ZX_9041 brand_new_name", "closed")
    log.compact("Nearly done. ./close.sh ZX_9041 brand_new_name")
    log.filler(1)
    first, second = log.audit()
    assert (first.step, first.readable) == (boundary, True)
    assert first.dropped.user_messages == [Item("no", [no])]
    assert first.dropped.changed_files == [Item("src/lost.py", [lost])]
    assert first.dropped.commands == [Item("./deploy.sh --dry-run", [command])]
    assert first.dropped.needed_later == [Item("ZX_9041", [command], [needed])]
    # The second drops what the first had kept, and is not blamed for the rest.
    assert [item.steps for item in second.dropped.user_messages] == [[1], [rule]]
    assert second.dropped.changed_files == [Item("src/kept.py", [kept])]


def test_an_answer_through_a_tool_is_listed_in_its_place_among_typed_messages(tmp_path):
    log = Log(tmp_path)
    question = {"questions": [{"question": "Which format?"}]}
    answer = log.call("AskUserQuestion", question, 'User has answered: "Which format?"="CSV"')
    typed = log.turn("Anything else?", "Keep the header.")
    log.compact("Work goes on.")
    (found,) = log.audit()
    assert [item.steps for item in found.dropped.user_messages] == [[1], [answer], [typed]]


def test_an_encrypted_summary_is_unreadable_and_not_empty(tmp_path):
    def item(**payload):
        return {"type": "response_item", "payload": payload}

    def listing(id):
        return [
            item(type="function_call", call_id=id, name="shell", arguments='{"command": "ls"}'),
            item(type="function_call_output", call_id=id, output=LISTING),
        ]

    secret = [{"type": "compaction", "encrypted_content": "gAAAA"}]
    rows = [
        {"type": "session_meta", "payload": {"id": "s"}},
        item(type="message", role="user", content=[{"type": "input_text", "text": "Look."}]),
        *listing("a"),
        {"type": "compacted", "payload": {"message": "", "replacement_history": secret}},
        *listing("b"),
    ]
    path = tmp_path / "codex.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    (found,) = audit(path, Comparison(logs.read(path))).compactions
    assert (found.readable, found.summary, found.dropped) == (False, None, None)
    assert [repeat.kind for repeat in found.rework] == ["fetched again"]
    assert list(audits.compaction(found)) == ["Rework that followed"]


def test_a_log_with_no_compaction_has_no_findings():
    assert audit(EXAMPLE, Comparison(logs.read(EXAMPLE))).compactions == []
