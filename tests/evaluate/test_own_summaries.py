"""Under `compactionrl`, the agent under test writes its own summaries."""

from inspect_ai.model import ModelAPI, ModelOutput, ModelUsage, modelapi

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
