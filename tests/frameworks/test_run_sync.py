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
    llmreg.write("app.py", AGENTS[framework])
    cases = [{"id": str(number), "input": f"q{number}"} for number in range(48)]
    limits = {"retries": 0, "timeout": 60}
    targets = {
        "run_sync": {"python": "app.py:run_sync", "capture": False} | limits,
        "asyncio_run": {"python": "app.py:asyncio_run"} | limits,
    }
    llmreg.suite(targets, cases, checks=[{"equals": "{{input}}"}])
    llmreg("run", env={"OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_KEY": "k"})
    assert len(server.requests) == len(targets) * len(cases)
