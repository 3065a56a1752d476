"""One `Context` with many conversations, and steering them."""

import asyncio
import gc
import json
import logging
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
import rules
from scripted import (
    Agent,
    Call,
    Habits,
    bash,
    checkpoint_id,
    checkpoint_in,
    filler,
    fold,
    lines_with,
    notices_in,
    read,
    say,
    start,
    text_of,
)

from carryon import CarryOnError, Context
from carryon.errors import ConversationError, HistoryError
from carryon.fold import stages
from carryon.store.store import Store
from carryon.workspace import watch

each_format = pytest.mark.parametrize("format", rules.FORMATS)
THINKING = Habits(thinking=True)
RULE = "Keep the body text at 11pt."


@each_format
@pytest.mark.parametrize("when", ["first", "before the reply", "during the reply", "later"])
def test_a_pin_is_in_every_view_until_it_is_withdrawn(format, when):
    agent = start(format, THINKING)
    agent.work(2 * (when == "later"))
    if when != "first":
        agent.ask()
    agent.context.pin(RULE)
    if when == "during the reply":
        agent.answer("", bash("ls"))
    for _ in range(20):
        agent.work(1)
        assert RULE in agent.text
    agent.context.unpin(RULE)
    assert "withdrew" in notices_in(agent.ask())[-1]
    assert RULE not in fold(agent)


@each_format
@pytest.mark.parametrize("steps", [0, 2])
def test_an_approval_is_in_every_view_until_it_is_withdrawn(format, steps, tmp_path):
    (tmp_path / "hero.png").write_text("one")
    agent = start(format, THINKING, workspace=tmp_path)
    agent.work(steps)
    agent.context.approve(tmp_path / "hero.png", reason="reads better on mobile")
    assert lines_with(text_of(agent.ask()), "hero.png", "approved", "reads better on mobile")
    assert lines_with(fold(agent), "hero.png", "approved", "reads better on mobile")
    agent.context.unapprove("hero.png")
    assert "withdrew" in notices_in(agent.ask())[-1]
    assert "reads better" not in fold(agent)


@pytest.mark.parametrize("views", [0, 1, 3])
def test_only_what_stands_can_be_withdrawn(views):
    agent = start("chat")
    agent.work(views)
    agent.context.pin(RULE)
    with pytest.raises(ConversationError, match="can't be withdrawn"):
        agent.context.unpin("Never said.")
    with pytest.raises(ConversationError, match="can't be withdrawn"):
        agent.context.unapprove("hero.png")
    agent.context.unpin(RULE)
    with pytest.raises(ConversationError):
        agent.context.unpin(RULE)
    assert RULE not in fold(agent)


def test_an_empty_pin_and_a_missing_file_are_refused(tmp_path):
    context = Context(tmp_path, store=":memory:")
    with pytest.raises(CarryOnError, match="some text"):
        context.pin(" ")
    with pytest.raises(CarryOnError, match="no file"):
        context.approve("hero.png")


@each_format
def test_two_runs_that_open_alike_share_nothing(format):
    first = start(format, THINKING)
    second = first.fork()
    first.context.pin(RULE)
    first.work(2)
    second.work(2)
    assert RULE in fold(first) and RULE not in fold(second)
    for call in (first.context.pin, first.context.recall):
        with pytest.raises(ConversationError, match="more than one"):
            call("lid")
    second.context.pin("Use tin.", conversation=checkpoint_id(second.view))
    assert "Use tin." in text_of(second.ask()) and "Use tin." not in text_of(first.ask())


def test_a_pin_is_kept_when_the_first_reply_repeats_an_earlier_runs():
    context = Context(store=":memory:")
    for rule in ("Use tin.", "Use copper."):
        agent = Agent("chat", context)
        agent.user("Hello.")
        context.pin(rule, conversation=agent.history)
        agent.reply("Hello!")
        agent.user(f"Begin, for the {len(rule)}th time.")
        assert rule in text_of(agent.ask())
    assert "Use copper." not in text_of(agent.fork(1).ask())


@pytest.mark.parametrize("format", ["anthropic", "responses"])
def test_a_notice_on_a_bare_string_survives_a_flip_to_blocks(format):
    agent = start(format, Habits(whole=False, thinking=True, flips=True))
    agent.context.pin(RULE)
    agent.work(3)
    assert RULE in agent.text


