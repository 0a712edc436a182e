"""A plain function may call an async agent from many threads, with one client for all."""

import pytest

AGENTS = {
    "pydantic_ai": """
import asyncio
from pydantic_ai import Agent
agent = Agent("openai-chat:m")
def run_sync(case): return agent.run_sync(case["input"]).output
def asyncio_run(case): return asyncio.run(agent.run(case["input"])).output
""",
    "agents": """
import asyncio
from agents import Agent, Runner, set_tracing_disabled
set_tracing_disabled(True)
agent = Agent("a", model="m")
def run_sync(case): return Runner.run_sync(agent, case["input"]).final_output
def asyncio_run(case): return asyncio.run(Runner.run(agent, case["input"])).final_output
""",
}


@pytest.mark.parametrize("framework", AGENTS)
def test_sixteen_threads_share_one_agent(llmreg, server, framework):
    pytest.importorskip(framework)
    either = "def answer(case): return (run_sync if int(case['id']) % 2 else asyncio_run)(case)"
    llmreg.write("app.py", AGENTS[framework] + either)
    cases = [{"id": str(number), "input": f"q{number}"} for number in range(48)]
    target = {"python": "app.py:answer", "capture": False, "retries": 0, "timeout": 60}
    llmreg.suite(target, cases, checks=[{"equals": "{{input}}"}])
    llmreg("run", env={"OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_KEY": "k"})
    assert len(server.requests) == len(cases)
