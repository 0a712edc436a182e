"""Keeping a config's keys out of the files that are written, which are meant to be committed."""

import re
from collections.abc import Callable
from typing import Any

from llmreg.core.secret_rules import Naming, is_secret, is_uuid, looks_random, naming
from llmreg.core.secret_search import REDACTED, KeySearch
from llmreg.core.secrets import redact
from llmreg.core.text import to_json

_LONG_WORD = r"[\w+/=.~-]{20,}"
_NAMES_A_THING = r"(?i).*(ids?|name|model|deployment|version|path|file|dir|executable)"


def learn_keys(data: Any) -> None:
    """Tell the redactor of those that a name gives away, and of those whose shape does."""
    search = KeySearch()

    def look_at(name: str, text: str) -> str:
        search.named(name, text)
        return text

    in_settings(data, look_at)
    words = set(re.findall(r"(?<![\w-])[\w-]{20,}", to_json(data).replace("\\n", " ")))
    redact.learn([*search.found, *(word for word in words if is_secret(word, Naming.PLAIN))])


def in_settings(data: Any, edit: Callable[[str, str], str], name: str = "") -> Any:
    """Edit each text and whole number, given its name. Under `auth`, the name of `value` is `auth_value`."""
    if isinstance(data, dict):
        return {key: in_settings(item, edit, _telling_name(name, str(key))) for key, item in data.items()}
    if isinstance(data, list):
        return [in_settings(item, edit, name) for item in data]
    if isinstance(data, str):
        return edit(name, data)
    if isinstance(data, int) and is_secret(str(data), naming(name)):
        return edit(name, str(data))
    return data


def _telling_name(outer: str, own: str) -> str:
    only_the_outer_tells = naming(own) is Naming.PLAIN and naming(outer) is Naming.SECRET
    return f"{outer}_{own}" if only_the_outer_tells else own


def masked_setting(name: str, text: str) -> str:
    """Among a provider's settings, a random word is taken for a key unless its name says what else it is."""
    if name == "url":
        return KeySearch().url(text)
    text = KeySearch().named(name, text)
    is_one_word = re.fullmatch(_LONG_WORD, text) and not re.fullmatch(_NAMES_A_THING, name)
    if "://" in text or not (is_one_word or naming(name) is Naming.SECRET):
        return text
    return re.sub(
        _LONG_WORD, lambda word: REDACTED if looks_random(word[0]) and not is_uuid(word[0]) else word[0], text
    )


def redacted(data: Any) -> Any:
    """Without the keys that were learnt, even where one is a mapping's own key or a number."""
    if isinstance(data, dict):
        return {redacted(key): redacted(item) for key, item in data.items()}
    if isinstance(data, list):
        return list(map(redacted, data))
    if isinstance(data, str | int) and (text := redact(str(data))) != str(data):
        return text
    return data
