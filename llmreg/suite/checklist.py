"""A list of checks as written -> checks bound to one case."""

import inspect
import json
from typing import Any, Literal

import msgspec

from llmreg.checks import KINDS
from llmreg.checks.base import Check, Resources
from llmreg.checks.expression import Expr
from llmreg.checks.grading import CAP_CHECK, BoundCheck
from llmreg.checks.groups import Group
from llmreg.checks.patterns import pattern
from llmreg.core.case import Case
from llmreg.core.cells import is_blank, list_in, names_in
from llmreg.core.convert import Mapping, as_list, changed, convert, mistyped, names_file, place, struct_fields
from llmreg.core.errors import UsageError, unknown
from llmreg.core.templates import is_template, lone_variable, render, render_value
from llmreg.core.text import as_text, to_json
from llmreg.core.typeinfo import Form, type_info
from llmreg.core.types import Options
from llmreg.suite.columns import names_columns, object_from_columns

# `extract` follows these, so any check may have them beside it.
EXTRACT_OPTIONS = ("ignore_case", "exact")


class CommonOptions(Options, kw_only=True):
    """What any check may have beside its kind."""

    name: str | None = None
    strict: bool | None = None
    extract: str | None = None
    scope: Literal["last", "every", "any"] | None = None


class CheckEntry:
    """One check as written. It is validated once if it has no templates, and for each case if it has."""

    def __init__(self, written: Any, resources: Resources, where: str, turn: int | None = None) -> None:
        self.where = where
        self._resources = resources
        self._turn = turn
        if isinstance(written, str) and written in KINDS:
            written = {written: True}
        if not isinstance(written, dict):
            raise mistyped("a check", "a mapping such as {contains: refund}", written, where)
        self.kind = _kind_of(written, where)
        self._type = KINDS[self.kind]
        self._syntax = self._type.syntax
        self._waits = inspect.iscoroutinefunction(self._type.grade)
        common = changed(written, {}, without=written.keys() - struct_fields(CommonOptions))
        self._common = convert(common, CommonOptions, where)
        self.name = self._common.name
        self._extract_options: dict[str, bool] = {}
        try:
            self.options = self._gather(written[self.kind], changed(written, {}, without={*common, self.kind}))
            self._members = self._read_members() if issubclass(self._type, Group) else []
            self._templates = self._templated_options()
            # An option that is named like a check, as `equals` in `json_path` is, says what is expected.
            self._expectation_keys = {self._syntax.main, *self._syntax.from_case, *KINDS} & self._templates.keys()
            self._fixed = None if self._varies_by_case() else self._build(self.options, self._common.extract)
        except UsageError as error:
            raise error.at(where) from None
        self._expression_reads: frozenset[str] = frozenset()  # the case's variables, but for those that all cases have
        if self._fixed and isinstance(self._fixed.check, Expr):
            self._expression_reads = self._fixed.needs.variables - {"id", "input"}

    def _templated_options(self) -> dict[str, Any]:
        """Those that each case fills in."""
        templates = {key: value for key, value in self.options.items() if is_template(value)}
        main = self._syntax.main or ""
        if self._syntax.takes_columns and names_columns(self.options.get(main)):
            templates[main] = self.options[main]
        return templates

    def _varies_by_case(self) -> bool:
        has_templates = self._templates or is_template(self._common.extract)
        return bool(has_templates or self._members or self._syntax.case_defaults(self.options))

    @property
    def written_name(self) -> str:
        return self.name or self.kind

    @property
    def is_fixed(self) -> bool:
        """Whether it is the same for every case."""
        return self._fixed is not None and not self._syntax.main_names_variable

    def is_tailored_to(self, fields: dict[str, Any], is_own: bool) -> bool:
        """Of a check that applies: whether it takes anything from this case, and so is more than a general rule."""
        if self._members:
            return any(member.is_tailored_to(fields, is_own) for member in self._members if member.bind(fields))
        if self._expression_reads:
            return not self.meets_a_blank(fields)
        defaults = self._syntax.case_defaults(self.options).values()
        return is_own or bool(self._expectation_keys) or any(not is_blank(fields.get(name, "")) for name in defaults)

    def meets_a_blank(self, fields: dict[str, Any]) -> bool:
        """Of a check that applies: whether the case leaves blank some of what it would compare the answer with."""
        if self._members:
            return any(not member.bind(fields) or member.meets_a_blank(fields) for member in self._members)
        return bool(self._expression_reads) and all(is_blank(fields.get(name)) for name in self._expression_reads)

    def _read_members(self) -> list["CheckEntry"]:
        if not (members := read_checks(self.options.pop("checks", None), self._resources, self.where)):
            raise UsageError(f"'{self.kind}' has no checks", "List them under it, each with its own '-'.")
        return members

    def _gather(self, value: Any, options: Mapping) -> Mapping:
        """`options` stand beside the kind's key. `value` stands after it, and may be a mapping of more options."""
        kind = self._type
        if isinstance(value, dict) and not kind.syntax.main_is_mapping and not names_file(value):
            options.update(value)
            options.lines = options.lines | getattr(value, "lines", {})
        elif option := kind.syntax.option_for(value):
            options[option] = value
        elif value is not None and not convert(value, bool, self.where, self.kind):
            raise UsageError(f"'{self.kind}: false' checks nothing", "Remove the check.")
        for key in EXTRACT_OPTIONS:
            if self._common.extract and key in options and key not in struct_fields(kind):
                self._extract_options[key] = convert(options.pop(key), bool, self.where, key)
        for key in options:
            if key not in struct_fields(kind):
                raise unknown(
                    "key", key, [*struct_fields(kind), *struct_fields(CommonOptions)], place(options, key, "")
                )
            if key in (*kind.syntax.text_files, *kind.syntax.yaml_files):
                options[key] = self._resources.workspace.include(options[key], structured=key in kind.syntax.yaml_files)
        return options

    def bind(self, fields: dict[str, Any]) -> BoundCheck | None:
        """None where the check's value is a variable that this case leaves blank."""
        variable = self.options.get("value") if self._syntax.main_names_variable else None
        if variable is not None and as_text(variable) not in fields:
            raise unknown("variable", variable, fields)
        bound = self._fixed or self._build_for(fields)
        return bound and _with_variables_in_definition(bound, fields)

    def _build_for(self, fields: dict[str, Any]) -> BoundCheck | None:
        options = self.options | render_value(self._templates, fields)
        # Each step completes `options`, and says whether anything is left to check.
        for step in (self._drop_blanks, self._take_columns, self._take_case_defaults, self._bind_members):
            if not step(options, fields):
                return None
        extract = self._common.extract
        return self._build(options, render(extract, fields) if extract else None)

    def _drop_blanks(self, options: dict[str, Any], fields: dict[str, Any]) -> bool:
        """An option that the case leaves blank takes its default. False if it is the one that says what is expected."""
        for key, template in self._templates.items():
            if type_info(struct_fields(self._type)[key].type).form is Form.LIST:
                options[key] = self._listed(template, options[key])
                is_left_blank = options[key] in ("", [])
            else:
                is_left_blank = is_blank(options[key]) and isinstance(template, str) and bool(lone_variable(template))
            if is_left_blank:
                if key in self._expectation_keys:
                    return False
                del options[key]
        return True

    def _take_case_defaults(self, options: dict[str, Any], fields: dict[str, Any]) -> bool:
        """False if the case has a field that the check needs, and leaves it blank."""
        for key, field in self._syntax.case_defaults(options).items():
            if not is_blank(fields.get(field, "")):
                options[key] = fields[field]
            elif key in self._syntax.required_from_case:
                if field in fields:
                    return False
                raise UsageError(f"the check '{self.kind}' needs the case's '{field}'", f"Add '{field}' to the case.")
        return True

    def _bind_members(self, options: dict[str, Any], fields: dict[str, Any]) -> bool:
        """A group's member that this case skips takes its weight with it. False if it skips every one."""
        if not self._members:
            return True
        members = [bound for _, bound in bind_and_name(self._members, fields)]
        weights = options.get("weights")
        if isinstance(weights, list) and len(weights) == len(members):
            options["weights"] = [weight for weight, bound in zip(weights, members, strict=True) if bound]
        options["checks"] = [bound for bound in members if bound]
        return bool(options["checks"])

    def _take_columns(self, options: dict[str, Any], fields: dict[str, Any]) -> bool:
        """Fill in an object that is made of the case's columns. False if every one of them is blank."""
        if not self._syntax.takes_columns:
            return True
        main = self._syntax.main or ""
        written = self._templates.get(main)
        if not (isinstance(written, dict) or names_columns(written)):
            return True
        options[main], blank = object_from_columns(written, fields)
        options["ignore"] = [*as_list(options.get("ignore")), *blank]
        return bool(options[main])

    def _listed(self, template: Any, rendered: Any) -> Any:
        """The value of an option that takes a list, where a cell or a template gave that list as text."""
        if isinstance(template, list):
            parts = (self._listed(*pair) for pair in zip(template, rendered, strict=True))
            return [item for part in parts for item in as_list(part)]
        if not (isinstance(rendered, str) and is_template(template)):
            return rendered if isinstance(rendered, list) else [rendered]
        if is_blank(rendered):
            return ""
        items = _texts_in(rendered, prefer_text=self.kind == "contains")
        if lone_variable(template) or items == [rendered]:
            return items
        return [text for item in items if (text := as_text(item).strip())]  # `split` leaves spaces and blanks

    def _build(self, options: dict[str, Any], extract: str | None) -> BoundCheck:
        check = self._converted(options)
        if extract:
            pattern(extract)  # refuses a bad regex
        members = check.members if isinstance(check, Group) else []
        strict = self._common.strict
        if strict is None:
            strict = check.strict_by_default or any(each.strict for each in members)
        name = check.default_name or self.kind
        if self._turn is not None:
            name += f" (turn {self._turn + 1})"
        switched_on = {key: True for key in EXTRACT_OPTIONS if getattr(check, key, self._extract_options.get(key))}
        bound = BoundCheck(
            name=self.name or name,
            check=check,
            definition="",
            needs=check.needs(self._resources),
            waits=self._waits or any(each.waits for each in members),
            scope=self._common.scope or check.default_scope,
            strict=strict,
            extract=extract,
            turn=self._turn,
            extract_options=switched_on,
        )
        bound.definition = self._definition(bound)
        return bound

    def _converted(self, options: dict[str, Any]) -> Check:
        main = self._syntax.main
        if main and main in options and options[main] is None:
            raise mistyped(self.kind, "given a value", None, self.where)
        try:
            return convert(options, self._type, self.where, self.kind)
        except UsageError as error:
            error.cause = error.cause.replace("'value'", f"'{self.kind}'", 1)
            raise

    def _definition(self, bound: BoundCheck) -> str:
        """All that decides its grade, without the defaults. Baselines store this text, and compare it byte for byte."""
        check = bound.check
        if isinstance(check, Group):
            check = msgspec.structs.replace(check, checks=[json.loads(each.definition) for each in check.members])
        options = msgspec.to_builtins(check, order="sorted")
        main = self._syntax.main
        described = {self.kind: options[main] if options.keys() == {main} else options}
        if bound.extract:
            described |= {"extract": bound.extract, **self._extract_options}
        if bound.scope != check.default_scope:
            described["scope"] = bound.scope
        if bound.turn is not None:
            described["turn"] = bound.turn + 1
        if bound.strict != check.strict_by_default:
            described["strict"] = bound.strict
        return to_json({**described, **bound.needs.facts})


