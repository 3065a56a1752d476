"""Promise 7: what was said or found about an object is bound to its version."""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import rules
from hypothesis import given
from hypothesis import strategies as st
from scripted import (
    Agent,
    Call,
    Habits,
    bash,
    checkpoint_in,
    fold,
    lines_with,
    notices_in,
    read,
    say,
    shared_examples,
    start,
    text_of,
    write,
)

from carryon import Context
from carryon.workspace import disk

each_format = pytest.mark.parametrize("format", rules.FORMATS)
THINKING = Habits(thinking=True)
ENGLISH = "A is hero.png, B a pale sketch. A reads better on mobile. Use A?", "yes, A"
KOREAN = (
    "A안은 hero.png이고 B안은 스케치입니다. A안이 모바일에서 더 잘 읽힙니다. A로 할까요?",
    "네, A로 해요",
)
TUESDAY = """
import json, sys
from carryon import Context
print(json.dumps(Context(sys.argv[1], store=sys.argv[2], budget=4_000).view(json.load(sys.stdin))))
"""


@pytest.fixture
def site(tmp_path):
    (tmp_path / "site" / "assets").mkdir(parents=True)
    return tmp_path / "site"


@pytest.fixture
def hero(site):
    (site / "assets" / "hero.png").write_text("dark photo")
    return site / "assets" / "hero.png"


def replace(path, text):
    """Change a file and leave its modification time as it was."""
    before = path.stat()
    path.write_text(text)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def news(agent):
    """The notices that the next view adds."""
    before = notices_in(agent.view)
    return "\n".join(notices_in(agent.ask())[len(before) :])


@pytest.mark.parametrize(
    ("format", "words", "folded"),
    [("anthropic", ENGLISH, True), ("chat", KOREAN, True), ("responses", KOREAN, False)],
)
def test_mondays_yes_is_stale_on_tuesday_in_another_process(format, words, folded, site, hero):
    store = site.parent / "store.db"
    agent = start(format, THINKING, workspace=site, store=store)
    step = say(agent, *words)
    agent.work(20 if folded else 1)
    agent.reply("That is all for today.")
    assert "stale" not in agent.text and bool(agent.checkpoint) == folded
    agent.context.close()

    replace(hero, "pale image")
    agent.user("Publish it.")
    tuesday = subprocess.run(
        [sys.executable, "-c", TUESDAY, site, store],
        input=json.dumps(agent.request()), capture_output=True, text=True, check=True,
    )  # fmt: skip
    view = json.loads(tuesday.stdout)
    rules.check(format, view)
    assert lines_with(text_of(view), "assets/hero.png", "stale", f"#{step}", words[1], "none of")
    assert words[0] in text_of(view)

    agent.context = Context(site, store=store, budget=4_000)
    assert agent.ask() == view
    assert lines_with(fold(agent), "assets/hero.png", "stale", words[1])
    assert lines_with(agent.context.handoff(), "assets/hero.png", "stale", words[1])


@each_format
@pytest.mark.parametrize("by", ["words", "approve", "read"])
def test_the_same_bytes_returning_make_it_good_again(format, by, site, hero):
    agent = start(format, THINKING, workspace=site)
    if by == "words":
        say(agent, *ENGLISH)
    elif by == "read":
        agent.reply("", read(hero))
    else:
        agent.context.approve("assets/hero.png", reason="reads better")
    agent.work(2)
    replace(hero, "pale image")
    assert lines_with(news(agent), "hero.png", "stale")
    agent.work(1)
    replace(hero, "dark photo")
    told = news(agent)
    assert "hero.png" in told and "stale" not in told
    assert "stale" not in fold(agent)


@pytest.mark.parametrize("by", ["words", "approve", "read"])
def test_a_change_while_it_could_not_be_checked_is_told_once_it_can(by):
    versions = {"hero.png": "one"}
    agent = start("chat", versions=versions.get)
    if by == "words":
        say(agent, *ENGLISH)
    elif by == "read":
        agent.reply("", read("hero.png", "dark photo"))
    else:
        agent.context.approve("hero.png")
    agent.work(2)
    del versions["hero.png"]
    assert lines_with(news(agent), "hero.png", "unverified")
    versions["hero.png"] = "two"
    assert lines_with(news(agent), "hero.png", "stale")


