"""mini-swe-agent: a trajectory document, or only its messages, with bookkeeping under `extra`."""

from carryon.logs.content import checked, provider_usage
from carryon.logs.history import History
from carryon.logs.node import Node
from carryon.logs.rows import Log
from carryon.logs.run import Message, Run

_LOG_ONLY = ("extra", "provider_specific_fields")
_EXTRAS = frozenset(("actions", "response", "exit_status", "raw_output", "interrupt_type"))


def matches(rows: list[Node]) -> bool:
    if len(rows) == 1 and str(rows[0].data.get("trajectory_format")).startswith("mini-swe-agent"):
        return True
    return any("role" in row.data and not _EXTRAS.isdisjoint(_extra(row)) for row in rows)


def read(log: Log) -> Run:
    rows = log.rows
    config = rows[0].child("info").child("config")
    messages = rows[0].children("messages") if "trajectory_format" in rows[0].data else rows
    # With a Responses model the agent stores each whole response in place of a message.
    responses = any(message.data.get("object") == "response" for message in messages)
    history = History("responses" if responses else "chat")
    for message in messages:
        extra = message.child("extra")
        time = extra.time("timestamp")
        if message.data.get("object") == "response":
            for item in message.children("output"):
                history.add(_clean(item), provider_usage(message.child("usage")), time)
        elif (message.text("role") if responses else message.need("role", str)) != "exit":
            response = extra.child("response") if extra.holds("response", dict) else extra
            history.add(_clean(message), provider_usage(response.child("usage")), time)
    model = config.child("model").text("model_name")
    return history.run("mini-swe-agent", model, config.child("environment").text("cwd"))


def _extra(row: Node) -> Message:
    return row.child("extra").data if row.holds("extra", dict) else {}


def _clean(message: Node) -> Message:
    return {
        key: value
        for key, value in checked(message).items()
        if key not in _LOG_ONLY and (value is not None or key == "content")
    }
