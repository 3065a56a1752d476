import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import get_args
from unittest.mock import Mock

import pytest
import torch
from msgspec.structs import replace
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from transformers import AutoModelForCausalLM, AutoTokenizer

from carryon.cli import app
from carryon.errors import CarryOnError, SettingsError
from carryon.train import config, models, ppo, run
from carryon.train.episode import Request
from carryon.train.facts import Facts
from carryon.train.sampler import LocalSampler


@pytest.fixture(autouse=True)
def rewarded(monkeypatch):
    """An untrained model never wins, and equal rewards would teach it nothing."""
    monkeypatch.setattr(Facts, "step", _remembering(Facts.step))
    monkeypatch.setattr(Facts, "reward", lambda self: len(self.reply) / 10)


def _remembering(step):
    def remember(self, reply):
        self.reply = reply
        return step(self, reply)

    return remember


def weights(settings, name="model"):
    tensors = load_file(Path(settings.output, name, "model.safetensors"))
    return torch.cat([tensors[key].flatten() for key in sorted(tensors)])


@pytest.mark.parametrize("rank", [0, 2])
def test_a_run_resumes_exactly_and_saves_what_transformers_loads(small, rank):
    common = f"model.lora_rank={rank}", "warm_start.steps=2", "warm_start.episodes=4"
    whole, halves = small(*common, name="whole"), small(*common)
    result = run.train(whole)
    run.train(small(*common, "ppo.updates=1"))
    resumed = run.train(halves, resume=True)
    assert (resumed.before, resumed.after, resumed.updates) == (result.before, result.after, 2)
    assert torch.equal(weights(whole), weights(halves))
    assert not torch.equal(weights(whole), weights(whole, "start"))
    model = AutoModelForCausalLM.from_pretrained(result.model)
    assert model.config.vocab_size == len(AutoTokenizer.from_pretrained(result.model))
    curves = EventAccumulator(f"{whole.output}/curves").Reload()
    assert [point.step for point in curves.Scalars("policy_loss")] == [1, 2]


def test_a_run_that_stopped_between_its_warm_start_and_a_checkpoint_resumes_exactly(
    small, monkeypatch
):
    common = "model.lora_rank=2", "warm_start.steps=1", "warm_start.episodes=4", "test_episodes=0"
    run.train(whole := small(*common, name="whole"))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ppo, "update", Mock(side_effect=KeyboardInterrupt))
        run.train(small(*common))
    run.train(stopped := small(*common), resume=True)
    assert torch.equal(weights(whole), weights(stopped))


def test_a_warm_start_is_not_saved_over_the_weights_that_it_has_open(small, monkeypatch):
    monkeypatch.setattr(models, "export", export := Mock(wraps=models.export))
    run.train(settings := small("warm_start.steps=1", "warm_start.episodes=4", "ppo.updates=0"))
    source, _, folder = export.call_args_list[0].args
    assert not Path(source.model.path).is_relative_to(folder)
    assert [path.name for path in Path(settings.output).glob("start*")] == ["start"]


def test_a_lora_checkpoint_holds_only_what_is_trained(small):
    run.train(settings := small("model.lora_rank=2", "model.dtype=bfloat16", "test_episodes=0"))
    saved = torch.load(Path(settings.output, "checkpoint-00000003/pytorch_model.bin"))
    assert {"lora_" in name for name in saved} == {True}
    last = json.loads(Path(settings.output, "result.json").read_bytes())["curve"][-1]
    assert {"sampling_seconds", "learning_seconds", "context_tokens"} <= last.keys()


def test_a_change_too_small_for_bfloat16_is_still_in_the_saved_model(small, tmp_path):
    settings, change = small("model.new.width=128"), 1e-6
    models.create(settings, settings.model.new, tmp_path / "made")
    adapted = config.Model(str(tmp_path / "made"), lora_rank=1, dtype="bfloat16")
    policy = models.load_policy(adapted)
    trained = {
        name: torch.full_like(weight, change**0.5)  # so that their product is the change
        for name, weight in policy.named_parameters()
        if weight.requires_grad
    }
    models.export(replace(settings, model=adapted), trained, tmp_path / "saved")
    before, after = (load_file(tmp_path / name / "model.safetensors") for name in ("made", "saved"))
    assert {weight.dtype for weight in after.values()} == {torch.bfloat16}
    moved = {name: after[name].float() - before[name].bfloat16().float() for name in before}
    adapted_parts = [part.flatten() for name, part in moved.items() if "proj" in name]
    assert torch.cat(adapted_parts).mean().item() == pytest.approx(change, rel=0.15)
    assert not any(part.any() for name, part in moved.items() if "proj" not in name)


