"""Reading the parts of Gemini's messages, as the REST API or the Python SDK spells them."""

import base64
from enum import Enum
from typing import Any

from llmreg.core.messages import Part, Reasoning, Text, ToolResult, ToolUse
from llmreg.core.text import as_text
from llmreg.formats.base import Unreadable
from llmreg.formats.parts import attachment, tool_use

# The keys within these are the application's own.
_USER_DATA = {"args", "response", "parsed", "partMetadata", "parameters", "parametersJsonSchema"}
# These describe a part, and are not its content.
_ANNOTATIONS = {
    *("thought", "thoughtSignature", "partMetadata", "mediaResolution", "mediaProcessing", "videoMetadata"),
    *("speechMetadata", "documentMetadata", "spreadsheetMetadata", "audioMetadata", "imageMetadata"),
}
_CODE_TOOL = "code_execution"


def rest_form(value: Any) -> Any:
    """The SDK's dumps have snake_case keys, nulls, enums and bytes. What the API sent is left as it is."""
    if isinstance(value, dict):
        fields = {}
        for key, each in value.items():
            if each is not None:
                name = camel_case(str(key))
                fields[name] = each if name in _USER_DATA else rest_form(each)
        return fields
    if isinstance(value, list):
        return [rest_form(each) for each in value]
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.value if isinstance(value, Enum) else value


def camel_case(name: str) -> str:
    if "_" not in name:
        return name
    first, *others = name.split("_")
    return first + "".join(word.capitalize() for word in others)


def read_parts(parts: Any) -> list[Part]:
    """Read a list of parts in their REST form."""
    if not isinstance(parts, list):
        raise Unreadable(parts)
    return [each for part in parts for each in _read_part(part)]


def _read_part(part: Any) -> list[Part]:
    if not isinstance(part, dict):
        raise Unreadable(part)
    content = {key: value for key, value in part.items() if key not in _ANNOTATIONS}
    if not content and (part.get("thought") or part.get("thoughtSignature")):
        return [Reasoning("")]
    if len(content) != 1:
        raise Unreadable(part)
    match content:
        case {"text": str(text)}:
            return [Reasoning(text) if part.get("thought") else Text(text)]
        case {"functionCall": {"name": str(name)} as call} if not (call.get("partialArgs") or call.get("willContinue")):
            return [tool_use(name, call.get("args"), call.get("id"))]
        case {"functionResponse": {"name": str(name)} as result}:
            return [_function_result(name, result), *read_parts(result.get("parts", []))]
        case {"executableCode": {"code": str()} as code}:
            arguments = {key: value for key, value in code.items() if key != "id"}
            return [tool_use(_CODE_TOOL, arguments, code.get("id"))]
        case {"codeExecutionResult": dict(result)}:
            failed = result.get("outcome") != "OUTCOME_OK"
            return [ToolResult(as_text(result.get("output")), as_text(result.get("id")), _CODE_TOOL, failed)]
        case {"toolCall": dict(call)} if call.get("toolName") or call.get("toolType"):
            return [tool_use(call.get("toolName") or _server_tool_name(call), call.get("args"), call.get("id"))]
        case {"toolResponse": dict(result)}:
            return [ToolResult(as_text(result.get("response")), as_text(result.get("id")), _server_tool_name(result))]
        case {"inlineData": {"data": str(data)} as blob}:
            return [attachment(as_text(blob.get("mimeType")), as_text(blob.get("displayName")), data)]
        case {"fileData": {"fileUri": str(uri)} as file}:
            return [attachment(as_text(file.get("mimeType")), uri)]
    raise Unreadable(part)


def _server_tool_name(part: dict[str, Any]) -> str:
    """The name under which a request turns the tool on."""
    name = as_text(part.get("toolType")).lower()
    return "google_search" if name.startswith("google_search") else name


def _function_result(name: str, result: dict[str, Any]) -> ToolResult:
    response = result.get("response")
    failed = isinstance(response, dict) and bool(response.get("error"))
    # A response must be an object, so any other value comes under one key.
    if isinstance(response, dict) and len(response) == 1 and response.keys() & {"output", "result", "content", "error"}:
        [response] = response.values()
    return ToolResult(as_text(response), as_text(result.get("id")), name, failed)


def grounding_calls(candidate: dict[str, Any]) -> list[Part]:
    """Searches and page fetches show only in a candidate's metadata, unless the request asked for them as parts."""
    parts: list[Part] = []
    match candidate.get("groundingMetadata"):
        case {"webSearchQueries": [_, *_] as queries, **grounding}:
            parts.append(ToolUse("google_search", {"queries": queries}))
            parts.append(ToolResult(as_text(grounding.get("groundingChunks")), name="google_search"))
    match candidate.get("urlContextMetadata"):
        case {"urlMetadata": [_, *_] as pages}:
            urls = [page.get("retrievedUrl") for page in pages if isinstance(page, dict)]
            parts += ToolUse("url_context", {"urls": urls}), ToolResult(as_text(pages), name="url_context")
    return parts
