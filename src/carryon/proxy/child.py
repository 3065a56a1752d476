"""Running an agent so that it behaves as it would have without a parent in between."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn

if sys.platform == "win32":

    def _relay_signals(send: Callable[[int], None]) -> None:
        """The console sends its keys to the child too, and no other signal comes from outside."""
        for number in (signal.SIGINT, signal.SIGBREAK):
            signal.signal(number, lambda *_: None)

else:
    _FROM_KEYS = (signal.SIGINT, signal.SIGQUIT)
    _RELAYED = (*_FROM_KEYS, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)

    def _has_the_terminal() -> bool:
        try:
            with open("/dev/tty", "rb", buffering=0) as terminal:  # noqa: PTH123
                return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
        except OSError:
            return False

    def _relay_signals(send: Callable[[int], None]) -> None:
        def relay(number: int) -> None:
            # The terminal sends a key's signal to the child too, and many agents quit on a second.
            if not (number in _FROM_KEYS and _has_the_terminal()):
                send(number)

        for number in _RELAYED:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup; the child inherits it
                asyncio.get_running_loop().add_signal_handler(number, relay, number)


async def run(command: Sequence[str], env: Mapping[str, str]) -> int:
    """The exit code; negative if a signal ended it."""
    child: subprocess.Popen[bytes] | None = None
    # The event loop calls this, so a signal that comes during the start waits for the child.
    _relay_signals(lambda number: child.send_signal(number) if child else None)
    child = subprocess.Popen(command, env=env, close_fds=False)
    return await asyncio.to_thread(child.wait)


def exit_like(code: int) -> NoReturn:
    """End as the child did. A shell stops a script only if its command died of the signal."""
    if sys.platform != "win32" and code < 0:
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    sys.exit(code if code >= 0 else 128 - code)