def test_a_damaged_checkpoint_is_named(small):
    run.train(settings := small("ppo.updates=0"))
    Path(settings.output, "checkpoint-00000001/optimizer.bin").write_bytes(b"cut")
    with pytest.raises(CarryOnError, match="checkpoint-00000001 can't be loaded"):
        run.train(small(), resume=True)


@pytest.mark.parametrize("missing", ["peft", "torch.utils.tensorboard"])
def test_a_library_that_is_loaded_late_names_the_extra(small, missing, monkeypatch):
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(CarryOnError, match=r"pip install .*train"):
        run.train(small("model.lora_rank=2"))


def test_the_command_trains_and_resumes(tmp_path, capsys):
    line = ["train", str(Path(__file__).parents[2] / "examples/train/tiny.toml"), "--seed", "0"]
    line += ["--output", str(tmp_path / "run"), "--set", "warm_start.steps=0"]
    for change in ("test_episodes=2", "ppo.episodes=2", "ppo.critic_warmup=0"):
        line += ["--set", change]
    app([*line, "--set", "ppo.updates=1", "--json"], standalone_mode=False)
    assert json.loads(capsys.readouterr().out)["updates"] == 1
    app([*line, "--set", "ppo.updates=2", "--resume"], standalone_mode=False)
    assert "2 updates, 0 episodes lost" in capsys.readouterr().out


def test_the_policy_waits_while_the_critic_warms_up(small):
    run.train(settings := small("ppo.updates=0"))
    assert torch.equal(weights(settings), weights(settings, "start"))


def test_each_ablation_trains_another_model(small):
    found = set()
    for name in get_args(config.Ablation):
        run.train(settings := small(f"ppo.ablation={name}", "test_episodes=0", name=name))
        found.add(weights(settings).numpy().tobytes())
    assert len(found) == 6


def test_an_eval_task_can_be_trained_on(small, tmp_path):
    settings = small("rollout.context=512", "ppo.updates=1", "test_episodes=0")
    models.create(settings, settings.model.new, tmp_path / "made")
    task = config.Environment("carryon.train.tasks:EvalTask", {"task": "deck", "length": 1})
    model = config.Model(path=str(tmp_path / "made"))
    result = run.train(replace(settings, model=model, environment=task))
    assert (result.updates, result.lost) == (1, 0)


def test_a_folder_is_not_overwritten_or_resumed_with_other_settings(small):
    run.train(small("ppo.updates=0"))
    with pytest.raises(SettingsError, match="--resume"):
        run.train(small())
    with pytest.raises(SettingsError, match=r"`ppo\.clip`"):
        run.train(small("ppo.clip=0.1"), resume=True)


def test_a_loss_that_is_not_finite_leaves_the_last_checkpoint_whole(small, monkeypatch):
    run.train(whole := small(name="whole"))
    with monkeypatch.context() as patch:
        patch.setattr(ppo, "policy_loss", lambda logprobs, *_, clip: logprobs * torch.nan)
        with pytest.raises(CarryOnError, match="not finite"):
            run.train(broken := small())
    assert [path.name for path in Path(broken.output).glob("check*")] == ["checkpoint-00000001"]
    run.train(broken, resume=True)
    assert torch.equal(weights(whole), weights(broken))


def test_lost_episodes_are_counted_and_a_wholly_lost_batch_stops_the_run(small, monkeypatch):
    rewards = iter([None, *[1.0] * 19])
    monkeypatch.setattr(Facts, "reward", lambda _: next(rewards))
    assert run.train(small()).lost == 1
    with pytest.raises(CarryOnError, match=r"every episode.*StopIteration"):
        run.train(small(name="other"))


def test_a_server_samples_from_each_new_version(small):
    versions, samplers = [], []

    class Server(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if self.path == "/update_weights_from_disk":
                model = AutoModelForCausalLM.from_pretrained(body["model_path"])
                samplers.append(
                    LocalSampler(model, frozenset({model.config.eos_token_id}), 1, 1, 0)
                )
                versions.append(body["weight_version"])
                reply = {"success": True}
            else:
                limit = body["sampling_params"]["max_new_tokens"]
                [sample] = samplers[-1]([Request(body["input_ids"], limit)])
                drawn = [[p, token, None] for token, p in zip(*sample, strict=True)]
                reply = {"meta_info": {"output_token_logprobs": drawn}}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    with HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"sampling.server=http://127.0.0.1:{server.server_port}"
        run.train(settings := small(url))
        server.shutdown()
    assert versions == ["0", "1", "2"]
    assert torch.equal(weights(settings), weights(settings, "served"))
    assert not torch.equal(weights(settings), weights(settings, "start"))
    with pytest.raises(CarryOnError, match=r"`sampling\.server`"):
        run.train(small(url, name="down"))
