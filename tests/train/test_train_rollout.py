import threading
from concurrent.futures import wait

import pytest
import torch
from accelerate import Accelerator
from msgspec.structs import replace
from transformers import AutoConfig, AutoModelForCausalLM

from carryon.errors import CarryOnError, SettingsError
from carryon.train import environment, learner, models, rollout
from carryon.train.episode import Request, Sample
from carryon.train.facts import Facts
from carryon.train.ppo import row_of
from carryon.train.sampler import LocalSampler
from carryon.train.template import PLAIN, Template


def rolled(made, seeds=range(24), **changes):
    settings, model, template = made
    settings = replace(settings, rollout=replace(settings.rollout, **changes))
    sampler = LocalSampler(model, template.stops, settings.rollout.temperature, 5, 0)
    return rollout.collect(settings, template, sampler, seeds, 0)


def test_episodes_and_summaries_differ_in_length(made):
    settings, _, template = made
    episodes = rollout.collect(settings, template, None, range(60), 0)
    assert {len(episode.summaries) for episode in episodes} == {1, 2, 3}
    assert {len(text.split()) for e in episodes for text in e.summaries} == {1, 2, 3, 4}
    assert {episode.ending for episode in episodes} == {"done"}


def test_a_new_context_is_the_head_the_sampled_summary_and_the_last_step(made):
    template = made[2]
    head, asking = template.head(template.encode("remember")), 3
    compacted = [episode for episode in rolled(made) if episode.summaries]
    assert len(compacted) > 12
    for episode in compacted:
        first, second = episode.segments[:2]
        summary = [t for t in first.tokens[-first.summary :] if t not in template.stops]
        before = first.tokens[: -first.summary - asking]
        assert 34 - len(before) < 14
        last_step = before[first.sampled[-first.summary - 1] - 1 :]
        message = template.user(template.encode("summary:") + summary)
        assert second.tokens[: second.sampled[0] - 1] == head + message + last_step


@pytest.mark.parametrize("cap", [0, 1])
def test_past_the_cap_an_episode_ends_when_its_context_is_full(made, cap):
    episodes = rolled(made, compactions=cap, context=31, threshold=11)
    assert max(len(episode.summaries) for episode in episodes) == cap
    assert max(len(s.tokens) for episode in episodes for s in episode.segments) <= 31
    assert {episode.ending for episode in episodes} == {"done", "context"}


def test_turns_are_capped(made):
    [episode] = rolled(made, [0], turns=2)
    assert (episode.ending, len(episode.segments[0].sampled)) == ("turns", 2)


@pytest.mark.parametrize("kind", ["llama", "gpt2", "mistral"])
def test_sampled_and_recomputed_log_probabilities_agree(made, kind):
    settings, model, template = made
    layout = AutoConfig.for_model(
        kind, vocab_size=model.config.vocab_size, hidden_size=16, intermediate_size=16,
        num_hidden_layers=2, num_attention_heads=2, num_key_value_heads=2, initializer_range=0.3,
        **({"sliding_window": 8} if kind == "mistral" else {}),
    )  # fmt: skip
    model = AutoModelForCausalLM.from_config(layout).eval()
    template.stops |= set(range(90, 115))  # so that rows leave a batch at different times
    episodes = rolled((settings, model, template), range(8), temperature=0.7, reply_tokens=3)
    segments = [segment for episode in episodes for segment in episode.segments]
    actor = learner.Learner(Accelerator(), model, learner.logprobs(0.7), 1, settings.optimiser)
    for segment, found in zip(segments, actor.read([*map(row_of, segments)]), strict=True):
        assert found == pytest.approx(segment.logprobs, abs=1e-4)


def test_masked_tokens_get_no_gradient(made):
    settings, model, _ = made
    outputs = []

    def every_position(_, args, kwargs):
        return args, kwargs | {"logits_to_keep": 0}

    model.register_forward_pre_hook(every_position, with_kwargs=True)
    model.lm_head.register_forward_hook(
        lambda _, __, out: (out.retain_grad(), outputs.append(out))[1]
    )
    actor = learner.Learner(Accelerator(), model, learner.logprobs(1), 1, settings.optimiser)
    actor.backward([learner.Row([5, 6, 7, 8, 9], [2, 4]), learner.Row([5, 6], [1])], torch.neg)
    assert outputs[0].grad.any(-1).nonzero().tolist() == [[0, 1], [0, 3], [1, 0]]


