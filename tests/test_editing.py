"""init, add, show and the edit loop."""

import json
import shutil
import signal

import jsonschema
import openpyxl
import pytest
import yaml
from conftest import ROOT

from llmreg.checks import KINDS
from llmreg.cli import completion
from llmreg.cli.main import app


def test_init_writes_a_suite_that_runs_and_overwrites_nothing(llmreg, server):
    llmreg.write(".gitignore", "mine")
    server.respond = lambda request: "Free, for 30 days."
    llmreg("init", "--model", "openai/local", "--api-base", server.url)
    llmreg("run")
    assert llmreg.read(".gitignore").split() == ["mine", ".env", ".llmreg/", "reports/"]
    llmreg.write("evals/prompts/system.md", "Mine.")
    files = {path: path.read_bytes() for path in llmreg.path.rglob("*") if path.is_file()}
    llmreg("init", env={"ANTHROPIC_API_KEY": "k"})
    assert files == {path: path.read_bytes() for path in llmreg.path.rglob("*") if path.is_file()}


def test_init_from_a_spreadsheet_gates_from_the_first_run(llmreg):
    book = openpyxl.Workbook()
    for row in [["Question", "Answer"], *([f"q{n}", "- one\n- two"] for n in range(3))]:
        book.active.append(row)
    book.save(llmreg.path / "our cases.xlsx")
    llmreg("init", "--from", "our cases.xlsx", env={"ANTHROPIC_API_KEY": "k", "MISTRAL_API_KEY": "k"})
    suite = yaml.safe_load(llmreg.read("evals/test_suite.yaml"))
    assert suite["targets"]["bot"]["model"].startswith("anthropic/")
    assert suite["judges"][0].startswith("mistral/")
    assert suite["suites"]["main"]["checks"] == [{"format": "bullets"}, {"judge": {"preset": "matches_expected"}}]
    assert "3 cases" in llmreg("validate").out
    assert "secrets.MISTRAL_API_KEY" in llmreg.read(".github/workflows/llmreg.yml")


def test_the_schema_accepts_the_examples_and_rejects_mistakes(llmreg):
    pytest.importorskip("onnxruntime")  # an example uses `similar`
    validator = jsonschema.Draft7Validator(llmreg("schema").json)
    validator.check_schema(validator.schema)
    for path in (ROOT / "evals").rglob("test_suite.yaml"):
        validator.validate(yaml.safe_load(path.read_text()))
    llmreg.write("checks.py", "def is_polite(output): return True")
    checks = [yaml.safe_load(kind.example) for kind in KINDS.values()]
    llmreg.suite({"model": "openai/a"}, [{"input": "q", "relevant": ["d"]}], checks=checks, judges=["openai/b"])
    llmreg("validate")
    validator.validate(json.loads(llmreg.read("test_suite.yaml")))
    for old, new in (('"max_words"', '"max_wrods"'), ('"input"', '"inptu"'), ("120", '"many"')):
        assert not validator.is_valid(json.loads(llmreg.read("test_suite.yaml").replace(old, new, 1)))
    listed = llmreg("checks").out
    assert all(f"  {name}\n" in listed for name in KINDS)


def test_shell_completion(llmreg):
    env = {"_LLMREG_COMPLETE": "bash_complete", "COMP_WORDS": "llmreg run --refr", "COMP_CWORD": "2"}
    assert llmreg(env=env).out.split() == ["plain,--refresh"]


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_completion_is_installed_once_however_often_it_is_asked_for(shell, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".bashrc").write_bytes(b"# caf\xe9")
    for _ in range(2):
        script = completion.install(shell, app)
    assert f"_LLMREG_COMPLETE={shell}_complete" in script.read_text()
    added = f"\nsource '{script}'\n" if shell == "bash" else ""
    assert (tmp_path / ".bashrc").read_bytes() == b"# caf\xe9" + added.encode()


HEAD = "# é top\ntargets:\n  t: {python: 'app.py:answer'}\nsuites:\n  s:\n    checks: [{equals: '{{ expected }}'}]\n"
TAIL = "\n    # about repeats\n    repeats: 1  # once\n"


