"""An export of traces, or any other log, read one trace at a time."""

import itertools
import sqlite3
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import msgspec

from llmreg.core import masking
from llmreg.core.errors import SampleError, UsageError
from llmreg.core.secrets import redact
from llmreg.core.text import as_text, digest, excerpt, to_json
from llmreg.formats.traces import langfuse, langsmith, otlp
from llmreg.formats.traces.assembly import assemble
from llmreg.formats.traces.span import Trace
from llmreg.suite.json_stream import Broken, OtlpRecord, stream_values
from llmreg.suite.log_rows import LogReader
from llmreg.suite.rows import TABLES, YAML, read_rows

_SPAN_READERS = {"otlp": otlp.read_spans, "langfuse": langfuse.read_spans, "langsmith": langsmith.read_spans}
_ROW, _BROKEN = "row", "broken"  # the other two formats, in which each record is a trace of its own
_WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError, RecursionError)
_Record = tuple[Any, str, bool, Any]  # its trace's id, its format, whether it concerns the application, and itself


class TraceFile:
    """Use it with `with`. The spans of a trace may lie far apart, so they are gathered in a temporary database."""

    def __init__(self, path: Path, fields: dict[str, str], seed: int = 0) -> None:
        """`fields` maps our names to the keys or JSONPaths of a log's rows. `seed` decides the order of the traces."""
        self.path, self.rows, self._seed = path, LogReader(fields), seed
        self.size = 0
        self.unrelated = 0  # traces of other services, which are left out
        self._index = sqlite3.connect("")  # with no name, it is on disk and leaves nothing behind

    def __enter__(self) -> Self:
        try:
            self._fill_index()
        except sqlite3.OperationalError as error:
            fix = "Free some disk space, or set TMPDIR to a folder that has room for a copy of the export."
            raise UsageError(f"cannot index the traces: {error}", fix, str(self.path)) from None
        return self

    def __exit__(self, *_: object) -> None:
        self._index.close()

    def _fill_index(self) -> None:
        run = self._index.execute
        run("CREATE TABLE records (place, trace, format, related, data)")
        self._index.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?)", self._entries())
        run("CREATE INDEX in_order ON records (place, format, related)")
        groups = (
            "SELECT max(related) AS related, iif(format = ?, count(*), 1) AS size FROM records GROUP BY place, format"
        )
        sizes = dict(run(f"SELECT related, sum(size) FROM ({groups}) GROUP BY related", (_ROW,)))
        self.size, self.unrelated = sizes.get(True, 0), sizes.get(False, 0)
        if self.size:
            self.rows.require_fields_found(str(self.path))

    def _entries(self) -> Iterator[tuple[str, str, str, bool, bytes]]:
        values: Iterator[tuple[int, Any]]
        if self.path.suffix.lower() in (*TABLES, *YAML) and self.path.suffix.lower() != ".txt":
            values = iter(read_rows(self.path, self.rows.expected_columns))
        else:
            values = stream_values(self.path, self.rows.is_row)
        for number, value in values:
            try:
                records = list(self._records(number, value))
            except _WRONG_SHAPE:
                records = [(f"row-{number}", _BROKEN, True, f"cannot read {excerpt(masking.mask(as_text(value)))}")]
            for trace, kind, related, record in records:
                name = _public_id(as_text(trace))
                yield self._place(name), name, kind, related, to_json(record).encode()

    def _place(self, trace_id: str) -> str:
        return digest([self._seed, trace_id], 12)

    def _records(self, number: int, value: Any) -> Iterator[_Record]:
        if isinstance(value, Broken):
            yield f"row-{number}", _BROKEN, True, value.cause
        elif isinstance(value, OtlpRecord) or otlp.is_document(value):
            for record in [value.fields] if isinstance(value, OtlpRecord) else otlp.records_in(value):
                if otlp.is_span(record) or record.get("traceId"):  # most log records belong to no trace
                    yield record["traceId"], "otlp", otlp.concerns_application(record), record
        elif not self.rows.is_mapped and langsmith.is_record(value):
            yield from ((trace, "langsmith", True, run) for trace, run in langsmith.records_in(value))
        elif not self.rows.is_mapped and langfuse.is_record(value):
            yield from ((trace, "langfuse", True, each) for trace, each in langfuse.records_in(value))
        else:
            row = self.rows.mapped(value)
            yield as_text(row.get("id")) or f"row-{number}", _ROW, True, row

    def __iter__(self) -> Iterator[Trace]:
        """In an order that only the seed and the ids decide, so that any first part is a random sample."""
        return self._traces("", ())

    def in_file_order(self) -> Iterator[Trace]:
        for (place,) in self._index.execute("SELECT place FROM records GROUP BY place ORDER BY min(rowid)"):
            yield from self._traces("WHERE place = ?", (place,))

    def find(self, trace_id: str) -> Trace:
        for name in (trace_id, trace_id.rpartition("#")[0]):
            for trace in self._traces("WHERE place = ?", (self._place(name),)):
                if trace.id == trace_id:
                    return trace
        fix = "Give a whole id, as llmreg monitor prints it."
        raise UsageError(f"there is no trace '{trace_id}'", fix, str(self.path))

    def _traces(self, condition: str, parameters: tuple[str, ...]) -> Iterator[Trace]:
        query = f"SELECT trace, format, related, data FROM records {condition} ORDER BY place, format, related, rowid"
        for name, found in itertools.groupby(self._index.execute(query, parameters), key=lambda entry: entry[0]):
            for number, (kind, records) in enumerate(_apart(found), 1):  # rows of a log may share an id
                yield self._read(f"{name}#{number}" if number > 1 else name, kind, records)

    def _read(self, name: str, kind: str, encoded: list[bytes]) -> Trace:
        records = [msgspec.json.decode(each) for each in encoded]
        if any(map(redact.finds_key_in, encoded)):
            records = redact.within(records)
        try:
            if kind == _BROKEN:
                trace = Trace(name, problem=records[0])
            elif kind == _ROW:
                trace = self.rows.read(name, records[0])
            else:
                trace = assemble(name, _SPAN_READERS[kind](records))
        except SampleError as error:
            trace = Trace(name, problem=str(error))
        except _WRONG_SHAPE as error:
            trace = Trace(name, problem=f"it is not in the form of its format ({type(error).__name__}: {error})")
        if trace.problem:
            trace.problem = masking.mask_quoting(trace.problem, to_json(records))
        return trace


def _apart(entries: Iterator[tuple[str, str, bool, bytes]]) -> Iterator[tuple[str, list[bytes]]]:
    """The format and the records of each trace among entries that have one id."""
    for kind, group in itertools.groupby(entries, key=lambda entry: entry[1]):
        if kind == _ROW:
            yield from ((kind, [data]) for *_, data in group)
            continue
        related_by_record = {data: related for _, _, related, data in group}  # an exporter may send one twice
        if any(related_by_record.values()):
            yield kind, list(related_by_record)


@lru_cache(1024)
def _public_id(trace_id: str) -> str:
    """A log may name its rows by the user's address."""
    return trace_id if masking.mask(trace_id) == trace_id else f"id-{digest(trace_id)}"
