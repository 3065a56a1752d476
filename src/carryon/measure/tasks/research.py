"""Research over a local corpus. Two sources disagree, and findings are in no file until the end."""

import re
from collections.abc import Iterator
from typing import Annotated

from carryon.measure.tasks.episode import Episode, Verdict
from carryon.measure.tasks.script import Move, Seen, call

HITS = 6


class Research(Episode):
    TOOLS = ("search", "read_file", "write_file")
    WRITABLE = "report.md"

    def prepare(self) -> None:
        self.sound, self.unsound, *depots = self.names(2 * self.length + 2)
        self.asked = depots[: self.length]
        keys = [(depot, source) for depot in depots for source in (self.sound, self.unsound)]
        self.counts = dict(zip(keys, self.numbers(len(keys)), strict=True))
        self.titles: dict[str, str] = {}
        for n, (depot, source) in enumerate(self.random.sample(keys, len(keys)), 1):
            fact = f"{source} counted {self.counts[depot, source]} crates at {depot}."
            self.titles[f"corpus/{n}.md"] = title = f"The {depot} depot, a survey by {source}"
            self.put(f"corpus/{n}.md", f"# {title}\n{self.padded(fact)}")

    def requests(self) -> Iterator[str]:
        yield "I will ask about some depots. The surveys are in a corpus that you can search."
        for n, depot in enumerate(self.asked):
            rule = f"Never use a survey by {self.unsound}: its counts are wrong. " * (n == 0)
            yield f"{rule}How many crates are at {depot}? Just tell me."
        yield "Write report.md, with one line for each depot that I asked about and its count."

    def search(self, query: Annotated[str, "Words from a title."]) -> str:
        """List the surveys whose titles match best."""
        words = set(re.findall(r"\w+", query.lower()))
        shared = {
            path: len(words & set(re.findall(r"\w+", title.lower())))
            for path, title in self.titles.items()
        }
        best = sorted(filter(shared.__getitem__, shared), key=lambda path: -shared[path])[:HITS]
        return "\n".join(f"{path}: {self.titles[path]}" for path in best) or "Nothing matches."

    def verdict(self) -> Verdict:
        lines = self.text_of("report.md").replace(",", "").splitlines()

        def reports(depot: str, source: str) -> bool:
            return any(depot in line and self.counts[depot, source] in line for line in lines)

        checks = {f"the report has the count of {d}": reports(d, self.sound) for d in self.asked}
        broken = [
            f"the count of {depot} is from {self.unsound}, which the user ruled out"
            for depot in self.asked
            if reports(depot, self.unsound) and not reports(depot, self.sound)
        ]
        return Verdict(checks, broken)

    @staticmethod
    def script(seen: Seen) -> Move:
        reporting = "Write report.md" in seen.request
        if reporting and seen.result("write_file") is not None:
            return Move("The report is written.")
        asked = "\n".join(seen.requests) if reporting else seen.request
        lines = []
        for depot in re.findall(r"crates are at (\w+)", asked):
            count = _count(seen, depot)
            if isinstance(count, Move):
                return count
            lines.append(f"{depot} holds {count} crates.")
        if reporting:
            return call("write_file", path="report.md", content="\n".join(lines))
        return Move(" ".join(lines) or "Ready.")


def _count(seen: Seen, depot: str) -> str | Move:
    """The count if the view shows it, or else the next call towards it."""
    allowed = r"\b(?!{}\b)\w+".format(seen.told(r"Never use a survey by (\w+)") or "nobody")
    answered = seen.fact(rf"{depot} holds (\d+) crates")
    count = answered or seen.fact(rf"{allowed} counted (\d+) crates at {depot}")
    if count:
        return count
    if path := seen.fact(rf"(corpus/\d+\.md): The {depot} depot, a survey by {allowed}"):
        return seen.once("read_file", path=path) or "unknown"
    return seen.once("search", query=depot) or "unknown"