@pytest.mark.parametrize(
    ("cases", "files"),
    [
        (
            "    cases:\n      # first\n      - input: a  # why\n        expected: |\n          a\n\n          # kept\n",
            {},
        ),
        ("    cases:\n    - {input: a, expected: a}\n", {}),
        ("    cases: [{input: a, expected: a}]  # flow\n", {}),
        ("    cases: c.yaml\n", {"c.yaml": "# mine\r\n- input: a\r\n  expected: a"}),
        ("    cases: c.jsonl\n", {"c.jsonl": '{"input": "a", "expected": "a"}'}),
        ("    cases: c.csv  # sheet\n", {"c.csv": "input,expected\na,a\n"}),
        ("    cases:\n      - c.csv\n", {"c.csv": "input,expected\na,a\n"}),
        ("    cases: c/\n", {"c/a.yaml": "{input: a, expected: a}"}),
    ],
)
def test_add_keeps_comments_and_layout(llmreg, cases, files):
    files = files | {"test_suite.yaml": HEAD + cases + TAIL, "app.py": "def answer(case): return case['input']"}
    for name, text in files.items():
        llmreg.write(name, text.encode())
    odd = "no: {{ x }} #1\n  007"
    assert "It fails today" in llmreg("add", "--id", "bug", "--expected", "1e3", "--tag", "x", "--run", stdin=odd).out
    llmreg("add", "--input", "second")
    for name, text in files.items():
        remaining = iter((llmreg.path / name).read_bytes().decode())
        assert all(character in remaining for character in text), name
    llmreg("run", code=1)
    added = llmreg.results["bug"]
    assert (added["input"], added["expected"], added["critical"], added["tags"]) == (odd, "1e3", True, ["x"])
    assert len(llmreg.results) == 3


def test_a_bad_addition_changes_nothing(llmreg):
    llmreg.recorded({"a": "x"}, [])
    before = llmreg.read("test_suite.yaml")
    assert "Did you mean 'contains'?" in llmreg("add", "--input", "b", "--check", "contians: x", code=2).err
    assert llmreg.read("test_suite.yaml") == before


def test_add_samples_a_log_without_duplicates_or_contact_details(llmreg):
    llmreg.recorded({"a": "x"}, [])
    chat = {"messages": [{"role": "user", "content": "Mail  BOB@example.com"}]}
    llmreg.rows("log.jsonl", [{"question": "mail ann@example.com"}, chat, {"input": "Q"}])
    assert "Added 1 case" in llmreg("add", "--from", "log.jsonl").out
    assert "mail [email address]" in llmreg.read("test_suite.yaml")
    assert "example" not in llmreg.read("test_suite.yaml")


def test_show(llmreg, server):
    llmreg.suite(
        server.model(system="Be kind."),
        [{"id": "a", "input": "ok"}],
        prompt="Say {{ input }}",
        checks=[{"contains": "ok"}],
    )
    llmreg("baseline")
    server.respond = lambda request: "<think>hm</think>Say no"
    llmreg("run", "--refresh", code=1)
    shown = llmreg("show", "a").out
    for words in (
        "| Be kind.",
        "user:\n| Say ok",
        "| hm",
        "fail contains: expected",
        "Baseline\n  pass  5 samples",
        "[-ok-]{+no+}",
    ):
        assert words in shown
    llmreg("show", "b", code=2)


def test_rerunning_failures_never_turns_the_gate_green(llmreg, server):
    llmreg.suite(server.model(), [{"id": name, "input": name} for name in ("ok", "no")], checks=[{"contains": "ok"}])
    llmreg("run", code=1)
    server.respond = lambda request: "ok"
    llmreg("run", "--failed", "--refresh", code=2)
    llmreg("run", "--failed", "--no-cache", code=3)
    assert llmreg.statuses == {"no": "pass"}
    llmreg("check-thresholds", "--case", "no", code=3)
    llmreg("baseline", "--from", "current.json", "--case", "no", code=3)
    llmreg("run", code=1)


def test_watch_reruns_on_an_edit(llmreg):
    shutil.copytree(ROOT / "evals", llmreg.path / "evals")
    with llmreg.start("run", "--watch") as child:
        try:
            verdicts = (line for line in child.stdout if line.startswith(b"Verdict"))
            assert next(verdicts) == b"Verdict: pass\n"
            llmreg.edit("evals/help/returns.md", "30 days", "14 days")
            assert next(verdicts) == b"Verdict: fail\n"
        finally:
            child.send_signal(signal.SIGINT)


