"""A sample's steps, in a few lines each."""

from collections.abc import Iterator, Sequence

from llmreg.core.text import count, dollars, excerpt
from llmreg.core.transcript import ModelStep, Step
from llmreg.render.blocks import Line
from llmreg.results.outline import Outline, Outliner

_LONGEST_TEXT = 200
STEP_LABELS = {
    "model": ("input", "reply"),
    "embedding": ("input", "reply"),
    "tool": ("arguments", "result"),
    "retrieval": ("query", "documents"),
}


def step_parts(steps: Sequence[Step], outlines: Sequence[Outline], outliner: Outliner) -> Iterator[Line]:
    first_use: dict[str, int] = {}
    for number, (step, outline) in enumerate(zip(steps, outlines, strict=True), 1):
        facts = [f"{outline.kind} {excerpt(outline.name)}".rstrip()]
        if isinstance(step, ModelStep):
            facts += step_figures(step)
        yield Line(f"step {number}: {', '.join(facts)}")
        prompt = outliner.prompt(outline.preamble)
        if prompt and first_use.setdefault(outline.preamble, number) != number:
            prompt = f"as in step {first_use[outline.preamble]}"
        sent, received = STEP_LABELS[outline.kind]
        texts = {"system prompt": prompt, sent: outline.input, received: outline.output, "problem": outline.problem}
        yield from (Line(f"  {name}: {excerpt(text, _LONGEST_TEXT)}", "dim") for name, text in texts.items() if text)


def step_figures(step: ModelStep) -> Iterator[str]:
    if step.tokens_in is not None:
        yield f"{count(step.tokens_in, 'token')} in and {step.tokens_out or 0:,} out"
    yield f"cost {dollars(step.cost)}"
    if step.replayed:
        yield "replayed"
