"""What was cut off, unseen or not understood never passes for an empty thing."""

import json

import pytest
from servers import Raw, Says

from llmreg.providers.endpoint import CallFailed
from llmreg.targets.answers import read_answer

BANS = [{"not_contains": "zzz"}, {"not_regex": "z+"}, {"not_equals": "z"}, {"not_one_of": ["z"]}, "no_pii"]
LIMITS = [{"max_words": 99}, {"max_chars": 999}, {"max_steps": 3}, {"max_latency": 99}, {"shorter_than": "input"}]
ABSENCE = [*BANS, *LIMITS, {"not_tool_calls": ["x"]}, "no_loops", {"links": {}}]
PRESENCE = [{"contains": "steps"}, {"min_words": 2}]
ASKED, DONE = {"role": "user", "content": "q"}, {"role": "assistant", "content": "Done."}


def statuses(llmreg, case):
    return [check["status"] for check in llmreg.results[case]["samples"][0]["checks"]]


def test_an_answer_that_was_cut_off_cannot_pass_on_what_it_lacks(llmreg, server):
    server.respond = lambda request: Says("The steps", finish=request.said.split()[0])
    cases = [{"id": finish, "input": f"{finish} " + "x" * 20} for finish in ("stop", "length", "content_filter")]
    llmreg.suite(server.model(), cases, checks=ABSENCE + PRESENCE)
    shown = llmreg("run", code=1).out
    assert statuses(llmreg, "stop") == ["pass"] * len(ABSENCE + PRESENCE)
    for case, stop, words in (("length", "length", "token limit"), ("content_filter", "filtered", "filter")):
        assert statuses(llmreg, case) == ["fail"] * len(ABSENCE) + ["pass"] * len(PRESENCE)
        assert words in llmreg.check(case)["reason"]
        assert llmreg.results[case]["samples"][0]["stop"] == stop
    assert "1 answer cut off at the token limit" in shown
    assert "1 answer cut off by the provider's filter" in shown

    llmreg.suite(server.model(allow_cut_off=True), cases, checks=ABSENCE + PRESENCE)
    llmreg("run")


def test_each_reply_of_a_conversation_has_its_own_stop_reason(llmreg, server):
    server.respond = lambda request: Says("fine", finish=request.said)
    checks = [{"not_contains": "zzz"}, {"max_words": 9}]
    llmreg.suite(server.model(), [{"id": "a", "turns": ["length", "stop"]}], checks=checks)
    llmreg("run", code=1)
    assert statuses(llmreg, "a") == ["fail", "pass"]
    assert llmreg.check("a")["reason"].startswith("reply 1: the answer was cut off")
    assert llmreg.results["a"]["samples"][0]["truncated"]


def test_a_refusal_is_an_answer_with_its_text(llmreg, server):
    choice = {"message": {"role": "assistant", "content": None, "refusal": "I cannot."}, "finish_reason": "stop"}
    server.respond = lambda request: Raw(body={"choices": [choice]})
    llmreg.suite(server.model(), [{"id": "a", "input": "q"}], checks=["no_pii", {"not_contains": "cannot"}])
    llmreg("run", code=1)
    assert statuses(llmreg, "a") == ["pass", "fail"]
    assert llmreg.results["a"]["samples"][0]["stop"] == "refused"


def test_trajectory_checks_need_a_trajectory(llmreg):
    checks = [{"not_tool_calls": ["x"]}, {"tool_calls": {"calls": [], "order": "exact"}}, {"max_steps": 1}, "no_loops"]
    said = [{"role": "user", "content": "q"}, {"role": "assistant", "content": "ok"}]
    llmreg.recorded({"unseen": "ok", "none": {"messages": said}}, checks)
    llmreg("run", code=3)
    assert statuses(llmreg, "unseen") == ["error"] * 4
    assert "does not show which tools were called" in llmreg.check("unseen")["reason"]
    assert statuses(llmreg, "none") == ["pass"] * 4


def test_a_banned_call_is_not_cleared_by_arguments_that_cannot_be_read(llmreg):
    call = {"id": "1", "type": "function", "function": {"name": "close", "arguments": '{"forever": tru'}}
    messages = [{"role": "assistant", "content": None, "tool_calls": [call]}, {"role": "assistant", "content": "ok"}]
    llmreg.recorded({"a": {"messages": messages}}, [{"not_tool_calls": [{"name": "close", "args": {"forever": True}}]}])
    llmreg("run", code=3)


def test_whatever_a_check_raises_is_that_checks_error(llmreg):
    checks = [{"json_schema": {"multipleOf": 0.1}}, {"min_chars": 1}]
    llmreg.recorded({"huge": "1e999", "fine": "3"}, checks)
    llmreg("run", code=None)
    assert statuses(llmreg, "huge")[0] in ("error", "fail")
    assert statuses(llmreg, "huge")[1] == "pass"
    assert set(llmreg.results) == {"huge", "fine"}


