import random
import re

import numpy
import pytest
from servers import verdict

METRICS = ("recall", "precision", "hit_rate", "mrr", "ndcg")


def reference_scores(retrieved, gains, k):
    """The textbook definitions, in array form."""
    firsts = numpy.unique(retrieved, return_index=True)[1]
    firsts = firsts[firsts < k]
    found = numpy.zeros(k)
    found[firsts] = [gains.get(retrieved[rank], 0) for rank in firsts]
    ideal = numpy.sort([*gains.values(), *[0] * k])[::-1][:k]
    discount, hits = 1 / numpy.log2(numpy.arange(k) + 2), found > 0
    reciprocal = (hits / numpy.arange(1, k + 1)).max()
    return [
        hits.sum() / numpy.count_nonzero([*gains.values()]),
        hits.mean(),
        float(hits.any()),
        reciprocal,
        found @ discount / (ideal @ discount),
    ]


def test_retrieval_scores_agree_with_an_independent_implementation(llmreg):
    rng, names, trials = random.Random(5), [f"d{n}" for n in range(12)], []
    for _ in range(200):
        gains = {name: rng.choice([0, 1, 1, 3]) for name in rng.sample(names, 5)} | {rng.choice(names): 2}
        trials.append((rng.choices(names, k=rng.randint(1, 15)), gains, rng.randint(1, 12)))
    llmreg.record({str(n): {"retrieved": retrieved} for n, (retrieved, _, _) in enumerate(trials)})
    listed = [
        {"id": n, "relevant": gains, "checks": [{m: {"k": k, "min": 0}} for m in METRICS]}
        for n, (_, gains, k) in enumerate(trials)
    ]
    llmreg.suite({"recorded": "out.jsonl"}, listed)
    llmreg("run")
    for result, trial in zip(llmreg.report["results"], trials, strict=True):
        assert [check["score"] for check in result["samples"][0]["checks"]] == pytest.approx(
            reference_scores(*trial), abs=1e-6
        )


def test_a_perfect_ranking_scores_one_and_an_unscored_row_raises_no_mean(llmreg):
    llmreg.record({"perfect": {"retrieved": ["b", 7, "a"]}, "unscored": "no documents"})
    listed = [{"id": name, "relevant": {"a": 0.1, "b": 0.7, "7": 0.2}} for name in ("perfect", "unscored")]
    llmreg.suite({"recorded": "out.jsonl"}, listed, checks=[{metric: {"k": 3, "min": 1}} for metric in METRICS])
    llmreg("run", code=3)
    assert llmreg.statuses == {"perfect": "pass", "unscored": "error"}
    assert llmreg.report["summary"]["scores"] == dict.fromkeys(METRICS, 0.5)


def test_each_failure_is_put_down_to_retrieval_generation_or_both(llmreg):
    outputs = {"r": ("x", "ok"), "g": ("d", "no"), "both": ("x", "no")}
    llmreg.record({case: {"retrieved": [found], "output": said} for case, (found, said) in outputs.items()})
    llmreg.suite(
        {"recorded": "out.jsonl"},
        [{"id": c, "relevant": ["d"]} for c in outputs],
        checks=[{"recall": 1}, {"equals": "ok"}],
    )
    llmreg("run", code=1)
    causes = {entry["case"]: entry["cause"] for entry in llmreg.report["diff"]["failing"]}
    assert causes == {"r": "retrieval", "g": "generation", "both": "retrieval and generation"}


def test_generation_checks(llmreg, server):
    def judge(request):
        claim = re.search(r"<claim-\w+>\n(.*)", request.said)
        return verdict(not claim or ("fee" not in claim[1] and "[d] Returns: 30 days." in request.said))

    server.respond = judge
    documents = [{"id": "d", "text": "Returns: 30 days."}]
    llmreg.record(
        {
            "good": {"output": "You have 30 days [d]. See [our page](x).", "retrieved": documents},
            "invents": {"output": "You have 30 days. There is a $5.50 fee [d, e].", "retrieved": documents},
            "empty": {"output": "You have 30 days.", "retrieved": []},
            "fixed": "You have 30 days [d].",
        }
    )
    listed = [{"id": "good"}, {"id": "invents"}, {"id": "empty"}, {"id": "fixed", "context": documents}]
    llmreg.suite(
        {"recorded": "out.jsonl"},
        listed,
        checks=["faithful", "cites_retrieved", "relevant_answer"],
        judges=[server.model()],
    )
    llmreg("run", code=1)
    assert llmreg.statuses == {"good": "pass", "invents": "fail", "empty": "fail", "fixed": "pass"}
    assert (llmreg.check("invents")["score"], llmreg.check("empty")["score"]) == (0.5, 0)
    assert llmreg.check("invents")["reason"] == 'unsupported "There is a $5.50 fee [d, e].": because'
    assert llmreg.check("invents", 1)["reason"] == "expected citations of d, found e"


def test_each_turn_is_graded_on_its_own_documents(llmreg):
    llmreg.write("app.py", "def answer(case): return {'output': 'See [two].', 'retrieved': [case['input']]}")
    checks = [{"recall": {"min": 1, "relevant": ["two"]}}, "cites_retrieved"]
    turns = [{"user": said, "checks": checks} for said in ("one", "two")]
    llmreg.suite({"python": "app.py:answer"}, [{"id": "a", "turns": turns}])
    llmreg("run", code=1)
    assert [llmreg.check("a", index)["status"] for index in range(4)] == ["fail", "fail", "pass", "pass"]
