"""The kinds of fault that users report in other compactors."""

import json
import re
from importlib.resources import files

import pytest
import rules
from scripted import (
    MARKER,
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
    write,
)

from carryon import Context, recall_tool
from carryon.core.tokens import estimate

each_format = pytest.mark.parametrize("format", rules.FORMATS)


@each_format
def test_seven_parallel_calls_stay_or_go_with_their_results(format):
    agent = start(format)
    for turn in range(4):
        calls = [bash(f"./probe {turn}{n}", f"probe-{turn}{n}\n{filler(200, n)}") for n in range(7)]
        agent.reply("", *calls)
        agent.ask()
        assert all(call.result in agent.text for call in calls)
    assert agent.folds


def test_signed_thinking_beside_calls_is_quoted_without_the_thinking():
    agent = start("anthropic", Habits(thinking=True))
    agent.work(8)
    agent.reply("Measuring.", Call("measure", {"part": "spout"}, "41 mm", image=picture(1)))
    agent.ask(fold=True)
    assert all(text in agent.checkpoint for text in ("Measuring.", "spout", "41 mm"))
    assert picture(1) in agent.text and "Hm." not in agent.text
    agent.work(2)


def test_a_client_may_strip_all_earlier_thinking():
    agent = start("anthropic", Habits(whole=False, thinking=True))
    checkpoint = fold(agent)
    agent.work(2)
    for message in agent.history[1::2]:
        del message["content"][0]
    agent.ask()
    assert agent.checkpoint == checkpoint


def test_an_opaque_compaction_item_passes_whole_before_the_checkpoint():
    agent, item = start("responses"), {"type": "compaction", "encrypted_content": "gAAAAopaque"}
    agent.work(2)
    agent.add(item)
    for _ in range(2):
        fold(agent)
        assert agent.view["input"][1] == item


def test_a_signed_compaction_block_stays_first():
    block = {"type": "compaction", "content": "The story so far.", "signature": "signed"}
    agent = Agent("anthropic", Context(budget=4_000, store=":memory:"), Habits(thinking=True))
    agent.add({"role": "assistant", "content": [block]})
    agent.user("Go on with the lid.")
    assert "Go on with the lid." in fold(agent)
    assert agent.view["messages"][0]["content"] == [block]


@pytest.mark.parametrize("thinking", [False, True])
def test_a_threshold_compaction_block_outlives_a_fold(thinking):
    block = {"type": "compaction", "content": "The story so far.", "encrypted_content": "opaque"}
    agent = start("anthropic", Habits(thinking=thinking))
    agent.work(2)
    agent.history[-2]["content"].append(block)
    fold(agent)
    assert any(block in rules.blocks(message["content"]) for message in agent.view["messages"])


def test_a_final_compaction_trigger_stays_final():
    agent = start("responses")
    agent.work(8)
    agent.context.pin("Keep the lid blue.")
    agent.history.append({"type": "compaction_trigger"})
    assert agent.ask(fold=True)["input"][-1] == {"type": "compaction_trigger"}


@pytest.mark.parametrize("thinking", [False, True])
def test_a_paused_server_tool_gets_no_user_message_after_it(thinking):
    agent = start("anthropic", Habits(thinking=thinking))
    agent.work(8)
    agent.ask()
    call = {"type": "server_tool_use", "id": "srv1", "name": "web_search", "input": {"query": "x"}}
    paused = {"role": "assistant", "content": [*agent.thought(), call]}
    agent.add(paused)
    agent.context.pin("Keep the lid blue.")
    assert agent.ask(fold=True)["messages"][-1] == paused


@pytest.mark.parametrize("thinking", [False, True])
def test_a_breakpoint_on_a_folded_step_moves_to_the_checkpoint(thinking):
    agent = start("anthropic", Habits(thinking=thinking))
    agent.work(3)
    agent.history[-1]["content"][0]["cache_control"] = MARKER
    fold(agent)
    assert agent.view["messages"][0]["content"][-1]["cache_control"] == MARKER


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


@each_format
def test_the_request_and_a_rule_at_turn_30_outlive_300_steps(format):
    request, rule = (
        "Build the shop.\n\n  Ship by Friday, no later!",
        "Never touch prices.csv, ever.",
    )
    agent = Agent(format)
    agent.user(request)
    context = Context(budget=4_000, store=":memory:")
    for n in range(300):
        context.view(agent.request())
        if n == 30:
            say(agent, "Anything else?", rule)
        else:
            agent.work(1, 100)
    agent.context = context
    agent.ask()
    assert request in agent.text and rule in agent.checkpoint


@each_format
@pytest.mark.parametrize("result", ["3 passed\n4 passed\nKilled", "Exit code 137\n3 passed"])
def test_a_killed_command_is_unfinished_whatever_it_printed(format, result):
    agent = start(format)
    agent.reply("", Call("Bash", {"command": "pytest tests"}, result))
    assert "unfinished" in lines_with(fold(agent), "pytest tests")[0].lower()


@each_format
def test_a_finished_request_is_answered_and_the_next_is_open(format):
    agent = start(format)
    say(agent, "What first?", "Paint the lid.")
    agent.work(2)
    say(agent, "The lid is painted.", "Polish the spout.")
    checkpoint = fold(agent)
    assert lines_with(checkpoint, "answered", "Paint the lid.")
    assert lines_with(checkpoint, "OPEN", "Polish the spout.")


