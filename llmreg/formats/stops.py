"""The words with which providers and frameworks say why a reply ended. Each passes on the others' words too."""

from typing import Any

from llmreg.core.messages import Stop
from llmreg.core.text import as_text
from llmreg.formats.base import ReportedError

# The keys under which such a word stands beside a reply.
REASON_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")

_WORDS: dict[Stop, str] = {
    "finished": "finished stop end_turn stop_sequence eos eos_token complete completed tool_calls tool_call tool_use "
    "function_call",
    "length": "length max_tokens max_output_tokens model_length model_context_window_exceeded incomplete",
    # Anthropic's `refusal` is its classifier breaking in, perhaps in the middle of a sentence.
    "filtered": "filtered content_filter content_filtered guardrail_intervened safety recitation blocklist spii "
    "prohibited_content language sensitive model_armor escalation image_safety image_prohibited_content "
    "image_recitation refusal",
    "refused": "refused",
    "cap": "cap",
}
_STOP_BY_WORD = {word: stop for stop, words in _WORDS.items() for word in words.split()}
_FAILURES = (
    *("error", "failed", "abort", "aborted", "cancelled", "canceled", "interrupted", "timeout", "network_error"),
    *("pause_turn", "other", "unknown", "finish_reason_unspecified", "insufficient_system_resource"),
    *("malformed_function_call", "malformed_tool_use", "malformed_model_output", "unexpected_tool_call"),
    *("too_many_tool_calls", "missing_thought_signature"),
)
_UNAVAILABLE = 503


class Unfinished(ReportedError):
    """A reply whose stop reason is not that of an answer."""

    def __init__(self, word: str, detail: str = "") -> None:
        reason = f"{word} {detail}".strip()
        status = _UNAVAILABLE if word == "insufficient_system_resource" else None
        super().__init__(f"the model did not finish its answer (stop reason: {reason})", status)


def stop_reason(word: Any, detail: str = "") -> Stop:
    """An unknown word may stand for a failure, so it is never taken for a finished answer."""
    if not word:
        return "finished"
    if stop := _STOP_BY_WORD.get(_spelled_alike(word)):
        return stop
    raise Unfinished(as_text(word), detail)


def is_known(word: Any) -> bool:
    """Whether this is a model's word, for an answer or for a failure, and not one of an application's own."""
    return _spelled_alike(word) in _STOP_BY_WORD or _spelled_alike(word) in _FAILURES


def _spelled_alike(word: Any) -> str:
    return as_text(word).strip().lower().replace("-", "_")
