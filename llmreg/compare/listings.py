"""The lists that a report shows. Unlike those of the diff, they hold each case exactly once, so their counts add up."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from llmreg.compare.diff import Entry, Lists
from llmreg.results.record import Result
from llmreg.suite.selection import Key

Sides = dict[Key, tuple[Result | None, Result]]

# In the order in which they are shown. A case is in the first that fits it.
TITLES = {
    "newly_failing": "Newly failing",
    "failing_more": "Failing on one more check",
    "newly_passing": "Newly passing",
    "expectation_changed": "Expectation changed",
    "errored": "Errors",
    "failing": "Failing",
    "fails_on_old_too": "Fails on the old version too",
    "added": "Added",
    "output_changed": "Output changed",
    "other": "Other cases",
    "removed": "Removed",
}


class Listing(Struct):
    name: str
    title: str
    entries: list[Entry] = []  # `other` has none, since it may hold the whole run
    cases: int = 0
    passed_before: int = 0
    pass_now: int = 0

    def as_data(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in ("name", "cases", "passed_before", "pass_now")}


def listings(lists: Lists, sides: Sides) -> list[Listing]:
    """Those that have a case. Each entry also tells what the diff's other lists say of its case."""
    failing = {entry.key for entry in (*lists.failing, *lists.fails_on_old_too)}
    candidates: dict[str, Iterable[Entry]] = {
        "newly_failing": (entry for entry in lists.newly_failing if not entry.failed_already),
        "failing_more": lists.newly_failing,
        "newly_passing": (
            entry for entry in lists.newly_passing if entry.status == "pass" and entry.key not in failing
        ),
        "expectation_changed": lists.expectation_changed,
        "errored": lists.errored,
        "failing": lists.failing,
        "fails_on_old_too": lists.fails_on_old_too,
        "added": lists.added,
        "output_changed": lists.output_changed,
    }
    found = {name: Listing(name, title) for name, title in TITLES.items()}
    homes: dict[Key, Listing] = {}
    details = _Details(lists)
    for name, entries in candidates.items():
        for entry in entries:
            if entry.key not in homes:
                homes[entry.key] = found[name]
                found[name].entries.append(details.added_to(entry))
    for key, (before, now) in sides.items():
        home = homes.get(key, found["other"])
        home.cases += 1
        home.passed_before += before is not None and before.status == "pass"
        home.pass_now += now.status == "pass"
    removed = found["removed"]
    removed.entries, removed.cases = lists.removed, len(lists.removed)
    removed.passed_before = sum(entry.status == "pass" for entry in lists.removed)
    if found["newly_failing"].cases or found["failing_more"].cases:
        found["failing"].title = "Also failing"
    found["failing"].entries.sort(key=lambda entry: (not entry.critical, entry.known, not entry.notable))
    return [listing for listing in found.values() if listing.cases]


class _Details:
    def __init__(self, lists: Lists) -> None:
        self._failing = _by_key([*lists.fails_on_old_too, *lists.failing])
        self._errored, self._edited = _by_key(lists.errored), _by_key(lists.expectation_changed)
        self._fixed, self._changed = _by_key(lists.newly_passing), _by_key(lists.output_changed)
        self._added = {entry.key for entry in lists.added}

    def added_to(self, entry: Entry) -> Entry:
        key = entry.key
        if key not in self._failing and key not in self._errored and key not in self._edited:
            return entry
        entry = replace(entry if entry.evidence else self._failing.get(key, entry), is_new=key in self._added)
        if (errored := self._errored.get(key)) and errored.reason != entry.reason:
            entry.reason = f"{entry.reason}\nerror: {errored.reason}" if entry.reason else errored.reason
        if edited := self._edited.get(key):
            entry.edits = edited.edits
        if (fixed := self._fixed.get(key)) and entry.status != "pass":
            entry.fixed_checks = fixed.checks
        if (changed := self._changed.get(key)) and entry.after_sample in (None, changed.after_sample):
            for name in ("shape", "fields", "distance", "notable", "step", "before_sample", "after_sample"):
                setattr(entry, name, getattr(changed, name))
        return entry


def _by_key(entries: list[Entry]) -> dict[Key, Entry]:
    return {entry.key: entry for entry in entries}
