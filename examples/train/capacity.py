"""See what a GPU can train: time and memory for a model of a real size, with random weights.

    python examples/train/capacity.py 8B 8192 runs/capacity [KEY=VALUE...]

The arguments are the size, the context and a folder, which keeps the model for the next call.
Every reply and summary runs to its limit, and each episode compacts once.
"""

import json
import random
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from accelerate import PartialState
from transformers import AutoConfig, AutoModelForCausalLM

from carryon.train import config, models, run

# The shapes of Llama 3.2 1B and Llama 3.1 8B.
SHAPES = {
    "1B": {"num_hidden_layers": 16, "hidden_size": 2048, "intermediate_size": 8192},
    "8B": {"num_hidden_layers": 32, "hidden_size": 4096, "intermediate_size": 14336},
}
SHARED = {"num_attention_heads": 32, "num_key_value_heads": 8, "max_position_embeddings": 131_072}
WORDS = 128_000
STEPS_A_CONTEXT = 8


class Noise:
    words = tuple(f"w{n}" for n in range(WORDS))

    def __init__(self, length: int) -> None:
        self._length = length

    def reset(self, seed: int) -> str:
        self._random = random.Random(seed)
        return self.words[0]

    def step(self, reply: str) -> str:
        # Uneven, so that a batch is padded as a real one is.
        length = self._random.randint(self._length * 9 // 10, self._length)
        return " ".join(self._random.choices(self.words, k=length))

    def reward(self) -> float:
        return self._random.random()


def settings_for(context: int, changes: list[str], output: str) -> config.Config:
    sizes = [
        f"rollout.context={context}",
        f"rollout.threshold={2 * context // STEPS_A_CONTEXT}",
        f"environment.options.length={context // STEPS_A_CONTEXT}",
        f"rollout.observation_tokens={context}",
    ]
    return config.load(Path(__file__).with_suffix(".toml"), [*sizes, *changes], output=output)


def create(size: str, settings: config.Config, folder: Path) -> None:
    models.create(settings, config.Shape(), folder)  # for its tokenizer
    small = AutoConfig.from_pretrained(folder)
    layout = AutoConfig.for_model(
        "llama", **SHAPES[size], **SHARED, tie_word_embeddings=size == "1B",
        vocab_size=small.vocab_size, bos_token_id=None, eos_token_id=small.eos_token_id,
    )  # fmt: skip
    with PartialState().device:
        AutoModelForCausalLM.from_config(layout, dtype=torch.bfloat16).save_pretrained(folder)


def main(size: str, context: str, folder: str, *changes: str) -> None:
    model = Path(folder, size)
    model.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as output:
        settings = settings_for(int(context), [f"model.path={model}", *changes], output)
        if not model.exists():
            create(size, settings, model)
        run.train(settings)
        last = json.loads(Path(output, "result.json").read_bytes())["curve"][-1]
    for stage, counted in (("sampling", "sampled_tokens"), ("learning", "context_tokens")):
        tokens, seconds = last[counted] * settings.ppo.episodes, last[f"{stage}_seconds"]
        memory = last.get(f"{stage}_gib", 0)
        print(f"{stage}: {tokens:,.0f} tokens in {seconds:.1f} s, at most {memory:.1f} GiB")


if __name__ == "__main__":
    main(*sys.argv[1:])
