"""Time and memory over a long run on a screen: `python benchmarks/screens.py proxy`.

Each step adds a screenshot of random bytes. The history grows a step at a time around each
measured point, and leaps between them. Memory is the process's peak, so this needs Linux.
"""

import argparse
import base64
import gzip
import json
import multiprocessing
import random
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from http.client import HTTPConnection
from itertools import islice
from pathlib import Path
from urllib.parse import urlsplit

from aiohttp import web
from overhead import PATHS, wait_for
from workload import Json

from carryon import Context

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "proxy"))
from servers import Serve, free_port

MEASURED = 15  # consecutive calls at each point
TRIMMED_AT = 7  # messages from the end, which leaves three screenshots
FIELDS = {
    "anthropic": lambda history: {"model": "claude-sonnet-4-5", "messages": history},
    "responses": lambda history: {"model": "gpt-5", "input": history},
}


def turns(format: str, size: int) -> Iterator[list[Json]]:
    draw = random.Random(0)
    yield [{"role": "user", "content": "Enter the invoices."}]
    while True:
        id, x, y = f"call_{draw.randbytes(9).hex()}", draw.randrange(999), draw.randrange(699)
        data = base64.b64encode(draw.randbytes(size)).decode()
        if format == "anthropic":
            click = {"action": "left_click", "coordinate": [x, y]}
            source = {"type": "base64", "media_type": "image/png", "data": data}
            shown = [{"type": "image", "source": source}]
            call = {"type": "tool_use", "id": id, "name": "computer", "input": click}
            result = {"type": "tool_result", "tool_use_id": id, "content": shown}
            yield [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
        else:
            click = {"type": "click", "button": "left", "x": x, "y": y}
            screen = {"type": "computer_screenshot", "image_url": f"data:image/png;base64,{data}"}
            yield [
                {"type": "computer_call", "call_id": id, "action": click},
                {"type": "computer_call_output", "call_id": id, "output": screen},
            ]


def without_picture(result: Json) -> Json:
    """As the vendors' own sample agents send all but their last few results."""
    if "output" in result:
        return {**result, "output": {"type": "computer_screenshot", "image_url": "data:,"}}
    return {**result, "content": [{**result["content"][0], "content": []}]}


def peak(pid: int | str) -> float:
    """In megabytes."""
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1_000


def cpu(pid: int) -> float:
    """Of all of a process's threads, in milliseconds."""
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e6


def calls(points: list[int], grow: Callable[[int], None], call: Callable[[], list[float]]):
    """For each point, the median of each figure that `call` gives."""
    steps = 0
    for point in points:
        grow(point - MEASURED - steps)
        call()
        figures = []
        for _ in range(MEASURED):
            grow(1)
            figures.append(call())
        steps = point
        yield point, *map(statistics.median, zip(*figures, strict=True))


def library(options: argparse.Namespace, store: Path) -> None:
    source = turns(options.format, options.size)
    history = next(source)

    def grow(count: int) -> None:
        for turn in islice(source, count):
            history.extend(turn)
            if options.trim and len(history) > TRIMMED_AT:
                history[-TRIMMED_AT] = without_picture(history[-TRIMMED_AT])

    def call() -> list[float]:
        start = time.process_time()
        context.view(FIELDS[options.format](history))
        return [(time.process_time() - start) * 1_000]

    print("| Steps | Request, MB | Peak with the caller's history, MB | A view, CPU ms |")
    with Context(store=store) as context:
        for steps, view in calls(options.steps, grow, call):
            size = sum(len(json.dumps(message)) for message in history) / 1e6
            print(f"| {steps} | {size:.0f} | {peak('self'):.0f} | {view:.1f} |", flush=True)


def stub(port: int) -> None:
    """It reads a body and drops it, which is the least that any server must do."""

    async def answer(request: web.Request) -> web.Response:
        size = 0
        async for chunk in request.content.iter_any():
            size += len(chunk)
        return web.json_response({"received": size})

    app = web.Application()
    app.router.add_post("/{path:.*}", answer)
    web.run_app(app, host="127.0.0.1", port=port, print=None, auto_decompress=False)


@contextmanager
def upstream() -> Iterator[tuple[str, int]]:
    port = free_port()
    process = multiprocessing.Process(target=stub, args=[port])
    process.start()
    try:
        wait_for(port)
        yield f"http://127.0.0.1:{port}", process.pid
    finally:
        process.terminate()


def post(url: str, path: str, chunks: list[bytes], encoding: str = "identity") -> tuple[int, Json]:
    connection = HTTPConnection(urlsplit(url).netloc)
    headers = {"Content-Length": str(sum(map(len, chunks))), "Content-Encoding": encoding}
    connection.request("POST", path, chunks, headers)
    response = connection.getresponse()
    return response.status, json.load(response)


def proxy(options: argparse.Namespace, store: Path) -> None:
    source, path = turns(options.format, options.size), PATHS[options.format]
    chunks = [json.dumps(FIELDS[options.format](next(source))).removesuffix("]}").encode()]

    def grow(count: int) -> None:
        chunks.extend(f", {json.dumps(turn)[1:-1]}".encode() for turn in islice(source, count))

    def call() -> list[float]:
        sent, encoding = [*chunks, b"]}"], "identity"
        if options.zstd:
            packer, encoding = zstd.ZstdCompressor(1), "zstd"
            sent = [*map(packer.compress, sent), packer.flush()]
        before = cpu(served.process.pid), cpu(bare), served.metric("carryon_view_seconds_sum")
        status, answer = post(served.url, path, sent, encoding)
        assert status == 200, answer
        whole = cpu(served.process.pid) - before[0]
        view = (served.metric("carryon_view_seconds_sum") - before[2]) * 1_000
        post(url, path, sent, encoding)
        return [answer["received"] / 1e6, view, whole, cpu(bare) - before[1]]

    def row(name: object, view_size: float, view: float, whole: float, reading: float) -> None:
        size, most = sum(map(len, chunks)) / 1e6, peak(served.process.pid)
        figures = f"{size:.0f} | {view_size:.1f} | {most:.0f} | {view:.1f} | {whole:.0f}"
        print(f"| {name} | {figures} | {reading:.0f} |", flush=True)

    print(
        "| Steps | Request, MB | View, MB | Peak, MB | The view, ms | The request, CPU ms "
        "| A server that only reads it, CPU ms |"
    )
    with upstream() as (url, bare):
        with Serve(url, store) as served:
            for figures in calls(options.steps, grow, call):
                row(*figures)
        with Serve(url, store) as served:
            row("After a restart", *call())
        with Serve(url, store.with_name("empty.db")) as served:
            row("Never seen before", *call())


def limits(options: argparse.Namespace, store: Path) -> None:
    """The CPU time that a body buys, past each limit and just within it."""

    def messages(count: int) -> bytes:
        pair = b'{"role":"user","content":"a"},{"role":"assistant","content":"b"}'
        return b'{"messages":[%b]}' % b",".join([pair] * (count // 2))

    def one_message(content: bytes) -> bytes:
        reply = b'{"role":"assistant","content":%b}' % content
        return b'{"messages":[{"role":"user","content":"a"},%b]}' % reply

    def blocks(count: int) -> bytes:
        return one_message(b"[%b{}]" % (b"{}," * count))

    def text(size: int) -> bytes:
        return one_message(b'"%b"' % (b"ab " * (size // 3)))

    cases = [
        ("gzip", messages, 300_000), ("identity", messages, 300_000),
        ("gzip", blocks, 5_000_000), ("identity", blocks, 5_000_000),
        ("gzip", text, 300_000_000),
        ("gzip", messages, 5_000), ("gzip", blocks, 39_000), ("gzip", text, 1_990_000),
        ("identity", messages, 50_000), ("identity", blocks, 990_000),
    ]  # fmt: skip
    print("| Body | Sent as | kB | Status | CPU s |")
    with upstream() as (url, _), Serve(url, store) as served:
        post(served.url, PATHS["anthropic"], [messages(2)])
        for encoding, make, count in cases:
            data = gzip.compress(make(count)) if encoding == "gzip" else make(count)
            before = cpu(served.process.pid)
            status, _ = post(served.url, PATHS["anthropic"], [data], encoding)
            took = (cpu(served.process.pid) - before) / 1_000
            sent = f"{make.__name__}: {count:,} | {encoding} | {len(data) / 1_000:,.0f}"
            print(f"| {sent} | {status} | {took:.2f} |", flush=True)


def main() -> None:
    parts = {part.__name__: part for part in (library, proxy, limits)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--format", choices=FIELDS, default="anthropic")
    parser.add_argument("--steps", type=int, nargs="+", default=[50, 500, 1_000])
    parser.add_argument("--size", type=int, default=450_000, help="Bytes of a screenshot.")
    parser.add_argument("--zstd", action="store_true", help="Pack the proxy's requests.")
    parser.add_argument("--trim", action="store_true", help="The library's caller drops old ones.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts[options.part](options, Path(folder) / "store.db")


if __name__ == "__main__":
    main()
