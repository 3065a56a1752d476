"""The Grounder: checks candidates against their steps, the files and git. It only reads.

A command's text says where to look, and the disk says what happened. What can't be checked stays
unverified.
"""

from collections.abc import Iterator

from msgspec import Struct, structs

from carryon.core.entries import MISSING, Sighting
from carryon.core.ledger import Ledger
from carryon.core.paths import Paths
from carryon.core.records import File, Records
from carryon.core.records.work import Change, Repository
from carryon.fold import sources
from carryon.fold.brief import checking
from carryon.fold.draft import Draft
from carryon.fold.job import Job
from carryon.fold.track import git
from carryon.fold.track.tracking import Tracking
from carryon.workspace.disk import Folder
from carryon.workspace.git import Checkout, checkout_in
from carryon.workspace.objects import Objects


class Grounded(Struct, frozen=True):
    draft: Draft
    paths: Paths


def _observed(sightings: list[Sighting]) -> Change:
    """What the latest of a file's sightings shows."""
    if sightings[-1].version == MISSING:
        return "deleted"
    return "changed" if sightings[1:] and sightings[-2].version != MISSING else "made"


def _sighted_files(job: Job, tracked: Tracking) -> Iterator[File]:
    """Files that a script or a tool changed unannounced, or that only the user spoke of."""
    ledger = job.lineage.ledger
    for path, sightings in ledger.sightings.items():
        last, key = sightings[-1], f"file:{path}"
        if last.since <= job.lineage.tracked or last.since not in ledger.known or not last.version:
            continue
        old = tracked.draft.get(key, File)
        file = File(key=key, steps=(last.since,), path=path)
        if old is None:
            tracked.paths.name(path)  # so that later prose can mention it
        if last.by != "command":
            yield from [file] if old is None and not sightings[1:] else []
        elif old is None or old.changed_at < last.since:
            change = _observed(sightings)
            yield structs.replace(file, change=change, changed_at=last.since, observed=True)


def _is_borne_out(file: File, ledger: Ledger) -> bool:
    """Whether the disk, right after the call, agreed with what the call's text said."""
    after = ledger.version_at(file.path, file.changed_at)
    if after is None:
        return True
    if file.change == "changed":  # `sed -i` works just as well when nothing matches
        return any(sighting.since == file.changed_at for sighting in ledger.sightings[file.path])
    return after == MISSING or file.change != "deleted"


def _checked_files(job: Job, objects: Objects, draft: Draft) -> Iterator[File]:
    ledger = job.lineage.ledger
    for file in [record for record in draft.candidates.values() if isinstance(record, File)]:
        if file.change and not _is_borne_out(file, ledger):
            before = job.lineage.records.get(file.key)
            before = before if isinstance(before, File) and before.change != "deleted" else None
            change, at = (before.change, before.changed_at) if before else ("", 0)
            file = structs.replace(file, change=change, changed_at=at)
        if file.path not in ledger.current:  # watched files have a version that says so
            version = objects.version(file.path)
            file = structs.replace(file, absent=version == MISSING)
            if file.change == "deleted" and version not in (None, MISSING):
                file = structs.replace(file, change="", changed_at=0)
        yield file


def _as_checked_out(known: Repository, checkout: Checkout) -> Repository:
    if not checkout.hash:
        return structs.replace(known, branch=checkout.branch, branch_at=0, head=None, pushed=False)
    head, commits = git.commit_of(checkout.hash, checkout.subject), list(known.commits)
    for at, made in reversed(list(enumerate(commits))):
        # A quiet commit printed no hash, and is known by its subject.
        is_unhashed = not made.hash and made == known.head and made.subject == head.subject
        if made.hash == head.hash or is_unhashed:
            head = commits[at] = structs.replace(made, hash=head.hash)
            break
    return structs.replace(
        known, branch=checkout.branch, branch_at=0, head=head, commits=tuple(commits),
        pushed=checkout.pushed or (known.pushed and known.head == head),
    )  # fmt: skip


def _check_repositories(folder: Folder, draft: Draft, at: int) -> None:
    known = {"": Repository()} | {each.folder: each for each in git.repositories(draft)}
    for repository in known.values():
        checkout = checkout_in(folder, repository.folder)
        if checkout and (now := _as_checked_out(repository, checkout)) != repository:
            git.put(draft, now, at)


def _check_lines(job: Job, objects: Objects, records: Records) -> None:
    for path, copy in job.pool.copies.items():
        file = records.get(f"file:{path}")
        if copy.remembered and (text := objects.text(path)) is not None:
            copy.confirm(text)
        elif file and job.lineage.ledger.holds(path, copy.touched or file.step) is False:
            copy.doubt()


def ground(job: Job, tracked: Tracking) -> Grounded:
    draft = Draft(tracked.draft.records)
    draft.candidates = tracked.draft.candidates.copy()
    for record in (*sources.supported(tracked), *_sighted_files(job, tracked), *job.scanned.edits):
        draft.put(record)
    for line in checking.edits(job.brief, draft.records, tracked.paths) if job.brief else ():
        draft.put(line)
    if objects := job.objects:
        for file in _checked_files(job, objects, draft):
            draft.put(file)
        _check_lines(job, objects, draft.records)
        if objects.local:
            _check_repositories(objects.local, draft, len(job.steps))
    return Grounded(draft, tracked.paths)
