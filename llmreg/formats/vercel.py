"""The Vercel AI SDK's model messages, UI messages and `generateText` results, from version 4 on."""

from typing import Any

from llmreg.core.messages import Message, Part, Reasoning, Role, Text, ToolResult, ToolUse
from llmreg.core.text import as_text
from llmreg.formats.base import ReportedError, TokenUsage, Unreadable, require_known_keys
from llmreg.formats.parts import attachment, tool_use
from llmreg.formats.stops import stop_reason
from llmreg.formats.strict import listed, result_parts, strictly, string

NAME = "Vercel AI SDK"

_METADATA = ("providerOptions", "providerMetadata", "experimental_providerMetadata", "metadata", "annotations")
_TOOL_METADATA = (*_METADATA, "callProviderMetadata", "resultProviderMetadata", "toolMetadata", "approval")
# Citations, and the steps of approving a call that has a part of its own.
_NOT_CONTENT = ("source", "source-url", "source-document", "tool-approval-request", "tool-approval-response")
_MEDIA = ("file", "media", "file-data", "file-url", "file-id", "image", "image-data", "image-url", "image-file-id")


@strictly
def read_message(item: dict[str, Any]) -> list[Message]:
    require_known_keys(item, (*_METADATA, "content", "parts", "toolInvocations", "experimental_attachments"))
    role = item["role"]
    if role not in ("system", "user", "assistant", "tool"):
        raise Unreadable(item)
    if isinstance(item.get("content"), list):
        require_known_keys(item, (*_METADATA, "content"))
        return [Message(role, tuple(part for each in item["content"] for part in _read_part(each)))]
    return _read_steps(role, _ui_parts(item))


def _ui_parts(item: dict[str, Any]) -> list[dict[str, Any]]:
    """Version 4 has `content` and `toolInvocations`, and may repeat them in `parts`."""
    parts = list(listed(item.get("parts") or []))
    shown = [part["toolInvocation"]["toolCallId"] for part in parts if "toolInvocation" in part]
    calls = [call for call in item.get("toolInvocations") or () if call["toolCallId"] not in shown]
    parts[:0] = [{"type": "tool-invocation", "toolInvocation": call} for call in calls]
    if "parts" not in item or (item.get("content") and all(part.get("type") != "text" for part in parts)):
        parts.append({"type": "text", "text": item["content"]})
    for file in item.get("experimental_attachments") or ():
        parts.append({"type": "file", "url": file["url"], "mediaType": file.get("contentType")})
    return parts


def _read_steps(role: Role, ui_parts: list[dict[str, Any]]) -> list[Message]:
    """One UI message holds a whole run. It is parted into the model's turns and the results between them."""
    steps: list[list[Part]] = [[]]
    for ui_part in ui_parts:
        after_call = any(isinstance(part, ToolUse) for part in steps[-1])
        if ui_part.get("type") == "step-start":
            steps.append([])
        elif ui_part.get("type") == "text" and after_call:
            steps.append(_read_part(ui_part))
        else:
            steps[-1] += _read_part(ui_part)
    messages = []
    for step in filter(None, steps):
        messages.append(Message(role, tuple(part for part in step if not isinstance(part, ToolResult))))
        messages += (Message("tool", (part,)) for part in step if isinstance(part, ToolResult))
    return messages or [Message(role, ())]


