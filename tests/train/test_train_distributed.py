import os
import socket
import subprocess
import sys
import tempfile

import msgspec
import pytest
import torch
import train_ranks
from accelerate import Accelerator
from msgspec.structs import replace

from carryon.train import cluster, run
from carryon.train.worker import Worker

VARIED = """
from carryon.train.facts import Facts
class Varied(Facts):
    def reward(self):
        return self._random.random()
"""


def test_two_processes_give_one_process_s_gradient_and_resume_exactly(made, tmp_path):
    (tmp_path / "varied.py").write_text(VARIED)
    task = replace(made[0].environment, factory=f"{tmp_path}/varied.py:Varied")
    optimiser = replace(made[0].optimiser, recompute=True)
    settings = replace(made[0], environment=task, optimiser=optimiser)
    (tmp_path / "config.json").write_bytes(msgspec.json.encode(settings))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    shared = os.environ | {
        "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2",
        "LOCAL_WORLD_SIZE": "2", "ACCELERATE_USE_CPU": "true", "OMP_NUM_THREADS": "1",
        "GLOO_SOCKET_IFNAME": socket.if_indextoname(1),
    }  # fmt: skip
    subprocess.run([sys.executable, train_ranks.__file__, tmp_path], env=shared, check=True)
    rows = [row for share in train_ranks.SHARES for row in share]
    alone = train_ranks.gradient(Accelerator(), settings, rows)
    for kind in ("ddp", "fsdp"):
        for n in "01":
            assert torch.allclose(torch.load(tmp_path / f"{kind}-{n}.pt"), alone, atol=1e-6)
        whole, halves, start = (
            (tmp_path / name / "model.safetensors").read_bytes()
            for name in (f"{kind}/whole/model", f"{kind}/halves/model", "made")
        )
        assert whole == halves != start


@pytest.fixture
def address(home, monkeypatch):
    """A Ray cluster on loopback."""
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_worker_niceness", "0")  # or a busy machine starves the workers
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # means loopback on Linux too
    # Without this file Ray asks cloud metadata addresses where it runs, even with usage stats off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    if sys.version_info >= (3, 15):
        pytest.skip("Ray has no release for this Python")
    from ray.cluster_utils import Cluster

    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as short:
        monkeypatch.setenv("RAY_TMPDIR", short)  # a socket's path can't be as long as pytest's
        head = {"num_cpus": 2, "include_dashboard": False}
        local = Cluster(True, head_node_args=head | {"node_ip_address": "127.0.0.1"})
        yield local.address
        local.shutdown()


def test_ray_workers_collect_from_the_newest_weights(made, address, monkeypatch):
    settings, model, _ = made
    sampling = replace(settings.sampling, ray_workers=2, ray_address=address)
    collect, load, versions = cluster.Cluster.collect, cluster.Cluster.load, []
    here = Worker(settings, model)

    def load_both(self, weights, version):
        load(self, weights, version)
        here.load(weights, version)

    def compare(self, config, seeds, seed):
        episodes = collect(self, config, seeds, seed)
        expected = [e for n in (0, 1) for e in here.collect(config, seeds[n::2], seed + n)]
        for found, wanted in zip(episodes, expected, strict=True):
            assert found.segments[0].logprobs == pytest.approx(
                wanted.segments[0].logprobs, abs=1e-5
            )
            found.reward = found.seed % 7 / 7  # so that the weights move
        versions.append({episode.version for episode in episodes})
        return episodes

    monkeypatch.setattr(cluster.Cluster, "load", load_both)
    monkeypatch.setattr(cluster.Cluster, "collect", compare)
    assert run.train(replace(settings, sampling=sampling)).lost == 0
    assert versions == [{0}, {0}, {0}, {1}, {2}]
