"""Small English models from Hugging Face that run in this process. They come with the `local` extra."""

import os
from abc import abstractmethod
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from llmreg.core.errors import UsageError
from llmreg.core.text import digest, quoted
from llmreg.providers.batching import Batched
from llmreg.providers.endpoint import CallFailed, Limits, Reply
from llmreg.providers.language import reads_as_english


class LocalModel(Batched):
    limits, billed = Limits(retries=0, timeout=600), False
    packages: tuple[str, ...]
    language_fix: str  # what to do about text that is not English
    when_missing: tuple[str, str]  # the cause and the fix to show if one of the packages is not installed

    @abstractmethod
    def compute(self, requests: list[Any]) -> list[Reply]:
        """Runs in a thread of its own."""

    def key(self, request: Any) -> str:
        return digest([self.name, request], 16)

    def estimate(self, request: Any) -> tuple[float | None, float | None]:
        return 0, 0

    def require_installed(self) -> None:
        if not all(map(find_spec, self.packages)):
            raise UsageError(*self.when_missing)

    async def send_batch(self, requests: list[Any]) -> list[Reply | CallFailed]:
        import asyncio

        return await asyncio.to_thread(self._answer, requests)

    def _answer(self, requests: list[Any]) -> list[Reply | CallFailed]:
        refusals = [self._refusal(request) for request in requests]
        readable = [request for request, refusal in zip(requests, refusals, strict=True) if not refusal]
        replies = iter(self.compute(readable) if readable else [])
        return [refusal or next(replies) for refusal in refusals]

    def _refusal(self, request: str | tuple[str, ...]) -> CallFailed | None:
        for text in [request] if isinstance(request, str) else request:
            if not reads_as_english(text):
                return CallFailed(f"it reads only English, and not {quoted(text, 60)}. {self.language_fix}", "final")
        return None

    def file(self, name: str) -> str:
        """The path of one of the model's files, which is downloaded the first time."""
        os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
        import huggingface_hub

        cached = huggingface_hub.try_to_load_from_cache(self.name, name)
        try:
            return cached if isinstance(cached, str) else str(huggingface_hub.hf_hub_download(self.name, name))
        except Exception as error:
            raise CallFailed(f"cannot download {name}: {error}", "setup") from None

    @cached_property
    def tokenizer(self) -> Any:
        import tokenizers

        tokenizer = tokenizers.Tokenizer.from_file(self.file("tokenizer.json"))
        tokenizer.no_padding()
        tokenizer.no_truncation()
        return tokenizer
