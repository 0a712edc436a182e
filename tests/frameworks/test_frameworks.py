"""Real agents, run against loopback models. What they return must read as what the model said and did."""

import asyncio
import base64
import hashlib
import json

import pydantic
import pytest
from servers import Raw, Says, Server

from llmreg.core.transcript import Document, tool_steps
from llmreg.providers.endpoint import CallFailed
from llmreg.targets.answers import read_answer

QUESTION, ANSWER = "Where is order 7?", "It was sent."
LOOKUP = [("find_order", {"order": 7}, "sent")]
IMAGE = b"\x89PNG\xff\xfe"


class Status(pydantic.BaseModel):
    sent: bool


def find_order(order: int) -> str:
    """Find an order."""
    return "sent"


def script(server, last=ANSWER):
    replies = iter([Says("Looking.", [("find_order", {"order": 7})]), last])
    server.respond = lambda request: next(replies)


def calls(reply):
    return [(step.name, step.args, step.result) for step in tool_steps(reply.history)]


def image_hashes(reply):
    return [each.sha256 for message in reply.history for each in message.attachments]


def chat_model(server, provider="openai", **options):
    if provider == "openai":
        return pytest.importorskip("langchain_openai").ChatOpenAI(
            model="m", base_url=server.url, api_key="k", **options
        )
    return pytest.importorskip("langchain_anthropic").ChatAnthropic(model="m", base_url=server.url, api_key="k", **options)  # fmt: skip


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
@pytest.mark.parametrize("version", ["v0", "v1"])
def test_a_langgraph_state_reads_alike_in_every_form(server, provider, version):
    agents = pytest.importorskip("langchain.agents")
    from langchain_core.load import dumpd
    from langchain_core.messages import BaseMessage, messages_to_dict

    class State(pydantic.BaseModel):
        messages: list[BaseMessage]
        topic: str = "orders"

    script(server, Says(ANSWER, finish="length"))
    agent = agents.create_agent(chat_model(server, provider, output_version=version), [find_order])
    state = agent.invoke({"messages": [("user", QUESTION)]})
    messages = state["messages"]
    dumps = [message.model_dump() for message in messages]
    for value in (state | {"database": object()}, State(**state), messages, dumps, dumpd(state), messages_to_dict(messages)):  # fmt: skip
        reply = read_answer(value)
        assert (reply.text, reply.message.stop, calls(reply)) == (ANSWER, "length", LOOKUP)
        assert (reply.tokens_in, reply.tokens_out) == (60, 180)
    assert (read_answer(messages[-1]).text, read_answer(messages[-1]).history) == (ANSWER, None)


def test_a_graph_s_structured_response_is_its_answer(server):
    agents = pytest.importorskip("langchain.agents")
    script(server, Says("", [("Status", {"sent": True})]))
    agent = agents.create_agent(chat_model(server), [find_order], response_format=Status)
    assert read_answer(agent.invoke({"messages": [("user", QUESTION)]})).text == '{"sent":true}'


def test_langchain_s_broken_calls_images_pairs_and_documents(server):
    model = chat_model(server)
    from langchain_core import documents
    from langchain_core.messages import HumanMessage
    from langchain_core.messages.content import create_image_block

    server.respond = lambda request: Says("", [("find_order", '{"order": seven')])
    photo = HumanMessage(content_blocks=[create_image_block(base64=base64.b64encode(IMAGE).decode(), mime_type="image/png")])  # fmt: skip
    found = [documents.Document("a", id="faq-1"), (documents.Document("b", metadata={"source": "b.md"}), 0.9)]
    reply = read_answer({"messages": [("system", "Be brief."), photo, model.invoke(QUESTION)], "retrieved": found})
    [step] = tool_steps(reply.history)
    assert (step.name, step.problem) == ("find_order", "the arguments are not valid JSON")
    assert [message.role for message in reply.history] == ["system", "user", "assistant"]
    assert image_hashes(reply) == [hashlib.sha256(IMAGE).hexdigest()]
    assert reply.retrieved == [Document("faq-1", "a"), Document("b.md", "b")]


