"""The cases and targets that --suite, --tag, --case and --target name."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from llmreg.core.errors import UsageError
from llmreg.core.types import Record

Key = tuple[str, str, str]  # suite, case, target
WILDCARD = re.compile(r"[*?[]")


class NothingSelected(UsageError):
    """Where several suite files are run, this one is passed over."""


class Selection(Record):
    """Empty lists select everything. A case must match each list that is given, by any of its names."""

    suites: list[str] = []
    tags: list[str] = []
    cases: list[str] = []
    targets: list[str] = []
    keys: frozenset[Key] = frozenset()  # exactly these, where names cannot say it

    @classmethod
    def of(cls, *names: str | Sequence[str] | None) -> "Selection":
        """From the flags --suite, --tag, --case and --target, in that order."""
        suites, tags, cases, targets = ([each] if isinstance(each, str) else sorted(set(each or ())) for each in names)
        return cls([] if "all" in suites else suites, tags, cases, targets)

    def matched_in(self, known: Iterable[tuple[Key, tuple[str, ...]]]) -> "Selection":
        """Those of its names that match one of these cases, each given with its tags."""
        rows = list(known)
        cases = {key[:2] for key, _ in rows}
        targets = {key[2] for key, _ in rows}
        ids = {case for _, case in cases}
        tags = {tag for _, each in rows for tag in each}
        return Selection(
            [name for name in self.suites if any(suite == name for suite, _ in cases)],
            [name for name in self.tags if name in tags],
            [name for name in self.cases if name in ids or any(_names_case(*case, [name]) for case in cases)],
            [name for name in self.targets if any(_named(target, [name]) for target in targets)],
        )

    def by_kind(self) -> dict[str, list[str]]:
        return {"suite": self.suites, "tag": self.tags, "case": self.cases, "target": self.targets}

    def covers(self, suite: str, case: str, target: str, tags: tuple[str, ...]) -> bool:
        return (
            (not self.suites or suite in self.suites)
            and (not self.tags or any(tag in self.tags for tag in tags))
            and (not self.cases or _names_case(suite, case, self.cases))
            and (not self.keys or (suite, case, target) in self.keys)
            and (not self.targets or _named(target, self.targets))
        )


def _names_case(suite: str, case: str, wanted: list[str]) -> bool:
    full = f"{suite}/{case}"
    if _named(case, wanted) or full in wanted:
        return True
    # Only a glob with a slash is held to the suite's name, or `s*` would match every case of the suite `support`.
    globs = filter(WILDCARD.search, wanted)
    return any(
        fnmatchcase(name, each) or fnmatchcase(name, f"{each}/*")
        for each in globs
        for name in ((case, full) if "/" in each else (case,))
    )


def _named(name: str, wanted: list[str]) -> bool:
    """`coach` also names `coach/warm`, which a matrix or a persona made from it."""
    return name in wanted or ("/" in name and any(name.startswith(f"{each}/") for each in wanted))
