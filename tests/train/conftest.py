import gc
from pathlib import Path

import pytest

from carryon.train import config

pytest.importorskip("transformers", reason="needs the `train` extra", exc_type=ImportError)

TINY = Path(__file__).parents[2] / "examples/train/tiny.toml"
SMALL = (
    *("model.new={layers=1,width=16,heads=2}", "warm_start.steps=0", "test_episodes=4"),
    *("ppo.updates=2", "ppo.episodes=4", "ppo.critic_warmup=1", "checkpoint_every=1"),
    "optimiser.pass_tokens=100",
)


@pytest.fixture(autouse=True, scope="module")
def spare_the_imports():
    """Accelerate collects garbage, which takes half a second if it looks at all that is imported."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def small(tmp_path):
    """Makes the config of a run that takes a moment."""

    def make(*changes, name="run"):
        return config.load(TINY, [*SMALL, *changes], output=str(tmp_path / name))

    return make


@pytest.fixture
def made(small, tmp_path):
    """A config whose model is on disk, with that model and its template."""
    import torch
    from msgspec.structs import replace

    from carryon.train import models
    from carryon.train.template import Template

    settings, folder = small(), tmp_path / "made"
    torch.manual_seed(0)
    models.create(settings, settings.model.new, folder)
    settings = replace(settings, model=config.Model(path=str(folder)))
    return settings, models.load_policy(settings.model), Template(models.load_tokenizer(folder))
