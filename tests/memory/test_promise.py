"""Promise 10, over random client edits, twins, callers, restarts and replicas."""

import itertools
import re
import tempfile
from pathlib import Path

import pytest
import rules
from editing import SUMMARY, Editor, context_on
from hypothesis import given, settings
from hypothesis import strategies as st
from scripted import say, shared_examples

from carryon import Client

MOVES = ["work"] * 4 + ["talk", "talk", "pin", "pin", "rule", "clear", "trim", "date", "summarise"]
MOVES += ["compact", "fold", "restart", "preview", "finish"]
PEOPLE = [
    {},
    {},  # a twin of the first
    {"caller": "other"},
    {"name": "order-17"},
    {"client": Client("session-1")},
]
moves = st.lists(
    st.tuples(st.sampled_from(MOVES), st.integers(0, len(PEOPLE) - 1), st.integers(1, 4)),
    min_size=40,
    max_size=60,
)


class Person:
    """All open with the same greeting and get the same reply. Each later step has a tag."""

    def __init__(self, number, format, world):
        self.number, self.world, self.tags, self.pins = number, world, [], []
        self.agent = agent = Editor(format, world.contexts[0], "hi", **PEOPLE[number])
        say(agent, "Hello! How can I help?", self.tag())
        self.work(1)

    def tag(self):
        self.tags.append(f"p{self.number}t{next(self.world.count)}x")
        return self.tags[-1]

    def check(self):
        agent = self.agent
        self.served = agent.context.serve(agent.request(), caller=agent.caller, **agent.options)
        rules.check(agent.format, self.served.view)
        agent.view = self.served.view
        assert (
            self.world.ids.setdefault(self.number, self.served.conversation)
            == self.served.conversation
        )
        self.assert_own(agent.text)
        assert all(pin in agent.text for pin in self.pins)
        for caller, text in self.world.rules:
            assert (text in agent.text) == (caller == agent.caller)
        return agent.text

    def assert_own(self, text):
        assert set(re.findall(r"p(\d+)t\d+x", text)) <= {str(self.number)}

    def work(self, n):
        self.agent.probe(tag := self.tag(), words=n * 100)
        assert tag in self.check()

    def talk(self, n):
        say(self.agent, f"Shall I, {self.tag()}?", words := f"yes, {self.tag()}")
        assert words in self.check()
        self.work(n)

    def finish(self, n):
        self.agent.context.replied(self.served, reply := f"Done, {self.tag()}.")
        if n % 2:
            self.pin(n)
        self.agent.answer(reply)
        self.agent.user(self.tag())
        self.work(n)

    def pin(self, n):
        self.pins.append(f"Keep p{self.number}t{next(self.world.count)}x.")
        other = self.world.contexts[n % 2]
        other.pin(self.pins[-1], conversation=self.served.conversation, caller=self.agent.caller)

    def rule(self, n):
        self.world.rules.append((self.agent.caller, f"Rule {next(self.world.count)} holds."))
        self.agent.context.pin(self.world.rules[-1][1], project=True, caller=self.agent.caller)

    def clear(self, n):
        self.agent.clear(n)

    def trim(self, n):
        self.agent.trim(n)

    def date(self, n):
        self.agent.reopen(f"hi, on day {n}")

    def summarise(self, n):
        self.agent.reopen(f"Summary {next(self.world.count)}.", keep=n)

    def compact(self, n):
        if self.agent.options:  # with nothing kept, only a name or a session id can tell
            self.agent.reopen(f"{SUMMARY} {next(self.world.count)}", keep=0)
            self.check()
            self.work(n)

    def fold(self, n):
        self.agent.ask(fold=True)

    def preview(self, n):
        self.assert_own(str(self.agent.ask(preview=True)))

    def restart(self, n):
        self.agent.context = self.world.contexts[n % 2] = self.world.context()

    def check_archive(self):
        self.check()
        reader, own = self.world.context(), {"caller": self.agent.caller}
        steps = range(1, self.served.step + 1)
        text = "\n".join(
            reader.recall(n, conversation=self.served.conversation, **own) for n in steps
        )
        assert re.findall(r"p\d+t\d+x", text) == self.tags
        self.assert_own(reader.handoff(self.served.conversation, **own))


class World:
    def __init__(self, folder):
        self.folder, self.count, self.ids, self.rules = Path(folder), itertools.count(), {}, []
        self.opened = []
        self.contexts = [self.context(), self.context()]

    def context(self):
        self.opened.append(
            context_on(self.folder / "store.db", workspace=self.folder, budget=3_000)
        )
        return self.opened[-1]


@pytest.mark.parametrize("format", rules.FORMATS)
@settings(max_examples=shared_examples.max_examples // 2)  # each has five conversations
@given(moves=moves)
def test_nothing_is_lost_and_nothing_crosses(format, moves):
    with tempfile.TemporaryDirectory() as folder:
        world = World(folder)
        people = [Person(number, format, world) for number in range(len(PEOPLE))]
        for move, who, n in moves:
            getattr(people[who], move)(n)
            people[who].check()
        for person in people:
            person.check_archive()
        assert len(set(world.ids.values())) == len(people)
        for context in world.opened:
            context.close()