def _with_variables_in_definition(bound: BoundCheck, fields: dict[str, Any]) -> BoundCheck:
    """The case's variables that an expression or a function reads are a part of what it expects."""
    if not (bound.needs.variables and (names := sorted(bound.needs.variables & fields.keys()))):
        return bound
    variables = to_json({name: fields[name] for name in names})
    unclosed = bound.definition.removesuffix("}")
    return msgspec.structs.replace(bound, definition=f'{unclosed},"variables":{variables}}}')


def _texts_in(cell: str, prefer_text: bool) -> list[Any]:
    """The items of a list in a cell, or else the cell as one item.

    `[a, b]` and `[]` could be either. `prefer_text` is for a check that is the stricter for taking them as text.
    """
    items = list_in(cell)
    if items is None:
        is_bare_list = cell.startswith("[") and cell.endswith("]") and "," in cell and cell.count("]") == 1
        return names_in(cell, ",") if is_bare_list and not prefer_text else [cell]
    is_citation = len(items) == 1 and isinstance(items[0], int)
    if is_citation or any(isinstance(item, dict | list | None) for item in items) or (prefer_text and not items):
        return [cell]
    return items


def _kind_of(written: dict[str, Any], where: str) -> str:
    kinds = [key for key in written if key in KINDS]
    # Some words are both a kind and another kind's option, as in {json_path: $.a, equals: 1}.
    kinds = [kind for kind in kinds if not any(kind in struct_fields(KINDS[other]) for other in kinds if other != kind)]
    if len(kinds) > 1:
        raise UsageError(
            f"one check has both '{kinds[0]}' and '{kinds[1]}'", "Start each check with its own '-'.", where
        )
    if not kinds:
        name = next((key for key in written if key not in struct_fields(CommonOptions)), None)
        if name is None:
            raise UsageError("the check has no kind", "Add one, such as 'contains'. 'llmreg checks' lists them.", where)
        error = unknown("check", name, KINDS, place(written, name, where))
        error.fix += " 'llmreg checks' lists them all, with examples."
        raise error
    return kinds[0]


