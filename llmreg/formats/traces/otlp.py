"""OpenTelemetry's protocol as JSON: spans, and the log records in which older instrumentation puts messages."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from llmreg.core.text import as_text
from llmreg.formats.traces import genai, openinference
from llmreg.formats.traces.span import Span, first_of

# The lists that lead from a document to its records.
NESTING = (("resourceSpans", "scopeSpans", "spans"), ("resourceLogs", "scopeLogs", "logRecords"))
_FAILED = (2, "STATUS_CODE_ERROR")


def is_document(value: dict[str, Any]) -> bool:
    return "resourceSpans" in value or "resourceLogs" in value or "resourceMetrics" in value


def records_in(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for resources, scopes, records in NESTING:
        for resource in document.get(resources) or ():
            if resource.keys() - {"resource", "schemaUrl"}:
                for scope in resource[scopes]:
                    yield from scope.get(records) or ()


def is_span(record: dict[str, Any]) -> bool:
    return "startTimeUnixNano" in record or "name" in record


def concerns_application(record: dict[str, Any]) -> bool:
    """A collector also receives traces such as health checks, in which no record does."""
    keys = (each["key"] for each in record.get("attributes") or ())
    return _has_failed(record) or any(key.startswith(("gen_ai.", "openinference.", "llm.")) for key in keys)


def _has_failed(record: dict[str, Any]) -> bool:
    return (record.get("status") or {}).get("code") in _FAILED


def read_spans(records: list[dict[str, Any]]) -> list[Span]:
    events = defaultdict(list)
    logged = (record for record in records if not is_span(record))
    for record in sorted(logged, key=lambda each: int(each.get("timeUnixNano") or each.get("observedTimeUnixNano", 0))):
        events[record.get("spanId")].append(_event(record))
    return [_span(record, events[record["spanId"]]) for record in records if is_span(record)]


def _span(record: dict[str, Any], logged: list[genai.Event]) -> Span:
    start, end = (int(record.get(key) or 0) / 1e9 or None for key in ("startTimeUnixNano", "endTimeUnixNano"))
    span = Span(record["spanId"], record.get("parentSpanId") or "", as_text(record.get("name")), start, end)
    attributes = _mapping(record.get("attributes"))
    span.address = as_text(first_of(attributes, "url.full", "http.url"))
    if _has_failed(record) or attributes.get("error.type"):
        span.error = as_text((record.get("status") or {}).get("message") or attributes.get("error.type") or "an error")
    if "openinference.span.kind" in attributes:
        openinference.describe(span, attributes)
    else:
        genai.describe(span, attributes, [*map(_event, record.get("events") or ()), *logged])
    if (
        span.kind == "model"
        and not span.error
        and (record.get("droppedAttributesCount") or record.get("droppedEventsCount"))
    ):
        span.error = "some of its content was dropped at a limit, such as OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"
    return span


def _event(record: dict[str, Any]) -> genai.Event:
    attributes = _mapping(record.get("attributes"))
    name = record.get("eventName") or record.get("name") or attributes.get("event.name")
    return genai.Event(as_text(name), attributes, _value(record.get("body") or {}))


def _mapping(pairs: list[dict[str, Any]] | None) -> dict[str, Any]:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in pairs or ()}


def _value(typed: dict[str, Any]) -> Any:
    if "stringValue" in typed:
        return typed["stringValue"]
    if "intValue" in typed:
        return int(typed["intValue"])
    if "arrayValue" in typed:
        return [_value(item) for item in typed["arrayValue"].get("values", ())]
    if "kvlistValue" in typed:
        return _mapping(typed["kvlistValue"].get("values"))
    return next(iter(typed.values()), None)
