"""What OpenAI's two APIs, Chat Completions and Responses, write alike: content, tools, usage and errors."""

from collections.abc import Iterable
from typing import Any

from llmreg.core.messages import Attachment, File, Image, Part, Reasoning, Text, ToolResult, ToolUse
from llmreg.core.text import as_text, to_json
from llmreg.formats.base import WRONG_SHAPE, FileReader, ReportedError, TokenUsage, Unreadable, require_known_keys
from llmreg.formats.parts import attachment, sendable_arguments, tool_use

_PART_KEYS = {
    *("image_url", "file", "input_audio", "thinking"),
    *("annotations", "logprobs", "parsed", "cache_control", "prompt_cache_breakpoint"),  # these add nothing to read
}
_ERROR_STATUS = {
    "invalid_prompt": 400,
    "invalid_request_error": 400,
    "context_length_exceeded": 400,
    "bio_policy": 400,
    "misalignment_policy_violation": 400,
    "rate_limit_exceeded": 429,
    "insufficient_quota": 429,
    "server_error": 500,
}


def read_content(content: Any) -> list[Part]:
    """A message's `content`, which is text or a list of parts."""
    if isinstance(content, str):
        return [Text(content)]
    if not isinstance(content, list):
        raise Unreadable(content)
    return [_read_part(part) for part in content]


def _read_part(part: Any) -> Part:
    match part:
        case {"type": "text" | "input_text" | "output_text", "text": str(text)}:
            read: Part = Text(text)
        case {"type": "refusal", "refusal": str(text)}:
            read = Text(text)
        case {"type": "thinking", "thinking": list(pieces)}:  # Mistral's; Anthropic's is not a list
            read = Reasoning(text_of(read_content(pieces)))
        case {"type": "image_url", "image_url": {"url": str(url)} | str(url)}:
            read = _image(url)
        case {"type": "input_image" | "computer_screenshot"}:
            read = _image(part.get("image_url") or "", part.get("file_id") or "")
        case {"type": "file", "file": dict(file)} | ({"type": "input_file"} as file):
            name = file.get("filename") or file.get("file_id") or ""
            read = attachment(name=name, data=file.get("file_data") or file.get("file_url") or "")
        case {"type": "document_url", "document_url": str(url)}:  # Mistral's
            read = attachment(name=part.get("document_name") or "", data=url)
        case {"type": "input_audio", "input_audio": {"data": str(data), "format": str(kind)}}:
            read = attachment(f"audio/{kind}", data=data)
        case _:
            raise Unreadable(part)
    require_known_keys(part, _PART_KEYS)
    return read


def _image(url: str, file_id: str = "") -> Image:
    found = attachment(name=file_id, data=url)
    return Image(found.name, found.media_type, found.sha256)


def has_refusal(content: Any) -> bool:
    return isinstance(content, list) and any(part.get("type") == "refusal" for part in content)


def text_of(parts: Iterable[Part]) -> str:
    return "".join(part.text for part in parts if isinstance(part, Text))


def read_result(output: Any, call_id: Any, name: Any = "", is_error: bool = False) -> list[Part]:
    """What a tool returned, and the images and files among it. A tool may return any data, which is kept as JSON."""
    try:
        parts = read_content(output) if output != [] else [Text("[]")]
    except (Unreadable, *WRONG_SHAPE):
        parts = [Text(as_text(output))]
    result = ToolResult(text_of(parts), as_text(call_id), as_text(name), is_error)
    return [result, *(part for part in parts if isinstance(part, Image | File))]


def custom_tool_use(name: Any, text: Any, call_id: Any) -> ToolUse:
    """A custom tool takes free text, which is not meant to be JSON."""
    return ToolUse(as_text(name), {"input": text}, as_text(call_id))


def read_tools(raw: Any) -> list[dict[str, Any]]:
    """Each tool of a request as {name, description, parameters}. A built-in tool is named by its type."""
    tools = []
    try:
        for entry in raw or ():
            kind = entry.get("type", "function")
            if kind == "namespace":
                tools += read_tools(entry["tools"])
                continue
            tool = entry.get(kind) or entry
            require_known_keys(tool, {"parameters", "output_schema", "allowed_callers"} if kind == "function" else tool)
            name = tool["name"] if kind in ("function", "custom") else kind
            description, parameters = tool.get("description") or "", tool.get("parameters") or {}
            tools.append({"name": name, "description": description, "parameters": parameters})
    except WRONG_SHAPE:
        raise Unreadable(raw) from None
    return tools