@strictly
def _read_part(part: dict[str, Any]) -> list[Part]:
    kind = part["type"]
    if kind in _NOT_CONTENT or kind.startswith("data-"):  # data parts are the application's own status and widgets
        return []
    if kind in _MEDIA:
        return [_read_media(part)]
    if kind == "dynamic-tool" or (kind.startswith("tool-") and "state" in part):
        return _read_invocation(part, part.get("toolName") or kind.removeprefix("tool-"))
    match kind:
        case "text":
            require_known_keys(part, _METADATA)
            if part.get("state") == "streaming":
                raise ReportedError("the message was saved while its text was still streaming")
            return [Text(string(part["text"]))]
        case "reasoning":
            require_known_keys(part, (*_METADATA, "details"))
            return [Reasoning(string(part["text"] if "text" in part else part["reasoning"]))]
        case "redacted-reasoning":
            return [Reasoning("")]
        case "tool-call":
            require_known_keys(part, (*_TOOL_METADATA, "input", "args"))
            return [tool_use(string(part["toolName"]), part.get("input", part.get("args")), part["toolCallId"])]
        case "tool-result":
            return _read_result(part)
        case "tool-invocation":
            return _read_invocation(part["toolInvocation"], part["toolInvocation"]["toolName"])
    raise Unreadable(part)


def _read_media(part: dict[str, Any]) -> Part:
    require_known_keys(part, (*_METADATA, "image", "data", "fileId"))
    family = "image" if part["type"].startswith("image") else ""
    media_type = part.get("mediaType") or part.get("mimeType") or family
    data = part.get("image") or part.get("data") or part.get("url")
    # A byte array has no one JSON form, so its content goes unhashed.
    return attachment(media_type, as_text(part.get("filename")), data if isinstance(data, str) else "")


def _read_result(part: dict[str, Any]) -> list[Part]:
    require_known_keys(part, (*_TOOL_METADATA, "output", "result", "experimental_content"))
    call_id, name = part["toolCallId"], part["toolName"]
    if "output" not in part:
        return [ToolResult(as_text(part["result"]), call_id, name, bool(part.get("isError")))]
    output = part["output"]
    match output["type"]:
        case "text" | "json" | "error-text" | "error-json":
            return [ToolResult(as_text(output.get("value")), call_id, name, output["type"].startswith("error"))]
        case "execution-denied":
            return [ToolResult(as_text(output.get("reason")), call_id, name, is_error=True)]
        case "content":
            return result_parts((each for inner in output["value"] for each in _read_part(inner)), call_id, name)
    raise Unreadable(output)


def _read_invocation(call: dict[str, Any], name: str) -> list[Part]:
    require_known_keys(call, (*_TOOL_METADATA, "input", "rawInput", "args", "output", "result"))
    call_id = call["toolCallId"]
    parts: list[Part] = [tool_use(string(name), call.get("input") or call.get("args") or call.get("rawInput"), call_id)]
    if call.get("state") in ("output-error", "output-denied"):
        parts.append(ToolResult(as_text(call.get("errorText")), call_id, name, is_error=True))
    elif "output" in call or "result" in call:
        parts.append(ToolResult(as_text(call.get("output", call.get("result"))), call_id, name))
    return parts


def is_result(body: dict[str, Any]) -> bool:
    """Whether this is what `generateText` gave, or one step of it."""
    last = _steps(body)[-1]
    return isinstance(last, dict) and "finishReason" in last and isinstance(last.get("response"), dict)


def _steps(result: dict[str, Any]) -> list[Any]:
    steps = result.get("steps")
    return steps if isinstance(steps, list) and steps else [result]


@strictly
def read_result(result: dict[str, Any]) -> tuple[list[Message], TokenUsage | None]:
    steps = _steps(result)
    # The last step's messages include those of the steps before it, and leave out an empty reply.
    messages = [message for item in steps[-1]["response"]["messages"] for message in read_message(item)]
    if not messages or steps[-1].get("content") == []:
        messages.append(Message("assistant", ()))
    last_reply = [message for message in messages if message.role == "assistant"][-1]
    last_reply.stop = stop_reason(steps[-1]["finishReason"])
    usages = [result["totalUsage"]] if result.get("totalUsage") else [step.get("usage") or {} for step in steps]
    tokens_in = sum(usage.get("inputTokens") or usage.get("promptTokens") or 0 for usage in usages)
    tokens_out = sum(usage.get("outputTokens") or usage.get("completionTokens") or 0 for usage in usages)
    return messages, TokenUsage(tokens_in, tokens_out) if tokens_in or tokens_out else None
