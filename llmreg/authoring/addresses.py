"""What `init` needs to know of a model server's address."""

from urllib.parse import urlsplit

from llmreg.core.errors import UsageError


def host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        raise UsageError("the server's address is not a URL", "Write it like http://localhost:8000/v1.") from None


def is_local(url: str) -> bool:
    return host_of(url) in ("localhost", "127.0.0.1", "::1")
