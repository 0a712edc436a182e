"""What a call costs, what it reserves, what its failure means, and what tells it from another."""

import time
from datetime import date, timedelta

import pytest
from servers import Says, verdict

from llmreg.core.messages import Image, Message, Original, Text, ToolResult, ToolUse
from llmreg.formats.base import Request, TokenUsage
from llmreg.providers import catalogue
from llmreg.providers.endpoint import Limits, http_failure
from llmreg.providers.lane import backoff
from llmreg.providers.model import Model, ModelSpec
from llmreg.providers.pricing import Price, cost_of

QUESTION = Request([Message.of("user", "q")])


@pytest.mark.filterwarnings("ignore")
def test_prices_are_those_that_litellm_works_out():
    from llmreg.providers.via_litellm import litellm

    for model in ("openai/gpt-6-luna", "openai/gpt-5.4", "anthropic/claude-haiku-4-5", "gemini/gemini-3.1-pro-preview"):
        for tier in ("", "default", "flex", "priority"):
            for tokens_in, read in ((1000, 0), (1000, 600), (300_000, 1000)):
                written = 100 if "claude" in model else 0
                details = {"cached_tokens": read, "cache_creation_tokens": written}
                usage = litellm.Usage(tokens_in, 200, tokens_in + 200, prompt_tokens_details=details)
                theirs = sum(litellm.cost_per_token(model, usage_object=usage, service_tier=tier or None))
                ours = cost_of(model, TokenUsage(tokens_in, 200, read, written, tier))
                assert ours == pytest.approx(theirs), (model, tier, tokens_in, read)


def test_a_suites_price_comes_before_the_billed_one_and_an_unknown_one_is_not_zero():
    billed = TokenUsage(1000, 1000, cost=0.5)
    assert cost_of("openrouter/unlisted", billed) == 0.5
    assert cost_of("openrouter/unlisted", billed, Price(input=1, output=2)) == 0.003
    assert cost_of("openrouter/unlisted", TokenUsage(1000, 1000)) is None


def test_a_run_reports_the_billed_price(llmreg, server):
    replies = {
        "billed": Says("a", usage={"cost": 0.25}),
        "priority": Says("a", fields={"service_tier": "priority"}),
        "downgraded": Says("a", fields={"service_tier": "default"}),
        "unnamed": Says("a"),
    }
    server.respond = lambda request: replies[request.said]
    model = server.model("openai/gpt-5.4", params={"service_tier": "priority"})
    llmreg.suite(model, [{"id": name, "input": name} for name in replies], checks=[{"equals": "a"}])
    llmreg("run")
    standard = 30 * 2.5e-6 + 90 * 15e-6
    costs = [llmreg.results[name]["samples"][0]["cost"] for name in replies]
    assert costs == pytest.approx([0.25, 2 * standard, standard, 2 * standard])


@pytest.mark.parametrize("model", ["anthropic/claude-haiku-4-5", "anthropic/unlisted", "openai/gpt-6-luna"])
def test_max_cost_holds_when_answers_are_as_long_as_they_may_be(llmreg, server, model):
    def respond(request):
        time.sleep(0.05)
        paid.append(tokens := request.body.get("max_tokens", 128_000))
        return Says("a", tokens=(1, tokens))

    paid, server.respond = [], respond
    target = server.model(model, price={"input": 0, "output": 5})
    llmreg.suite(target, [{"input": f"q{n}"} for n in range(40)], checks=[{"equals": "a"}])
    assert "budget ran out" in llmreg("run", "--max-cost", 3, code=3).out
    assert 2 < sum(paid) * 5e-6 <= 3