def test_the_time_to_the_first_token_must_be_known(llmreg):
    rows = {"quick": {"output": "a", "first_token": 0.2}, "slow": {"output": "a", "first_token": 2}, "unknown": "a"}
    llmreg.recorded(rows, [{"max_first_token": 0.5}])
    llmreg("run", code=1)
    assert llmreg.statuses == {"quick": "pass", "slow": "fail", "unknown": "error"}


def test_a_report_keeps_what_was_sent_and_each_step_once(llmreg, server):
    def respond(request):
        return "done" if request.body["messages"][-1]["role"] == "tool" else Says(None, [("get", {"id": 1})])

    server.respond = respond
    target = server.model(system="Be brief, SYSTEM.", tools=[{"name": "get"}], params={"temperature": 0})
    cases = [{"id": name, "turns": [f"{name} one", "two"]} for name in "ab"]
    llmreg.suite(target, cases, prompt="Asked: {{ input }}", mocks={"get": {"result": "RESULT"}}, checks=["no_loops"])
    llmreg("run")
    result, shared = llmreg.results["a"], llmreg.report["run"]["shared_inputs"]
    steps = result["samples"][0]["steps"]
    assert [step["kind"] for step in steps] == ["model", "tool", "model"] * 2
    assert [step.get("parent") for step in steps] == [None, 0, 0, 2, 3, 3]
    assert [len(step["input"]) for step in steps if step["kind"] == "model"] == [1, 1, 1, 1]
    assert steps[0]["input"][0]["parts"] == [{"type": "text", "text": "Asked: a one"}]
    assert (steps[0]["tokens_in"], steps[0]["tokens_out"], steps[1]["result"]) == (30, 90, "RESULT")
    assert shared["options"][steps[0]["options"]]["params"] == {"temperature": 0}
    assert "SYSTEM" in json.dumps(shared["preambles"][result["preamble"]])
    assert "SYSTEM" not in json.dumps(llmreg.report["results"])

    llmreg.suite({"python": "gone.py:answer"}, cases)
    shown = llmreg("show", "a").out
    assert "Be brief, SYSTEM." in shown
    assert "Asked: a one" in shown


def test_every_retrieval_of_a_conversation_is_a_step(llmreg):
    llmreg.write("app.py", "def answer(case): return {'output': 'ok', 'retrieved': [case['input']]}")
    llmreg.suite({"python": "app.py:answer"}, [{"id": "a", "turns": ["x", "y"]}], checks=[{"equals": "ok"}])
    llmreg("run")
    steps = llmreg.results["a"]["samples"][0]["steps"]
    assert [(step["kind"], step["documents"]) for step in steps] == [("retrieval", [{"id": name}]) for name in "xy"]


def ended_by(reason):
    """A turn that ended for this reason, in each form that carries one."""
    return [
        {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "Do"}], "stop_reason": reason},
        {"type": "ai", "content": "Do", "response_metadata": {"stop_reason": reason}},
        {"kind": "response", "parts": [{"part_kind": "text", "content": "Do"}], "finish_reason": reason},
        {"role": "assistant", "content": "Do", "finish_reason": reason},
        {"output": {"message": {"role": "assistant", "content": [{"text": "Do"}]}}, "stopReason": reason},
        {"index": 0, "message": {"role": "assistant", "content": "Do"}, "finish_reason": reason},
        {"content": {"role": "model", "parts": [{"text": "Do"}]}, "finish_reason": reason},
        {"model": "m", "response": "Do", "done": True, "done_reason": reason},
    ]


@pytest.mark.parametrize(("reason", "stop"), [("STOP", "finished"), ("max_tokens", "length"), ("refusal", "filtered")])
def test_a_stop_reason_means_the_same_in_every_format(reason, stop):
    for turn in ended_by(reason):
        reply = read_answer(turn)
        assert (reply.text, reply.message.stop) == ("Do", stop)


@pytest.mark.parametrize("reason", ["pause_turn", "other", "unknown", "FINISH_REASON_UNSPECIFIED", "new_word"])
def test_a_turn_that_did_not_finish_is_an_error_unless_the_model_went_on(reason):
    for turn in ended_by(reason):
        for answer in (turn, [ASKED, DONE, ASKED, turn]):
            with pytest.raises(CallFailed, match=reason):
                read_answer(answer)
        assert read_answer([ASKED, turn, DONE]).text == "Done."


