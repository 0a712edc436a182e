"""The tags, checks, classes and fields that a suite file names. A rule for a misspelt one would never apply."""

import sys
import unicodedata
from collections.abc import Iterable
from typing import Any

from llmreg.checks import KINDS
from llmreg.checks.grading import BoundCheck
from llmreg.checks.part_names import field_name, is_within, label_key
from llmreg.core.convert import place
from llmreg.core.errors import UsageError, unknown
from llmreg.suite.project import Suite
from llmreg.suite.spec import CheckRules, Thresholds


def require_one_spelling_of_tags(suites: list[Suite]) -> None:
    """A case tagged `Smoke` would silently be left out of `--tag smoke`."""
    spellings: dict[str, str] = {}
    tagged = {tag: case for suite in suites for case, _ in suite.cases for tag in case.tags}
    for tag, case in tagged.items():
        other = spellings.setdefault(unicodedata.normalize("NFKC", tag).casefold().rstrip("."), tag)
        if other != tag:
            raise UsageError(f"the tag '{tag}' is also spelt '{other}'", "Use one spelling.", case.where)


def require_known_names(thresholds: Thresholds | None, written: Any, suites: list[Suite]) -> None:
    """A rule for a misspelt tag or check would never apply."""
    if thresholds and thresholds.tags:
        tags = {tag for suite in suites for case, _ in suite.cases for tag in case.tags}
        for tag in thresholds.tags.keys() - tags:
            raise unknown("tag", tag, sorted(tags), place(written["tags"], tag, ""))
    if thresholds and thresholds.checks:
        names = {check.name for suite in suites for check in suite.all_checks}
        for name in thresholds.checks.keys() - names:
            raise unknown("check", name, sorted(names), place(written["checks"], name, ""))
        for name, rules in thresholds.checks.items():
            checks = (check for suite in suites for check in suite.all_checks)
            _require_known_parts(name, rules, written["checks"][name], checks)


def _require_known_parts(name: str, rules: CheckRules, written: Any, checks: Iterable[BoundCheck]) -> None:
    """`written` is the mapping of the rules for the check of this name."""
    needed = {"min_macro_f1": "classify", "classes": "classify", "fields": "fields"}
    if not (keys := [key for key in needed if getattr(rules, key) not in (None, {})]):
        return
    from llmreg.checks.classify import Classify
    from llmreg.checks.fields import Fields

    named = [bound.check for bound in checks if bound.name == name]
    for key in keys:
        if not all(isinstance(check, KINDS[needed[key]]) for check in named):
            cause = f"'{key}' is for a '{needed[key]}' check, which '{name}' is not"
            raise UsageError(cause, "Use min_pass_rate, or name another check.", place(written, key, ""))
    classifiers = [check for check in named if isinstance(check, Classify)]
    expected = {label_key(label): label for check in classifiers for label in check.expected}
    for label in rules.classes:
        if label_key(label) not in expected:
            error = unknown("class", label, sorted(expected.values()), place(written["classes"], label, ""))
            error.cause += f": no case of the check '{name}' expects it"
            raise error
    fields = {field for check in named if isinstance(check, Fields) for field in check.names}
    for field in rules.fields:
        if field_name(field) not in fields:
            raise unknown("field", field, sorted(fields), place(written["fields"], field, ""))


def require_known_fields_in_options(checks: Iterable[BoundCheck], where: str) -> None:
    """Not every case need have a field that has a tolerance, but some case must."""
    if "llmreg.checks.fields" not in sys.modules:  # then no check is of that kind, and it is slow to import
        return
    from llmreg.checks.fields import Fields

    extractors = [bound.check for bound in checks if isinstance(bound.check, Fields)]
    if not (named := {name for check in extractors for name in check.named_in_options}):
        return
    fields = {field for check in extractors for field in (*check.names, *check.ignore)}
    for name in sorted(named):
        if not any(is_within(field, [name]) or is_within(field_name(name), [field]) for field in fields):
            raise unknown("field", name, sorted(fields), where)
