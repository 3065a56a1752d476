"""Promises 1 to 6, over random runs with rewinds, forks, retries, restarts and replicas."""

import copy
import itertools
import re
import tempfile
from pathlib import Path

import pytest
import rules
from hypothesis import given
from hypothesis import strategies as st
from scripted import (
    Agent,
    Call,
    bash,
    checkpoint_id,
    filler,
    habits,
    picture,
    read,
    shared_examples,
    strings,
    write,
)

from carryon import Context
from carryon.core.tokens import estimate

BUDGET = 2_500
MOVES = ["call"] * 6 + ["parallel", "image", "talk", "talk", "interrupt", "retry", "force"]
MOVES += ["rewind", "switch", "restart", "replica", "pin", "late pin", "unpin", "preview"]
moves = st.lists(st.tuples(st.sampled_from(MOVES), st.integers(0, 99)), min_size=25, max_size=40)
pytestmark = pytest.mark.parametrize("format", rules.FORMATS)


def flat(view):
    """What a provider's cache compares: the blocks in order, with their roles."""
    pieces = []
    for message in rules.respelled(rules.as_json(rules.messages_of(view))):
        if "parts" in message:
            pieces += [(message["role"], part) for part in message["parts"]]
        elif "role" in message and not message.get("tool_calls"):
            pieces += [(message["role"], block["text"]) if "text" in block else block
                       for block in message["content"]]  # fmt: skip
        else:
            pieces.append(message)
    return pieces


class Run:
    """Plays moves, and checks the promises on each view. Each step holds a tag of its own."""

    def __init__(self, format, spelling, store):
        self.store, self.folds, self.tags = store, [], itertools.count(1000)
        self.contexts = [self.context(), self.context()]
        self.agent = Agent(format, self.contexts[0], spelling)
        self.branches = []
        self.said = {}  # the user's words and the questions that they answer, by tag
        self.images = {}
        self.pins = []
        self.rewound = False
        self.last = None  # the view that the newest reply answered
        self.agent.user("Build the kettle shop.\nKeep it small.")
        self.call(0)

    def context(self):
        return Context(budget=BUDGET, store=self.store, on_fold=self.folds.append)

    def tag(self):
        return f"tag{next(self.tags)}x"

    def ask(self, **options):
        agent, folds = self.agent, len(self.folds)
        kept = copy.deepcopy(rules.as_json(agent.history))
        view = agent.ask(**options)
        assert rules.as_json(agent.history) == kept
        assert type(view) is type(agent.sent)
        if isinstance(view, dict):
            rest = dict.fromkeys(("messages", "input", "contents"))
            assert view | rest == agent.sent | rest
        if not self.folds and not self.pins:
            assert view == agent.sent
        if self.last and len(self.folds) == folds:
            assert flat(view)[: len(self.last)] == self.last
        for fold in self.folds[folds:]:
            assert fold.tokens_after < fold.tokens_before and fold.changed
            assert fold.text in agent.text
        self.check_contents(agent.text)
        return view

    def check_contents(self, text):
        agent = self.agent
        history = rules.as_json(agent.history)
        own = set(re.findall(r"tag\d+x", "\n".join(strings(history))))
        assert set(re.findall(r"tag\d+x", text)) <= own, "another branch shows"
        assert "Build the kettle shop.\nKeep it small." in text
        for tag in own & self.said.keys():
            assert all(words in text for words in self.said[tag])
        newest = "\n".join(strings(history[([0, *agent.ends])[-2] :]))
        for tag in re.findall(r"tag\d+x", newest):
            assert tag in text and self.images.get(tag, "") in text
        assert all(line in text for line in re.findall(r"(?m)^(?:[a-z]+ ){11}[a-z]+$", newest))
        if not self.rewound:
            assert all(pin in text for pin in self.pins if pin)

    def reply(self, text, *calls, meanwhile=None):
        self.last = flat(self.ask())
        if meanwhile:
            meanwhile()
        self.agent.answer(text, *calls)

    def call(self, n, meanwhile=None):
        output = f"{self.tag()}\n{filler(60 + n * 5, n)}"
        call = [
            bash(f"make part{n % 5}", output, n % 2),
            read(f"src/part{n % 4}.py", output),
            write(f"src/part{n % 4}.py", output),
            Call("weigh_kettle", {"grams": n}, output),
        ][n % 4]
        self.reply(f"Now part {n}." if n % 3 else "", call, meanwhile=meanwhile)

    def parallel(self, n):
        calls = [bash(f"./probe {k}", f"{self.tag()}\n{filler(80, k)}") for k in range(2 + n % 6)]
        self.reply("All at once.", *calls)

    def image(self, n):
        tag = self.tag()
        self.images[tag] = picture(tag)
        if self.agent.format == "chat" or n % 2:
            self.reply(f"Send me a picture, {self.tag()}.")
            self.agent.user(f"Here: {tag}", image=self.images[tag])
        else:
            self.reply("", Call("screenshot", {}, tag, image=self.images[tag]))

    def talk(self, n):
        tag = self.tag()
        self.said[tag] = [f"Shall it be blue, {self.tag()}?", f"yes, {tag}, é 好 at {n}px"]
        self.reply(self.said[tag][0])
        self.agent.user(self.said[tag][1])

    def interrupt(self, n):
        self.call(n)
        if n % 2:
            self.ask()
            self.last = None
        tag = self.tag()
        self.said[tag] = [f"wait, {tag} first"]
        self.agent.user(self.said[tag][0])

    def retry(self, n):
        first = flat(self.ask())
        self.last = None
        assert flat(self.ask()) == first

    def force(self, n):
        self.ask(fold=True)
        self.last = None

    def preview(self, n):
        count = len(self.folds)
        self.agent.ask(preview=True)
        assert len(self.folds) == count

    def rewind(self, n):
        self.branches.append(self.agent)
        self.agent = self.agent.fork(2 + n % (len(self.agent.ends) - 1))
        self.last, self.rewound = None, True
        if self.agent.awaits_user:
            self.agent.user(f"Another way, {self.tag()}.")

    def switch(self, n):
        self.branches.append(self.agent)
        self.agent, self.last = self.branches.pop(n % len(self.branches)), None
        self.agent.context = self.contexts[0]

    def restart(self, n):
        self.contexts[0].close()
        self.agent.context = self.contexts[0] = self.context()

    def replica(self, n):
        first = flat(self.ask())
        self.last = None
        self.contexts.reverse()
        self.agent.context = self.contexts[0]
        assert flat(self.ask()) == first

    def pin(self, n):
        self.pins.append(f"Rule number {len(self.pins)} holds.")
        self.contexts[n % 2].pin(self.pins[-1], conversation=self.agent.request())

    def late_pin(self, n):
        self.call(n, meanwhile=lambda: self.pin(n))

    def unpin(self, n):
        if not self.rewound and self.pins and self.pins[-1]:
            self.contexts[n % 2].unpin(self.pins[-1], conversation=self.agent.request())
            self.pins[-1] = ""

    def check_archive(self):
        """Every step comes back, and so does every step that the checkpoint cites."""
        agent, reader = self.agent, self.context()
        view = self.ask(fold=True)
        history = rules.as_json(agent.history)
        cited = {int(n) for n in re.findall(r"#(\d+)", agent.checkpoint)}
        assert cited <= set(range(1, len(agent.ends) + 1))
        for number, (start, end) in enumerate(itertools.pairwise([0, *agent.ends]), 1):
            which = checkpoint_id(view) if number in cited else history
            recalled = reader.recall(number, conversation=which)
            tags = re.findall(r"tag\d+x", "\n".join(strings(history[start:end])))
            assert set(re.findall(r"tag\d+x", recalled)) == set(tags)
            images = [self.images[tag] for tag in tags if tag in self.images]
            assert [image.data for image in recalled.images] == images
        reader.close()


