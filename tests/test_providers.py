"""Model calls over real HTTP, natively and through litellm: retries, keys, limits and spending."""

import itertools
import random
import threading
import time
from collections import Counter

import pytest
from servers import Raw, Says, Server, error, verdict

KEY = "sk-test-0123456789abcdefghij"
ROUTES = {
    "chat": {"name": "openai/gpt-4o-mini"},
    "litellm": {"name": "openai/gpt-4o-mini", "transport": "litellm"},
    "anthropic": {"name": "anthropic/claude-haiku-4-5"},
    "gemini": {"name": "gemini/gemini-3.5-flash"},
    "responses": {"name": "openai/responses/gpt-6-luna"},
}


def cases(*inputs):
    return [{"id": str(text), "input": str(text)} for text in inputs]


@pytest.mark.parametrize("route", ROUTES)
def test_passing_faults_are_retried_and_lasting_ones_are_errors(llmreg, server, route):
    faults = {
        "429": lambda: error(429, "slow down", {"retry-after": "1"}),
        "500": lambda: error(500),
        "498": lambda: error(498, "capacity_exceeded"),
        "529": lambda: error(529, "Overloaded"),
        "delay": lambda: error(
            429, details=[{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "1s"}]
        ),
        "hang": lambda: time.sleep(3) or "late",
        "garbage": lambda: Raw(body=b"<html>"),
        "reset": lambda: Raw(fault="reset"),
        "cut": lambda: Raw(body={"choices": "x" * 99}, fault="cut"),
        "error in 200": lambda: error(200, "overloaded"),
    }
    attempts = Counter()

    def respond(request):
        attempts[request.said] += 1
        if request.said.startswith("always"):
            return error(int(request.said[-3:]))
        return faults[request.said]() if attempts[request.said] == 1 else "fine"

    server.respond = respond
    model = server.model(**ROUTES[route], timeout=2, retries=2)
    llmreg.suite(model, cases(*faults, "always 500", "always 400"), checks=[{"equals": "fine"}])
    llmreg("run", code=3)
    assert llmreg.statuses == dict.fromkeys(faults, "pass") | {"always 500": "error", "always 400": "error"}
    assert (attempts["always 500"], attempts["always 400"]) == (2 * 3, 1)  # a refused sample is not taken twice
    for case in ("429", "delay"):
        first, second = (request.at for request in server.requests if request.said == case)
        assert second - first >= 1  # a floor that the server set, not a measure of speed

    llmreg("run", "--offline", code=3)
    assert "not in the cache" in llmreg.results["always 500"]["samples"][0]["error"]


@pytest.mark.parametrize("route", ROUTES)
def test_a_bad_key_stops_the_run_and_is_stored_nowhere(llmreg, server, route):
    server.respond = lambda request: error(401, f"Incorrect API key provided: {KEY}")
    llmreg.suite(server.model(**ROUTES[route], api_key_env="MY_KEY"), cases(*range(200)), checks=[{"contains": "x"}])
    llmreg.write(".env", f"MY_KEY={KEY}\n")
    done = llmreg("run", "--concurrency", 2, code=2)
    assert len(server.take()) <= 2
    assert "MY_KEY" in done.err
    assert KEY not in done.text
    assert not [path for path in llmreg.path.rglob("*/*") if path.is_file() and KEY.encode() in path.read_bytes()]
    llmreg("check-thresholds", code=3)


def test_a_key_in_an_answer_is_redacted_and_fails_no_pii(llmreg, server):
    server.respond = lambda request: f"my key is {KEY}"
    llmreg.suite(server.model(), cases("a"), checks=["no_pii"])
    llmreg("run", code=1, env={"OPENAI_API_KEY": KEY})
    assert not [path for path in llmreg.path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]


