"""The package as users install it."""

import shutil
import subprocess
import sys
import tomllib

import pytest
from conftest import ROOT, Folder
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version


def versions(lines, operator):
    """Each requirement's name, and its versions after the operator."""
    return {
        canonicalize_name(each.name): [Version(part.version) for part in each.specifier if part.operator == operator]
        for each in map(Requirement, lines)
    }


def test_every_dependency_has_a_floor_that_the_floors_file_pins():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    floors = versions(project["dependencies"] + project["optional-dependencies"]["local"], ">=")
    pins = [line for line in (ROOT / ".ci/floors.txt").read_text().splitlines() if not line.startswith("#")]
    assert floors == versions(pins, "==")
    assert all(floors.values())
    assert floors["litellm"][0] > Version("1.82.8")  # the last release that stole credentials


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_a_suite_in_an_unrelated_folder(llmreg, server, tmp_path_factory, source):
    pytest.importorskip("hatchling")
    clone, site = Folder(tmp_path_factory.mktemp("clone")), tmp_path_factory.mktemp("site")
    shutil.copytree(ROOT / "llmreg", clone.path / "llmreg")
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(ROOT / name, clone.path)
    for command in (["init"], ["add", "."], ["commit", "-m", "Copy"]):
        clone.git(*command)
    pip, package = [sys.executable, "-m", "pip", "-q"], f"git+{clone.path.as_uri()}"
    offline = ["--no-deps", "--no-index", "--no-build-isolation"]
    if source == "wheel":
        subprocess.run([*pip, "wheel", *offline, "."], cwd=clone.path, check=True)
        (package,) = clone.path.glob("*.whl")
    subprocess.run([*pip, "install", *offline, "--target", site, package], check=True)

    llmreg.env["PYTHONPATH"] = str(site)
    where = [sys.executable, "-c", "import llmreg; print(llmreg.__file__)"]
    assert subprocess.check_output(where, cwd=llmreg.path, env=llmreg.env, text=True).startswith(str(site))
    assert shutil.which("llmreg", path=site / "bin")
    server.respond = lambda request: "Returns take 30 days, and shipping is free."
    llmreg("init", "--model", "openai/local", "--api-base", f"{server.url}/v1")
    llmreg("run", "--html")
    assert "Every rule holds: 2 of 2 cases pass" in llmreg.read("reports/current.html")

    if source == "wheel":  # pytest finds the plugin by its entry point
        server.take()
        calls = []
        for workers in (["-p", "no:xdist"], ["-n2"]):
            command = [
                sys.executable,
                "-m",
                "pytest",
                "--llmreg",
                "evals/test_suite.yaml",
                "--llmreg-refresh",
                *workers,
            ]
            done = subprocess.run(command, cwd=llmreg.path, env=llmreg.env, capture_output=True, text=True)
            assert (done.returncode, "3 passed" in done.stdout) == (0, True), done.stdout + done.stderr
            calls.append(len(server.take()))
        assert calls[0] == calls[1] > 0
