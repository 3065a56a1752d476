"""Write CarryOn's own text into a view, with the output that it quotes as a tool's result.

Models and clients trust the user's turn more than a result, and a fold must not promote a fetched
page. So the span between two marker lines becomes the result of a made-up call:

    user: the text before · reply: the call · the span · reply: "Noted." · user: the text after

The second reply ends the tool round. Until then, providers demand the call's signed thinking.
"""

from collections.abc import Sequence
from itertools import islice

from carryon.core.entries import Fold
from carryon.core.messages import OUTPUT_CLOSES, OUTPUT_OPENS, Json, Media, digest
from carryon.core.steps import Step
from carryon.wire import FORMATS, WIRES, carries_output
from carryon.wire.history import History

TOOL = "carryon_quoted_output"
NOTED = "Noted."
CALL_ID_LENGTH = 9  # letters and digits, which is all that Mistral accepts
_OPENS, _CLOSES = f"\n{OUTPUT_OPENS}\n", f"\n{OUTPUT_CLOSES}\n"


def _split(text: str) -> tuple[str, str, str] | None:
    """The text before the span, the span with its marker lines, and the text after it."""
    start = text.find(_OPENS)
    end = text.find(_CLOSES, start) if start >= 0 else -1
    if end < 0:
        return None
    end += len(_CLOSES)
    return text[:start], text[start:end].strip("\n"), text[end:]


def is_carried(fold: Fold, steps: Sequence[Step]) -> bool:
    return bool(_split(fold.checkpoint)) and carries_output(fold.wire, islice(steps, fold.through))


def end_turn(view: list[Json], wire: str, following: Sequence[Json]) -> None:
    """Answer a head that ends in a system message, so that nothing has to go in front of that."""
    format = FORMATS[wire]
    is_answered = bool(following) and following[0].get("role") == "assistant"
    if format.ALTERNATES and view and view[-1].get("role") == "system" and not is_answered:
        view.append(format.reply(NOTED))


def write(
    view: list[Json],
    wire: str,
    text: str,
    history: History,
    number: int,
    media: Sequence[Media] = (),
    mark: Json | None = None,
) -> None:
    """Add a checkpoint or a notice that was made after step `number`. `mark` is a cache mark."""
    parts, steps = _split(text), history.steps
    if not parts or not carries_output(wire, islice(steps, number)):
        WIRES[wire].insert(view, text, media, mark)
        return
    before, span, after = parts
    format = FORMATS[wire]
    call_id = digest(steps[number - 1].hash, span).hex()[:CALL_ID_LENGTH]
    first_reply = history.sources[history.head_end]  # a history with calls has one
    format.insert(view, before)
    view += [*format.exchange(call_id, TOOL, span, first_reply), format.reply(NOTED)]
    format.insert(view, after, media, mark)
