"""What the entries along one branch of a conversation add up to."""

from carryon.core.entries import Approval, Entry, Fold, Look, Notice, Pin, Steering, Strike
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
                self._supersede_words()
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
                self._supersede_words()
                self.undelivered.append(entry)
            case Strike():
                kept = [record for key, record in self.records.items() if key != entry.key]
                self.records = Records()
                for record in kept:
                    self.records.put(record)
                self.undelivered.append(entry)

    def is_approved(self, path: str) -> bool:
        """Whether the user approved the version that is there now."""
        approval, version = self.approvals.get(path), self.ledger.current.get(path)
        return bool(approval and version and approval.version == version)

    def _supersede_words(self) -> None:
        """While a file is as it was approved, what was said of its other versions is settled."""
        ledger = self.ledger
        for path in self.approvals:
            if self.is_approved(path) and path in ledger.spoken:
                steps, version = ledger.spoken[path], ledger.current[path]
                ledger.spoken[path] = [n for n in steps if ledger.version_at(path, n) == version]

    def stands(self, entry: Steering) -> bool:
        """Whether there is a pin of this entry's text, or an approval of its path."""
        if isinstance(entry, Approval):
            return entry.path in self.approvals
        return isinstance(entry, Pin) and entry.text in self.pins

    def require_standing(self, entry: Steering) -> None:
        """Raise unless there is a pin or an approval for this entry to withdraw."""
        if isinstance(entry, Strike) or self.stands(entry):
            return
        name, standing = (
            (entry.text, self.pins) if isinstance(entry, Pin) else (entry.path, self.approvals)
        )
        raise ConversationError(f"{name!r} can't be withdrawn: it is not among {list(standing)}")

    @property
    def tracked(self) -> int:
        """The number of steps that the records cover."""
        return self.fold.through if self.fold else 0
