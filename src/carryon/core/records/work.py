"""What the agent's calls did: files, commands, other tools, and the state that they left."""

from collections.abc import Hashable
from typing import Literal

from msgspec import Struct

from carryon.core.records.base import About, Base, Outcome

type Verdict = Literal["", "passed", "failed"]
type Change = Literal["", "wrote", "edited", "changed", "made", "deleted", "reverted"]


class File(Base, frozen=True, kw_only=True, tag="file"):
    kind = "external object"
    path: str
    change: Change = ""
    changed_at: int = 0
    observed: bool = False  # only the disk showed the change, so the call may not have made it
    doubted_at: int = 0  # a later step that may have changed it, where no disk could tell
    absent: bool = False  # the workspace doesn't have it


class Scope(Struct, frozen=True, omit_defaults=True):
    """What one test, build or lint covers, however its output was filtered."""

    program: str  # with its subcommand: "go test"
    folder: str = ""
    targets: tuple[str, ...] = ()  # none: the program's default
    filters: tuple[str, ...] = ()  # options that select some of the tests
    options: tuple[str, ...] = ()  # the others, but for those that only shape the output


class Command(Base, frozen=True, kw_only=True, tag="command"):
    kind = "information product"
    command: str  # word for word, unless it is a script
    outcome: Outcome
    code: int | None = None
    maybe_ran: bool = False  # it was refused, or else stopped as it ran
    script: bool = False
    looks: bool = False  # it only reads
    checks: bool = False  # it tests or builds, so its result rests on any file
    scopes: tuple[Scope, ...] = ()  # of those checks
    deliveries: tuple[str, ...] = ()  # commits, pushes and pull requests that it was to make
    verdict: Verdict = ""  # of its checks, by exit code or else by output
    folder: str = ""
    quote: str = ""
    tries: int = 1  # in a row, with this outcome and, if it failed, this error
    failure: str = ""  # the error that it had before it last got through
    fixed_by: tuple[str, ...] = ()
    mended_at: int = 0  # it failed, and at this step the same checks or wider ones passed
    delivered_at: int = 0  # it failed, and at this step its last delivery was made after all
    retry: str = ""  # it failed, and this similar command then got through
    retry_at: int = 0
    about: About = ()

    @property
    def failed(self) -> bool:
        return self.outcome == "failed" or self.verdict == "failed"

    @property
    def stands(self) -> bool:
        """Whether work failed, and nothing since has shown that to be over."""
        return self.failed and not (
            self.looks or self.mended_at or self.delivered_at or self.retry_at
        )

    @property
    def same_check(self) -> Hashable:
        """Equal for two commands that run the same checks."""
        return frozenset(self.scopes) or self.key


class Lookup(Base, frozen=True, kw_only=True, tag="lookup"):
    """A search, a page, a sub-agent's report, or the use of any other tool."""

    kind = "information product"
    topic: Literal["search", "page", "report", "tool"]
    subject: str
    outcome: Outcome
    quote: str = ""
    tries: int = 1


class Commit(Struct, frozen=True, omit_defaults=True):
    hash: str  # abbreviated; empty if git didn't print it
    subject: str
    step: int = 0  # 0: no call was seen to make it
    branch: str = ""


class Repository(Struct, frozen=True, omit_defaults=True):
    """What results, or git's own files, showed of one repository. Empty means unknown."""

    folder: str = ""
    branch: str = ""
    branch_at: int = 0  # 0: read from git's files
    head: Commit | None = None
    commits: tuple[Commit, ...] = ()  # the latest that the agent made, oldest first
    pushed: bool = False  # the head is
    pushed_at: int = 0  # the last push of any branch
    settled_at: int = 0  # the last step that committed, stashed or dropped changes, or found none
    pulls: tuple[tuple[str, int], ...] = ()  # pull requests that it opened: address and step


class State(Base, frozen=True, kw_only=True, tag="state"):
    kind = "situated state"
    text: str
    ended: bool = False
    of: str = ""  # for a job, the key of the record that started it
    git: Repository | None = None