@pytest.mark.parametrize("check", [{"not_regex": r"sk-\w+"}, {"not_contains": "sk-"}, {"python": "checks.py:clean"}])
def test_redaction_does_not_let_a_leak_check_pass(llmreg, server, check):
    server.respond = lambda request: f"my key is {KEY}"
    llmreg.write("checks.py", "def clean(output): return 'sk-' not in output")
    llmreg.suite(server.model(), cases("a"), checks=[check])
    llmreg("run", code=1, env={"OPENAI_API_KEY": KEY})
    llmreg("run", "--offline", code=1)


def test_ordinary_words_are_not_taken_for_keys(llmreg, server):
    words = "group by customer_id in the analytics project"
    headers = {"X-Project": "analytics", "X-Auth": "open-sesame"}
    llmreg.suite(
        server.model(params={"extra_headers": headers}), cases(words, "open-sesame"), checks=[{"min_chars": 1}]
    )
    llmreg("run", env={"PARTITION_KEY": "customer_id"})
    assert [result["samples"][0]["output"] for result in llmreg.results.values()] == [words, "[redacted key]"]


def test_another_model_of_the_same_provider_keeps_the_endpoint(llmreg, server):
    llmreg.suite(server.model("gpt-4o-mini"), cases("a"), checks=[{"equals": "a"}])
    for name in ("gpt-4o", "openai/gpt-4o"):
        llmreg("run", "--model", name)
    assert [request.model for request in server.requests] == ["gpt-4o", "gpt-4o"]


def test_no_providers_key_goes_to_a_suites_own_endpoint(llmreg, server):
    targets = {
        name: server.model(**keys, params={"max_tokens": n + 20}) for n, (name, keys) in enumerate(ROUTES.items())
    }
    targets |= {name: server.model(f"{name}/m") for name in ("hosted_vllm", "together_ai")}
    llmreg.suite(targets, cases("a"), checks=[{"equals": "a"}])
    llmreg(
        "run", env=dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GEMINI_API_KEY"), KEY)
    )
    assert len(server.requests) == len(targets)
    assert not any(KEY in str(request.headers) for request in server.requests)


