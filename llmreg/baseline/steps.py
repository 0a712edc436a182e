"""What a baseline keeps of steps: their outlines, with prompts, options and long texts held once for the file."""

from msgspec.structs import replace

from llmreg.core.messages import Message
from llmreg.core.text import digest
from llmreg.core.transcript import CallOptions, SharedInputs, Step
from llmreg.core.types import Record
from llmreg.results.outline import Kind, Outline, Outliner, outline_steps
from llmreg.results.record import Report, Result

_LONGEST_INLINE = 200  # characters


class Held(Record):
    text: str  # a key of `StepTables.texts`


class KeptStep(Record):
    kind: Kind = "model"
    name: str = ""
    preamble: str = ""
    options: str = ""
    history: int = 0
    input: str | Held | None = None  # None is the case's input
    output: str | Held | None = None  # None is the answer's output
    problem: str = ""


class StepTables(Record):
    """What the kept steps refer to, each under a hash."""

    preambles: dict[str, str] = {}
    options: dict[str, CallOptions] = {}
    texts: dict[str, str] = {}

    def keep(self, step: Outline, source: Outliner, asked: str, answered: str) -> KeptStep:
        if step.preamble:
            self.preambles[step.preamble] = source.prompt(step.preamble)
        if step.options:
            self.options[step.options] = source.options(step.options)
        sent, received = self._hold(step.input, asked), self._hold(step.output, answered)
        return KeptStep(step.kind, step.name, step.preamble, step.options, step.history, sent, received, step.problem)

    def _hold(self, text: str, implied: str) -> str | Held | None:
        if text == implied:
            return None
        if len(text) <= _LONGEST_INLINE:
            return text
        key = digest(text, 6)
        self.texts[key] = text
        return Held(key)

    def in_order(self) -> "StepTables | None":
        """Sorted by key, or None where there is nothing to write."""
        if not (self.preambles or self.options or self.texts):
            return None
        return StepTables(
            dict(sorted(self.preambles.items())), dict(sorted(self.options.items())), dict(sorted(self.texts.items()))
        )

    def restore(self, kept: list[KeptStep], asked: str, answered: str) -> tuple[Step, ...]:
        """No steps where a text is gone, as it can be after two branches' baselines were merged."""
        steps = []
        for step in kept:
            sent, received = self._look_up(step.input, asked), self._look_up(step.output, answered)
            if sent is None or received is None:
                return ()
            setup = step.name, step.preamble, step.options
            steps.append(Outline(step.kind, *setup, step.history, sent, received, step.problem).as_step())
        return tuple(steps)

    def _look_up(self, text: str | Held | None, implied: str) -> str | None:
        if isinstance(text, Held):
            return self.texts.get(text.text)
        return implied if text is None else text

    def shared_inputs(self) -> SharedInputs:
        return SharedInputs({key: (Message.of("system", text),) for key, text in self.preambles.items()}, self.options)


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
