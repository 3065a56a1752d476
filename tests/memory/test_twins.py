"""Conversations never cross."""

import pytest
from editing import Editor, context_on
from scripted import Habits, fold, say, text_of

from carryon.errors import ConversationError
from carryon.runtime import sessions
from carryon.store.store import Store

RULE = "Prices stay in euros."
GREETING = [{"role": "user", "content": "hi"}, {"role": "assistant", "content": "Hello!"}]
HOURS = [{"role": "user", "content": "Hours?"}, {"role": "assistant", "content": "Nine to five."}]


def order(number):
    return {"role": "user", "content": f"My order is ORDER-{number}."}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store.db"


@pytest.mark.parametrize("shared", [GREETING, GREETING + HOURS * 3])
@pytest.mark.parametrize("live", [False, True])
def test_no_id_leads_into_a_twins_words(shared, live, store):
    given = {}
    for number in (1111, 2222, 3333):
        history, context = [*shared, order(number)], context_on(store)
        ends = range(1, len(history) + 1, 2) if live else [len(history)]
        given[number] = {context.serve(history[:end]).conversation for end in ends} - {""}
    for number, (id,) in given.items():
        assert [n for n in given if f"ORDER-{n}" in context.handoff(id)] == [number]


def test_twins_that_commit_at_once_are_parted(store, monkeypatch):
    first, second, commit = context_on(store), context_on(store), Store.commit
    served = []

    def late(*arguments):
        monkeypatch.setattr(Store, "commit", commit)
        served.append(first.serve([*GREETING, order(1111)]))
        return commit(*arguments)

    monkeypatch.setattr(Store, "commit", late)
    served.append(second.serve([*GREETING, order(2222)]))
    handoffs = [second.handoff(each.conversation) for each in served]
    assert [("1111" in text, "2222" in text) for text in handoffs] == [(True, False), (False, True)]


@pytest.mark.parametrize("viewed_again", [False, True])
def test_a_pin_before_the_first_reply_reaches_its_run_after_a_restart_and_no_twin(
    viewed_again, store
):
    context = context_on(store)
    context.view(GREETING[:1])
    context.pin(RULE, conversation=GREETING[:1])
    if viewed_again:
        assert RULE in text_of(context_on(store).view(GREETING[:1]))
    assert RULE in text_of(context_on(store).view([*GREETING, order(1111)]))
    for history in (GREETING[:1], [*GREETING, order(2222)]):
        assert context_on(store).view(history) == history


def test_a_pin_for_one_of_two_runs_that_look_alike_is_refused():
    context = context_on(":memory:")
    for _ in range(2):
        context.view(GREETING[:1])
    with pytest.raises(ConversationError, match="name="):
        context.pin(RULE, conversation=GREETING[:1])


def test_names_part_runs_that_are_alike_in_every_word(store):
    context_on(store).pin(RULE, name="ann")
    for history in (GREETING[:1], [*GREETING, order(1)]):
        assert context_on(store).view(history, name="bob") == history
        assert context_on(store).view(history) == history
        assert context_on(store).view(history, name="ann", caller="other") == history
        assert RULE in text_of(context_on(store).view(history, name="ann"))


def test_a_rewind_in_a_short_chat_keeps_its_pins():
    agent = Editor("chat", context_on(":memory:"))
    agent.context.pin(RULE)
    say(agent, "Which metal?", "Copper.")
    say(agent, "Which lid?", "A flat one.")
    agent.ask()
    again = agent.fork(3)
    say(again, "Which spout?", "A long one.")
    again.context.pin("Use tin.")
    assert RULE in fold(again) and "Use tin." in again.text and "flat" not in again.text


def test_twins_both_keep_the_notice_that_their_thinking_is_bound_to(store, tmp_path):
    context_on(store, workspace=tmp_path).pin(RULE, project=True)
    twins = [Editor("anthropic", None, habits=Habits(thinking=True)) for _ in range(2)]
    for _ in range(3):
        for twin in twins:
            twin.context = context_on(store, workspace=tmp_path)
            twin.probe(1)
            assert twin.text.count(RULE) == 1


def test_memory_is_bounded_however_many_callers_there_are(monkeypatch):
    monkeypatch.setattr(sessions, "MOST_CALLERS", 5)
    monkeypatch.setattr(sessions, "MOST_BYTES", 5 * sessions.LEAST_WEIGHT)
    monkeypatch.setattr("carryon.runtime.openings.MOST_IN_MEMORY", 5)
    context = context_on(":memory:")
    for caller in map(str, range(30)):
        context.view([order(0)], caller=caller)
        context.view([*GREETING, order(1)], caller=caller)
    held = context._sessions
    assert [len(each) for each in (held._served, held._sessions, held.openings._unstored)] == [
        5
    ] * 3
