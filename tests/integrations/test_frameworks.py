"""Each framework, through its real provider classes, against a model that checks every request."""

import json
import re
import sys
from importlib import import_module
from itertools import pairwise
from pathlib import Path

import pytest
import rules
from hosts import HOSTS, PICTURE, DeepAgents, LangChain, Mini, OpenAIAgents, PydanticAI
from scripted import filler
from test_promises import flat

from carryon import Context

PAGE = Path(__file__).parents[2] / "docs" / "frameworks.md"
every_host = pytest.mark.parametrize("kind", HOSTS)


def sent(request):
    return json.dumps(rules.messages_of(request))


def checkpoint_in(request):
    found = re.search(r'<checkpoint id=\\"(\w+)', sent(request))
    return found and found[1]


def recalling(host, **arguments):
    return lambda request: host.recall(checkpoint=checkpoint_in(request), **arguments)


def surveying(host, pages=4):
    return [host.fetch(number) for number in range(1, pages + 1)]


def small(**settings):
    return Context(**{"store": "store.db", "budget": 3_000} | settings)


def assert_cache_stable(requests):
    for before, after in pairwise(requests):
        if checkpoint_in(before) == checkpoint_in(after):
            start, whole = (rules.respelled(rules.messages_of(r)) for r in (before, after))
            assert whole[: len(start) - 1] == start[:-1]


@pytest.mark.parametrize(("kind", "mode"), [(kind, m) for kind in HOSTS for m in kind.modes])
def test_a_run_folds_recalls_and_resumes(kind, mode, model):
    folds = []
    with small(on_fold=folds.append) as context:
        host = kind(context, mode)
        model.moves = [*surveying(host, 6), recalling(host, step=2), host.finish()]
        host.ask("Survey the kettles.")
    before, after = model.requests[-2:]
    assert folds
    assert re.search("signature|encrypted_content", sent(model.requests[1]))
    assert all(bool(request.get("stream")) == (mode == "stream") for request in model.requests)
    assert 'recall(checkpoint=\\"' in sent(before)
    assert "#2, as it was then" not in sent(before)
    assert PICTURE not in sent(before)
    assert "K177" in sent(after).partition("#2, as it was then")[2]
    assert (PICTURE in sent(after)) == host.sees_images
    assert all(f"K{number}77" in host.history for number in range(1, 7))
    assert "<checkpoint id" not in host.history

    # With this budget nothing would fold, so the checkpoint can only come from the store.
    with small(budget=50_000) as context:
        host = kind(context, mode, saved=host.history)
        model.moves = [recalling(host, query="K277"), host.finish()]
        host.ask("Which serial was on page 2?")
    resumed, last = model.requests[-2:]
    assert checkpoint_in(resumed) == folds[-1].checkpoint
    assert "Steps with these words" in sent(last)
    assert "K177" in host.history
    assert_cache_stable(model.requests)


@pytest.mark.parametrize("thinks", [True, False])
@pytest.mark.parametrize("kind", [LangChain, PydanticAI, OpenAIAgents])
def test_the_newest_step_keeps_its_image_through_a_fold(kind, thinks, model):
    model.thinks = thinks
    host = kind(small())
    model.moves = [*map(host.fetch, (2, 3, 1)), host.finish()]
    host.ask("Survey the kettles.")
    last = model.requests[-1]
    assert checkpoint_in(last) not in (None, checkpoint_in(model.requests[-2]))
    assert PICTURE in sent(last)
    assert "K177" in sent(last)
    results = sent(last).count('"tool_result"') - sent(last).count("<carryon-output>")
    assert (results > 0) == (kind is not OpenAIAgents and not thinks)


@every_host
def test_a_pin_reaches_the_model_but_not_the_history(kind, model):
    context = small(budget=50_000)
    context.pin("Only copper counts.")
    host = kind(context)
    model.moves = [host.fetch(2), host.finish()]
    host.ask("Survey the kettles.")
    assert [sent(request).count("Only copper counts.") for request in model.requests] == [1, 1]
    assert "Only copper" not in host.history