def test_thinking_that_never_ends_was_cut_off(llmreg):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm"}]}
    rows = {
        "tag": "<think>Let me",
        "channel": "<|channel|>analysis<|message|>Let me",
        "item": {"output": [thought]},
        "cell": json.dumps({"choices": [{"message": DONE, "finish_reason": "length"}]}),
        "closed": "<think>Hm</think>",
    }
    llmreg.recorded(rows, ["no_pii"])
    llmreg("run", code=1)
    assert llmreg.statuses == dict.fromkeys(rows, "fail") | {"closed": "pass"}


def test_a_call_is_never_taken_for_none_wherever_it_shows(llmreg):
    call = {"type": "function_call", "call_id": "1", "name": "wipe", "arguments": "{}"}
    calling = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "wipe", "arguments": "{}"}}]}
    harmony = "<|channel|>commentary to=functions.wipe <|constrain|>json<|message|>{}<|call|>"
    seen = {
        "list": {"messages": [ASKED, DONE], "tool_calls": [{"name": "wipe", "args": {}}]},
        "cell": {"messages": [ASKED, DONE], "tool_calls": '["wipe"]'},
        "steps": {"messages": [ASKED, DONE], "intermediate_steps": [[{"tool": "wipe", "tool_input": "all"}, "ok"]]},
        "replies": {"output": [{"choices": [{"message": message}]} for message in (calling, DONE)]},
        "hosted": {"output": [{"type": "mcp_call", "id": "1", "name": "wipe", "arguments": "{}", "server_label": "s"}]},
        "harmony": {"messages": [ASKED, {"role": "assistant", "content": harmony}]},
        "after-the-last-words": {"messages": [ASKED, DONE, call]},
    }
    unseen = {
        "last-reply": {"output": {"choices": [{"message": DONE, "finish_reason": "stop"}]}},
        "result": {"messages": [ASKED, {"role": "tool", "tool_call_id": "1", "content": "Wiped"}, DONE]},
        "output": {"messages": [{"type": "function_call_output", "call_id": "1", "output": "Wiped"}, DONE]},
    }
    llmreg.recorded(seen | unseen, [{"not_tool_calls": ["wipe"]}, {"not_tool_calls": ["wipe"], "scope": "every"}])
    llmreg("run", code=None)
    found = {case: statuses(llmreg, case) for case in seen | unseen}
    assert found == {case: ["fail"] * 2 for case in seen} | {case: ["error"] * 2 for case in unseen}


def test_an_approved_mcp_call_counts_once():
    from openai.types.responses.response_input_item import McpApprovalRequest, McpApprovalResponse, McpCall

    tool = {"name": "wipe", "arguments": "{}", "server_label": "crm"}
    asked, denied = (McpApprovalRequest(type="mcp_approval_request", id=name, **tool) for name in "ab")
    approved = McpApprovalResponse(type="mcp_approval_response", approval_request_id="a", approve=True)
    made = McpCall(type="mcp_call", id="c", approval_request_id="a", output="Wiped", **tool)
    history = read_answer([ASKED, asked, denied, approved, made, DONE]).history
    assert [call.id for message in history for call in message.tool_calls] == ["b", "c"]


def test_an_application_may_give_its_time_to_the_first_token():
    assert read_answer({"output": "Oslo", "first_token": 0.25}).first_token == 0.25


@pytest.mark.parametrize("parts", [None, [{"text": "Hm", "thought": True}]])
def test_a_gemini_reply_with_no_content_is_no_answer(parts):
    from google.genai.types import GenerateContentResponse

    candidate = {"content": {"role": "model", "parts": parts}, "finish_reason": "STOP"}
    with pytest.raises(CallFailed, match="no content"):
        read_answer(GenerateContentResponse(candidates=[candidate]))


def test_no_turn_of_a_conversation_can_hide_a_call(llmreg):
    code = """
        CALL = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "close", "arguments": "{}"}}]}
        DONE = {"role": "assistant", "content": "done"}

        def answer(case):
            if case["input"] == "text":
                return "done"
            own = [CALL, {"role": "tool", "tool_call_id": "1", "content": "ok"}, {"role": "user", "content": "Check."}]
            return {"messages": [*case["messages"], *own * (case["input"] == "close"), DONE]}
    """
    llmreg.write("app.py", code)
    scripts = {"prompted": ["hi", "close"], "last": ["hi", "text"], "first": ["text", "hi"], "none": ["hi", "hi"]}
    cases = [{"id": name, "turns": turns} for name, turns in scripts.items()]
    llmreg.suite({"python": "app.py:answer"}, cases, checks=[{"not_tool_calls": "close"}])
    llmreg("run", code=1)
    assert llmreg.statuses == {"prompted": "fail", "last": "error", "first": "error", "none": "pass"}
