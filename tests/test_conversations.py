"""Scripted and simulated conversations, and the scorecard."""

import csv
import io
import json
import shutil

import pytest
import yaml
from conftest import ROOT
from servers import Raw, Server, error, verdict


def turn_of(request):
    return sum(message["role"] == "user" for message in request.body["messages"])


def test_a_simulated_conversation(llmreg, server):
    def respond(request):
        if request.model == "judge":
            return verdict(all(words in request.said for words in ("user 1", "bot 1", "user 2", "bot 2")))
        if request.model == "user":
            return "[DONE]" if "Impatient" in request.system and turn_of(request) > 2 else f"user {turn_of(request)}"
        return f"bot {turn_of(request)}"

    server.respond = respond
    llmreg.write(
        "people.yaml", "- {name: quick, description: Impatient SECRET.}\n- {name: slow, description: Chatty SECRET.}"
    )
    keys = {"personas": "people.yaml", "max_turns": 3, "repeats": 2, "checks": [{"judge": "Good."}]}
    keys |= {"simulator": server.model("openai/user"), "judges": [server.model("openai/judge")]}
    llmreg.suite(server.model("openai/bot", system="Be kind."), [{"id": "a", "goal": "A SECRET wish."}], **keys)
    llmreg("run")
    assert {case: len(r["samples"][1]["messages"]) for case, r in llmreg.results.items()} == {"a/quick": 4, "a/slow": 6}
    sent = server.take()
    assert sum(request.model == "user" for request in sent) == 12
    assert all(r.system == "Be kind." and "SECRET" not in str(r.body) for r in sent if r.model == "bot")
    llmreg("run", "--case", "a")
    assert not server.requests

    server.respond = lambda request: error(400) if request.model == "user" else "fine"
    assert "simulated user failed, not the target" in llmreg("run", "--refresh", code=3).out


def test_scope_and_the_turn_at_which_conversations_part(llmreg, server):
    checks = [
        {"name": "last", "contains": "two"},
        {"name": "any", "contains": "two", "scope": "any"},
        {"name": "every", "contains": "two", "scope": "every"},
        {"name": "never", "not_contains": "two"},
        {"name": "not at the end", "not_contains": "two", "scope": "last"},
    ]
    llmreg.suite(server.model(), [{"id": "a", "turns": ["one", "two", "three"]}], checks=checks)
    llmreg("baseline")
    server.respond = lambda request: request.said.replace("two", "two more")
    shown = llmreg("run", "--refresh").out
    assert [llmreg.check("a", n)["status"] for n in range(5)] == ["fail", "pass", "fail", "fail", "pass"]
    assert llmreg.check("a", 3)["reason"].startswith("reply 2: ")
    assert "part at turn 2 (assistant)\n    | two{+ more+}" in shown


def test_personas_are_drafted_without_contact_details(llmreg, server):
    server.respond = lambda request: 'Here: {"name": "Angry Buyer", "description": "Terse: no", "goal": "A refund"}'
    said = "I am ann@example.com, call +44 20 7946 0958 about parcel"
    llmreg.rows("chats.jsonl", [{"messages": [{"role": "user", "content": f"{said} {n}"}]} for n in "ab"])
    llmreg.suite(server.model("openai/bot"), [{"id": "a"}], personas="p.yaml", simulator=server.model(), max_turns=1)
    llmreg("personas", "chats.jsonl", "-o", "p.yaml")
    assert {request.said[:-2] for request in server.requests} == {
        "user: I am [email address], call [phone number] about parcel"
    }
    llmreg("run", code=3)
    assert list(llmreg.results) == ["a/angry-buyer", "a/angry-buyer-2"]
    llmreg("personas", "chats.jsonl", "-o", "p.yaml", code=2)


def test_a_matrix_names_its_targets(llmreg, server):
    matrix = {
        "model": ["openai/a", "openai/b"],
        "system": {"warm": "W", "curt": "C"},
        "params": {"temperature": [0, 0.5]},
    }
    llmreg.suite(
        {"api_base": server.url, "params": {"seed": 1}, "matrix": matrix}, [{"input": "q"}], checks=[{"equals": "q"}]
    )
    llmreg("run")
    assert llmreg.report["results"][-1]["target"] == "t/b/curt/temperature=0.5"
    assert len({(r.model, r.system, r.body["temperature"], r.body["seed"]) for r in server.requests}) == 8


