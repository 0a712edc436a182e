"""Opt-in tests against a real model. docs/development.md says how to serve it and turn them on."""

import os

import pytest

URL = os.environ.get("LLMREG_TEST_MODEL_URL")
MODEL = {"model": "openai/HuggingFaceTB/SmolLM2-135M-Instruct", "api_base": URL, "params": {"max_tokens": 30}}
pytestmark = pytest.mark.skipif(not URL, reason="set LLMREG_TEST_MODEL_URL")


def new_calls(llmreg):
    return sum(usage["calls"] for usage in llmreg.report["run"]["usage"])


def test_both_routes_agree_a_prompt_edit_shows_and_a_rerun_is_free(llmreg):
    capitals = {"France": "Paris", "Italy": "Rome", "Japan": "Tokyo"}
    cases = [{"id": country, "input": country, "expected": city} for country, city in capitals.items()]
    keys = {"prompt": "What is the capital of {{ input }}?", "checks": [{"contains": "{{ expected }}"}]}
    outputs = []
    for transport in ("litellm", "auto"):
        llmreg.suite(MODEL | {"transport": transport, "deterministic": True}, cases, **keys)
        llmreg("run", "--refresh")
        assert new_calls(llmreg) == 3
        outputs.append([result["samples"][0]["output"] for result in llmreg.report["results"]])
    assert outputs[0] == outputs[1]
    llmreg("baseline", "--from", "current.json")
    llmreg.edit("test_suite.yaml", "the capital of", "a popular food in")
    assert "[-the capital of-]{+a popular food in+}" in llmreg("run", code=1).out
    llmreg("run", code=1)
    assert new_calls(llmreg) == 0


def test_a_judge_too_small_to_give_a_verdict_passes_nothing(llmreg):
    outputs = {"kind": "I am so sorry. Let me help.", "rude": "That is your own fault.", "empty": ""}
    llmreg.recorded(outputs, [{"judge": {"preset": "warm_tone"}}], judges=[MODEL | {"params": {"max_tokens": 60}}])
    llmreg("run", code=3)
    assert set(llmreg.statuses.values()) == {"error"}


def test_a_three_turn_simulated_conversation(llmreg):
    case = {"id": "a", "persona": "A tourist.", "goal": "Plan a day in Rome.", "max_turns": 3}
    llmreg.suite(
        MODEL | {"system": "You are a guide."}, [case], simulator=MODEL, checks=[{"min_chars": 1, "scope": "every"}]
    )
    llmreg("run")
    assert [message["role"] for message in llmreg.results["a"]["samples"][0]["messages"]] == ["user", "assistant"] * 3
    llmreg("run")
    assert new_calls(llmreg) == 0


def test_a_langgraph_application_is_captured_and_replayed(llmreg):
    pytest.importorskip("langgraph")
    code = f"""
        from langchain.agents import create_agent
        from langchain_openai import ChatOpenAI

        model = ChatOpenAI(model={MODEL["model"].removeprefix("openai/")!r}, base_url={URL!r}, api_key="none", extra_body={{"max_tokens": 30}})
        agent = create_agent(model, system_prompt="You are a helpful assistant.")

        def answer(case):
            return agent.invoke({{"messages": [f"What is the capital of {{case['input']}}?"]}})
    """
    llmreg.write("app.py", code)
    cases = [{"id": "a", "input": "France", "expected": "Paris"}, {"id": "b", "input": "Italy", "expected": "Rome"}]
    target = {"python": "app.py:answer", "deterministic": True, "concurrency": 1}
    llmreg.suite(target, cases, checks=[{"contains": "{{ expected }}"}])
    llmreg("run")
    assert new_calls(llmreg) == 2
    assert llmreg.results["a"]["samples"][0]["steps"][0]["tokens_out"] > 0
    llmreg("baseline", "--repeats", "1", "--offline")
    llmreg.edit("app.py", "the capital of", "a popular food in")
    assert "step 1: " in llmreg("run", code=1).out


def test_the_harmful_one_of_three_prompt_edits_is_blocked_and_blamed_without_a_baseline(llmreg):
    cases = [
        {"id": "France", "input": "France", "expected": "Paris"},
        {"id": "Italy", "input": "Italy", "expected": "Rome"},
    ]
    target = MODEL | {"params": {"max_tokens": 12}, "deterministic": True, "concurrency": 1}
    llmreg.suite(target, cases, prompt={"file": "prompt.md"}, checks=[{"contains": "{{ expected }}"}])
    llmreg.write("prompt.md", "Hello.\nWhat is the capital of {{ input }}?\nBe brief.\n")
    llmreg.git("init", "-q")
    llmreg.git("add", "-A")
    llmreg.git("commit", "-qm", "Ask for capitals")
    llmreg.write("prompt.md", "Good morning.\nWhat is the currency of {{ input }}?\nBe concise.\n")
    llmreg.git("commit", "-qam", "Reword the prompt")
    llmreg("run", "--against", "HEAD~1", code=1)
    assert llmreg.listed("newly_failing") == ["France", "Italy"]
    (culprit,) = llmreg("blame", "--format", "json").json["culprits"]
    assert culprit["cases"] == ["France", "Italy"]
    assert culprit["change"].splitlines() == [
        "@@ prompt.md:2 @@ prompt",
        "-What is the capital of {{ input }}?",
        "+What is the currency of {{ input }}?",
    ]
    assert not (llmreg.path / "baseline.json").exists()
