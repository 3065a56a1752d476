"""A repository's branch and last commit, read from git's own files. Git is never run."""

import posixpath
import re
from typing import NamedTuple

from carryon.workspace.disk import Folder

_BRANCH = "ref: refs/heads/"
_HASH = re.compile(r"[0-9a-f]{40}(?:[0-9a-f]{24})?")
# The reflog's entries that give a commit's own subject.
_MADE = re.compile(r"(?:commit|cherry-pick|revert)(?: \(\w++\))?: (.*+)")
LOG_END = 200_000  # characters of a reflog that are searched


class Checkout(NamedTuple):
    branch: str  # empty if HEAD is detached
    hash: str  # empty before the first commit
    subject: str  # empty unless the commit was made in this repository
    pushed: bool  # a remote's branch of the same name is at this commit


def _git_folder(workspace: Folder, folder: str) -> str:
    """In a worktree or a submodule, `.git` is a file that says where the real one is."""
    path = posixpath.join(folder, ".git")
    link = (workspace.text(path) or "").strip()
    return posixpath.join(folder, link.removeprefix("gitdir: ")) if link else path


def _resolve(workspace: Folder, common: str, ref: str) -> str:
    loose = (workspace.text(f"{common}/{ref}") or "").strip()
    if not loose:
        packed = (workspace.text(f"{common}/packed-refs") or "").partition(f" {ref}\n")
        loose = packed[0].rpartition("\n")[2] if packed[1] else ""
    return loose if _HASH.fullmatch(loose) else ""


def _subject(log: str, hash: str) -> str:
    for entry in reversed(log[-LOG_END:].split("\n")):
        move, _, message = entry.partition("\t")
        if move.split(" ")[1:2] == [hash] and (made := _MADE.fullmatch(message)):
            return made[1]
    return ""


def checkout_in(workspace: Folder, folder: str = "") -> Checkout | None:
    """None if there is no repository in this folder, or its files lie outside the workspace."""
    git = _git_folder(workspace, folder)
    head = (workspace.text(f"{git}/HEAD") or "").strip()
    common = posixpath.join(git, (workspace.text(f"{git}/commondir") or ".").strip())
    if _HASH.fullmatch(head):
        branch, hash = "", head
    elif head.startswith(_BRANCH) and not head.endswith("/.invalid"):  # that one marks a reftable
        branch = head.removeprefix(_BRANCH)
        hash = _resolve(workspace, common, f"refs/heads/{branch}")
    else:
        return None
    remotes = re.findall(r'^\[remote "([\w.-]++)"', workspace.text(f"{common}/config") or "", re.M)
    theirs = [_resolve(workspace, common, f"refs/remotes/{name}/{branch}") for name in remotes]
    subject = _subject(workspace.text(f"{git}/logs/HEAD") or "", hash)
    return Checkout(branch, hash, subject, bool(hash) and hash in theirs)
