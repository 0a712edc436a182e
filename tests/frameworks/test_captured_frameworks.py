"""Applications on the real SDKs and frameworks, 16 samples at once, against a provider that counts."""

import re
import shutil
import subprocess
import time

import pytest
from conftest import ROOT
from servers import Raw, Says

for package in ("agents", "langgraph", "langchain_google_genai", "pydantic_ai"):
    pytest.importorskip(package)

PROMPTS = 'ROUTER, DRAFT, POLISH = "Route.", "Draft.", "Polish."\n'
APPS = {
    "langgraph": """
from typing import TypedDict
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph

model = ChatOpenAI(model="gpt-5.4-mini", streaming=True)
State = TypedDict("State", {"question": str, "text": str})

def node(system):
    return lambda state: {"text": model.invoke([("system", system), ("user", state["text"] + state["question"])]).text}

steps = [(name, node(system)) for name, system in (("route", ROUTER), ("draft", DRAFT), ("polish", POLISH))]
graph = StateGraph(State).add_sequence(steps).add_edge(START, "route").compile()

def answer(case):
    text = graph.invoke({"question": case["input"], "text": ""})["text"]
    return text.strip()
""",
    "agents": """
from agents import Agent, Runner

async def answer(case):
    text = ""
    for system in (ROUTER, DRAFT, POLISH):
        agent = Agent(name="step", model="gpt-5.4-mini", instructions=system)
        text = (await Runner.run(agent, text + case["input"])).final_output
    return text.strip()
""",
    "pydantic-ai": """
from pydantic_ai import Agent

agents = [Agent("anthropic:claude-haiku-4-5", instructions=system) for system in (ROUTER, DRAFT, POLISH)]

def answer(case):
    text = ""
    for agent in agents:
        text = agent.run_sync(text + case["input"]).output
    return text.strip()
""",
}
NODE_APP = """
import { json } from "node:stream/consumers";
import OpenAI from "openai";

const [{ input }, client] = [await json(process.stdin), new OpenAI()];
let text = "";
for (const system of ["Route.", "Draft.", "Polish."]) {
  const messages = [{ role: "system", content: system }, { role: "user", content: text + input }];
  text = (await client.chat.completions.create({ model: "gpt-5.4-mini", messages })).choices[0].message.content;
}
console.log(text.trim());
"""
SDKS = """
import os, anthropic, litellm, openai
from google import genai
from langchain_google_genai import ChatGoogleGenerativeAI

base, asked = os.environ["ANTHROPIC_BASE_URL"], [{"role": "user", "content": "hello"}]
gpt, claude = {"model": "gpt-5.4-mini"}, {"model": "claude-haiku-4-5", "max_tokens": 50, "messages": asked}
flash = {"model": "gemini-3.5-flash", "contents": "hello"}
google = genai.Client()

def chat(): return openai.OpenAI().chat.completions.create(**gpt, messages=asked)
def chat_stream(): return "".join(c.choices[0].delta.content or "" for c in openai.OpenAI().chat.completions.create(**gpt, messages=asked, stream=True))
async def responses(): return await openai.AsyncOpenAI().responses.create(**gpt, input="hello")
def responses_stream():
    with openai.OpenAI().responses.stream(**gpt, input="hello") as stream:
        return stream.get_final_response().output_text
def embeddings(): return "hello" * len(openai.OpenAI().embeddings.create(model="text-embedding-3-small", input="hello").data)
def messages(): return anthropic.Anthropic().messages.create(**claude)
async def messages_stream():
    async with anthropic.AsyncAnthropic().messages.stream(**claude) as stream:
        return await stream.get_final_text()
def gemini(): return google.models.generate_content(**flash).text
async def gemini_async(): return (await google.aio.models.generate_content(**flash | {"config": {"seed": 1}})).text
def gemini_stream(): return "".join(chunk.text for chunk in google.models.generate_content_stream(**flash))
def langchain_gemini(): return ChatGoogleGenerativeAI(model="gemini-3.5-flash", base_url=base, seed=2).invoke("hello")
def litellm_sync(): return litellm.completion("openai/gpt-5.4-mini", asked, seed=1)
async def litellm_async(): return await litellm.acompletion("anthropic/claude-haiku-4-5", asked, api_base=base)

async def answer(case):
    import asyncio, inspect
    call = globals()[case["input"]]
    return await (call() if inspect.iscoroutinefunction(call) else asyncio.to_thread(call))
"""


@pytest.fixture(autouse=True)
def provider(llmreg, server):
    llmreg.env |= dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"), "made-up-key-123456")
    llmreg.env |= dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), server.url)
    llmreg.env |= {"OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_AGENTS_DISABLE_TRACING": "1"}
    llmreg.env |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_OFFLINE_MODE": "true"}


@pytest.fixture(scope="session")
def node_modules(tmp_path_factory):
    folder = tmp_path_factory.mktemp("node")
    install = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix", ".", "openai@6.49.0"]
    install += ["--fetch-retries=0", "--fetch-timeout=30000"]  # with no network, npm would keep trying for minutes
    if not shutil.which("npm") or subprocess.run(install, cwd=folder, check=False).returncode:
        pytest.skip("needs npm and its openai package")
    return folder / "node_modules"


