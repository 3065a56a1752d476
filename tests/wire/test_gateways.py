"""Reasoning that reaches a chat-compatible server from Claude or Gemini."""

import json

import pytest
from scripted import filler

from carryon import Context, wire

SEAL = "c2VhbA" * 400
CLAUDES = {"type": "reasoning.text", "text": "Hm.", "signature": SEAL}
GEMINIS = {"type": "reasoning.encrypted", "data": SEAL, "format": "google-gemini-v1"}


def step(n, on_reply, on_call):
    call = {"id": f"c{n}", "type": "function", "function": {"name": "survey", "arguments": "{}"}}
    reply = {"role": "assistant", "tool_calls": [call | on_call], **on_reply}
    return [reply, {"role": "tool", "tool_call_id": f"c{n}", "content": filler(200, n)}]


@pytest.mark.parametrize(
    ("on_reply", "on_call", "is_bound"),
    [
        ({"reasoning_details": [CLAUDES | {"format": "anthropic-claude-v1"}]}, {}, True),
        ({"reasoning_details": [CLAUDES]}, {}, True),
        ({"reasoning_opaque": SEAL}, {}, True),
        ({"reasoning_details": [GEMINIS]}, {}, False),
        ({}, {"extra_content": {"google": {"thought_signature": SEAL}}}, False),
        ({}, {"provider_specific_fields": {"thought_signature": SEAL}}, False),
    ],
)
def test_a_signature_follows_a_checkpoint_only_if_it_stays_valid(on_reply, on_call, is_bound):
    history = [{"role": "user", "content": "Survey."}]
    history += [message for n in range(20) for message in step(n, on_reply, on_call)]
    served = Context(store=":memory:", budget=4_000).serve(history)
    assert served.folded and (SEAL in json.dumps(served.view)) != is_bound
    assert is_bound or served.view[-2:] == history[-2:]
    assert wire.read(history[1]).reasoning > 400
