"""Recall by step and by search words, within one branch of one caller's conversation."""

import re
import time

import pytest
import rules
from scripted import Call, bash, checkpoint_id, filler, fold, picture, say, start

from carryon import CarryOnError, Context, recall_tool
from carryon.errors import ConversationError

each_format = pytest.mark.parametrize("format", rules.FORMATS)


def hits(recalled):
    return [int(number) for number in re.findall(r"(?m)^#(\d+)", recalled)]


def pages(context, what):
    return [context.recall(what, page=n + 1) for n in range(context.recall(what).pages)]


@each_format
def test_the_original_comes_back_after_a_restart_a_week_later(format, tmp_path, monkeypatch):
    agent = start(format, store=tmp_path / "store.db")
    step = agent.reply("Weighing.", bash("./weigh --all", "lid   41.5 g\n\n\tspout 12 g"))
    fold(agent)
    agent.context.close()
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 7 * 86_400)
    later = Context(store=tmp_path / "store.db")
    recalled = later.recall(step)
    assert "Weighing." in recalled and "./weigh --all" in recalled
    assert "| lid   41.5 g\n| \n| \tspout 12 g" in recalled
    assert later.recall(f"#{step}") == recalled
    assert later.answer_recall({"checkpoint": checkpoint_id(agent.view), "step": step}) == recalled


@pytest.mark.parametrize("output", [filler(9_000), "ab" * 30_000], ids=["lines", "one line"])
def test_the_pages_of_a_long_step_add_up_to_it(output):
    agent = start("chat")
    step = agent.reply("", bash("./dump", output))
    agent.ask()
    found = pages(agent.context, step)
    assert len(found) > 3 and max(map(len, found)) < 13_000
    quoted = [line[2:] for page in found for line in page.splitlines() if line.startswith("| ")]
    assert "".join(quoted).endswith(output.replace("\n", ""))
    for page in (0, len(found) + 1):
        with pytest.raises(ConversationError, match="no page"):
            agent.context.recall(step, page=page)


@pytest.mark.parametrize("format", ["anthropic", "responses"])
def test_images_come_back_in_pages(format):
    agent, images = start(format), [picture(n) for n in range(9)]
    step = agent.reply("", *(Call("screenshot", {}, "Taken.", image=data) for data in images))
    fold(agent)
    found = [image for page in pages(agent.context, step) for image in page.images]
    assert [(image.mime, image.data) for image in found] == [("image/png", d) for d in images]


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("错误：不支持的颜色配置文件", "颜色配置"),
        ("错误：不支持的颜色配置文件", "颜色"),
        ("画像の読み込みがまだ遅いです", "読み込み"),
        ("모바일에서 더 잘 읽힙니다", "모바일"),
        ("모바일에서 더 잘 읽힙니다", "모바일은"),
        ("यह रंग समर्थित नहीं है", "समर्थित"),
        ("A AÇÃO falhou", "ação"),
        ("at src/shop/cart_total.py:41", "src/shop/cart_total.py"),
        ("at src/shop/cart_total.py:41", "cart_total"),
        ("std::vector<Kettle>::push_back()", "vector<Kettle>::push_back"),
        ("calls parseHeader twice", "parseheader"),
        ('say "NEAR" OR not*', '"NEAR" OR not* ('),
        ("unsupported colour profile", "profile of the colour"),
    ],
)
def test_search_finds_any_script_and_paths_and_symbols(text, query):
    agent = start("chat")
    agent.reply("", bash("./other", "src/shop/other.py 文件 total"))
    step = agent.reply("", bash("./check", f"{filler(100)}\n{text}"))
    agent.work(2)
    recalled = agent.context.recall(query)
    assert hits(recalled)[0] == step and text in recalled


def test_search_results_are_ranked_and_paged():
    agent = start("chat")
    best = agent.reply("", bash("./check", "gasket gasket gasket"))
    steps = [agent.reply("", bash("./check", f"gasket\n{filler(100, n)}")) for n in range(19)]
    agent.ask()
    found = [hits(page) for page in pages(agent.context, "gasket")]
    assert len(found) > 1 and found[0][0] == best
    assert sorted(step for page in found for step in page) == [best, *steps]
    assert all("No step" in agent.context.recall(query) for query in ("zeppelin", "", '"*'))


@each_format
def test_recall_reaches_no_other_branch_conversation_or_caller(format):
    agent = start(format)
    agent.work(1)
    branch, run, stranger = agent.fork(), agent.fork(1), agent.fork()
    stranger.caller = "stranger"
    metals = {"tin": agent, "zinc": branch, "iron": run, "gold": stranger}
    for metal, each in metals.items():
        say(each, "Which metal?", f"Use {metal}.")
        fold(each)
    for metal, each in metals.items():
        for which in (checkpoint_id(each.view), each.history):
            found = each.context.recall(" ".join(metals), conversation=which, caller=each.caller)
            assert re.findall(r"Use (\w+)\.", found) == [metal]
    for id, caller in ((checkpoint_id(stranger.view), ""), (checkpoint_id(agent.view), "stranger")):
        assert "no conv" in agent.context.answer_recall(
            {"checkpoint": id, "step": 1}, caller=caller
        )
        with pytest.raises(ConversationError):
            agent.context.pin("Use lead.", conversation=id, caller=caller)


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"step": 999},
        {"step": -1},
        {"step": "two"},
        {"step": [2]},
        {"step": 10**30},
        {"step": 2, "page": 9},
        {"step": 2, "checkpoint": "%"},
        {"step": 2, "checkpoint": "0" * 12},
        {"step": 2, "checkpoint": None},
    ],
)
def test_a_wrong_call_to_the_tool_gets_the_reason(arguments):
    agent = start("chat")
    fold(agent)
    answer = agent.context.answer_recall({"checkpoint": checkpoint_id(agent.view)} | arguments)
    assert answer.startswith("Recall failed: ")


@each_format
def test_the_checkpoint_says_how_to_recall_only_where_the_agent_can(format):
    assert "recall" not in fold(start(format)).lower()
    assert "look_back(" in fold(start(format, recall="look_back"))
    agent = start(format)
    agent.tools += [recall_tool(format, "mcp__carryon__recall")]
    assert "mcp__carryon__recall(" in fold(agent)


def test_an_unknown_format_has_no_tool_definition():
    with pytest.raises(CarryOnError, match=r"must be one of: .*anthropic"):
        recall_tool("converse")


def test_a_recalled_text_can_be_sent_as_it_is():
    context = Context(store=":memory:")
    history = [{"role": "user", "content": context.answer_recall({})}]
    assert context.view(history) == history
