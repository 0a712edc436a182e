"""Cases, from the suite file or from data files."""

import os
import sys
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec

from llmreg.checks.base import Resources
from llmreg.core.case import Case, Persona
from llmreg.core.cells import names_in, structure_in, tick_word
from llmreg.core.convert import (
    AtLeastOne,
    Unparsed,
    as_list,
    convert,
    mistyped,
    names_file,
    place,
    plain,
    struct_fields,
)
from llmreg.core.errors import UsageError, unknown
from llmreg.core.text import Written, as_text, digest
from llmreg.core.types import Options
from llmreg.suite.checklist import CheckEntry, read_checks
from llmreg.suite.folder import SuiteFolder
from llmreg.suite.inputs import AttachmentReader, read_chat
from llmreg.suite.reserved import key_meant_by, near_miss, require_variable
from llmreg.suite.rows import SUFFIXES, TABLES, YAML, read_rows
from llmreg.suite.spec import SuiteSpec, TurnSpec
from llmreg.suite.yamlfile import parse_yaml
from llmreg.targets.mocks import Mocks


class CaseSpec(Options, kw_only=True):
    """The keys of a case. In a data file, any other column is a variable."""

    id: str | None = None
    input: Any = None
    expected: Any = None
    note: str | None = None
    avoid: str | None = None
    context: Any = None
    relevant: Any = None
    files: list[str] = []
    vars: dict[str, Any] = {}
    tags: list[str] = []
    critical: bool = False
    caught_by: list[str] = []
    checks: Unparsed = None
    turns: Unparsed = None
    persona: Unparsed = None
    goal: str | None = None
    max_turns: AtLeastOne | None = None
    mocks: Unparsed = None


CASE_KEYS = tuple(CaseSpec.__struct_fields__)
# The keys that are no variables, in the order in which they are applied after the id.
_SETTINGS = ("files", "vars", "tags", "critical", "caught_by", "mocks", "checks", "turns", "persona", "max_turns")
_STRUCTURED = ("vars", "turns", "mocks")  # a cell holds these as YAML or JSON text
_TEXT_FIELDS = frozenset({"input", "expected", "note", "avoid"})
# Besides yes and no. A drawn cross such as ✗ means either, so it is refused.
_TICKS = dict.fromkeys(("x", "[x]", "☒", "○", "critical"), True) | dict.fromkeys(("", "-", "–", "—", "[ ]", "☐"), False)
# In a folder of cases, files of the first kinds are passed over. Those of the second are refused: they may hold cases.
_BESIDE_CASES = (".md", ".rst", ".py", ".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf")
_UNREAD_DATA = (".xlsb", ".xltx", ".fods", ".numbers", ".gsheet", ".parquet", ".arrow", ".json5", ".jsonc", ".gz")
Loaded = tuple[Case, list[CheckEntry]]


