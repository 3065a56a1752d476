"""Bringing back the approved version of a file. The present version is moved aside, never lost."""

import os
import shutil
import tempfile
from itertools import count
from pathlib import Path
from typing import NamedTuple

from carryon.errors import CarryOnError
from carryon.runtime.projects import LARGEST_KEPT, Standing
from carryon.store.projects import Project
from carryon.store.store import Store
from carryon.workspace.disk import Folder


class Restored(NamedTuple):
    was_needed: bool
    replaced: Path | None = None  # where the version that it replaced is now


def _approved_bytes(store: Store, project: Project, name: str) -> bytes:
    standing = Standing(store.projects.read(project, {}))
    approvals = standing.lineage.approvals
    if name not in approvals:
        raise CarryOnError(f"{name} has no approval in {project.workspace}")
    data = store.projects.data(standing.id_of(approvals[name]))
    if data is None:
        raise CarryOnError(
            f"the approved version of {name} was not kept: only files of the workspace are, "
            f"up to {LARGEST_KEPT // 10**6} MB"
        )
    return data


def _move_aside(path: Path) -> Path:
    for number in count(1):
        aside = path.with_name(f"{path.stem}.replaced-{number}{path.suffix}")
        try:
            aside.touch(exist_ok=False)  # takes the name, so that no other file is overwritten
        except FileExistsError:
            continue
        return path.replace(aside)
    raise AssertionError("the numbers have run out")


def restore(store: Store, project: Project, name: str) -> Restored:
    data, root = _approved_bytes(store, project, name), Path(project.workspace)
    path = Path(os.path.realpath(root / name))
    if not path.is_relative_to(root) or (path.exists() and not path.is_file()):
        raise CarryOnError(f"{name} is no longer a file of the workspace, so it was left as it is")
    if Folder(root).data(name, LARGEST_KEPT) == data:
        return Restored(was_needed=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    # It is written whole before anything moves, so a full disk changes nothing.
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".carryon-") as scratch:
        written, replaced = Path(scratch, path.name), None
        written.write_bytes(data)
        if path.exists():
            shutil.copymode(path, written)
            replaced = _move_aside(path)
        written.replace(path)
    return Restored(was_needed=True, replaced=replaced)
