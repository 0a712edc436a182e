"""Commands that run at once lose nothing."""

import contextlib
import json
import threading

import pytest
from servers import Raw, Server

import llmreg as api
from llmreg.core.errors import UsageError

OK = [{"contains": "ok"}]


def together(llmreg, commands):
    """The exit code and the output of each."""
    children = [llmreg.start(*command) for command in commands]
    outputs = [b"".join(child.communicate(timeout=240)).decode() for child in children]
    return [child.returncode for child in children], outputs


def recorded(llmreg):
    return {entry["case"]: entry for entry in llmreg.baseline}


def files(llmreg):
    return {path.relative_to(llmreg.path).as_posix() for path in llmreg.path.rglob("*") if path.is_file()}


class App(Server):
    """Answers with `text`, except to a command that was started by `held`."""

    def __init__(self):
        super().__init__(self._answer)
        self.text, self.held_text = "ok", "ok"
        self._waiting, self._released = threading.Event(), threading.Event()

    def _answer(self, request):
        if request.headers["x-who"] != "held":
            return Raw(body={"output": self.text})
        self._waiting.set()
        self._released.wait(240)
        return Raw(body={"output": self.held_text})

    def suite(self, llmreg, names, checks=OK, **keys):
        llmreg.env["WHO"] = "free"
        target = {"http": self.url, "headers": {"X-Who": "${WHO}"}, "timeout": 240}
        llmreg.suite(target, [{"id": name, "input": name} for name in names], checks=checks, **keys)

    @contextlib.contextmanager
    def held(self, llmreg, *args, code=0):
        """A command that has read the baseline, and gets its answers only once the block ends."""
        with llmreg.start(*args, env={"WHO": "held"}) as child:
            try:
                assert self._waiting.wait(60)
                yield
            finally:
                self._released.set()
            self.printed = b"".join(child.communicate(timeout=240)).decode()
        assert child.returncode == code, self.printed


@pytest.fixture
def app():
    with App() as running:
        yield running


def test_baselines_of_different_cases_are_all_kept(llmreg):
    names = ["a", "b", "c", "d"]
    everyone = threading.Barrier(len(names))

    def respond(request):
        everyone.wait(60)  # which also shows that no lock is held across a call
        return Raw(body={"output": "ok"})

    with Server(respond) as web:
        llmreg.suite({"http": web.url}, [{"id": name, "input": name} for name in names], checks=OK)
        codes, outputs = together(llmreg, [("baseline", "--case", name, "--repeats", 1) for name in names])
    assert codes == [0] * 4, outputs
    assert list(recorded(llmreg)) == names
    assert files(llmreg) == {"test_suite.yaml", "baseline.json"}


@pytest.mark.parametrize(
    ("flags", "code", "kept"), [((), 1, "ok"), (("--reason", "retired"), 0, "bad")], ids=["no reason", "reason"]
)
def test_a_regression_from_a_record_made_meanwhile_needs_a_reason(llmreg, app, flags, code, kept):
    app.suite(llmreg, "ab")
    app.held_text = "bad"
    with app.held(llmreg, "baseline", "--case", "a", *flags, code=code):
        llmreg("baseline")
    entries = recorded(llmreg)
    assert [entry["answers"][0]["output"] for entry in entries.values()] == [kept, "ok"]
    assert ["accepted" in entry for entry in entries.values()] == [bool(flags), False]


def test_cases_and_reasons_recorded_meanwhile_stay(llmreg, app):
    app.suite(llmreg, "ab")
    llmreg("baseline")
    app.text = app.held_text = "bad"
    with app.held(llmreg, "baseline", "--reason", "mine"):
        app.suite(llmreg, "abc")
        llmreg("baseline", "--case", "c", "--reason", "theirs")
    reasons = {case: entry["accepted"]["reason"] for case, entry in recorded(llmreg).items()}
    assert reasons == {"a": "mine", "b": "mine", "c": "theirs"}


def test_not_worse_must_see_an_answer_that_was_recorded_meanwhile(llmreg, app, server):
    server.respond = lambda request: json.dumps({"reason": "alike", "verdict": "same"})
    app.suite(llmreg, "a", checks=["not_worse"], top={"judges": [server.model()]})
    app.held_text = "another answer"
    with app.held(llmreg, "baseline", code=3):
        llmreg("baseline")
    assert "not_worse" in app.printed
    assert recorded(llmreg)["a"]["answers"][0]["output"] == "ok"


@pytest.mark.parametrize(
    ("cases", "content"),
    [
        ([{"input": "first"}], None),
        ("cases.jsonl", '{"input": "first"}\n'),
        ("cases.yaml", "- input: first\n"),
        ("cases.csv", "input\nfirst\n"),
    ],
    ids=["inline", "jsonl", "yaml", "csv"],
)
def test_every_added_case_is_kept_once(llmreg, cases, content):
    if content:
        llmreg.write(cases, content)
    llmreg.suite({"command": ["cat"]}, cases, checks=OK)
    questions = [f"question {number}" for number in range(4)]
    codes, outputs = together(llmreg, [("add", "--input", text) for text in (*questions, questions[0])])
    assert sorted(codes) == [0, 0, 0, 0, 2], outputs
    assert "already has this input" in outputs[codes.index(2)]
    assert "5 cases" in llmreg("validate").text
    assert files(llmreg) <= {"test_suite.yaml", "incidents.yaml", str(cases)}


def test_every_label_and_every_run_is_kept(llmreg, server):
    names = ["a", "b", "c", "d"]
    llmreg.suite(server.model(), [{"id": name, "input": name} for name in names])
    codes, outputs = together(llmreg, [("run",)] * 4)
    assert codes == [3] * 4, outputs  # nothing is checked yet
    assert not any("damaged" in output for output in outputs)
    assert len({json.loads(line)["run"] for line in llmreg.read("reports/history.jsonl").splitlines()}) == 4

    for name in names:
        llmreg.write(f"{name}.csv", f"case,label\n{name},pass\n")
    codes, outputs = together(llmreg, [("review", "--import", f"{name}.csv") for name in names])
    assert codes == [0] * 4, outputs
    assert sorted(json.loads(line)["case"] for line in llmreg.read("labels.jsonl").splitlines()) == names


def test_an_outcome_is_saved_under_a_name_given_as_text(llmreg, monkeypatch):
    llmreg.recorded({"a": "ok"}, OK)
    monkeypatch.chdir(llmreg.path)
    outcome = api.run()
    outcome.save("out/report.json")
    assert json.loads(llmreg.read("out/report.json"))["verdict"] == "pass"
    assert llmreg.read("out/report.md") == outcome.markdown()
    for name in ("out", "out/report.md", ""):
        with pytest.raises(UsageError, match="name of a JSON file"):
            outcome.save(name)
