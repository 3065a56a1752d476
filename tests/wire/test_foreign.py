"""A history in a form that CarryOn doesn't know is said to be so."""

import pytest

from carryon import CarryOnError, Context

HI = {"role": "user", "content": "Hi."}
CALL = {"type": "tool-call", "toolCallId": "1", "toolName": "ls"}


@pytest.mark.parametrize(
    "history",
    [
        pytest.param([{"role": "user", "content": [{"text": "Hi."}]}], id="Converse"),
        pytest.param([{"role": "user", "parts": [{"type": "text", "text": "Hi."}]}], id="UI parts"),
        pytest.param(
            [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": [CALL]}],
            id="AI SDK",
        ),
        pytest.param([{"type": "user_input", "content": "Hi."}], id="Interactions"),
        pytest.param([HI, {"role": "assistant", "tool_plan": "Look."}], id="Cohere 2"),
        pytest.param([HI, {"role": "tool", "tool_name": "ls", "content": "a"}], id="Ollama"),
        pytest.param([{"role": "user", "text": "Hi."}], id="another field"),
        pytest.param(
            [{"type": kind, "content": "Hi."} for kind in ("human", "ai", "human")], id="LangChain"
        ),
        pytest.param(
            [{"role": role, "message": "Hi."} for role in ("USER", "CHATBOT", "USER")], id="Cohere"
        ),
    ],
)
def test_it_is_refused_with_the_forms_that_are_known(history):
    with pytest.raises(CarryOnError, match=r"form that CarryOn doesn't know.*Gemini") as error:
        Context(store=":memory:").view(history)
    assert "Hi." not in str(error.value)


@pytest.mark.parametrize(
    ("given", "cause"), [({"chat_history": []}, "none of those"), ({"contents": ["Hi."]}, "string")]
)
def test_a_request_that_cant_be_read_has_its_cause_named(given, cause):
    with pytest.raises(CarryOnError, match=cause):
        Context(store=":memory:").view(given)


def test_references_to_items_on_the_server_pass():
    items = [{"type": "item_reference", "id": f"msg_{n}"} for n in range(5)]
    history = [{"role": "user", "content": "Hi."}, *items]
    assert Context(store=":memory:").view(history) == history
