"""Claude Code's events. It can't be sent a view, so a fold replaces its history as a compaction.

A note or a compaction has to be asked for before the client puts a call together, and the history
is final only after that. So `before` is a preview, and `call` is what the store keeps.
"""

from carryon import wire
from carryon.context import Context
from carryon.core.messages import CHECKPOINT_OPENS, NOTICE_OPENS, Json
from carryon.core.steps import ID_LENGTH
from carryon.logs import content
from carryon.plugins import claude_history
from carryon.plugins.claude_history import Archive, Restored
from carryon.plugins.questions import Answer, Question
from carryon.plugins.threads import (
    Thread,
    stale_lines,
    status_line,
)
from carryon.workspace import notices

RECALL = "mcp__carryon__recall"
# A checkpoint can't follow a reply, so a compaction between turns is given this message to end on.
BETWEEN_TURNS = content.injected("The conversation was compacted here.")
# The client says so again only one call after a compaction.
STILL_PLANNING = notices.notice(["Plan mode is active, as of this fold: edit only the plan."])


def _checkpoint_in(view: list[Json], restored: Restored) -> str:
    """Its opening. One that the user pasted as their first words is not the view's own."""
    pasted = claude_history.texts(restored.messages[:1])
    texts = (text for text in claude_history.texts(view) if text not in pasted)
    return next((text for text in texts if text.startswith(CHECKPOINT_OPENS)), "")


def _is_of(checkpoint: str, step: str) -> bool:
    return bool(step) and checkpoint.startswith(CHECKPOINT_OPENS + step[:ID_LENGTH])


def _is_ahead(view: list[Json], restored: Restored) -> bool:
    """Whether the view has a fold that the client's history lacks."""
    checkpoint = _checkpoint_in(view, restored)
    return bool(checkpoint) and not _is_of(checkpoint, restored.folded_at)


def _tell(thread: Thread, view: list[Json], restored: Restored) -> Answer:
    """Pass on the notice at the end of a view."""
    given = claude_history.texts(restored.messages[-1:])
    added = [text for text in claude_history.texts(view[-1:]) if text not in given]
    notice = "\n".join(text for text in added if text.startswith(NOTICE_OPENS))
    return Answer(notice=notice, say=stale_lines(notice)) if thread.is_news(notice) else Answer()


class Claude:
    def __init__(self, context: Context) -> None:
        self._context, self._archive = context, Archive(context.settings.store)
        self.events = {
            "typed": self.typed,
            "before": self.before,
            "call": self.call,
            "reply": self.reply,
            "compacting": self.compacting,
            "brief": self.brief,
            "compact": self.compact,
        }

    def _request(self, thread: Thread, messages: list[Json]) -> Json:
        return {
            "model": thread.model,
            "tools": thread.unseen_tools("anthropic"),
            "messages": messages,
            # The history comes without the client's cache marks, which tell whether a fold pays.
            "cache_control": {"type": "ephemeral"},
        }

    def typed(self, asked: Question, thread: Thread, history: list[Json]) -> Answer:
        """The user spoke in mid-turn."""
        thread.typed.add(asked.text.strip())
        return Answer()

    def before(self, asked: Question, thread: Thread, history: list[Json]) -> Answer:
        restored = self._archive.restore(history, thread.typed)
        if asked.prompt:
            restored.messages.append(content.user([content.text_block(asked.prompt)]))
        request = self._request(thread, restored.messages)
        previewed = self._context.view(
            request, preview=True, fold=thread.must_fold, client=asked.client
        )
        thread.must_fold = False
        if _is_ahead(previewed["messages"], restored):
            return Answer(due=True)
        return _tell(thread, previewed["messages"], restored)

    def call(self, asked: Question, thread: Thread, history: list[Json]) -> Answer:
        thread.model = asked.model
        restored = self._archive.restore(history, thread.typed)
        served = self._context.serve(self._request(thread, restored.messages), client=asked.client)
        answer = _tell(thread, served.view["messages"], restored)
        thread.note(served)
        thread.is_sent = not _is_ahead(served.view["messages"], restored)
        if thread.is_sent:
            answer.status = status_line(served)
        if served.wants_brief:
            answer.instruction = self.compacting(asked, thread, history).instruction
        return answer

    def compacting(self, asked: Question, thread: Thread, history: list[Json]) -> Answer:
        """A fold is near, or the client is about to write a summary. It can't fork a sub-agent."""
        instruction = "" if asked.helper else self._context.instruction(thread.served)
        if instruction:
            thread.asked = thread.served
        return Answer(instruction=instruction)

    def brief(self, asked: Question, thread: Thread, history: list[Json]) -> Answer:
        self._context.briefed(thread.asked, asked.text, asked.usage)
        return Answer()

    def reply(self, asked: Question, thread: Thread, history: list[Json]) -> Answer:
        self._context.replied(thread.served, asked.text)
        thread.report(self._context, wire.usage_of(asked.usage or {}))
        return Answer()

    def compact(self, asked: Question, thread: Thread, history: list[Json]) -> Answer:
        """With no view in the answer, the client goes on to write its own summary."""
        restored = self._archive.restore(history, thread.typed)
        if restored.messages[-1]["role"] == "assistant":
            restored.messages.append(content.user([content.text_block(BETWEEN_TURNS)]))
        if asked.text.strip():  # what the user typed after /compact, to be kept
            self._context.pin(asked.text, conversation=restored.messages)
        request = self._request(thread, restored.messages)
        served = self._context.serve(request, fold=True, client=asked.client)
        view = served.view["messages"]
        checkpoint = _checkpoint_in(view, restored)
        if not _is_of(checkpoint, served.tip):
            return Answer()
        # The client is about to drop these steps, so this fails unless the archive has them.
        self._archive.steps(served.conversation, served.tip)
        thread.note(served)
        thread.is_sent = True
        answer = _tell(thread, view, restored)
        if asked.is_planning:
            answer.notice = f"{answer.notice}\n{STILL_PLANNING}".strip()
        answer.view = claude_history.head_rows(history, asked.rows)
        answer.view += claude_history.rows_of(view, checkpoint, served, asked.rows)
        answer.status = status_line(served)
        return answer
