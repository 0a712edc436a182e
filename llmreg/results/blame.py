"""What `llmreg blame` found. These types are the format of `reports/blame.json`."""

from pathlib import Path

import msgspec
from msgspec import Struct

from llmreg.core.files import read_bytes


class Part(Struct, frozen=True):
    """One edit that can be undone by itself."""

    what: str
    file: str
    lines: tuple[int, int] | None  # the first and the last, in today's file; none for a whole file
    before: str
    after: str
    position: int = 0  # among the hunks of its text, since two may be alike in all else

    @property
    def place(self) -> str:
        if not self.lines:
            return self.file
        first, last = self.lines
        return f"{self.file}:{first}" if first == last else f"{self.file}:{first}-{last}"

    @property
    def diff(self) -> str:
        sides = (("-", self.before), ("+", self.after))
        lines = (sign + line for sign, text in sides if text for line in text.removesuffix("\n").split("\n"))
        return "\n".join([f"@@ {self.place} @@ {self.what}", *lines])


class Counts(Struct):
    """Passes and samples of one case, on today's version and with the culprit undone."""

    suite: str
    case: str
    target: str
    today: tuple[int, int]
    undone: tuple[int, int]


class Culprit(Struct):
    """Undoing all of its parts restores its cases."""

    change: str  # the parts as one diff
    parts: list[Part]
    cases: list[str]
    counts: list[Counts]
    only_with: list[int]  # the culprits, as indexes, whose undoing restores some of these cases just as well
    smallest: bool = True  # false if the parts were too many to narrow down


class Unexplained(Struct):
    suite: str
    case: str
    target: str
    why: str
    text: str


class Blame(Struct, kw_only=True):
    run: str  # the id of the report whose cases were searched, or nothing if blame ran the cases itself
    against: str | None  # none for the baseline's setup
    culprits: list[Culprit] = []
    unexplained: list[Unexplained] = []
    not_undone: list[str] = []  # changes that could not be undone, so that they were never tried
    parts: int = 0
    calls: int = 0
    cache_hits: int = 0
    spent: float | None = 0
    stopped: str = ""


def read_blame(path: Path, run: str) -> Blame | None:
    """The findings for this run, if the file holds them."""
    try:
        found = msgspec.json.decode(read_bytes(path), type=Blame) if path.is_file() else None
    except ValueError:
        return None
    return found if found and run and found.run == run else None
