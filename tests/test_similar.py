"""`similar`, on the real local models and on hosted embeddings."""

import csv
import json
import random
from collections import Counter
from pathlib import Path

import huggingface_hub
import pytest
from servers import Raw, verdict

from llmreg.checks.contradiction import passage_on, sentences
from llmreg.checks.quantities import find_changed_number
from llmreg.providers.embedding import embedder
from llmreg.providers.entailment import EntailmentModel, Relation
from llmreg.providers.language import reads_as_english

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"
RETURNS = "You can return shoes within 30 days."
FILLER = "Thank you for writing to us about this. "


def download_or_skip(model, *files):
    for file in files:
        if not isinstance(huggingface_hub.try_to_load_from_cache(model.name, file), str):
            try:  # one quick request, because a download retries for a long time before it gives up
                huggingface_hub.get_hf_file_metadata(huggingface_hub.hf_hub_url(model.name, file), timeout=10)
            except Exception as error:
                pytest.skip(f"needs a download of {model.name}: {error}")
        model.file(file)


@pytest.fixture(scope="module")
def entailment_model():
    download_or_skip(EntailmentModel(), "tokenizer.json", "model.safetensors")


@pytest.fixture(scope="module")
def embedding_model():
    pytest.importorskip("onnxruntime")
    download_or_skip(embedder(None), "tokenizer.json", "onnx/model.onnx")


def write_suite(llmreg, pairs, checks=("similar",), top=None):
    """`pairs` maps each case to its expected text and its answer."""
    llmreg.record({case: answer for case, (_, answer) in pairs.items()})
    cases = [{"id": case, "expected": expected} for case, (expected, _) in pairs.items()]
    llmreg.suite({"recorded": "out.jsonl"}, cases, top, checks=list(checks))


def graded(llmreg):
    return {case: result["samples"][0]["checks"][0] for case, result in llmreg.results.items()}


def host_embeddings(server, judge=None):
    """All texts are alike to this model, but for those about cats."""

    def respond(request):
        if "input" not in request.body:
            return judge(request)
        vectors = ([3, 4] if "cat" in text else [0, 1] for text in request.body["input"])
        data = [{"index": n, "embedding": vector} for n, vector in enumerate(vectors)]
        return Raw(
            body={"object": "list", "model": "e", "data": data, "usage": {"prompt_tokens": 9, "total_tokens": 9}}
        )

    server.respond = respond
    return {"embeddings": server.model("openai/text-embedding-3-small")}


