"""Class metrics against scikit-learn's, on seeded random answers that go through the real command."""

import json
import random

import pytest
from sklearn.metrics import accuracy_score, confusion_matrix, f1_score, precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

LABELS = ["billing", "fraud", "other", "returns", "shipping"]
CASES, REPEATS, CHECKS = 60, 2, 8


def single(rng, labels):
    truth = rng.choices(labels, range(1, len(labels) + 1), k=CASES)
    return truth, [[each if rng.random() < 0.6 else rng.choice([*labels, "unsure"]) for _ in range(REPEATS)] for each in truth]  # fmt: skip


def several(rng, labels):
    def noisy(truth):
        return [label for label in [*labels, "unsure"] if (label in truth) != (rng.random() < 0.15)]

    truth = [rng.sample(labels, rng.randrange(3)) for _ in range(CASES)]
    return truth, [[noisy(each) for _ in range(REPEATS)] for each in truth]


def test_the_metrics_equal_scikit_learns(llmreg):
    data = {f"c{n}": (single, several)[n % 2](random.Random(n), LABELS[: 2 + n // 2]) for n in range(CHECKS)}
    cases = [{"id": n, "input": "q"} | {name: truth[n] for name, (truth, _) in data.items()} for n in range(CASES)]
    llmreg.rows("cases.jsonl", cases)
    llmreg.record({str(n): [json.dumps({name: given[n][k] for name, (_, given) in data.items()}) for k in range(REPEATS)] for n in range(CASES)})  # fmt: skip
    checks = [{"name": name, "classify": f"{{{{ {name} }}}}", "path": f"$.{name}"} for name in data]
    llmreg.suite({"recorded": "out.jsonl"}, "cases.jsonl", checks=checks)
    llmreg("run", code=1)
    for name, (truth, given) in data.items():
        found = llmreg.report["summary"]["metrics"][name]
        truth, given = [each for each in truth for _ in range(REPEATS)], [each for case in given for each in case]
        labels = chosen = sorted(found["classes"])
        if isinstance(truth[0], list):
            assert labels == sorted({label for each in truth for label in each})
            truth, given = map(MultiLabelBinarizer(classes=[*labels, "unsure"]).fit_transform, (truth, given))
            chosen = range(len(labels))
        else:
            assert labels == sorted(set(truth))
            matrix = confusion_matrix(truth, given, labels=[*labels, "unsure"])[:-1] / REPEATS
            assert [[found["confusion"][row].get(each, 0) for each in [*labels, "(no known label)"]] for row in labels] == matrix.tolist()  # fmt: skip
        options = {"labels": list(chosen), "zero_division": 0}
        assert found["accuracy"] == pytest.approx(accuracy_score(truth, given))
        assert found["macro_f1"] == pytest.approx(f1_score(truth, given, average="macro", **options))
        *figures, support = precision_recall_fscore_support(truth, given, **options)
        for key, column in zip(("precision", "recall", "f1", "support"), (*figures, support / REPEATS), strict=True):
            assert [found["classes"][label][key] for label in labels] == pytest.approx(list(column))
