"""A scripted agent that speaks every format. Every view that it is sent must obey `rules`."""

import base64
import copy
import itertools
import json
import random
import re
from typing import NamedTuple

import hypothesis
import rules
from hypothesis import strategies as st

from carryon import Context

MARKER = {"type": "ephemeral"}
SYSTEM = "You are a careful assistant."
SCHEMA = {"type": "object", "properties": {}}
_WORDS = ("kettle", "spout", "handle", "steam", "water", "copper", "lid", "whistle", "warm", "pour")
_ids = itertools.count(1)


class Call(NamedTuple):
    name: str
    arguments: dict
    result: str = "ok"
    image: str = ""
    error: bool = False


def filler(words, seed=0):
    """Lines of prose, at about 1.3 tokens a word."""
    chosen = random.Random(seed).choices(_WORDS, k=words)
    return "\n".join(" ".join(chosen[at : at + 12]) for at in range(0, words, 12))


def picture(seed, size=3_000):
    return base64.b64encode(random.Random(seed).randbytes(size)).decode()


def bash(command, output="", code=0):
    return Call("Bash", {"command": command}, f"Exit code {code}\n{output}", error=bool(code))


def read(path, text=None):
    """With no `text`, the real file is read."""
    lines = (path.read_text() if text is None else text).splitlines()
    listing = "\n".join(f"{n:6}\t{line}" for n, line in enumerate(lines, 1))
    return Call("Read", {"file_path": str(path)}, listing)


def write(path, text):
    """A `Path` is really written."""
    if not isinstance(path, str):
        path.write_text(text)
    return Call("Write", {"file_path": str(path), "content": text}, "File written.")


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def text_of(view):
    """Every string in a view. A checkpoint or notice that was sent in three parts is one again."""
    texts = []
    remaining = strings(rules.as_json(rules.messages_of(view)))
    for text in remaining:
        if not text.startswith("<carryon-output>\n"):
            texts.append(text)
            continue
        while not texts[-1].startswith(("<checkpoint", "<carryon-notice>")):
            texts.pop()
        ends = (end for end in remaining if end.endswith(("</checkpoint>", "</carryon-notice>")))
        texts += [text, next(ends)]
    return "\n".join(texts)


def checkpoint_in(view):
    found = re.search(r'^<checkpoint id=".*?^</checkpoint>$', text_of(view), re.S | re.M)
    return found[0] if found else ""


def checkpoint_id(view):
    return re.match(r'<checkpoint id="(\w+)"', checkpoint_in(view))[1]


def notices_in(view):
    return re.findall(r"^<carryon-notice>$.*?^</carryon-notice>$", text_of(view), re.S | re.M)


def lines_with(text, *words):
    return [line for line in text.splitlines() if all(word in line for word in words)]


class Habits(NamedTuple):
    """How a client spells its requests."""

    whole: bool = True  # a request, not a bare list
    thinking: bool = False
    markers: bool = False  # cache markers, which move to the newest messages
    flips: bool = (
        False  # content changes between a string and a block list; Gemini's calls have no ids
    )
    sdk: bool = False  # replies are the SDK's own objects
    reminders: bool = False  # system messages within the history


# The formats share one number of examples, so that a slow property costs no more with each new one.
shared_examples = hypothesis.settings(
    max_examples=hypothesis.settings().max_examples * 3 // len(rules.FORMATS)
)
habits = st.builds(Habits, *[st.booleans()] * len(Habits._fields))


