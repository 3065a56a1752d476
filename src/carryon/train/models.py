"""The policy and the critic: made, loaded and saved."""

from pathlib import Path
from typing import Any

import msgspec
import torch
from msgspec.structs import asdict
from tokenizers import Tokenizer, models, pre_tokenizers
from torch import Tensor, nn
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoTokenizer,
    PreTrainedTokenizerFast,
)

from carryon.core import summaries
from carryon.errors import SettingsError, needing
from carryon.train.config import Config, Model, Rollout, Shape
from carryon.train.environment import specimen
from carryon.train.template import PLAIN, Template

type Weights = dict[str, Any]
MARKS = ("<unknown>", "<system>", "<user>", "<assistant>", "<end>")
LEAST_POSITIONS = 2_048  # they cost no weights, and a server refuses any longer request
TERSE = (
    "{% for m in messages %}<{{ m.role }}> {{ m.content }} "
    "{{ '<end> ' if m.role == 'assistant' else '' }}{% endfor %}"
    "{{ '<assistant> ' if add_generation_prompt else '' }}"
)


def create(config: Config, shape: Shape, folder: Path) -> None:
    """Save a Llama with random weights, whose tokens are the environment's words."""
    rollout = config.rollout
    prompts = f"{rollout.system} {rollout.summary_prompt} {rollout.summary_header}".split()
    with specimen(config.environment) as made:
        words = dict.fromkeys([*MARKS, *prompts, *made.words])
    splitter = Tokenizer(models.WordLevel({w: n for n, w in enumerate(words)}, MARKS[0]))
    splitter.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=splitter, unk_token=MARKS[0], eos_token=MARKS[-1],
        extra_special_tokens=list(MARKS[1:-1]), chat_template=TERSE,
    )  # fmt: skip
    layout = AutoConfig.for_model(
        "llama", vocab_size=len(words), num_hidden_layers=shape.layers, hidden_size=shape.width,
        intermediate_size=2 * shape.width, num_attention_heads=shape.heads,
        max_position_embeddings=max(rollout.context, LEAST_POSITIONS), tie_word_embeddings=True,
        bos_token_id=None, eos_token_id=tokenizer.eos_token_id,
        initializer_range=(0.4 / shape.width) ** 0.5,  # the default suits far wider models
    )  # fmt: skip
    AutoModelForCausalLM.from_config(layout).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def _load(kind: Any, path: str, **options: Any) -> Any:
    try:
        return kind.from_pretrained(path, **options)
    except (OSError, ValueError) as error:
        raise SettingsError(f"`model.path`: can't load {path}: {error}") from None


def check_window(path: str, context: int) -> None:
    layout = _load(AutoConfig, path).get_text_config()
    if context > (window := getattr(layout, "max_position_embeddings", context)):
        raise SettingsError(f"`rollout.context` is more than the model's {window} positions")


def load_tokenizer(path: str) -> Any:
    tokenizer = _load(AutoTokenizer, path)
    tokenizer.chat_template = tokenizer.chat_template or PLAIN
    return tokenizer


def _adapted(model: Any, rank: int) -> Any:
    if rank:
        with needing("train"):
            from peft import LoraConfig, get_peft_model  # slow to import

        model = get_peft_model(
            model, LoraConfig(r=rank, lora_alpha=rank, target_modules="all-linear")
        )
    # Dropout stays off, or the trained log-probabilities would not be the sampled ones.
    return model.eval()


def load_policy(settings: Model) -> Any:
    model = _load(AutoModelForCausalLM, settings.path, dtype=settings.dtype)
    return _adapted(model, settings.lora_rank)


class Critic(nn.Module):
    """A copy of the model, with a scalar head."""

    def __init__(self, settings: Model) -> None:
        super().__init__()
        model = _load(AutoModelForCausalLM, settings.path, dtype=settings.dtype)
        self._no_split_modules = model._no_split_modules  # how Accelerate finds what to shard
        self.head = nn.Linear(model.get_output_embeddings().in_features, 1)
        self.body = _adapted(model.base_model, settings.lora_rank)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)

    def forward(self, input_ids: Tensor) -> Tensor:
        hidden = self.body(input_ids=input_ids, use_cache=False).last_hidden_state
        values: Tensor = self.head(hidden.to(self.head.weight.dtype))
        return values[..., 0].float()


def _sampling_as_trained(model: Any, template: Template, rollout: Rollout) -> None:
    """Servers take their defaults from these, and a cut distribution is not the one that was trained."""
    model.generation_config.update(
        do_sample=True, temperature=rollout.temperature, top_k=0, top_p=1.0,
        min_p=None, repetition_penalty=1.0, eos_token_id=sorted(template.stops),
    )  # fmt: skip


def export(config: Config, weights: Weights, folder: Path) -> None:
    """Save a folder that transformers loads by itself, with LoRA merged in, and how it compacts."""
    settings, rollout = config.model, config.rollout
    with torch.random.fork_rng(devices=[]):
        model = load_policy(settings)
    model.load_state_dict(weights, strict=False)
    if settings.lora_rank:
        from carryon.train.merging import merged  # slow to import

        model = merged(model)
    tokenizer = load_tokenizer(settings.path)
    template = Template(tokenizer, rollout.system)
    _sampling_as_trained(model, template, rollout)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    terms = msgspec.convert(asdict(rollout) | {"framing": template.framing()}, summaries.Terms)
    (folder / summaries.FILE).write_bytes(msgspec.json.format(msgspec.json.encode(terms)))
