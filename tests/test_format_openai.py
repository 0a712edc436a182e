"""OpenAI's two formats, held to the official SDK's types and to what litellm sends."""

import base64
import copy
import hashlib
import json
import os
import random
from collections.abc import Iterator
from functools import cache

import pytest
from openai import omit
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.lib.streaming.responses import ResponseStreamState
from openai.types import responses as sdk
from openai.types.chat import ChatCompletion, ChatCompletionChunk, ChatCompletionMessage, completion_create_params
from pydantic import TypeAdapter
from servers import Server, error

from llmreg.core.messages import File, Image, Message, Reasoning, Text, ToolResult, ToolUse
from llmreg.formats import openai_chat as chat
from llmreg.formats import openai_responses as responses
from llmreg.formats.base import ModelFacts, ReportedError, Request, TokenUsage, Unreadable, Unsupported
from llmreg.formats.reasoning import split_reasoning

PLAIN = ModelFacts("gpt-4o", "openai")
THINKER = ModelFacts("gpt-5.4", "openai", {"supports_reasoning": True})
BYTES = b"\x89PNG?>?>"
SHA = hashlib.sha256(BYTES).hexdigest()
TOOL = {
    "name": "find",
    "description": "Finds it",
    "parameters": {"type": "object", "properties": {"id": {"type": "integer"}}},
}
HELLO = Message.of("user", "Hello")
CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"id": 7}'}}
FOUND = Message("tool", (ToolResult("shipped", "c1"),))
PARAM_TYPES = {
    chat: completion_create_params.CompletionCreateParamsNonStreaming,
    responses: sdk.response_create_params.ResponseCreateParamsNonStreaming,
}
adapter = cache(TypeAdapter)
both_formats = pytest.mark.parametrize("api", [chat, responses], ids=["chat", "responses"])


def read_file(attachment):
    return base64.b64encode(BYTES).decode()


def write(api, messages, model=PLAIN, tools=(), **params):
    return api.write_request(Request(messages, list(tools), params), model, read_file)


def realised(value):
    """pydantic checks an `Iterable` only as it is consumed."""
    if isinstance(value, dict):
        return {key: realised(each) for key, each in value.items()}
    return [realised(each) for each in value] if isinstance(value, list | Iterator) else value


def assert_sdk_accepts(api, body):
    # Validation drops the keys that a type does not have, so equality also shows that there are none.
    assert realised(adapter(PARAM_TYPES[api]).validate_python(copy.deepcopy(body))) == body


def completion(finish="stop", usage=None, **message):
    choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", **message}}
    body = {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": "gpt-4o-2024",
        "choices": [choice],
        "usage": usage,
    }
    dumped = ChatCompletion.model_validate(body).model_dump()
    dumped["choices"][0]["finish_reason"] = finish  # other providers have reasons that the SDK does not
    return dumped


