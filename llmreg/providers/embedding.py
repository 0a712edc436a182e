"""Embeddings, from any litellm model or from a small local one. Texts are cached singly and sent in batches."""

import math
import os
from abc import abstractmethod
from array import array
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from llmreg.core.errors import UsageError
from llmreg.core.text import digest
from llmreg.formats.base import TokenUsage
from llmreg.providers.endpoint import CallFailed, Endpoint, Limits, Reply
from llmreg.providers.model import LITELLM_MODULE, Model
from llmreg.providers.pricing import BYTES_PER_TOKEN

if TYPE_CHECKING:
    import asyncio

    from llmreg.providers.http import HttpClient

LOCAL_MODEL = "Xenova/all-MiniLM-L6-v2"
_BATCH = 64
_LOCAL_WINDOW = 256  # tokens; the length that the model was tuned for
_HOSTED_WINDOW = 4000  # characters


def cosine(first: bytes, second: bytes) -> float:
    a, b = array("f", first), array("f", second)
    lengths = math.hypot(*a) * math.hypot(*b)
    return math.fsum(map(float.__mul__, a, b)) / lengths if lengths else 0.0


def embedder(model: Model | None) -> "Embedder":
    return _Local() if model is None or model.name == "local" else _Hosted(model)


class Embedder(Endpoint):
    """Its requests are texts. A text too long for the model is embedded in pieces, which are averaged."""

    default_concurrency = _BATCH

    def __init__(self) -> None:
        self._queue: list[tuple[str, asyncio.Future[Reply]]] = []
        self._worker: asyncio.Task[None] | None = None

    @abstractmethod
    async def embed(self, texts: list[str]) -> list[Reply]: ...

    async def send(self, request: str, http: "HttpClient") -> Reply:
        import asyncio

        waiting: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
        self._queue.append((request, waiting))
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._drain())
        return await waiting

    async def _drain(self) -> None:
        import asyncio

        await asyncio.sleep(0.005)  # lets a batch gather
        while self._queue:
            batch, self._queue = self._queue[:_BATCH], self._queue[_BATCH:]
            outcomes: list[Any]
            try:
                outcomes = await self.embed([text for text, _ in batch])
            except Exception as error:
                outcomes = [error] * len(batch)
            for (_, waiting), outcome in zip(batch, outcomes, strict=True):
                if waiting.done():
                    continue
                if isinstance(outcome, Exception):
                    waiting.set_exception(outcome)
                else:
                    waiting.set_result(outcome)


class _Hosted(Embedder):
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

    async def embed(self, texts: list[str]) -> list[Reply]:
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


class _Local(Embedder):
    name, limits, billed = LOCAL_MODEL, Limits(retries=0, timeout=600), False
    setup_fix = "The first use downloads it (90 MB) from huggingface.co. Or set 'embeddings: MODEL'."

    def __init__(self) -> None:
        super().__init__()
        self._loaded: tuple[Any, Any] | None = None

    def key(self, request: str) -> str:
        return digest([self.name, request], 16)

    def estimate(self, request: str) -> tuple[float | None, float | None]:
        return 0, 0

    def require_installed(self) -> None:
        if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
            fix = "Install llmreg with its 'local' extra, or set 'embeddings: MODEL' to use a hosted model."
            raise UsageError("'similar' needs an embedding model", fix)

    async def embed(self, texts: list[str]) -> list[Reply]:
        import asyncio

        return await asyncio.to_thread(self._embed, texts)

    def _load(self) -> tuple[Any, Any]:
        os.environ.update(ORT_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
        import huggingface_hub
        import onnxruntime
        import tokenizers

        def fetch(name: str) -> str:
            cached = huggingface_hub.try_to_load_from_cache(self.name, name)
            try:
                return cached if isinstance(cached, str) else str(huggingface_hub.hf_hub_download(self.name, name))
            except Exception as error:
                raise CallFailed(f"cannot download {name}: {error}", "setup") from None

        tokenizer = tokenizers.Tokenizer.from_file(fetch("tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer, onnxruntime.InferenceSession(fetch("onnx/model.onnx"), providers=["CPUExecutionProvider"])

    def _embed(self, texts: list[str]) -> list[Reply]:
        import numpy

        tokenizer, session = self._loaded = self._loaded or self._load()
        windows, step = [], _LOCAL_WINDOW - 2
        for index, encoding in enumerate(tokenizer.encode_batch(texts)):
            first, *inner, last = encoding.ids
            windows += [(index, [first, *inner[at : at + step], last]) for at in range(0, len(inner) or 1, step)]
        windows.sort(key=lambda window: len(window[1]))  # like lengths together waste the least padding
        sums = numpy.zeros((len(texts), 384), numpy.float32)
        for at in range(0, len(windows), 8):
            group = windows[at : at + 8]
            ids = numpy.array([tokens + [0] * (len(group[-1][1]) - len(tokens)) for _, tokens in group], numpy.int64)
            inputs = {"input_ids": ids, "attention_mask": (ids != 0).astype(numpy.int64), "token_type_ids": ids * 0}
            for (index, tokens), states in zip(group, session.run(None, inputs)[0], strict=True):
                sums[index] += states[: len(tokens)].sum(axis=0)
        return [Reply(vector=row.tobytes(), cost=0) for row in sums]