def scorecard(llmreg, size):
    """`big` passes everything. `small` fails `a` on 1 case in 100. `tiny` fails `b` on half."""
    answers = {
        "big": lambda n: "a b",
        "small": lambda n: "b" if n % 100 == 0 else "a b",
        "=tiny": lambda n: "a" if n % 2 else "a b",
    }
    for (name, answer), cost in zip(answers.items(), (0.04, 0.01, 0.001), strict=True):
        llmreg.rows(
            f"{name}.jsonl", [{"id": n, "output": answer(n), "cost": cost, "latency": n / 100} for n in range(size)]
        )
    keys = {"checks": [{"name": name, "contains": name} for name in "ab"], "weights": {"a": 3}, "reference": "big"}
    llmreg.suite(
        {name: {"recorded": f"{name}.jsonl"} for name in reversed(answers)}, [{"id": n} for n in range(size)], **keys
    )
    assert "Scorecard: s" in llmreg("run", code=1).out
    return llmreg("scorecard", "current.json", "--format", "json").json["scorecards"][0]


def test_the_scorecards_arithmetic(llmreg):
    card = scorecard(llmreg, 200)
    tiny, small, big = card["rows"]
    figures = ("median_latency", "p95_latency", "cost", "cost_reduction", "quality", "quality_retained")
    assert [big[name] for name in figures] == pytest.approx([0.995, 1.8905, 8, 0, 1, 1])
    assert [small[name] for name in figures[2:]] == pytest.approx([2, 0.75, (3 * 0.99 + 1) / 4, 0.9925])
    assert [tiny[name] for name in figures[2:]] == pytest.approx([0.2, 0.975, (3 + 0.5) / 4, 0.875])
    assert (small["difference"], tiny["difference"], tiny["checks_beyond_noise"]) == ("within noise", "worse", ["b"])
    assert card["recommended"] == "small"
    rows = list(csv.DictReader(io.StringIO(llmreg("scorecard", "--format", "csv").out)))
    assert (rows[0]["target"], rows[0]["b"]) == ("'=tiny", "0.5")
    assert "| 75.0% |" in llmreg("scorecard", "--format", "markdown").out


def test_few_cases_recommend_nothing(llmreg):
    card = scorecard(llmreg, 10)
    assert card["recommended"] is None
    assert "too few cases" in card["conclusion"]


def test_the_coach_example(llmreg, server):
    shutil.copytree(ROOT / "evals/coach", llmreg.path, dirs_exist_ok=True)
    suite = yaml.safe_load(llmreg.read("test_suite.yaml"))
    suite["suites"]["coach"]["checks"][3]["links"] = {"min": 1, "allow_hosts": ["127.0.0.1"]}
    llmreg.write("test_suite.yaml", json.dumps(suite))

    def respond(request):
        if "You grade" in request.system:
            return verdict("Tough luck" not in str(request.body) or "kind and respectful" not in str(request.body))
        if "You are playing" in request.system:
            return "[DONE]" if turn_of(request) > 2 else f"I am {request.system[90:130]}"
        tone = "That sounds hard." if "Be warm" in request.system else "Tough luck."
        return f'{tone} See {site.url}/jobs.\nJOB: {{"title": "Clerk", "why": "Careful work"}}'

    server.respond = respond
    providers = ("OPENAI", "ANTHROPIC", "GEMINI", "MISTRAL")
    env = {f"{name}_API_BASE": server.url for name in providers} | {f"{name}_API_KEY": "key" for name in providers}
    with Server(lambda request: Raw()) as site:
        llmreg("run", code=1, env=env)
    rows = {row["target"]: row for row in llmreg.report["scorecards"][0]["rows"]}
    assert {name: row["checks"]["warm_tone"] for name, row in rows.items()} == {
        "current": 1,
        "mini/full": 1,
        "mini/short": 0,
    }
    assert rows["mini/short"]["quality_retained"] == pytest.approx(7 / 8)
    assert rows["mini/full"]["cost_reduction"] == pytest.approx(0.95)
    assert {vote["status"] for vote in llmreg.report["results"][0]["samples"][0]["checks"][0]["votes"]} == {"pass"}
    assert len(site.requests) == 1


def test_max_turns_cuts_off_no_scripted_turn(llmreg, server):
    case = {"turns": ["a", "b", "c"], "persona": "A buyer.", "goal": "Ask.", "max_turns": 2}
    llmreg.suite(server.model(), [case], simulator=server.model("openai/user"), checks=[{"equals": "c"}])
    llmreg("run")


def test_the_scorecard_counts_a_capped_agent_as_failing_and_prices_round_an_error(llmreg):
    llmreg.write(
        "app.py",
        """
        def dear(case): return {"output": "ok", "cost": 1}
        def cheap(case): return {"output": "ok", "cost": 0.5} if case["input"] != "0" else 1 / 0
        def loops(case, tools):
            while True:
                tools.call("get")
        """,
    )
    targets = {name: {"python": f"app.py:{name}"} for name in ("dear", "cheap", "loops")}
    llmreg.suite(targets, [{"input": n} for n in range(4)], checks=[{"not_contains": "sorry"}])
    llmreg("run", code=1)
    rows = llmreg.report["scorecards"][0]["rows"]
    assert [(row["quality"], row["cost"]) for row in rows] == [(1, 4), (0.75, 2), (0, None)]
