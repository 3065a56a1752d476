"""Time the same rollouts with the batched sampler and with a plain loop over `generate`.

python examples/train/speed.py examples/train/smollm2.toml [EPISODES [KEY=VALUE...]]
"""

import sys
import time
from pathlib import Path

import torch
from accelerate import PartialState
from msgspec.structs import replace

from carryon.train import config, models, rollout
from carryon.train.episode import Sample
from carryon.train.report import measures
from carryon.train.sampler import LocalSampler
from carryon.train.template import Template

settings = config.load(Path(sys.argv[1]), sys.argv[3:])
count = int(sys.argv[2]) if sys.argv[2:] else 16
model = models.load_policy(replace(settings.model, lora_rank=0)).to(PartialState().device)
template = Template(models.load_tokenizer(settings.model.path), settings.rollout.system)


def plain(requests):
    samples = []
    for request in requests:
        ids = torch.tensor([request.tokens], device=model.device)
        output = model.generate(
            ids, attention_mask=torch.ones_like(ids), max_new_tokens=request.limit,
            do_sample=True, top_k=0, eos_token_id=list(template.stops),
        )  # fmt: skip
        tokens = output[0, ids.shape[1] :].tolist()
        samples.append(Sample(tokens, [0.0] * len(tokens)))
    return samples


torch.manual_seed(0)
batched = LocalSampler(model, template.stops, 1.0, settings.sampling.batch, 0)
for name, sampler in (("batched", batched), ("generate", plain)):
    began, cpu_began = time.monotonic(), time.process_time()
    episodes = rollout.collect(settings, template, sampler, range(count), 0)
    wall, cpu = time.monotonic() - began, time.process_time() - cpu_began
    tokens = sum(measures(episode)["sampled_tokens"] for episode in episodes)
    print(f"{name}: {tokens} tokens, {tokens / wall:.1f} a second, {tokens / cpu:.1f} a CPU second")
