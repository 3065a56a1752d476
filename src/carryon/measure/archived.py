"""A stored conversation as a recorded run, so that it can be measured like any log."""

from carryon import wire
from carryon.logs.run import Compaction, ModelCall, Run
from carryon.runtime.overview import Overview
from carryon.store.store import Store
from carryon.wire.history import History


def run_of(store: Store, view: Overview, tip: str) -> Run:
    """Its folds stand as the compactions. Notices, which are a few lines each, are left out."""
    id = view.conversation.id
    messages = [message for step in store.messages(id, store.branch(id, tip)) for message in step]
    history = History("")
    history.update(messages)
    steps = history.steps
    head = [m for m in messages[: history.head_end] if m.get("role") != "system"]
    folds = []
    for fold in view.folds:
        end = steps[fold.step - 1].end
        last_folded = steps[fold.tail - 2]  # steps are numbered from 1
        tail = messages[last_folded.end : end]
        checkpoint = {"role": "user", "content": fold.text}
        folds.append(Compaction(end, fold.text, [*head, checkpoint, *tail]))
    calls = [ModelCall(step.start) for step in steps if step.role == "agent"]
    if steps[-1].role != "agent" or steps[-1].calls:  # its view was served, and has no reply yet
        calls.append(ModelCall(len(messages)))
    return Run("store", wire.detect(messages).NAME, messages, calls, folds)
