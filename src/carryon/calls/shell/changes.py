"""What one program did to files. A change that isn't certain only casts doubt on them."""

import posixpath
from collections.abc import Iterator

from msgspec import structs

from carryon.calls import listings
from carryon.calls.effects import ANYTHING, Changed, Doubted
from carryon.calls.shell.flow import Run
from carryon.calls.shell.programs import operands_of
from carryon.calls.shell.reach import leaves_files, reach_of

type Found = Iterator[Changed | Doubted]
_GIT_LEAVES_FILES = {
    "add",
    "push",
    "fetch",
    "branch",
    "tag",
    "remote",
    "config",
    "init",
    "commit",
    "clone",
}
_ONLY_SOMETIMES = ("-n", "-u", "-i", "-t", "--no-clobber", "--update", "--parents")


def _doubt(run: Run, *paths: str) -> Doubted:
    return Doubted(tuple(place or ANYTHING for path in paths for place in run.places(path)))


def _claim(run: Run, change: Changed, is_sure: bool | None) -> Changed | Doubted:
    path = run.place(change.path)
    return structs.replace(change, path=path) if is_sure and path else _doubt(run, change.path)


def _is_file(path: str) -> bool:
    """Whether the name is surely not a folder's. Only its ending can tell."""
    ending = posixpath.splitext(path)[1][1:]
    return ending[:1].isalpha() and ending not in ("d", "git", "app")


def _written(run: Run) -> Found:
    program, writes, is_sure = run.program, run.part.writes, run.opened
    if program.name == "tee":
        mode = ">>" if program.has("-a", "--append") else ">"
        writes = [*writes, *((mode, path) for path in program.operands)]
        is_sure = bool(run.worked)
    copies = program.name == "tee" or (program.name == "cat" and not program.arguments)
    text = run.part.stdin if copies and run.worked and len(writes) == 1 else None
    for mode, path in writes:
        if mode == ">":
            yield _claim(run, Changed(path, "wrote", text), is_sure)
        elif not path.startswith("/dev/"):
            yield _claim(run, Changed(path, "edited", text), is_sure)


def _removed(run: Run) -> Found:
    program = run.program
    is_sure = run.worked and not program.has("-i", "-n", "--dry-run")
    if_there = program.name == "git" or program.has("-f", "--force")
    for path in program.operands:
        yield _claim(run, Changed(path, "deleted", if_there=if_there), is_sure)


def _copied(run: Run, removes: bool) -> Found:
    program = run.program
    *sources, target = program.operands or [""]
    is_sure = run.worked and not program.has(*_ONLY_SOMETIMES)
    is_folder = len(sources) > 1 or target.endswith(("/", ".")) or target == "~"
    for source in sources:
        if removes:
            yield _claim(run, Changed(source, "deleted"), is_sure)
        name = posixpath.basename(source.rstrip("/"))
        path = posixpath.join(target, name) if is_folder else target
        yield _claim(run, Changed(path, "wrote"), is_sure and _is_file(path))


def _edited_in_place(run: Run) -> Found:
    program = run.program
    scripts = [word for word in program.arguments if word[:1] == "-" and word.endswith(("e", "f"))]
    scripts = [word for word in scripts if word != "--in-place"]
    paths = operands_of(program.arguments, scripts)
    for path in paths if scripts else paths[1:]:
        # perl only warns of a file that isn't there.
        yield _claim(run, Changed(path, "changed"), run.worked and program.name == "sed")


def _by_git(run: Run) -> Found:
    program, arguments = run.program, list(run.program.arguments)
    subcommand = program.subcommand
    paths = operands_of(arguments, ("-s", "--source"))
    is_staging = program.has("--staged", "-S", "--cached") and not program.has("--worktree", "-W")
    only_names = subcommand in ("checkout", "switch") and program.has("-b", "-c") and not paths[1:]
    keeps = subcommand == "reset" and not program.has("--hard", "--merge", "--keep")
    if subcommand in _GIT_LEAVES_FILES or only_names or keeps:
        return
    if program.folder is not None:
        yield Doubted()
    elif subcommand in ("rm", "restore") and is_staging:
        return
    elif subcommand == "rm":
        yield from _removed(run)
    elif subcommand == "mv":
        yield from _copied(run, removes=True)
    elif subcommand == "checkout" and "--" not in arguments and paths and all(map(_is_file, paths)):
        yield _doubt(run, *paths)  # a branch seldom has such a name, but only the disk can tell
    elif subcommand == "restore" or (subcommand == "checkout" and "--" in arguments):
        for path in arguments[arguments.index("--") + 1 :] if "--" in arguments else paths:
            yield _claim(run, Changed(path, "reverted"), run.worked and _is_file(path))
    else:
        yield Doubted()


def changes_of(run: Run) -> Found:
    program = run.program
    yield from _written(run)
    if leaves_files(run):
        return
    if program.name == "apply_patch":
        for change in listings.read_patch(run.part.stdin or "".join(program.operands)):
            yield _claim(run, change, run.worked)
    elif program.edits_in_place:
        yield from _edited_in_place(run)
    elif program.name == "git":
        yield from _by_git(run)
    elif program.name in ("rm", "unlink"):
        yield from _removed(run)
    elif program.name in ("cp", "mv"):
        yield from _copied(run, removes=program.name == "mv")
    else:
        yield reach_of(run)
