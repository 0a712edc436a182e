"""Applying checks to a transcript. The command line and `Guard` both grade through here."""

from collections.abc import Awaitable
from typing import cast

from msgspec.structs import replace

from llmreg.checks import services
from llmreg.checks.base import Check, Context, Grade, Needs, Scope, fail
from llmreg.checks.extracting import extracted
from llmreg.core.errors import RunStopped, SampleError, UsageError
from llmreg.core.messages import CUT_OFF
from llmreg.core.tasks import together
from llmreg.core.text import excerpt, quoted, well_formed
from llmreg.core.transcript import Transcript
from llmreg.core.types import CheckResult, Record

CAP_CHECK = "caps"
_QUESTION_AND_ANSWER = 2  # messages


class BoundCheck(Record):
    """A check with its templates filled in for one case."""

    name: str
    check: Check
    definition: str  # the expectation, as baselines record it
    needs: Needs
    waits: bool  # whether its `grade` is async
    scope: Scope = "last"
    strict: bool = False
    extract: str | None = None
    turn: int | None = None  # grades the reply to this user message, counted from 0
    extract_options: dict[str, bool] = {}  # `ignore_case` and `exact`, where they are set


def grade_plain(checks: list[BoundCheck], context: Context) -> list[CheckResult]:
    """Apply checks of which none waits. That needs no event loop."""
    return _with_cap([_grade_plain(bound, context) for bound in checks], context.transcript)


async def grade_all(checks: list[BoundCheck], context: Context, given: services.Services) -> list[CheckResult]:
    if not (waiting := [bound for bound in checks if bound.waits]):
        return grade_plain(checks, context)
    token = services.current.set(given)
    try:
        awaited = iter(await together([_grade_waiting(bound, context) for bound in waiting]))
    finally:
        services.current.reset(token)
    results = [next(awaited) if bound.waits else _grade_plain(bound, context) for bound in checks]
    return _with_cap(results, context.transcript)


def errored(bound: BoundCheck, reason: str) -> CheckResult:
    return _result(bound, Grade("error", reason))


def _with_cap(results: list[CheckResult], transcript: Transcript) -> list[CheckResult]:
    if transcript.stop == "cap":
        results.append(CheckResult(CAP_CHECK, "fail", 0.0, transcript.cap_hit or "the agent was stopped at a cap"))
    return results


def _grade_plain(bound: BoundCheck, context: Context) -> CheckResult:
    one_reply = bound.scope == "last" or len(context.transcript.messages) <= _QUESTION_AND_ANSWER
    if one_reply and bound.turn is None:
        return _result(bound, _attempt(bound, context))
    return _merge(bound, [_attempt(bound, view) for view in _views(bound, context)])


def _attempt(bound: BoundCheck, context: Context) -> Grade:
    try:
        subject = _subject(bound, context.transcript)
        grade = subject if isinstance(subject, Grade) else cast(Grade, bound.check.grade(subject, context))
    except Exception as error:
        return _error_grade(error)
    return _unless_cut_off(bound, grade, context)


async def _grade_waiting(bound: BoundCheck, context: Context) -> CheckResult:
    async def attempt(view: Context) -> Grade:
        try:
            if isinstance(subject := _subject(bound, view.transcript), Grade):
                return subject
            grade = await cast(Awaitable[Grade], bound.check.grade(subject, view))
        except RunStopped:
            raise
        except Exception as error:
            grade = _error_grade(error)
        return _unless_cut_off(bound, grade._replace(reason=services.redact(grade.reason)), view)

    return _merge(bound, await together([attempt(view) for view in _views(bound, context)]))


def _error_grade(error: Exception) -> Grade:
    if isinstance(error, SampleError | UsageError):
        return Grade("error", str(error))
    return Grade("error", f"the check could not grade this answer: {type(error).__name__}: {excerpt(str(error), 300)}")


def _unless_cut_off(bound: BoundCheck, grade: Grade, context: Context) -> Grade:
    stop = context.transcript.stop
    if stop in CUT_OFF and grade.status == "pass" and bound.check.passes_on_absence and not context.allow_cut_off:
        return fail(f"the answer was {CUT_OFF[stop]}, so it cannot pass on what it lacks (see 'allow_cut_off')")
    return grade


def _subject(bound: BoundCheck, transcript: Transcript) -> str | Grade:
    if transcript.only_retrieved and bound.check.reads_answer:
        return Grade("error", "there is no answer to grade: the target gave 'retrieved' and no 'output'")
    text = transcript.output
    if bound.extract is None:
        return text
    if (part := extracted(bound.extract, text, **bound.extract_options)) is None:
        return fail(f"expected a match for /{bound.extract}/ to extract, found {quoted(text)}")
    return part


def _views(bound: BoundCheck, context: Context) -> list[Context]:
    """For each reply in scope, the conversation up to it."""
    messages = context.transcript.messages
    if bound.turn is not None:
        questions = [index for index, message in enumerate(messages) if message.role == "user"]
        if bound.turn + 1 < len(questions):
            return [_up_to(questions[bound.turn + 1], context)]
        return [context] if bound.turn < len(questions) else []
    if bound.scope == "last":
        return [context]
    spoken = [n for n, m in enumerate(messages, 1) if m.role == "assistant" and (m.content or not m.tool_calls)]
    views = [_up_to(end, context) for end in spoken]
    # The whole transcript is graded too where it ends on a tool call, and so has a stop reason of its own.
    if not views or (context.transcript.stop in CUT_OFF and spoken[-1] < len(messages)):
        views.append(context)
    else:  # calls that follow the last words belong to the last reply
        views[-1].transcript.steps = context.transcript.steps
    return views


def _up_to(end: int, context: Context) -> Context:
    transcript = context.transcript
    messages = transcript.messages[:end]
    reply = next(message for message in reversed(messages) if message.role == "assistant")
    steps = [step for step in transcript.steps if step.at <= end]
    earlier = replace(transcript, output=reply.content, messages=messages, steps=steps, stop=reply.stop)
    return replace(context, transcript=earlier)


def _merge(bound: BoundCheck, grades: list[Grade]) -> CheckResult:
    if not grades:
        return _result(bound, fail("the conversation ended before this turn"))
    precedence = ("pass", "error", "fail") if bound.scope == "any" else ("fail", "error", "pass")
    number, grade = min(enumerate(grades, 1), key=lambda pair: precedence.index(pair[1].status))
    if len(grades) > 1 and grade.status != "pass":
        label = "no reply passes; the first" if bound.scope == "any" and grade.status == "fail" else f"reply {number}"
        grade = grade._replace(reason=f"{label}: {grade.reason}")
    return _result(bound, grade)


def _result(bound: BoundCheck, grade: Grade) -> CheckResult:
    status, reason, score, votes, value = grade
    if status == "error":
        score = None
    elif score is None:
        score = float(status == "pass")
    else:
        score = round(score, 6)
    return CheckResult(bound.name, status, score, well_formed(reason), votes, bound.strict, bound.check.stage, value)
