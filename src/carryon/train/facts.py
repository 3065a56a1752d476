"""A task that is won by choosing what a summary keeps.

Facts such as `port=3` arrive three to a turn, for two to five turns. Then one is asked for, never
from the last turn. Only three of the fifteen kinds are ever asked for, and nothing marks them.
"""

import random

KINDS = (
    *("host", "port", "user", "shell", "branch", "editor", "locale", "theme"),
    *("region", "queue", "disk", "cache", "token", "build", "owner"),
)
ASKED = ("port", "branch", "owner")
VALUES, PER_TURN, TURNS, TAUGHT_LENGTH = range(6), 3, (2, 5), (1, 4)
FACTS = frozenset(f"{kind}={value}" for kind in KINDS for value in VALUES)


class Facts:
    words = ("remember", "ok", *(f"{kind}?" for kind in KINDS), *sorted(FACTS))

    def reset(self, seed: int) -> str:
        self._random = draw = random.Random(seed)
        count, self._asked = draw.randint(*TURNS) * PER_TURN, draw.choice(ASKED)
        kinds = draw.sample([kind for kind in KINDS if kind != self._asked], count - 1)
        kinds.insert(draw.randrange(count - PER_TURN), self._asked)
        facts = [f"{kind}={draw.choice(VALUES)}" for kind in kinds]
        self._answer, self._won = facts[kinds.index(self._asked)], False
        self._coming = [" ".join(facts[n : n + PER_TURN]) for n in range(0, count, PER_TURN)]
        self._coming.append(f"{self._asked}?")
        return "remember"

    def step(self, reply: str) -> str | None:
        if self._coming:
            return self._coming.pop(0)
        self._won = FACTS.intersection(reply.split()) == {self._answer}
        return None

    def reward(self) -> float:
        return float(self._won)

    def teach(self, view: str, summarising: bool) -> str:
        """Keeps facts at random: it shows how to summarise and answer, but not what matters."""
        seen = sorted(FACTS.intersection(view.split()))
        if summarising:
            length = min(self._random.randint(*TAUGHT_LENGTH), len(seen))
            # In a fixed order, so that a small model can tell which it has written already.
            return " ".join(sorted(self._random.sample(seen, length)))
        if self._coming:
            return "ok"
        guess = f"{self._asked}={self._random.choice(VALUES)}"
        return self._answer if self._answer in seen else guess