RESPONSE = {"id": "r", "object": "response", "created_at": 1, "model": "m", "status": "completed", "output": [
    {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Oslo?"}]},
    {"type": "mcp_call", "id": "mcp_1", "name": "close", "server_label": "crm", "arguments": "{}", "output": "ok"},
    {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [{"type": "output_text", "text": ANSWER, "annotations": []}]},
]}  # fmt: skip
MESSAGE = {"id": "m", "type": "message", "role": "assistant", "model": "m", "stop_reason": "end_turn", "usage": {"input_tokens": 1, "output_tokens": 1}, "content": [
    {"type": "thinking", "thinking": "Oslo?", "signature": "s"},
    {"type": "mcp_tool_use", "id": "mcp_1", "name": "close", "server_name": "crm", "input": {}},
    {"type": "mcp_tool_result", "tool_use_id": "mcp_1", "is_error": False, "content": "ok"},
    {"type": "text", "text": ANSWER},
]}  # fmt: skip


@pytest.mark.parametrize(("provider", "body", "options"), [
    ("openai", RESPONSE, {"use_responses_api": True, "output_version": "v0"}),
    ("openai", RESPONSE, {"use_responses_api": True, "output_version": "responses/v1"}),
    ("openai", RESPONSE, {"use_responses_api": True, "output_version": "v1"}),
    ("anthropic", MESSAGE, {"output_version": "v0"}),
    ("anthropic", MESSAGE, {"output_version": "v1"}),
])  # fmt: skip
def test_a_provider_s_own_blocks_in_a_langchain_message(server, provider, body, options):
    server.respond = lambda request: Raw(body=body)
    reply = read_answer(chat_model(server, provider, **options).invoke(QUESTION))
    assert (reply.text, reply.message.reasoning, calls(reply)) == (ANSWER, "Oslo?", [("close", {}, "ok")])


@pytest.mark.parametrize(("output_type", "last", "text", "stop"), [
    (str, Says(ANSWER, finish="length"), ANSWER, "length"),
    (Status, Says("Here it is.", [("final_result", {"sent": True})]), '{"sent":true}', "finished"),
])  # fmt: skip
def test_a_pydantic_ai_run_reads_alike_in_every_form(server, output_type, last, text, stop):
    pydantic_ai = pytest.importorskip("pydantic_ai")
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    script(server, last)
    model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=server.url, api_key="k"))
    agent = pydantic_ai.Agent(model, tools=[find_order], output_type=output_type, instructions="Be brief.")
    result = asyncio.run(agent.run([QUESTION, pydantic_ai.BinaryContent(IMAGE, media_type="image/png")]))
    for value in (result, result.all_messages(), json.loads(result.all_messages_json())):
        reply = read_answer(value)
        assert (reply.text, reply.message.stop, calls(reply)) == (text, stop, LOOKUP)
        assert [(each.role, each.content) for each in reply.history[:2]] == [("system", "Be brief."), ("user", QUESTION)]  # fmt: skip
        assert image_hashes(reply) == [hashlib.sha256(IMAGE).hexdigest()]
    assert (read_answer(result).tokens_in, read_answer(result).tokens_out) == (60, 180)


def test_a_run_of_the_openai_agents_sdk(server):
    agents = pytest.importorskip("agents")
    import openai

    async def run():
        async with openai.AsyncOpenAI(base_url=server.url, api_key="k") as client:
            model = agents.OpenAIChatCompletionsModel("m", client)
            agent = agents.Agent("orders", model=model, tools=[agents.function_tool(find_order)], output_type=Status)
            config = agents.RunConfig(tracing_disabled=True)
            unfinished = agents.Runner.run_streamed(agent, QUESTION, run_config=config)
            with pytest.raises(CallFailed, match="has not ended"):
                read_answer(unfinished)
            unfinished.cancel()
            return await agents.Runner.run(agent, QUESTION, run_config=config)

    script(server, '{"sent":true}')
    result = asyncio.run(run())
    for reply in map(read_answer, (result, result.to_input_list())):
        assert (reply.text, calls(reply)) == ('{"sent":true}', LOOKUP)
    assert (read_answer(result).tokens_in, read_answer(result).tokens_out) == (60, 180)