@shared_examples
@given(spelling=habits, moves=moves)
def test_the_promises_hold_on_every_view(format, spelling, moves):
    with tempfile.TemporaryDirectory() as folder:
        run = Run(format, spelling, Path(folder) / "store.db")
        for move, n in moves:
            getattr(run, move.replace(" ", "_"))(n)
        run.check_archive()
        for context in run.contexts:
            context.close()


@given(spelling=habits, steps=st.integers(0, 6))
def test_a_short_run_passes_as_the_callers_own_objects(format, spelling, steps):
    agent = Agent(format, Context(store=":memory:"), spelling)
    agent.user("Count the kettles.")
    agent.work(steps)
    sent, view = map(rules.messages_of, (agent.ask(), agent.sent))
    assert view is not sent
    assert [id(message) for message in view] == [id(message) for message in sent]


@shared_examples
@given(spelling=habits, sizes=st.lists(st.integers(20, 500), min_size=25, max_size=25))
def test_views_stay_near_the_budget_and_kept_messages_pass_whole(format, spelling, sizes):
    agent = Agent(format, Context(budget=BUDGET, store=":memory:"), spelling)
    agent.user("Count the kettles.")
    for size in sizes:
        agent.work(1, size)
        view = rules.as_json(rules.messages_of(agent.ask()))
        sent = rules.as_json(rules.messages_of(agent.sent))
        assert estimate(agent.text) < BUDGET * 1.5
        ends = [at for at, message in enumerate(view) if "</checkpoint>" in str(message)]
        tail = view[ends[0] + 1 :] if ends else view
        assert all(message in sent for message in tail if message.get("role") != "user")
