"""Making cases of traces, with personal details masked."""

from pathlib import Path
from typing import Any

from llmreg.authoring.incidents import as_written, gist
from llmreg.core import masking
from llmreg.core.errors import UsageError
from llmreg.core.text import digest, to_json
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
    """A seeded sample of the distinct inputs that the suite does not have yet, each as it first appears."""
    known = {gist(as_written(case)) for case, _ in suite.cases}
    drawn: dict[str, Trace] = {}  # those whose inputs have the lowest hashes so far
    has_inputs, problem = False, ""
    with TraceFile(path, fields) as file:
        for trace in file.in_file_order():
            if _obstacle(trace):
                problem = problem if trace.transcript else trace.problem
                continue
            has_inputs = True
            if (said := gist({"turns": masking.mask_within(_turns(trace))})) not in known:
                drawn.setdefault(digest([seed, said]), trace)
            if len(drawn) > size:
                del drawn[max(drawn)]
    if drawn:
        return [_case_of(trace) for trace in drawn.values()]
    if has_inputs:
        raise UsageError("every input in the log is a case already", where=str(path))
    if problem:
        raise UsageError(f"no trace shows what the user sent. One of them: {problem}", where=str(path))
    raise UsageError(_NO_INPUT, "Name its field with --field.", str(path))


def _turns(trace: Trace) -> list[str]:
    messages = trace.transcript.messages if trace.transcript else []
    return [message.content for message in messages if message.role == "user"]


def _obstacle(trace: Trace) -> str:
    if not (trace.transcript and trace.question.strip()):
        return trace.problem or "it does not show what the user sent"
    if any(message.attachments for message in trace.transcript.messages if message.role == "user"):
        return "the user sent an image or a file, which is not kept"
    return ""


def _case_of(trace: Trace) -> dict[str, Any]:
    transcript = trace.transcript
    assert transcript
    turns = _turns(trace)
    case: dict[str, Any] = {"turns": turns} if len(turns) > 1 else {"input": turns[0]}
    documents = {each.id: each.text for step in transcript.retrievals for each in step.documents if each.text}
    if context := trace.context or [{"id": name, "text": text} for name, text in documents.items()]:
        case["context"] = context
    if mocks := _mocks(transcript):
        case["mocks"] = mocks
    return dict(masking.mask_within(case))


def _mocks(transcript: Transcript) -> dict[str, list[dict[str, Any]]]:
    """Each call gets the result that it got. A call that was repeated gets its results in the same order."""
    calls: dict[tuple[str, str], tuple[dict[str, Any], list[dict[str, str]]]] = {}
    for call in transcript.tool_calls:
        if call.result is not None:
            args = masking.mask_within(call.args) if isinstance(call.args, dict) else {}
            calls.setdefault((call.name, to_json(args)), (args, []))[1].append({"result": call.result})
    mocks: dict[str, list[dict[str, Any]]] = {}
    # The first mock whose arguments a call includes answers it, so those with more come first.
    for (name, _), (args, results) in sorted(calls.items(), key=lambda item: -len(item[1][0])):
        outcome = results[0] if len(results) == 1 else {"sequence": results}
        mocks.setdefault(name, []).append(({"args": args} if args else {}) | outcome)
    return mocks
