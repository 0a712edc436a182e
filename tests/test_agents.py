"""The tool loop, and the checks on a trajectory."""

import json
import shutil

import pytest
from conftest import ROOT
from servers import Says, verdict

from llmreg.formats.base import Request
from llmreg.formats.reading import read_messages
from llmreg.providers.model import Model, ModelSpec

TOOLS = [
    {"name": name, "parameters": {"type": "object", "properties": {"id": {"type": "string"}}}}
    for name in ("get", "put")
]
WIRES = {
    "openai": {"name": "openai/gpt-4o-mini", "transport": "litellm"},
    "anthropic": {"name": "anthropic/claude-haiku-4-5"},
}
FAULTS = ("timeout", "error", "empty", "malformed")


def opening(request):
    content = next(message for message in request.body["messages"] if message["role"] == "user")["content"]
    return content if isinstance(content, str) else content[0]["text"]


def rounds(request):
    return sum(message["role"] == "assistant" for message in request.body["messages"])


def calls_of(llmreg, case):
    return [
        call for message in llmreg.results[case]["samples"][0]["messages"] for call in message.get("tool_calls", ())
    ]


@pytest.mark.parametrize("wire", WIRES)
def test_the_tool_loop(llmreg, server, wire):
    scripts = {
        "parallel": [[("get", {"id": "1"}), ("get", {"id": "2"})], [("put", {"id": "x"})]],
        "odd": [[("nope", {}), ("get", {"id": 3})]] + [[("get", "{broken")]] * (wire == "openai"),
        **{fault: [[("get", {"id": "1"})]] * 2 for fault in FAULTS},
        "loop": [[("get", {"id": "1"})]] * 99,
        "costly": [[("get", {"id": "1"})]] * 99,
    }

    def respond(request):
        script, step = scripts[opening(request)], rounds(request)
        tokens = (10**6 if opening(request) == "costly" else 30, 10)
        return Says(None, script[step], tokens=tokens) if step < len(script) else "done"

    server.respond = respond
    llmreg.write("tools.py", "def put(id): return {'saved': id}")
    mocks = {
        "get": [{"args": {"id": "1"}, "result": "one"}, {"args": {"id": "2"}, "result": [2]}],
        "put": {"python": "tools.py:put"},
    }
    own = {fault: {"mocks": {"get": {"sequence": [{"fault": fault}, {"result": "at last"}]}}} for fault in FAULTS}
    listed = [{"id": name, "input": name} | own.get(name, {}) for name in scripts]
    llmreg.suite(server.model(**WIRES[wire], tools=TOOLS), listed, mocks=mocks, checks=["valid_tool_args", "no_loops"])
    llmreg("run", code=1)
    assert [case for case, status in llmreg.statuses.items() if status != "pass"] == ["odd", "loop", "costly"]
    assert [call["result"] for call in calls_of(llmreg, "parallel")] == ["one", "[2]", '{"saved":"x"}']
    assert "saved" in str([r for r in server.requests if opening(r) == "parallel"][-1].body["messages"][-1])
    problems = ["there is no such tool", "no mock matches this call", "the arguments are not valid JSON"]
    assert [call["problem"] for call in calls_of(llmreg, "odd")] == problems[: 2 + (wire == "openai")]
    for fault in FAULTS:
        first, second = calls_of(llmreg, fault)
        assert (first["fault"], second["result"]) == (fault, "at last")
    assert "step cap (max_steps: 25)" in llmreg.check("loop", 2)["reason"]
    assert "cost cap" in llmreg.check("costly", -1)["reason"]
    assert sum(opening(request) == "costly" for request in server.take()) <= 7
    llmreg("run", code=1)
    assert not server.requests


def test_made_up_call_ids_do_not_defeat_the_cache():

    def key(call_id):
        messages = read_messages(trajectory(("get", {}), call_id=call_id)["messages"])
        return Model(ModelSpec(model="openai/m")).key(Request(messages, TOOLS))

    assert key("call_1") == key("call_2")


