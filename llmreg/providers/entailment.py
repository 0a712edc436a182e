"""Whether one text contradicts another or implies it, by a small local model."""

from array import array
from typing import NamedTuple

from llmreg.providers.endpoint import Reply
from llmreg.providers.local import LocalModel


class Relation(NamedTuple):
    """The probabilities that a premise contradicts a claim, implies it, or does neither. The order is the model's."""

    contradicts: float
    implies: float
    neutral: float

    @classmethod
    def of(cls, reply: Reply) -> "Relation":
        return cls(*array("f", reply.vector))


class EntailmentModel(LocalModel):
    """Its requests are pairs of a premise and a claim."""

    name = "cross-encoder/nli-deberta-v3-xsmall"
    packages = ("huggingface_hub", "numpy", "py3langid", "safetensors", "threadpoolctl", "tokenizers")
    when_missing = (
        "'similar' needs a model to find contradictions, since embeddings cannot tell a statement from its negation",
        "Install llmreg with its 'local' extra, or give the check 'contradictions: judges' and the suite 'judges'.",
    )
    language_fix = "Give 'similar' 'contradictions: judges', and the suite 'judges'."
    setup_fix = "The first use downloads it (290 MB) from huggingface.co. Or give 'similar' 'contradictions: judges'."

    def compute(self, pairs: list[tuple[str, str]]) -> list[Reply]:
        from llmreg.providers import deberta

        network = deberta.load(self.file("model.safetensors"))
        sequences = [encoding.ids for encoding in self.tokenizer.encode_batch(pairs)]
        return [Reply(vector=row.tobytes(), cost=0) for row in network.classify(sequences)]
