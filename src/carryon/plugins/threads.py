"""What the hook knows of one thread of messages, and how that is shown to the user."""

from msgspec import Struct, structs

from carryon import recall
from carryon.context import Context, Folded, Served
from carryon.core.messages import Json
from carryon.core.text import printable
from carryon.core.tokens import estimate
from carryon.core.usage import Usage

THOUSAND = 1_000
FILLER = "word " * 100


class Thread(Struct):
    """A session's main conversation, or a sub-agent's. It only saves asking the store."""

    served: Served = Served(None)  # for the latest call
    asked: Served = Served(None)  # for the call that a brief was last asked about
    is_sent: bool = True  # else the agent has yet to take over a fold that this view holds
    model: str = ""
    notice: str = ""  # the latest that was passed on
    must_fold: bool = False  # the user asked for it
    typed: set[str] = set()  # what the user said in mid-turn
    unseen: int | None = None  # tokens of system prompt and tools, once a report has shown them

    def unseen_tools(self, format: str) -> list[Json]:
        """A stand-in as large as the system prompt and tools, which no agent shows to a plugin.

        They count toward the window, and without them reported usage would skew every estimate.
        """
        filler = FILLER * round((self.unseen or 0) / estimate(FILLER))
        return [recall.definition(format, "unseen", filler, {"type": "object"})]

    def report(self, context: Context, usage: Usage) -> None:
        """Take in the usage of the latest call."""
        if not (self.is_sent and self.served.view_tokens and usage.prompt):
            return
        if self.unseen is None:
            self.unseen = max(usage.prompt - self.served.view_tokens, 0)
            view, full = self.served.view_tokens, self.served.full_tokens
            sizes = {"view_tokens": view + self.unseen, "full_tokens": full + self.unseen}
            self.served = structs.replace(self.served, **sizes)
        context.report(self.served, usage)

    def note(self, served: Served) -> None:
        self.served = structs.replace(served, view=None)

    def is_news(self, notice: str) -> bool:
        """A notice stays in the view until the next step, so it may be found more than once."""
        is_new, self.notice = notice != self.notice, notice
        return is_new and bool(notice)


def _tokens(count: int) -> str:
    return f"{count / THOUSAND:.0f}k" if count >= THOUSAND else str(count)


def status_line(served: Served) -> str:
    view, full = served.view_tokens, served.full_tokens
    if view >= full:
        return f"CarryOn: {_tokens(view)} tokens"
    return f"CarryOn: {_tokens(view)} of {_tokens(full)} tokens, {1 - view / full:.0%} saved"


def fold_line(fold: Folded) -> str:
    sizes = f"{_tokens(fold.tokens_before)} to {_tokens(fold.tokens_after)} tokens"
    return f"CarryOn folded at step {fold.step}, from {sizes}."


def stale_lines(notice: str) -> list[str]:
    """The user hears too when what they approved, or spoke of, has changed."""
    lines = [line for line in notice.splitlines() if " stale: " in line]
    return [printable(line) for line in lines if "the user" in line or " said of " in line]
