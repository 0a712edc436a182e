"""A config's providers as targets, with the parameters that promptfoo would send and none of the keys."""

import os
import re
from collections.abc import Iterator
from typing import Any

from llmreg.authoring.addresses import host_of, is_local
from llmreg.authoring.promptfoo.keys import in_settings, masked_setting
from llmreg.authoring.promptfoo.names import slug, unused
from llmreg.authoring.promptfoo.nunjucks import ENVIRONMENT_VARIABLE, in_texts
from llmreg.authoring.promptfoo.python_code import PythonCode
from llmreg.authoring.promptfoo.source import FILE, STRUCTURED, Gap, NotCarried, Source, entries, mapping_at
from llmreg.core.convert import as_list, convert, mistyped, place, plain
from llmreg.core.errors import UsageError
from llmreg.core.secret_search import KeySearch
from llmreg.core.secrets import REDACTED, header_secrets
from llmreg.core.templates import is_template
from llmreg.providers.hosts import KEY_VARIABLES

# For each pattern of promptfoo's ids, what stands before the model's name in llmreg's.
_PREFIXES = {
    r"openai:responses:": "openai/responses/",
    r"openai:(chat:|embeddings?:|(?=ft:|[^:]+$))": "openai/",
    r"anthropic:(messages:|(?=[^:]+$))": "anthropic/",
    r"google:(?=[^:]+$)": "gemini/",
    r"vertex:(chat:|(?=[^:]+$))": "vertex_ai/",
    r"azure(openai)?:chat:": "azure/",
    r"bedrock:(converse:|(?!\w+:))": "bedrock/",
    r"ollama:chat:": "ollama_chat/",
    r"togetherai:(chat:|(?=[^:]+$))": "together_ai/",
    r"openrouter:": "openrouter/",
} | {rf"{name}:(chat:|(?=[^:]+$))": f"{name}/" for name in ("groq", "mistral", "deepseek", "xai", "cerebras")}
_SAME_PARAMETERS = (
    "temperature max_tokens max_completion_tokens top_p top_k seed stop presence_penalty frequency_penalty "
    "response_format reasoning_effort tool_choice parallel_tool_calls thinking verbosity service_tier user logit_bias"
)
_PARAMETERS = {name: name for name in _SAME_PARAMETERS.split()} | {
    **dict.fromkeys(("max_output_tokens", "maxOutputTokens", "num_predict"), "max_tokens"),
    **dict.fromkeys(("stop_sequences", "stopSequences"), "stop"),
    "topP": "top_p",
    "topK": "top_k",
    "headers": "extra_headers",
    "passthrough": "extra_body",
}
_CONNECTION = ("apiBaseUrl", "apiHost", "apiKey", "apiKeyEnvar", "apiKeyRequired", "omitDefaults", "showThinking")
_USUAL_PARAMETERS = {"max_tokens": 1024, "temperature": 0}  # promptfoo sends these unless it is told otherwise
_SENT_THE_USUAL = ("openai", "anthropic", "azure", "openrouter", "groq", "deepseek", "xai", "together_ai", "cerebras")
_REASONING_MODEL = r"(^|/)(ft:)?(o[134]|gpt-[56])"
_TAKES_NO_TEMPERATURE = r"claude-(opus-4-[7-9]|\w+-[5-9](?!\d))"
_HTTP_KEYS = ("url", "method", "headers", "body", "transformResponse", "responseParser", "maxRetries")
_TOOLS = "a model with tools: promptfoo grades the call, llmreg the answer after it. Add 'mocks' and 'tool_calls'"


