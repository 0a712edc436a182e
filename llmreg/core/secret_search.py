"""Finding the keys in settings: variables, URLs, request bodies and a command's arguments."""

import base64
import contextlib
import json
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, unquote_plus

from llmreg.core.secret_rules import Naming, is_ordinary, is_secret, is_uuid, looks_random, naming

REDACTED = "[redacted key]"
_URL = r"""[A-Za-z][\w+.-]{0,30}://[^\s"'<>]+"""
_URL_PARTS = r"(?s)([^/?#]*://)?([^/?#]*@)?([^/?#]*)([^?#]*)(.*)"  # scheme, credentials, host, path and the rest
_AUTH_SCHEME = r"(?i)(bearer|basic|token|bot|api-?key|key) +"
# NAME=value, "name": "value", Name: Bearer value and --name value.
_ASSIGNMENT = (
    r"""(?P<name>(?<![\w-])--[\w-]{1,60} +(?!-)|(?<![\w-])[\w-]{1,60}["']? ?[=:] ?)"""
    r"""(?=["']?(?:(?i:bearer|basic|token) )?(?P<value>[^\s"';&,]+))"""
)
_KEY_IN_PATH = r"(?i)hook|trigger|token|secret|(\b|api)keys?\b|/bot"
_OFTEN_A_MODE = r"(?i)-*(auth|cookie|credentials)"  # as in --auth none
_USER_FLAGS = ("-u", "--user")  # as curl takes user:password


class KeySearch:
    """Each method returns its argument with the keys masked, and adds them to `found`.

    Some values are masked but not added, since answers may rightly hold them: a word as a password, or an id.
    """

    def __init__(self) -> None:
        self.found: list[str] = []

    def variable(self, name: str, value: str) -> None:
        """A variable may hold a link that answers give, so only a webhook's path is taken for a key."""
        self.named(name, value)
        if "hook" in name.lower() and "://" in value:
            self.url(value)

    def data(self, value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: self.data(item, str(key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self.data(item, name) for item in value]
        return self.named(name, value) if isinstance(value, str) else value

    def arguments(self, words: list[str]) -> list[str]:
        masked = []
        for before, word in zip(["", *words], words, strict=False):
            if before in _USER_FLAGS and ":" in word:
                masked.append(self._credentials(word, ""))
            elif re.fullmatch(_URL, word):
                masked.append(self.url(word))
            elif re.fullmatch(r"--?[\w-]{2,}", before) and not word.startswith("-"):
                masked.append(self.named(before, word))
            elif re.fullmatch(r"\w[\w-]*", word) and looks_random(word) and not is_uuid(word):
                masked.append(self._mask_if(word, Naming.MAYBE))  # no flag says what else it is
            else:
                masked.append(self.named("", word))
        return masked

    def named(self, name: str, value: str) -> str:
        named = naming(name)
        bare = value.strip()
        if scheme := re.match(_AUTH_SCHEME, bare):
            bare = bare[scheme.end() :]
            if named is not Naming.SECRET and scheme[1].lower() == "bearer":
                named = Naming.MAYBE
        if not bare or re.fullmatch(_URL, bare) or "{{" in bare or "${" in bare:
            return self.text(value)
        if "cookie" in name.lower() and "=" in bare:
            return re.sub(r"(?<==)[^;]+", lambda match: self._mask_if(match[0], Naming.MAYBE), value)
        if bare.startswith("{"):
            with contextlib.suppress(ValueError, RecursionError):
                self.data(json.loads(bare))  # such as a service account's file
        if is_secret(bare, named):
            # An error may quote one line of a private key, or one key of a list.
            self.found += [bare, *filter(looks_random, re.split(r"[\s,;:]+", bare))]
            if bare.count(":") == 1:
                self.found.append(_as_basic_auth(bare))
        elif named is not Naming.SECRET or (re.fullmatch(_OFTEN_A_MODE, name) and bare.isalpha()):
            return self.text(value)
        return value.replace(bare, REDACTED)

    def text(self, text: str) -> str:
        """Free text, such as a shell's command line or a connection string."""
        text = re.sub(_URL, lambda match: self.url(match[0], is_endpoint=False), text)
        for match in list(re.finditer(_ASSIGNMENT, text)):
            named = naming(match["name"])
            value = match["value"]
            if named is Naming.SECRET and match["name"].rstrip().endswith(":") and not re.search(r"\d", value):
                named = Naming.MAYBE  # prose has colons too
            if not re.search(r"[${]|://|^\[redacted", value):
                text = text.replace(value, self._mask_if(value, named))
        return text

    def url(self, url: str, is_endpoint: bool = True) -> str:
        parts = re.fullmatch(_URL_PARTS, url)
        assert parts  # every part is optional
        scheme, credentials, host, path, rest = parts.groups("")
        if credentials:
            credentials = self._credentials(credentials[:-1], f"@{host}") + "@"
        if is_endpoint or "hook" in f"{host}{path}".lower():
            path = _replace_segments(path, lambda before, segment: self._segment(host + before, segment))
        return scheme + credentials + host + path + re.sub(r"([^?&#=]+)=([^&#]+)", self._parameter, rest)

    def _credentials(self, credentials: str, at_host: str) -> str:
        user, _, password = credentials.partition(":")
        if "${" in credentials or REDACTED in credentials:
            return credentials
        if password not in ("", user) or is_secret(user, Naming.MAYBE):
            self.found.append(_as_basic_auth(f"{unquote(user)}:{unquote(password)}"))
        if not password:
            return self._mask_if(user, Naming.MAYBE)
        if not is_ordinary(unquote(password)):
            self.found += [password, unquote(password)]
        elif password != user:
            self.found.append(credentials + at_host)  # the word is a secret only in this place
        return f"{self._mask_if(user, Naming.MAYBE)}:{REDACTED}"

    def _segment(self, before: str, segment: str) -> str:
        if "{" in segment or not looks_random(segment):
            return segment
        names_a_resource = is_uuid(segment) or before.endswith("s/")  # as in /documents/ID
        if re.search(_KEY_IN_PATH, before) or not names_a_resource or is_secret(segment, Naming.PLAIN):
            self.found += [segment, unquote(segment)]
        return REDACTED

    def _parameter(self, match: re.Match[str]) -> str:
        name, value = match.groups()
        named = Naming.MAYBE if name == "code" else naming(name)  # Azure Functions call their key that
        if "{" in value or not is_secret(unquote_plus(value), named):
            return match[0]
        self.found += [value, unquote(value)]
        return f"{name}={REDACTED}"

    def _mask_if(self, value: str, named: Naming) -> str:
        if not is_secret(value, named):
            return value
        self.found.append(value)
        return REDACTED


def _as_basic_auth(credentials: str) -> str:
    """As `user:password` is sent in a header, which an error or an echo may quote."""
    return base64.b64encode(credentials.encode(errors="replace")).decode()


def _replace_segments(path: str, replacement: Callable[[str, str], str]) -> str:
    """`replacement` is given the path so far, and the segment."""
    return re.sub(r"[^/]+", lambda match: replacement(path[: match.start()], match[0]), path)
