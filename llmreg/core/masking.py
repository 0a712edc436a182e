"""Putting a placeholder, such as `[email address]`, where live traffic holds a personal detail or a key."""

import json
import re
from functools import lru_cache
from typing import Any

from llmreg.core import pii
from llmreg.core.secret_rules import SHORTEST, is_secret, naming
from llmreg.core.secrets import secrets_in

_SHORTEST_DETAIL, _SHORTEST_PIECE = 6, 3  # in characters
_KEY = "[key]"
_PHONE = "[phone number]"
_NAMES_A_PHONE = r"(?i)(phone|mobile|fax|whatsapp|msisdn|(?<![a-z])tel)[ _-]?(numbers?|num|no|s)?\d?$"
_PHONE_DIGITS = r"\+?(\(?\d[ ().-]{0,2}){7,15}"


def mask(text: str) -> str:
    """JSON stays JSON."""
    if text.startswith(("{", "[")):
        text = _mask_json(text)
    text = _mask_details(text)
    for key in _named_keys(text):
        text = text.replace(key, _KEY)
    return text


_mask_again = lru_cache(256)(mask)  # a conversation's steps repeat its texts


def _mask_json(text: str) -> str:
    try:
        data = json.loads(text)
        masked = mask_within(data)
    except (ValueError, RecursionError):
        return text
    return text if masked == data else json.dumps(masked, ensure_ascii=False)


def _mask_details(text: str) -> str:
    pieces = []
    position = 0
    for detail in sorted(pii.find(text), key=lambda detail: (detail.start, -detail.end)):
        if detail.start >= position:
            pieces += [text[position : detail.start], f"[{detail.kind}]"]
        position = max(position, detail.end)
    return "".join(pieces) + text[position:]


def _named_keys(text: str) -> list[str]:
    """Those that only their place gives away, as after `password=` or in a URL. The longest come first."""
    if ":" not in text and "=" not in text and "--" not in text:
        return []
    # In quoted JSON, a backslash at the end belongs to the quotation mark after it.
    keys = {key.rstrip("\\") for key in secrets_in(text)}
    return sorted((key for key in keys if len(key) >= SHORTEST and "[" not in key), key=lambda key: (-len(key), key))


def mask_within(data: Any, name: str = "") -> Any:
    """The same for every value in a structure. `name`, under which it stands, may say what a bare value is."""
    if isinstance(data, dict):
        return {mask_within(key): mask_within(value, str(key)) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [mask_within(item, name) for item in data]
    if not isinstance(data, str | int) or len(text := str(data)) < _SHORTEST_DETAIL:
        return data
    if re.search(_NAMES_A_PHONE, name) and re.fullmatch(_PHONE_DIGITS, text):
        return _PHONE
    if isinstance(data, str) and is_secret(data, naming(name)):
        return _KEY
    masked = _mask_again(text)
    return data if masked == text else masked


def mask_quoting(text: str, source: str) -> str:
    """Mask a text that quotes `source`. A quotation that is cut short with `...` may hold part of a detail."""
    text = mask(text)
    if "..." not in text:
        return text
    placeholders = {detail.text: f"[{detail.kind}]" for detail in pii.find(source)}
    for whole, placeholder in (dict.fromkeys(_named_keys(source), _KEY) | placeholders).items():
        for size in range(len(whole), _SHORTEST_PIECE - 1, -1):
            text = text.replace(f"{whole[:size]}...", f"{placeholder}...")
            text = text.replace(f"...{whole[-size:]}", f"...{placeholder}")
    return text
