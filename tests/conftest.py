import json
import os
import signal
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest
from bot import Bot
from servers import ModelServer

ROOT = Path(__file__).parent.parent
KEPT_VARIABLES = ("PATH", "HOME", "LANG", "SYSTEMROOT", "SSL_", "REQUESTS_CA", "HF_", "OPENBLAS_", "TMP", "TEMP")
KEPT_VARIABLES += ("USERPROFILE", "COMSPEC")  # Windows' home folder and shell


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and children inherit that, so no test could interrupt one.
    # A handler that does nothing is not inherited.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, lambda number, frame: None)


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def json(self):
        return json.loads(self.out)


class Folder:
    """A user's working folder, in which the real command runs with none of this machine's keys."""

    def __init__(self, path):
        self.path = path
        self.env = {name: value for name, value in os.environ.items() if name.startswith(KEPT_VARIABLES)}
        self.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{self.env['PATH']}"

    def write(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return path

    def read(self, name):
        return (self.path / name).read_text(encoding="utf-8")

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.write(name, self.read(name).replace(old, new).encode())

    def rows(self, name, rows):
        return self.write(name, "".join(json.dumps(row) + "\n" for row in rows).encode())

    def suite(self, target, cases, top=None, **keys):
        """Write a file with one suite, `s`. JSON is YAML too."""
        targets = target if isinstance(next(iter(target.values())), dict) else {"t": target}
        file = {"targets": targets, "suites": {"s": {"target": list(targets), "cases": cases} | keys}} | (top or {})
        self.write("test_suite.yaml", json.dumps(file, indent=1, ensure_ascii=False).encode())

    def recorded(self, outputs, checks, **keys):
        """A suite with one case for each output, or for each list of repeats."""
        self.record(outputs)
        self.suite({"recorded": "out.jsonl"}, [{"id": name, "input": "q"} for name in outputs], checks=checks, **keys)

    def record(self, outputs):
        repeats = (
            (name, each) for name, value in outputs.items() for each in (value if isinstance(value, list) else [value])
        )
        self.rows("out.jsonl", [{"id": name} | (v if isinstance(v, dict) else {"output": v}) for name, v in repeats])

    def start(self, *args, env=None, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        command = [sys.executable, "-m", "llmreg", *map(str, args)]
        return subprocess.Popen(command, cwd=self.path, env=self.env | (env or {}), **pipes)

    def __call__(self, *args, code=0, env=None, stdin="", **options):
        """Run llmreg and require an exit code; `code=None` allows any verdict."""
        with self.start(*args, env=env, **options) as child:
            try:
                out, err = child.communicate(stdin.encode(), timeout=240)
            finally:
                child.kill()
        done = Done(child.returncode, out.decode(), err.decode())
        assert done.code in ((0, 1, 3) if code is None else (code,)), done.text
        assert "Traceback" not in done.text, done.text
        return done

    def git(self, *args):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"]
        return subprocess.run(
            ["git", *identity, *args], cwd=self.path, check=True, capture_output=True, text=True
        ).stdout

    @property
    def report(self):
        return json.loads(self.read("reports/current.json"))

    @property
    def baseline(self):
        """The entries of its cases, in the order of their names."""
        entries = (entry for entry in json.loads(self.read("baseline.json"))["entries"] if isinstance(entry, dict))
        return sorted((entry for entry in entries if entry["answers"]), key=lambda entry: entry["case"])

    @property
    def results(self):
        return {result["case"]: result for result in self.report["results"]}

    @property
    def statuses(self):
        return {case: result["status"] for case, result in self.results.items()}

    def check(self, case, index=0):
        return self.results[case]["samples"][0]["checks"][index]

    def listed(self, name):
        return [entry["case"] for entry in self.report["diff"][name]]


@pytest.fixture
def llmreg(tmp_path):
    return Folder(tmp_path)


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def bot(llmreg, server):
    return Bot(llmreg, server)