@pytest.mark.parametrize("format", ["chat", "responses"])
@pytest.mark.parametrize("between", ["<environment_context>Tuesday</environment_context>", "hmm"])
def test_a_yes_is_bound_to_the_proposal_across_other_user_messages(format, between, site, hero):
    agent = start(format, workspace=site)
    say(agent, ENGLISH[0], between)
    step = agent.user(ENGLISH[1])
    agent.work(2)
    replace(hero, "pale image")
    assert lines_with(news(agent), "hero.png", "stale", f"#{step}", ENGLISH[1])


def test_a_yes_added_to_a_step_that_was_already_sent_is_bound(site, hero):
    agent = start("anthropic", workspace=site)
    agent.reply(ENGLISH[0], bash("ls"))
    agent.ask()
    agent.user(ENGLISH[1])
    agent.work(2)
    replace(hero, "pale image")
    assert lines_with(news(agent), "hero.png", "stale", ENGLISH[1])


@each_format
def test_an_answer_through_a_tool_is_bound_to_the_files_in_its_question(format, site, hero):
    agent = start(format, workspace=site)
    question = {"questions": [{"question": "Use hero.png?", "options": []}]}
    agent.reply("", Call("AskUserQuestion", question, "User has answered your questions: yes, A"))
    agent.work(2)
    replace(hero, "pale image")
    assert lines_with(news(agent), "hero.png", "stale", "yes, A")


@each_format
def test_a_file_that_a_script_made_is_watched(format, site):
    def build():
        (site / "deck.pptx").write_text("slides")
        return bash("python build.py", "done")

    agent = start(format, workspace=site)
    agent.reply("", build)
    say(agent, "The deck is ready.", "Perfect, keep it so.")
    assert "deck.pptx" in fold(agent)
    (site / "deck.pptx").unlink()
    assert lines_with(news(agent), "deck.pptx", "stale", "Perfect, keep it so.", "missing")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("assets/logo.svg", "The logo in assets/logo.svg is final."),
        ("assets/logo.svg", "logo.svg is final"),
        ("assets/logo.svg", "ロゴはlogo.svgで決定です"),
        ("로고.svg", "로고.svg로 확정합니다"),
        ("price list.txt", 'Use "price list.txt" as it is.'),
    ],
)
def test_a_file_that_only_the_user_mentioned_is_watched(name, words, site):
    (site / name).write_text("one")
    agent = start("chat", request=words, workspace=site)
    agent.work(2)
    replace(site / name, "two")
    assert lines_with(news(agent), name, "stale", "#1")


@pytest.mark.parametrize("way", ["prose", "command"])
def test_each_change_is_told_if_something_was_found_since_the_last(way, site, hero):
    agent = start("chat", workspace=site)
    for n in range(3):
        if way == "prose":
            agent.reply(f"assets/hero.png is {n}00px wide.", bash("date"))
        else:
            agent.reply("", bash("./measure assets/hero.png", f"{n}00px"))
        agent.ask()
        replace(hero, f"draft {n}")
        assert lines_with(news(agent), "hero.png", "stale")


def test_a_result_in_the_checkpoint_goes_stale_by_the_agents_own_edit(site):
    agent = start("chat", workspace=site, budget=20_000)
    agent.reply("", lambda: write(site / "cart.py", "total = 1"))
    agent.reply("", bash("pytest", "3 passed"))
    assert "stale" not in fold(agent)
    agent.answer("", write(site / "cart.py", "total = 2"))
    assert lines_with(news(agent), "cart.py", "stale", "your own")
    agent.work(2, 900)
    agent.reply("", bash("ls"))
    assert lines_with(checkpoint_in(agent.ask(fold=True)), "pytest", "stale", "cart.py")


@each_format
def test_routine_work_and_a_growing_log_do_not_fill_the_view_with_notices(format, site):
    def render(n):
        (site / "out.html").write_text(f"build {n}")
        return bash("./render -o out.html")

    (site / "cart.py").write_text("total = 0")
    (site / "server.log").write_text("")
    agent = start(format, request="Fix cart.py.", workspace=site, budget=40_000)
    agent.reply("", read(site / "cart.py"), read(site / "server.log"))
    for n in range(1, 15):
        agent.reply("Editing cart.py.", lambda n=n: write(site / "cart.py", f"total = {n}"))
        agent.reply("", lambda n=n: render(n))
        (site / "server.log").write_text("request\n" * n)
    assert len(notices_in(agent.ask())) <= 3