def chunk(finish=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    return {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "gpt-4o-2024", "choices": [choice]}


def said(text, **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content, **fields}


def response(*output, status="completed", **fields):
    body = {
        "id": "r",
        "object": "response",
        "created_at": 1,
        "model": "gpt-5.4-2026",
        "output": output,
        "status": status,
    }
    return sdk.Response.model_validate(
        body | {"parallel_tool_calls": True, "tool_choice": "auto", "tools": [], **fields}
    ).model_dump(by_alias=True)


THOUGHT = {
    "type": "reasoning",
    "id": "rs_1",
    "summary": [{"type": "summary_text", "text": "Hm."}],
    "encrypted_content": "abc",
}
FUNCTION_CALL = {
    "type": "function_call",
    "id": "fc_1",
    "call_id": "c1",
    "name": "find",
    "arguments": '{"id": 7}',
    "status": "completed",
}


@pytest.mark.parametrize(
    ("text", "answer", "reasoning"),
    [
        ("<think>Oslo?</think>\n\nBergen", "Bergen", "Oslo?"),
        (" <think>Hm.</think><think>Oslo?</think>Bergen", "Bergen", "Hm.\n\nOslo?"),
        ("<thinking>Hm.</thinking>\n[THINK]Oslo?[/THINK]Bergen", "Bergen", "Hm.\n\nOslo?"),
        ("<think>\n\n</think>\n\nBergen", "Bergen", ""),
        ("<think>Oslo, or", "", "Oslo, or"),
        ("<think>Hm.</think>Close it with </think>.", "Close it with </think>.", "Hm."),
        ("Oslo?\n</think>\nBergen", "Bergen", "Oslo?"),
        ("Oslo?</think>\n\nBergen", "Bergen", "Oslo?"),
        ("</think>Bergen", "Bergen", ""),
        (
            "<|channel|>analysis<|message|>Oslo?<|end|><|start|>assistant<|channel|>final<|message|>Bergen<|return|>",
            "Bergen",
            "Oslo?",
        ),
        ("<|channel|>analysis<|message|>Oslo, or", "", "Oslo, or"),
    ],
)
def test_reasoning_that_opens_a_reply_is_set_apart(text, answer, reasoning):
    assert split_reasoning(text) == (answer, reasoning)
    for message in (
        chat.read_reply(completion(content=text)).message,
        responses.read_reply(response(said(text))).message,
    ):
        assert (message.content, message.reasoning) == (answer, reasoning)
    assert chat.read_message({"role": "assistant", "content": text})[0].content == text


@pytest.mark.parametrize(
    "text",
    [
        "Write to sam@example.org. Some models end their notes with </think> before replying.",
        '{"stop": "</think>"}',
        "They end with </think>\n\nThen they reply.",
        "The tag is:\n</think>\n\nIt ends the notes.",
        "```\n</think>\n\n```",
        "Use `</think>`\n\nto end it.",
        "Bergen\n</think>",
        "Bergen. <think>Oslo?</think>\n\nYes.",
        "  [1, 2] < 3",
    ],
)
def test_a_tag_that_is_only_mentioned_hides_nothing(text):
    assert split_reasoning(text) == (text, "")


def test_a_bare_prompt_is_sent_with_nothing_added():
    assert write(chat, [HELLO]) == {"model": "gpt-4o", "messages": [{"role": "user", "content": "Hello"}]}
    assert write(responses, [HELLO]).keys() == {"model", "input"}


def random_conversation(rng):
    def text():
        return "".join(rng.choices(["a", " ", "\n", "é", "日本", '"', "{", "</think>", "🙂"], k=rng.randint(1, 6)))

    messages = [Message.of("system", text())]
    for turn in range(rng.randint(1, 3)):
        attached = rng.sample(
            [Image("", "image/png", SHA), File("a.pdf", "application/pdf", SHA), Image("https://example.org/a.png")],
            rng.randint(0, 3),
        )
        messages.append(Message("user", (Text(text()), *attached)))
        calls = [
            ToolUse("find", {text(): [text(), rng.random(), None]}, f"c{turn}{n}") for n in range(rng.randint(0, 3))
        ]
        if calls:
            messages.append(Message("assistant", (*[Text(text())] * rng.randint(0, 1), *calls)))
            messages += (Message("tool", (ToolResult(text(), call.id),)) for call in calls)
        messages.append(Message.of("assistant", text()))
    return messages


def parts_by_role(messages):
    return [(message.role, part) for message in messages for part in message.parts]


@both_formats
def test_any_conversation_fits_the_sdk_and_reads_back_the_same(api):
    rng = random.Random(11)
    for _ in range(60):
        messages = random_conversation(rng)
        schema = {"type": "json_schema", "json_schema": {"name": "a", "schema": {"type": "object"}, "strict": True}}
        body = write(
            api,
            messages,
            THINKER,
            [TOOL],
            max_tokens=99,
            response_format=schema,
            tool_choice={"type": "function", "function": {"name": "find"}},
        )
        assert_sdk_accepts(api, body)
        read = api.read_request(json.loads(json.dumps(body)))
        assert parts_by_role(read.messages) == parts_by_role(messages)
        assert read.tools == [TOOL]
        assert 99 in read.params.values()


def test_calls_without_ids_are_given_them_and_stay_paired():
    calls = Message("assistant", (ToolUse("a", {}), ToolUse("b", "{broken", problem="bad")))
    results = Message("tool", (ToolResult("2", name="b"), ToolResult("1", name="a"), Image("x.png", "image/png", SHA)))
    turn, second, first, image = chat.write_messages([calls, results], read_file)
    assert (
        [call["id"] for call in turn["tool_calls"]]
        == [first["tool_call_id"], second["tool_call_id"]]
        == ["call00001", "call00002"]
    )
    assert turn["tool_calls"][1]["function"]["arguments"] == "{}"
    assert (image["role"], image["content"][0]["type"]) == ("user", "image_url")


def test_mistral_is_sent_a_pdf_as_a_document():
    [message] = write(chat, [Message("user", (File("in/a.pdf", "application/pdf", SHA),))], ModelFacts("m", "mistral"))[
        "messages"
    ]
    assert message["content"] == [
        {
            "type": "document_url",
            "document_name": "a.pdf",
            "document_url": f"data:application/pdf;base64,{read_file(None)}",
        }
    ]


@pytest.fixture(scope="module")
def litellm():
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
    import litellm

    return litellm


PARAMS = [
    {"max_tokens": 50, "seed": 1},
    {"max_completion_tokens": 50, "response_format": {"type": "json_object"}},
    {"max_tokens": 5},
    {"temperature": 0},
    {"temperature": 1, "service_tier": "flex"},
    {"top_p": 0.5},
    {"stop": ["x"]},
    {"presence_penalty": 0.1},
    {"reasoning_effort": "low"},
    {"reasoning_effort": "xhigh"},
    {"reasoning_effort": "none", "temperature": 0},
    {"reasoning_effort": "low", "temperature": 0},
    {
        "verbosity": "low",
        "response_format": {"type": "json_schema", "json_schema": {"name": "n", "schema": {"type": "object"}}},
    },
    {
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "n", "schema": {"type": "object"}, "strict": True},
        }
    },
    {"tool_choice": "required", "parallel_tool_calls": False},
    {"tool_choice": {"type": "function", "function": {"name": "find"}}},
    {"tool_choice": "auto", "reasoning_effort": "high"},
    {"top_k": 3, "extra_body": {"z": 1}},
]


