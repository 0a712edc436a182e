"""A loopback model for the benchmarks. It prints its URL and serves until its standard input closes.

The model's name sets its behaviour: `slow` takes 200 ms; `judge` passes everything; `agent` calls a tool three times;
`slots` takes 50 ms and answers 429 above 20 calls in flight; `bucket` answers 429 above 200 calls a second;
`second` takes 1 s; `single` takes 200 ms and answers one call at a time. Any other answers at once.
"""

import asyncio
import contextlib
import sys
import time

from aiohttp import web

FILLER = " Thanks for getting in touch; here is what happens next with your request." * 5
SECONDS = {"slow": 0.2, "slots": 0.05, "bucket": 0.05, "second": 1, "single": 0.2}
SLOTS, PER_SECOND = 20, 200


def answer(number, asked):
    text = asked if isinstance(asked, str) else asked[0].get("text", "")
    return f"Reply {number} to {text[:40]}{FILLER}"


class Model:
    def __init__(self):
        self.in_flight = self.calls = 0
        self.only_slot = asyncio.Lock()
        self.tokens, self.refilled = 0.0, time.monotonic()

    def over_limit(self, name):
        if name == "bucket":
            now = time.monotonic()
            self.tokens, self.refilled = min(PER_SECOND / 10, self.tokens + (now - self.refilled) * PER_SECOND), now
            self.tokens -= (allowed := self.tokens >= 1)
            return not allowed
        return name == "slots" and self.in_flight >= SLOTS

    async def complete(self, request):
        body = await request.json()
        name, messages = body["model"], body["messages"]
        if self.over_limit(name):
            return web.json_response({"error": {"message": "slow down"}}, status=429)
        self.in_flight += 1
        self.calls += 1
        number = self.calls
        if name in SECONDS:
            async with self.only_slot if name == "single" else contextlib.nullcontext():
                await asyncio.sleep(SECONDS[name])
        self.in_flight -= 1
        message = {"role": "assistant", "content": answer(number, messages[-1]["content"])}
        if name.startswith("judge"):
            message["content"] = '{"reason": "Fine.", "verdict": "pass"}'
        elif name == "agent" and len(messages) < 7:
            function = {"name": "get", "arguments": f'{{"n": {len(messages)}}}'}
            message["tool_calls"] = [{"id": f"c{number}", "type": "function", "function": function}]
        usage = {"prompt_tokens": 30, "completion_tokens": 90, "total_tokens": 120}
        choices = [{"index": 0, "message": message, "finish_reason": "stop"}]
        return web.json_response({"id": "x", "model": name, "choices": choices, "usage": usage})

    async def anthropic(self, request):
        body = await request.json()
        self.calls += 1
        content = [{"type": "text", "text": answer(self.calls, body["messages"][-1]["content"])}]
        reply = {"id": "x", "type": "message", "role": "assistant", "model": body["model"], "content": content}
        return web.json_response(
            reply | {"stop_reason": "end_turn", "usage": {"input_tokens": 30, "output_tokens": 90}}
        )

    async def gemini(self, request):
        body = await request.json()
        self.calls += 1
        content = {"role": "model", "parts": [{"text": answer(self.calls, body["contents"][-1]["parts"])}]}
        usage = {"promptTokenCount": 30, "candidatesTokenCount": 90, "totalTokenCount": 120}
        return web.json_response({"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage})

    async def count(self, request):
        return web.Response(text=str(self.calls))


async def main():
    app, model = web.Application(client_max_size=2**26), Model()
    for prefix in ("", "/v1"):
        app.router.add_post(f"{prefix}/chat/completions", model.complete)
    app.router.add_post("/v1/messages", model.anthropic)
    app.router.add_post("/{version}/models/{name}:generateContent", model.gemini)
    app.router.add_get("/calls", model.count)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
    print(f"http://127.0.0.1:{runner.addresses[0][1]}", flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(main())