def arguments_json(call: ToolUse) -> str:
    return to_json(sendable_arguments(call))


def echoed_arguments(written: Any) -> str:
    """A call's arguments as the model wrote them, unless they are no JSON object, which providers refuse."""
    call = tool_use("", written)
    is_sound = written and isinstance(written, str) and isinstance(call.args, dict)
    return str(written) if is_sound else arguments_json(call)


def is_link(part: Attachment) -> bool:
    return not part.sha256 and "://" in part.name


def is_upload(part: Attachment) -> bool:
    """Whether a message named it by the id that it has in OpenAI's file store."""
    return not part.sha256 and not part.media_type and part.name.startswith("file-")


def url_of(part: Attachment, read_file: FileReader) -> str:
    return part.name if is_link(part) else f"data:{part.media_type};base64,{read_file(part)}"


def file_fields(part: Attachment, read_file: FileReader) -> dict[str, str]:
    if is_upload(part):
        return {"file_id": part.name}
    name = part.name.replace("\\", "/").rpartition("/")[2] or "document.pdf"  # the API requires a name
    return {"filename": name, "file_data": url_of(part, read_file)}


class CallIds:
    """Gives an id to each call and result in a conversation. OpenAI requires them, and some formats have none."""

    def __init__(self) -> None:
        self._unanswered: list[tuple[str, str]] = []  # each call's name and id
        self._made = 0

    def of_call(self, call: ToolUse) -> str:
        call_id = call.id
        if not call_id:
            self._made += 1
            call_id = f"call{self._made:05}"  # Mistral wants nine letters and digits
        self._unanswered.append((call.name, call_id))
        return call_id

    def of_result(self, result: ToolResult) -> str:
        for name, call_id in self._unanswered:
            if call_id == result.id or (not result.id and result.name in (name, "")):
                self._unanswered.remove((name, call_id))
                return call_id
        return result.id


def read_token_usage(body: Any, name_in: str, name_out: str) -> TokenUsage | None:
    """The two APIs differ in what they call the tokens in and out."""
    try:
        usage = body["usage"]
        tokens_in, tokens_out = int(usage.get(name_in) or 0), int(usage.get(name_out) or 0)
        cost = _billed(usage)
        if not (tokens_in or tokens_out or cost) or min(tokens_in, tokens_out) < 0:
            return None  # litellm turns no usage into zeros
        details = usage.get(f"{name_in}_details")
        details = details if isinstance(details, dict) else {}
        if tokens_in:  # xAI and Gemini count reasoning in the total alone
            tokens_out = max(tokens_out, int(usage.get("total_tokens") or 0) - tokens_in)
        return TokenUsage(
            tokens_in,
            tokens_out,
            cache_read=int(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0),
            cache_written=int(details.get("cache_write_tokens") or details.get("cache_creation_tokens") or 0),
            service_tier=as_text(body.get("service_tier")),
            cost=cost,
        )
    except (*WRONG_SHAPE, OverflowError):
        return None


def _billed(usage: dict[str, Any]) -> float | None:
    """OpenRouter's price. With the user's own key it is only the fee, and the provider bills the rest."""
    cost = usage.get("cost")
    if type(cost) not in (int, float) or not 0 <= usage["cost"] < float("inf"):
        return None
    upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost") if usage.get("is_byok") else 0
    return float(usage["cost"] + (upstream or 0))


def reported_error(error: Any) -> ReportedError:
    fields = error if isinstance(error, dict) else {}
    code = as_text(fields.get("code") or fields.get("status_code"))
    if len(code) == 3 and code.isdecimal() and code >= "400":
        return ReportedError(as_text(error), int(code))
    return ReportedError(as_text(error), _ERROR_STATUS.get(code) or _ERROR_STATUS.get(as_text(fields.get("type"))))