@each_format
def test_a_preview_is_the_view_to_come_and_leaves_no_trace(format, tmp_path):
    agent = start(format, THINKING, workspace=tmp_path)
    agent.context.pin(RULE)
    assert agent.ask(preview=True) == agent.ask()
    (notes := tmp_path / "notes.txt").write_text("one")
    agent.reply("", read(notes))
    agent.ask()
    notes.write_text("two")
    assert "stale" in text_of(agent.ask(preview=True))
    notes.write_text("one")
    assert "stale" not in text_of(agent.ask())
    long = agent.fork()
    long.answer("", bash("./dump", filler(2_000)))
    long.answer("", bash("./dump", filler(2_000, 1)))
    assert checkpoint_in(long.ask(preview=True)) and not agent.folds
    with pytest.raises(ConversationError, match="no step"):
        agent.context.recall(3)


def test_a_preview_honours_fold():
    agent = start("chat", budget=50_000)
    agent.work(6)
    assert checkpoint_in(agent.ask(preview=True, fold=True))
    assert not checkpoint_in(agent.ask()) and not agent.folds


def test_a_fold_leaves_the_garbage_collector_on(monkeypatch):
    states, real = [], stages.fold
    monkeypatch.setattr(
        stages, "fold", lambda *given: states.append(gc.isenabled()) or real(*given)
    )
    fold(start("chat"))
    assert states and all(states)


def test_threads_share_one_context(tmp_path):
    context = Context(tmp_path, budget=3_000, store=tmp_path / "store.db")

    def run(n):
        agent = Agent(rules.FORMATS[n % 3], context, THINKING)
        agent.user("Build the kettle shop.")
        agent.reply("", bash("whoami"))
        context.pin(f"I am worker{n}.", conversation=agent.history)
        return fold(agent)

    with ThreadPoolExecutor(6) as pool:
        for n, checkpoint in enumerate(pool.map(run, range(6))):
            assert f"worker{n}" in checkpoint and checkpoint.count("worker") == 1


@each_format
def test_replicas_that_race_serve_the_same_view_and_fold_once(format, tmp_path):
    folds = []
    replicas = [
        Context(budget=3_000, store=tmp_path / "store.db", on_fold=folds.append) for _ in range(3)
    ]
    agent = Agent(format, habits=THINKING)
    agent.user("Build the kettle shop.")
    with ThreadPoolExecutor(3) as pool:
        for n in range(20):
            agent.view, *others = pool.map(lambda c: c.view(agent.request()), replicas)
            assert others == [agent.view] * 2
            rules.check(format, agent.view)
            agent.answer("", bash(f"./survey {n}", filler(300, n)))
    assert folds and len({event.step for event in folds}) == len(folds)


def before_next_commit(monkeypatch, action):
    commit = Store.commit

    def late(*arguments):
        monkeypatch.setattr(Store, "commit", commit)
        action()
        return commit(*arguments)

    monkeypatch.setattr(Store, "commit", late)


def test_a_fold_is_announced_though_another_commit_came_first(tmp_path, monkeypatch):
    agent = start("chat", store=tmp_path / "store.db")
    agent.work(6)
    other = Context(store=tmp_path / "store.db")
    before_next_commit(monkeypatch, lambda: other.pin(RULE, conversation=agent.fork(2).history))
    agent.ask(fold=True)
    assert [event.text for event in agent.folds] == [agent.checkpoint]


def test_a_pin_withdrawn_twice_at_once_harms_no_view(tmp_path, monkeypatch):
    agent = start("chat", store=tmp_path / "store.db")
    agent.work(2)
    agent.context.pin(RULE)
    agent.ask()
    other = Context(store=tmp_path / "store.db")
    before_next_commit(monkeypatch, lambda: other.unpin(RULE))
    with pytest.raises(ConversationError, match="can't be withdrawn"):
        agent.context.unpin(RULE)
    assert RULE not in fold(agent)


def test_each_fold_is_logged_and_a_failing_callback_is_contained(caplog):
    agent = Agent("chat", Context(store=":memory:", on_fold=lambda event: 1 / 0))
    agent.user("Build the kettle shop.")
    with caplog.at_level(logging.INFO, "carryon"):
        fold(agent)
    assert checkpoint_id(agent.view) in caplog.messages[0] and "on_fold" in caplog.messages[1]


@each_format
def test_a_fold_that_would_not_shrink_the_view_changes_nothing(format):
    agent = start(format)
    agent.work(2, words=5)
    assert agent.ask(fold=True) == agent.sent and not agent.folds


@each_format
def test_no_fold_is_written_while_the_view_is_mostly_the_users_words(format, monkeypatch):
    agent = start(format, budget=2_000)
    with monkeypatch.context() as patch:
        patch.setattr(stages, "compile_fold", lambda *_, **__: pytest.fail("it would be refused"))
        for n in range(30):
            say(agent, "Noted.", filler(100, n))
    agent.work(12)
    assert agent.folds