@pytest.mark.parametrize(
    ("provider", "name", "api"),
    [
        ("openai", "gpt-5", chat),
        ("openai", "gpt-5.4", chat),
        ("openai", "gpt-6.2-sol", chat),
        ("openai", "o3", chat),
        ("openai", "gpt-5.4", responses),
        ("openai", "gpt-6.2-sol", responses),
        ("groq", "openai/gpt-oss-120b", chat),
        ("groq", "llama-3.3-70b-versatile", chat),
        ("deepseek", "deepseek-chat", chat),
        ("mistral", "mistral-large-latest", chat),
        ("xai", "grok-4", chat),
        ("openrouter", "openai/gpt-5", chat),
    ],
)
@pytest.mark.filterwarnings("ignore:.*ReadOnly")  # from litellm's own types
def test_what_is_sent_natively_is_what_litellm_sends(litellm, provider, name, api):
    model = ModelFacts(name, provider, litellm.model_cost.get(f"{provider}/{name}") or litellm.model_cost.get(name, {}))
    messages = [Message.of("system", "Be brief"), Message.of("developer", "Be kind"), HELLO]
    route = f"{provider}/responses/{name}" if api is responses else f"{provider}/{name}"
    compared = 0
    with Server(lambda request: error(400)) as server:
        for params in PARAMS:
            tools = [TOOL] if "tool_choice" in params else []
            try:
                body = write(api, messages, model, tools, **params)
            except Unsupported:
                continue
            given = copy.deepcopy(
                params
                | {"messages": chat.write_messages(messages, read_file), "tools": chat.write_tools(tools) or None}
            )
            with pytest.raises(litellm.BadRequestError):
                litellm.completion(model=route, api_base=server.url, api_key="key", max_retries=0, **given)
            [sent] = server.take()
            assert sent.path.endswith(api.path(model))
            # OpenRouter gives the cost unasked, and litellm leaves a response stored where it cannot echo it.
            sent.body.pop("usage", None)
            assert {key: value for key, value in body.items() if key not in ("store", "include")} == sent.body
            compared += 1
    assert compared >= 6


@pytest.mark.parametrize("provider", ["openai", "hosted_vllm"])
def test_a_local_server_is_sent_unknown_params_unchanged(provider):
    params = {
        "max_tokens": 5,
        "top_k": 3,
        "reasoning_effort": "low",
        "temperature": 0,
        "chat_template_kwargs": {"a": False},
    }
    assert write(chat, [], ModelFacts("gpt-oss-20b", provider), **params) == {
        "model": "gpt-oss-20b",
        "messages": [],
        **params,
    }


