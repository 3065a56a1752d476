"""The latency that `carryon serve` adds, beside `cliffcompaction`: `python benchmarks/overhead.py`.

One conversation grows by a step at each request. Every request goes to a stub upstream directly
and through each proxy, in shuffled order, and a proxy's added latency is the difference.
"""

import argparse
import json
import multiprocessing
import random
import shutil
import socket
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.client import HTTPConnection
from pathlib import Path

from aiohttp import web
from workload import FORMATS, KEYS, turns

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "proxy"))
from servers import CARRYON, Serve, free_port

PATHS = {
    "anthropic": "/v1/messages",
    "chat": "/v1/chat/completions",
    "responses": "/v1/responses",
    "gemini": "/v1beta/models/gemini-3.5-flash:generateContent",
}
MODELS = {"anthropic": "claude-sonnet-4-5", "chat": "gpt-5", "responses": "gpt-5"}  # in the body
MILLION_TOKENS = 3_500_000  # bytes of this workload


def stub(port: int) -> None:
    async def answer(request: web.Request) -> web.Response:
        size = 0
        async for chunk in request.content.iter_any():
            size += len(chunk)
        return web.json_response({"usage": {"input_tokens": size // 4, "output_tokens": 1}})

    app = web.Application()
    app.router.add_post("/{path:.*}", answer)
    web.run_app(app, host="127.0.0.1", port=port, print=None)


def wait_for(port: int) -> None:
    for _ in range(3_000):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.01)
    raise TimeoutError(f"nothing listens on port {port}")


@contextmanager
def cliff(upstream: str, home: str) -> Iterator[int]:
    program, port = shutil.which("cliff", path=sysconfig.get_path("scripts")), free_port()
    if not program:
        sys.exit("This needs the peer: pip install cliffcompaction")
    flags = ["--port", str(port), "--anthropic-upstream", upstream, "--openai-upstream", upstream]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([program, "serve", *flags], env={"HOME": home}, **quiet) as process:
        try:
            wait_for(port)
            yield port
        finally:
            process.terminate()


def bodies(format: str, seed: int, size: float) -> Iterator[bytes]:
    """The requests of a conversation, from the first that has this many bytes."""
    fixed = {"model": MODELS[format]} if format in MODELS else {}
    opening = json.dumps(fixed | {KEYS[format]: []}).removesuffix("]}")
    messages, length = [], 0
    # A history is the same conversation in any format, so each format needs its own seeds.
    for added in turns(format, seed * len(FORMATS) + FORMATS.index(format)):
        messages.append(json.dumps(added)[1:-1].encode())
        length += len(messages[-1])
        if length >= size:
            yield opening.encode() + b", ".join(messages) + b"]}"


def timed(connection: HTTPConnection, format: str, body: bytes) -> float:
    start = time.perf_counter()
    connection.request("POST", PATHS[format], body, {"Content-Type": "application/json"})
    response = connection.getresponse()
    if not response.read() or response.status != 200:
        raise RuntimeError(f"status {response.status}")
    return (time.perf_counter() - start) * 1_000


def quartiles(times: list[float]) -> str:
    low, middle, high = statistics.quantiles(times, n=4)
    return f"{middle:.1f} ({low:.1f} to {high:.1f})"


def added(ports: dict[str, int], format: str, size: float, count: int) -> None:
    if format == "gemini":  # the peer doesn't read it
        ports = {name: port for name, port in ports.items() if name != "cliff"}
    times: dict[str, list[float]] = {name: [] for name in ports}
    connections = {name: HTTPConnection("127.0.0.1", port) for name, port in ports.items()}
    # A small conversation doesn't stay small, so it is started again.
    length = 10 if size < 100_000 else count
    for seed in range(count // length):
        for number, body in zip(
            range(-3, length), bodies(format, int(size) + seed, size), strict=False
        ):
            for name in random.sample(list(ports), len(ports)):
                if number < 0:  # a first request may take longer than a server keeps a connection
                    connections[name].close()
                took = timed(connections[name], format, body)
                times[name] += [took] * (number >= 0)
                time.sleep(0.005)  # so that one proxy's clearing up isn't billed to the other
    extra = {
        name: [took - direct for took, direct in zip(each, times["direct"], strict=True)]
        for name, each in times.items()
    }
    ours, beside = extra["carryon"], " | "
    if theirs := extra.get("cliff"):
        beside = f"{quartiles(theirs)} | {statistics.median(ours) / statistics.median(theirs):.2f}"
    print(f"| {format} | {size / 1e6:g} MB | {quartiles(ours)} | {beside} |", flush=True)


def stall(port: int, format: str) -> None:
    """Another conversation's requests, while a history of a million tokens is first seen."""
    small, connection = bodies(format, 1, 50_000), HTTPConnection("127.0.0.1", port)
    timed(connection, format, next(small))
    large = next(bodies(format, 2, MILLION_TOKENS))
    with ThreadPoolExecutor() as pool:
        first = pool.submit(timed, HTTPConnection("127.0.0.1", port), format, large)
        times = [timed(connection, format, next(small))]
        while not first.done():
            time.sleep(0.02)
            times.append(timed(connection, format, next(small)))
    print(
        f"{format}: an unseen history of 1M tokens took {first.result():.0f} ms; meanwhile another "
        f"conversation's requests took {statistics.median(times):.0f} ms, at most {max(times):.0f}"
    )


def start_up(upstream: str, folder: str) -> None:
    helps, starts = [], []
    for number in range(5):
        start = time.perf_counter()
        subprocess.run([*CARRYON, "--help"], check=True, capture_output=True)
        helps.append(time.perf_counter() - start)
        start = time.perf_counter()
        with Serve(upstream, f"{folder}/new{number}.db") as serve:
            connection = HTTPConnection(serve.url.removeprefix("http://"))
            connection.request("GET", "/health")
            connection.getresponse().read()
            starts.append(time.perf_counter() - start)
    print(f"--help: {statistics.median(helps):.2f} s")
    print(f"serve, until a new store is healthy: {statistics.median(starts):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, nargs="+", default=[0.01, 0.5, 5])
    parser.add_argument("--requests", type=int, default=100, help="For each size and format.")
    given = parser.parse_args()
    port = free_port()
    multiprocessing.Process(target=stub, args=(port,), daemon=True).start()
    wait_for(port)
    upstream = f"http://127.0.0.1:{port}"
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        start_up(upstream, folder)
        serve = stack.enter_context(Serve(upstream, f"{folder}/store.db"))
        ports = {"direct": port, "carryon": int(serve.url.rpartition(":")[2])}
        ports["cliff"] = stack.enter_context(cliff(upstream, folder))
        print("Added milliseconds: median (quartiles)")
        print("| Format | Request | CarryOn | cliffcompaction | Ratio |\n|---|---|---|---|---|")
        for size in given.megabytes:
            for format in FORMATS:
                added(ports, format, size * 1e6, given.requests)
        for format in FORMATS:
            stall(ports["carryon"], format)
        if serve.metric("carryon_failures_total") or not serve.metric("carryon_folds_total"):
            sys.exit("CarryOn failed, or never folded:\n" + "".join(serve.log))


if __name__ == "__main__":
    main()
