"""A stretch of a file cut into whole blocks, by its indentation, so that it works for any language."""

from collections.abc import Iterator, Sequence

LARGEST = 30  # lines; a larger block is cut into those inside it
SMALL = 12  # lines; neighbours with no blank line between them are joined up to this
LEAST = 5  # lines; a shorter block says too little alone, so it joins the next
_CLOSERS = (")", "]", "}", "</", "end", "else", "elif", "except", "finally", "fi", "done")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _statements(lines: Sequence[str], span: range) -> Iterator[range]:
    """Each is a line, with the deeper ones after it and whatever closes them."""
    start, depth = span.start, _indent(lines[span.start])
    for at in span[1:]:
        line = lines[at]
        if line.strip() and _indent(line) <= depth and not line.lstrip().startswith(_CLOSERS):
            yield range(start, at)
            start, depth = at, _indent(line)
    yield range(start, span.stop)


def _within(lines: Sequence[str], span: range) -> Iterator[range]:
    waiting = list(_statements(lines, span))[::-1]
    while waiting:
        statement = waiting.pop()
        if len(statement) <= LARGEST:
            yield statement
        else:
            yield statement[:1]
            waiting += list(_statements(lines, statement[1:]))[::-1]


def _belong_together(lines: Sequence[str], first: range, second: range) -> bool:
    is_tied = bool(lines[first[-1]].strip()) and len(first) + len(second) <= SMALL
    return is_tied or len(first) < LEAST


def blocks(lines: Sequence[str]) -> list[range]:
    joined: list[range] = []
    for block in _within(lines, range(len(lines))) if lines else ():
        if joined and _belong_together(lines, joined[-1], block):
            joined[-1] = range(joined[-1].start, block.stop)
        else:
            joined.append(block)
    return joined
