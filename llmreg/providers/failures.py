"""Why an attempt failed, and so whether another is worth making."""

import re
import time
from collections.abc import Mapping
from typing import Literal

from llmreg.core.errors import SampleError
from llmreg.providers.reply import Reply

FailureKind = Literal[
    "passing",  # try again
    "timeout",
    "throttled",  # try again, more slowly
    "final",  # this request alone is refused
    "setup",  # a bad key, name or address
    "quota",  # the account can make no more calls
]

_OVERLOADED, _NO_SPARE_CAPACITY = 529, 498  # Anthropic's and Groq's own statuses
_SEARCHED_CHARACTERS = 2000
_NO_QUOTA = re.compile(
    "insufficient_quota|billing_hard_limit_reached"  # OpenAI
    "|credit balance is too low|enforced_spend_limit_reached|reached your [a-zA-Z ]{0,40}usage limits"  # Anthropic
    "|blocked_api_access"  # Groq
)
_BAD_SETUP = re.compile(
    r"model.{0,80}(not.found|not exist|not a valid|not supported\W*$|decommissioned)|(invalid|unknown|no such).model"
    r"|api.key.(is )?(not valid|invalid)|(invalid|incorrect).(x-)?api.key",
    re.IGNORECASE,
)
_MODERATED = re.compile("moderat|flagged|guardrail|safety|content.(policy|filter)", re.IGNORECASE)
_RETRY_DELAY = re.compile(r"""retryDelay\\?["']:\s*\\?["'](\d+(?:\.\d+)?)s""")  # Google's RetryInfo


class CallFailed(SampleError):
    """One attempt failed."""

    def __init__(self, message: str, kind: FailureKind = "passing", retry_after: float | None = None) -> None:
        super().__init__(message)
        self.kind, self.retry_after = kind, retry_after
        self.response: tuple[int, str] | None = None  # the status and body of an HTTP error
        self.billed: Reply | None = None  # the tokens and cost of an answer that was paid for and is no use

    @property
    def is_refusal(self) -> bool:
        """Whether a server answered, and would answer alike. An application's exception may not come again."""
        return self.kind in ("final", "setup") and bool(self.response or self.billed)


def http_failure(status: int, detail: str, headers: Mapping[str, str]) -> CallFailed:
    """Decide what an HTTP error means. Both routes to a model, and HTTP targets, share this."""
    failure = CallFailed(f"HTTP {status}: {detail}", _kind(status, detail), _retry_after(detail, headers))
    failure.response = status, detail
    return failure


def certificate_failure(error: BaseException) -> CallFailed:
    cause = getattr(error, "verify_message", None) or error
    fix = "To trust a private authority, set SSL_CERT_FILE to its certificate."
    return CallFailed(f"the server's certificate is not trusted ({cause}). {fix}", "setup")


def _kind(status: int, detail: str) -> FailureKind:
    detail = detail[:_SEARCHED_CHARACTERS]
    if status == 402 or _NO_QUOTA.search(detail):
        return "quota"
    if status in (429, _OVERLOADED):
        return "throttled"
    if status == 403 and _MODERATED.search(detail):
        return "final"
    if status in (401, 403, 404, 405) or 300 <= status < 400 or (status == 400 and _BAD_SETUP.search(detail)):
        return "setup"
    if status in (408, 409, _NO_SPARE_CAPACITY) or status >= 500:
        return "passing"
    return "final"


def _retry_after(detail: str, headers: Mapping[str, str]) -> float | None:
    import email.utils

    if (milliseconds := headers.get("retry-after-ms", "")).isdecimal():
        return int(milliseconds) / 1000
    value = headers.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    if date := email.utils.parsedate_tz(value):
        return max(0, email.utils.mktime_tz(date) - time.time())
    delay = _RETRY_DELAY.search(detail)
    return float(delay[1]) if delay else None
