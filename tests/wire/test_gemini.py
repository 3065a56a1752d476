"""What is particular to Gemini's format. The promises are tested with every other format's."""

import json
from base64 import b64encode

import pytest
import rules
from google.genai import types
from scripted import checkpoint_in, filler, notices_in, start

from carryon import Client, Context, recall_tool
from carryon.core.usage import Usage
from carryon.wire import usage_of

IMAGE = bytes(range(256)) * 4  # its base64 differs between the two alphabets
OPENING = {"role": "user", "parts": [{"text": "Survey the kettles."}]}


def survey(n, key="functionCall", answer="functionResponse"):
    return [
        {"role": "model", "parts": [{key: {"name": "survey", "args": {"shelf": n}}}]},
        {
            "role": "user",
            "parts": [{answer: {"name": "survey", "response": {"output": filler(300, n)}}}],
        },
    ]


def history(steps, **spelling):
    return [OPENING, *(message for n in range(steps) for message in survey(n, **spelling))]


@pytest.fixture
def context():
    with Context(store=":memory:", budget=4_000) as context:
        yield context


def test_both_spellings_are_one_conversation(context):
    snake = history(20, key="function_call", answer="function_response")
    first, second = context.serve(history(20)), context.serve(snake)
    assert first.folded and not second.folded
    assert (first.tip, checkpoint_in(first.view)) == (second.tip, checkpoint_in(second.view))


@pytest.mark.parametrize("has_ids", [False, True])
def test_results_with_no_id_pair_by_name_and_order(context, has_ids):
    shelves = [("weigh", "copper"), ("count", "tin"), ("weigh", "steel")]
    calls = [{"name": name, "args": {"metal": metal}} for name, metal in shelves]
    calls = [call | {"id": f"c{n}"} if has_ids else call for n, call in enumerate(calls)]
    results = [{"name": name, "response": {"result": f"{metal}-7"}} for name, metal in shelves]
    chunks = [{"role": "model", "parts": [{"functionCall": call}]} for call in calls]
    context.view(
        [OPENING, *chunks, {"role": "tool", "parts": [{"functionResponse": r} for r in results]}]
    )
    text = context.recall(2)
    order = [text.index(word) for _, metal in shelves for word in (metal, f"{metal}-7")]
    assert order == sorted(order) and "no result" not in text


def test_the_sdks_own_objects_and_bytes_survive_a_fold(context):
    def weigh(metal: str) -> str:
        return metal

    opening = types.UserContent(
        ["Survey.", types.Part.from_bytes(data=IMAGE, mime_type="image/png")]
    )
    contents = [
        opening,
        types.ModelContent("Which?"),
        *map(types.Content.model_validate, history(20)),
    ]
    config = types.GenerateContentConfig(system_instruction="Be brief.", tools=[weigh])
    view = context.view({"model": "gemini-3.5-flash", "contents": contents, "config": config})
    sent = [types.Content.model_validate(content) for content in view["contents"]]
    assert view["config"] is config and view["contents"][-1] is contents[-1]
    assert sent[0].parts[1].inline_data.data == IMAGE and "<checkpoint" in sent[0].parts[2].text
    assert context.recall(1).images[0].data == b64encode(IMAGE).decode()
    assert "Which?" in context.recall(2)


@pytest.mark.parametrize("wrapper", ["request", "generateContentRequest"])
def test_a_wrapped_request_comes_back_wrapped(context, wrapper):
    view = context.view({"project": "shop", wrapper: {"contents": history(20), "labels": {}}})
    assert view.keys() == {"project", wrapper} and view[wrapper].keys() == {"contents", "labels"}
    assert checkpoint_in(view[wrapper])
    rules.check("gemini", view[wrapper])


def test_a_model_that_only_the_path_names_gives_its_window():
    with Context(store=":memory:", budget=100_000) as context:
        request = {"contents": history(30)}
        assert context.view(request) == request
        assert checkpoint_in(context.view(request, client=Client(model="gpt-4")))


def test_a_notice_after_results_is_a_turn_of_its_own():
    agent = start("gemini")
    agent.work(2)
    agent.context.pin("Use tin.")
    *before, pause, notice = agent.ask()["contents"]
    assert before == agent.history and pause["role"] == "model" and notices_in([notice])


def test_a_checkpoint_names_the_declared_recall_tool(context):
    view = context.view({"contents": history(20), "tools": [recall_tool("gemini")]})
    assert "recall" in checkpoint_in(view)
    types.Tool.model_validate(view["tools"][0])


def test_usage_counts_thoughts_as_output():
    counts = {"promptTokenCount": 100, "cachedContentTokenCount": 70}
    response = {"usageMetadata": counts | {"candidatesTokenCount": 5, "thoughtsTokenCount": 9}}
    expected = Usage(prompt=100, cached=70, output=14, reasoning=9)
    as_object = types.GenerateContentResponse.model_validate_json(json.dumps(response))
    assert usage_of(response) == usage_of({"response": response}) == usage_of(as_object) == expected
