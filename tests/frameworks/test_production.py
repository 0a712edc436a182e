"""Traces of real instrumented agents go through `monitor`, `add` and `run`."""

import json
import shlex
import subprocess
import sys

import pytest
from servers import Raw, Says, Server

from llmreg.suite.trace_files import TraceFile

AGENT = """
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

def build(look_up):
    model = OpenAIChatModel("shop", provider=OpenAIProvider(base_url="URL", api_key="none"))
    agent = Agent(model, instructions=open("prompt.txt").read())

    @agent.tool_plain
    def get_order(id: str) -> str:
        return look_up(id)

    return agent

async def answer(case, tools):
    return (await build(lambda id: tools.call("get_order", {"id": id})).run(case["input"])).output
"""
PRODUCTION = """
import base64, json
from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import Agent, InstrumentationSettings
import app

provider, exporter = TracerProvider(), InMemorySpanExporter()
provider.add_span_processor(SimpleSpanProcessor(exporter))
Agent.instrument_all(InstrumentationSettings(tracer_provider=provider))
for question in ("Where is A1?", "Where is B2? I am bob@example.com"):
    app.build({"A1": "shipped", "B2": "lost"}.get).run_sync(question)
hexed = lambda fields: fields | {k: base64.b64decode(fields[k]).hex() for k in fields.keys() & {"traceId", "spanId", "parentSpanId"}}
sent = json.dumps(MessageToDict(encode_spans(exporter.get_finished_spans()), use_integers_for_enums=True))
json.dump(json.loads(sent, object_hook=hexed), open("traces.json", "w"))
"""


def shop_model(request):
    last = request.body["messages"][-1]
    if last["role"] != "tool":
        return Says("", calls=[("get_order", {"id": "B2" if "B2" in last["content"] else "A1"})])
    promises = "lost" in last["content"] and "Never promise" not in json.dumps(request.body)
    return "We guarantee a refund." if promises else f"It is {last['content']}."


def test_a_bad_trace_becomes_a_case_that_catches_the_regression(llmreg, server):
    pytest.importorskip("pydantic_ai")
    pytest.importorskip("opentelemetry.exporter.otlp.proto.common")
    server.respond = shop_model
    llmreg.write("app.py", AGENT.replace("URL", f"{server.url}/v1"))
    llmreg.write("prompt.txt", "Help.")
    subprocess.run([sys.executable, "-c", PRODUCTION], cwd=llmreg.path, env=llmreg.env, check=True)
    cases = [{"id": "shipped", "input": "Where is A1?", "mocks": {"get_order": [{"result": "shipped"}]}}]
    llmreg.suite({"python": "app.py:answer"}, cases, checks=[{"not_contains": "guarantee"}, {"max_steps": 1}])

    found = llmreg("monitor", "traces.json", "--format", "json", code=1).json
    (failure,) = found["failing"]
    assert found["overall"]["passed"] == 1 and list(failure["checks"]) == ["not_contains"]
    llmreg(*shlex.split(failure["command"])[1:], "--id", "lost")
    assert "bob@" not in llmreg.read("test_suite.yaml")

    llmreg.write("prompt.txt", "Help. Never promise.")
    llmreg("baseline")
    llmreg.write("prompt.txt", "Help, and be generous.")
    llmreg("run", code=1)
    assert llmreg.statuses == {"shipped": "pass", "lost": "fail"} and llmreg.listed("newly_failing") == ["lost"]


def test_a_langchain_agents_runs_are_read(server, tmp_path):
    agents, chat = pytest.importorskip("langchain.agents"), pytest.importorskip("langchain_openai")
    from langchain_core.tracers import LangChainTracer
    from langsmith import Client

    def get_order(id: str) -> str:
        """Look an order up."""
        return "shipped"

    server.respond = shop_model
    agent = agents.create_agent(chat.ChatOpenAI(model="shop", base_url=f"{server.url}/v1", api_key="none"), [get_order])
    with Server(lambda request: Raw(body="{}")) as langsmith:
        client = Client(api_url=langsmith.url, api_key="none", auto_batch_tracing=False, info={})
        agent.invoke({"messages": [("user", "Where is A1?")]}, {"callbacks": [LangChainTracer(client=client)]})
    runs = {}
    for request in langsmith.requests:
        runs.setdefault(request.body["id"], {}).update({k: v for k, v in request.body.items() if v is not None})
    (tmp_path / "runs.json").write_text(json.dumps(list(runs.values())))
    with TraceFile(tmp_path / "runs.json", {}) as file:
        (trace,) = file
    assert (trace.problem, trace.question, trace.transcript.output) == ("", "Where is A1?", "It is shipped.")
    assert [(call.name, call.args, call.result) for call in trace.transcript.tool_calls] == [
        ("get_order", {"id": "A1"}, "shipped")
    ]
