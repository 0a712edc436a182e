"""Where a model is, and which key may be sent there."""

import os

from llmreg.core.secret_search import KeySearch
from llmreg.providers import catalogue
from llmreg.providers.hosts import HOSTS, KEY_VARIABLES, Key
from llmreg.providers.spec import ModelSpec

NO_KEY = Key("no-key", "")  # some servers want one, and litellm would fall back on OPENAI_API_KEY
# These have no public endpoint: their own key is meant for whichever `api_base` the suite names.
_OWN_ENDPOINT = ("azure", "azure_ai", "hosted_vllm", "litellm_proxy", "ollama", "ollama_chat", "lm_studio")


class Connection:
    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self.provider = catalogue.provider_of(spec.model)
        self._variable_prefix = self.provider.removesuffix("_chat").upper()
        self.base = self._configured_base()  # None for the provider's own
        self._key_variables = self._allowed_key_variables()
        keys = (Key(os.environ.get(name, "").strip(), name) for name in self._key_variables)
        self.key = next((key for key in keys if key.value), None)

    @property
    def address(self) -> str | None:
        """None where only litellm knows it."""
        host = HOSTS.get(self.provider)
        return self.base or (host.base if host else None)

    def _configured_base(self) -> str | None:
        endings = ("BASE_URL", "API_BASE") if self.provider == "openai" else ("API_BASE", "BASE_URL")
        urls = (self.spec.api_base, *(os.environ.get(f"{self._variable_prefix}_{ending}") for ending in endings))
        return next((url.strip().rstrip("/") for url in urls if url), None)

    def _allowed_key_variables(self) -> tuple[str, ...]:
        if self.spec.api_key_env:
            return (self.spec.api_key_env,)
        if self.provider in _OWN_ENDPOINT:
            return (f"{self._variable_prefix}_API_KEY",)
        if self.spec.api_base:
            return ()  # or an edit to a suite could send the provider's key anywhere
        return KEY_VARIABLES.get(self.provider, ())

    def missing_key(self) -> str | None:
        needed = self.spec.api_key_env or (not self.base and self.provider in KEY_VARIABLES)
        return self._key_variables[0] if needed and not self.key else None

    def secrets(self) -> list[str]:
        search = KeySearch()
        search.url(self.base or "")
        search.data(self.spec.params)
        return [self.key.value, *search.found] if self.key else search.found

    def setup_fix(self) -> str:
        key_name = self.spec.api_key_env or KEY_VARIABLES.get(self.provider, ("the provider's key",))[0]
        if self.spec.api_base and not self.spec.api_key_env:
            key_name = "'api_key_env' (no key is sent to a suite's own 'api_base' without it)"
        return f"Check the model's name, its endpoint and {key_name}."
