"""Short histories in Anthropic's format, spelled as Claude Code spells them."""

import itertools

from carryon import Context
from carryon.wire.history import History

_ids = itertools.count()


def _content(texts):
    return [{"type": "text", "text": text} for text in texts]


def user(*texts):
    return {"role": "user", "content": _content(texts)}


def assistant(*texts):
    return {"role": "assistant", "content": _content(texts)}


def call(name, result, *beside, error=False, **arguments):
    """A reply that makes one call, and the message with its result and any text beside that."""
    id = f"toolu_{next(_ids)}"
    use = {"type": "tool_use", "id": id, "name": name, "input": arguments}
    answer = {"type": "tool_result", "tool_use_id": id, "content": result, "is_error": error}
    return (
        {"role": "assistant", "content": [use]},
        {"role": "user", "content": [answer, *_content(beside)]},
    )


def reminder(text):
    return f"<system-reminder>\n{text}\n</system-reminder>"


def opened(*messages):
    """These messages after a head, with a first reply if they have none."""
    reply = [] if messages[0].get("role") == "assistant" else [assistant("Ready.")]
    return [user("Build the kettle shop."), *reply, *messages]


def last_step(*messages):
    history = History("")
    history.update(opened(*messages))
    return history.steps[-1]


def handoff(*messages):
    """The checkpoint of a history that has gone on past these messages."""
    history = opened(*messages, *call("Bash", "ok", command="true"))
    with Context(store=":memory:") as context:
        context.view(history)
        return context.handoff(history)
