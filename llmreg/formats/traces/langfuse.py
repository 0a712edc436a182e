"""Langfuse's traces and observations. Its API writes names in camel case, and its storage exports in snake case."""

from collections.abc import Iterator
from typing import Any

from llmreg.core.text import as_text
from llmreg.formats.traces.span import Kind, Span, decoded, first_of, seconds

_KINDS: dict[str, Kind] = {"GENERATION": "model", "TOOL": "tool", "RETRIEVER": "retrieval"}
_GIVE_NO_ANSWER = ("EVENT", "EMBEDDING", "EVALUATOR", "GUARDRAIL")


def is_record(row: dict[str, Any]) -> bool:
    if isinstance(row.get("observations"), list):
        return "id" in row or "trace" in row
    is_trace = "timestamp" in row and ("htmlPath" in row or "bookmarked" in row)
    return "id" in row and (is_trace or _is_observation(row))


def _is_observation(row: dict[str, Any]) -> bool:
    return "type" in row and bool(first_of(row, "traceId", "trace_id") and first_of(row, "startTime", "start_time"))


def records_in(row: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each with the id of its trace. A trace holds its observations, or only lists their ids."""
    if _is_observation(row):
        yield first_of(row, "traceId", "trace_id"), row
        return
    trace = row.get("trace") or row
    yield trace["id"], trace | {"observations": None}
    for observation in row.get("observations") or ():
        if isinstance(observation, dict):
            yield trace["id"], observation | {"traceId": trace["id"]}


def read_spans(records: list[dict[str, Any]]) -> list[Span]:
    return [_observation(row) if "type" in row else _trace(row) for row in records]


def _trace(row: dict[str, Any]) -> Span:
    start, latency = seconds(row.get("timestamp")), row.get("latency")
    end = start + latency if start and latency and latency > 0 else None
    span = Span(f"trace {row['id']}", "", as_text(row.get("name")), start, end)
    span.input, span.output = row.get("input"), row.get("output")
    return span


def _observation(row: dict[str, Any]) -> Span:
    parent = first_of(row, "parentObservationId", "parent_observation_id")
    start, end = seconds(first_of(row, "startTime", "start_time")), seconds(first_of(row, "endTime", "end_time"))
    span = Span(
        row["id"], parent or f"trace {first_of(row, 'traceId', 'trace_id')}", as_text(row.get("name")), start, end
    )
    if row.get("level") == "ERROR":
        span.error = as_text(first_of(row, "statusMessage", "status_message")) or "an error"
    if row["type"] not in _GIVE_NO_ANSWER:
        span.kind, span.input, span.output = _KINDS.get(row["type"], "other"), row.get("input"), row.get("output")
    usage = decoded(first_of(row, "usageDetails", "usage_details", "usage")) or {}
    span.tokens_in, span.tokens_out = usage.get("input"), usage.get("output")
    span.model = as_text(first_of(row, "model", "providedModelName", "provided_model_name"))
    span.first_token = seconds(first_of(row, "completionStartTime", "completion_start_time"))
    return span