@each_format
@pytest.mark.parametrize("stage", [(stages, "compile_fold"), (watch, "look")])
def test_a_failing_stage_gives_a_valid_view_and_is_logged_once(
    format, stage, tmp_path, monkeypatch, caplog
):
    agent = start(format, THINKING, workspace=tmp_path)
    fold(agent)
    with monkeypatch.context() as patch:
        patch.setattr(*stage, lambda *_, **__: 1 / 0)
        agent.work(15)
    assert len(caplog.records) == 1
    fold(agent)


@each_format
def test_the_budget_grows_for_a_conversation_that_reads_again_what_was_folded(format):
    agent, sources = start(format, budget=3_000), [filler(600, n) for n in range(3)]
    for n in range(24):
        agent.reply("", read(f"src/part{n % 3}.py", sources[n % 3]))
    assert max(event.tokens_before for event in agent.folds) > 3_000 + 1_000
    other = Agent(format, agent.context)
    other.user("Another task.")
    other.work(15)
    assert other.checkpoint


@each_format
def test_the_caller_may_change_its_messages_in_place_and_its_view(format):
    agent = start(format)
    agent.reply("Which metal?")
    agent.user("Use zirconium.")
    fold(agent)
    for message in rules.messages_of(agent.view):
        if "<checkpoint" in str(message):
            message |= agent.said("Spoiled.")
    assert "Use zirconium." in checkpoint_in(agent.ask())
    agent.history[agent.ends[2] - 1] |= agent.said("Use copper.")
    assert "Use copper." in fold(agent) and "zirconium" not in agent.text


@each_format
def test_undecoded_messages_and_aview_give_the_same_view(format):
    agent = start(format, Habits(whole=False))
    fold(agent)
    raw = [msgspec.Raw(json.dumps(message)) for message in agent.history]
    view = asyncio.run(agent.context.aview(raw))
    assert msgspec.json.decode(msgspec.json.encode(view)) == agent.view


@each_format
def test_half_an_emoji_and_a_nul_are_stored_and_come_back(format, tmp_path):
    odd = "cut \ud83d here\x00"
    agent = start(format, request=odd, store=tmp_path / "store.db", workspace=tmp_path)
    agent.reply("", bash(odd, odd, 1), read(f"{odd}.txt", odd), Call(odd, {odd: odd}, odd))
    agent.context.pin(odd)
    checkpoint = fold(agent)
    agent.context = Context(tmp_path, store=tmp_path / "store.db")
    assert checkpoint_in(agent.ask()) == checkpoint
    assert "\ud83d" in agent.context.recall(2) and "#2" in agent.context.recall(odd)


@pytest.mark.parametrize(
    "request_",
    [
        {"input": "Hello."},
        {"input": [{"role": "user", "content": "Go on."}], "previous_response_id": "resp_1"},
        {"input": [{"role": "user", "content": "Go on."}], "conversation": "conv_1"},
        {"messages": [{"role": "user", "content": "Go on."}], "thread": {"type": "continue"}},
        [],
    ],
)
def test_a_request_whose_history_is_not_here_passes_unchanged(request_):
    context = Context(store=":memory:")
    context.pin(RULE)
    assert context.view(request_) == request_


@pytest.mark.parametrize("given", [None, "Hello.", {"model": "m"}, ["Hello."], [{}], [object()]])
def test_what_is_not_a_history_is_refused_with_the_reason(given):
    with pytest.raises(HistoryError, match="message"):
        Context(store=":memory:").view(given)


@pytest.mark.parametrize(
    "odd",
    [
        {"role": "user", "content": None},
        {"role": "user", "content": [None, 7, {"type": None}, {"type": "image"}]},
        {"role": "user", "content": [{"type": "tool_result"}, {"type": "hologram", "x": [1]}]},
        {"role": "assistant", "content": [], "tool_calls": [{"function": {"arguments": "{"}}]},
        {"role": "narrator", "content": {"text": "Meanwhile."}},
        {"type": "item_reference", "id": "msg_1"},
        {"type": "tool_search_call", "content": [{"type": "tool_addition"}]},
    ],
)
@each_format
def test_an_unknown_shape_passes_whole_and_can_be_folded(format, odd):
    agent, context = Agent(format), Context(budget=4_000, store=":memory:")
    agent.user("Build the kettle shop.")
    agent.work(2)
    agent.add(odd)
    assert context.view(agent.history)[-1] is odd
    agent.work(15)
    assert checkpoint_in(context.view(agent.history))


def test_a_refused_signature_is_repaired_even_in_a_short_history():
    agent = start("anthropic", Habits(thinking=True))
    agent.reply("", bash("ls"))
    agent.context.unbound(agent.context.serve(agent.request()))
    assert '"thinking"' not in json.dumps(agent.ask()["messages"])
