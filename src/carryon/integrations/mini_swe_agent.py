"""mini-swe-agent: `carry_on(agent).run(task)`.

Its only tool is a shell, which may be in a container with neither CarryOn nor the store. So recall
is a command that is answered here, and never reaches the shell.
"""

import ast
import re
from typing import TYPE_CHECKING, Any

from carryon import recall
from carryon.context import Context
from carryon.core.messages import Json
from carryon.integrations import bridge
from carryon.wire import blocks, chat

if TYPE_CHECKING:  # importing it prints a banner and makes a folder
    from minisweagent.agents.default import DefaultAgent


# A checkpoint puts the arguments after this name: `… recall(checkpoint="…", step=N)`.
_RECALL = chat.tool(f"the bash command {bridge.RECALL}", "", recall.SCHEMA)
_CALL = re.compile(rf"\s*{bridge.RECALL}\(\s*\w+\s*=")  # no shell command starts like this


def carry_on[Agent: DefaultAgent](
    agent: Agent, context: Context | None = None, *, caller: str = ""
) -> Agent:
    """Make the agent send its model views, and let it recall. Its messages stay whole."""
    with bridge.importing("mini-swe-agent"):
        from minisweagent.exceptions import FormatError
        from minisweagent.models.utils.actions_toolcall import BASH_TOOL

    own = context or Context()
    model, env = _With.without(agent.model), _With.without(agent.env)

    def query(messages: list[Json], **options: Any) -> Any:
        settings = getattr(model.config, "model_kwargs", {}) | options
        fields = {
            "model": getattr(model.config, "model_name", ""),
            "max_tokens": settings.get("max_tokens"),
            "tools": [BASH_TOOL, _RECALL],
        }
        view = bridge.serve(own, caller, messages, fields, _spell, dict)
        try:
            reply = model.query(view.messages, **options)
        except Exception as error:
            if not bridge.learn(own, view.served, error):
                raise
            view = bridge.serve(own, caller, messages, fields, _spell, dict)
            reply = model.query(view.messages, **options)
        bridge.brief(own, view, dict, lambda asking: response_to(asking, options))
        return reply

    def response_to(messages: list[Json], options: Json) -> Any:
        """mini takes a reply with no command for an error. Its `query_text` would miss the cache."""
        try:
            reply = model.query(messages, **options)
        except FormatError as error:
            reply = error.messages[0]
        return reply["extra"].get("response", reply)

    def execute(action: Json, *arguments: Any, **options: Any) -> Any:
        if not _CALL.match(command := str(action.get("command"))):
            return env.execute(action, *arguments, **options)
        recalled = own.answer_recall(_arguments(command), caller=caller)
        return {"output": str(recalled), "returncode": 0, "exception_info": ""}

    agent.model, agent.env = _With(model, query=query), _With(env, execute=execute)
    return agent


class _With:
    """An object with some methods replaced. The object itself may be shared, and isn't changed."""

    def __init__(self, inner: Any, **methods: Any) -> None:
        self.inner = inner
        vars(self).update(methods)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.inner, name)

    @staticmethod
    def without(value: Any) -> Any:
        """So that a second `carry_on` replaces the first, and doesn't fold its views."""
        return value.inner if isinstance(value, _With) else value


def _arguments(command: str) -> Json:
    """Nothing if the call is malformed, so that the answer says what to give."""
    try:
        call = ast.parse(command.strip(), mode="eval").body
        given = call.keywords if isinstance(call, ast.Call) else []
        return {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in given}
    except SyntaxError, ValueError, TypeError, RecursionError, MemoryError:
        return {}


def _spell(message: Json) -> list[Json]:
    if message.get("extra", {}).get("interrupt_type") == "FormatError":
        # It has the user's role, but the agent's loop wrote it.
        said = "\n".join(block.get("text", "") for block in blocks.blocks_of(message["content"]))
        return [{"role": "user", "content": f"<system-reminder>{said}</system-reminder>"}]
    # With a Responses model, each whole response stands in the place of a message.
    items = message["output"] if message.get("object") == "response" else [message]
    return [blocks.without(item, "extra") for item in items]
