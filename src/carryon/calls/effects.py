"""What a tool call did, whichever agent made it."""

from typing import Literal

from msgspec import Struct

from carryon.core.records import Outcome, Task
from carryon.core.records.screen import Event, Page
from carryon.core.records.work import Scope, Verdict

ANYTHING = "*"  # in a path, whatever can't be known
type GitEvent = Literal[
    "started",  # a repository of its own was made in the folder
    "on",  # the branch was shown
    "branched",  # to a new name for the same commit
    "switched",
    "head",  # the last commit was shown
    "moved",  # the branch may now end in another commit
    "amended",
    "committed",
    "pushed",
    "settled",  # earlier changes are no longer known to be uncommitted
    "opened",  # a pull request
]


class Ending(Struct, frozen=True):
    """How a call ended, and its output without the client's wrapper."""

    output: str
    outcome: Outcome
    code: int | None = None
    job: str = ""
    started: bool = True  # else the client failed before it ran anything
    partial: bool = False  # the output may leave out what was printed
    unflagged: bool = False  # no code, but this client flags every command that fails
    on_screen: bool = False  # the output is a terminal's screen
    new_shell: bool = False  # the wrapper is of a client that starts a shell for each call


class Saw(Struct, frozen=True):
    """A file was read. `lines` holds those whose numbers are known."""

    path: str
    lines: tuple[tuple[int, str], ...] = ()
    searched: bool = False  # only the lines that matched a search


class Changed(Struct, frozen=True):
    path: str
    how: Literal["wrote", "edited", "changed", "deleted", "reverted"]
    text: str | None = None  # where known: the whole new content or, of an edit, what it appended
    hunks: tuple[tuple[str, str], ...] = ()  # old and new text
    whole_lines: bool = False  # a patch's are; a replacement may start and end within a line
    if_there: bool = False  # the call works just as well if there is no such file


class Doubted(Struct, frozen=True):
    """These files, and those under these folders, may have changed."""

    paths: tuple[str, ...] = (ANYTHING,)
    named_in: str = ""  # and those that this text names
    script: str = ""  # and those that this file, which was run, may write


class InGit(Struct, frozen=True):
    folder: str
    event: GitEvent
    value: str = ""  # a branch, a hash or an address; empty if it wasn't shown
    subject: str = ""  # of a commit


class Ran(Struct, frozen=True):
    command: str
    output: str
    outcome: Outcome
    code: int | None = None
    looks: bool = False
    folder: str = ""
    purpose: str = ""
    job: str = ""  # the id under which it goes on running
    workdir: str = ""  # the folder that the call itself named
    scopes: tuple[Scope, ...] = ()  # of its tests, builds and lints
    verdict: Verdict = ""
    deliveries: tuple[str, ...] = ()  # such as "git push"
    maybe_ran: bool = False  # it was refused, or else stopped as it ran


class Polled(Struct, frozen=True):
    """News of a background job or a sub-agent."""

    job: str
    output: str
    outcome: Outcome
    code: int | None = None


class OnScreen(Struct, frozen=True):
    """What a call did on a screen, and what its result said of that."""

    events: tuple[Event, ...]
    page: Page | None
    messages: tuple[str, ...]
    code: str  # how the tool found its target
    has_picture: bool
    has_content: bool  # the call read a page, so its output is worth a record of its own


class Used(Struct, frozen=True):
    topic: Literal["search", "page", "report", "tool"]
    subject: str
    output: str
    outcome: Outcome
    job: str = ""
    screen: OnScreen | None = None


class Moved(Struct, frozen=True):
    """State that holds until the next of its topic. With no text, it only ends the last."""

    topic: str
    text: str


class Listed(Struct, frozen=True):
    tasks: tuple[Task, ...]
    whole: bool


class Planned(Struct, frozen=True):
    text: str
    approved: bool


class Answered(Struct, frozen=True):
    """The user's words, relayed by one of the client's own tools."""

    text: str
    via: str
    prompt: str = ""


type Effect = (
    Saw | Changed | Doubted | InGit | Ran | Polled | Used | Moved | Listed | Planned | Answered
)
