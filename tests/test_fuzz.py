"""Any input is read, passed through, or refused with our own error.

`benchmarks/fuzz.py` runs the same cases for longer, and on logs of your choice.
"""

import copy
import json
import logging
import random
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import rules
from hypothesis import given
from hypothesis import strategies as st
from scripted import Agent, Call, Habits, bash, picture, read, shared_examples, write

from carryon import CarryOnError, Context, logs
from carryon.calls.tools import ARGUMENTS
from carryon.logs import rows
from carryon.measure import replay
from carryon.measure.audit import audit
from carryon.measure.report import sections, tables

FORMATS = rules.FORMATS
EXAMPLE = Path(__file__).parents[1] / "examples" / "landing-page.jsonl.gz"
ODD = [
    None, True, -1, 1.5, "", " ", "\ud83d",
    "\0", [], {}, [[]], [None], [{}], {"type": {}}, {"type": "text"}, "user", "system", "tool_use",
    "reasoning", "{", "[1]", "9" * 5_000, 10**400, float("nan"), float("inf"), "assistant", "tool",
    "tool_result", "function_call", "image", "compaction",
]  # fmt: skip
TOOLS = [
    "Bash", "Read", "Edit", "Write", "exec", "apply_patch", "TodoWrite", "TaskUpdate",
    "AskUserQuestion", "ExitPlanMode", "Task", "write_stdin", "Grep", "WebFetch",
]  # fmt: skip
PIECES = [
    "cat ", "sed -n 1,2p ", "a.py ", "cd ", "git switch ", "<<EOF\n", "EOF\n", "'", '"', "\\",
    " > ", " | ", " & ", "\n", "*** Begin Patch\n", "*** Update File: a.py\n", "@@\n", "-x\n",
    "+y\n", "tools.exec_command({cmd: '", "Exit code ", "7", "\t", "\\u12", "<system-reminder>",
    "</system-reminder>", "<command-name>", "/", "\0", "²", "```bash\n", "<returncode>",
]  # fmt: skip


def text(chance):
    return "".join(chance.choices(PIECES, k=chance.randrange(12)))


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


def mangle(value, chance):
    """Change up to three places: to an odd value, to nothing, or to another place's value."""
    for _ in range(chance.randrange(4)):
        if not (found := list(places(value))):
            return
        (holder, key), (other, other_key) = chance.choices(found, k=2)
        how = chance.random()
        if how < 0.6:
            holder[key] = copy.deepcopy(chance.choice(ODD))
        elif how < 0.8:
            del holder[key]
        elif isinstance(holder, list):
            holder.insert(key, copy.deepcopy(chance.choice(holder)))
        else:
            holder[key] = copy.deepcopy(other[other_key])


def mangled(format, seed):
    chance = random.Random(seed)
    agent = Agent(format, habits=Habits(thinking=chance.random() < 0.5, reminders=True))
    agent.user("Fix a.py", image=picture(1, 30))
    agent.reply("Reading.", read("a.py", "x\ny\nz"), write("b.py", "x"))
    for _ in range(6):
        names = [chance.choice(aliases) for aliases in chance.sample(list(ARGUMENTS.values()), 8)]
        arguments = {
            name: chance.choice([text(chance), "a.py", chance.choice(ODD)]) for name in names
        }
        agent.reply(
            text(chance),
            Call(chance.choice(TOOLS), arguments, text(chance)),
            bash(text(chance), text(chance)),
        )
    agent.reply(f"Done? {text(chance)}")
    agent.user(f"{text(chance)} yes")
    request = copy.deepcopy(agent.request())
    mangle(request, chance)
    return request


class Raising(logging.Handler):
    def emit(self, record):
        if record.name == "carryon.logs":  # it names a damaged row, which is no failure
            return
        raise AssertionError(record.getMessage()) from (record.exc_info or [None] * 2)[1]


@contextmanager
def only_our_errors():
    """A failure that CarryOn would contain and log counts as one too."""
    handler = Raising(logging.WARNING)
    logging.getLogger("carryon").addHandler(handler)
    try:
        with suppress(CarryOnError):
            yield
    finally:
        logging.getLogger("carryon").removeHandler(handler)


def serve_mangled(context, format, seed):
    """Whether the request was served."""
    request, served = mangled(format, seed), False
    before = repr(request)
    with only_our_errors():
        view = context.view(request, fold=True)
        assert view.keys() == request.keys()
        assert context.handoff(request).endswith("</checkpoint>")
        context.recall(text(random.Random(seed)), conversation=request)
        served = True
    assert repr(request) == before
    return served


def rows_of(path):
    return [row.data for row in rows.load(path).rows]


def shortened(value, chance):
    """A copy with each long list cut to its start and one stretch, often around a compaction."""
    if isinstance(value, dict):
        return {key: shortened(item, chance) for key, item in value.items()}
    if not isinstance(value, list):
        return value[:600] if isinstance(value, str) else value
    if len(value) > 24:
        starts = chance.sample(range(3, len(value)), min(len(value) - 3, chance.choice([1, 200])))
        at = next((at for at in starts if "ompact" in str(value[at])[:2_000]), starts[0])
        value = value[:3] + value[max(at - 12, 3) : at + 8]
    return [shortened(item, chance) for item in value]


def measure_mangled(original, path, seed):
    """Whether the log was read, and then replayed, audited and handed off."""
    chance = random.Random(seed)
    values = shortened(original, chance)
    mangle(values, chance)
    data = bytearray("".join(json.dumps(value) + "\n" for value in values).encode())
    if chance.random() < 0.1:
        at = chance.randrange(len(data) + 1)
        data[at : at + chance.choice([0, 1, 50, len(data)])] = chance.randbytes(chance.randrange(2))
    path.write_bytes(data)
    with only_our_errors():
        run, options = logs.read(path), {"budget": 1_000}
        compared = replay.compare(run, options)
        replayed = replay.summary(path, compared, options)
        assert len(tables.totals(replayed.strategies).rows) == len(compared.traces)
        assert all(min(t.tokens, t.cost) >= 0 for t in replayed.strategies.values())
        assert list(tables.replay_notes(replayed))
        audited = sections.of_audit(audit(path, compared), compared)
        assert len(audited.changes) == len(run.compactions)
        with Context(store=":memory:", **options) as context:
            assert context.handoff(run.messages).endswith("</checkpoint>")
        return True
    return False


@pytest.mark.parametrize("format", FORMATS)
@shared_examples
@given(seed=st.integers(0, 10**9))
def test_a_mangled_request_is_served_or_refused(format, seed, tmp_path_factory):
    context = Context(tmp_path_factory.mktemp("work"), store=":memory:", budget=1_000)
    for more in range(5):
        serve_mangled(context, format, seed + more)


def test_a_mangled_log_is_measured_or_refused(tmp_path):
    seeds = range(6)
    requests = [[[mangled(format, seed=seed)] for seed in seeds] for format in FORMATS]
    for originals in ([rows_of(EXAMPLE)] * len(seeds), *requests):
        assert sum(measure_mangled(originals[seed], tmp_path / "log", seed) for seed in seeds)