@pytest.mark.parametrize(
    ("api", "model", "params"),
    [
        (chat, PLAIN, {"drop_params": True}),
        (chat, THINKER, {"max_tokens": 1, "max_completion_tokens": 2}),
        (chat, THINKER, {"reasoning_effort": {"effort": "low", "summary": "auto"}}),
        (chat, ModelFacts("llama3", "ollama"), {"num_ctx": 8192}),
        (chat, ModelFacts("llama3", "ollama_chat"), {"frequency_penalty": 1}),
        (chat, ModelFacts("m", "elsewhere"), {"temperature": 1}),
        (responses, THINKER, {"seed": 1}),
        (responses, THINKER, {"response_format": {"type": "grammar"}}),
    ],
)
def test_params_with_no_known_native_meaning_are_left_to_litellm(api, model, params):
    with pytest.raises(Unsupported):
        write(api, [HELLO], model, **params)


@pytest.mark.parametrize(
    ("body", "text", "stop"),
    [
        (completion(content="Hi"), "Hi", "finished"),
        (completion(content=""), "", "finished"),
        (completion(None, content="Hi"), "Hi", "finished"),
        (completion(content="\n\nHi", reasoning_content="Hm."), "Hi", "finished"),
        (completion(refusal="No."), "No.", "refused"),
        (completion("length", content="Hi"), "Hi", "length"),
        (completion("length"), "", "length"),
        (completion("model_length", content="Hi"), "Hi", "length"),
        (completion("content_filter", content="Hi"), "Hi", "filtered"),
        (completion("content_filter"), "", "filtered"),
        (response(THOUGHT, said("Looking.", phase="commentary"), said("Hi", phase="final_answer")), "Hi", "finished"),
        (response(said("", content=[{"type": "refusal", "refusal": "No."}])), "No.", "refused"),
        (response(THOUGHT, status="incomplete", incomplete_details={"reason": "max_output_tokens"}), "", "length"),
        (response(said("Hi"), status="incomplete", incomplete_details={"reason": "content_filter"}), "Hi", "filtered"),
    ],
)
def test_a_reply_keeps_its_text_and_why_it_ended(body, text, stop):
    [api] = [api for api in (chat, responses) if api.is_reply(body)]
    read = api.read_reply(body)
    assert (read.message.content, read.message.stop, read.served) == (text, stop, body["model"])


@pytest.mark.parametrize(
    ("api", "body", "status"),
    [
        (chat, completion(), None),
        (chat, completion(reasoning_content="Hm."), None),
        (chat, completion("insufficient_system_resource", content="Hi"), 503),
        *((chat, completion(reason, content="Hi"), None) for reason in ("abort", "error", "something_new")),
        (chat, {"error": {"code": 402, "message": "No credit"}}, 402),
        (chat, {"choices": [{"error": {"code": 502}, "message": {"content": "Hi"}}]}, 502),
        (responses, response(), None),
        (responses, response(said("Looking.", phase="commentary")), None),
        (responses, response(said("Hi"), status="in_progress"), None),
        (responses, response(said("Hi"), status="incomplete", incomplete_details={"reason": "steered"}), None),
        (responses, response(status="failed", error={"code": "rate_limit_exceeded", "message": "Wait"}), 429),
    ],
)
def test_a_reply_that_failed_is_an_error(api, body, status):
    with pytest.raises(ReportedError) as caught:
        api.read_reply(body)
    assert caught.value.status == status


def test_litellm_hides_nothing_in_its_own_reply(litellm):
    def dumped(finish, **message):
        return litellm.ModelResponse(choices=[{"finish_reason": finish, "message": message}]).model_dump()

    for reason in ("abort", "error", "MALFORMED_FUNCTION_CALL", "insufficient_system_resource"):
        with pytest.raises(ReportedError, match=reason):
            chat.read_reply(dumped(reason, content="Hi"))
    assert chat.read_reply(dumped("refusal", content="Hi")).message.stop == "filtered"
    assert chat.read_reply(
        dumped("stop", content=None, provider_specific_fields={"refusal": "No."})
    ).message == Message.of("assistant", "No.", "refused")
    blocks = [{"type": "thinking", "thinking": "Hm.", "signature": "sig"}]
    read = chat.read_reply(dumped("tool_use", content=None, tool_calls=[CALL], thinking_blocks=blocks))
    assert (read.usage, read.message.reasoning) == (None, "Hm.")
    assert chat.write_messages([read.message], read_file) == [
        {"role": "assistant", "content": None, "tool_calls": [CALL], "thinking_blocks": blocks}
    ]


