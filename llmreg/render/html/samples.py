"""A sample as the page draws it. Turns, tool calls and model calls all become steps, which are drawn alike."""

from collections.abc import Iterator, Sequence

import msgspec

from llmreg.core.messages import Attachment
from llmreg.core.transcript import Document, ModelStep
from llmreg.core.types import CheckResult, Record, Status
from llmreg.render.steps import STEP_LABELS, step_figures
from llmreg.results.outline import Outline, Outliner, sorted_json
from llmreg.results.record import Result, Sample

_LONGEST_LINE_OF_JSON = 70  # characters


class SharedText(Record):
    """Stands for a text that many cases have, such as a system prompt. The page holds that only once."""

    shared: int


class SharedTexts:
    def __init__(self) -> None:
        self.texts: list[str] = []
        self._references: dict[str, SharedText] = {}

    def share(self, text: str) -> SharedText:
        if text not in self._references:
            self._references[text] = SharedText(len(self.texts))
            self.texts.append(text)
        return self._references[text]

    def text(self, value: str | SharedText) -> str:
        return value if isinstance(value, str) else self.texts[value.shared]


class PageStep(Record):
    kind: str  # a speaker's role, or the kind of a step
    texts: dict[str, str | SharedText]  # under their labels; what a speaker says has none
    name: str = ""
    problem: str = ""
    figures: str = ""
    files: Sequence[Attachment] = ()


class PageSample(Record):
    output: str
    status: Status | None = None
    checks: list[CheckResult] = []
    error: str = ""
    cut_off: str = ""
    reasoning: str = ""
    conversation: list[PageStep] = []
    steps: list[PageStep] = []  # inside an application
    retrieved: list[Document] | None = None
    confirming: bool = False
    replayed: bool = False
    latency: float | None = None
    cost: float | None = None
    tokens_in: int | None = None
    tokens_out: int | None = None
    copies: int = 1  # how many of the earlier samples it stands for
    is_example: bool = False  # those were worded otherwise


def bare_answer(sample: Sample) -> PageSample:
    """What the target gave, with no trace of its grades or of which target it was."""
    shown = PageSample(sample.output, error=sample.error, cut_off=sample.cut_off, retrieved=sample.retrieved)
    if sample.messages:
        shown.conversation = list(_conversation(sample))
    return shown


def page_sample(sample: Sample, result: Result, outliner: Outliner, shared: SharedTexts) -> PageSample:
    shown = bare_answer(sample)
    shown.status, shown.checks, shown.reasoning = sample.status, sample.checks, sample.reasoning
    shown.confirming, shown.replayed = sample.confirming, bool(sample.replayed_from)
    shown.latency, shown.cost = sample.latency, sample.cost
    shown.tokens_in, shown.tokens_out = sample.tokens_in, sample.tokens_out
    shown.is_example = bool(sample.variation and sample.variation.answers)
    if sample.steps:
        for step, outline in zip(sample.steps, outliner.outline(result, sample), strict=False):
            shown.steps.append(_inner_step(outline, outliner, shared))
            if isinstance(step, ModelStep) and not sample.variation:  # a baseline keeps no figures
                shown.steps[-1].figures = ", ".join(step_figures(step))
    return shown


def _conversation(sample: Sample) -> Iterator[PageStep]:
    for message in sample.messages or ():
        if message.content or message.files or not message.tool_calls:
            yield PageStep(message.role, {"": message.content}, files=message.files or ())
        for call in message.tool_calls:
            # As text, since JavaScript would round a long id.
            arguments = call.args if isinstance(call.args, str) else sorted_json(call.args)
            step = PageStep("tool", {"arguments": laid_out(arguments)}, call.name)
            step.problem = f"injected fault: {call.fault}" if call.fault else call.problem or ""
            if call.result is not None:
                step.texts["result"] = laid_out(call.result)
            yield step


def _inner_step(outline: Outline, outliner: Outliner, shared: SharedTexts) -> PageStep:
    options = outliner.options(outline.options)
    setup = {
        "system prompt": outliner.prompt(outline.preamble),
        "parameters": laid_out(sorted_json(options.params)) if options.params else "",
        "tools": laid_out(sorted_json(options.tools)) if options.tools else "",
    }
    texts: dict[str, str | SharedText] = {label: shared.share(text) for label, text in setup.items() if text}
    for label, text in zip(STEP_LABELS[outline.kind], (outline.input, outline.output), strict=True):
        if text:
            texts[label] = laid_out(text) if outline.kind == "tool" else text
    return PageStep(outline.kind, texts, outline.name, outline.problem)


def laid_out(text: str) -> str:
    """JSON gets spaces, and a line for each value if it is long, so that it never wraps inside a token."""
    if not text.startswith(("{", "[")):
        return text
    try:
        return msgspec.json.format(text, indent=2 if len(text) > _LONGEST_LINE_OF_JSON else 0)
    except (ValueError, RecursionError):
        return text