@every_host
def test_a_wrong_recall_is_answered_with_the_reason(kind, model):
    host = kind(small())
    model.moves = [host.recall(checkpoint="f" * 12, step=2), host.finish()]
    host.ask("Survey the kettles.")
    assert "Recall failed: there is no conversation" in sent(model.requests[-1])


@pytest.mark.parametrize("kind", [LangChain, PydanticAI, OpenAIAgents, Mini])
def test_the_hosts_tools_and_model_count_toward_the_window(kind, model, monkeypatch):
    names = set()
    monkeypatch.setattr("carryon.models.window_of", lambda name: names.add(name) or 9_000)
    for words, folds in ((3, False), (5_000, True)):
        host = kind(small(budget=50_000), about=filler(words))
        model.moves = [*map(host.fetch, (2, 3, 4, 5)), host.finish()]
        host.ask("Survey the kettles.")
        assert bool(checkpoint_in(model.requests[-1])) == folds
    assert {name.rpartition("/")[2] for name in names if name} == {model.requests[-1]["model"]}


@pytest.mark.parametrize("mode", LangChain.modes)
@pytest.mark.parametrize("kind", [LangChain, PydanticAI])
def test_reported_usage_corrects_the_estimate(kind, mode, model):
    for reported, folds in ((0, False), (20_000, True)):
        model.prompt_tokens = reported
        host = kind(small(budget=12_000), mode)
        model.moves = [*surveying(host), host.finish()]
        host.ask("Survey the kettles.")
        assert bool(checkpoint_in(model.requests[-1])) == folds


def too_long(request):
    raise ValueError("prompt is too long: 9000 tokens > 8000 maximum")


@pytest.mark.parametrize(
    ("kind", "mode"), [(kind, m) for kind in HOSTS if kind is not OpenAIAgents for m in kind.modes]
)
def test_a_request_that_is_too_long_is_folded_and_sent_again(kind, mode, model):
    host = kind(small(budget=50_000), mode)
    model.moves = [*surveying(host, 6), too_long, host.finish()]
    host.ask("Survey the kettles.")
    refused, again = model.requests[-2:]
    assert checkpoint_in(again) and not checkpoint_in(refused)
    assert len(sent(again)) < len(sent(refused))


@pytest.mark.parametrize("kind", [LangChain, PydanticAI, Mini])
def test_only_a_curable_error_is_retried_and_only_once(kind, model):
    def invalid(request):
        raise ValueError("no such parameter")

    for errors in ([too_long, too_long], [invalid]):
        host = kind(small(budget=50_000))
        model.moves = [*surveying(host), *errors, host.finish()]
        with pytest.raises(Exception, match=r"too long|no such parameter"):
            host.ask("Survey the kettles.")
        assert model.moves == [host.finish()]


@pytest.mark.parametrize(("setting", "folds"), [(None, True), (100_000, False)])
@pytest.mark.parametrize("kind", [LangChain, PydanticAI])
def test_the_window_in_a_models_profile_counts_unless_one_is_set(kind, setting, folds, model):
    host = kind(small(budget=50_000, window=setting), window=5_000)
    model.moves = [*map(host.fetch, range(2, 9)), host.finish()]
    host.ask("Survey the kettles.")
    assert bool(checkpoint_in(model.requests[-1])) == folds


@pytest.mark.parametrize(
    ("name", "missing", "package"),
    [
        ("langchain", "langchain.agents.middleware", "langchain"),
        ("deepagents", "langchain.agents.middleware", "deepagents"),
        ("pydantic_ai", "pydantic_ai", "pydantic-ai-slim"),
        ("openai_agents", "agents", "openai-agents"),
        ("mini_swe_agent", "minisweagent.models.utils.actions_toolcall", "mini-swe-agent"),
    ],
)
def test_a_missing_framework_says_what_to_install(name, missing, package, monkeypatch):
    monkeypatch.setitem(sys.modules, missing, None)
    for loaded in ("langchain", name):
        monkeypatch.delitem(sys.modules, f"carryon.integrations.{loaded}", raising=False)
        monkeypatch.delattr(f"carryon.integrations.{loaded}", raising=False)
    with pytest.raises(ImportError, match=f"pip install --upgrade {package}$"):
        import_module(f"carryon.integrations.{name}").carry_on(None)