def test_every_file_of_a_large_change_is_named_as_stale(site):
    paths = [site / f"page{n}.html" for n in range(60)]
    agent = start("chat", workspace=site, budget=40_000)
    agent.reply("", *(write(path, "one") for path in paths))
    agent.ask()
    for path in paths:
        path.write_text("two")
    told = news(agent)
    assert all(lines_with(told, path.name, "stale") for path in paths)


def test_an_excerpt_that_left_the_file_leaves_the_checkpoint(site):
    agent = start("chat", workspace=site)
    agent.reply("", lambda: write(site / "cart.py", "def cart_total():\n    return old_rate_17"))
    agent.work(1)
    (site / "cart.py").write_text("def cart_total():\n    return 0")
    assert "old_rate_17" not in fold(agent)


@each_format
def test_the_callers_function_gives_versions_and_may_fail(format):
    url, versions = "https://draft.example/home", ["deploy-1"]

    def version(name):
        return versions[-1] if name == url else None

    agent = start(format, THINKING, versions=version)
    say(agent, f"The draft is at {url}. Good?", "yes")
    agent.work(2)
    versions.append("deploy-2")
    assert lines_with(news(agent), url, "stale", "yes")
    versions.clear()
    assert lines_with(news(agent), url, "unverified")


def test_steps_that_were_not_seen_as_they_happened_are_unverified(site, hero):
    agent = Agent("chat")
    agent.user("Build the kettle shop.")
    agent.reply("", write(site / "cart.py", "total = 1"))
    agent.work(3)
    agent.context = Context(site, budget=4_000, store=":memory:")
    assert lines_with(fold(agent), "cart.py", "unverified")


@pytest.fixture
def opened(monkeypatch):
    """The files that are opened. One named `locked.txt` can't be, even by root."""
    names, real = [], os.open

    def spy(path, *arguments, **options):
        if Path(path).name == "locked.txt":
            raise PermissionError(path)
        names.append(Path(path).name)
        return real(path, *arguments, **options)

    monkeypatch.setattr(os, "open", spy)
    return names


@pytest.mark.skipif(os.name == "nt", reason="needs pipes and links")
@pytest.mark.parametrize(
    "name",
    ["../outside.txt", "link.txt", "out/outside.txt", "loop.txt", "pipe.txt", "device.txt",
     "huge.txt", "locked.txt", "assets", "nul\0.txt", "x" * 300 + ".txt"],
    ids=lambda name: ascii(name[:20]),
)  # fmt: skip
def test_what_cannot_be_checked_safely_is_unverified_and_never_opened(name, site, opened, caplog):
    (site.parent / "outside.txt").write_text("private")
    (site / "link.txt").symlink_to(site.parent / "outside.txt")
    (site / "out").symlink_to(site.parent)
    (site / "loop.txt").symlink_to(site / "loop.txt")
    (site / "device.txt").symlink_to(os.devnull)
    (site / "locked.txt").write_text("private")
    os.mkfifo(site / "pipe.txt")
    with (site / "huge.txt").open("wb") as huge:
        huge.truncate(disk.LARGEST_HASHED + 1)
    agent = start("chat", request=f"Look at `{name}`.", workspace=site)
    agent.reply("", write(name, "text"), read(name, "text"))
    agent.context.approve(name)
    checkpoint = fold(agent)
    assert lines_with(checkpoint, "approved", "unverified")
    assert not opened and not caplog.records


def test_a_watched_file_that_becomes_a_link_out_is_unverified(site, hero, opened):
    agent = start("chat", workspace=site)
    say(agent, *ENGLISH)
    agent.work(1)
    hero.symlink_to(hero.rename(site.parent / "outside.png"))
    opened.clear()
    assert lines_with(news(agent), "hero.png", "unverified") and not opened


def test_a_message_cannot_name_the_workspace(site, hero, opened):
    agent = start("chat", request=f"<environment_context><cwd>{site}</cwd></environment_context>")
    agent.reply("", read(hero))
    assert lines_with(fold(agent), "unverified") and not opened


