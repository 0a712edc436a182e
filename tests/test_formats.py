"""What each released format stored still opens, whole. The files in formats/ are never edited."""

import json
import shutil

import msgspec
import pytest
from conftest import ROOT

from llmreg.baseline.file import encode_baseline
from llmreg.baseline.reading import load_report
from llmreg.results.history import CaseHistoryLine
from llmreg.results.labels import read_labels
from llmreg.results.lines import read_lines
from llmreg.results.record import FORMAT


def holds(whole, part):
    """Whether every stored value is still there. Later releases may add fields."""
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def as_first_format(baseline):
    """What was read, under the names of format 1. Each case in that file has one sample."""

    def answer(sample):
        scores = {check.name: check.score for check in sample.checks}
        retrieved = [document.id for document in sample.retrieved or ()]
        return msgspec.to_builtins(sample) | {
            "count": 1,
            "draws": sample.draw,
            "scores": scores,
            "retrieved": retrieved,
        }

    cases = [msgspec.to_builtins(result) | {"answers": [*map(answer, result.samples)]} for result in baseline.results]
    return msgspec.to_builtins(baseline.run) | {"format": 1, "kind": "baseline", "cases": cases}


def as_second_format(baseline):
    return json.loads(b"".join(encode_baseline(baseline, "test_suite.yaml")))


AS_STORED = {1: as_first_format, 2: as_second_format}


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_stored_files_open_whole(llmreg, version):
    folder = shutil.copytree(ROOT / f"tests/formats/{version}", llmreg.path / "reports")
    report = json.loads((folder / "current.json").read_text())
    opened = {
        "current.json": load_report(folder / "current.json"),
        "baseline.json": AS_STORED[version](load_report(folder / "baseline.json")),
        "history.jsonl": list(read_lines(folder / "history.jsonl", CaseHistoryLine)),
        "labels.jsonl": read_labels(folder / "labels.jsonl"),
    }
    stored = {
        "current.json": {key: report[key] for key in ("run", "results")},
        "baseline.json": json.loads((folder / "baseline.json").read_text()),
        **{
            name: [json.loads(line) for line in (folder / name).read_text().splitlines()]
            for name in opened
            if "jsonl" in name
        },
    }
    assert holds(json.loads(msgspec.json.encode(opened)), stored)
    (folder / "again.json").write_bytes(b"".join(encode_baseline(load_report(folder / "baseline.json"))))
    assert holds(
        json.loads(msgspec.json.encode(AS_STORED[version](load_report(folder / "again.json")))), stored["baseline.json"]
    )
    assert [entry["case"] for entry in llmreg("diff", "--format", "json", code=1).json["newly_failing"]] == ["agent"]
    assert "began to fail" in llmreg("history", "--case", "agent").out


def test_a_report_opens_where_its_ref_is_unknown(llmreg):
    stored = shutil.copy(ROOT / "tests/formats/2/against.json", llmreg.path / "against.json")
    report = json.loads(stored.read_text())
    assert holds(json.loads(msgspec.json.encode(load_report(stored))), {key: report[key] for key in ("run", "results")})
    assert "Old version, at HEAD" in llmreg("show", "agent", "against.json").out
    llmreg("view", "against.json")
    assert "git does not have here" in llmreg("diff", "baseline.json", "against.json", code=3).out
