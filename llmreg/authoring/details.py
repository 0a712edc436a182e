"""What a person says about the cases that `llmreg add` saves."""

from typing import Any

from msgspec import Struct

from llmreg.authoring.incidents import said_in
from llmreg.core.convert import plain
from llmreg.core.errors import UsageError
from llmreg.core.text import well_formed
from llmreg.suite.project import Suite
from llmreg.suite.yamlfile import parse_yaml


class CaseDetails(Struct, kw_only=True):
    id: str | None
    context: str | None
    expected: str | None
    note: str | None
    avoid: str | None
    variables: list[str]  # each as NAME=VALUE
    tags: list[str]
    critical: bool
    caught_by: list[str]
    checks: list[str]  # each as YAML

    def applied_to(self, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """A case for each row, as it is written in a suite file."""
        self._validate(said_in(rows[0]))
        given = {
            "id": self.id,
            "context": self.context,
            "expected": self.expected,
            "note": self.note,
            "avoid": self.avoid,
            "vars": dict(each.split("=", 1) for each in self.variables),
            "tags": self.tags,
            "critical": self.critical,
            "caught_by": self.caught_by,
            "checks": [plain(parse_yaml(each, "--check"), numbers=False) for each in self.checks],
        }
        return [row | {key: value for key, value in given.items() if value} for row in rows]

    def _validate(self, first_input: str) -> None:
        if not first_input:
            raise UsageError("the case has no input", "Give it with --input, or on standard input.")
        typed = (first_input, self.expected, self.context, self.note, self.avoid, *self.variables, *self.checks)
        if any(text and well_formed(text) != text for text in typed):
            raise UsageError("the text is not UTF-8", "Convert it first, for example with iconv.")
        if any("=" not in each for each in self.variables):
            raise UsageError("--var needs NAME=VALUE")

    def advice(self, suite: Suite, added: list[str]) -> str | None:
        """What to do if nothing checks that the added cases get a good answer. `suite` already holds them."""
        if any(case.id in added and not checks for case, checks in suite.cases):
            return "With no check it gates nothing yet. Add one to it, or give --check next time."
        if self.checks or self.caught_by or (self.expected and _reads_expected(suite)):
            return None
        return "Only the suite's general checks apply. Add one that says what a good answer is, such as 'contains'."


def _reads_expected(suite: Suite) -> bool:
    if suite.resources.judges:
        return True
    return any(entry.kind == "similar" or "expected" in str(entry.options) for entry in suite.shared_checks)