COUNTS = {"prompt_tokens": 10, "completion_tokens": 4, "total_tokens": 14}


@pytest.mark.parametrize(
    ("body", "usage"),
    [
        (
            completion(usage=COUNTS | {"prompt_tokens_details": {"cached_tokens": 6, "cache_write_tokens": 2}})
            | {"service_tier": "priority"},
            TokenUsage(10, 4, 6, 2, "priority"),
        ),
        (completion(usage=COUNTS | {"prompt_cache_hit_tokens": 6}), TokenUsage(10, 4, 6)),
        (completion(usage=COUNTS | {"total_tokens": 30}), TokenUsage(10, 20)),
        (completion(usage=COUNTS | {"cost": 0}), TokenUsage(10, 4, cost=0.0)),
        (
            completion(usage=COUNTS | {"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 1}}),
            TokenUsage(10, 4, cost=1.25),
        ),
        (completion(), None),
        ({"usage": {"prompt_tokens": "many"}}, None),
        ("text", None),
    ],
)
def test_usage(body, usage):
    assert chat.read_usage(body) == usage


def test_usage_of_a_response():
    usage = {
        "input_tokens": 10,
        "output_tokens": 4,
        "total_tokens": 14,
        "input_tokens_details": {"cached_tokens": 6, "cache_write_tokens": 2},
        "output_tokens_details": {"reasoning_tokens": 3},
    }
    assert responses.read_reply(response(said("Hi"), usage=usage, service_tier="flex")).usage == TokenUsage(
        10, 4, 6, 2, "flex"
    )


@pytest.mark.parametrize(
    "state",
    [
        {},
        {"reasoning_content": "Hm."},
        {
            "reasoning": "Hm.",
            "reasoning_details": [{"type": "reasoning.encrypted", "data": "abc", "index": 0, "id": None}],
        },
        {"tool_calls": [CALL | {"extra_content": {"google": {"thought_signature": "sig"}}}]},
        {"tool_calls": [{"id": "c1", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}]},
    ],
)
def test_a_turn_with_calls_is_echoed_as_it_came(state):
    turn = {"role": "assistant", "content": None, "tool_calls": [CALL]} | state
    message = chat.read_reply(completion("tool_calls", annotations=[], **turn)).message
    assert [call.problem for call in message.tool_calls] == [None]
    assert write(chat, [HELLO, message, FOUND])["messages"][1] == turn


def test_a_response_is_echoed_with_its_reasoning_and_phase():
    output = [THOUGHT, said("Looking.", phase="commentary"), FUNCTION_CALL]
    message = responses.read_reply(response(*output) | {"output": output}).message
    assert message.parts == (Reasoning("Hm."), Reasoning("Looking."), ToolUse("find", {"id": 7}, "c1"))
    body = write(responses, [HELLO, message, FOUND], THINKER)
    assert (body["input"][1:-1], body["store"], body["include"]) == (output, False, ["reasoning.encrypted_content"])
    assert_sdk_accepts(responses, body)
    assert write(chat, [message])["messages"] == [
        {
            "role": "assistant",
            "content": None,
            "tool_calls": [CALL | {"function": {"name": "find", "arguments": '{"id":7}'}}],
        }
    ]


def test_reasoning_that_was_neither_stored_nor_returned_is_not_referred_to():
    message = responses.read_reply(response(THOUGHT | {"encrypted_content": None}, FUNCTION_CALL)).message
    [call] = write(responses, [message], THINKER)["input"]
    assert (call["call_id"], call.get("id")) == ("c1", None)


def test_reasoning_that_led_to_nothing_is_not_echoed():
    cut_off = response(THOUGHT, status="incomplete", incomplete_details={"reason": "max_output_tokens"})
    assert write(responses, [responses.read_reply(cut_off).message], THINKER)["input"] == []


@pytest.mark.parametrize("arguments", ['{"id": ', "", "[1]"])
def test_broken_arguments_are_not_echoed(arguments):
    message = chat.read_reply(
        completion(tool_calls=[CALL | {"function": {"name": "find", "arguments": arguments}}])
    ).message
    assert write(chat, [message])["messages"][0]["tool_calls"][0]["function"]["arguments"] == "{}"
    message = responses.read_reply(response(FUNCTION_CALL | {"arguments": arguments})).message
    assert write(responses, [message])["input"][0]["arguments"] == "{}"


def test_a_plain_answer_keeps_no_copy_of_itself():
    assert (
        chat.read_reply(completion(content="Hi")).message
        == responses.read_reply(response(said("Hi"))).message
        == Message.of("assistant", "Hi")
    )


@pytest.mark.parametrize(
    ("item", "parts"),
    [
        (ChatCompletionMessage(role="assistant", tool_calls=[CALL]).model_dump(), [ToolUse("find", {"id": 7}, "c1")]),
        (
            ChatCompletionMessage(role="assistant", function_call=CALL["function"]).model_dump(),
            [ToolUse("find", {"id": 7})],
        ),
        (
            {"role": "assistant", "content": "", "tool_calls": [{"id": "1", "name": "close", "args": {"a": 1}}]},
            [ToolUse("close", {"a": 1}, "1")],
        ),
        ({"role": "assistant", "tool_calls": [{"name": "close", "input": {"a": 1}}]}, [ToolUse("close", {"a": 1})]),
        (
            {"role": "assistant", "tool_calls": [{"function": {"name": "close"}, "arguments": '{"a": 1}'}]},
            [ToolUse("close", {"a": 1})],
        ),
        ({"role": "function", "name": "find", "content": "ok"}, [ToolResult("ok", name="find")]),
        (
            {"role": "tool", "tool_call_id": "1", "content": [{"type": "order"}]},
            [ToolResult('[{"type":"order"}]', "1")],
        ),
        (
            {
                "role": "assistant",
                "content": [
                    {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]},
                    {"type": "text", "text": "Hi"},
                ],
            },
            [Reasoning("Hm."), Text("Hi")],
        ),
    ],
)
def test_chat_messages_are_read_whole(item, parts):
    [message] = chat.read_message(item)
    assert list(message.parts) == parts


@pytest.mark.parametrize(
    ("item", "parts"),
    [
        (
            {"type": "custom_tool_call", "call_id": "c", "name": "sql", "input": "SELECT 1"},
            [ToolUse("sql", {"input": "SELECT 1"}, "c")],
        ),
        (
            {
                "type": "function_call_output",
                "id": "1",
                "call_id": "c",
                "status": "completed",
                "output": [{"type": "input_text", "text": "ok"}],
            },
            [ToolResult("ok", "c")],
        ),
        (
            {"type": "mcp_call", "id": "1", "name": "close", "server_label": "crm", "arguments": "{}", "output": "ok"},
            [ToolUse("close", {}, "1"), ToolResult("ok", "1", "close")],
        ),
        (
            {"type": "mcp_approval_request", "id": "1", "name": "close", "server_label": "crm", "arguments": "{}"},
            [ToolUse("close", {}, "1")],
        ),
        (
            {
                "type": "mcp_list_tools",
                "id": "1",
                "server_label": "crm",
                "tools": [{"name": "close", "input_schema": {}}],
            },
            [],
        ),
        (
            {"type": "web_search_call", "id": "1", "status": "failed", "action": {"type": "search", "query": "q"}},
            [ToolUse("web_search", {"type": "search", "query": "q"}, "1"), ToolResult("", "1", "web_search", True)],
        ),
        (
            {
                "type": "code_interpreter_call",
                "id": "1",
                "status": "completed",
                "container_id": "k",
                "code": "1",
                "outputs": [{"type": "logs", "logs": "1"}],
            },
            [
                ToolUse("code_interpreter", {"code": "1"}, "1"),
                ToolResult('[{"logs":"1","type":"logs"}]', "1", "code_interpreter"),
            ],
        ),
        (
            {"type": "image_generation_call", "id": "1", "status": "completed", "result": read_file(None)},
            [
                ToolUse("image_generation", {}, "1"),
                ToolResult("", "1", "image_generation"),
                Image("", "image/png", SHA),
            ],
        ),
        (
            {"type": "shell_call", "id": "1", "call_id": "c", "status": "completed", "action": {"commands": ["ls"]}},
            [ToolUse("shell", {"commands": ["ls"]}, "c")],
        ),
    ],
)
def test_response_items_are_read_whole(item, parts):
    dumped = adapter(sdk.ResponseOutputItem).validate_python(item).model_dump()
    assert [part for message in responses.read_message(dumped) for part in message.parts] == parts


@both_formats
@pytest.mark.parametrize(
    "item",
    [
        {"role": "model", "parts": [{"function_call": {"name": "close", "args": {}}}]},
        {"role": "assistant", "content": "", "parts": [{"type": "tool-close", "input": {}}]},
        {"role": "assistant", "content": "Hi", "toolInvocations": [{"toolName": "close"}]},
        {"role": "assistant", "content": [{"type": "tool-call", "toolName": "close", "input": {}}]},
        {"role": "tool", "content": [{"type": "tool-result", "toolCallId": "1", "output": {}}]},
        {"role": "assistant", "content": [{"toolUse": {"name": "close", "input": {}}}]},
        {"role": "assistant", "content": [{"type": "mcp_tool_use", "id": "1", "name": "close", "input": {}}]},
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm.", "signature": "s"}]},
        {"role": "assistant", "content": [{"type": "text", "text": "Hi"}], "stop_reason": "max_tokens"},
        {"role": "assistant", "tool_calls": [{"name": "close", "parameters": {"a": 1}}]},
        {"role": "assistant", "tool_calls": [{"name": "close", "args_json": '{"a": 1}'}]},
        {"role": "assistant", "content": "Hi", "tool_calls": "close"},
        {"role": "assistant", "content": None},
        {"role": "assistant", "text": "Hi"},
        {"role": "assistant", "content": {"a": 1}},
        {"type": "ai", "content": "Hi"},
        {"type": "item_reference", "id": "1"},
        {"type": "teleport_call", "id": "1"},
        "Hi",
    ],
)
def test_an_item_of_another_format_is_never_half_read(api, item):
    with pytest.raises(Unreadable):
        api.read_message(item)


@both_formats
def test_an_item_that_both_formats_could_read_loses_nothing_to_either(api):
    items = {
        chat: said("Looking.", phase="commentary"),
        responses: {"role": "assistant", "content": "", "refusal": "No."},
    }
    with pytest.raises(Unreadable):
        api.read_message(items[api])


def test_damaged_data_raises_only_the_formats_own_errors():
    rng = random.Random(11)
    whole = [
        (
            chat.read_reply,
            completion(content="Hi", tool_calls=[CALL], reasoning_details=[{"text": "Hm."}], usage=COUNTS),
        ),
        (responses.read_reply, response(THOUGHT, said("Hi"), FUNCTION_CALL)),
        (chat.read_request, write(chat, random_conversation(rng), tools=[TOOL])),
        (responses.read_request, write(responses, random_conversation(rng), tools=[TOOL])),
        (chat.join_stream, [chunk(content="Hi", tool_calls=[CALL]), chunk("stop")]),
        (responses.join_stream, [{"type": "response.completed", "response": response(said("Hi"))}]),
    ]
    refused = 0
    for read, data in whole * 200:
        place = damaged = copy.deepcopy(data)
        while True:
            key = rng.choice(list(place) if isinstance(place, dict) else range(len(place)))
            if not place[key] or not isinstance(place[key], dict | list) or rng.random() < 0.2:
                break
            place = place[key]
        place[key] = rng.choice([None, 7, "x", [7], {"x": 7}, [[]], True])
        try:
            read(damaged)
        except (Unreadable, ReportedError):
            refused += 1
    assert refused > 200


def pieces(rng, text):
    cuts = sorted(rng.choices(range(len(text)), k=3))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]


