"""A server that cuts long prompts silently is noticed, and one that only counts oddly is not."""

import pytest
from scripted import Agent, Habits, bash, filler

from carryon import Context

WINDOW = 4_096


def run(count, words=250, tool_words=0, **fields):
    """The size of each view, where the server reports `count(size, the size before)`."""
    sizes = [0]
    with Context(store=":memory:", budget=500_000) as context:
        agent = Agent("chat")
        agent.tools.append(agent.tool("Huge", description=filler(tool_words)))
        agent.user("Count the kettles.")
        for n in range(30):
            agent.reply("", bash(f"./count {n}", filler(words, n)))
            served = context.serve(agent.request() | fields)
            context.report(served, prompt=count(served.view_tokens, sizes[-1]))
            sizes.append(served.view_tokens)
    return sizes


@pytest.mark.parametrize("kept", [WINDOW // 2, WINDOW - 100])
def test_views_come_to_fit_a_server_that_cuts(kept, caplog):
    sizes = run(lambda size, _: size if size <= WINDOW else kept)
    assert 1 <= sum(size > WINDOW for size in sizes) <= 3
    assert caplog.text.count("folded to fit") == 1


def test_where_no_fold_can_fit_the_user_is_told_and_nothing_is_folded(caplog):
    sizes = run(lambda size, _: WINDOW // 2, tool_words=5_000)
    assert sizes == sorted(sizes)
    assert caplog.text.count("tools alone are more") == 1


@pytest.mark.parametrize(
    "count",
    [
        pytest.param(lambda size, _: size // 2, id="a thrifty tokenizer"),
        pytest.param(lambda size, _: 100, id="a placeholder"),
        pytest.param(lambda size, before: size - before, id="without its cache"),
    ],
)
def test_an_odd_count_is_no_cut(count, caplog):
    sizes = run(count, words=1_000)
    assert sizes == sorted(sizes) and not caplog.text


def test_clearing_that_the_request_asks_for_is_no_cut(caplog):
    sizes = run(lambda size, _: min(size, WINDOW), context_management={"edits": []})
    assert sizes == sorted(sizes) and not caplog.text


def test_reasoning_that_a_new_turn_drops_is_no_cut(caplog):
    with Context(store=":memory:", budget=500_000) as context:
        agent, thought = Agent("responses", habits=Habits(thinking=True)), 0
        agent.user(filler(2_000))
        for n in range(30):
            agent.reply("", bash(f"./count {n}", filler(250, n)))
            thought = 0 if n % 10 == 9 else thought + 400
            served = context.serve(agent.request())
            usage = {"input_tokens": served.view_tokens + thought, "input_tokens_details": {}}
            context.report(served, usage | {"output_tokens_details": {"reasoning_tokens": 400}})
    assert not served.changed and not caplog.text