def assert_counts_equal_the_servers(llmreg, server, calls):
    usage = llmreg.report["run"]["usage"]
    assert len(server.take()) == calls
    assert [sum(row[name] for row in usage) for name in ("calls", "tokens_in", "tokens_out")] == [
        calls,
        30 * calls,
        90 * calls,
    ]
    return llmreg.report["summary"]["spent"]


@pytest.mark.parametrize("name", [*APPS, "node"])
def test_an_application_of_three_steps(llmreg, server, request, name):
    def respond(asked):
        time.sleep(0.05)
        return {"Route.": "orders", "Misroute.": "faq"}.get(asked.system, asked.said)

    server.respond = respond
    if name == "node":
        (llmreg.path / "node_modules").symlink_to(request.getfixturevalue("node_modules"))
        file, target = "app.mjs", {"command": ["node", "app.mjs"], "capture": True}
        llmreg.write(file, NODE_APP)
    else:
        file, target = "app.py", {"python": "app.py:answer"}
        llmreg.write(file, PROMPTS + APPS[name])
    cases = [{"id": f"c{n}", "input": f"<{n}>"} for n in range(16)]
    checks = [{"equals": "orders{{ input }}{{ input }}"}]
    llmreg.suite(target | {"price": {"input": 1, "output": 2}, "deterministic": True}, cases, checks=checks)

    llmreg("run")
    assert assert_counts_equal_the_servers(llmreg, server, 48) == pytest.approx(48 * 210e-6)
    assert server.peak > 1
    for case in cases:
        steps = llmreg.results[case["id"]]["samples"][0]["steps"]
        assert [set(re.findall(r"<\d+>", str(step["input"]))) for step in steps] == [{case["input"]}] * 3
    llmreg("baseline", "--repeats", "1")
    assert not server.requests

    stripped = "trim()" if name == "node" else "strip()"
    llmreg.edit(file, stripped, "replace('orders', '')")
    assert "own code" in llmreg("run", code=1).out
    assert not server.requests
    llmreg.edit(file, "replace('orders', '')", stripped)

    llmreg.edit(file, "Polish.", "Polish well.")
    llmreg("run")
    assert {asked.system for asked in server.requests} == {"Polish well."}
    assert_counts_equal_the_servers(llmreg, server, 16)

    llmreg.edit(file, "Route.", "Misroute.")
    shown = llmreg("run", code=1).out
    assert re.search(r'step 1: the system prompt changed.*the reply went from "orders" to "faq"', shown)


def test_each_sdk_streamed_or_not(llmreg, server):
    vectors = {"object": "list", "data": [{"index": 0, "embedding": [1.0]}], "usage": {"prompt_tokens": 30}}
    server.respond = lambda request: Raw(body=vectors) if "embeddings" in request.path else request.said
    names = re.findall(r"^(?:async )?def (\w+)\(\)", SDKS, re.MULTILINE)
    llmreg.write("app.py", SDKS)
    llmreg.suite(
        {"python": "app.py:answer"}, [{"id": name, "input": name} for name in names], checks=[{"equals": "hello"}]
    )
    llmreg("run")
    assert len(server.take()) == len(names) == 13
    for name in names:
        (step,) = llmreg.results[name]["samples"][0]["steps"]
        assert (step["tokens_in"], "problem" in step) == (30, False), name
        assert step["cost"] > 0, name
    llmreg("run", "--offline", env=dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"), ""))
    assert not server.requests


def orders_desk(request):
    if "one word" in request.system:
        return "orders" if "A100" in request.said else "faq"
    if not request.body.get("tools"):
        return "Friday, or 30 days."
    return "On Friday." if "Friday" in str(request.turns) else Says(None, [("get_order", {"id": "A100"})])


def test_the_manuals_lines_for_each_framework(llmreg, server, node_modules):
    files = re.findall(r'^```\w+ title="(.+?)"\n(.*?)^```', (ROOT / "docs/frameworks.md").read_text(), re.M | re.S)
    for name, text in files:
        llmreg.write(name, text)
    (llmreg.path / "node_modules").symlink_to(node_modules)
    targets = {name: {"python": f"{name}:answer"} for name, _ in files if name.startswith("with_")}
    targets["node"] = {"command": ["node", "bot.mjs"], "capture": True}
    server.respond = orders_desk
    llmreg.suite(targets, [{"id": "a", "input": "Where is A100?"}], checks=[{"contains": "Friday"}, "no_loops"])
    llmreg("run")
    kinds = [[step["kind"] for step in result["samples"][0]["steps"]] for result in llmreg.report["results"]]
    assert kinds == [["model", "tool", "model"]] * 3 + [["model"]]
    server.take()
    llmreg("run", "--offline")


def test_the_example_agent(llmreg, server):
    shutil.copytree(ROOT / "evals/router", llmreg.path, dirs_exist_ok=True)
    server.respond = orders_desk
    llmreg("baseline")
    llmreg.write("prompts/router.md", "Say faq.")
    shown = llmreg("run", code=1).out
    assert "step 1: the system prompt changed" in shown
    assert "file prompts/router.md  changed" in shown
