"""Keeping keys out of everything that is stored or printed."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import quote, urlsplit

REDACTED = "[redacted key]"
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)(_?\d+)?$", re.IGNORECASE)
_PLAINLY_SECRET_NAME = re.compile("API|ACCESS|PRIVATE|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
SECRET_HEADER = re.compile("auth|key|token|secret|cookie|password|signature|credential", re.IGNORECASE)
_SHORTEST = 8  # a shorter value would also match ordinary words


def public_url(url: str) -> str:
    """A URL without its credentials and query, either of which may hold a key."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def looks_like_key(value: str) -> bool:
    """For a value whose name leaves it in doubt, as in `PARTITION_KEY=customer_id`."""
    return len(value) >= 20 or bool(re.search(r"[^A-Za-z_ .-]", value))


def header_secrets(headers: Mapping[str, Any]) -> list[str]:
    return [word for name, value in headers.items() if SECRET_HEADER.search(name) for word in str(value).split()]


class Redactor:
    """Removes the environment's keys, and any others that it is given, from text."""

    def __init__(self, known: Iterable[str] = ()) -> None:
        self._forms: list[str] = []
        self.add(os.environ, known)

    def add(self, environment: Mapping[str, str], known: Iterable[str] = ()) -> None:
        values = {value.strip() for value in known}
        for name, value in environment.items():
            # POSTGRES_PASSWORD=postgres is a word that answers may rightly contain.
            plainly_secret = _PLAINLY_SECRET_NAME.search(name) and (len(value) >= 16 or not value.isalpha())
            if _SECRET_NAME.search(name) and (plainly_secret or looks_like_key(value)):
                values.add(value.strip())
        self._known: set[str] = set()
        self._forms: list[str] = []
        self.learn(values)

    def learn(self, secrets: Iterable[str]) -> None:
        """Remove these too from now on, as when an application is seen to send a key that it loaded for itself."""
        if new := {value for value in secrets if len(value) >= _SHORTEST} - self._known:
            self._known |= new
            forms = {form for value in self._known for form in (value, quote(value, safe=""), json.dumps(value)[1:-1])}
            self._forms = sorted(forms.union(self._forms), key=len, reverse=True)

    def __call__(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(form, REDACTED)
        return text

    def within(self, data: Any) -> Any:
        """The same for every string in a structure."""
        if isinstance(data, dict):
            return {self(key): self.within(value) for key, value in data.items()}
        if isinstance(data, list | tuple):
            return [self.within(item) for item in data]
        return self(data) if isinstance(data, str) else data
