"""The strategy `compactionrl`, with its published settings. tests/train has it with a trained model."""

import pytest
from pydantic_ai import messages as m
from pydantic_ai.models.function import FunctionModel
from scripted import Habits, start

from carryon import CarryOnError, wire
from carryon.core.usage import Usage
from carryon.measure import strategies

WINDOW = 3_600
RESPONSES = {
    "chat": {"choices": [{"message": {"content": "THE GIST"}, "finish_reason": "length"}]},
    "anthropic": {"content": [{"type": "text", "text": "THE GIST"}], "stop_reason": "max_tokens"},
}


def until_summary(format, strategy):
    """The agent, its last view before a summary, and its first after."""
    agent, view = start(format, Habits(whole=False)), []
    agent.context = None
    while not strategy.folds:
        agent.work(1)
        before, view = view, strategy.view(agent.history)
    return agent, before, view


@pytest.mark.parametrize("format", RESPONSES)
def test_the_summary_is_asked_for_at_the_end_of_the_agents_own_request(format):
    requests = []

    def send(request):
        requests.append(request)
        return RESPONSES[format] | {"usage": {"input_tokens": 900, "output_tokens": 3}}

    strategy = strategies.make("compactionrl", model=send, window=WINDOW)
    strategy.request = {"model": "own", "tools": [wire.FORMATS[format].tool("ls", "", {})]}
    agent, before, view = until_summary(format, strategy)
    [request] = requests
    messages = request.pop("messages")
    assert request == strategy.request
    assert messages[: len(before)] == before
    assert wire.read(messages[-1]).parts[-1].text.endswith("Reply with the summary alone.")
    assert (strategy.folds, strategy.model, strategy.usage.prompt) == (["THE GIST"], "own", 900)
    assert view[-4:] == agent.history[-4:]
    assert strategy.view(agent.history) == view and len(requests) == 1  # a retry
    assert strategy.view(agent.history[:3]) == agent.history[:3]  # a rewind


@pytest.mark.parametrize("format", ["anthropic", "chat", "responses"])
def test_a_named_model_gets_the_calls_with_their_results_and_the_tools(format):
    parts, tools = [], []

    def reply(messages, info):
        parts.extend(part for message in messages for part in message.parts)
        tools.extend(tool.name for tool in info.function_tools)
        return m.ModelResponse([m.TextPart("THE GIST")])

    strategy = strategies.make("compactionrl", model=FunctionModel(reply), window=WINDOW)
    strategy.request = {"tools": [wire.FORMATS[format].tool("ls", "", {"type": "object"})]}
    agent, _, _ = until_summary(format, strategy)
    strategy.close()
    calls, results = (
        [part.tool_call_id for part in parts if isinstance(part, kind)]
        for kind in (m.ToolCallPart, m.ToolReturnPart)
    )
    made = [p.id for x in agent.history for p in wire.read(x).parts if hasattr(p, "arguments")]
    assert calls == results == made != []
    assert parts[-1].content.endswith("Reply with the summary alone.")
    assert tools == ["ls"]


def test_tokens_that_only_the_server_counts_bring_the_summary_forward():
    strategy = strategies.make("compactionrl", model=lambda _: RESPONSES["chat"], window=100_000)
    agent = start("chat", Habits(whole=False))
    agent.context = None
    agent.work(4)
    assert strategy.view(agent.history) == agent.history
    strategy.answered(Usage(prompt=95_000))
    agent.work(1)
    assert len(strategy.view(agent.history)) < len(agent.history)


def test_a_failed_summary_and_a_missing_folder_are_plain_errors(tmp_path):
    def down(request):
        raise ConnectionError("secret-key")

    with pytest.raises(CarryOnError, match=r"failed to summarise .* tokens: ConnectionError$"):
        until_summary("chat", strategies.make("compactionrl", model=down, window=WINDOW))
    with pytest.raises(CarryOnError, match="name the `model` folder"):
        strategies.make("compactionrl", model=down, trained=tmp_path)