@pytest.mark.parametrize(
    ("model", "keys", "tokens"),
    [
        ("anthropic/claude-haiku-4-5", {"transport": "litellm"}, 64_000),
        ("anthropic/claude-haiku-4-5", {"params": {"user": "goes through litellm"}}, 64_000),
        ("anthropic/claude-haiku-4-5", {"params": {"thinking": {"type": "enabled", "budget_tokens": 2000}}}, 6096),
        ("openai/unlisted", {}, 16_384),
        ("openai/unlisted", {"params": {"max_tokens": 5, "extra_body": {"max_tokens": 90_000}}}, 90_000),
    ],
)
def test_what_a_call_reserves(model, keys, tokens):
    spec = ModelSpec(model=model, price=Price(input=0, output=1e6), **keys)
    assert Model(spec).estimate(QUESTION)[1] == tokens


def test_an_attachment_is_estimated_by_its_tokens():
    model = Model(ModelSpec(model="openai/m", price=Price(input=1e6)))
    likely, ceiling = model.estimate(Request([Message("user", (Text("q"), Image("a.png", "image/png", "ab", 1600)))]))
    assert 1600 < likely < ceiling < 1900


@pytest.mark.parametrize(
    ("status", "detail", "kind"),
    [
        (400, "You have reached your specified API usage limits. You will regain access on 2027-02-01", "quota"),
        (400, "You have reached your specified workspace API usage limits.", "quota"),
        (429, '{"error_code": "enforced_spend_limit_reached"}', "quota"),
        (429, "This request would exceed your organization's rate limit", "throttled"),
        (529, "Overloaded", "throttled"),
        (498, "capacity_exceeded", "passing"),
        (400, '{"code": "model_decommissioned"}', "setup"),
        (400, "prompt is too long", "final"),
    ],
)
def test_what_an_http_error_means(status, detail, kind):
    assert http_failure(status, detail, {}).kind == kind


def test_retries_wait_as_asked_and_outlast_an_overload():
    assert 55.5 <= backoff(http_failure(429, '{"details": [{"retryDelay": "55.5s"}]}', {}), 0) < 56
    for failure in (http_failure(529, "Overloaded", {}), http_failure(429, '{"retryDelay": "0s"}', {})):
        assert sum(backoff(failure, attempt) for attempt in range(Limits().retries)) > 30


def test_the_cache_key_ignores_generated_ids_and_nothing_else():
    def key(ids="ab", answered="ab", signature="s", order=7, transport="auto"):
        calls = [ToolUse("get", {"id": order}, ids[0]), ToolUse("get", {"id": 8}, ids[1])]
        items = [{"id": ids, "encrypted_content": signature}, *({"call_id": call.id} for call in calls)]
        results = [ToolResult(text, call_id) for text, call_id in zip(("x", "y"), answered, strict=True)]
        turn = Message("assistant", tuple(calls), original=Original("format", items))
        return Model(ModelSpec(model="openai/m", transport=transport)).key(
            Request([turn, Message("tool", tuple(results))])
        )

    assert key() == key("cd", "cd")
    assert len({key(), key(answered="ba"), key(signature="t"), key(order=9), key(transport="litellm")}) == 5


def test_a_notice_starts_90_days_before_a_model_is_retired():
    retires = date.fromisoformat(catalogue.entry("gpt-4o-mini")["deprecation_date"])
    early, due, late = (catalogue.retirement_notice("gpt-4o-mini", retires - timedelta(days)) for days in (91, 90, -1))
    assert early is None
    assert f"is to be retired on {retires}" in due
    assert f"was due to be retired on {retires}" in late
    assert catalogue.retirement_notice("openai/unlisted", retires) is None


def test_run_and_validate_name_a_retired_model(llmreg, server):
    judge = server.model("gemini/gemini-2.5-flash")
    server.respond = lambda request: verdict(True) if request.format == "gemini" else "ok"
    llmreg.suite(server.model("openai/gpt-4.1-nano"), [{"input": "q"}], checks=[{"judge": "Kind."}], judges=[judge])
    for command in ("validate", "run"):  # both dates have passed
        printed = llmreg(command).out
        assert "openai/gpt-4.1-nano was due to be retired" in printed
        assert "gemini/gemini-2.5-flash was due to be retired" in printed
