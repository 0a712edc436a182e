"""Embeddings, from any litellm model or from a small local one. Texts are cached singly and sent in batches."""

import math
import os
from array import array
from functools import cached_property
from typing import Any

from llmreg.core.text import digest
from llmreg.formats.base import TokenUsage
from llmreg.providers.batching import Batched
from llmreg.providers.endpoint import CallFailed, Endpoint, Reply
from llmreg.providers.local import LocalModel
from llmreg.providers.model import LITELLM_MODULE, Model
from llmreg.providers.pricing import BYTES_PER_TOKEN

LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"
_LOCAL_WINDOW = 256  # tokens; the length that the model was tuned for
_LOCAL_DIMENSIONS = 384
_WINDOWS_AT_ONCE = 8
_HOSTED_WINDOW = 4000  # characters


def cosine(first: bytes, second: bytes) -> float:
    a, b = array("f", first), array("f", second)
    lengths = math.hypot(*a) * math.hypot(*b)
    return math.fsum(map(float.__mul__, a, b)) / lengths if lengths else 0.0


def embedder(model: Model | None) -> Endpoint:
    """Its requests are texts. A text too long for the model is embedded in pieces, which are averaged."""
    return _Local() if model is None or model.name == "local" else _Hosted(model)


class _Hosted(Batched):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self._model, self.name, self.limits, self.setup_fix = model, model.name, model.spec, model.setup_fix

    def key(self, request: str) -> str:
        return digest([self._model.identity, "embed", request], 16)

    def missing_key(self) -> str | None:
        return self._model.missing_key()

    def secrets(self) -> list[str]:
        return self._model.secrets()

    @property
    def has_price(self) -> bool:
        return self._model.has_price

    def estimate(self, request: str) -> tuple[float | None, float | None]:
        return self._cost(len(request) // BYTES_PER_TOKEN), self._cost(len(request.encode()))

    def _cost(self, tokens: int) -> float | None:
        return self._model.cost(TokenUsage(tokens, 0))

    def slow_import(self, request: str) -> str:
        return LITELLM_MODULE

    async def close(self) -> None:
        await self._model.close()

    async def send_batch(self, texts: list[str]) -> list[Reply]:
        from llmreg.providers import via_litellm

        pieces = [[text[at : at + _HOSTED_WINDOW] for at in range(0, len(text), _HOSTED_WINDOW)] for text in texts]
        request = self._model.spec.params | {"input": [piece for each in pieces for piece in each]}
        body = await via_litellm.embed(self._model.connection, request)
        replies, characters = [], sum(map(len, texts))
        try:
            vectors = iter([item["embedding"] for item in sorted(body["data"], key=lambda item: item["index"])])
            for text, each in zip(texts, pieces, strict=True):
                weighted = [[len(piece) / len(text) * value for value in next(vectors)] for piece in each]
                tokens = round(
                    ((body.get("usage") or {}).get("prompt_tokens") or characters / BYTES_PER_TOKEN)
                    * len(text)
                    / characters
                )
                vector = array("f", map(sum, zip(*weighted, strict=True))).tobytes()
                replies.append(Reply(vector=vector, tokens_in=tokens, cost=self._cost(tokens)))
        except (LookupError, StopIteration, TypeError, ValueError):
            raise CallFailed("the reply does not hold one embedding for each text") from None
        return replies


class _Local(LocalModel):
    name = LOCAL_MODEL
    packages = ("huggingface_hub", "onnxruntime", "py3langid", "tokenizers")
    when_missing = (
        "'similar' needs an embedding model",
        "Install llmreg with its 'local' extra, or set 'embeddings: MODEL' to use a hosted model.",
    )
    language_fix = "Set 'embeddings: MODEL' to a multilingual model, and give 'similar' 'contradictions: judges'."
    setup_fix = "The first use downloads it (90 MB) from huggingface.co. Or set 'embeddings: MODEL'."

    @cached_property
    def _session(self) -> Any:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # for older releases, which do not read the variable
        return onnxruntime.InferenceSession(self.file("onnx/model.onnx"), providers=["CPUExecutionProvider"])

    def compute(self, texts: list[str]) -> list[Reply]:
        import numpy

        tokenizer, session = self.tokenizer, self._session
        windows, step = [], _LOCAL_WINDOW - 2
        for index, encoding in enumerate(tokenizer.encode_batch(texts)):
            first, *inner, last = encoding.ids
            windows += [(index, [first, *inner[at : at + step], last]) for at in range(0, len(inner) or 1, step)]
        windows.sort(key=lambda window: len(window[1]))  # like lengths together waste the least padding
        sums = numpy.zeros((len(texts), _LOCAL_DIMENSIONS), numpy.float32)
        for at in range(0, len(windows), _WINDOWS_AT_ONCE):
            group = windows[at : at + _WINDOWS_AT_ONCE]
            ids = numpy.array([tokens + [0] * (len(group[-1][1]) - len(tokens)) for _, tokens in group], numpy.int64)
            inputs = {"input_ids": ids, "attention_mask": (ids != 0).astype(numpy.int64), "token_type_ids": ids * 0}
            for (index, tokens), states in zip(group, session.run(None, inputs)[0], strict=True):
                sums[index] += states[: len(tokens)].sum(axis=0)
        return [Reply(vector=row.tobytes(), cost=0) for row in sums]