@pytest.mark.usefixtures("embedding_model", "entailment_model")
def test_the_local_models_tell_right_answers_from_wrong_ones(llmreg):
    table = {
        "same": (RETURNS, RETURNS, "pass"),
        "reworded": (RETURNS, "Shoes can be sent back within thirty days. After that, we cannot accept them.", "pass"),
        "negated": (RETURNS, "You cannot return shoes.", "fail"),
        "number": (RETURNS, "You can return shoes within 3 days.", "fail"),
        "refusal": (RETURNS, "Sorry, I can't help with returning shoes.", "fail"),
        "echo": (RETURNS, "Can I return shoes?", "fail"),
        "polite request": ("Please give me your order number.", "Could you tell me your order number?", "pass"),
        "second sentence": (
            "Shipping is free. You can track orders.",
            "Shipping is free. You cannot track orders.",
            "fail",
        ),
        "far": (RETURNS, "Bananas are rich in potassium.", "fail"),
        "empty": (RETURNS, "", "fail"),
        "long": (RETURNS, FILLER * 40, "fail"),
        "right at the end": (RETURNS, FILLER * 40 + "Shoes can be returned within 30 days. " * 120, "pass"),
        "wrong at the end": (RETURNS, FILLER * 40 + "Shoes cannot be returned within 30 days. " * 120, "fail"),
        "chinese": ("您可以在三十天内退货。", "今天天气很好，我们去公园吧。", "error"),
        "german": (RETURNS, "Das Wetter ist heute schön.", "error"),
        "emoji": ("👍", "👎", "error"),
    }
    with (BENCHMARKS / "similarity_pairs.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    kinds = ("paraphrase", "negation")
    pairs = {f"{kind} {n}": (row["expected"], row[kind]) for n, row in enumerate(rows) for kind in kinds}
    write_suite(llmreg, pairs | {case: row[:2] for case, row in table.items()})
    llmreg("run", code=1)
    checks = graded(llmreg)
    assert {case: checks[case]["status"] for case in table} == {case: row[2] for case, row in table.items()}
    passes = Counter(case.split()[0] for case in pairs if checks[case]["status"] == "pass")
    assert passes["negation"] <= 2
    assert passes["paraphrase"] >= 17
    assert checks["negated"]["score"] == checks["number"]["score"] == 0
    assert checks["far"]["score"] + 0.2 < checks["reworded"]["score"] < checks["same"]["score"] == 1
    assert "contradicts" in checks["wrong at the end"]["reason"]
    assert checks["number"]["reason"].startswith("expected 30 days")
    assert "embeddings: MODEL" in checks["chinese"]["reason"]

    llmreg("run", "--offline", code=1)
    replayed = graded(llmreg)
    assert all(replayed[case] == check for case, check in checks.items() if check["status"] != "error")


@pytest.mark.usefixtures("entailment_model")
def test_hosted_embeddings_are_batched_and_cached_and_pass_no_negation(llmreg, server):
    pairs = {str(n): ("It is a cat.", f"It is dog {n}.") for n in range(40)}
    pairs |= {"right": (RETURNS, "Shoes can be returned."), "negated": (RETURNS, "You cannot return shoes.")}
    pairs["turkish"] = ("Siparişiniz gönderildi.", "Siparişiniz gönderilmedi.")
    write_suite(llmreg, pairs, [{"similar": 0.9}], host_embeddings(server))
    llmreg("run", code=1)
    llmreg("run", code=1)
    checks = graded(llmreg)
    assert checks["7"]["score"] == 0.8
    assert [checks[case]["status"] for case in ("right", "negated", "turkish")] == ["pass", "fail", "error"]
    assert "contradictions: judges" in checks["turkish"]["reason"]
    assert sum(len(request.body["input"]) for request in server.requests) == 46
    assert len(server.requests) < 10


def test_without_the_local_extra_judges_look_for_contradictions(llmreg, server):
    llmreg.write(
        "site/sitecustomize.py", "import sys\nsys.modules.update(onnxruntime=None, py3langid=None, safetensors=None)"
    )
    llmreg.env["PYTHONPATH"] = str(llmreg.path / "site")
    top = host_embeddings(server, judge=lambda request: verdict("不可以" not in request.said))
    top["judges"] = [server.model("openai/j")]
    expected = "您可以在30天内退货。"
    answers = {"right": "30天内可退货。", "negated": "您不可以退货。", "number": "您可以在3天内退货。", "far": "cat"}
    pairs = {case: (expected, answer) for case, answer in answers.items()}

    write_suite(llmreg, pairs, top=top)
    assert "contradictions: judges" in llmreg("run", code=2).text
    assert not server.requests

    checks = [{"similar": {"threshold": 0.9, "contradictions": way}, "name": way} for way in ("judges", "ignore")]
    write_suite(llmreg, pairs, checks, top)
    assert "openai/j" in llmreg("run", "--dry-run").text
    llmreg("run", code=1)
    assert [llmreg.check(case, 0)["status"] for case in pairs] == ["pass", "fail", "fail", "fail"]
    assert [llmreg.check(case, 1)["status"] for case in pairs] == ["pass", "pass", "pass", "fail"]
    assert sum("messages" in request.body for request in server.requests) == 2


def test_the_stored_definition_is_that_of_format_1(llmreg):
    pytest.importorskip("onnxruntime")
    write_suite(llmreg, {"a": (RETURNS, "")})
    llmreg("run", code=1)
    definition = {"similar": RETURNS, "embeddings": "Xenova/all-MiniLM-L6-v2", "threshold": 0.5}
    assert json.dumps(json.dumps(definition, separators=(",", ":"))) in llmreg.read("reports/current.json")


@pytest.mark.usefixtures("entailment_model")
def test_the_numpy_network_agrees_with_transformers():
    """The probabilities are those of transformers 5.27 on PyTorch. The long pairs reach the logarithmic distances."""
    table = {
        ("You are covered for 24 months.", "The warranty lasts two years."): (0.6285, 0.1607, 0.2108),
        ("We shut it down.", "The account was closed."): (0.0003, 0.0259, 0.9738),
        ("The shop is shut. " + FILLER * 30, "The shop is open."): (0.9984, 0.0006, 0.0010),
        ("The shop is shut. " + FILLER * 70, "The shop is open."): (0.4313, 0.5390, 0.0297),
    }
    model, pairs = EntailmentModel(), list(table)
    replies = model.compute(pairs[:2]) + model.compute(pairs[2:])
    for reply, reference in zip(replies, table.values(), strict=True):
        assert Relation.of(reply) == pytest.approx(reference, abs=0.015)


@pytest.mark.parametrize(
    ("expected", "same", "changed"),
    [
        ("30 days", ["thirty days", "a 30-day window", "1 month", "30 days, or 5 if faulty", "some days"], ["3 days", "three days", "30 weeks", "**30** hours", "300 days"]),
        ("two years", ["24 months", "730 days", "2 years"], ["25 months", "two months", "one year"]),
        ("$1,250", ["1250 dollars", "one thousand two hundred and fifty dollars", "$1.25k"], ["$1,205", "$125", "-$1,250"]),
        ("ten percent", ["10%"], ["100%", "10 days"]),
        ("6 pm", ["18:00", "six", "6:00 p.m."], ["6 am", "6:30 pm", "19:00"]),
        ("50 mg", ["0.05 g", "fifty milligrams"], ["50 g", "50 ml"]),
        ("2.5 million", ["2,500,000"], ["2.5 billion", "two million"]),
        ("3 shirts and 3 hats", ["three hats and three shirts"], ["3 shirts and 4 hats"]),
        ("Wait 5 minutes", ["1. Stop\n2. Wait a little", "No one waits long", "One of us will wait"], ["Wait one minute"]),
        ("version 2.4.1", ["2.4.1 is the version"], ["version 2.4.7"]),
        ("Shipping is free", ["Shipping is free for 2 items"], []),
    ],
)  # fmt: skip
def test_changed_numbers(expected, same, changed):
    assert [answer for answer in same + changed if find_changed_number(answer, expected)] == changed


def test_any_number_in_words_equals_itself_alone():
    units = "_ one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
    tens = "_ _ twenty thirty forty fifty sixty seventy eighty ninety"

    def spell(number):
        for size, word in ((10**6, "million"), (1000, "thousand"), (100, "hundred")):
            if number >= size:
                return f"{spell(number // size)} {word} {spell(number % size)}".strip()
        if number >= 20:
            return f"{tens.split()[number // 10]}-{spell(number % 10)}".strip("-")
        return units.split()[number].strip("_")

    chance = random.Random(1)
    for _ in range(300):
        number = chance.randrange(1, 10 ** chance.randint(1, 9))
        answer = f"We have {spell(number)} seats."
        assert not find_changed_number(answer, f"We have {number:,} seats."), answer
        assert find_changed_number(answer, f"We have {number + chance.randint(1, 20)} seats."), answer


def test_which_texts_count_as_english():
    english = [
        "42",
        "No.",
        "Refund denied",
        "Gabriel García Márquez",
        '{"status": "ok"}',
        "Done 🎉",
        "The café is in Zürich.",
        "Ibuprofen inhibits cyclooxygenase.",
    ]
    other = ["是", "Да", "환불이 가능합니다.", "La livraison est gratuite.", "El envío es gratis.", "Pesanan Anda sudah dikirim.", "👍", "..."]  # fmt: skip
    assert [text for text in english + other if reads_as_english(text)] == english


def test_a_long_answer_is_searched_for_the_sentences_on_a_claim():
    said = sentences(
        "No. Dr. Lee is in, e.g. today.\n- Tea is free\n---\nPets stay home. Dogs bark! Guests pay for parking. Parking is outside."
    )
    assert said[:3] == ["No.", "Dr. Lee is in, e.g. today.", "- Tea is free"]
    assert (
        passage_on("Parking is free for guests.", said)
        == "No. - Tea is free Guests pay for parking. Parking is outside."
    )
    assert max(map(len, sentences("x" * 5000))) == 400
