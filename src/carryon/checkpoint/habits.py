"""How often an agent does something, counting the recent times most."""

LATELY, USUALLY = 25, 150  # half-lives, in steps


class Habit:
    def __init__(self) -> None:
        self._lately = self._usually = 0.0
        self._step = 0

    def lately(self, step: int) -> float:
        return self._lately * float(0.5 ** ((step - self._step) / LATELY))

    def usually(self, step: int) -> float:
        return self._usually * float(0.5 ** ((step - self._step) / USUALLY))

    def add(self, step: int, times: float = 1) -> None:
        self._lately, self._usually = self.lately(step) + times, self.usually(step) + times
        self._step = step
