"""The strategy `compactionrl` gives a trained model the very tokens that training gave it."""

import json
import random
import threading
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from msgspec.structs import replace
from transformers import GenerationConfig

from carryon import logs, wire
from carryon.errors import SettingsError
from carryon.measure import strategies
from carryon.measure.replay import Comparison
from carryon.train import models, rollout
from carryon.train.episode import Sample
from carryon.train.facts import FACTS, Facts
from carryon.train.template import Template

SEEDS = range(8)
WORDY = (
    "ok ok {% for m in messages %}<{{ m.role }}> ok {{ m.content }} <end> ok {% endfor %}"
    "{{ '<assistant> ok ' if add_generation_prompt else '' }}"
)
ALTERNATING = (
    "{% for a in messages[:-1] %}{% if a.role == messages[loop.index].role %}"
    "{{ raise_exception('roles must alternate') }}{% endif %}{% endfor %}" + models.TERSE
)
CASES = {
    "tiny": (models.TERSE, {}),
    "wordy": (WORDY, {"context": 78, "threshold": 29, "keep": 2, "system": "remember ok"}),
    "clipped": (models.TERSE, {"observation_tokens": 2}),
    "cramped": (
        models.TERSE,
        {"context": 31, "threshold": 11},
    ),  # a summary gets less than its limit
}


class Model:
    """Its reply follows from its prompt alone, and it notes each prompt with its limit."""

    def __init__(self, tokenizer):
        self.tokenizer, self.asked = tokenizer, []

    def words(self, tokens, limit):
        self.asked.append((tokens, limit))
        draw = random.Random(str(tokens))
        return " ".join(draw.sample(sorted(FACTS), draw.randint(1, limit)))

    def respond(self, request):
        rendered = self.tokenizer.apply_chat_template(
            request["messages"], add_generation_prompt=True
        )
        tokens = rendered["input_ids"]
        text = self.words(tokens, request.get("max_tokens") or request["max_completion_tokens"])
        message = {"role": "assistant", "content": text}
        return {
            "id": "1", "object": "chat.completion", "created": 1, "model": "tiny",
            "choices": [{"index": 0, "message": message, "finish_reason": "length"}],
            "usage": {"prompt_tokens": len(tokens), "completion_tokens": 1, "total_tokens": 0},
        }  # fmt: skip


def saved(made, folder, chat_template, changes):
    settings = replace(made[0], rollout=replace(made[0].rollout, compactions=9, **changes))
    tokenizer = models.load_tokenizer(settings.model.path)
    tokenizer.chat_template = chat_template
    tokenizer.save_pretrained(settings.model.path)
    models.export(settings, {}, folder)
    return settings, tokenizer


def in_training(settings, tokenizer):
    model, template = Model(tokenizer), Template(tokenizer, settings.rollout.system)

    def sampler(requests):
        replies = [template.encode(model.words(tokens, limit)) for tokens, limit, _ in requests]
        return [Sample(reply, [0.0] * len(reply)) for reply in replies]

    episodes = [rollout.collect(settings, template, sampler, [seed], 0)[0] for seed in SEEDS]
    assert {episode.ending for episode in episodes} == {"done"}
    assert max(len(episode.summaries) for episode in episodes) > 1
    return model.asked


def play(strategy, agent, seed, system="", reports=False):
    task = Facts()
    history = [{"role": "system", "content": system}] if system else []
    seen = task.reset(seed)
    with closing(strategy):
        while seen is not None:
            history.append({"role": "user", "content": seen})
            response = agent.respond({"messages": strategy.view(history), "max_tokens": 1})
            if reports:
                strategy.answered(wire.usage_of(response))
            history.append(response["choices"][0]["message"])
            seen = task.step(history[-1]["content"])
    return history


@contextmanager
def endpoint(model):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(model.respond(request)).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("reports", [False, True])
def test_a_served_model_sees_the_contexts_that_it_was_trained_on(made, tmp_path, case, reports):
    settings, tokenizer = saved(made, folder := tmp_path / "model", *CASES[case])
    model = Model(tokenizer)
    for seed in SEEDS:
        strategy = strategies.make("compactionrl", trained=folder, model=model.respond)
        play(strategy, model, seed, settings.rollout.system, reports)
    assert model.asked == in_training(settings, tokenizer)


def test_it_sees_them_through_a_chat_endpoint_too(made, tmp_path):
    settings, tokenizer = saved(made, folder := tmp_path / "model", *CASES["wordy"])
    with endpoint(model := Model(tokenizer)) as url:
        for seed in SEEDS:
            strategy = strategies.make("compactionrl", trained=folder, model="tiny", model_url=url)
            play(strategy, model, seed, settings.rollout.system)
    assert model.asked == in_training(settings, tokenizer)


def test_a_replay_asks_for_the_summaries_that_the_live_run_did(made, tmp_path):
    _, tokenizer = saved(made, folder := tmp_path / "model", *CASES["tiny"])
    live, replayed = Model(tokenizer), Model(tokenizer)
    strategy = strategies.make("compactionrl", trained=folder, model=live.respond)
    (log := tmp_path / "log.json").write_text(json.dumps(play(strategy, Model(tokenizer), 0)))
    again = strategies.make("compactionrl", trained=folder, model=replayed.respond)
    Comparison(logs.read(log), {"compactionrl": again})
    assert replayed.asked == live.asked != []


def test_a_template_that_needs_alternating_roles_is_sent_them(made, tmp_path):
    _, tokenizer = saved(made, folder := tmp_path / "model", ALTERNATING, {})
    model = Model(tokenizer)
    play(strategy := strategies.make("compactionrl", trained=folder, model=model.respond), model, 0)
    assert f"remember summary: {strategy.folds[-1]}" in tokenizer.decode(model.asked[-1][0])


def test_the_saved_model_samples_as_it_was_trained_to(made, tmp_path):
    saved(made, folder := tmp_path / "model", models.TERSE, {"temperature": 0.7})
    found = GenerationConfig.from_pretrained(folder)
    assert (found.do_sample, found.temperature, found.top_k, found.top_p) == (True, 0.7, 0, 1)


@pytest.mark.parametrize("name", ["compaction.json", "tokenizer.json"])
def test_a_damaged_folder_is_named(made, tmp_path, name):
    saved(made, folder := tmp_path / "model", models.TERSE, {})
    (folder / name).write_text("{}")
    with pytest.raises(SettingsError, match="trained: "):
        strategies.make("compactionrl", trained=folder, model=print)
