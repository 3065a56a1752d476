"""Sampling on an inference server, through SGLang's native API: ids in, ids out."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import aiohttp

from carryon.errors import CarryOnError
from carryon.train.config import Sampling
from carryon.train.episode import Request, Sample


class ServerSampler:
    def __init__(self, settings: Sampling, stops: frozenset[int], temperature: float) -> None:
        self._settings = settings
        self._options = {"temperature": temperature, "stop_token_ids": sorted(stops)}
        # Spelled out, since a server may take other defaults from the model's folder.
        self._options |= {"top_p": 1.0, "top_k": -1, "min_p": 0.0, "repetition_penalty": 1.0}

    def __call__(self, requests: Sequence[Request]) -> list[Sample]:
        bodies = [
            {
                "input_ids": request.tokens,
                "sampling_params": {**self._options, "max_new_tokens": request.limit},
                "return_logprob": True,
            }
            for request in requests
        ]
        replies = _post(self._settings, "generate", bodies)
        return [_sample_of(*pair) for pair in zip(replies, requests, strict=True)]


def _sample_of(reply: Any, request: Request) -> Sample:
    try:
        drawn = reply["meta_info"]["output_token_logprobs"]
        sample = Sample([int(entry[1]) for entry in drawn], [float(entry[0]) for entry in drawn])
    except LookupError, TypeError, ValueError:
        raise CarryOnError("`sampling.server` sent no token ids with log-probabilities") from None
    if not 0 < len(sample.tokens) <= request.limit:
        raise CarryOnError(f"`sampling.server` sent {len(drawn)} tokens of {request.limit} at most")
    return sample


def publish(settings: Sampling, folder: Path, version: int) -> None:
    body = {"model_path": str(folder.resolve()), "weight_version": str(version)}
    [reply] = _post(settings, "update_weights_from_disk", [body])
    if not (isinstance(reply, dict) and reply.get("success")):
        raise CarryOnError(f"`sampling.server` did not load version {version}: {reply}")


def _post(settings: Sampling, path: str, bodies: Sequence[Any]) -> list[Any]:
    async def one(session: aiohttp.ClientSession, body: Any) -> Any:
        async with session.post(f"{settings.server.rstrip('/')}/{path}", json=body) as response:
            return await response.json()

    async def every() -> list[Any]:
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=settings.batch),
            timeout=aiohttp.ClientTimeout(sock_connect=30, sock_read=settings.server_timeout),
            raise_for_status=True,
        ) as session:
            return await asyncio.gather(*(one(session, body) for body in bodies))

    try:
        return asyncio.run(every())
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise CarryOnError(f"`sampling.server`: /{path} failed: {error}") from None
