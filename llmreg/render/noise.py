"""What `llmreg noise` says."""

from collections.abc import Iterator

from llmreg.compare.noise import Noise
from llmreg.core.text import count, percent
from llmreg.render.blocks import Block, Heading, Line, Table


def noise_blocks(noise: Noise) -> Iterator[Block]:
    runs = len(noise.rates)
    yield Heading(f"Noise: {noise.scope}")
    yield Line(
        f"Pass rate of {count(noise.cases, 'case')} over {runs} unchanged runs: {', '.join(map(percent, noise.rates))}."
    )
    spread = max(noise.rates) - min(noise.rates)
    yield Line(f"It moved by {spread * 100:.1f} points on its own (standard deviation {noise.deviation * 100:.1f}).")
    yield Line(
        f"The smallest drop that it can detect, four times in five, is {noise.detectable_drop * 100:.1f} points."
    )
    yield Line(f"Use max_drop: {noise.max_drop:g}")
    if noise.configured_inside_noise:
        text = (
            f"Your max_drop of {noise.configured_max_drop:g} is inside the noise: a drop that small happens by chance."
        )
        yield Line(text, "inconclusive")
    if noise.flaky:
        yield Heading(f"Flaky cases ({len(noise.flaky):,})")
        yield Table(
            ["case", "passed"], [[f"{c.suite}/{c.case}", f"{c.passes} of {c.samples}"] for c in noise.flaky[:50]]
        )
