"""Merge LoRA's changes into the weights that they adapt, without losing them to rounding."""

from typing import Any

import torch
from peft.tuners.lora import LoraLayer
from torch import Tensor

DROPPED = 1 << 16  # bfloat16 is float32 without its low 16 bits


def _rounded_at_random(exact: Tensor, generator: torch.Generator) -> Tensor:
    """To bfloat16, up or down by lot, so that each weight is right on average.

    What a run changes in a weight is often under half the gap to the next bfloat16. Rounding to
    the nearest would then give back the untrained model.
    """
    noise = torch.randint(DROPPED, exact.shape, generator=generator, dtype=torch.int32)
    return ((exact.view(torch.int32) + noise) & -DROPPED).view(torch.float32).bfloat16()


def merged(model: Any) -> Any:
    if model.dtype != torch.bfloat16:
        return model.merge_and_unload()
    generator = torch.Generator().manual_seed(0)
    layers: list[Any] = [layer for layer in model.modules() if isinstance(layer, LoraLayer)]
    for layer in layers:  # one at a time, since the whole model may not fit in float32
        layer.float().merge()
        for weight in layer.get_base_layer().parameters():
            weight.data = _rounded_at_random(weight.data, generator)
    return model.unload()
