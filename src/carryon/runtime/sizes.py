"""How many tokens a conversation's view holds, by estimate."""

from collections.abc import Sequence

from carryon.core.steps import Step
from carryon.core.tokens import estimate
from carryon.runtime.session import Session


def shown(session: Session) -> Sequence[Step]:
    """The steps after the head that the view has in full, as messages or quoted."""
    fold = session.lineage.fold
    return session.steps[fold.quoted - 1 if fold else session.head :]


def of_view(session: Session) -> int:
    """The tokens of checkpoint and live tail."""
    fold = session.lineage.fold
    later = session.steps[fold.through if fold else session.head :]
    told = sum(estimate(notice.text) for _, notice in session.lineage.notices)
    return (fold.after if fold else 0) + sum(step.tokens for step in later) + told
