"""A support agent on the OpenAI SDK: a router, then a tool loop or a plain answer. It knows nothing of llmreg."""

import json
import os
from pathlib import Path

from openai import OpenAI

MODEL = os.environ.get("SUPPORT_MODEL", "gpt-5.4-mini")
MOST_ROUNDS = 4
ORDERS = {"A100": {"status": "shipped", "arrives": "Friday"}}
GET_ORDER = {
    "type": "function",
    "function": {
        "name": "get_order",
        "description": "Look up an order by its number.",
        "parameters": {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
    },
}

client = OpenAI()


def opening(prompt: str, question: str) -> list:
    system = (Path(__file__).parent / "prompts" / f"{prompt}.md").read_text(encoding="utf-8")
    return [{"role": "system", "content": system}, {"role": "user", "content": question}]


def complete(messages: list, **options):
    reply = client.chat.completions.create(model=MODEL, messages=messages, max_completion_tokens=400, **options)
    return reply.choices[0].message


def look_into_order(question: str) -> str:
    messages = opening("orders", question)
    for _ in range(MOST_ROUNDS):
        reply = complete(messages, tools=[GET_ORDER])
        if not reply.tool_calls:
            return reply.content
        messages.append(reply)
        for call in reply.tool_calls:
            order = ORDERS.get(json.loads(call.function.arguments)["id"], {"error": "no such order"})
            messages.append({"role": "tool", "tool_call_id": call.id, "content": json.dumps(order)})
    return "I could not find out. A colleague will write to you."


def answer(case: dict) -> str:
    question = case["input"]
    if "orders" in complete(opening("router", question)).content.lower():
        return look_into_order(question)
    return complete(opening("faq", question)).content
