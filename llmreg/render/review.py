"""What `llmreg review` shows of one output. The judges' verdicts are left out, so that they sway nobody."""

from collections.abc import Iterator

from llmreg.render.blocks import Block, Heading, Line, Quote
from llmreg.render.detail import answer_parts
from llmreg.results.record import Result, Sample


def question_blocks(position: str, result: Result, sample: Sample, criterion: str) -> Iterator[Block]:
    yield Line("")
    yield Heading(f"{position}: {result.suite}/{result.case}")
    asked = "" if sample.messages else result.input  # a conversation shows its own input
    for name, text in (("input", asked), ("expected", result.expected), ("note", result.note)):
        if text:
            yield Line(f"{name}:", "dim")
            yield Quote(text)
    yield Line("answer:", "dim")
    yield from answer_parts(sample)
    yield Heading(criterion)
    yield Line("p pass, f fail, c comment first, s skip, q quit", "dim")
