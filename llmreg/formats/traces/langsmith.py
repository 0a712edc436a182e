"""LangSmith's runs."""

from collections.abc import Iterator
from typing import Any

from llmreg.core.text import as_text
from llmreg.formats.traces.span import Kind, Span, decoded, seconds

_KINDS: dict[str, Kind] = {"llm": "model", "tool": "tool", "retriever": "retrieval"}


def is_record(row: dict[str, Any]) -> bool:
    return "run_type" in row and ("id" in row or "run_id" in row)


def records_in(run: dict[str, Any], trace: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """The run and those nested in it, each with the id of its trace."""
    run_id = run.get("id") or run["run_id"]
    trace = trace or run.get("trace_id") or run.get("parent_run_id") or run_id
    yield trace, run | {"id": run_id, "child_runs": None}
    for child in run.get("child_runs") or ():
        yield from records_in(child | {"parent_run_id": run_id}, trace)


def read_spans(records: list[dict[str, Any]]) -> list[Span]:
    return [_span(run) for run in records]


def _span(run: dict[str, Any]) -> Span:
    start, end = seconds(run.get("start_time")), seconds(run.get("end_time"))
    span = Span(run["id"], run.get("parent_run_id") or "", as_text(run.get("name")), start, end)
    span.kind = _KINDS.get(run["run_type"], "other")
    span.input, span.output = decoded(run.get("inputs")), decoded(run.get("outputs")) or None
    if isinstance(span.output, dict) and span.output.keys() == {"output"}:  # its wrapping of what is no mapping
        span.output = span.output["output"]
    span.error = as_text(run.get("error"))
    if not (span.error or end or span.output):
        span.error = "it had not ended when it was exported"
    extra = decoded(run.get("extra")) or {}
    metadata = extra.get("metadata") or {}
    usage = metadata.get("usage_metadata") or {}
    span.model, span.tools = as_text(metadata.get("ls_model_name")), (extra.get("invocation_params") or {}).get("tools")
    span.tokens_in = run.get("prompt_tokens") or usage.get("input_tokens")
    span.tokens_out = run.get("completion_tokens") or usage.get("output_tokens")
    span.first_token = seconds(run.get("first_token_time"))
    return span
