"""Output. Whatever came from a conversation reaches the terminal as plain text."""

import json
import os
import shutil
import sys
import time
from collections.abc import Iterable, Sequence
from io import StringIO, TextIOWrapper
from typing import Any, Literal

import msgspec

from carryon.core.text import printable

GAP = 2  # between columns, as Rich draws them
LEAST_WIDTH = 20  # of a column that wraps
PIPE_WIDTH = 200


def prefer_utf8() -> None:
    """Windows gives pipes and files a legacy encoding, in which a user's words would become `?`."""
    chosen = os.environ.get("PYTHONIOENCODING")
    if isinstance(sys.stdout, TextIOWrapper) and not (chosen or sys.stdout.isatty()):
        sys.stdout.reconfigure(encoding="utf-8")


def _safe(text: object) -> str:
    encoding = sys.stdout.encoding or "utf-8"
    return printable(str(text)).encode(encoding, errors="replace").decode(encoding)


def say(text: object = "") -> None:
    print(_safe(text))


def complain(text: object) -> None:
    print(f"carryon: {_safe(text)}", file=sys.stderr)


def say_json(value: Any) -> None:
    print(json.dumps(msgspec.to_builtins(value), indent=2))


def moment(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))


def _widths(columns: Sequence[Sequence[str]], room: int) -> list[int]:
    """Headings wrap first, then the last column. No other cell does: half a figure is a wrong one."""
    from rich.cells import cell_len

    room -= GAP * (len(columns) - 1)
    *widths, last = (max(map(cell_len, column)) for column in columns)
    if sum(widths) + min(last, LEAST_WIDTH) > room:
        *widths, last = (
            max(map(cell_len, [*heading.split(" "), *cells])) for heading, *cells in columns
        )
    return [*widths, min(last, max(room - sum(widths), LEAST_WIDTH))]


def say_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A heading that starts with `>` marks a column of numbers."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    titles = [heading.lstrip(">") for heading in headings]
    cells = [[_safe(cell) for cell in row] for row in rows]
    room = shutil.get_terminal_size().columns if sys.stdout.isatty() else PIPE_WIDTH
    widths = _widths(list(zip(titles, *cells, strict=True)), room)
    table = Table(box=None, pad_edge=False)
    for heading, title, width in zip(headings, titles, widths, strict=True):
        justify: Literal["left", "right"] = "left" if heading == title else "right"
        table.add_column(Text(title), justify=justify, width=width, overflow="fold")
    for row in cells:
        table.add_row(*map(Text, row))
    drawn = StringIO()
    Console(file=drawn, width=sum(widths) + GAP * len(widths)).print(table)
    say("\n".join(line.rstrip() for line in drawn.getvalue().splitlines()))
