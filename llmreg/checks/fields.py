"""A JSON answer against an expected object, field by field.

A field's name is its keys joined by dots. Lists add nothing to it, so `items.price` is the price of every item.
"""

import json
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

from llmreg.checks.base import PASS, Grade, Syntax, fail
from llmreg.checks.field_values import Manner, mismatch
from llmreg.checks.part_names import INVENTED, WHOLE, field_names, is_within, name_under
from llmreg.checks.reading_numbers import has_decimal_comma
from llmreg.checks.structure import Json
from llmreg.core.cells import structure_in
from llmreg.core.convert import Amount, Unparsed, plain
from llmreg.core.errors import UsageError
from llmreg.core.jsondata import compiled_path, query, written
from llmreg.core.text import as_text, excerpt, well_formed

_MOST_IN_A_REASON = 8


class _Fault(NamedTuple):
    fields: tuple[str, ...]  # those that it counts against
    place: str  # with each list's index
    text: str


def _shown(value: Any) -> str:
    return excerpt(well_formed(json.dumps(value, ensure_ascii=False)), 80)


class Fields(Json, kw_only=True):
    """The answer is JSON with these fields, or those of these columns. Each field has a rate of its own."""

    example = "{fields: {total: 12.5, due: '2024-03-01'}, tolerance: {total: 0.01}}"
    syntax = Syntax(main="expected_json", main_is_mapping=True, takes_columns=True)
    expected_json: Unparsed
    path: str | None = None
    tolerance: Amount | dict[str, Amount] = 0
    unordered: bool | list[str] = False
    ignore: list[str] = []
    as_text: list[str] = []
    allow_extra: bool = False
    ignore_case: bool = False
    locale: str | None = None

    def __post_init__(self) -> None:
        given = self.expected_json
        self.expected_json = plain(structure_in(given) if isinstance(given, str) else given)
        if not isinstance(self.expected_json, dict | list):
            fix = 'Give it an object such as {"total": 12.5}, or a list of columns.'
            raise UsageError(f"'fields' needs a JSON object, but has '{excerpt(as_text(given), 60)}'", fix)
        if not self.names or (self.allow_extra and self.expected_json == {}):
            raise UsageError("'fields' has no field to compare, so it would test nothing", "Give it one, or remove it.")
        has_decimal_comma(self.locale)
        if self.path:
            compiled_path(self.path)

    @property
    def names(self) -> tuple[str, ...]:
        return field_names(self.expected_json, self.ignore)

    @property
    def named_in_options(self) -> list[str]:
        by_field = (option for option in (self.tolerance, self.unordered) if isinstance(option, dict | list))
        return [*self.as_text, *(name for option in by_field for name in option)]

    def grade_value(self, value: Any) -> Grade:
        if self.path:
            if len(found := query(self.path, value)) != 1:
                return fail(f"expected one value at {self.path}, found {len(found)} in {excerpt(written(value))}")
            value = found[0]
        if not (faults := list(self._faults(self.expected_json, value, WHOLE, WHOLE))):
            return PASS
        names = self.names
        wrong = {field if field in names else INVENTED for fault in faults for field in fault.fields}
        reason = "; ".join(f"{fault.place} {fault.text}" for fault in faults[:_MOST_IN_A_REASON])
        if len(faults) > _MOST_IN_A_REASON:
            reason += f"; and {len(faults) - _MOST_IN_A_REASON:,} more"
        return Grade("fail", reason, 1 - len(wrong) / len({*names, *wrong}), value=tuple(sorted(wrong)))

    def _faults(self, expected: Any, found: Any, name: str, place: str) -> Iterator[_Fault]:
        if self.ignore and is_within(name, self.ignore):
            return
        if isinstance(expected, dict) and isinstance(found, dict):
            yield from self._in_object(expected, found, name, place)
        elif isinstance(expected, list) and isinstance(found, list):
            yield from self._in_list(expected, found, name, place)
        elif type(expected) is type(found) and expected == found:
            return
        elif (remark := mismatch(expected, found, self._manner(name))) is not None:
            text = f"is {_shown(found)}, expected {_shown(expected)}" + (f" ({remark})" if remark else "")
            yield _Fault(field_names(expected, self.ignore, name) or (name,), place, text)

    def _missing(self, expected: Any, name: str, place: str) -> Iterator[_Fault]:
        if fields := field_names(expected, self.ignore, name):
            yield _Fault(fields, place, f"is missing, expected {_shown(expected)}")

    def _invented(self, found: Any, name: str, place: str, container: Any, container_name: str) -> Iterator[_Fault]:
        if fields := field_names(found, self.ignore, name):
            # An empty list or object is a field itself, which anything in it spoils.
            yield _Fault(fields if container else (*fields, container_name), place, f"is invented: {_shown(found)}")

    def _in_object(self, expected: dict[str, Any], found: dict[str, Any], name: str, place: str) -> Iterator[_Fault]:
        for key, item in expected.items():
            if key in found:
                yield from self._faults(item, found[key], name_under(name, key), name_under(place, key))
            else:
                yield from self._missing(item, name_under(name, key), name_under(place, key))
        for key, item in found.items():
            if key not in expected and not self.allow_extra:
                yield from self._invented(item, name_under(name, key), name_under(place, key), expected, name)

    def _in_list(self, expected: list[Any], found: list[Any], name: str, place: str) -> Iterator[_Fault]:
        @cache
        def faults(wanted: int, given: int) -> list[_Fault]:
            return list(self._faults(expected[wanted], found[given], name, f"{place}[{given}]"))

        if is_within(name, self.unordered) if isinstance(self.unordered, list) else self.unordered:
            partners = _best_partners(expected, found, lambda wanted, given: len(faults(wanted, given)))
        else:
            partners = {index: index for index in range(min(len(expected), len(found)))}
        for index, item in enumerate(expected):
            if index in partners:
                yield from faults(index, partners[index])
            else:
                yield from self._missing(item, name, f"an item of {place}")
        for index in sorted(set(range(len(found))) - set(partners.values())):
            yield from self._invented(found[index], name, f"{place}[{index}]", expected, name)

    def _manner(self, name: str) -> Manner:
        tolerance = self.tolerance
        if isinstance(tolerance, dict):
            innermost = max((each for each in tolerance if is_within(name, [each])), key=len, default="")
            tolerance = tolerance.get(innermost, 0)
        return Manner(tolerance, is_within(name, self.as_text), self.ignore_case, self.locale)


def _best_partners(expected: list[Any], found: list[Any], faults: Callable[[int, int], int]) -> dict[int, int]:
    """For each expected item, the index of a found one: as many flawless pairs as there can be, then the nearest."""
    owners: dict[int, int] = {}
    candidates = range(len(found))

    def place(item: int, tried: set[int]) -> bool:
        # Within a tolerance one item may fit several, so an earlier pair may have to make way.
        for candidate in sorted(candidates, key=lambda each: (each in owners, found[each] != expected[item])):
            if candidate not in tried and not faults(item, candidate):
                tried.add(candidate)
                if candidate not in owners or place(owners[candidate], tried):
                    owners[candidate] = item
                    return True
        return False

    unplaced = [item for item in range(len(expected)) if not place(item, set())]
    partners = {item: candidate for candidate, item in owners.items()}
    rest = ((faults(item, each), item, each) for item in unplaced for each in candidates if each not in owners)
    for _, item, candidate in sorted(rest):
        if item not in partners and candidate not in owners:
            partners[item], owners[candidate] = candidate, item
    return partners
