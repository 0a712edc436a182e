"""Streams as the providers send them. Each event is checked and written by the provider's own SDK."""

import json
from functools import cache

ANSWER, PIECES, THOUGHT = "Within 30 days.", ("Within ", "30 ", "days."), "Secret plan."
ARGUMENTS = ('{"order"', ': "A1"}')
AGENT = [("lookup", {"order": "A1"})]


def sse(*events):
    """An event is its data, or a pair of its name and its data."""
    text = ""
    for event in events:
        name, data = event if isinstance(event, tuple) else ("", event)
        text += f"event: {name}\n" if name else ""
        text += f"data: {data if isinstance(data, str) else json.dumps(data, ensure_ascii=False)}\n\n"
    return text


@cache
def _adapter(kind):
    from pydantic import TypeAdapter

    return TypeAdapter(kind)


def _written(kind, events):
    checked = (_adapter(kind).validate_python(event) for event in events)
    return sse(
        *((getattr(event, "type", ""), event.model_dump_json(by_alias=True, exclude_unset=True)) for event in checked)
    )


def openai_chat(pieces=PIECES, call=False, cut_off=False):
    from openai.types.chat import ChatCompletionChunk

    deltas = [{"role": "assistant", "reasoning_content": THOUGHT}, *({"content": piece} for piece in pieces)]
    if call:
        deltas.append({"tool_calls": [{"index": 0, "id": "c1", "type": "function", "function": {"name": "lookup"}}]})
        deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} for piece in ARGUMENTS]
    reason = "tool_calls" if call else "stop"
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
    chunks.append({"choices": [{"index": 0, "delta": {}, "finish_reason": "length" if cut_off else reason}]})
    chunks.append({"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 5, "total_tokens": 8}})
    common = {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "m"}
    return _written(ChatCompletionChunk, [common | chunk for chunk in chunks]) + sse("[DONE]")


def openai_responses(pieces=PIECES, call=False, cut_off=False):
    from openai.types.responses import ResponseStreamEvent

    text = {"type": "output_text", "text": "".join(pieces), "annotations": []}
    output = [
        {"type": "reasoning", "id": "r", "summary": [{"type": "summary_text", "text": THOUGHT}]},
        {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [text]},
    ]
    if call:
        output.append({"type": "function_call", "call_id": "c1", "name": "lookup", "arguments": "".join(ARGUMENTS)})
    opened = {"id": "r", "object": "response", "created_at": 1, "model": "m", "output": [], "status": "in_progress"}
    opened |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    usage = {"input_tokens": 3, "output_tokens": 5, "total_tokens": 8, "output_tokens_details": {"reasoning_tokens": 0}}
    usage["input_tokens_details"] = {"cached_tokens": 0, "cache_write_tokens": 0}
    closed = opened | {"output": output, "usage": usage, "status": "completed"}
    if cut_off:
        closed |= {"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}}
    place = {"item_id": "m", "output_index": 1, "content_index": 0, "logprobs": []}
    events = [
        {"type": "response.created", "response": opened},
        {
            "type": "response.reasoning_summary_text.delta",
            "item_id": "r",
            "output_index": 0,
            "summary_index": 0,
            "delta": THOUGHT,
        },
        *({"type": "response.output_text.delta", "delta": piece} | place for piece in pieces),
        {"type": "response.output_text.done", "text": text["text"]} | place,
        {"type": f"response.{closed['status']}", "response": closed},
    ]
    return _written(ResponseStreamEvent, [event | {"sequence_number": number} for number, event in enumerate(events)])


def anthropic(pieces=PIECES, call=False, cut_off=False):
    from anthropic.types import RawMessageStreamEvent

    blocks = [
        ({"type": "thinking", "thinking": "", "signature": ""}, [{"type": "thinking_delta", "thinking": THOUGHT}]),
        ({"type": "text", "text": ""}, [{"type": "text_delta", "text": piece} for piece in pieces]),
    ]
    if call:
        deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in ARGUMENTS]
        blocks.append(({"type": "tool_use", "id": "c1", "name": "lookup", "input": {}}, deltas))
    message = {"id": "m", "type": "message", "role": "assistant", "model": "m", "content": [], "stop_reason": None}
    events = [{"type": "message_start", "message": message | {"usage": {"input_tokens": 3, "output_tokens": 1}}}]
    for index, (block, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    reason = "tool_use" if call else "end_turn"
    events.append(
        {
            "type": "message_delta",
            "delta": {"stop_reason": "max_tokens" if cut_off else reason},
            "usage": {"output_tokens": 5},
        }
    )
    return _written(RawMessageStreamEvent, [*events, {"type": "message_stop"}])


def gemini(pieces=PIECES, call=False, cut_off=False):
    from google.genai.types import GenerateContentResponse

    parts = [{"text": THOUGHT, "thought": True}, *({"text": piece} for piece in pieces)]
    if call:
        parts.append({"function_call": {"name": "lookup", "args": {"order": "A1"}}})
    chunks = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
    chunks[-1]["candidates"][0]["finish_reason"] = "MAX_TOKENS" if cut_off else "STOP"
    chunks[-1]["usage_metadata"] = {"prompt_token_count": 3, "candidates_token_count": 5}
    return _written(GenerateContentResponse, chunks)


def ollama(pieces=PIECES, call=False, cut_off=False):
    from ollama import ChatResponse

    messages = [{"content": "", "thinking": THOUGHT}, *({"content": piece} for piece in pieces)]
    if call:
        messages.append({"tool_calls": [{"function": {"name": "lookup", "arguments": {"order": "A1"}}}]})
    lines = [ChatResponse(model="m", done=False, message=message | {"role": "assistant"}) for message in messages]
    last = {"done_reason": "length" if cut_off else "stop", "prompt_eval_count": 3, "eval_count": 5}
    lines.append(ChatResponse(model="m", done=True, message={"role": "assistant", "content": ""}, **last))
    return "".join(line.model_dump_json(exclude_none=True) + "\n" for line in lines)


# Each with the path that a user might give as `output`.
PROVIDERS = {
    "openai_chat": (openai_chat, "$.choices[0].delta.content"),
    "openai_responses": (openai_responses, "$.delta"),
    "anthropic": (anthropic, "$.delta.text"),
    "gemini": (gemini, "$.candidates[0].content.parts[0].text"),
    "ollama": (ollama, "$.message.content"),
}
