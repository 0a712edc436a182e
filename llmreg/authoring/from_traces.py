"""Making cases of traces, with personal details masked."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from llmreg.authoring.incidents import as_written, gist
from llmreg.core import pii
from llmreg.core.errors import UsageError
from llmreg.core.text import to_json
from llmreg.core.transcript import Transcript
from llmreg.formats.traces.payloads import INPUT_KEYS
from llmreg.formats.traces.span import Trace
from llmreg.suite.project import Suite
from llmreg.suite.trace_files import TraceFile

_NO_INPUT = f"no row has {', '.join(INPUT_KEYS)} or a user message"


def picked_case(path: Path, fields: dict[str, str], trace_id: str) -> dict[str, Any]:
    with TraceFile(path, fields) as file:
        trace = file.find(trace_id)
    if obstacle := _obstacle(trace):
        raise UsageError(f"the trace '{trace_id}' cannot be made a case: {obstacle}", "Add it with --input.", str(path))
    return _case_of(trace)


def sampled_cases(path: Path, fields: dict[str, str], suite: Suite, size: int, seed: int) -> list[dict[str, Any]]:
    """A seeded sample of the inputs that the suite does not have yet."""
    with TraceFile(path, fields, seed) as file:
        if cases := list(itertools.islice(_new_cases(file, suite), size)):
            return cases
        if any(not _obstacle(trace) for trace in file):
            raise UsageError("every input in the log is a case already", where=str(path))
        problem = next((trace.problem for trace in file if not trace.transcript), "")
    raise UsageError(f"{_NO_INPUT}: {problem}" if problem else _NO_INPUT, "Name its field with --field.", str(path))


def _new_cases(file: TraceFile, suite: Suite) -> Iterator[dict[str, Any]]:
    seen = {gist(as_written(case)) for case, _ in suite.cases}
    for trace in file:
        if not _obstacle(trace) and gist(case := _case_of(trace)) not in seen:
            seen.add(gist(case))
            yield case


def _obstacle(trace: Trace) -> str:
    if not (trace.transcript and trace.question.strip()):
        return trace.problem or "it does not show what the user sent"
    if any(message.attachments for message in trace.transcript.messages if message.role == "user"):
        return "the user sent an image or a file, which is not kept"
    return ""


def _case_of(trace: Trace) -> dict[str, Any]:
    transcript = trace.transcript
    assert transcript
    turns = [message.content for message in transcript.messages if message.role == "user"]
    case: dict[str, Any] = {"turns": turns} if len(turns) > 1 else {"input": turns[0]}
    documents = {each.id: each.text for step in transcript.retrievals for each in step.documents if each.text}
    if context := trace.context or [{"id": name, "text": text} for name, text in documents.items()]:
        case["context"] = context
    if mocks := _mocks(transcript):
        case["mocks"] = mocks
    return dict(pii.mask_within(case))


def _mocks(transcript: Transcript) -> dict[str, list[dict[str, Any]]]:
    """Each call gets the result that it got. A call that was repeated gets its results in the same order."""
    calls: dict[tuple[str, str], tuple[dict[str, Any], list[dict[str, str]]]] = {}
    for call in transcript.tool_calls:
        if call.result is not None:
            args = pii.mask_within(call.args) if isinstance(call.args, dict) else {}
            calls.setdefault((call.name, to_json(args)), (args, []))[1].append({"result": call.result})
    mocks: dict[str, list[dict[str, Any]]] = {}
    # The first mock whose arguments a call includes answers it, so those with more come first.
    for (name, _), (args, results) in sorted(calls.items(), key=lambda item: -len(item[1][0])):
        outcome = results[0] if len(results) == 1 else {"sequence": results}
        mocks.setdefault(name, []).append(({"args": args} if args else {}) | outcome)
    return mocks
