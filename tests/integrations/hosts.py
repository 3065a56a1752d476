"""The same small agent in each framework. Each imports its framework when it is first used."""

import asyncio
import base64
import json

from scripted import filler, picture

CLAUDE = "claude-sonnet-5-5"
PROMPT = "You survey kettles."
PICTURE = picture(1)
PICTURED = 1  # the page that has it


def page_text(number):
    return f"{filler(250, number)}\nThe serial of page {number} is K{number}77.\n{filler(250)}"


class Host:
    """`ask` adds a user's turn and runs the agent. `history` is the host's own, as JSON text."""

    modes = ("sync", "async", "stream")
    sees_images = True

    def __init__(self, context, mode="sync", saved=None, about="Fetch a page.", window=None):
        self.mode, self.history, self.window = mode, saved, window
        self.build(context, about)

    @staticmethod
    def fetch(number):
        return "fetch", {"number": number}

    @staticmethod
    def recall(**arguments):
        return "recall", arguments

    @staticmethod
    def finish():
        return "Done."


class LangChain(Host):
    def create(self, model, tools, context):
        from langchain.agents import create_agent

        from carryon.integrations.langchain import CarryOn

        return create_agent(model, tools, system_prompt=PROMPT, middleware=[CarryOn(context)])

    def build(self, context, about):
        from langchain_anthropic import ChatAnthropic
        from langchain_core.tools import tool

        @tool(description=about)
        def fetch(number: int):
            image = {"type": "image", "base64": PICTURE, "mime_type": "image/png"}
            text = page_text(number)
            return [{"type": "text", "text": text}, image] if number == PICTURED else text

        known = {"profile": {"max_input_tokens": self.window}} if self.window else {}
        self.agent = self.create(
            ChatAnthropic(model=CLAUDE, max_tokens=500, **known), [fetch], context
        )

    def ask(self, text):
        from langchain_core.messages import messages_from_dict, messages_to_dict

        state = {
            "messages": [*messages_from_dict(json.loads(self.history or "[]")), ("user", text)]
        }
        if self.mode == "stream":
            events = self.agent.stream(state, stream_mode=["messages", "values"])
            state = [value for kind, value in events if kind == "values"][-1]
        elif self.mode == "async":
            state = asyncio.run(self.agent.ainvoke(state))
        else:
            state = self.agent.invoke(state)
        self.history = json.dumps(messages_to_dict(state["messages"]))


class DeepAgents(LangChain):
    def create(self, model, tools, context):
        from deepagents import create_deep_agent

        from carryon.integrations.deepagents import CarryOn

        return create_deep_agent(model, tools, system_prompt=PROMPT, middleware=[CarryOn(context)])


class PydanticAI(Host):
    def build(self, context, about):
        from pydantic_ai import Agent, BinaryContent, Tool
        from pydantic_ai.models.anthropic import AnthropicModel

        from carryon.integrations.pydantic_ai import CarryOn

        def fetch(number: int):
            image = BinaryContent(base64.b64decode(PICTURE), media_type="image/png")
            return [page_text(number), image] if number == PICTURED else page_text(number)

        self.agent = Agent(
            AnthropicModel(CLAUDE, profile=self.window and {"context_window": self.window}),
            instructions=PROMPT,
            tools=[Tool(fetch, description=about)],
            model_settings={"max_tokens": 500},
            capabilities=[CarryOn(context)],
        )

    def ask(self, text):
        from pydantic_ai import ModelMessagesTypeAdapter

        earlier = ModelMessagesTypeAdapter.validate_json(self.history or "[]")

        async def run():
            if self.mode == "async":
                return await self.agent.run(text, message_history=earlier)
            async with self.agent.run_stream(text, message_history=earlier) as result:
                await result.get_output()
            return result

        sync = self.mode == "sync"
        result = self.agent.run_sync(text, message_history=earlier) if sync else asyncio.run(run())
        self.history = result.all_messages_json().decode()


class OpenAIAgents(Host):
    def build(self, context, about):
        from agents import Agent, ToolOutputImage, ToolOutputText, function_tool

        from carryon.integrations.openai_agents import carry_on

        @function_tool(description_override=about)
        def fetch(number: int):
            image = ToolOutputImage(image_url=f"data:image/png;base64,{PICTURE}")
            text = page_text(number)
            return [ToolOutputText(text=text), image] if number == PICTURED else text

        self.agent = Agent("Surveyor", instructions=PROMPT, model="gpt-5", tools=[fetch])
        self.config = carry_on(self.agent, context)

    def ask(self, text):
        from agents import Runner

        items = [*json.loads(self.history or "[]"), {"role": "user", "content": text}]
        options = {"run_config": self.config, "max_turns": 30}

        async def run():
            if self.mode == "async":
                return await Runner.run(self.agent, items, **options)
            result = Runner.run_streamed(self.agent, items, **options)
            async for _ in result.stream_events():
                pass
            return result

        sync = self.mode == "sync"
        result = Runner.run_sync(self.agent, items, **options) if sync else asyncio.run(run())
        self.history = json.dumps(result.to_input_list())


class Mini(Host):
    modes = ("sync",)
    sees_images = False
    model_class, model_name = "litellm", f"anthropic/{CLAUDE}"

    def build(self, context, about):
        from pathlib import Path

        from minisweagent.agents.default import DefaultAgent
        from minisweagent.environments.local import LocalEnvironment
        from minisweagent.models import get_model

        from carryon.integrations.mini_swe_agent import carry_on

        for number in range(1, 12):
            Path(f"page{number}.txt").write_text(page_text(number))
        made = get_model(self.model_name, {"model_class": self.model_class})
        templates = {"system_template": f"{PROMPT} {about}", "instance_template": "{{task}}"}
        self.agent = carry_on(DefaultAgent(made, LocalEnvironment(), **templates), context)

    def ask(self, text):
        agent = self.agent
        if self.history:
            # `run` starts afresh, so a saved run goes on by `step`, from before its last command.
            agent.messages = json.loads(self.history)[:-2]
            agent.add_messages(agent.model.format_message(role="user", content=text))
            from minisweagent.exceptions import Submitted

            try:
                while True:
                    agent.step()
            except Submitted as end:
                agent.add_messages(*end.messages)
        else:
            agent.run(text)
        self.history = json.dumps(agent.serialize()["messages"])

    @staticmethod
    def fetch(number):
        return "bash", {"command": f"cat page{number}.txt"}

    @staticmethod
    def recall(**arguments):
        given = ", ".join(f"{name}={json.dumps(value)}" for name, value in arguments.items())
        return "bash", {"command": f"recall({given})"}

    @staticmethod
    def finish():
        return "bash", {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"}


class MiniResponses(Mini):
    model_class, model_name = "litellm_response", "openai/gpt-5"


HOSTS = [LangChain, DeepAgents, PydanticAI, OpenAIAgents, Mini, MiniResponses]
