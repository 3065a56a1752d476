"""The two processes of test_train_distributed.py: DDP first, then FSDP."""

import gc
import os
import signal
import sys
from pathlib import Path

import msgspec
import torch
from accelerate import Accelerator, DistributedType, FullyShardedDataParallelPlugin
from msgspec.structs import replace
from transformers import LlamaForCausalLM  # noqa: F401  (imported once, for both ranks)

from carryon.train import config, learner, models, run

PATIENCE = 300  # seconds
# One rank has more rows, more tokens and more passes than the other.
SHARES = (
    [learner.Row([*range(5, 5 + n)], [*range(2, n, 2)]) for n in (60, 55, 9, 4)],
    [learner.Row([9, 8, 7], [2])],
)


def gradient(accelerator, settings, rows):
    policy = models.load_policy(settings.model)
    actor = learner.Learner(accelerator, policy, learner.logprobs(1), 1, settings.optimiser)
    actor.backward(rows, torch.neg)
    parts = [parameter.grad for parameter in actor.model.parameters()]
    return torch.cat([(p.full_tensor() if actor.is_sharded else p).flatten() for p in parts])


def shard(accelerator):
    """Accelerate turns FSDP on only where there are GPUs, though it runs without."""
    accelerator.state.distributed_type = DistributedType.FSDP
    accelerator.state.fsdp_plugin = FullyShardedDataParallelPlugin(
        fsdp_version=2, auto_wrap_policy="transformer_based_wrap", cpu_ram_efficient_loading=False
    )


def main(rank, folder):
    signal.alarm(PATIENCE)  # a rank that waits for the other for ever would hang the tests
    os.environ["RANK"] = os.environ["LOCAL_RANK"] = str(rank)
    settings = msgspec.json.decode((folder / "config.json").read_bytes(), type=config.Config)
    end_training = Accelerator.end_training
    Accelerator.end_training = lambda _: None  # the ranks stay connected for the next run
    for kind in ("ddp", "fsdp"):
        accelerator = Accelerator()
        if kind == "fsdp":
            shard(accelerator)
        torch.save(gradient(accelerator, settings, SHARES[rank]), folder / f"{kind}-{rank}.pt")
        for name, updates in (("whole", 2), ("halves", 1), ("halves", 2)):
            ppo = replace(settings.ppo, updates=updates)
            run.train(replace(settings, output=str(folder / kind / name), ppo=ppo), resume=True)
    # Gloo's threads abort a process if they are still at work while the interpreter shuts down.
    accelerator.wait_for_everyone()
    accelerator.free_memory()
    end_training(accelerator)


if __name__ == "__main__":
    gc.freeze()
    # Forked, since the imports take longer than the work.
    torch.multiprocessing.start_processes(main, (Path(sys.argv[1]),), 2, start_method="fork")