def trajectory(*calls, call_id="same"):
    messages = [{"role": "user", "content": "q"}]
    for number, (name, args) in enumerate(calls):
        call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        messages += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call_id, "content": f"r{number}"},
        ]
    return {"messages": [*messages, {"role": "assistant", "content": "done"}]}


A, A2, B = ("a", {"x": 1}), ("a", {"x": 2, "y": True}), ("b", {})
TABLE = [
    ({"tool_calls": ["a", "b"]}, [[A, A2, B]], [[B, A], [A]]),
    ({"tool_calls": ["a", "a"]}, [[A, A]], [[A, B]]),
    ({"tool_calls": {"calls": ["a", "b"], "order": "exact"}}, [[A, B]], [[A, B, B], [B, A]]),
    ({"tool_calls": {"calls": [], "order": "exact"}}, [[]], [[A]]),
    ({"tool_calls": {"calls": ["a", {"name": "a", "args": {"x": 1}}], "order": "any"}}, [[A, A2]], [[A], [A2, A2]]),
    ({"tool_calls": [{"name": "a", "args": {"x": 2}}]}, [[("a", {"x": 2.0})]], [[A2], [("a", {"x": "2"})]]),
    ({"tool_calls": {"calls": [{"name": "a", "args": {"x": 2}}], "args_match": "subset"}}, [[A2]], [[A]]),
    ({"tool_calls": {"calls": [{"name": "a", "args": {"y": 1}}], "args_match": "subset"}}, [], [[A2]]),
    ({"not_tool_calls": ["b", {"name": "a", "args": {"x": 2}}]}, [[A]], [[A, B], [A2]]),
    ({"max_steps": 2}, [[A, B]], [[A, B, A]]),
    ({"no_loops": True}, [[A, A, B], [A, A2, A, B, A]], [[B, A, A, A], [A, B] * 3]),
]


def test_trajectory_checks(llmreg):
    rows = [
        (check, calls, status)
        for check, *sides in TABLE
        for status, side in zip(("pass", "fail"), sides, strict=True)
        for calls in side
    ]
    llmreg.record({str(n): trajectory(*calls) for n, (_, calls, _) in enumerate(rows)})
    llmreg.suite({"recorded": "out.jsonl"}, [{"id": n, "checks": [row[0]]} for n, row in enumerate(rows)])
    llmreg("run", code=1)
    assert list(llmreg.statuses.values()) == [status for _, _, status in rows]
    assert [call["result"] for call in calls_of(llmreg, "0")] == ["r0", "r1", "r2"]  # though they share one id


def test_anthropic_messages_load_and_a_changed_path_shows_under_the_same_answer(llmreg):
    messages = [
        {"role": "user", "content": "q"},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "a", "input": {"x": 1}}]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "t", "content": [{"type": "text", "text": "r"}]}],
        },
        {"role": "assistant", "content": [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "done"}]},
    ]
    llmreg.recorded({"c": {"messages": messages}}, [{"equals": "done"}, {"tool_calls": ["a"]}])
    llmreg("baseline")
    llmreg.record({"c": trajectory(B, A)})
    assert "    + call 1 is new: b()\n" in llmreg("run").out
    assert llmreg.listed("output_changed") == ["c"]


def test_a_python_agent_is_handed_the_mocks_and_the_step_cap(llmreg):
    llmreg.write(
        "agent.py",
        """
        def answer(case, tools):
            while True:
                try:
                    if tools.call("get", {"id": case["input"]}) == "found":
                        return "done"
                except Exception:
                    pass
        """,
    )
    mocks = {"get": {"args": {"id": "a"}, "sequence": [{"fault": "error"}, {"result": "found"}]}}
    listed = [{"id": name, "input": name} for name in "ab"]
    llmreg.suite(
        {"python": "agent.py:answer", "max_steps": 4}, listed, mocks=mocks, checks=[{"tool_calls": ["get", "get"]}]
    )
    llmreg("run", code=1)
    assert llmreg.statuses == {"a": "pass", "b": "fail"}
    assert calls_of(llmreg, "a")[0]["fault"] == "error"
    assert "max_steps: 4" in llmreg.check("b", 1)["reason"]


