import re
from pathlib import Path

import pytest
import torch

from carryon.train import advantage, loss, ppo
from carryon.train.config import PPO
from carryon.train.episode import Episode, Segment

MASKS = [[1, 1, 0, 0, 1, 1], [1, 0, 1, 1], [1, 1]]
VALUES = [[0.2, 0.3, 9, 9, 0.4, 0.5], [0.5, 9, 0.4, 0.6], [0.7, 0.9]]
WON = [0.217870, 0.213218, 0.207637, 0.200939, 0.179988, 0.309191, 0.241975, 0.266667, 0.1]
LOST = [-0.014698, -0.065863, -0.127261, -0.200939, -0.185963, -0.161317, -0.362963, -0.4, -0.9]


class Fixed:
    """A learner whose model says what the test vector says. Its tokens are its values."""

    def __init__(self, is_critic):
        self.is_critic = is_critic

    def read(self, rows):
        return [[row.tokens[n] if self.is_critic else 0.0 for n in row.trained] for row in rows]

    def backward(self, rows, function, *columns, per_segment):
        lengths = [len(row.trained) for row in rows]
        weights = [
            loss.token_weight(n, sum(lengths), len(rows), per_segment)
            for n in lengths
            for _ in range(n)
        ]
        flat = [torch.tensor([x for row in c for x in row]) for c in (self.read(rows), *columns)]
        self.last = flat[-1].tolist()
        return float(torch.tensor(weights) @ function(*flat))

    def step(self, value):
        return value


def episode(reward, seed=0):
    segments = [
        Segment(values, [n for n, on in enumerate(mask) if on], [0.0] * sum(mask), summary)
        for mask, values, summary in zip(MASKS, VALUES, (2, 2, 0), strict=True)
    ]
    return Episode(seed, 0, segments, reward=reward)


def updated(reward, ablation="none"):
    actor = Fixed(False)
    losses = ppo.update(actor, Fixed(True), [episode(reward)], PPO(ablation=ablation))
    return actor.last, losses


@pytest.mark.parametrize(
    ("reward", "advantages", "by_token", "by_segment"),
    [(1.0, WON, -0.215276, -0.212322), (0.0, LOST, 0.268778, 0.329646)],
)
def test_the_test_vector(reward, advantages, by_token, by_segment):
    found, losses = updated(reward)
    assert found == pytest.approx(advantages, abs=1e-6)
    assert losses == pytest.approx({"policy_loss": by_token, "value_loss": 0.29}, abs=1e-6)
    losses = updated(reward, "per_segment_loss")[1]
    assert losses["policy_loss"] == pytest.approx(by_segment, abs=1e-6)


def test_without_the_cross_segment_factor_each_segment_ends_on_its_own_error():
    found = updated(1.0, "no_cross_segment")[0]
    assert [found[3], found[6], found[8]] == pytest.approx([0.5, 0.4, 0.1])


def test_without_the_summary_loss_only_replies_are_trained():
    assert len(updated(1.0, "no_summary_loss")[0]) == 5


def test_a_group_compares_rollouts_of_one_task():
    actor = Fixed(False)
    ppo.update(actor, None, [episode(1.0), episode(0.0), episode(1.0, seed=1)], PPO())
    assert actor.last == pytest.approx([1] * 9 + [-1] * 9 + [0] * 9, abs=1e-4)


def test_returns_are_the_advantages_at_lambda_one_plus_the_values():
    values = [0.2, 0.7, 0.4]
    local = advantage.local_advantages(values, 1.0, 0.9, 1.0)
    assert advantage.returns(3, 1.0, 0.9) == pytest.approx(
        [*map(sum, zip(values, local, strict=True))]
    )


def test_clipping_stops_the_gradient_only_where_it_would_move_further():
    new, zeros = torch.tensor([0.5, 0.5], requires_grad=True), torch.zeros(2)
    signs = torch.tensor([1.0, -1.0])
    for function in (loss.policy_loss, loss.value_loss):
        [gradient] = torch.autograd.grad(function(new, zeros, signs, 0.2).sum(), new)
        assert gradient[0] == 0 < gradient[1]


def test_the_manuals_hook_for_slime_gives_the_test_vector():
    page = (Path(__file__).parents[2] / "docs/training.md").read_text("utf-8")
    exec(re.findall(r"^```python\n(.*?)^```", page, re.S | re.M)[-1], defined := {})
    data = {"values": [*map(torch.tensor, VALUES)], "loss_masks": [*map(torch.tensor, MASKS)]}
    data |= {"rewards": [1.0] * 3, "later_tokens": [5, 2, 0]}
    defined["compaction"](None, data)
    trained = torch.cat(data["loss_masks"]).bool()
    assert torch.cat(data["advantages"])[trained].tolist() == pytest.approx(WON, abs=1e-6)
    assert torch.equal(torch.cat(data["returns"]), trained.float())