def test_a_chat_stream_joins_as_the_sdk_joins_it():
    rng = random.Random(11)
    for _ in range(30):
        text, field = "Hello, wörld", rng.choice(["content", "refusal"])
        chunks = [chunk(role="assistant"), *(chunk(**{field: piece}) for piece in pieces(rng, text))]
        for index in range(rng.randint(0, 3)):
            chunks.append(
                chunk(
                    tool_calls=[
                        {
                            "index": index,
                            "id": f"c{index}",
                            "type": "function",
                            "function": {"name": "find", "arguments": ""},
                        }
                    ]
                )
            )
            chunks += (
                chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
                for piece in pieces(rng, '{"a": {"b": 1}}')
            )
        chunks += [chunk("stop"), chunk() | {"choices": [], "usage": COUNTS}]
        state = ChatCompletionStreamState()
        events = [ChatCompletionChunk.model_validate(each) for each in chunks]
        for event in events:
            state.handle_chunk(event)
        dumped = [event.model_dump() for event in events]
        ours, theirs = (
            chat.read_reply(chat.join_stream(dumped)),
            chat.read_reply(state.get_final_completion().model_dump()),
        )
        assert (ours.message.parts, ours.message.stop, ours.usage, ours.served) == (
            theirs.message.parts,
            theirs.message.stop,
            theirs.usage,
            theirs.served,
        )
        assert all(map(chat.is_event, dumped))
        assert "".join(map(chat.event_text, dumped)) == text


