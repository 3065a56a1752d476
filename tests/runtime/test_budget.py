"""A view keeps to the budget and to the window."""

import json
from importlib.resources import files

import pytest
import rules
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
    start,
)

from carryon import Context, recall_tool
from carryon.core.tokens import estimate

each_format = pytest.mark.parametrize("format", rules.SOME_FORMATS)


@each_format
def test_a_short_message_after_a_fold_causes_no_second_fold(format):
    agent = start(format)
    agent.work(6)
    agent.reply("", bash("./dump", filler(3_000)))
    agent.ask()
    assert len(agent.folds) == 1
    say(agent, "That was long.", "ok")
    agent.ask()
    assert len(agent.folds) == 1


@each_format
@pytest.mark.parametrize("before", [0, 5])
def test_a_result_larger_than_the_window_is_sent_as_its_start_and_end(format, before):
    agent = start(format, Habits(thinking=True), window=16_000)
    agent.work(before)
    output = f"FIRST-LINE\n{filler(20_000)}\nMIDDLE-LINE\n{filler(20_000)}\nLAST-LINE"
    step = agent.reply("", bash("./dump", output))
    agent.ask()
    assert "FIRST-LINE" in agent.text and "LAST-LINE" in agent.text
    assert lines_with(agent.text, "cut", f"#{step}") and estimate(agent.text) < 16_000
    assert f"#{step}" in agent.context.recall("MIDDLE-LINE")


@pytest.fixture(scope="module")
def count_tokens():
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    tekken = Tekkenizer.from_file(str(files("mistral_common") / "data" / "tekken_240911.json"))
    return lambda text: len(tekken.encode(text, bos=False, eos=False))


@pytest.mark.parametrize(
    "prose",
    [
        "我们先检查登录页面在手机上的显示效果，然后修改按钮的颜色。测试已经通过，但是图片加载仍然很慢，需要压缩以后再上传。",
        "まずスマートフォンでログイン画面の表示を確認してから、ボタンの色を変更します。テストは通りましたが、画像の読み込みがまだ遅いです。",
        "먼저 휴대폰에서 로그인 화면이 어떻게 보이는지 확인한 다음 버튼 색상을 바꾸겠습니다. "
        "테스트는 통과했지만 이미지가 아직 느리게 열립니다.",
    ],
    ids=["chinese", "japanese", "korean"],
)
def test_cjk_history_keeps_to_the_budget_by_a_real_tokenizer(prose, count_tokens):
    agent, peak = start("chat", request=prose, budget=8_000), 0
    for n in range(50):
        agent.reply(prose, bash(f"./survey {n}", "\n".join([prose] * 5)))
        agent.ask()
        peak = max(peak, count_tokens(agent.text))
    assert agent.folds and 8_000 / 2 < peak <= 8_000 * 1.15


@each_format
def test_the_whole_request_fits_when_schemas_fill_most_of_the_window(format, count_tokens):
    agent = start(format, budget=40_000, window=16_000)
    prose = (
        "Returns the orders of one customer, the newest first, with the price and state of each. "
    )
    agent.tools += [agent.tool(f"tool{n}", description=prose * 22) for n in range(20)]
    for _ in range(25):
        agent.work(1)
        sent = json.dumps(agent.ask()["tools"]) + agent.text
        assert 8_000 < count_tokens(sent) < 16_000
    assert agent.folds


def test_forty_screenshots_fit_the_byte_limit_and_can_be_recalled():
    context = Context(budget=150_000, store=":memory:")
    agent = Agent("anthropic")
    agent.user("Check every page.")
    for n in range(40):
        agent.reply("", Call("screenshot", {"page": n}, "Taken.", image=picture(n, 640_000)))
        view = context.view(agent.request())
    rules.check("anthropic", view)
    assert len(json.dumps(view)) < 32_000_000 < len(json.dumps(agent.request()))
    assert picture(39, 640_000) in json.dumps(view)
    assert [image.data for image in context.recall(2).images] == [picture(0, 640_000)]


def test_two_hundred_folds_stay_in_budget_and_erode_no_value():
    agent = start("chat", budget=3_000)
    say(agent, "The key is in vault/k-7741, at 0.035 a call. Use it?", "Yes, up to $1,204.50.")
    context, agent.context = agent.context, None
    while len(agent.folds) < 200:
        agent.work(3, 300)
        context.view(agent.request(), fold=True)
    assert max(event.tokens_after for event in agent.folds) < 3_000
    assert "Yes, up to $1,204.50." in agent.folds[-1].text
    assert "vault/k-7741, at 0.035 a call" in agent.folds[-1].text


@each_format
def test_a_large_recall_result_is_paged_and_seen_before_it_is_folded(format):
    agent = start(format, Habits(thinking=True), budget=2_000)
    agent.tools += [recall_tool(format)]
    step = agent.reply("", bash("./dump", filler(6_000)))
    fold(agent)
    arguments = {"checkpoint": checkpoint_id(agent.view), "step": step}
    page = agent.context.answer_recall(arguments)
    assert page.pages > 1
    agent.reply("", Call("recall", arguments, str(page)))
    agent.ask()
    assert all(line in agent.text for line in page.splitlines())


def test_the_grown_budget_ends_a_loop_of_reading_again():
    agent, sources = start("chat", budget=3_000), [filler(600, n) for n in range(3)]
    for n in range(36):
        agent.reply("", read(f"src/part{n % 3}.py", sources[n % 3]))
    assert agent.folds[-1].step - agent.folds[-2].step >= 2 * len(sources)


def test_schemas_of_rare_words_still_fit_a_small_window(count_tokens):
    agent = start("chat", budget=40_000, window=16_000)
    agent.tools += [agent.tool(f"tool{n}", description=filler(330, n)) for n in range(20)]
    for _ in range(25):
        agent.work(1)
        assert count_tokens(json.dumps(agent.ask()["tools"]) + agent.text) < 16_000