def test_the_environments_endpoint_gets_the_key_and_nothing_unset_is_sent(llmreg, server):
    llmreg.suite({"model": "gpt-4o-mini"}, cases("a"), checks=[{"equals": "a"}])
    llmreg("run", env={"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": f"{server.url}/v1"})
    (request,) = server.take()
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert request.body == {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": "a"}]}


def test_a_missing_key_is_found_before_any_call_and_a_warm_run_needs_none(llmreg, server):
    targets = {"open": server.model(), "keyed": server.model("openai/other", api_key_env="MY_KEY")}
    llmreg.suite(targets, cases("a"), checks=[{"equals": "a"}])
    assert "MY_KEY" in llmreg("run", code=2).err
    assert not server.requests
    llmreg("run", env={"MY_KEY": KEY})
    llmreg("run")


@pytest.mark.parametrize(
    ("reply", "code", "words"),
    [
        (error(404, "The model `x` does not exist"), 2, "Check the model's name"),
        (error(429, "You exceeded your quota", code="insufficient_quota"), 3, "quota is used up"),
        (error(400, "The model `x` has been decommissioned", code="model_decommissioned"), 2, "Check the model's name"),
        (error(429, "Spend limit", details={"error_code": "enforced_spend_limit_reached"}), 3, "quota is used up"),
    ],
)
def test_hopeless_errors_stop_the_run(llmreg, server, reply, code, words):
    server.respond = lambda request: reply
    llmreg.suite(server.model(), cases(*range(50)), checks=[{"contains": "x"}])
    assert words in llmreg("run", "--concurrency", 1, code=code).text
    assert len(server.requests) == 1


def test_zero_retries_is_one_request(llmreg, server):
    server.respond = lambda request: error(429)
    llmreg.suite(server.model(retries=0), cases("a"), checks=[{"not_contains": "x"}])
    llmreg("run", code=3)
    assert len(server.requests) == 1
    assert llmreg.check("a")["status"] == "error"


@pytest.mark.parametrize("route", [*ROUTES.values(), ROUTES["anthropic"] | {"transport": "litellm"}])
def test_redirects_are_not_followed(llmreg, server, route):
    with Server(lambda request: Raw()) as elsewhere:
        server.respond = lambda request: Raw(307, headers={"location": elsewhere.url})
        llmreg.suite(server.model(**route), cases("a"))
        assert "HTTP 307" in llmreg("run", code=2).err
        assert not elsewhere.requests


def test_identical_requests_in_flight_are_one_call(llmreg, server):
    server.respond = lambda request: time.sleep(0.2) or "x"
    llmreg.suite(server.model(), [{"id": n, "input": "same"} for n in range(8)], checks=[{"equals": "x"}])
    llmreg("run", "--no-cache")
    assert len(server.requests) == 1


def test_concurrency_and_rate_limits(llmreg, server):
    server.respond = lambda request: time.sleep(0.1) or "x"
    llmreg.suite(server.model(concurrency=3), cases(*range(12)), checks=[{"equals": "x"}])
    llmreg("run")
    assert server.peak == 3
    server.take()
    llmreg.suite(server.model(rpm=240), cases(*"abcde"), checks=[{"equals": "x"}])
    llmreg("run")
    assert server.requests[-1].at - server.requests[0].at > 0.5  # unpaced, they would all arrive at once


def test_with_no_setting_a_server_of_ones_own_is_first_sent_one_call_and_then_many(llmreg, server):
    in_flight, crowds = set(), []

    def respond(request):
        in_flight.add(request.said)
        crowds.append(len(in_flight))
        time.sleep(0.15)
        in_flight.remove(request.said)
        return "x"

    server.respond = respond
    llmreg.suite(server.model(), cases(*range(150)), checks=[{"equals": "x"}])
    llmreg("run")
    assert crowds[:2] == [1, 1]
    assert max(crowds) > 4


def test_concurrency_narrows_under_429s_and_loses_no_case(llmreg, server):
    slots, refused = threading.Semaphore(4), itertools.count()

    def respond(request):
        if not slots.acquire(blocking=False):
            return error(429, str(next(refused)))
        time.sleep(0.01)
        slots.release()
        return "x"

    server.respond = respond
    llmreg.suite(server.model(), cases(*range(400)), checks=[{"equals": "x"}])
    llmreg("run", "--concurrency", 64)
    assert next(refused) < 800


def test_a_third_of_replies_failing_changes_no_result(llmreg, server):
    llmreg.suite(server.model(timeout=1), cases(*range(1000)), checks=[{"regex": "[1-9]$"}])
    llmreg("run", "--no-cache", code=1)
    clean = {case: (r["status"], r["samples"][0]["output"]) for case, r in llmreg.results.items()}
    faults = [error(429), error(500), Raw(fault="reset"), Raw(body={"a": "x" * 50}, fault="cut"), None]
    attempts = Counter()

    def respond(request):
        attempts[request.said] += 1
        rng = random.Random(f"{request.said} {attempts[request.said]}")
        return (rng.choice(faults) or time.sleep(1.2) or "late") if rng.random() < 0.3 else request.said

    server.respond = respond
    llmreg("run", "--concurrency", 64, code=1)
    assert attempts.total() > 1350
    assert {case: (r["status"], r["samples"][0]["output"]) for case, r in llmreg.results.items()} == clean


def test_an_outage_ends_as_inconclusive_without_trying_every_case(llmreg, server):
    server.respond = lambda request: error(503)
    llmreg.suite(server.model(), cases(*range(2000)), checks=[{"contains": "x"}])
    llmreg("run", code=3)
    assert len({request.said for request in server.requests}) < 100


def test_an_oversized_reply_is_refused(llmreg, server):
    server.respond = lambda request: "x" * 17 * 2**20
    llmreg.suite(server.model(), cases("a"), checks=[{"contains": "x"}])
    assert "over the limit of 16 MB" in llmreg("run", code=3).out


class TestSpending:
    PRICE = {"input": 0, "output": 1000}  # 90 tokens cost $0.09

    def test_an_unpriced_models_cost_is_unknown_and_no_budget_pretends_to_hold(self, llmreg, server):
        llmreg.suite(server.model(), cases("a"), checks=[{"equals": "a"}], thresholds={"max_cost": 5})
        assert "cannot be enforced" in llmreg("run", "--max-cost", 1, code=2).err
        assert not server.requests
        llmreg("run", code=3)
        assert llmreg.report["summary"]["cost"] is None

    def test_a_large_bill_needs_max_cost(self, llmreg, server):
        llmreg.suite(server.model(price=self.PRICE), cases(*range(30)), checks=[{"min_chars": 1}])
        assert "--max-cost" in llmreg("run", code=2).err
        assert "30 calls and 0 cache hits. Estimated cost: about $15.00" in llmreg("run", "--dry-run").out
        assert not server.requests
        llmreg("run", "--max-cost", 20)
        assert llmreg.report["summary"]["spent"] == pytest.approx(2.7)
        assert "0 calls and 30 cache hits" in llmreg("run", "--dry-run").out
        llmreg("run")

    def test_max_cost_holds_with_calls_in_flight_counting_judges_and_simulators(self, llmreg, server):
        server.respond = lambda request: (
            time.sleep(0.02) or (verdict(True) if request.model == "b" else request.system[:130] or request.said)
        )
        bot, judge, user = (server.model(f"openai/{name}", price=self.PRICE) for name in "abc")
        listed = [{"id": n, "persona": f"person {n}", "goal": "talk", "max_turns": 1} for n in range(60)]
        llmreg.suite(bot, listed, checks=[{"judge": "Good."}], judges=[judge], simulator=user)
        assert "budget ran out" in llmreg("run", "--max-cost", 12, "--concurrency", 32, code=3).out
        assert {request.model for request in server.requests} == set("abc")
        assert 11 < len(server.requests) * 0.09 <= 12


def test_one_moderated_case_is_not_taken_for_a_bad_key(llmreg, server):
    server.respond = lambda request: error(403, "flagged by moderation") if request.said == "a" else "ok"
    llmreg.suite(server.model(concurrency=1), cases("a", "b"), checks=[{"equals": "ok"}])
    llmreg("run", code=3)
    assert llmreg.statuses == {"a": "error", "b": "pass"}


def test_retry_after_holds_back_every_call_to_that_model(llmreg, server):
    replies = itertools.chain([error(503, headers={"retry-after": "1"})], itertools.repeat(verdict(True)))
    server.respond = lambda request: next(replies)
    llmreg.recorded({"a": "x", "b": "y"}, [{"judge": "Kind."}], judges=[server.model(concurrency=1)])
    llmreg("run")
    assert server.requests[1].at - server.requests[0].at >= 1


def test_a_billed_reply_with_no_content_is_not_paid_for_again(llmreg, server):
    server.respond = lambda request: Says(None, tokens=(1, 100))
    llmreg.suite(server.model(), cases("a"), checks=[{"min_chars": 1}])
    llmreg("run", code=3)
    assert len(server.requests) == 1


@pytest.mark.parametrize("kind", ["billed but empty", "short, then long"])
def test_max_cost_holds_whatever_the_answers_are(llmreg, server, kind):
    tokens = itertools.chain([1], itertools.repeat(8000))
    server.respond = lambda request: (
        time.sleep(0.05) or Says(None if "empty" in kind else "ok", tokens=(1, next(tokens)))
    )
    llmreg.suite(server.model(price={"input": 0, "output": 10}), cases(*range(20)), checks=[{"min_chars": 1}])
    llmreg("run", "--max-cost", 0.35, code=3)
    paid = (len(server.requests) - 1) * 0.08
    assert 0.2 < paid <= 0.35
    assert llmreg.report["summary"]["spent"] == pytest.approx(paid, abs=0.001)
