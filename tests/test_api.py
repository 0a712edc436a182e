import asyncio
import subprocess
import sys

import pytest
from conftest import ROOT
from servers import verdict

import llmreg as api

EXAMPLE = ROOT / "evals/test_suite.yaml"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_run_and_diff(llmreg):
    llmreg.recorded({"a": "ok", "b": "ok"}, [{"equals": "ok"}], thresholds={"max_newly_failing": 0})
    before = api.run()
    assert before
    assert not (llmreg.path / "reports").exists()
    llmreg.record({"a": "ok", "b": "no"})
    after = asyncio.run(api.arun(suite="s", save=True))
    assert (bool(after), after.verdict, after.summary.pass_rate) == (False, "fail", 0.5)
    assert [entry.case for entry in api.diff(before, "current.json").diff.newly_failing] == ["b"]
    with pytest.raises(api.UsageError, match="unknown tag"):
        api.run(tag="none")


def test_a_guard_applies_the_suites_own_checks():
    guard = api.Guard.from_suite(EXAMPLE, "support")
    assert guard.check("We will write to ann@example.com.", input="I am ann@example.com")
    result = guard.check("As an AI, I suggest bob@example.com")
    assert not result
    assert [reason.partition(":")[0] for reason in result.reasons] == ["not_contains", "no_pii"]


def test_a_guard_with_variables_code_and_judges(llmreg, server):
    server.respond = lambda request: verdict("please" in request.said)
    llmreg.write("checks.py", "def divides(output): return 1 / len(output) > 0")
    llmreg.suite(
        {"model": "openai/m"}, "absent.csv", checks=[{"python": "checks.py:divides"}, {"not_contains": "{{ rival }}"}]
    )
    guard = api.Guard.from_suite("test_suite.yaml", "s")
    assert [guard.check(text, rival="Acme").status for text in ("hi", "Acme", "")] == ["pass", "fail", "error"]
    llmreg.suite({"model": "openai/m"}, "absent.csv", checks=[{"judge": "Polite."}], judges=[server.model()])
    guard = api.Guard.from_suite("test_suite.yaml", "s")
    assert guard.check("please")
    assert not asyncio.run(guard.acheck("now"))


def imported_by(code):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
    return set(
        subprocess.run([sys.executable, "-c", report + code], capture_output=True, text=True, check=True).stdout.split()
    )


def test_heavy_libraries_are_imported_only_when_needed(llmreg, server):
    heavy = {"litellm", "scipy", "numpy", "jsonschema", "aiohttp"}
    assert not imported_by(f"import llmreg; llmreg.Guard.from_suite({str(EXAMPLE)!r}, 'support').check('x')") & {
        "click",
        "rich",
        *heavy,
    }
    llmreg.suite(server.model("openai/gpt-4o-mini"), [{"input": "a"}], checks=[{"equals": "a"}])
    command = "import sys; sys.argv[1:] = ['run']; import llmreg.__main__"
    assert imported_by(command) & heavy == {"aiohttp"}
    llmreg.edit("test_suite.yaml", '"api_base"', '"transport": "litellm", "api_base"')
    assert "litellm" in imported_by(command)
    assert not imported_by(command) & heavy


def test_a_second_run_in_one_process_sees_an_edited_helper(llmreg):
    llmreg.write("edited_app.py", "import edited_helper\ndef answer(case): return edited_helper.WORD")
    llmreg.suite({"python": "edited_app.py:answer"}, [{"input": "q"}], checks=[{"equals": "ok"}])
    for word, expected in [("ok", "pass"), ("no", "fail")]:
        llmreg.write("edited_helper.py", f"WORD = '{word}'")
        assert api.run().verdict == expected


def test_a_guard_awaits_an_async_check(llmreg):
    llmreg.write("waiting.py", "async def short(output): return len(output) < 3")
    llmreg.suite({"model": "openai/unused"}, [{"input": "q"}], checks=[{"python": "waiting.py:short"}])
    guard = api.Guard.from_suite("test_suite.yaml", "s")
    assert [guard.check(answer).status for answer in ("ok", "long")] == ["pass", "fail"]


def test_a_sample_and_a_comparison_of_models(llmreg, server):
    server.respond = lambda request: "no" if request.model == "worse" else "ok"
    llmreg.suite(server.model(), [{"id": f"c{n}", "input": f"q{n}"} for n in range(12)], checks=[{"contains": "ok"}])
    samples = [api.run(sample=3, seed=seed) for seed in (1, 1, 2)]
    first, again, other = ([result.case for result in sample.results] for sample in samples)
    assert (len(first), samples[0].verdict) == (3, "inconclusive")
    assert first == again != other
    compared = api.run(model=["openai/local", "openai/worse"])
    assert compared.verdict == "fail"
    assert compared.headline.startswith("Keep openai/local")


def test_an_empty_model_or_ref_is_not_taken_for_none(llmreg, server):
    llmreg.suite(server.model(), [{"input": "q"}], checks=[{"min_chars": 1}])
    for flags in ({"model": ""}, {"baseline_ref": ""}):
        with pytest.raises(api.UsageError, match="is empty"):
            api.run(**flags)
    llmreg("baseline")
    llmreg("run")
    assert "is empty" in llmreg("check-thresholds", "--baseline-ref", "", code=2).err
