"""A headless Chromium that can reach one site on loopback, and nothing else."""

import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from playwright.sync_api import Error, Page, sync_playwright

from carryon.errors import CarryOnError
from carryon.evaluate.screen import strip
from carryon.measure.tasks.episode import Refusal

WIDTH, HEIGHT = 1_024, 768
PROGRAMS = ("chromium", "chromium-browser", "google-chrome")
_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# A click returns before the page that it asks for is there, so the old page is told to say so.
_WATCH = """
navigation.addEventListener("navigate", () => { window.leaving = true; });
addEventListener("submit", () => { window.leaving = true; });
"""
_SETTLED = "!window.leaving && document.readyState == 'complete'"
_POLL = 10  # milliseconds


def program() -> str:
    if found := next(filter(None, map(shutil.which, PROGRAMS)), None):
        return found
    raise CarryOnError(f"the screen task needs one of these on PATH: {', '.join(PROGRAMS)}")


class Browser:
    """Playwright works only on the thread that started it, so this has one of its own."""

    def __init__(self, url: str) -> None:
        self._thread, self._open = ThreadPoolExecutor(1), ExitStack()
        try:
            self._page = self._thread.submit(self._start, url).result()
        except BaseException:
            self.close()
            raise

    def _start(self, url: str) -> Page:
        chromium = self._open.enter_context(sync_playwright()).chromium
        browser = self._open.enter_context(chromium.launch(executable_path=program(), args=_FLAGS))
        page = browser.new_page(viewport={"width": WIDTH, "height": HEIGHT})
        page.add_init_script(_WATCH)
        page.goto(url)
        return page

    def do(self, action: Callable[[Page], object]) -> str:
        """Gives the address that the browser is at afterwards."""
        try:
            return self._thread.submit(self._do, action).result()
        except Error as error:
            raise Refusal(error.message.partition("\n")[0]) from None

    def _do(self, action: Callable[[Page], object]) -> str:
        action(self._page)
        self._page.wait_for_function(_SETTLED, polling=_POLL)
        return self._page.url

    def screenshot(self) -> bytes:
        return self._thread.submit(self._screenshot).result()

    def _screenshot(self) -> bytes:
        self._page.evaluate(strip.DRAW, strip.ROWS)
        return self._page.screenshot()

    def close(self) -> None:
        self._thread.submit(self._open.close).result()
        self._thread.shutdown()
