"""Keeping keys out of everything that is stored or printed."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar
from urllib.parse import quote, quote_plus, urlsplit

import msgspec

from llmreg.core.secret_rules import is_ordinary
from llmreg.core.secret_search import REDACTED as REDACTED
from llmreg.core.secret_search import KeySearch

# Any header that could hold a key. `header_secrets` is stricter, since what it finds is removed from answers.
SECRET_HEADER = re.compile("auth|key|token|secret|cookie|password|signature|credential", re.IGNORECASE)
T = TypeVar("T")


def public_url(url: str) -> str:
    """A URL without its credentials and query, either of which may hold a key."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def header_secrets(headers: Mapping[str, Any]) -> list[str]:
    search = KeySearch()
    search.data(dict(headers))
    return search.found


def url_secrets(url: str) -> list[str]:
    search = KeySearch()
    search.url(url)
    return search.found


def secrets_in(text: str) -> list[str]:
    search = KeySearch()
    search.text(text)
    return search.found


def variable_secrets(variables: Iterable[tuple[str, str]]) -> list[str]:
    search = KeySearch()
    for name, value in variables:
        search.variable(name, value)
    return search.found


class Redactor:
    """Removes the environment's keys, and any others that it has learnt, from text."""

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._variables_seen: set[tuple[str, str]] | None = None  # none until it is first used
        self._forms: list[str] = []
        self._forms_in_json: list[bytes] = []

    def learn(self, secrets: Iterable[str]) -> None:
        """Remove these too from now on, as when an application is seen to send a key that it loaded for itself."""
        if new := {value for value in set(secrets) - self._known if not is_ordinary(value)}:
            self._known |= new
            self._forms = sorted({*self._forms, *(form for value in new for form in _forms(value))}, key=_longest_first)
            self._forms_in_json = [msgspec.json.encode(form)[1:-1] for form in self._forms]

    def learn_environment(self) -> None:
        """Look at the variables again, since a program that uses llmreg may have set more."""
        variables = set(os.environ.copy().items())
        self.learn(variable_secrets(variables - (self._variables_seen or set())))
        self._variables_seen = variables

    @property
    def knows_keys(self) -> bool:
        if self._variables_seen is None:
            self.learn_environment()
        return bool(self._forms)

    def __call__(self, text: str) -> str:
        if self.knows_keys:
            for form in self._forms:
                text = text.replace(form, REDACTED)
        return text

    def within(self, data: Any) -> Any:
        """The same for every string in a structure."""
        if isinstance(data, dict):
            return {self.within(key): self.within(value) for key, value in data.items()}
        if isinstance(data, list | tuple):
            return [self.within(item) for item in data]
        return self(data) if isinstance(data, str) else data

    def finds_key_in(self, encoded_json: bytes) -> bool:
        return self.knows_keys and any(form in encoded_json for form in self._forms_in_json)

    def record(self, value: T) -> T:
        """The same for one of llmreg's own values. One that holds no key is returned as it is."""
        if not self.knows_keys:
            return value
        encoded = msgspec.json.encode(value, enc_hook=str)
        if not self.finds_key_in(encoded):
            return value
        return msgspec.convert(self.within(msgspec.json.decode(encoded)), type(value))


def _forms(secret: str) -> set[str]:
    """As it is, and as it stands in a URL, in JSON and in a Python error."""
    if re.search("[\ud800-\udfff]", secret):  # bytes of a variable that are not text cannot be stored either
        return set()
    in_json = json.dumps(secret)[1:-1]
    escaped = (in_json, in_json.replace("/", "\\/"), json.dumps(secret, ensure_ascii=False)[1:-1], repr(secret)[1:-1])
    return {secret, quote(secret), quote(secret, safe=""), quote_plus(secret), *escaped}


def _longest_first(form: str) -> tuple[int, str]:
    return -len(form), form


# One for the process, so that a key which any part has seen is kept out of what every other part writes.
redact = Redactor()