@each_format
def test_side_effects_before_a_fold_are_recorded_as_done(format):
    agent = start(format)
    plan = "I will charge the card, mail Ana, and then run ./ship.sh order-17."
    agent.reply(plan, bash("./charge.sh order-17", "charged"))
    agent.reply("", Call("send_email", {"to": "ana@shop.example"}, "sent"))
    checkpoint = fold(agent)
    assert not re.search(r"(Works|Done|Ran).*ship\.sh", checkpoint)
    for action in ("./charge.sh order-17", "ana@shop.example"):
        assert re.search("Works|Done", lines_with(checkpoint, action)[0])


@each_format
def test_records_stay_in_the_conversations_language(format):
    agent = start(format, request="Faça a página da chaleira.")
    finding = "Concluí que a API exige o campo endereço, e não email. Posso continuar?"
    say(agent, finding, "Sim, mas não publique nada.")
    checkpoint = fold(agent)
    assert finding in checkpoint and "Sim, mas não publique nada." in checkpoint


@each_format
def test_a_move_to_another_folder_and_branch_is_carried_as_state(format):
    agent = start(format)
    agent.reply("", bash("cd /srv/teapot/site"))
    agent.reply("", bash("git checkout -b landing", "Switched to a new branch 'landing'"))
    state = fold(agent).partition("## State")[2].partition("\n## ")[0]
    assert "/srv/teapot/site" in state and "landing" in state
    assert lines_with(agent.context.handoff(), "## State", "unverified")


@pytest.mark.parametrize("thinking", [False, True])
@pytest.mark.parametrize("way", ["reference", "addition", "server", "responses"])
def test_a_deferred_tool_can_be_called_after_a_fold(way, thinking):
    format = "responses" if way == "responses" else "anthropic"
    agent = start(format, Habits(thinking=thinking, reminders=way != "addition"))
    agent.tools += [agent.tool("weigh", defer_loading=True)]
    reference = {"type": "tool_reference", "tool_name": "weigh"}
    if way == "reference":
        agent.reply("", Call("ToolSearch", {"query": "weigh"}, [reference]), bash("ls"))
    elif way == "responses":
        call = {"type": "tool_search_call", "call_id": "ts1", "arguments": {"query": "weigh"}}
        agent.add(call, {"type": "tool_search_output", "call_id": "ts1", "tools": agent.tools[-1:]})
    elif way == "addition":
        agent.work(1)
        addition = {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "weigh"}}
        agent.history.append({"role": "system", "content": [addition]})
    else:
        agent.work(1)
        agent.history[2]["content"][-1:-1] = [
            {"type": "server_tool_use", "id": "srv1", "name": "tool_search", "input": {}},
            {"type": "tool_search_tool_result", "tool_use_id": "srv1", "content": [reference]},
        ]
    for _ in range(2):
        fold(agent)
        assert "weigh" in rules.callable_tools(agent.view)
        agent.reply("", Call("weigh", {}, "900 g"))


@each_format
def test_running_jobs_are_carried_with_their_ids_and_purposes(format):
    agent = start(format)
    server = {"command": "npm run dev", "run_in_background": True}
    agent.reply("", Call("Bash", server, "Command running in background with ID: bg2"))
    task = {"description": "Price the rivals", "prompt": "Find what the rivals charge."}
    agent.reply("", Call("Agent", task, "Async agent launched successfully.\nagentId: a41f"))
    fold(agent)
    checkpoint = fold(agent)
    assert lines_with(checkpoint, "bg2", "npm run dev")
    assert lines_with(checkpoint, "a41f", "Price the rivals")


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


@each_format
def test_nothing_of_an_abandoned_branch_appears(format):
    agent = start(format)
    agent.work(3)
    say(agent, "Which metal?", "Use zirconium.")
    agent.context.pin("Only zirconium.", conversation=agent.history)
    fold(agent)
    other = agent.fork(5)
    other.user("Use copper.")
    assert "Use copper." in fold(other)
    assert "zirconium" not in other.text + other.context.handoff()


@each_format
def test_an_old_long_write_is_whole_or_a_record_never_a_clipped_call(format):
    agent, content = start(format), filler(2_000, 99)
    agent.reply("", write("site/about.txt", content))
    for _ in range(8):
        agent.work(1)
        sent = rules.as_json(rules.messages_of(agent.sent))
        assert all(m in sent for m in rules.messages_of(agent.view) if m.get("role") != "user")
    assert "about.txt" in agent.checkpoint and content not in agent.text


def test_the_grown_budget_ends_a_loop_of_reading_again():
    agent, sources = start("chat", budget=3_000), [filler(600, n) for n in range(3)]
    for n in range(36):
        agent.reply("", read(f"src/part{n % 3}.py", sources[n % 3]))
    assert agent.folds[-1].step - agent.folds[-2].step >= 2 * len(sources)


def test_half_an_emoji_in_the_agents_prose_stops_no_fold():
    agent = start("chat")
    agent.reply("cut \ud83d here", bash("ls"))
    assert fold(agent)


def test_schemas_of_rare_words_still_fit_a_small_window(count_tokens):
    agent = start("chat", budget=40_000, window=16_000)
    agent.tools += [agent.tool(f"tool{n}", description=filler(330, n)) for n in range(20)]
    for _ in range(25):
        agent.work(1)
        assert count_tokens(json.dumps(agent.ask()["tools"]) + agent.text) < 16_000