def test_langchain_names_no_recall_tool_that_other_middleware_has_hidden(model):
    from langchain.agents import create_agent
    from langchain.agents.middleware import wrap_model_call

    from carryon.integrations.langchain import CarryOn

    @wrap_model_call
    def hide(request, handler):
        return handler(request.override(tools=[t for t in request.tools if t.name != "recall"]))

    class Hiding(LangChain):
        def create(self, model, tools, context):
            return create_agent(model, tools, middleware=[hide, CarryOn(context)])

    host = Hiding(small())
    model.moves = [*surveying(host), "Done."]
    host.ask("Survey the kettles.")
    assert checkpoint_in(model.requests[-1])
    assert "recall(" not in sent(model.requests[-1])


@pytest.mark.parametrize("kind", [LangChain, PydanticAI])
def test_a_failed_call_is_archived_as_failed(kind, model):
    context = small()
    host = kind(context)
    model.moves = [host.fetch("no number"), "Done."]
    host.ask("Survey the kettles.")
    assert "Your call fetch failed" in context.recall(2)


def test_deepagents_sub_agent_folds_and_recalls_too(model):
    host = DeepAgents(small())
    task = "task", {"description": "Read the pages.", "subagent_type": "general-purpose"}
    model.moves = [task, *surveying(host, 6), recalling(host, step=2), "Read.", "Done."]
    host.ask("Survey the kettles.")
    inner, outer = model.requests[-2:]
    assert "#2, as it was then" in sent(inner)
    assert not checkpoint_in(outer)


def test_pydantic_ai_keeps_loaded_tools_and_state_through_folds(model):
    from pydantic_ai.capabilities import Capability

    def shelf(ctx):
        return f"shelf-{min(ctx.run_step, 3)}"

    def weigh() -> str:
        return "2 kg"

    host = PydanticAI(small())
    host.agent.state(key="shelf", authority="operator")(shelf)
    model.thinks = False  # a load adds to `tools`, for which `rules` refuses earlier thinking
    scales = Capability(id="scales", description="Weighs.", tools=[weigh], defer_loading=True)
    model.moves = [
        ("load_capability", {"id": "scales"}),
        *surveying(host, 7),
        ("weigh", {}),
        "Done.",
    ]
    host.agent.run_sync("Survey the kettles.", capabilities=[scales])
    before, last = model.requests[-2:]
    assert checkpoint_in(before)
    assert "weigh" in rules.callable_tools(before)
    assert "shelf-3" in sent(before).partition("<checkpoint")[0]
    assert "2 kg" in sent(last)
    assert_cache_stable(model.requests)


def test_pydantic_ai_folds_between_a_result_and_the_prompt_in_one_request(model):
    from pydantic_ai import ModelMessagesTypeAdapter

    host = PydanticAI(small(budget=50_000))
    model.moves = [*surveying(host), "Done.", "Yes."]
    host.ask("Survey the kettles.")
    interrupted = ModelMessagesTypeAdapter.validate_json(host.history)[:-1]
    PydanticAI(small()).agent.run_sync("Stop. Is one copper?", message_history=interrupted)
    assert checkpoint_in(model.requests[-1])
    assert "Stop. Is one copper?" in sent(model.requests[-1]).partition("</checkpoint>")[2]