def read_checks(written: Any, resources: Resources, where: str, turn: int | None = None) -> list[CheckEntry]:
    if written is None:
        return []
    items = written if isinstance(written, list) else [written]
    return [CheckEntry(item, resources, place(written, index, where), turn) for index, item in enumerate(items)]


def bind_checks(entries: list[CheckEntry], fields: dict[str, Any]) -> list[BoundCheck]:
    return [bound for _, bound in bind_and_name(entries, fields) if bound]


def bind_to_case(shared: list[CheckEntry], own: list[CheckEntry], case: Case) -> list[BoundCheck]:
    """The checks that apply. Those that a blank value skips are noted in the case."""
    entries = shared + own
    fields = case.variables
    named = bind_and_name(entries, fields)
    checks = [bound for _, bound in named if bound]
    for name in case.caught_by:
        if name not in (known := [check.name for check in checks]):
            raise unknown("check in 'caught_by'", name, known)
    if len(checks) < len(entries) or any(entry.meets_a_blank(fields) for entry in entries):
        case.skipped_checks = tuple(name for name, bound in named if not bound)
        applied = (entry for entry, (_, bound) in zip(entries, named, strict=True) if bound)
        says_what_is_good = case.caught_by or any(each.is_tailored_to(fields, each in own) for each in applied)
        case.lacks_expectation = bool(checks) and not says_what_is_good
    return checks


def bind_and_name(entries: list[CheckEntry], fields: dict[str, Any]) -> list[tuple[str, BoundCheck | None]]:
    """A check with no name is named for its kind: `contains`, then `contains 2`."""
    named = []
    names = {CAP_CHECK}
    for entry in entries:
        try:
            bound = entry.bind(fields)
        except UsageError as error:
            raise error.at(entry.where) from None
        # A skipped check keeps its name, so that the others are named alike in every case.
        name = stem = bound.name if bound else entry.written_name
        if entry.name and name in names:
            raise UsageError(f"the check name '{name}' is taken", "Give each check its own name.", entry.where)
        number = 1
        while name in names:
            number += 1
            name = f"{stem} {number}"
        names.add(name)
        if bound and name != stem:
            bound = msgspec.structs.replace(bound, name=name)
        named.append((name, bound))
    return named
