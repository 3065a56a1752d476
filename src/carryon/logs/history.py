"""Turn a log's messages, in the order they were written, into a valid history.

Every call is followed by exactly one result, and no result stands without its call. Anthropic
messages also alternate, starting with the user. A message that needs no repair passes whole.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from carryon.core.usage import Usage
from carryon.errors import LogError
from carryon.logs.content import assistant, injected, result_block, text_block, user
from carryon.logs.run import Compaction, Message, ModelCall, Run, Wire

NO_RESULT = "[no result recorded]"
NO_MESSAGE = injected("[no message recorded]")

# Responses calls that the client must answer, with the type of their result.
_ANSWERS = {
    "function_call": "function_call_output",
    "custom_tool_call": "custom_tool_call_output",
    "local_shell_call": "function_call_output",
}


@dataclass
class Turn:
    """A reply, and all that follows it up to the next one. The first turn has no reply."""

    reply: list[Message] = field(default_factory=list)
    usage: Usage | None = None
    time: float | None = None
    results: dict[str, Message] = field(default_factory=dict)
    said: list[Message] = field(default_factory=list)


class Mark(NamedTuple):
    """A point between two messages."""

    turn: int
    said: int


class _Cut(NamedTuple):
    turn: int
    summary: str | None
    opening: list[Message]
    kept_from: Mark


class History:
    def __init__(self, wire: Wire) -> None:
        self.wire: Wire = wire
        self.turns = [Turn()]
        self._callers: dict[str, Turn] = {}
        self._cuts: list[_Cut] = []

    def reply(
        self,
        message: Message,
        usage: Usage | None = None,
        time: float | None = None,
        *,
        continues: bool = False,
    ) -> None:
        """Start a model call, or add to the last one's reply."""
        if self.wire == "anthropic":
            message = _with_blocks(message, _blocks(message))
        if _is_empty(message):
            return
        if not (continues and self.turns[-1].reply):
            self.turns.append(Turn(time=time))
        turn = self.turns[-1]
        turn.reply.append(message)
        turn.usage = usage or turn.usage  # the count of output grows with each part
        for call_id in self._calls(message):
            self._callers[call_id] = turn

    def add(self, message: Message, usage: Usage | None = None, time: float | None = None) -> None:
        """Add any message. Replies with nothing between them are one call, except in Chat."""
        last = self.turns[-1]
        if is_reply(message):
            adjacent = self.wire != "chat" and not last.results and not last.said
            self.reply(message, usage, time, continues=adjacent)
        elif self.wire == "anthropic":
            rest = []
            for block in _blocks(message):
                if block.get("type") == "tool_result":
                    self._result(block["tool_use_id"], block)
                else:
                    rest.append(block)
            if rest:
                last.said.append(_with_blocks(message, rest))
        elif message.get("role") == "tool":
            self._result(message["tool_call_id"], message)
        elif message.get("call_id"):
            self._result(message["call_id"], message)
        else:
            last.said.append(message)

    def mark(self) -> Mark:
        return Mark(len(self.turns) - 1, len(self.turns[-1].said))

    def compact(
        self,
        summary: str | None,
        opening: list[Message] | None = None,
        kept_from: Mark | None = None,
    ) -> None:
        """From here the agent saw `opening` (by default the summary), then all from `kept_from`."""
        opening = opening or ([user(summary)] if summary else [])
        now = self.mark()
        self._cuts.append(_Cut(now.turn, summary or None, opening, kept_from or now))

    def run(
        self,
        source: str,
        model: str | None = None,
        folder: str | None = None,
        tools: list[Message] | None = None,
    ) -> Run:
        messages: list[Message] = []
        calls, ends = [], []
        for turn in self.turns:
            if reply := self._reply_of(turn):
                calls.append(ModelCall(self._append(messages, reply), turn.usage, turn.time))
            messages += self._after(turn)
            ends.append(len(messages))
        if not messages:
            raise LogError("the log holds no messages")
        # A compaction takes effect at the next reply, so that it never parts a call and its result.
        compactions = [
            Compaction(ends[cut.turn], cut.summary, self._replacement(cut)) for cut in self._cuts
        ]
        model, folder = model or None, folder or None
        return Run(source, self.wire, messages, calls, compactions, model, folder, tools or [])

    def _result(self, call_id: str, result: Message) -> None:
        if caller := self._callers.get(call_id):
            caller.results.setdefault(call_id, result)

    def _calls(self, message: Message) -> dict[str, Message | None]:
        """The calls in a reply, each with the result that stands in for a missing one."""
        if self.wire == "anthropic":
            ids = [block["id"] for block in _blocks(message) if block.get("type") == "tool_use"]
            return {id_: result_block(id_, NO_RESULT) for id_ in ids}
        if self.wire == "chat":
            ids = [call["id"] for call in message.get("tool_calls") or []]
            return {id_: {"role": "tool", "tool_call_id": id_, "content": NO_RESULT} for id_ in ids}
        if not (id_ := message.get("call_id")):
            return {}
        kind = _ANSWERS.get(message.get("type", ""))
        return {id_: {"type": kind, "call_id": id_, "output": NO_RESULT} if kind else None}

    def _reply_of(self, turn: Turn) -> list[Message]:
        if self.wire == "anthropic" and len(turn.reply) > 1:
            return [assistant([block for part in turn.reply for block in _blocks(part)])]
        reply = list(turn.reply)
        # Reasoning is valid only with the item after it, which an interrupted reply lacks.
        while reply and reply[-1].get("type") == "reasoning":
            reply.pop()
        return reply

    def _append(self, messages: list[Message], reply: list[Message]) -> int:
        if self.wire == "anthropic" and (not messages or is_reply(messages[-1])):
            messages.append(user(NO_MESSAGE))
        messages += reply
        return len(messages) - len(reply)

    def _after(self, turn: Turn) -> list[Message]:
        results = list(turn.results.values()) + [
            stand_in
            for part in turn.reply
            for call_id, stand_in in self._calls(part).items()
            if stand_in and call_id not in turn.results
        ]
        if self.wire != "anthropic":
            return results + turn.said
        users = [message for message in turn.said if message["role"] == "user"]
        others = [message for message in turn.said if message["role"] != "user"]
        if results or len(users) > 1:
            users = [user(results + [block for message in users for block in _blocks(message)])]
        return users + others

    def _replacement(self, cut: _Cut) -> list[Message]:
        first, said = cut.kept_from
        messages = self._after(Turn(said=cut.opening + self.turns[first].said[said:]))
        for turn in self.turns[first + 1 : cut.turn + 1]:
            self._append(messages, self._reply_of(turn))
            messages += self._after(turn)
        return messages


def is_reply(message: Message) -> bool:
    if "role" in message:
        return bool(message["role"] == "assistant")
    kind = message.get("type") or ""
    return kind == "reasoning" or kind.endswith("_call")


def _is_empty(message: Message) -> bool:
    fields = ("content", "tool_calls", "function_call", "refusal", "audio")
    return "role" in message and not any(map(message.get, fields))


def _blocks(message: Message) -> list[Message]:
    """An Anthropic message's blocks, without the blank text that the API refuses."""
    content = message.get("content") or []
    blocks = [text_block(content)] if isinstance(content, str) else content
    return [block for block in blocks if block.get("type") != "text" or block["text"].strip()]


def _with_blocks(message: Message, blocks: list[Message]) -> Message:
    if blocks and isinstance(message["content"], str):
        return message
    return {**message, "content": blocks}