@pytest.mark.parametrize(
    ("expected", "right", "wrong"),
    [
        (["no", "30", "Paris"], ["No, sorry.", "It is 30.", "In Paris!"], ["Yes, now.", "30.5 or 300", "Parisian"]),
        (["spam", "not spam"], ["Spam", "not spam"], ["not spam", "spam"]),
    ],
)
def test_init_finds_the_columns_and_holds_short_answers_to_whole_words(llmreg, server, expected, right, wrong):
    rows = "".join(f"{n},Q{n},q{n},unsure,{answer}\n" for n, answer in enumerate(expected))
    llmreg.write("s.csv", "Question no.,Question ID,Customer question,Correct answer notes,Correct answer\n" + rows)
    said = llmreg("init", "--from", "s.csv", "--model", "openai/local", "--api-base", f"{server.url}/v1").out
    assert "'customer_question' is sent to the model, and its answer is held to 'correct_answer'" in said
    for answers, status in [(right, "pass"), (wrong, "fail")]:
        server.respond = lambda request, answers=answers: answers[int(request.said[1:])]
        llmreg("run", "--refresh", code=None)
        assert set(llmreg.statuses.values()) == {status}


@pytest.mark.parametrize("name", ["cases.yaml", "cases.jsonl"])
def test_add_keeps_numbers_as_written_and_follows_a_link(llmreg, name):
    llmreg.write(f"real/{name}", "- input: a\n" if "yaml" in name else '{"input": "a"}\n')
    (llmreg.path / name).symlink_to(f"real/{name}")
    llmreg.write("app.py", "def answer(case): return '1.15'")
    llmreg.suite({"python": "app.py:answer"}, name)
    assert "caught the bug" in llmreg("add", "--input", "price?", "--check", "contains: 1.10", "--run").out
    assert "1.10" in llmreg.read(f"real/{name}")
    assert "not UTF-8" in llmreg("add", "--input", "caf\udce9", code=2).err
    llmreg.rows("log.jsonl", [{"event": "start"}, {"question": "new?"}])
    assert "Added 1 case" in llmreg("add", "--from", "log.jsonl").out


def test_watch_sees_a_missing_file_appear_and_a_case_in_a_subfolder(llmreg):
    llmreg.write("cases/sub/a.yaml", "input: a")
    llmreg.suite({"python": "app.py:answer"}, "cases", checks=[{"equals": "a"}])
    with llmreg.start("run", "--watch") as child:
        try:
            assert b"no file app.py" in child.stderr.readline()
            verdicts = (line for line in child.stdout if line.startswith(b"Verdict"))
            llmreg.write("app.py", "def answer(case): return case['input']")
            assert next(verdicts) == b"Verdict: pass\n"
            llmreg.write("cases/sub/b.yaml", "input: b")
            assert b"Verdict: fail\n" in verdicts
        finally:
            child.send_signal(signal.SIGINT)


def test_a_case_with_no_id_can_be_named_and_found(llmreg, server):
    llmreg.suite(
        server.model(), [{"input": "When did the war end?"}, {"input": "When is noon?"}], checks={"contains": "noon"}
    )
    assert '"When did the war end?")' in llmreg("run", code=1).out.splitlines()[1]
    case = next(iter(llmreg.statuses))
    for name in (case[:6], "THE WAR", f"s/{case}"):
        assert llmreg("show", name).out.startswith(f"s/{case} on t")
    assert "fits several" in llmreg("show", "when", code=2).err
    llmreg("run", "--case", f"s/{case}", code=1)
    assert "never passed" in llmreg("history", "--case", f"s/{case}").out
    assert "already has this input" in llmreg("add", "--input", "when is  noon?", code=2).err
    llmreg.edit("test_suite.yaml", "openai/local", "openai/other")
    assert "When did the war end?" in llmreg("show", case).out


def test_watch_sees_replaced_and_linked_files_but_not_what_a_run_writes(llmreg):
    llmreg.write("elsewhere/app.py", "def answer(case): return 'a'")
    (llmreg.path / "app.py").symlink_to("elsewhere/app.py")
    llmreg.write("a.case.yaml", "input: a")
    llmreg.write("junit.xml", "")
    llmreg.suite({"python": "app.py:answer"}, "*.case.yaml", checks=[{"equals": "a"}])
    with llmreg.start("run", "--watch", "--junit", "junit.xml") as child:
        try:
            verdicts = (line for line in child.stdout if line.startswith(b"Verdict"))
            waits = (line for line in child.stderr if line.startswith(b"Watching"))
            assert next(verdicts) == b"Verdict: pass\n"
            for answer, verdict in (("wrong", b"Verdict: fail\n"), ("a", b"Verdict: pass\n")):
                next(waits)
                llmreg.write("elsewhere/draft.py", f"def answer(case): return '{answer}'")
                (llmreg.path / "elsewhere/draft.py").replace(llmreg.path / "elsewhere/app.py")
                assert next(verdicts) == verdict
        finally:
            child.send_signal(signal.SIGINT)
