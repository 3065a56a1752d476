"""Tracks each repository's branch, commits, pushes and pull requests, as results showed them."""

from msgspec import structs

from carryon.calls.effects import ANYTHING, InGit
from carryon.core.masking import mask
from carryon.core.paths import is_absolute, is_under
from carryon.core.records import State
from carryon.core.records.work import Commit, Repository
from carryon.core.text import one_line
from carryon.fold.draft import Draft
from carryon.fold.track import failures
from carryon.fold.track.tracking import Tracking

MOST_COMMITS, MOST_PULLS = 8, 5
_DELIVERIES = {"committed": "git commit", "pushed": "git push", "opened": "gh pr create"}
_MOVES = ("branched", "switched", "moved", "committed", "pushed")
HASH_LENGTH, LONGEST_SUBJECT = 7, 200


def repositories(draft: Draft) -> list[Repository]:
    return [state.git for state in draft.records.warm(State) if state.git]


def put(draft: Draft, git: Repository, at: int) -> None:
    # A checkpoint describes it from `git`. The text is for `carryon show`.
    text = f"Git branch {git.branch or 'unknown'}" + (f" in {git.folder}" if git.folder else "")
    draft.put(State(key=f"git:{git.folder}", steps=(at,), text=text, git=git))


def commit_of(hash: str, subject: str, step: int = 0, branch: str = "") -> Commit:
    return Commit(hash[:HASH_LENGTH], one_line(mask(subject), LONGEST_SUBJECT), step, branch)


def _from_start(tracking: Tracking, folder: str) -> str:
    """The folder, relative to the one in which the work began if that is known and holds it."""
    start = tracking.paths.workspace or tracking.paths.start
    return folder.removeprefix(start).lstrip("/") if start and is_under(folder, start) else folder


def _around(tracking: Tracking, folder: str) -> Repository:
    """The innermost repository that holds a folder."""
    known = {_from_start(tracking, git.folder): git for git in repositories(tracking.draft)}
    around = [top for top in known if is_under(folder, top)]
    if around:
        return known[max(around, key=len)]
    return Repository("" if is_under(folder, "") else folder)


def _maybe_same(tracking: Tracking, folder: str) -> list[Repository]:
    """The repositories that may be this one under another name.

    One may hold the other, and without a known start any absolute path may lead back to it.
    """
    knows_start = bool(tracking.paths.workspace or tracking.paths.start)

    def may_hold(outer: str, inner: str) -> bool:
        if set(outer.split("/")) == {".."}:
            return not is_absolute(inner) or not knows_start
        if knows_start or not is_absolute(outer):
            return False
        return is_under(inner, outer) or not is_absolute(inner)

    others = (git for git in repositories(tracking.draft) if git.folder != folder)
    return [git for git in others if may_hold(git.folder, folder) or may_hold(folder, git.folder)]


def _committed(git: Repository, news: InGit, at: int) -> Repository:
    commit = commit_of(news.value, news.subject, at, git.branch)
    # One with the same subject was most likely undone and made again.
    earlier = [other for other in git.commits if other.subject != commit.subject]
    commits = (*earlier, commit)[-MOST_COMMITS:]
    return structs.replace(git, head=commit, commits=commits, pushed=False, settled_at=at)


def _with_head(git: Repository, news: InGit) -> Repository:
    head = commit_of(news.value, news.subject)
    if git.head and git.head.hash == head.hash:
        return git
    head = next((commit for commit in git.commits if commit.hash == head.hash), head)
    return structs.replace(git, head=head, pushed=False)


def _after(git: Repository, news: InGit, at: int) -> Repository:
    elsewhere = structs.replace(git, head=None, pushed=False, settled_at=at)
    match news.event:
        case "started":
            return git
        case "on":
            has_moved = git.branch not in ("", news.value)
            return structs.replace(elsewhere if has_moved else git, branch=news.value, branch_at=at)
        case "branched":
            return structs.replace(git, branch=news.value, branch_at=at, pushed=False)
        case "switched":
            return structs.replace(elsewhere, branch=news.value, branch_at=at)
        case "head":
            return _with_head(git, news)
        case "moved":
            return elsewhere
        case "amended":
            return structs.replace(git, commits=tuple(c for c in git.commits if c != git.head))
        case "committed":
            return _committed(git, news, at)
        case "pushed":
            is_own = news.value in ("HEAD", git.branch)
            return structs.replace(git, pushed=git.pushed or is_own, pushed_at=at)
        case "settled":
            return structs.replace(git, settled_at=at)
        case "opened":
            return structs.replace(git, pulls=(*git.pulls, (news.value, at))[-MOST_PULLS:])


def told(tracking: Tracking, news: InGit, at: int) -> None:
    if news.event in _DELIVERIES:
        failures.delivered(tracking, _DELIVERIES[news.event], at)
    if news.folder == ANYTHING:
        concerned = repositories(tracking.draft)
    else:
        folder = _from_start(tracking, news.folder)
        around = _around(tracking, folder)
        is_new = news.event == "started" and _from_start(tracking, around.folder) != folder
        concerned = [Repository(folder) if is_new else around]
        if news.event in _MOVES:
            for other in _maybe_same(tracking, concerned[0].folder):
                put(tracking.draft, _after(other, InGit(ANYTHING, "switched"), at), at)
    for git in concerned:
        put(tracking.draft, _after(git, news, at), at)
