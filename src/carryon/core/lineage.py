"""What the entries along one branch of a conversation add up to."""

from carryon.core.entries import Approval, Entry, Fold, Look, Notice, Pin, Steering
from carryon.core.ledger import Ledger
from carryon.core.records import Records
from carryon.errors import ConversationError


class Lineage:
    def __init__(self) -> None:
        self.fold: Fold | None = None
        self.records = Records()
        self.notices: list[tuple[int, Notice]] = []  # those in view, with their steps
        self.pins: dict[str, Pin] = {}
        self.approvals: dict[str, Approval] = {}
        self.undelivered: list[Steering] = []
        self.ledger = Ledger()

    def add(self, step: int, entry: Entry) -> None:
        match entry:
            case Fold():
                self.fold = entry
                for record in entry.edits:
                    self.records.put(record)
                # The checkpoint covers older notices. The newest stay, whatever room it had.
                self.notices = [(at, notice) for at, notice in self.notices if at == step]
            case Look():
                self.ledger.add(step, entry)
            case Notice():
                self.notices.append((step, entry))
                self.undelivered = []
            case Pin():
                self.pins[entry.text] = entry
                if entry.withdrawn:
                    del self.pins[entry.text]
                self.undelivered.append(entry)
            case Approval():
                self.approvals[entry.path] = entry
                if entry.withdrawn:
                    del self.approvals[entry.path]
                self.undelivered.append(entry)

    def require_standing(self, entry: Steering) -> None:
        """Raise unless there is a pin or an approval for this entry to withdraw."""
        name, standing = (
            (entry.text, list(self.pins))
            if isinstance(entry, Pin)
            else (entry.path, list(self.approvals))
        )
        if name not in standing:
            raise ConversationError(f"{name!r} can't be withdrawn: it is not among {standing}")

    @property
    def tracked(self) -> int:
        """The number of steps that the records cover."""
        return self.fold.through if self.fold else 0
