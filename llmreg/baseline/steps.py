"""What a baseline keeps of steps: their outlines, with what cases have in common held once for the file."""

from collections.abc import Iterator
from functools import cache

import msgspec
from msgspec.structs import replace

from llmreg.baseline.templates import Filled, Templates, fill_in
from llmreg.core.messages import Message
from llmreg.core.text import to_json
from llmreg.core.transcript import CallOptions, SharedInputs, Step
from llmreg.core.types import Record
from llmreg.results.outline import Kind, Outline, Outliner, outline_steps
from llmreg.results.record import Report, Result

# In characters. Prompts and options are mostly the same for every case, so even short ones are worth sharing.
_LONGEST_INLINE = {"prompt": 24, "options": 0, "input": 200, "output": 200}


class KeptStep(Record):
    kind: Kind = "model"
    name: str = ""
    preamble: tuple[str, str | Filled] | None = None  # its key in `SharedInputs`, and its text
    options: tuple[str, str | Filled] | None = None
    history: int = 0
    input: str | Filled | None = None  # None is the case's input
    output: str | Filled | None = None  # None is the answer's output
    problem: str = ""


class StepWriter:
    def __init__(self, outliner: Outliner, templates: Templates) -> None:
        self._outliner, self._templates = outliner, templates

    def keep(self, step: Outline, result: Result, answered: str | None) -> KeptStep:
        def held(text: str, purpose: str) -> str | Filled:
            if len(text) <= _LONGEST_INLINE[purpose]:
                return text
            return self._templates.shorten(text, result.suite, result.case, purpose)

        kept = KeptStep(step.kind, step.name, history=step.history, problem=step.problem)
        if step.preamble:
            kept.preamble = step.preamble, held(self._outliner.prompt(step.preamble), "prompt")
        if step.options:
            kept.options = step.options, held(to_json(self._outliner.options(step.options)), "options")
        if step.input != result.input:
            kept.input = held(step.input, "input")
        if step.output != answered:
            kept.output = held(step.output, "output")
        return kept


def texts_of_steps(result: Result, outliner: Outliner) -> Iterator[str]:
    for sample in result.planned:
        for step in outliner.outline(result, sample):
            yield from (outliner.prompt(step.preamble), to_json(outliner.options(step.options)))
            yield from (step.input, step.output)


class StepReader:
    def __init__(self, templates: dict[str, str]) -> None:
        self.shared_inputs = SharedInputs()
        self._templates = templates
        self._options = cache(msgspec.json.Decoder(CallOptions).decode)

    def restore(self, kept: tuple[KeptStep, ...], asked: str, answered: str) -> tuple[Step, ...]:
        """No steps where a template is gone, as it can be after two branches' baselines were merged."""
        try:
            return tuple(self._step(step, asked, answered) for step in kept)
        except KeyError:
            return ()

    def _step(self, step: KeptStep, asked: str, answered: str) -> Step:
        preamble, prompt = step.preamble or ("", "")
        if preamble and preamble not in self.shared_inputs.preambles:
            self.shared_inputs.preambles[preamble] = (Message.of("system", fill_in(prompt, self._templates)),)
        options, options_text = step.options or ("", "")
        if options:
            self.shared_inputs.options[options] = self._options(fill_in(options_text, self._templates))
        sent = asked if step.input is None else fill_in(step.input, self._templates)
        received = answered if step.output is None else fill_in(step.output, self._templates)
        return Outline(step.kind, step.name, preamble, options, step.history, sent, received, step.problem).as_step()


def shared_inputs_of(*reports: Report | None) -> SharedInputs:
    joined = SharedInputs()
    for report in reports:
        if report and report.run.shared_inputs:
            joined.update(report.run.shared_inputs)
    return joined


def in_recorded_order(result: Result, before: Result) -> Result:
    """Parallel calls end in any order. Where only that differs, the old steps stay, and so does the file."""
    recorded = {tuple(sorted(outline_steps(sample.steps))): sample.steps for sample in before.samples if sample.steps}
    if not recorded:
        return result
    samples = [
        replace(sample, steps=recorded.get(tuple(sorted(outline_steps(sample.steps))), sample.steps))
        for sample in result.samples
    ]
    return replace(result, samples=samples)
