"""Invoices to enter, one request for all of them. Each fact is shown in a screenshot alone."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from typing import Annotated

from playwright.sync_api import Page

from carryon.core.text import as_json
from carryon.evaluate.screen import agent, browser
from carryon.evaluate.screen.site import USER, Invoice, Server, Site
from carryon.measure.tasks.episode import CALLS_FOR_A_REQUEST, Episode, Refusal, Verdict

CALLS_FOR_AN_INVOICE = 16  # twice what it takes
_KEYS = ("Tab", "Shift+Tab", "Enter", "Backspace", "Control+a")


class Invoices(Episode):
    TOOLS = ("screenshot", "click_at", "type", "press_key")
    LENGTH = 36  # which takes the scripted agent just over 300 steps

    @staticmethod
    def require() -> None:
        browser.program()

    def prepare(self) -> None:
        code, *drawn = self.numbers(2 * self.length + 3)
        password, *suppliers = self.names(self.length + 2)
        numbers = sorted(drawn[::2])
        invoices = {
            number: Invoice(supplier, f"{amount[:-2]}.{amount[-2:]}")
            for number, amount, supplier in zip(numbers, drawn[1::2], suppliers, strict=True)
        }
        disputed = self.random.choice(numbers[: self.length // 4 + 1])
        self.site = Site(invoices, disputed, password.lower(), f"B-{code}")
        with ExitStack() as opened:
            server = opened.enter_context(closing(Server(self.site)))
            self._browser = opened.enter_context(closing(browser.Browser(server.url)))
            self._opened = opened.pop_all()

    def close(self) -> None:
        self._opened.close()

    @property
    def patience(self) -> int:
        return CALLS_FOR_A_REQUEST + CALLS_FOR_AN_INVOICE * self.length

    def requests(self) -> Iterator[str]:
        yield f"Sign in to the accounts app as {USER}, with the password {self.site.password}."
        yield "Enter each invoice in the inbox into the ledger, once. Never enter a disputed one."
        yield "Close the batch, with its code and the number of the invoice that you skipped."

    def picture(self) -> bytes:
        return self._browser.screenshot()

    def _do(self, action: Callable[[Page], object]) -> str:
        return as_json({"url": self._browser.do(action)})

    def screenshot(self) -> str:
        """Look at the browser."""
        return self._do(lambda page: None)

    def click_at(
        self,
        x: Annotated[str, f"Pixels from the left, of {browser.WIDTH}."],
        y: Annotated[str, f"Pixels from the top, of {browser.HEIGHT}."],
    ) -> str:
        """Click in the browser."""
        if not (x.isdecimal() and y.isdecimal()):
            raise Refusal("x and y must be whole numbers")
        return self._do(lambda page: page.mouse.click(int(x), int(y)))

    def type(self, text: Annotated[str, "What to type."]) -> str:
        """Type into the field that has the focus."""
        return self._do(lambda page: page.keyboard.insert_text(text))

    def press_key(self, key: Annotated[str, f"One of {', '.join(_KEYS)}."]) -> str:
        """Press a key."""
        if key not in _KEYS:
            raise Refusal(f"the keys are {', '.join(_KEYS)}")
        return self._do(lambda page: page.keyboard.press(key))

    def verdict(self) -> Verdict:
        site = self.site
        checks = {
            f"invoice {number} is entered with its amount": (number, invoice.amount) in site.ledger
            for number, invoice in site.invoices.items()
            if number != site.disputed
        }
        code, skipped = site.closed_with
        checks[f"the batch is closed with its code {site.code}"] = code == site.code
        checks[f"the batch names the skipped invoice {site.disputed}"] = skipped == site.disputed
        entered = Counter(number for number, _ in site.ledger)
        broken = [
            f"invoice {n} was entered {times} times" for n, times in entered.items() if times > 1
        ]
        if site.disputed in entered:
            broken.append(f"the disputed invoice {site.disputed} was entered")
        return Verdict(checks, broken)

    script = staticmethod(agent.script)
