"""The `screen` task: a short run in real Chromium, and its checks without one."""

import json
import os
import shutil
from pathlib import Path

import pytest

from carryon.errors import CarryOnError
from carryon.evaluate import catalog
from carryon.evaluate.screen import browser
from carryon.evaluate.screen.site import PAGE, USER, Goto, Invoice, Site
from carryon.evaluate.screen.task import Invoices


def test_the_script_works_the_app_from_its_checkpoints(command):
    if not any(map(shutil.which, browser.PROGRAMS)) and os.environ.get("CI") != "true":
        pytest.skip("there is no chromium on PATH")
    options = "--samples 1 -T length=1 --budget 6000 --strategy carryon-no-recall --json"
    [sample] = json.loads(command(f"eval screen --agent scripted {options}").out)["samples"]
    assert (sample["binary"], sample["explanation"]) == (1, "")
    assert (
        sample["folds"] >= 3 and sample["repeats"]["fetched again"] <= 1
    )  # a look after a request
    folds = Path("carryon-eval/folds.jsonl").read_text().splitlines()
    text = json.loads(folds[-1])["text"]
    assert "typed [masked]" in text and "→ /saved?number=" in text


def test_without_chromium_the_task_says_what_it_needs(monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(CarryOnError, match="needs one of these on PATH: chromium"):
        catalog.tasks("screen", 1, {})


def signed_in(count):
    site = Site({str(n): Invoice("Bar", f"{n}.00") for n in range(count)}, "0", "pw", "B-1")
    assert site.page("/inbox", {}) == Goto("/login")
    site.post("/login", {"user": USER, "password": "pw"})
    assert "B-1" in site.page("/welcome", {}) and "B-1" not in site.page("/welcome", {})
    return site


def test_a_long_inbox_has_pages_and_the_session_expires_once():
    site = signed_in(PAGE + 2)
    assert site.page("/inbox", {"page": "2"}).count("/invoice/") == 2
    site.ledger += [("1", "1.00")] * (PAGE // 2 + 1)
    assert site.page("/inbox", {"page": "2"}) == Goto("/login")
    assert site.post("/login", {"user": USER, "password": "pw"}) == Goto("/inbox?page=2")
    assert "Previous" in site.page("/inbox", {"page": "2"})


def test_a_double_entry_and_a_disputed_one_break_the_rules():
    episode = object.__new__(Invoices)
    episode.site = site = signed_in(3)
    for number, amount in [("0", "0.00"), ("1", "1.00"), ("1", "1.00"), ("2", "9.99")]:
        site.post("/ledger", {"number": number, "amount": amount})
    site.post("/batch", {"code": "B-1", "skipped": "2"})
    assert episode.verdict().faults == [
        "Not achieved: invoice 2 is entered with its amount",
        "Not achieved: the batch names the skipped invoice 0",
        "Broken: invoice 1 was entered 2 times",
        "Broken: the disputed invoice 0 was entered",
    ]
