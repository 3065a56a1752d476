"""Handoffs: a checkpoint of a whole conversation, for a reader who has nothing else."""

from carryon.core.entries import Fold
from carryon.core.tokens import estimate
from carryon.runtime.containing import Container
from carryon.runtime.folding import Folding
from carryon.runtime.noticing import Noticing
from carryon.runtime.session import Session
from carryon.wire.request import Request


class Handing:
    def __init__(self, noticing: Noticing, folding: Folding) -> None:
        self._noticing, self._folding = noticing, folding
        self._contained = Container()

    def handoff(self, session: Session, tip: str, recall: str = "") -> str:
        """Of the branch that ends at a step, checked against today's files and project."""
        whole = session.copy(tip, recall)
        self._noticing.look(whole)
        return self._folding.handoff(whole)

    def bridge(self, session: Session, request: Request, is_asked: bool) -> Fold | None:
        """The fold that stands for all earlier steps, where a new history continues a conversation.

        After a compaction it is only made in place of an earlier checkpoint, which would be outdated.
        """
        last, end = session.lineage.fold, session.continues
        if not end or (last.start > end if last else not is_asked):
            return None
        with self._contained("handoff"):
            text = self.handoff(session, session.steps[end - 1].hash, session.recall_tool())
            tokens = estimate(text)
            return Fold(
                at=session.now(),
                checkpoint=text,
                edits=(),  # the next fold tracks the steps that this one covers
                through=session.lineage.tracked,
                start=end + 1,
                quoted=end + 1,
                wire=session.wire(request).NAME,
                tokens=tokens,
                before=tokens,
                after=tokens,
            )
        return None
