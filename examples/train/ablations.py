"""Run the ablations from the warm starts of tiny.toml's runs, then report them (with matplotlib).

    python examples/train/ablations.py UPDATES runs/tiny-0 runs/tiny-1 runs/tiny-2

Each goes in a folder beside its run, and is resumed if it is there. The curves go in ablations.png.
"""

import json
import sys
from pathlib import Path
from statistics import fmean
from typing import get_args

import msgspec
from matplotlib import pyplot
from msgspec.structs import replace

from carryon.train import config, run

SMOOTHING = 10
updates, bases = int(sys.argv[1]), [Path(name) for name in sys.argv[2:]]


def result_of(base, ablation):
    output = base.with_name(f"{base.name}-{ablation}")
    saved = output / "result.json"
    if not saved.exists() or json.loads(saved.read_bytes())["updates"] < updates:
        settings = msgspec.json.decode((base / "config.json").read_bytes(), type=config.Config)
        settings = replace(
            settings,
            output=str(output),
            model=config.Model(path=str(base / "start")),
            warm_start=config.WarmStart(),
            ppo=replace(settings.ppo, ablation=ablation, updates=updates),
        )
        run.train(settings, resume=True)
    return json.loads(saved.read_bytes())


figure, panels = pyplot.subplots(2, 3, figsize=(10, 5), sharex=True, sharey=True)
print("| `ppo.ablation` | Before | After, by seed | Mean |\n|---|---|---|---|")
for ablation, panel in zip(get_args(config.Ablation), panels.flat, strict=True):
    results = [result_of(base, ablation) for base in bases]
    for result in results:
        rewards = [point["reward"] for point in result["curve"][-updates:]]
        panel.plot([fmean(rewards[max(n + 1 - SMOOTHING, 0) : n + 1]) for n in range(len(rewards))])
    panel.set(title=ablation, ylim=(0, 1))
    before, after = ([result[key] for result in results] for key in ("before", "after"))
    each = ", ".join(f"{score:.2f}" for score in after)
    print(f"| `{ablation}` | {fmean(before):.2f} | {each} | {fmean(after):.2f} |", flush=True)
figure.supxlabel("Update")
figure.supylabel(f"Training reward, mean of {SMOOTHING} batches")
figure.savefig(bases[0].with_name("ablations.png"), dpi=80, bbox_inches="tight")
