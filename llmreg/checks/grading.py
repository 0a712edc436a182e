"""Applying checks to a transcript. The command line and `Guard` both grade through here."""

from typing import Any

import msgspec

from llmreg.checks.base import Check, Context, Grade, Scope, fail, matches
from llmreg.core.errors import SampleError
from llmreg.core.text import quoted, well_formed
from llmreg.core.types import CheckResult, Record, Transcript

CAP_CHECK = "caps"


class BoundCheck(Record):
    """A check with its templates filled in for one case."""

    name: str
    check: Check
    definition: str  # the expectation, as baselines record it
    scope: Scope = "last"
    strict: bool = False
    extract: str | None = None
    turn: int | None = None  # grades the reply to this user message, counted from 0


def grade_now(bound: BoundCheck, context: Context) -> CheckResult:
    """Apply a check that does not wait."""
    if bound.extract is None and bound.turn is None and (bound.scope == "last" or len(context.transcript.messages) < 3):
        return _result(bound, _attempt(bound, context.transcript.output, context))
    return _merge(bound, [(n, _attempt(bound, text, view)) for n, text, view in _views(bound, context)])


async def grade_all(checks: list[BoundCheck], context: Context) -> list[CheckResult]:
    results: list[Any] = [None if bound.check.waits else grade_now(bound, context) for bound in checks]
    if waiting := [index for index, result in enumerate(results) if result is None]:
        graded = await together([_grade_waiting(checks[index], context) for index in waiting])
        for index, result in zip(waiting, graded, strict=True):
            results[index] = result
    if context.transcript.cap_hit:
        results.append(CheckResult(CAP_CHECK, "fail", 0.0, context.transcript.cap_hit))
    return results


async def together(coroutines: list[Any]) -> list[Any]:
    """Like `gather`, but nothing is left running behind an exception."""
    import asyncio

    if len(coroutines) == 1:
        return [await coroutines[0]]
    outcomes = await asyncio.gather(*coroutines, return_exceptions=True)
    for outcome in outcomes:
        if isinstance(outcome, BaseException):
            raise outcome
    return outcomes


def errored(bound: BoundCheck, reason: str) -> CheckResult:
    return _result(bound, Grade("error", reason))


async def _grade_waiting(bound: BoundCheck, context: Context) -> CheckResult:
    async def attempt(text: str, view: Context) -> Grade:
        try:
            subject = _subject(bound, text)
            return subject if isinstance(subject, Grade) else await bound.check.grade_async(subject, view)
        except SampleError as error:
            return Grade("error", context.broker.redact(str(error)))

    views = _views(bound, context)
    grades = await together([attempt(text, view) for _, text, view in views])
    return _merge(bound, [(number, grade) for (number, _, _), grade in zip(views, grades, strict=True)])


def _attempt(bound: BoundCheck, text: str, context: Context) -> Grade:
    try:
        subject = _subject(bound, text)
        return subject if isinstance(subject, Grade) else bound.check.grade(subject, context)
    except SampleError as error:
        return Grade("error", str(error))


def _subject(bound: BoundCheck, text: str) -> str | Grade:
    if bound.extract is None:
        return text
    if not (found := list(matches(bound.extract, text))):
        return fail(f"expected a match for /{bound.extract}/ to extract, found {quoted(text)}")
    return (found[-1][1] or "") if found[-1].re.groups else found[-1][0]


def _views(bound: BoundCheck, context: Context) -> list[tuple[int, str, Context]]:
    """Each reply in scope: its number, its text, and the conversation up to it."""
    transcript, messages = context.transcript, context.transcript.messages
    if bound.turn is not None:
        starts = [index for index, message in enumerate(messages) if message.role == "user"] + [len(messages)]
        ends = starts[bound.turn + 1 : bound.turn + 2]
    elif bound.scope == "last":
        ends = [len(messages)]
    else:
        spoken = (i for i, m in enumerate(messages) if m.role == "assistant" and (m.content or not m.tool_calls))
        ends = [index + 1 for index in spoken] or [len(messages)]
    views = []
    for number, end in enumerate(ends, 1):
        view: Transcript = transcript
        if end < len(messages):
            view = msgspec.structs.replace(transcript, output=messages[end - 1].content, messages=messages[:end])
            view.retrievals = tuple(each for each in transcript.retrievals if each[0] <= end)
        views.append((number, view.output, msgspec.structs.replace(context, transcript=view)))
    return views


def _merge(bound: BoundCheck, grades: list[tuple[int, Grade]]) -> CheckResult:
    if not grades:
        return _result(bound, fail("the conversation ended before this turn"))
    precedence = ("pass", "error", "fail") if bound.scope == "any" else ("fail", "error", "pass")
    number, grade = min(grades, key=lambda pair: precedence.index(pair[1].status))
    if len(grades) > 1 and grade.status != "pass":
        label = "no reply passes; the first" if bound.scope == "any" and grade.status == "fail" else f"reply {number}"
        grade = grade._replace(reason=f"{label}: {grade.reason}")
    return _result(bound, grade)


def _result(bound: BoundCheck, grade: Grade) -> CheckResult:
    status, reason, score, votes = grade
    score = None if status == "error" else float(status == "pass") if score is None else round(score, 6)
    return CheckResult(bound.name, status, score, well_formed(reason), votes, bound.strict, bound.check.stage)
