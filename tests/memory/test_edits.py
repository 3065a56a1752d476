"""A conversation survives its client's edits."""

import sqlite3
from contextlib import closing

import pytest
import rules
from editing import CLEARED, SUMMARY, Editor, context_on
from scripted import (
    Agent,
    Call,
    Habits,
    bash,
    checkpoint_id,
    filler,
    fold,
    lines_with,
    picture,
    read,
    say,
)

from carryon import Client
from carryon.store.store import Store

each_format = pytest.mark.parametrize("format", rules.FORMATS)
RULE = "Prices stay in euros."
EDITS = {
    "clear": lambda agent: agent.clear(),
    "trim": lambda agent: agent.trim(),
    "date": lambda agent: agent.reopen(f"Build the kettle shop. Today is day {len(agent.ends)}."),
    "summarise": lambda agent: agent.reopen(f"Summary {len(agent.ends)}: half built.", keep=2),
}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.db"


def conversations(store):
    with closing((opened := Store(str(store))).database):
        return opened.conversations()


def size(store):
    with closing(sqlite3.connect(store)) as connection:
        return connection.execute("PRAGMA page_count").fetchone()[0]


@each_format
@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("restart", [False, True])
def test_an_edited_history_keeps_pins_versions_checkpoint_and_steps(format, edit, restart, store):
    (site := store.parent / "site").mkdir()
    (hero := site / "hero.txt").write_text("dark")
    agent = Editor(format, context_on(store, workspace=site))
    agent.probe("shelf KX-4471")
    agent.reply("", read(hero))
    say(agent, "Use hero.txt?", "yes, that one")
    agent.ask()
    agent.context.pin(RULE)
    checkpoint = fold(agent)
    for _ in range(2):
        EDITS[edit](agent)
        if restart:
            agent.context = context_on(store, workspace=site)
        agent.probe("more", words=5)
        assert agent.checkpoint == checkpoint
    hero.write_text("pale")
    agent.ask()
    assert lines_with(agent.text, "hero.txt", "stale") and RULE in agent.text
    assert "KX-4471" in agent.recall(2)
    assert "yes, that one" in fold(agent)
    assert len(conversations(store)) == 1


@each_format
@pytest.mark.parametrize("edit", EDITS)
def test_until_there_is_something_to_say_an_edited_history_passes_unchanged(format, edit):
    agent = Editor(format, context_on(":memory:", budget=50_000))
    for n in range(6):
        agent.probe(n)
        EDITS[edit](agent)
        assert agent.ask() == agent.sent


@each_format
def test_the_view_holds_what_the_client_sent_and_is_sized_so(format):
    agent = Editor(format, context_on(":memory:", budget=50_000))
    agent.context.pin(RULE)
    for n in range(4):
        agent.probe(f"secret-{n}")
    agent.ask()
    agent.clear()
    served = agent.context.serve(agent.request())
    assert CLEARED in str(served.view) and "secret-0" not in str(served.view)
    assert 0 < served.view_tokens - served.full_tokens < 100


@pytest.mark.parametrize("edit", EDITS)
def test_a_client_that_edits_at_every_call_does_not_grow_the_store(edit, tmp_path):
    for name in ("plain", "edited"):
        with context_on(tmp_path / name) as context:
            agent = Editor("anthropic", context)
            for n in range(60):
                agent.probe(n, words=400)
                if name == "edited":
                    EDITS[edit](agent)
    assert size(tmp_path / "edited") < size(tmp_path / "plain") * 1.3


def test_words_of_an_opening_that_was_trimmed_away_return_in_the_checkpoint():
    agent = Editor("chat", context_on(":memory:"), "Build it in copper.")
    agent.work(3)
    agent.reopen("Go on.", keep=2)
    assert "Build it in copper." in fold(agent)


def test_a_history_may_be_trimmed_to_start_with_a_reply():
    agent = Editor("chat", context_on(":memory:"))
    agent.context.pin(RULE)
    fold(agent)
    agent.work(2)
    assert RULE in str(agent.context.view(agent.history[-4:]))


def test_an_image_that_the_client_dropped_can_be_recalled():
    agent = Editor("anthropic", context_on(":memory:"))
    agent.probe(1)
    agent.reply("Send it.")
    step = agent.user("Here it is.", image=picture(1))
    agent.probe(2)
    agent.ask()
    agent.history[agent.ends[step - 1] - 1] = {"role": "user", "content": "Here it is.\n[image]"}
    agent.reply("", Call("screenshot", {}, "Taken."))
    assert agent.recall(step).images[0].data == picture(1)


@each_format
def test_reworded_words_of_the_user_replace_the_old_ones_and_lose_no_pin(format):
    agent = Editor(format, context_on(":memory:"))
    agent.probe(1)
    step = say(agent, "Which metal?", "Use zirconium.")
    agent.probe(2)
    agent.context.pin(RULE, conversation=agent.history)
    fold(agent)
    agent.history[agent.ends[step - 1] - 1] = agent.said("Use copper.")
    assert "Use copper." in fold(agent) and RULE in agent.text and "zirconium" not in agent.text


@each_format
def test_a_rewind_of_a_trimmed_history_sees_nothing_later(format):
    agent = Editor(format, context_on(":memory:"))
    agent.work(6, words=20)
    agent.trim(4)
    earlier = agent.fork(3)
    say(agent, "Which metal?", "Use zirconium.")
    agent.context.pin(RULE, conversation=agent.history)
    fold(agent)
    assert "zirconium" not in fold(earlier) and RULE not in earlier.text