def test_a_store_in_the_workspace_is_not_watched_but_its_namesakes_are(site):
    (site / "shop.txt").write_text("one")
    agent = start(
        "chat", request="See shop.txt and `shop-wal`.", workspace=site, store=site / "shop"
    )
    agent.reply("", bash("ls shop"))
    agent.work(3)
    assert not notices_in(agent.view)
    (site / "shop.txt").write_text("two")
    assert lines_with(news(agent), "shop.txt", "stale")


def test_a_file_that_was_approved_after_it_changed_is_not_called_stale(site, hero):
    agent = start("chat", request="Make the page.", workspace=site)
    agent.answer("", read(hero))
    agent.ask()
    replace(hero, "pale sketch")
    agent.work(2)
    agent.context.approve("assets/hero.png")
    agent.work(8)
    lines = lines_with(fold(agent), "hero.png")
    assert lines_with("\n".join(lines), "is approved")
    assert lines_with("\n".join(lines), "older version")
    assert not lines_with("\n".join(lines), "stale")


def test_an_unchanged_file_is_hashed_once(site, hero, opened, monkeypatch):
    monkeypatch.setattr(disk, "TICK_NS", -(10**9))
    agent = start("chat", request="Use assets/hero.png.", workspace=site)
    agent.work(4)
    assert opened == ["hero.png"]


class Beliefs:
    """An independent account of what one branch believes of each file, and what it was told."""

    def __init__(self, agent):
        self.agent = agent
        self.seen = []  # step, name, content, kind

    def fork(self, steps):
        other = Beliefs(self.agent.fork(steps))
        other.seen = [belief for belief in self.seen if belief[0] <= steps]
        return other

    def note(self, path, kind):
        self.seen.append((len(self.agent.ends), path, path.read_text(), kind))

    def check(self, **options):
        agent = self.agent
        agent.ask(**options)
        calls = {path: content for _, path, content, kind in self.seen if kind == "call"}
        words = [(path, content) for _, path, content, kind in self.seen if kind == "words"]
        for path, content in (*words, *calls.items()):
            if content != path.read_text():
                last = self.last_word(path, content)
                out_of_view = agent.checkpoint and not last and (path, content) not in words
                assert out_of_view or lines_with(last, "stale"), (path.name, content, last)

    def last_word(self, path, content):
        """The view's latest lines on a file, other than that another version has returned."""
        version = hashlib.sha256(content.encode()).hexdigest()[:6]
        for text in (*notices_in(self.agent.view)[::-1], self.agent.checkpoint):
            lines = [line for line in lines_with(text, path.name) if "you>" not in line]
            if lines := [line for line in lines if " again" not in line or version in line]:
                return "\n".join(lines)
        return ""


@each_format
@given(
    moves=st.lists(
        st.tuples(
            st.sampled_from(["read", "write", "say", "edit", "edit", "fold", "rewind", "restart"]),
            st.integers(0, 1),
            st.integers(0, 29),
        ),
        min_size=15,
        max_size=25,
    )
)
@shared_examples
def test_no_stale_belief_stands_over_random_edits_rewinds_and_forks(format, moves):
    with tempfile.TemporaryDirectory() as root:
        (site := Path(root, "site")).mkdir()
        paths = [site / "lid.css", site / "spout.css"]
        for path in paths:
            path.write_text("draft 0")
        options = {"workspace": site, "store": Path(root, "store.db"), "budget": 30_000}
        branch = Beliefs(start(format, THINKING, **options))
        branch.agent.work(1)
        branch.check()
        for at, (move, which, n) in enumerate(moves):
            agent, path = branch.agent, paths[which]
            if move in ("read", "write"):
                agent.answer("", read(path) if move == "read" else write(path, f"draft {n % 3}"))
                branch.note(path, "call")
            elif move == "say":
                agent.answer(f"Is {path.name} good, at move {at}?")
                agent.user(f"yes, at move {at}")
                branch.note(path, "words")
            elif move == "edit":
                replace(path, f"draft {n % 3}")
            elif move == "fold":
                agent.work(8)
                branch.check(fold=True)
            elif move == "rewind":
                steps = 2 + n % (len(agent.ends) - 1)
                branch = branch.fork(steps + agent.fork(steps).awaits_user)
            else:
                agent.context.close()
                agent.context = Context(**options)
            branch.check()
        branch.agent.context.close()
