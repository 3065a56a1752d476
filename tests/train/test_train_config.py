import subprocess
import sys
from pathlib import Path

import pytest

from carryon.errors import SettingsError
from carryon.train import config, environment
from carryon.train.facts import Facts
from carryon.train.tasks import EvalTask

EXAMPLES = Path(__file__).parents[2] / "examples/train"


@pytest.mark.parametrize("name", ["tiny", "smollm2", "paper"])
def test_the_examples_are_valid(name):
    settings = config.load(EXAMPLES / f"{name}.toml", seed=3)
    environment.check(settings)
    assert settings.output == f"runs/{name}-3"


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ("ppo.gama=1", "gama"),
        ("ppo.actor_lr=nan", "ppo.actor_lr"),
        ("ppo.ablation=all", "ppo.ablation"),
        ("ppo.episodes=0", "ppo.episodes"),
        ("rollout.threshold=34", "rollout.threshold"),
        ("rollout.summary_tokens=20", "rollout.summary_tokens"),
        ("model.dtype=bfloat16", "model.dtype"),
        ("model.path=x", "model.path"),
        ("model.new.width=15", "model.new.width"),
        ("sampling.server=localhost", "sampling.server"),
        ("environment.factory=missing.py:Task", "environment.factory"),
        ("environment.options.size=1", "environment.options"),
        ("environment.factory=codeword.py:Codeword", "model.new"),
        ("test_episodes.x=1", "test_episodes"),
    ],
)
def test_a_wrong_config_names_its_key(small, change, key):
    with pytest.raises(SettingsError, match=f"`{key}`"):
        environment.check(small(change))


def test_the_command_refuses_a_config_before_it_imports_torch():
    command = ["-X", "importtime", "-m", "carryon", "train", EXAMPLES / "tiny.toml", "--set", "x=1"]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    assert done.returncode == 1
    assert "unknown field `x`" in done.stderr
    assert "torch" not in done.stderr


@pytest.mark.parametrize("seed", range(5))
def test_facts_is_won_with_everything_in_view_but_not_from_the_last_turn(seed):
    for remembered, reward in ((slice(None), 1.0), (slice(-2, None), 0.0)):
        task = Facts()
        seen = [task.reset(seed)]
        while not seen[-1].endswith("?"):
            seen.append(task.step("ok"))
        kind = seen[-1].replace("?", "=")
        answer = [word for word in " ".join(seen[remembered]).split() if word.startswith(kind)]
        assert task.step(" ".join(answer)) is None
        assert task.reward() == reward


def test_an_eval_task_takes_calls_and_is_scored_by_its_checks():
    task = EvalTask("research", length=1, words=8)
    assert "read_file" in task.reset(0)
    called = task.step('Looking. {"name": "read_file", "arguments": {"path": "none.md"}}')
    assert called == "Error: there is no file none.md"
    assert task.step('{"name": ').startswith("Error: a call is")
    while task.step("Done.") is not None:
        pass
    assert task.reward() == 0
    task.close()