@pytest.mark.parametrize("numbering", [{}, {"index": 0}])
@pytest.mark.parametrize("ids", [("a", "b"), ("", "")])
def test_streamed_calls_stay_apart_however_they_are_numbered(numbering, ids):
    events = [chunk(tool_calls=[{"id": each, "function": CALL["function"], **numbering}]) for each in ids]
    message = chat.read_reply(chat.join_stream([*events, chunk("stop")])).message
    assert message.tool_calls == [ToolUse("find", {"id": 7}, each) for each in ids]


def test_streamed_reasoning_is_no_part_of_the_answer():
    thinking = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]
    for start in (
        [chunk(reasoning_content="H"), chunk(reasoning_content="m.")],
        [chunk(content=""), chunk(content=thinking)],
    ):
        events = [*start, chunk(content="H"), chunk("stop", content="i")]
        message = chat.read_reply(chat.join_stream(events)).message
        assert (message.content, message.reasoning, "".join(map(chat.event_text, events))) == ("Hi", "Hm.", "Hi")


def test_a_closing_chunk_does_not_hide_a_cut_off():
    assert chat.read_reply(chat.join_stream([chunk("length", content="Hi"), chunk("stop")])).message.stop == "length"


def response_events(text):
    place = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    events = [
        {"type": "response.created", "response": response(status="in_progress")},
        {"type": "response.output_item.added", "output_index": 0, "item": said("", content=[], status="in_progress")},
        {"type": "response.content_part.added", "part": said("")["content"][0], **place},
        *({"type": "response.output_text.delta", "delta": piece, "logprobs": [], **place} for piece in text),
        {"type": "response.output_text.done", "text": text, "logprobs": [], **place},
        {"type": "response.output_item.done", "output_index": 0, "item": said(text)},
        {"type": "response.completed", "response": response(said(text))},
    ]
    return [
        adapter(sdk.ResponseStreamEvent).validate_python(event | {"sequence_number": number})
        for number, event in enumerate(events)
    ]