@each_format
@pytest.mark.parametrize("known_by", [{"name": "order-17"}, {"client": Client("session-1")}])
@pytest.mark.parametrize("folded", [False, True])
def test_a_compacted_history_goes_on(format, known_by, folded, store):
    agent = Editor(format, context_on(store), habits=Habits(thinking=True), **known_by)
    agent.probe("shelf KX-4471")
    agent.ask()
    agent.context.pin(RULE)
    if folded:
        fold(agent)
    say(agent, "Which metal?", "Use copper.")
    agent.context.replied(agent.context.serve(agent.request(), **known_by), "Copper it is, then.")
    agent.reopen(SUMMARY, keep=0)
    for _ in range(3):
        agent.context = context_on(store)
        say(agent, "Done.", "Go on.")
        assert RULE in agent.text and ("Use copper." in agent.checkpoint) == folded
    assert "Use copper." in fold(agent) and SUMMARY in agent.text
    for words in ("KX-4471", "Copper it is"):
        query = {"checkpoint": checkpoint_id(agent.view), "query": words}
        assert words in agent.context.answer_recall(query)
    assert len(conversations(store)) == 1


@each_format
def test_a_pin_made_between_a_compaction_and_the_next_message_holds(format):
    agent = Editor(format, context_on(":memory:"))
    agent.work(3)
    agent.reply("Done.")
    side = agent.fork()
    side.user("Your task is to create a detailed summary of the conversation so far.")
    side.ask()
    agent.context.pin(RULE)
    agent.reopen(SUMMARY, keep=2)
    agent.user("Go on.")
    assert RULE in fold(agent)


@pytest.mark.parametrize("run", ["monday", "tuesday"])
def test_a_client_with_no_session_id_goes_on_after_compacting_within_a_run(run, store):
    agent = Editor("gemini", context_on(store), client=Client(run="monday"))
    agent.work(3)
    agent.reply("Done.")
    agent.context.pin(RULE)
    agent.context, agent.options = context_on(store), {"client": Client(run=run)}
    side = agent.fork()
    side.user("Summarise.")
    side.ask(preview=True)
    agent.reopen("<state_snapshot>Half built.</state_snapshot>", keep=0)
    say(agent, "Got it.", "Go on.")
    assert RULE in fold(agent) and len(conversations(store)) == 1
    stranger = Editor("gemini", agent.context, SUMMARY, client=Client(run="friday"))
    assert RULE not in fold(stranger)


def test_a_session_id_alone_joins_nothing():
    """Titles, side questions and some sub-agents share it."""
    agent = Editor("anthropic", context_on(":memory:"), client=Client("session-1"))
    agent.work(2)
    agent.context.pin(RULE)
    side = Editor("anthropic", agent.context, "Survey the shelves.", client=Client("session-1"))
    stranger = Editor("anthropic", agent.context, SUMMARY, client=Client("session-2"))
    assert RULE not in fold(side) and RULE not in fold(stranger)


def test_a_named_chat_with_no_calls_survives_trimming(store):
    agent = Editor("chat", context_on(store), name="order-17")
    agent.context.pin(RULE, name="order-17")
    for n in range(12):
        say(agent, f"Answer {n}. {filler(20, n)}", "And then?")
        agent.trim(4)
    assert RULE in agent.text
    assert [f"Answer {n}." in agent.recall(2 + 2 * n) for n in range(11)] == [True] * 11


def test_ids_that_only_count_join_no_two_runs():
    context = context_on(":memory:")
    for request in ("Ship ORDER-1111.", "Ship ORDER-2222."):
        agent = Agent("chat", context)
        agent.user(request)
        agent.answer("", bash("ls"))
        agent.history[-1]["tool_call_id"] = agent.history[-2]["tool_calls"][0]["id"] = "call_0"
        handoff = context.handoff(agent.history)
    assert "ORDER-1111" not in handoff


@each_format
@pytest.mark.parametrize("echo", ["The shop is built.", "The shop is built, in other words."])
def test_the_final_reply_is_archived_and_a_pin_after_it_holds(format, echo, store):
    agent = Editor(format, context_on(store))
    agent.work(1)
    say(agent, "Shall I finish?", "Finish it.")
    served = agent.context.serve(agent.request())
    content = [{"type": "text", "text": "The shop is built."}]
    response = {"type": "message", "content": content, "stop_reason": "end_turn"}
    agent.context.report(served, response)
    later = context_on(store)
    later.pin(RULE, conversation=served.conversation)
    handoff = later.handoff()
    assert (
        "The shop is built." in handoff
        and not lines_with(handoff, "OPEN", "user>")
        and RULE in handoff
    )
    assert "The shop is built." in later.recall(5)
    agent.answer(echo)
    agent.user("Thanks.")
    assert RULE in str(agent.ask(preview=True)) and RULE in str(agent.ask())


@each_format
@pytest.mark.parametrize("next_format", rules.FORMATS)
def test_a_new_history_can_continue_a_conversation_in_any_format(format, next_format, store):
    monday = Editor(format, context_on(store), habits=Habits(thinking=True))
    monday.probe("shelf KX-4471")
    say(monday, "Which metal?", "Use copper.")
    monday.context.pin(RULE, conversation=monday.history)
    (context := context_on(store)).resume()
    tuesday = Editor(next_format, context, "Go on.", Habits(thinking=True), client=Client(run="1"))
    for _ in range(3):
        tuesday.work(1)
        assert "Use copper." in tuesday.checkpoint and RULE in tuesday.text
        assert "KX-4471" in context.answer_recall(
            {"checkpoint": checkpoint_id(tuesday.view), "step": 2}
        )
    assert "Build the kettle shop." in fold(tuesday) and RULE in tuesday.checkpoint
    assert RULE not in fold(Editor(next_format, context, "Go on.", client=Client(run="2")))