class CaseReader:
    def __init__(self, spec: SuiteSpec, folder: SuiteFolder, resources: Resources, where: str) -> None:
        self._spec = spec
        self._folder = folder
        self._resources = resources
        self._where = where
        self._mocks = self._read_mocks(spec.mocks, where)
        self._personas = self._read_personas()
        self._attachments = AttachmentReader(folder)
        self._checks_by_cell: dict[str, list[CheckEntry]] = {}
        self.notes: list[str] = []  # what was left out, once `read` has run

    def read(self) -> Iterator[Loaded]:
        seen: dict[str, Case] = {}
        for file, line, row, from_yaml in self._rows():
            try:
                loaded = self._case(row, file, line, from_yaml)
            except UsageError as error:
                if sheet := getattr(row, "sheet", ""):
                    error.cause += f" (sheet '{sheet}')"
                raise error.at(f"{file}:{line}") from None
            for case, checks in self._with_personas(*loaded):
                if (first := seen.setdefault(case.id, case)) is not case:
                    cause = f"duplicate id '{case.id}'" if row.get("id") else "this case has the same input as another"
                    raise UsageError(cause, f"The first is at {first.where}. Give each case its own id.", case.where)
                yield case, checks
        if not seen:
            raise UsageError("the suite has no cases", "Add some under 'cases:'.", self._where)

    def _rows(self) -> Iterator[tuple[str, int, dict[str, Any], bool]]:
        listed = self._spec.cases
        for index, item in enumerate(as_list(listed)):
            where = place(listed, index, self._where)
            if isinstance(item, dict) and not names_file(item):
                file, _, line = where.rpartition(":")
                yield file, int(line), item, True
                continue
            try:
                name = convert(item["file"] if isinstance(item, dict) else item, str, where, "cases")
                paths = self._folder.files(name)
            except UsageError as error:
                raise error.at(where) from None
            for path in paths:
                if path == self._folder.folder / name or self._holds_cases(path):
                    yield from self._rows_of(path)

    def _holds_cases(self, path: Path) -> bool:
        """For a file that a folder or a glob brought in. One that llmreg cannot read is refused when it is opened."""
        suffix = path.suffix.lower()
        if path.name.startswith("~$") or suffix in _BESIDE_CASES:  # the first is Excel's lock on an open workbook
            return False
        if suffix in _UNREAD_DATA or (suffix in SUFFIXES and suffix != ".txt"):
            return True
        self.notes.append(f"{os.path.normpath(path)} was not read. If it holds cases, name it under 'cases'.")
        return False

    def _rows_of(self, path: Path) -> Iterator[tuple[str, int, dict[str, Any], bool]]:
        file = os.path.normpath(path)
        from_yaml = path.suffix.lower() in YAML
        rows = read_rows(path, CASE_KEYS, self._spec.columns, self.notes)
        if not rows:
            self.notes.append(f"{file} holds no cases.")
        for number, row in rows:
            yield file, number, row, from_yaml

    def _case(self, row: dict[str, Any], file: str, line: int, from_yaml: bool) -> Loaded:
        case = Case("", self._fields(row, from_yaml), file=file, line=line, mocks=self._mocks or None)
        case.chat = read_chat(case.fields.get("input"), from_cell=file.lower().endswith(TABLES))
        checks: list[CheckEntry] = []
        for key in _SETTINGS:
            if (value := row.get(key)) in (None, ""):
                continue
            where = place(row, key, case.where)
            is_cell = isinstance(value, str) and not from_yaml
            if key == "checks":
                checks += self._cell_checks(value, case) if is_cell else read_checks(value, self._resources, where)
                continue
            if is_cell and (value := _cell_value(key, value, case)) is None:
                continue
            if key == "turns":
                checks += self._read_turns(case, value, where)
            else:
                self._apply_setting(case, key, value, where, from_yaml)
        if isinstance(row.get("id"), dict | list):
            raise mistyped("id", "text", row["id"], place(row, "id", ""))
        case.id = as_text(row.get("id")).strip() or _identity(case)
        return case, checks

    def _fields(self, row: dict[str, Any], from_yaml: bool) -> dict[str, Any]:
        """What templates may name: the row without its id and its settings."""
        fields = {}
        for key, value in row.items():
            if key == "id" or key in _SETTINGS:
                continue
            if key not in CASE_KEYS and key not in self._spec.columns:
                _require_own_variable(key, row, from_yaml)
            fields[sys.intern(key)] = _variable(value, from_yaml or key in _TEXT_FIELDS)
        return fields

    def _cell_checks(self, cell: str, case: Case) -> list[CheckEntry]:
        """Many rows may have the same cell, which is then read once."""
        if cell not in self._checks_by_cell:
            # Checks are always YAML, in whose single quotes a regex keeps its backslashes.
            written = parse_yaml(cell, case.file, case.line)
            self._checks_by_cell[cell] = read_checks(written, self._resources, case.where)
        return self._checks_by_cell[cell]

    def _apply_setting(self, case: Case, key: str, value: Any, where: str, from_yaml: bool) -> None:
        match key:
            case "vars":
                _add_variables(case, convert(value, dict[str, Unparsed], where, key), where, from_yaml)
            case "files":
                case.attachments = self._attachments.read(value, where)
                case.fields[key] = [attachment.name for attachment in case.attachments]
            case "tags" if isinstance(value, str):
                case.tags = _tags_in(value)
            case "tags":
                case.tags = _tags(convert(value, list[str], where, key))
            case "critical":
                case.critical = _is_ticked(value, where)
            case "caught_by" if isinstance(value, str) and not from_yaml:
                case.caught_by = tuple(names_in(value))
            case "caught_by":
                case.caught_by = tuple(convert(as_list(value), list[str], where, key))
            case "mocks":
                case.mocks = (self._mocks | self._read_mocks(value, where)) or None
            case "persona":
                case.persona = _persona(value, where)
            case "max_turns":
                case.fields[key] = convert(value, AtLeastOne, where, key)

    def _read_turns(self, case: Case, turns: Any, where: str) -> list[CheckEntry]:
        if not isinstance(turns, list) or not turns:
            raise mistyped("turns", "a list of the user's messages", turns, where)
        said = [*_opening(case)]
        checks = []
        for index, written in enumerate(turns):
            at = place(turns, index, where)
            turn = convert(written if isinstance(written, dict) else {"user": written}, TurnSpec, at, "a turn")
            checks += read_checks(turn.checks, self._resources, at, turn=len(said))
            said.append(turn.user)
        case.turns = tuple(said)
        return checks

    def _read_mocks(self, written: Any, where: str) -> Mocks:
        if written is None:
            return {}
        return convert(self._folder.include(written, structured=True), Mocks, where, "mocks")

    def _read_personas(self) -> list[Persona]:
        listed = self._spec.personas
        if listed is None:
            return []
        if isinstance(listed, list):
            rows = [(place(listed, index, self._where), item) for index, item in enumerate(listed)]
        else:
            name = listed["file"] if isinstance(listed, dict) and "file" in listed else listed
            path = self._folder.path(convert(name, str, self._where, "personas"))
            found = read_rows(path, struct_fields(Persona))
            rows = [(f"{path}:{line}", {k: v for k, v in row.items() if v != ""}) for line, row in found]
        personas = [_persona(item, where) for where, item in rows]
        if not personas or len({persona.name for persona in personas} - {""}) < len(personas):
            raise UsageError("'personas' needs at least one persona, each with its own 'name'", where=self._where)
        return personas

    def _with_personas(self, case: Case, checks: list[CheckEntry]) -> Iterator[Loaded]:
        """A case with no script or persona of its own is played by each of the suite's personas."""
        if case.persona:
            yield self._played_by(case, case.persona, case.id), checks
        elif self._personas and not case.turns:
            for persona in self._personas:
                yield self._played_by(case, persona, f"{case.id}/{persona.name}"), checks
        else:
            yield case, checks

    def _played_by(self, case: Case, persona: Persona, case_id: str) -> Case:
        goal = as_text(case.fields.get("goal")) or persona.goal
        if not goal:
            raise UsageError("a simulated user needs a 'goal'", "Add one to the case or the persona.", case.where)
        limit = case.fields.get("max_turns") or persona.max_turns or self._spec.max_turns
        persona = msgspec.structs.replace(persona, goal=goal, max_turns=limit)
        opening = case.turns or _opening(case)
        return msgspec.structs.replace(case, id=case_id, persona=persona, turns=opening)


