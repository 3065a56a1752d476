"""Tests, builds and lints: which programs are one, what each covers, and how it came out."""

import posixpath
import re
from collections.abc import Sequence

from carryon.calls.effects import Ending
from carryon.calls.shell.flow import Run
from carryon.calls.shell.programs import INTERPRETERS, SHELLS, Program, words_of
from carryon.core.records.work import Scope, Verdict

_CHECKERS = {
    "pytest", "unittest", "tox", "nox", "mypy", "pyright", "flake8", "pylint", "py_compile", "tsc",
    "tsgo", "eslint", "jest", "vitest", "mocha", "golangci-lint", "staticcheck", "rspec", "rubocop",
    "phpunit", "ctest", "ninja", "shellcheck", "gcc", "g++", "clang", "javac", "rustc",
}  # fmt: skip
_TASK_RUNNERS = {
    "npm", "pnpm", "yarn", "bun", "deno", "mise", "just", "task", "make", "rake", "go", "cargo",
    "dotnet", "swift", "zig", "mix", "mvn", "mvnw", "gradle", "gradlew", "bazel", "ruff", "biome",
    "turbo", "next", "vite", "playwright", "flutter",
}  # fmt: skip
_CHECK_WORDS = {
    "test", "tests", "check", "checks", "lint", "build", "typecheck", "compile", "verify", "vet",
    "clippy", "nextest", "bench", "benchmark",
}  # fmt: skip
_REWRITE_WORDS = {"fix", "fmt", "format"}
_FILTERS = {"-run", "-k", "-m", "-t", "-skip", "--grep", "--testNamePattern", "--deselect"}
_VALUED = {
    "-o",
    "-p",
    "-c",
    "-C",
    "-tags",
    "-bench",
    "--config",
    "--project",
    "--filter",
    "--prefix",
}
# These shape the output or the pace, not what is checked.
_SHAPING = {
    "-v", "-vv", "-q", "-qq", "-x", "-s", "-xvs", "-xq", "--", "--verbose", "--quiet", "--silent",
    "--no-header", "--color", "--no-color", "--reporter", "--run",
}  # fmt: skip
_SHAPING_VALUED = {"-count", "-timeout", "-n", "-j", "--tb", "--timeout", "--maxfail"}
_EVERYTHING = {".", "..."}
FAILED = re.compile(
    r"^(?:\W{0,8}+(?:FAIL(?:ED)?\b|panic: |npm (?:ERR!|error) |error(?:\[\w++\])?: )"
    r"|Traceback \(most|\w{0,40}Error: |\S{1,300}+ error TS\d"
    r"|(?:vet: )?[^\s:]{1,300}+(?::\d++:\d++: (?!warning|note)|(?::\d++:|:) error\b)"
    r"|[^\d\n]{0,40}+(?:\d++ \w++, ){0,4}[1-9]\d*+ (?:failed|failing|errors?)\b|# fail [1-9])",
    re.MULTILINE,
)
PASSED = re.compile(
    r"^(?:ok\s|PASS$|OK\b|All checks passed|Success: no issues|0 issues|BUILD SUCCESS|# fail 0"
    r"|[^\d\n]{0,40}+[1-9]\d*+ (?:passed|passing)\b)",
    re.MULTILINE,
)
_SHOW_THE_END = {"tail", "tee", "cat"}


def _task(program: Program) -> tuple[str, Sequence[str]] | None:
    """The check's name, such as `go test`, and the arguments that are left."""
    name, arguments = program.name, [word for word in program.arguments if word != "run"]
    if {"--version", "--help", "--collect-only", "--watch"}.intersection(arguments):
        return None
    if name in _CHECKERS:
        return name, arguments
    operands = [word for word in program.operands if word != "run"]
    if name == "make" and operands in ([], ["all"]):
        return name, [word for word in arguments if word != "all"]
    if name == "node" and "--test" in arguments:
        return name, arguments
    if name in _TASK_RUNNERS:
        skipped = 1 if _VALUED.intersection(arguments[:1]) else 0  # as in `make -C docs test`
        task = "".join(operands[skipped : skipped + 1])
        label = f"{name} {task}"
    elif name in SHELLS and not program.has("-c"):
        label = "".join(operands[:1])
        task = posixpath.basename(label)
    elif "/" in program.path and name not in INTERPRETERS:
        label, task = program.path, name
    else:
        return None
    if _CHECK_WORDS.isdisjoint(words_of(task)):
        return None
    return label.removeprefix("./"), [word for word in arguments if word not in (task, label)]


def scope_of(run: Run) -> Scope | None:
    task = _task(run.program)
    if task is None:
        return None
    name, arguments = task
    targets, filters, options = [], [], []
    words = iter(arguments)
    for word in words:
        option, has_value, value = word.partition("=")
        if not has_value and option in _FILTERS | _VALUED | _SHAPING_VALUED:
            value = next(words, "")
        if not word.startswith("-"):
            targets.append(posixpath.normpath(word))
        elif option in _FILTERS:
            filters.append(f"{option}={value}")
        elif option not in _SHAPING | _SHAPING_VALUED:
            options.append(f"{option}={value}")
    folder = " or ".join(run.folders)
    return Scope(name, folder, *(tuple(sorted(set(some))) for some in (targets, filters, options)))


def rewrites(program: Program) -> bool:
    """Whether a check also mends what it finds."""
    words = {word for task in program.operands[:2] for word in words_of(task)}
    return program.has("--fix", "--write", "--update") or not _REWRITE_WORDS.isdisjoint(words)


def _holds(wide: str, narrow: str, is_go: bool) -> bool:
    if is_go and not wide.endswith("..."):  # a Go package doesn't include those below it
        return wide == narrow
    folder = wide.removesuffix("/...")
    return (
        folder in _EVERYTHING
        or narrow == folder
        or narrow.startswith((f"{folder}/", f"{folder}::"))
    )


def covers(wide: Scope, narrow: Scope) -> bool:
    """Whether the one can't pass while the other fails."""
    if (wide.program, wide.folder, wide.options) != (narrow.program, narrow.folder, narrow.options):
        return False
    if wide.filters and wide.filters != narrow.filters:
        return False
    is_go = wide.program.startswith("go ")
    return all(
        any(_holds(target, other, is_go) for target in wide.targets or ["."])
        for other in narrow.targets or ["."]
    )


def verdict_of(runs: Sequence[Run], ending: Ending) -> Verdict:
    """By the checks' own exit codes or, where those are hidden, by a test runner's summary."""
    checks, output = [run for run in runs if scope_of(run)], ending.output
    if not checks:
        return ""
    if all(run.worked for run in checks):
        return "" if ending.code is None and FAILED.search(output) else "passed"
    if any(run.ran and run.worked is False for run in checks) or FAILED.search(output):
        return "failed"
    after = runs[runs.index(checks[0]) + 1 :]
    shows_the_end = all(run.program.name in _SHOW_THE_END for run in after)
    return "passed" if checks[0].ran and shows_the_end and PASSED.search(output) else ""
