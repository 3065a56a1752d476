"""Take a long conversation through the proxy to a real local server whose window is small.

    python benchmarks/local_server.py http://127.0.0.1:8080/v1 MODEL

The same conversation is sent directly, and through a proxy that isn't told the window. The history
is scripted and the model writes one token, so this tries the server's limits and not the model.
"""

import argparse
import logging
import sys
from pathlib import Path

import openai

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path += [str(TESTS), str(TESTS / "proxy")]

from proxied import running  # noqa: E402
from scripted import filler  # noqa: E402


def converse(url: str, model: str, steps: int) -> list[int | None]:
    """The tokens that the server read of each request, or None where it refused one."""
    client = openai.OpenAI(base_url=url, api_key="none", max_retries=0)
    history = [{"role": "user", "content": "Count the kettles on each shelf that I describe."}]
    counts: list[int | None] = []
    for shelf in range(steps):
        history.append({"role": "assistant", "content": f"Shelf {shelf}: {filler(200, shelf)}"})
        history.append({"role": "user", "content": f"Now shelf {shelf + 1}."})
        try:
            reply = client.chat.completions.create(model=model, messages=history, max_tokens=1)
            counts.append(reply.usage.prompt_tokens)
        except openai.BadRequestError:
            counts.append(None)
    return counts


def show(way: str, counts: list[int | None]) -> None:
    print(f"{way}: {counts.count(None)} of {len(counts)} requests refused; tokens read: {counts}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", help="The server's base URL, on 127.0.0.1.")
    parser.add_argument("model")
    parser.add_argument("--steps", type=int, default=30)
    given = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    show("directly", converse(given.url, given.model, given.steps))
    with running(given.url, budget=None) as proxy:
        show("through CarryOn", converse(f"{proxy.url}/v1", given.model, given.steps))
    total = proxy.metrics.total
    print(f"{total('folds')} folds, {total('retries', reason='too_long')} retries")


if __name__ == "__main__":
    main()