def _opening(case: Case) -> tuple[str, ...]:
    """The first message of a conversation, if the case's `input` gives one."""
    if case.chat:
        return (case.chat[-1].content,)
    return (as_text(case.fields["input"]),) if case.fields.get("input") else ()


def _require_own_variable(key: str, row: dict[str, Any], from_yaml: bool) -> None:
    """For a key that a case does not have. A data file's column may be one, unless it looks like a misspelt key."""
    if from_yaml:
        error = unknown("key", key, CASE_KEYS, place(row, key, ""))
        error.fix += " Your own variables go under 'vars:'."
        raise error
    meant = key_meant_by(key)
    if meant and meant not in row:
        raise near_miss(key, meant)


def _cell_value(key: str, cell: str, case: Case) -> Any:
    if key not in _STRUCTURED:
        return cell
    found = structure_in(cell)
    return parse_yaml(cell, case.file, case.line) if found is None else found


def _is_ticked(value: Any, where: str) -> bool:
    mark = tick_word(as_text(value))
    return _TICKS[mark] if mark in _TICKS else convert(value, bool, where, "critical")


def _add_variables(case: Case, variables: dict[str, Any], where: str, from_yaml: bool) -> None:
    for name, value in variables.items():
        require_variable(name, where)
        if name in case.fields:
            raise UsageError(f"'{name}' is both a field and one of 'vars'", "Keep one.", where)
        case.fields[name] = _variable(value, from_yaml)


def _tags(names: list[str]) -> tuple[str, ...]:
    return tuple(sorted({name.strip() for name in names} - {""}))


@lru_cache(1024)
def _tags_in(cell: str) -> tuple[str, ...]:
    return _tags([as_text(name).strip("\"'") for name in names_in(cell, ",;|\n")])


def _persona(written: Any, where: str) -> Persona:
    return convert(written if isinstance(written, dict) else {"description": written}, Persona, where, "persona")


def _variable(value: Any, numbers_as_text: bool) -> Any:
    if type(value) is str:
        return value
    if isinstance(value, dict | list):
        return plain(value, numbers=False)
    keeps_type = isinstance(value, bool) or (isinstance(value, int | float | Written) and not numbers_as_text)
    return value if keeps_type else as_text(value)


def _identity(case: Case) -> str:
    """Blank fields are left out, so that adding a column renames no case."""
    inputs = sorted((name, as_text(value).replace("\r\n", "\n")) for name, value in case.inputs.items() if value != "")
    if not (inputs or case.is_conversation):
        raise UsageError("the case has no input", "Add an 'input'.")
    return digest([inputs, case.turns, case.persona and case.persona.description], 6)