@pytest.mark.parametrize("retries", [True, False])
def test_the_agent_example(llmreg, server, retries):
    def respond(request):
        if "You grade" in request.system:
            return verdict("FAULT (timeout)" in request.said and "refunded" in request.said)
        order = opening(request)[-5:-1]
        if not rounds(request):
            return Says(None, [("get_order", {"order_id": order})])
        if ":12}" in request.said or (retries and "timed out" in request.said):
            return Says(None, [("refund", {"order_id": order, "amount": 80})])
        return "All done."

    server.respond = respond
    shutil.copytree(ROOT / "evals/agent", llmreg.path, dirs_exist_ok=True)
    llmreg("run", code=int(not retries), env={"OPENAI_BASE_URL": server.url, "ANTHROPIC_API_BASE": server.url})
    assert llmreg.statuses == {
        "in-window": "pass",
        "too-late": "pass",
        "refund-times-out": "pass" if retries else "fail",
    }


def test_a_call_to_the_mocks_counts_even_if_the_agents_messages_leave_it_out(llmreg):
    messages = [{"role": "user", "content": "q"}, {"role": "assistant", "content": "done"}]
    llmreg.write(
        "agent.py", f"def answer(case, tools):\n    tools.call('refund')\n    return {{'messages': {messages}}}"
    )
    llmreg.suite({"python": "agent.py:answer"}, [{"id": "a", "input": "q"}], checks=[{"not_tool_calls": ["refund"]}])
    llmreg("run", code=1)
    assert llmreg.results["a"]["samples"][0]["output"] == "done"


@pytest.mark.parametrize(
    "body",
    [
        "tools.call('refund', {'id': case['input']}); return {'messages': [*case['messages'], DONE]}",
        "tools.call('refund', {'id': case['input']}); return {'messages': [call('A'), DONE]}",
        "return {'messages': [call(case['input']), RESULT_AND_REMARK, DONE]}",
    ],
)
def test_a_forbidden_call_in_a_later_turn_is_seen(llmreg, body):
    llmreg.write(
        "agent.py",
        f"""
        DONE = dict(role="assistant", content="done")
        RESULT_AND_REMARK = dict(role="user", content=[dict(type="tool_result", tool_use_id="1"), dict(type="text", text="go on")])
        def call(id): return dict(role="assistant", content=[dict(type="tool_use", id="1", name="refund", input=dict(id=id))])
        def answer(case, tools): {body}
        """,
    )
    checks = [{"not_tool_calls": [{"name": "refund", "args": {"id": "B"}}]}]
    llmreg.suite({"python": "agent.py:answer"}, [{"id": "a", "turns": ["A", "B"]}], checks=checks)
    llmreg("run", code=1)
    assert [call["args"] for call in calls_of(llmreg, "a")] == [{"id": "A"}, {"id": "B"}]


def test_the_step_cap_holds_inside_a_task_group(llmreg):
    llmreg.write(
        "agent.py",
        """
        import asyncio
        async def answer(case, tools):
            async def loop():
                while True:
                    tools.call("get")
            async with asyncio.TaskGroup() as group:
                group.create_task(loop())
        """,
    )
    llmreg.suite({"python": "agent.py:answer"}, [{"id": "a", "input": "q"}], checks=[{"not_contains": "x"}])
    llmreg("run", code=1)
    assert llmreg.check("a", 1)["name"] == "caps"


def test_a_misspelt_forbidden_tool_is_not_a_pass(llmreg):
    llmreg.record(
        {"a": {"messages": [{"role": "assistant", "tool_calls": [{"function": {"name": "delete_account"}}]}]}}
    )
    target = {"recorded": "out.jsonl", "tools": [{"name": "delete_account"}]}
    llmreg.suite(target, [{"id": "a", "input": "q"}], checks=[{"not_tool_calls": ["delete_acount"]}])
    assert "Did you mean 'delete_account'" in llmreg("run", code=3).out