def test_a_bedrock_conversation_that_boto3_sends_and_its_reply():
    boto3 = pytest.importorskip("boto3")
    messages = [
        {"role": "user", "content": [{"text": QUESTION}, {"image": {"format": "png", "source": {"bytes": IMAGE}}}, {"cachePoint": {"type": "default"}}]},
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "1", "name": "find_order", "input": {"order": 7}}}]},
        {"role": "user", "content": [{"toolResult": {"toolUseId": "1", "content": [{"text": "sent"}]}}]},
    ]  # fmt: skip
    content = [{"reasoningContent": {"reasoningText": {"text": "Oslo?"}}}, {"text": ANSWER}]
    usage = {"inputTokens": 3, "outputTokens": 4, "totalTokens": 12, "cacheReadInputTokens": 5}
    body = {"output": {"message": {"role": "assistant", "content": content}}, "stopReason": "guardrail_intervened", "usage": usage}  # fmt: skip
    with Server(lambda request: Raw(body=body)) as server:
        keys = {"aws_access_key_id": "k", "aws_secret_access_key": "k"}
        client = boto3.client("bedrock-runtime", "us-east-1", endpoint_url=server.url, **keys)
        response = client.converse(modelId="m", messages=messages)
    reply = read_answer({"output": response, "messages": messages})
    assert (reply.text, reply.message.reasoning, reply.message.stop) == (ANSWER, "Oslo?", "filtered")
    assert (calls(reply), reply.tokens_in, reply.tokens_out) == (LOOKUP, 8, 4)
    assert [message.role for message in reply.history] == ["user", "assistant", "tool"]
    assert image_hashes(reply) == [hashlib.sha256(IMAGE).hexdigest()]
    assert read_answer(response).text == ANSWER


def test_a_graph_s_state_is_graded_by_the_command(llmreg, server):
    pytest.importorskip("langchain.agents")
    pytest.importorskip("langchain_openai")
    script(server)
    source = f'''
        from langchain.agents import create_agent
        from langchain_openai import ChatOpenAI

        def find_order(order: int) -> str:
            """Find an order."""
            return "sent"

        agent = create_agent(ChatOpenAI(model="m", base_url="{server.url}", api_key="k"), [find_order])

        def answer(case):
            return agent.invoke({{"messages": [("user", case["input"])]}})
    '''
    llmreg.write("app.py", source)
    checks = [{"equals": ANSWER}, {"tool_calls": [{"name": "find_order", "args": {"order": 7}}]}]
    llmreg.suite({"python": "app.py:answer"}, [{"id": "a", "input": QUESTION}], checks=checks)
    llmreg("run")
    assert llmreg.statuses == {"a": "pass"}


@pytest.mark.parametrize("version", ["responses/v1", "v1"])
def test_commentary_in_a_langchain_message_is_no_part_of_the_answer(server, version):
    answer = RESPONSE["output"][-1]
    remark = answer | {"id": "msg_0", "phase": "commentary", "content": [answer["content"][0] | {"text": "Looking."}]}
    server.respond = lambda request: Raw(body=RESPONSE | {"output": [remark, answer]})
    reply = read_answer(chat_model(server, use_responses_api=True, output_version=version).invoke(QUESTION))
    assert (reply.text, reply.message.reasoning) == (ANSWER, "Looking.")


def test_langchain_s_structured_output_with_its_raw_message(server):
    server.respond = lambda request: '{"sent": true}'
    reply = read_answer(chat_model(server).with_structured_output(Status, include_raw=True).invoke(QUESTION))
    assert (reply.text, reply.tokens_out) == ('{"sent":true}', 90)
