"""Answers that were produced elsewhere and saved in a file."""

from collections import defaultdict
from typing import Any

from llmreg.core.convert import plain
from llmreg.core.errors import SampleError, UsageError
from llmreg.core.text import as_text, digest
from llmreg.core.types import Case, Options
from llmreg.targets.answers import absorb, amount, read_answer
from llmreg.targets.base import Chat, Target
from llmreg.targets.model import describe_tools, tool_definitions


class RecordedSpec(Options, kw_only=True):
    recorded: str
    columns: dict[str, str] = {}
    tools: list[dict[str, Any]] = []
    deterministic: bool = False
    depends_on: list[str] = []


class RecordedTarget(Target):
    Spec = RecordedSpec
    converses = False
    spec: RecordedSpec

    def describe(self) -> dict[str, str]:
        file = {f"file {self.spec.recorded}": self.workspace.fingerprint(self.spec.recorded)}
        return file | {"columns": as_text(self.spec.columns or None), "tools": describe_tools(self.spec.tools)}

    def prepare(self) -> None:
        self._tools = tool_definitions(self.spec.tools) or None
        self._rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
        for line, row in self.workspace.rows(self.spec.recorded, self.spec.columns):
            if row.get("id") in (None, "") or not row.keys() & {"output", "messages", "retrieved"}:
                cause = f"a recorded row needs 'id' and 'output' (or 'messages'), but has {', '.join(row)}"
                fix = "Rename the fields, or map them with 'columns: {id: NAME, output: NAME}'."
                raise UsageError(cause, fix, f"{self.workspace.folder / self.spec.recorded}:{line}")
            self._rows[as_text(row["id"])].append(row)

    def fixed_samples(self, case: Case) -> int:
        return len(self._rows.get(case.id, ())) or 1

    async def respond(self, chat: Chat) -> None:
        if not (rows := self._rows.get(chat.case.id)):
            raise SampleError(f"{self.spec.recorded} has no row with the id '{chat.case.id}'")
        row = rows[chat.meter.sample]
        output = None if row.get("output") is None else as_text(row["output"])
        row = row | {"output": output, "messages": plain(row.get("messages"))}
        reply = chat.broker.without_keys(read_answer(row))
        reply.latency = amount(row.get("latency"), "latency")
        # Two recordings that agree on one repeat by chance are still two draws, so hash all the case's rows.
        reply.draw = digest([rows, chat.meter.sample])
        chat.meter.add("target", reply, kept=True)
        chat.transcript.tools = self._tools
        absorb(chat, reply, whole=True)