def test_recomputing_keeps_less_and_gives_the_same_gradient(made):
    settings, kept, gradients = made[0], [], []

    def keep(tensor):
        kept[-1] += tensor.numel()
        return tensor

    for recompute in (False, True):
        model = models.load_policy(settings.model)
        optimiser = replace(settings.optimiser, recompute=recompute)
        actor = learner.Learner(Accelerator(), model, learner.logprobs(1), 1, optimiser)
        kept.append(0)
        with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
            actor.backward([learner.Row([*range(5, 35)], [2, 29])], torch.neg)
        gradients.append(torch.cat([weight.grad.flatten() for weight in model.parameters()]))
    assert kept[1] < kept[0] / 2
    assert torch.equal(*gradients)


def test_the_template_gives_the_chat_template_s_tokens(made):
    tokenizer = models.load_tokenizer(made[0].model.path)
    texts = ("system", "ok"), ("user", "remember"), ("assistant", "ok"), ("user", "port?")
    messages = [{"role": role, "content": text} for role, text in texts]
    for text in (models.TERSE, PLAIN):
        tokenizer.chat_template = text
        template = Template(tokenizer, "ok")
        whole = tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        for reply in (template.encode("ok"), [*template.encode("ok"), template.stop]):
            step = template.reply_start + reply + template.closing(reply)
            asked = template.user(template.encode("port?")) + template.reply_start
            assert template.head(template.encode("remember")) + step + asked == whole


def test_a_chat_template_that_refuses_a_system_prompt_is_a_plain_error(made):
    tokenizer = models.load_tokenizer(made[0].model.path)
    tokenizer.chat_template = "{{ raise_exception('System role not supported') }}"
    with pytest.raises(SettingsError, match=r"`model\.path`.*System role"):
        Template(tokenizer, "ok")


def test_every_environment_is_closed_even_if_sampling_fails(made, small, tmp_path, monkeypatch):
    settings, _, template = made
    closed = []

    def sampler(requests):
        raise CarryOnError("the server is down")

    monkeypatch.setattr(Facts, "close", lambda self: closed.append(self), raising=False)
    with pytest.raises(CarryOnError, match="is down"):
        rollout.collect(settings, template, sampler, range(3), 0)
    assert len(closed) == 3
    environment.check(settings)
    models.create(settings, small().model.new, tmp_path / "other")
    assert len(closed) == 5


def test_an_environment_that_raises_or_hangs_loses_one_episode(made, monkeypatch):
    settings, _, template = made
    hung, release = threading.Event(), threading.Event()

    class Faulty(Facts):
        def reset(self, seed):
            self.seed = seed
            return None if seed == 0 else super().reset(seed)

        def step(self, reply):
            if self.seed == 1:
                raise OSError("disk")
            if self.seed == 2:
                hung.set()
                release.wait()
            return super().step(reply)

        def reward(self):
            return float("nan") if self.seed == 3 else 1.0

    def wait_for_all_but_the_hung(futures, timeout):
        """As if the time had run out, however busy this machine is."""
        assert timeout == 60
        while pending := wait(futures, 0.01).not_done:
            if len(pending) == 1 and hung.is_set():
                hung.clear()
                return

    def sampler(requests: list[Request]):
        return [Sample([template.stop], [0.0]) for _ in requests]

    monkeypatch.setattr(rollout, "factory_of", lambda _: Faulty)
    monkeypatch.setattr(rollout, "wait", wait_for_all_but_the_hung)
    settings = replace(settings, environment=replace(settings.environment, timeout=60))
    episodes = rollout.collect(settings, template, sampler, range(5), 0)
    release.set()
    errors = [episode.error.partition("(")[0] for episode in episodes]
    assert errors == ["TypeError", "OSError", "TimeoutError", "ValueError", ""]
    assert episodes[-1].reward == 1
