"""A chat template as token ids, so that a context grows without being tokenised again."""

from collections.abc import Sequence
from typing import Any

from jinja2 import TemplateError

from carryon.core.summaries import Framing
from carryon.errors import SettingsError

# For a model that was never tuned to chat.
PLAIN = (
    "{% for m in messages %}{{ m.role + ':\\n' + m.content }}"
    "{{ eos_token if m.role == 'assistant' else '' }}{{ '\\n' }}{% endfor %}"
    "{{ 'assistant:\\n' if add_generation_prompt else '' }}"
)
FIRST, REPLY, SECOND = "@first@", "@reply@", "@second@"


class Template:
    """Learns what surrounds each message by rendering a conversation of markers."""

    def __init__(self, tokenizer: Any, system: str = "") -> None:
        self._tokenizer, self._system = tokenizer, system
        opening = [{"role": "system", "content": system}] if system else []

        def render(*texts: str, prompt: bool = False) -> str:
            roles = zip(("user", "assistant", "user"), texts, strict=False)
            messages = opening + [{"role": role, "content": text} for role, text in roles]
            try:
                text: str = tokenizer.apply_chat_template(
                    messages, tokenize=False, add_generation_prompt=prompt
                )
            except TemplateError as error:  # some take no `rollout.system`
                raise SettingsError(f"`model.path`: its chat template failed: {error}") from None
            return text

        def ids(text: str) -> list[int]:
            return list(tokenizer.encode(text, add_special_tokens=False))

        start, _, user_end = render(FIRST).partition(FIRST)
        reply_end = render(FIRST, REPLY).partition(REPLY)[2]
        between = render(FIRST, REPLY, SECOND).partition(REPLY)[2].partition(SECOND)[0]
        self._start, self._user_end = ids(start), ids(user_end)
        self._user_start, self._reply_end = ids(between.removeprefix(reply_end)), ids(reply_end)
        self.reply_start = ids(render(FIRST, prompt=True).removeprefix(render(FIRST)))
        marks = {n for n, token in tokenizer.added_tokens_decoder.items() if token.special}
        stops = [n for n in (*self._reply_end, tokenizer.eos_token_id) if n in marks]
        if not stops:
            raise SettingsError("`model.path`: the tokenizer has no token that ends a reply")
        self.stop, self.stops = stops[0], frozenset(stops)

    def _refuses_two_user_messages(self) -> bool:
        messages = [{"role": "user", "content": text} for text in (FIRST, SECOND)]
        try:
            self._tokenizer.apply_chat_template(messages, tokenize=False)
        except TemplateError:
            return True
        return False

    def framing(self) -> Framing:
        return Framing(
            opening=len(self._start) - len(self._user_start) - len(self.encode(self._system)),
            user=len(self.user([])),
            reply=len(self.reply_start) + len(self._reply_end),
            cue=len(self.reply_start),
            alternates=self._refuses_two_user_messages(),
        )

    def encode(self, text: str) -> list[int]:
        # Text that spells a special token must not end its own message.
        ids = self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        return list(ids)

    def decode(self, ids: Sequence[int]) -> str:
        return str(self._tokenizer.decode(list(ids), skip_special_tokens=True))

    def head(self, task: Sequence[int]) -> list[int]:
        return [*self._start, *task, *self._user_end]

    def user(self, content: Sequence[int]) -> list[int]:
        return [*self._user_start, *content, *self._user_end]

    def closing(self, reply: Sequence[int]) -> list[int]:
        """What is still missing after a sampled reply, which may have been cut short."""
        ends = self._reply_end
        return ends[ends.index(reply[-1]) + 1 :] if reply[-1] in self.stops & {*ends} else ends
