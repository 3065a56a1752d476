"""A short history, written out step by step, and its handoff."""

import json

from carryon import Context


def history_of(*steps):
    """Each step is a user's text, or (prose, tool, arguments, result)."""
    messages = [{"role": "user", "content": "Begin."}]
    for number, step in enumerate(steps):
        if isinstance(step, str):
            messages.append({"role": "user", "content": step})
            continue
        prose, *call = step
        messages.append({"role": "assistant", "content": prose})
        if call:
            function = {"name": call[0], "arguments": json.dumps(call[1])}
            messages[-1]["tool_calls"] = [
                {"id": f"c{number}", "type": "function", "function": function}
            ]
            messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": call[2]})
    return messages


def handoff(*steps, **settings):
    return Context(store=":memory:", **settings).handoff(history_of(*steps))


def ran(command, result):
    return "", "bash", {"command": command}, result