class Agent:
    """With no context, it only builds a history."""

    def __init__(self, format, context=None, habits=None, caller=""):
        self.format, self.context, self.caller = format, context, caller
        self.habits = habits or Habits()
        self.history = [{"role": "system", "content": SYSTEM}] if format == "chat" else []
        self.ends = []  # the history's length after each step
        self.tools = [self.tool(name) for name in ("Bash", "Read", "Write")]
        self.view = None
        self.folds = []
        self._asked = 0

    def tool(self, name, **fields):
        if self.format == "anthropic":
            return {"name": name, "input_schema": SCHEMA, **fields}
        function = {"name": name, "parameters": SCHEMA, **fields}
        if self.format == "gemini":
            return {"functionDeclarations": [function]}
        return {"type": "function"} | (
            {"function": function} if self.format == "chat" else function
        )

    def fork(self, steps=None):
        """Another agent with this history, or with its first steps."""
        other = copy.copy(self)
        other.ends = self.ends[:steps]
        other.history = self.history[: other.ends[-1]]
        return other

    def request(self):
        messages = [self._spelled(at, message) for at, message in enumerate(self.history)]
        if not self.habits.whole:
            return messages
        if self.format == "gemini":
            thinking = {"thinkingConfig": {"includeThoughts": True}} if self.habits.thinking else {}
            return {
                "systemInstruction": {"parts": [{"text": SYSTEM}]},
                "tools": self.tools,
                "generationConfig": {"maxOutputTokens": 1_000, **thinking},
                "contents": messages,
            }
        request = {"model": "scripted", "tools": self.tools, "metadata": {"unknown": 1}}
        if self.format == "responses":
            return request | {"instructions": SYSTEM, "input": messages}
        if self.format == "anthropic":
            marker = {"cache_control": MARKER} if self.habits.markers else {}
            request |= {"system": [{"type": "text", "text": SYSTEM, **marker}], "max_tokens": 1_000}
            if self.habits.thinking:
                request["thinking"] = {"type": "enabled", "budget_tokens": 1_024}
        return request | {"messages": messages}

    def _spelled(self, at, message):
        if not isinstance(message, dict) or message.get("role") != "user" or "parts" in message:
            return message
        content = message["content"]
        marked = self.habits.markers and self.format == "anthropic" and at >= len(self.history) - 5
        flipped = self.habits.flips and (at + self._asked) % 2 == 0
        if isinstance(content, str) and (marked or flipped):
            content = [self._text(content)]
        if marked:
            content = [*content[:-1], {**content[-1], "cache_control": MARKER}]
        return dict(sorted({**message, "content": content}.items(), reverse=flipped))

    def ask(self, **options):
        """Get the view of the history as it is, as a client does before it calls the model."""
        self._asked += 1
        self.sent = self.request()
        if self.context is None:
            self.view = self.sent
        else:
            self.view = self.context.view(self.sent, caller=self.caller, **options)
            rules.check(self.format, self.view)
        return self.view

    @property
    def text(self):
        return text_of(self.view)

    @property
    def checkpoint(self):
        return checkpoint_in(self.view)

    def _text(self, text):
        if self.format == "gemini":
            return {"text": text}
        return {"type": "input_text" if self.format == "responses" else "text", "text": text}

    def _image(self, data):
        url = f"data:image/png;base64,{data}"
        source = {"type": "base64", "media_type": "image/png", "data": data}
        return {
            "anthropic": {"type": "image", "source": source},
            "chat": {"type": "image_url", "image_url": {"url": url}},
            "responses": {"type": "input_image", "image_url": url, "detail": "auto"},
            "gemini": {"inlineData": {"mimeType": "image/png", "data": data}},
        }[self.format]

    def add(self, *messages):
        """Add one step, and return its number."""
        self.history += messages
        self.ends.append(len(self.history))
        return len(self.ends)

    @property
    def awaits_user(self):
        last = rules.as_json(self.history[-1]) if self.ends else {"role": "assistant"}
        return last.get("role") in ("assistant", "model")

    def user(self, text, image=""):
        """After tool results, Anthropic's format has the words in the same message and step."""
        content = [self._text(text), self._image(image)] if image else text
        if self.format == "gemini":
            return self._gemini_user(content if image else [self._text(text)])
        if self.format == "anthropic" and not self.awaits_user:
            at = -2 if self.history[-1]["role"] == "system" else -1
            joined = rules.blocks(self.history[at]["content"]) + rules.blocks(content)
            self.history[at] = {"role": "user", "content": joined}
            return len(self.ends)
        reminder = {"role": "system", "content": "Working directory: /srv/teapot"}
        return self.add({"role": "user", "content": content}, *[reminder] * self.habits.reminders)

    def said(self, text):
        """A user's message, which is not added."""
        if self.format == "gemini":
            return {"role": "user", "parts": [self._text(text)]}
        return {"role": "user", "content": text}

    def _gemini_user(self, parts):
        """As Gemini CLI does it: a made-up reply ends a round of results, and the user's turns join."""
        if not self.awaits_user and "functionResponse" in self.history[-1]["parts"][0]:
            self.add({"role": "model", "parts": [self._text("[Interrupted.]")]})
        if self.awaits_user:
            return self.add({"role": "user", "parts": parts})
        self.history[-1] = {"role": "user", "parts": self.history[-1]["parts"] + parts}
        return len(self.ends)

    def reply(self, text="", *calls):
        """Ask for a view, and answer it. A call that is a function runs after that, as tools do."""
        self.ask()
        return self.answer(text, *(call() if callable(call) else call for call in calls))

    def answer(self, text="", *calls):
        """Answer the last view."""
        calls = {f"call{next(_ids)}": call for call in calls}
        made, results = getattr(self, f"_{self.format}")(text, calls)
        return self.add(*(self._as_objects(made) if self.habits.sdk else made), *results)

    def work(self, steps, words=250):
        """Steps of no consequence, which fill the budget."""
        for _ in range(steps):
            n = len(self.ends)
            self.reply("", bash(f"./survey.sh --part {n}", filler(words, n)))

    def thought(self):
        thinking = {"type": "thinking", "thinking": "Hm.", "signature": rules.sign(self.view)}
        return [thinking] if self.habits.thinking else []

    def _with_image(self, call):
        return [self._text(call.result), self._image(call.image)] if call.image else call.result

    def _anthropic(self, text, calls):
        content = self.thought() if self.habits.thinking else []
        content += [self._text(text)] if text else []
        content += [
            {"type": "tool_use", "id": id, "name": call.name, "input": call.arguments}
            for id, call in calls.items()
        ]
        results = [
            {"type": "tool_result", "tool_use_id": id, "content": self._with_image(call)}
            | ({"is_error": True} if call.error else {})
            for id, call in calls.items()
        ]
        after = [{"role": "user", "content": results}] if calls else []
        if calls and self.habits.reminders and len(self.ends) % 3 == 0:
            after.append({"role": "system", "content": "The to-do list is empty."})
        return [{"role": "assistant", "content": content}], after

    def _chat(self, text, calls):
        message = {"role": "assistant", "content": text or None, "vendor_field": len(self.ends)}
        if calls:
            message["tool_calls"] = [
                {"id": id, "type": "function", "function": _function(call)}
                for id, call in calls.items()
            ]
        results = [
            {"role": "tool", "tool_call_id": i, "content": c.result} for i, c in calls.items()
        ]
        return [message], results

    def _responses(self, text, calls):
        content = [{"type": "output_text", "text": text, "annotations": []}]
        message = {
            "type": "message",
            "role": "assistant",
            "content": content,
            "phase": "commentary",
        }
        items = [message] if text else []
        items += [{"type": "function_call", "call_id": i, **_function(c)} for i, c in calls.items()]
        if self.habits.thinking:
            n = next(_ids)
            items[0]["id"] = f"{'msg' if text else 'fc'}_{n}"
            hidden = {"id": f"rs_{n}", "summary": [], "encrypted_content": "gAAAA" * 20}
            items.insert(0, {"type": "reasoning", **hidden})
        return items, [
            {"type": "function_call_output", "call_id": id, "output": self._with_image(call)}
            for id, call in calls.items()
        ]

    def _gemini(self, text, calls):
        parts, results = [], []
        for id, call in calls.items():
            named = {"name": call.name} if self.habits.flips else {"name": call.name, "id": id}
            parts.append({"functionCall": named | {"args": call.arguments}})
            response = {"response": {"error" if call.error else "output": call.result}}
            images = {"parts": [self._image(call.image)]} if call.image else {}
            results.append({"functionResponse": named | response | images})
        if self.habits.thinking and calls:
            parts[0]["thoughtSignature"] = rules.seal(parts[0]["functionCall"])
        thought = [{"text": "Hm.", "thought": True}] * self.habits.thinking
        parts = [*thought, *[self._text(text)] * bool(text), *parts]
        return [{"role": "model", "parts": parts}], [{"role": "user", "parts": results}] * bool(
            calls
        )

    def _as_objects(self, made):
        if self.format == "gemini":
            from google.genai.types import Content

            return [Content.model_validate(made[0])]
        if self.format == "anthropic":
            from anthropic.types import Message

            return [{"role": "assistant", "content": Message.construct(**made[0]).content}]
        if self.format == "chat":
            from openai.types.chat import ChatCompletionMessage

            return [ChatCompletionMessage.construct(**made[0])]
        from openai.types.responses import Response

        return Response.construct(output=made).output


def _function(call):
    return {"name": call.name, "arguments": json.dumps(call.arguments)}


def start(format, habits=None, request="Build the kettle shop.", **settings):
    """An agent with a context of its own, which has been given a request."""
    folds = []
    context = Context(**{"budget": 4_000, "store": ":memory:"} | settings, on_fold=folds.append)
    agent = Agent(format, context, habits)
    agent.folds = folds
    agent.user(request)
    return agent


def fold(agent):
    """The checkpoint, once every step so far has left the tail."""
    agent.work(6)
    agent.ask(fold=True)
    assert agent.checkpoint
    return agent.checkpoint


def say(agent, question, answer):
    agent.reply(question)
    return agent.user(answer)
