"""Answers that were produced elsewhere and saved in a file."""

from collections import defaultdict
from typing import Any

from llmreg.core.case import Case
from llmreg.core.cells import names_in, structure_in
from llmreg.core.convert import plain
from llmreg.core.errors import SampleError, UsageError
from llmreg.core.text import as_text, digest, quoted
from llmreg.core.transcript import Transcript
from llmreg.core.types import Options
from llmreg.core.workspace import Workspace
from llmreg.formats.events import json_value
from llmreg.formats.reading import is_reply, refuse_unknown_reply
from llmreg.formats.turns import with_reasoning_apart
from llmreg.providers.endpoint import Reply
from llmreg.targets.answer_fields import CALL_LIST_KEYS, CONTENT_KEYS, READ_KEYS, is_from_model
from llmreg.targets.answers import amount, read_answer
from llmreg.targets.base import Target, Turn
from llmreg.targets.replies import with_reply
from llmreg.targets.tools import describe_tools, tool_definitions


class RecordedSpec(Options, kw_only=True):
    recorded: str
    columns: dict[str, str] = {}
    tools: list[dict[str, Any]] = []
    deterministic: bool = False
    allow_cut_off: bool = False
    depends_on: list[str] = []


class RecordedTarget(Target):
    Spec = RecordedSpec
    converses = False
    spec: RecordedSpec

    def __init__(self, name: str, spec: RecordedSpec, workspace: Workspace) -> None:
        super().__init__(name, spec, workspace)
        self.tools = tool_definitions(spec.tools)

    def describe(self) -> dict[str, str]:
        file = {f"file {self.spec.recorded}": self.workspace.fingerprint(self.spec.recorded)}
        return file | {"columns": as_text(self.spec.columns or None), "tools": describe_tools(self.spec.tools)}

    def prepare(self) -> None:
        self._rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for line, row in self.workspace.rows(self.spec.recorded, self.spec.columns):
            if row.get("id") in (None, "") or not row.keys() & {*CONTENT_KEYS, "error"}:
                cause = f"a recorded row needs 'id' and 'output' (or 'messages'), but has {', '.join(row)}"
                fix = "Rename the fields, or map them with 'columns: {id: NAME, output: NAME}'."
                raise UsageError(cause, fix, f"{self.workspace.folder / self.spec.recorded}:{line}")
            self._rows[as_text(row["id"]).strip()].append(row)

    def fixed_samples(self, case: Case) -> int:
        return len(self._rows.get(case.id, ())) or 1

    async def respond(self, turn: Turn) -> Transcript:
        if not (rows := self._rows.get(turn.case.id)):
            raise SampleError(f"{self.spec.recorded} has no row with the id '{turn.case.id}'. Add a row for this case")
        row = rows[turn.caller.meter.sample]
        reply = turn.caller.broker.without_keys(read_row(row))
        reply.latency = amount(row.get("latency"), "latency")
        # Two recordings that agree on one repeat by chance are still two draws, so hash all the case's rows.
        reply.draw = digest([rows, turn.caller.meter.sample])
        turn.caller.meter.add("target", reply, kept=True)
        return with_reply(turn.transcript, reply, whole=True)


def read_row(row: dict[str, Any]) -> Reply:
    """A row's other columns are the log's own. A recording may be of a bare model, so its thinking is set apart."""
    fields = {"output": None} | {key: row[key] for key in READ_KEYS & row.keys()}
    for key in ("messages", "retrieved", "usage"):
        if isinstance(row.get(key), str):
            fields[key] = _parse_cell(key, row[key])
    fields["messages"] = plain(fields.get("messages"))
    for key in row.keys() & CALL_LIST_KEYS:
        fields[key] = json_value(row[key]) if isinstance(row[key], str) else plain(row[key])
    if (output := row.get("output")) is not None:
        fields["output"] = _read_output(output)
    reply = read_answer(fields)
    reply.message = with_reasoning_apart(reply.message)
    if reply.history:
        reply.history = [with_reasoning_apart(each) if each.role == "assistant" else each for each in reply.history]
    return reply


def _read_output(output: Any) -> Any:
    if isinstance(output, str):  # a table's cell can hold a provider's reply only as JSON text
        parsed = json_value(output)
        return parsed if is_reply(parsed) else output
    refuse_unknown_reply(output)
    return plain(output) if is_from_model(output) else as_text(output)  # `1.10` stays as written


def _parse_cell(column: str, cell: str) -> Any:
    if not cell.strip():
        return None
    if (found := structure_in(cell)) is not None:
        return found
    if column == "retrieved" and not cell.lstrip().startswith("{"):
        return names_in(cell)
    raise SampleError(f"the '{column}' cell must hold JSON, but has {quoted(cell, 60)}")
