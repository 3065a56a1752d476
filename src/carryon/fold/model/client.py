"""Calls to the fold model, through pydantic-ai, on an event loop of their own."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from typing import Any

from pydantic_ai import Agent, NativeOutput
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import UserError
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters, infer_model
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_ai.usage import RunUsage

from carryon import models
from carryon.core.tokens import estimate
from carryon.core.usage import Usage
from carryon.errors import CarryOnError, SettingsError
from carryon.settings import Settings

PROMPTS = ("tracker", "compiler", "summary", "guided")
UNKNOWN_WINDOW = 8_000  # a local server's window is often small
MOST_OUTPUT = 8_000
SCHEMA = 500  # tokens that the output's schema adds to a request


class Refused(CarryOnError):
    """The fold model's reply can't be used."""


def prompts_of(settings: Settings) -> dict[str, str]:
    own = Path(settings.prompts).expanduser()
    if settings.prompts and not any((own / f"{name}.md").is_file() for name in PROMPTS):
        raise SettingsError(f"prompts: {own} has none of {', '.join(f'{n}.md' for n in PROMPTS)}")
    texts = {}
    for name in PROMPTS:
        replaced = settings.prompts and (own / f"{name}.md").is_file()
        source = (own if replaced else files("carryon.fold.model") / "prompts") / f"{name}.md"
        try:
            texts[name] = (
                f"{source.read_text(encoding='utf-8-sig')}\n{settings.instructions}".strip()
            )
        except (OSError, UnicodeDecodeError) as error:
            raise SettingsError(f"prompts: {source}: {error}") from None
    return texts


def _connect(settings: Settings) -> Model:
    try:
        if not settings.model_url:
            return infer_model(settings.model)
        from pydantic_ai.models.openai import OpenAIChatModel
        from pydantic_ai.providers.openai import OpenAIProvider

        # A key is always given, so that the user's OpenAI key never goes to another server.
        provider = OpenAIProvider(base_url=settings.model_url, api_key=settings.model_key or "none")
        return OpenAIChatModel(settings.model.removeprefix("openai:"), provider=provider)
    except (UserError, ValueError, ImportError) as error:
        raise SettingsError(f"model {settings.model!r}: {error}") from None


class FoldModel:
    def __init__(self, settings: Settings, model: Model | None = None) -> None:
        self._model = model or _connect(settings)
        self._settings = settings
        self._prompts = prompts_of(settings)
        self.is_local = bool(settings.model_url)
        self.name = self._model.model_name
        known = models.facts(self.name)
        self._window = settings.model_window or (known and known.window) or UNKNOWN_WINDOW
        self.most_output = min(self._window // 4, MOST_OUTPUT)
        self._loop = asyncio.new_event_loop()
        self._closed = False
        threading.Thread(target=self._run, name="carryon-model", daemon=True).start()

    def _run(self) -> None:
        with closing(self._loop):
            self._loop.run_forever()

    def room(self, prompt: str) -> int:
        """The tokens of input that fit the model's window beside a prompt and its reply."""
        return max(
            int(self._window * 0.8) - self.most_output - estimate(self._prompts[prompt]) - SCHEMA,
            200,
        )

    def start[T](self, work: Coroutine[Any, Any, T]) -> Future[T]:
        if self._closed:  # nothing would ever finish it
            work.close()
            raise CarryOnError("the fold model is closed")
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def ask[T](
        self, prompt: str, text: str, shape: type[T], spent: Callable[[Usage], object]
    ) -> T:
        # Compatible servers enforce a schema more reliably than their models call tools.
        output: Any = NativeOutput(shape) if self.is_local and shape is not str else shape
        agent: Agent[None, T] = Agent(
            self._model, output_type=output, instructions=self._prompts[prompt], retries=0
        )
        used = RunUsage()
        try:
            async with asyncio.timeout(self._settings.model_timeout):
                result = await agent.run(
                    text, usage=used, model_settings={"max_tokens": self.most_output}
                )
        finally:
            if used.input_tokens:
                spent(Usage(used.input_tokens, used.cache_read_tokens, used.output_tokens))
        if result.response.finish_reason in ("length", "content_filter"):
            raise Refused("its reply was cut off")
        return result.output

    async def reply(
        self, messages: list[ModelMessage], tools: list[ToolDefinition], settings: ModelSettings
    ) -> ModelResponse:
        """The model's next message in a conversation. No tool is run."""
        offered = ModelRequestParameters(function_tools=tools)
        async with asyncio.timeout(self._settings.model_timeout):
            return await model_request(
                self._model, messages, model_settings=settings, model_request_parameters=offered
            )

    def close(self) -> None:
        async def stop() -> None:
            others = asyncio.all_tasks() - {asyncio.current_task()}
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)
            self._loop.stop()

        if not self._closed:
            self._closed = True
            asyncio.run_coroutine_threadsafe(stop(), self._loop)
