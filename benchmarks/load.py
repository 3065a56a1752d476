"""Many streaming conversations over two replicas on one PostgreSQL: `python benchmarks/load.py`.

Each request goes to a replica chosen at random. A finished conversation is replaced by a new one,
so memory can only level off if the replicas let old ones go.
"""

import argparse
import asyncio
import json
import random
import re
import statistics
import sys
import time
from collections import Counter
from contextlib import ExitStack
from itertools import count, islice
from pathlib import Path

import aiohttp
from aiohttp import web
from overhead import PATHS
from workload import KEYS, turns

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "proxy"))
from servers import CARRYON, PostgreSQL, Serve, free_port

FORMATS = ("anthropic", "chat", "responses")
CHUNKS = 5  # of each reply
STRIDE = 5  # steps that each request adds, so that the replicas' memory fills within minutes
_RESIZED = "from carryon import cli, sessions; sessions.MOST_BYTES = {} * 10**6; cli.main()"
_OWNER = re.compile(rb"(?:call_|part |own_)(\d+)")


async def upstream(request: web.Request) -> web.StreamResponse:
    """Streams back which conversations' words the request held, and whether it was folded."""
    data = await request.read()
    owners = sorted({int(number) for number in _OWNER.findall(data)})
    event = {"owners": owners, "folded": b"<checkpoint id=" in data}
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await response.prepare(request)
    for _ in range(CHUNKS):
        await asyncio.sleep(0.2)
        await response.write(f"data: {json.dumps(event)}\n\n".encode())
    await response.write(b'data: {"usage": {"input_tokens": %d}}\n\n' % (len(data) // 4))
    return response


class Load:
    def __init__(self, urls: list[str], requests: int) -> None:
        self.urls, self.requests = urls, requests
        self.counts: Counter[str] = Counter()
        self.waits: list[float] = []
        self._seeds = count()

    async def converse(self, session: aiohttp.ClientSession, seed: int) -> None:
        format, messages, was_folded = FORMATS[seed % len(FORMATS)], [], False
        steps = turns(format, seed)
        for _ in range(self.requests):
            added = [message for step in islice(steps, STRIDE) for message in step]
            # The owner's number is in every path, so it shows in any record of a checkpoint.
            messages.append(json.dumps(added)[1:-1].replace("/srv/app", f"/srv/own_{seed}"))
            key = KEYS[format]
            body = f'{{"model": "load", "stream": true, "{key}": [{",".join(messages)}]}}'.encode()
            start = time.perf_counter()
            async with session.post(random.choice(self.urls) + PATHS[format], data=body) as reply:
                self.waits.append(time.perf_counter() - start)
                events = [json.loads(line[5:]) async for line in reply.content if line.strip()]
            self.counts["requests"] += 1
            self.counts["errors"] += len(events) != CHUNKS + 1
            self.counts["mix-ups"] += any(event["owners"] != [seed] for event in events[:CHUNKS])
            self.counts["lost folds"] += was_folded and not events[0]["folded"]
            was_folded = events[0]["folded"]
        self.counts["finished conversations"] += 1

    async def user(self, session: aiohttp.ClientSession) -> None:
        while True:
            try:
                await self.converse(session, next(self._seeds))
            except aiohttp.ClientError, ValueError:
                self.counts["errors"] += 1


async def run(replicas: list[Serve], port: int, given: argparse.Namespace) -> bool:
    app = web.Application(client_max_size=2**28)
    app.router.add_post("/{path:.*}", upstream)
    runner = web.AppRunner(app, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port, backlog=1_024).start()
    load = Load([replica.url for replica in replicas], given.requests)
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        users = [asyncio.create_task(load.user(session)) for _ in range(given.conversations)]
        for tenth in range(1, 11):
            await asyncio.sleep(given.seconds / 10)
            sizes = [
                await asyncio.to_thread(replica.metric, "process_resident_memory_bytes")
                for replica in replicas
            ]
            memory = " and ".join(f"{size / 1e6:.0f}" for size in sizes)
            at = tenth * given.seconds / 10
            print(f"{at:4.0f} s: {load.counts['requests']:,} requests, {memory} MB", flush=True)
        for user in users:
            user.cancel()
    await runner.cleanup()
    for name in ("folds", "failures"):
        load.counts[name] = int(sum(r.metric(f"carryon_{name}_total") for r in replicas))
    for line in (line for replica in replicas for line in replica.log):
        if not re.match("carryon: (Folded|listening)", line):
            print(line, end="")
    print(", ".join(f"{number:,} {name}" for name, number in load.counts.items()))
    waits = statistics.quantiles(load.waits, n=100)
    print(
        f"Wait for a response's start: median {waits[49]:.2f} s, 99th percentile {waits[98]:.2f} s"
    )
    faults = ("errors", "mix-ups", "lost folds", "failures")
    return not any(load.counts[name] for name in faults)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=200, help="At once.")
    parser.add_argument("--requests", type=int, default=10, help="Of each conversation.")
    parser.add_argument("--seconds", type=int, default=420)
    parser.add_argument("--cache", type=int, help="Megabytes in place of `sessions.MOST_BYTES`.")
    given, port = parser.parse_args(), free_port()
    command = (sys.executable, "-c", _RESIZED.format(given.cache)) if given.cache else CARRYON
    with ExitStack() as stack:
        store = stack.enter_context(PostgreSQL(fsync=True)).database()
        replicas = [
            stack.enter_context(
                Serve(f"http://127.0.0.1:{port}", store, "--budget", "12000", command=command)
            )
            for _ in range(2)
        ]
        sys.exit(not asyncio.run(run(replicas, port, given)))


if __name__ == "__main__":
    main()
