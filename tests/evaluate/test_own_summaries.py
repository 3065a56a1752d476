"""The agent under test writes its own summaries under `compactionrl`, and its own briefs."""

from inspect_ai.model import ModelAPI, ModelOutput, ModelUsage, modelapi
from scripted import filler

from carryon.evaluate.running import Evaluation, Plan
from carryon.evaluate.spending import Purse

A_MESSAGE = 400  # tokens, by this provider's count
calls = []


@modelapi("summariser")
class Summariser(ModelAPI):
    async def generate(self, input, tools, tool_choice, config):
        calls.append(([message.text for message in input], [tool.name for tool in tools]))
        is_asked = input[-1].text.endswith("Reply with the summary alone.")
        output = ModelOutput.from_content("", "THE GIST" if is_asked else "Done.")
        output.usage = ModelUsage(input_tokens=A_MESSAGE * len(input), output_tokens=2)
        return output


def test_the_agent_is_asked_in_its_own_context_and_the_call_is_counted(tmp_path):
    calls.clear()
    plan = Plan(["research"], "summariser/own", 1, {"length": 4})
    outcome = Evaluation(plan, Purse()).run(["compactionrl"], {"window": 3_000}, tmp_path)
    [result] = outcome.results
    asked = [n for n, (texts, _) in enumerate(calls) if texts[-1].endswith("summary alone.")]
    assert result.fold_calls == len(asked) > 0
    assert result.calls == len(calls)
    (before, tools), (asking, same_tools), (after, _) = calls[asked[0] - 1 : asked[0] + 2]
    assert asking[: len(before)] == before
    assert same_tools == tools != []
    assert after[2].endswith("THE GIST") and after[3:] == asking[-5:-1]


@modelapi("briefer")
class Briefer(ModelAPI):
    async def generate(self, input, tools, tool_choice, config):
        calls.append(([message.text for message in input], []))
        is_asked = "RULED OUT:" in input[-1].text
        said = "DECIDED: Keep going (#2)" if is_asked else filler(500, len(calls))
        return ModelOutput.from_content("", said)


def test_the_agent_writes_its_own_briefs(tmp_path):
    calls.clear()
    plan = Plan(["research"], "briefer/own", 1, {"length": 10})
    options = {"model": "agent", "budget": 4_000}
    Evaluation(plan, Purse()).run(["carryon"], options, tmp_path)
    assert any("you> Keep going" in text for texts, _ in calls for text in texts)
