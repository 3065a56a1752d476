"""What a fold model costs, with a scripted one: `python benchmarks/fold_model.py LOG…`.

It gives the tokens that the model is sent over the logs, and what a model that takes 30 s adds to
a call. The script proposes six notes at each scan, so each scan makes both of its calls.
"""

import argparse
import asyncio
import re
import statistics
import time
from itertools import islice
from pathlib import Path

from pydantic_ai.messages import ModelResponse, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage
from workload import turns

from carryon import Context, logs, models, wire
from carryon.core.text import as_json
from carryon.core.tokens import estimate
from carryon.core.usage import Usage
from carryon.measure.meter import Meter


def scripted(delay: float) -> FunctionModel:
    async def reply(messages, info):
        await asyncio.sleep(delay)
        brief, tool = messages[-1].parts[-1].content, info.output_tools[0]
        found = re.findall(r"^#(\d+)\n(?:you|user)> (.{20,200})", brief, re.MULTILINE)[-6:]
        notes = [
            {"kind": "finding", "steps": [int(n)], "subject": "it", "quote": t, "text": t}
            for n, t in found
        ]
        value = {"edits" if brief.startswith("# Candidates") else "candidates": notes}
        sent = estimate(brief + info.instructions + as_json(tool.parameters_json_schema))
        usage = RequestUsage(input_tokens=sent, output_tokens=estimate(as_json(value)))
        return ModelResponse([ToolCallPart(tool.name, value)], usage=usage)

    return FunctionModel(reply)


def cost_of(meter: Meter) -> float:
    sent, cached = sum(meter.sent), sum(meter.cached)
    return models.ASSUMED.price(Usage(sent, cached, written=sent - cached))


def tokens(paths: list[Path]) -> None:
    held = sent = full = agent = folding = 0
    for path in paths:
        run = logs.read(path)
        known = {id(message): wire.read(message) for message in run.messages}
        whole, ours = Meter(known), Meter(known)
        with Context(store=":memory:", model=scripted(0), model_window=200_000) as context:
            for call in run.calls:
                whole.add(run.messages[: call.at])
                ours.add(context.view(run.messages[: call.at]))
                context.scanner.wait()
            used = context.scanner.usage
        held, sent = held + sum(message.tokens for message in known.values()), sent + used.prompt
        full, agent = full + cost_of(whole), agent + cost_of(ours)
        folding += models.ASSUMED.price(used)
    print(
        f"The runs hold {held:,} tokens, and the fold model was sent {sent:,} ({sent / held:.2f})."
    )
    print(
        f"Of full history's input cost: the agent {agent / full:.3f}, fold calls {folding / full:.3f}."
    )


def delays(model: FunctionModel | None) -> list[float]:
    times, history = [], []
    with Context(store=":memory:", model=model, model_window=200_000) as context:
        for messages in islice(turns("chat"), 400):
            history += messages
            start = time.perf_counter()
            if not context.serve(history).folded:
                times.append((time.perf_counter() - start) * 1_000)
            time.sleep(0.2)  # the agent's own model is at work
    return times[2:]  # the first reply opens the store


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="*", type=Path)
    if paths := parser.parse_args().logs:
        tokens(logs.find(paths))
    for label, model in (("no fold model", None), ("a 30 s fold model", scripted(30))):
        times = delays(model)
        print(
            f"Between folds, {label}: median {statistics.median(times):.2f} ms, slowest {max(times):.2f} ms"
        )