class ProviderReader:
    def __init__(self, source: Source, code: PythonCode) -> None:
        self._source, self._code = source, code
        self.gaps: list[Gap] = []
        self.notes: list[str] = []
        self._variables: set[str] = set()  # those that stand for a key among a provider's settings

    def targets(self) -> dict[str, dict[str, Any]]:
        """An `http` target's templates still have the config's names for variables."""
        targets: dict[str, dict[str, Any]] = {}
        config = self._source.config
        for written, listed_at in entries(
            config, "providers" if "providers" in config else "targets", self._source.where
        ):
            for provider, where in self._providers(written, listed_at):
                try:
                    name, target = self._target(provider, where)
                    targets[unused(slug(str(provider.get("label") or name)) or "target", targets)] = target
                except NotCarried as error:
                    self.gaps.append(Gap(where, str(error)))
        return targets

    def grader(self, written: Any, where: str) -> dict[str, Any]:
        provider, where = next(self._providers(written, where))
        return self._model(str(provider.get("id")), mapping_at(provider, "config", where), where, is_target=False)

    def _providers(self, written: Any, where: str) -> Iterator[tuple[dict[str, Any], str]]:
        if isinstance(written, str) and written.startswith(FILE) and written.endswith(STRUCTURED):
            for path in self._source.files(written, where):
                for each in as_list(self._source.load(path)):
                    yield from self._providers(each, f"{path}:1")
        elif isinstance(written, str):
            yield {"id": written}, where
        elif not isinstance(written, dict):
            raise mistyped("a provider", "an id or a mapping", written, where)
        elif len(written) == 1 and isinstance(options := next(iter(written.values())), dict):
            yield {"label": options.get("id")} | options | {"id": next(iter(written))}, where
        else:
            yield written, where

    def _target(self, provider: dict[str, Any], where: str) -> tuple[str, dict[str, Any]]:
        if not isinstance(identifier := provider.get("id"), str):
            raise NotCarried("a provider with no 'id'")
        self._report_others(provider, ("id", "label", "config"), where)
        config = mapping_at(provider, "config", where)
        if identifier == "echo":
            return "echo", {"python": self._code.echo()}
        if python := re.fullmatch(r"(?:python:|file://)(?:.*/)?(.+)\.py(:[\w.]+)?", identifier):
            settings = in_texts(plain(config), lambda text: plain(self._source.included(text, where)))
            interpreter = settings.pop("pythonExecutable", None)
            target = {"python": self._code.provider(identifier, self._without_keys(settings, where), where)}
            return python[1] + (python[2] or ""), target | ({"interpreter": interpreter} if interpreter else {})
        if re.match(r"https?(://|$)", identifier):
            return "http", self._http(str(config.get("url") or identifier), config, where)
        model = self._model(identifier, config, where, is_target=True)
        return model["model"].rpartition("/")[2], model

    def _report_others(self, written: dict[str, Any], known: tuple[str, ...], where: str) -> None:
        self.gaps += (Gap(place(written, key, where), f"the provider's '{key}'") for key in written if key not in known)

    def _model(self, identifier: str, config: dict[str, Any], where: str, is_target: bool) -> dict[str, Any]:
        matches = ((re.match(pattern, identifier), prefix) for pattern, prefix in _PREFIXES.items())
        name = next((prefix + identifier[match.end() :] for match, prefix in matches if match), None)
        if identifier in ("openai:chat", "openai:responses"):
            name = config.get("model") and f"{identifier.replace(':', '/').removesuffix('/chat')}/{config['model']}"
        if not name or is_template(name) or (is_target and "embedding" in identifier):
            shown = identifier.partition(" ")[0].partition("?")[0]
            raise NotCarried(f"the provider {KeySearch().url(shown) if '://' in shown else shown}")
        self._report_others(config, (*_PARAMETERS, *_CONNECTION, "tools", "model"), where)
        model = {"model": name} | self._connection(name.partition("/")[0], config, where)
        parameters = _usual_parameters(name, config) if is_target else {}
        for key in config:
            if key in _PARAMETERS or key == "tools":
                try:
                    parameters[_PARAMETERS.get(key, key)] = self._parameter(key, config[key], where)
                except NotCarried as error:
                    self.gaps.append(Gap(place(config, key, where), f"the provider's '{key}', which has {error}"))
        if name.startswith("openai/") and re.search(_REASONING_MODEL, name):  # promptfoo leaves these out
            if "gpt-6" not in name:
                parameters.pop("temperature", None)
            if "max_output_tokens" not in config:
                parameters.pop("max_tokens", None)
        if tools := parameters.pop("tools", None):
            self.gaps.append(Gap(place(config, "tools", where), _TOOLS))
            if is_target and isinstance(tools, list) and all(map(_is_function, tools)):
                model["tools"] = tools
        return model | ({"params": parameters} if parameters else {})

    def _parameter(self, key: str, written: Any, where: str) -> Any:
        value = in_texts(plain(written), lambda text: plain(self._source.included(text, where)))
        if is_template(value):
            raise NotCarried("a template")
        if key in ("headers", "passthrough") and in_settings(value, masked_setting) != value:
            raise NotCarried("a key in it")
        return value

    def _connection(self, provider: str, config: dict[str, Any], where: str) -> dict[str, Any]:
        base = str(config.get("apiBaseUrl") or "")
        if host := config.get("apiHost"):
            base = f"https://{host}/v1" if provider == "openai" else f"https://{host}"
        if is_template(base) or KeySearch().url(base) != base:
            raise NotCarried("a provider whose address is a template or holds a key")
        try:
            hostname = host_of(base)
        except UsageError:
            raise NotCarried("a provider whose address is not a URL") from None
        key = str(config.get("apiKey") or "")
        variable: str | None = convert(config.get("apiKeyEnvar") or "", str, where, "apiKeyEnvar")
        usual = KEY_VARIABLES.get(provider, (f"{provider.upper()}_API_KEY",))[0]
        if named := ENVIRONMENT_VARIABLE.fullmatch(key):
            variable = named[1]
        elif key and (not is_local(base) or header_secrets({"apiKey": key})):
            # The provider's own variable may hold another key, which is not for this address.
            variable = _variable_name(f"key for {hostname}") if base else usual
            self.notes.append(f"{where}: the provider's key was not copied. Put it in .env as {variable}.")
        elif base and not (key or variable) and config.get("apiKeyRequired") is not False:
            variable = usual if os.environ.get(usual) or not is_local(base) else None
        connection = {"api_base": base, "api_key_env": variable if base or variable != usual else None}
        return {name: value for name, value in connection.items() if value}

    def _without_keys(self, settings: Any, where: str) -> Any:
        """Each key, and each `{{ env.NAME }}`, becomes `${NAME}`."""

        def with_variables(name: str, text: str) -> str:
            masked = masked_setting(name, ENVIRONMENT_VARIABLE.sub(r"${\1}", text))
            while REDACTED in masked:
                variable = unused(_variable_name(f"app {name}"), self._variables, "_")
                self._variables.add(variable)
                self.notes.append(f"{where}: the key in '{name}' was not copied. Put it in .env as {variable}.")
                masked = masked.replace(REDACTED, f"${{{variable}}}", 1)
            return masked

        return in_settings(settings, with_variables)

    def _http(self, url: str, config: dict[str, Any], where: str) -> dict[str, Any]:
        method, body = str(config.get("method") or "GET").upper(), plain(config.get("body"))
        if method not in ("POST", "PUT") or not isinstance(body, dict):
            raise NotCarried("an HTTP provider that does not post a mapping as its 'body'")
        self._report_others(config, _HTTP_KEYS, where)
        request = {"url": url, "headers": plain(config.get("headers")), "body": body}
        request = self._without_keys(request, where)
        target = {"http": request.pop("url"), "method": method} | {
            key: value for key, value in request.items() if value
        }
        reader = str(config.get("transformResponse") or config.get("responseParser") or "").strip()
        if path := re.fullmatch(r"json((\.[A-Za-z_]\w*|\[\d+\])+)", reader):
            target["output"] = f"${path[1]}"
        elif reader != "text":
            self.gaps.append(Gap(where, "how the HTTP reply is read. Give the target the answer's path as 'output'"))
        return target | ({"retries": plain(config["maxRetries"])} if "maxRetries" in config else {})


def _is_function(tool: Any) -> bool:
    return isinstance(tool, dict) and not tool.keys().isdisjoint(("function", "name"))


def _variable_name(words: str) -> str:
    return re.sub(r"\W+", "_", words).upper()[:60]


def _usual_parameters(model: str, config: dict[str, Any]) -> dict[str, Any]:
    if config.get("omitDefaults") or model.partition("/")[0] not in _SENT_THE_USUAL:
        return {}
    if re.search(_REASONING_MODEL, model) or "thinking" in config:
        return {}
    parameters = dict(_USUAL_PARAMETERS)
    if re.search(_TAKES_NO_TEMPERATURE, model) or (model.startswith("anthropic/") and "top_p" in config):
        del parameters["temperature"]
    return parameters