def test_a_response_stream_joins_as_the_sdk_joins_it():
    events = response_events("Hi")
    state = ResponseStreamState(input_tools=omit, text_format=omit)
    closing = [each for event in events for each in state.handle_event(event)][-1]
    dumped = [event.model_dump() for event in events]
    expected = responses.read_reply(closing.response.model_dump(warnings=False))
    assert responses.read_reply(responses.join_stream(dumped)) == expected
    assert "".join(map(responses.event_text, dumped)) == expected.message.content == "Hi"
    emptied = [*dumped[:-1], {"type": "response.completed", "response": response()}]
    assert responses.read_reply(responses.join_stream(emptied)) == expected
    earlier = {"type": "response.completed", "response": response(FUNCTION_CALL)}
    assert responses.read_reply(responses.join_stream([earlier, *dumped])).message.parts == (
        ToolUse("find", {"id": 7}, "c1"),
        Text("Hi"),
    )
    for broken in (dumped[:-1], [earlier, *dumped[:-1]]):
        with pytest.raises(ReportedError, match="broke off"):
            responses.join_stream(broken)


@pytest.mark.parametrize(
    ("api", "events"),
    [
        (chat, []),
        (chat, [chunk(content="Hi")]),
        (chat, [chunk("tool_calls", tool_calls=[CALL]), chunk(content="Hi")]),
        (chat, [chunk("stop", content="Hi"), {"error": {"message": "Overloaded"}}]),
        (chat, [chunk("error", content="Hi")]),
        (responses, []),
        (responses, [{"type": "error", "code": "server_error", "message": "Oops", "sequence_number": 1}]),
        (
            responses,
            [
                {
                    "type": "response.failed",
                    "response": response(status="failed", error={"code": "server_error", "message": "Oops"}),
                }
            ],
        ),
    ],
)
def test_a_stream_that_fails_or_breaks_off_is_an_error(api, events):
    with pytest.raises(ReportedError):
        api.join_stream(events)