def test_openai_agents_keeps_the_callers_filter_and_follows_handoffs(model):
    from agents import Agent, RunConfig, Runner, SQLiteSession
    from agents.run_config import ModelInputData

    from carryon.integrations.openai_agents import carry_on

    def brief(data):
        return ModelInputData(data.model_data.input, "Be brief.")

    host = OpenAIAgents(Context(store=":memory:"))
    desk = Agent("Desk", model="gpt-5", handoffs=[host.agent])
    host.agent.handoffs = [desk]
    config = carry_on(desk, small(), run_config=RunConfig(call_model_input_filter=brief))
    model.moves = [("transfer_to_surveyor", {}), *surveying(host), recalling(host, step=3), "Done."]
    session = SQLiteSession("kettles")
    result = Runner.run_sync(desk, "Survey the kettles.", run_config=config, session=session)
    assert [tool.name for tool in host.agent.tools] == ["fetch", "recall"]
    assert model.requests[-1]["instructions"] == "Be brief."
    assert "#3, as it was then" in sent(model.requests[-1])
    assert "<checkpoint id" not in json.dumps(result.to_input_list())

    model.moves = ["Yes."]
    config = carry_on(desk, small(budget=50_000))
    Runner.run_sync(desk, "Is one copper?", run_config=config, session=session)
    assert checkpoint_in(model.requests[-1]) == checkpoint_in(model.requests[-2])


def test_openai_agents_names_no_recall_tool_for_an_agent_without_it(model):
    host = OpenAIAgents(small())
    host.agent = host.agent.clone(tools=host.agent.tools[:1])
    model.moves = [*surveying(host), "Done."]
    host.ask("Survey the kettles.")
    assert checkpoint_in(model.requests[-1])
    assert "recall(" not in sent(model.requests[-1])


def test_mini_takes_no_format_error_for_the_users_words_and_runs_no_recall_in_the_shell(model):
    context = small()
    host = Mini(context)
    broken = "bash", {"command": 'recall(checkpoint="x"); touch ran'}
    model.moves = [host.fetch(1), "No call.", broken, host.finish()]
    host.ask("Survey the kettles.")
    assert "client> <system-reminder>No tool calls" in context.recall(3)
    assert "give the checkpoint's whole id" in sent(model.requests[-1])
    assert not Path("ran").exists()


def test_mini_with_commands_in_text(model):
    class InText(Mini):
        model_class = "litellm_textbased"

    def text(move):
        return f"```mswea_bash_command\n{move[1]['command']}\n```"

    host = InText(small())
    recall = recalling(host, step=2)
    model.moves = [*map(text, surveying(host, 6)), lambda r: text(recall(r)), text(host.finish())]
    host.ask("Survey the kettles.")
    assert "K177" in sent(model.requests[-1]).partition("#2, as it was then")[2]
    assert "user> <returncode>" not in sent(model.requests[-1])


@pytest.mark.parametrize(
    "code", re.findall(r"^```python\n(.*?)^```", PAGE.read_text("utf-8"), re.S | re.M)
)
def test_the_manuals_examples_run(code, model, monkeypatch):
    monkeypatch.setenv("CARRYON_STORE", str(Path("store.db").resolve()))
    host = Mini if "minisweagent" in code else LangChain
    model.moves = [host.recall(checkpoint="f" * 12, step=2), host.finish()]
    exec(code, {})
    assert "Recall failed: there is no conversation" in sent(model.requests[-1])


@pytest.mark.parametrize(("kind", "mode"), [(kind, m) for kind in HOSTS for m in kind.modes])
def test_the_agents_own_model_writes_a_brief_on_the_same_request(kind, mode, model):
    with small(model="agent", budget=4_000) as context:
        host = kind(context, mode)
        model.moves = [*surveying(host, 11), host.finish()]
        host.ask("Survey the kettles.")
    at, asked = next((at, r) for at, r in enumerate(model.requests) if "RULED OUT:" in sent(r))
    key = rules.key_of(asked)
    prefix = flat(asked)[:-1]
    (served,) = [request for request in model.requests[:at] if flat(request) == prefix]
    assert served | {key: 0, "stream": 0} == asked | {key: 0, "stream": 0}
    assert "you> The serials matter most" in "".join(map(sent, model.requests))
    assert "serials matter" not in host.history and "RULED OUT" not in host.history
