"""A whole reply as the stream that its provider would send. The real SDKs read these in the tests."""

import json


def as_stream(body, request):
    events = {"chat": _chat, "responses": _responses, "anthropic": _anthropic, "gemini": _gemini}[request.format]
    lines = []
    for event in events(body, request):
        name = f"event: {event['type']}\n" if "type" in event else ""
        lines.append(f"{name}data: {json.dumps(event)}\n\n")
    return "".join([*lines, "data: [DONE]\n\n" if request.format == "chat" else ""]).encode()


def _halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]] if text else []


def _chat(body, request):
    (choice,) = body["choices"]
    chunk = {key: body[key] for key in ("id", "model", "created")} | {"object": "chat.completion.chunk"}
    deltas = [{"role": "assistant"}, *({"content": half} for half in _halves(choice["message"]["content"]))]
    deltas += ({"tool_calls": [call | {"index": n}]} for n, call in enumerate(choice["message"].get("tool_calls", ())))
    for delta in deltas:
        yield chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if request.body.get("stream_options", {}).get("include_usage"):
        yield chunk | {"choices": [], "usage": body["usage"]}


def _responses(body, request):
    events = [{"type": "response.created", "response": body | {"status": "in_progress", "output": [], "usage": None}}]
    for index, item in enumerate(body["output"]):
        at = {"output_index": index}
        events.append(
            {"type": "response.output_item.added", "item": item | ({"content": []} if "content" in item else {})} | at
        )
        for part in item.get("content", ()):
            within = at | {"item_id": item["id"], "content_index": 0}
            events.append({"type": "response.content_part.added", "part": part | {"text": ""}} | within)
            for half in _halves(part["text"]):
                events.append({"type": "response.output_text.delta", "delta": half, "logprobs": []} | within)
        events.append({"type": "response.output_item.done", "item": item} | at)
    events.append({"type": f"response.{body['status']}", "response": body})
    return [event | {"sequence_number": number} for number, event in enumerate(events)]


def _anthropic(body, request):
    yield {"type": "message_start", "message": body | {"content": [], "stop_reason": None}}
    for index, block in enumerate(body["content"]):
        if block["type"] == "text":
            empty, deltas = {"text": ""}, [{"type": "text_delta", "text": half} for half in _halves(block["text"])]
        else:
            empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": body["stop_reason"]}, "usage": body["usage"]}
    yield {"type": "message_stop"}


def _gemini(body, request):
    yield body
