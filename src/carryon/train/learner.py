"""One model with its optimiser, on any number of ranks.

However a batch is split into ranks and passes, its gradient is that of one weighted sum.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import torch
from accelerate import Accelerator, DistributedType
from accelerate.utils import gather_object
from torch import Tensor
from torch.distributed.checkpoint.state_dict import StateDictOptions, get_model_state_dict
from torch.utils.checkpoint import checkpoint
from transformers.modeling_layers import GradientCheckpointingLayer

from carryon.errors import CarryOnError
from carryon.train.config import Optimiser
from carryon.train.loss import token_weight
from carryon.train.models import Weights


class Row(NamedTuple):
    """A segment, and the positions of its trained tokens."""

    tokens: list[int]
    trained: list[int]


# From a model, padded ids, and the row and position of each trained token: one number for each.
type Reading = Callable[[Any, Tensor, Tensor, Tensor], Tensor]
FILLER = Row([0, 0], [])


def logprobs(temperature: float) -> Reading:
    def read(model: Any, ids: Tensor, rows: Tensor, at: Tensor) -> Tensor:
        # Logits for a whole context can outweigh the model, so only the needed ones are made.
        needed, columns = torch.unique(at - 1, return_inverse=True)
        logits = model(input_ids=ids, use_cache=False, logits_to_keep=needed).logits
        is_whole = logits.shape[1] == ids.shape[1]  # some models ignore the request
        chosen = logits[rows, at - 1 if is_whole else columns].float() / temperature
        return -torch.nn.functional.cross_entropy(chosen, ids[rows, at], reduction="none")

    return read


def values(model: Any, ids: Tensor, rows: Tensor, at: Tensor) -> Tensor:
    """A token's value is that of the state in which it was sampled."""
    found: Tensor = model(input_ids=ids)[rows, at - 1]
    return found


def _recomputed(forward: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    if not torch.is_grad_enabled():
        return forward(*args, **kwargs)
    return checkpoint(forward, *args, use_reentrant=False, **kwargs)


def _keep_only_inputs(model: Any) -> None:
    """Each layer runs again in the backward pass, so that its activations need not be kept.

    The model's own switch for this works only in training mode, which would turn dropout on.
    """
    for layer in model.modules():
        if isinstance(layer, GradientCheckpointingLayer):
            layer.forward = partial(_recomputed, layer.forward)


class Learner:
    def __init__(
        self, accelerator: Accelerator, model: Any, read: Reading, lr: float, settings: Optimiser
    ) -> None:
        self._accelerator, self._read, self._settings = accelerator, read, settings
        self.is_sharded = accelerator.distributed_type == DistributedType.FSDP
        if settings.recompute:
            _keep_only_inputs(model)
        trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
        optimiser = torch.optim.AdamW(
            trainable, lr, settings.betas, weight_decay=settings.weight_decay
        )
        self.model, self.optimiser = accelerator.prepare(model, optimiser)

    def _passes(self, rows: Sequence[Row]) -> list[list[int]]:
        """The rows of each pass. Ranks wait for each other in a pass, so all get equally many."""
        passes: list[list[int]] = []
        room = 0
        for n in sorted(range(len(rows)), key=lambda n: -len(rows[n].tokens)):
            if not rows[n].trained:
                continue
            if room < 1:
                passes.append([])
                room = self._settings.pass_tokens // len(rows[n].tokens)
            passes[-1].append(n)
            room -= 1
        most = max(gather_object([len(passes)]))
        return passes + [[] for _ in range(most - len(passes))]

    def _forward(self, rows: Sequence[Row]) -> Tensor:
        rows = rows or [FILLER]
        width = max(len(row.tokens) for row in rows)
        # Padding on the right needs no mask: a causal model never looks there.
        ids = [row.tokens + [0] * (width - len(row.tokens)) for row in rows]
        owners = [n for n, row in enumerate(rows) for _ in row.trained]
        at = [position for row in rows for position in row.trained]
        return self._read(self.model, *(self._tensor(part) for part in (ids, owners, at)))

    def _tensor(self, numbers: list[Any], dtype: torch.dtype = torch.long) -> Tensor:
        return torch.tensor(numbers, dtype=dtype, device=self._accelerator.device)

    @torch.no_grad()
    def read(self, rows: Sequence[Row]) -> list[list[float]]:
        """What the model says of each row's trained tokens."""
        found: list[list[float]] = [[] for _ in rows]
        for chosen in self._passes(rows):
            numbers = iter(self._forward([rows[n] for n in chosen]).tolist())
            for n in chosen:
                found[n] = [next(numbers) for _ in rows[n].trained]
        return found

    def backward(
        self, rows: Sequence[Row], loss: Callable[..., Tensor],
        *columns: Sequence[Sequence[float]], per_segment: bool = False,
    ) -> float:  # fmt: skip
        """Set the gradient of `loss(reading, *columns)` over all ranks' rows, and return its value."""
        accelerator = self._accelerator
        lengths = [n for n in gather_object([len(row.trained) for row in rows]) if n]
        tokens, segments = sum(lengths), len(lengths)
        weights = [
            [token_weight(len(row.trained), tokens, segments, per_segment) for _ in row.trained]
            for row in rows
        ]
        self.optimiser.zero_grad()
        total, passes = 0.0, self._passes(rows)
        for chosen in passes:
            weight, *given = (
                self._tensor([x for n in chosen for x in column[n]], torch.float32)
                for column in (weights, *columns)
            )
            # Putting off FSDP's sync would keep whole gradients on every rank.
            syncs = chosen is passes[-1] or self.is_sharded
            with nullcontext() if syncs else accelerator.no_sync(self.model):
                part = (weight * loss(self._forward([rows[n] for n in chosen]), *given)).sum()
                accelerator.backward(part * accelerator.num_processes)  # ranks are averaged
            total += part.item()
        return float(sum(gather_object([total])))

    def step(self, loss: float) -> float:
        """Apply the gradient of `loss`, unless it would ruin the weights."""
        limit = self._settings.max_gradient_norm
        norm = self._accelerator.clip_grad_norm_(self.model.parameters(), limit)
        if not (math.isfinite(loss) and norm.isfinite()):
            raise CarryOnError(
                f"the loss ({loss:g}) or its gradient is not finite. The last checkpoint is whole"
            )
        self.optimiser.step()
        self.optimiser.zero_grad()
        return loss

    def weights(self) -> Weights:
        """The trainable weights, whole. Every rank must call this."""
        options = StateDictOptions(full_state_dict=True, ignore_frozen_params=True)
        return get_model_state_dict(self.model, options=options)
