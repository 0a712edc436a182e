"""Laying out a git ref, and running the targets that it holds."""

import hashlib
import json
import os
import sysconfig
import venv

import pytest
from conftest import Folder

from llmreg.core.checkout import lay_out
from llmreg.core.errors import UsageError
from llmreg.suite.load import load_project
from llmreg.suite.old import old_version
from llmreg.suite.requirements import changed_requirements

CASES = [{"id": "a", "input": "q", "checks": {"contains": "old"}}]


def commit(folder):
    if not (folder.path / ".git").exists():
        folder.git("init", "-b", "main")
    folder.git("add", "-A")
    folder.git("commit", "-m", "Change")


def everything_in(path):
    return {each: each.read_bytes() for each in path.rglob("*") if each.is_file()}


def test_a_copy_holds_what_a_checkout_would_and_leaves_the_repository_alone(tmp_path):
    library, project = Folder(tmp_path / "library"), Folder(tmp_path / "project")
    library.write("word.txt", "old")
    commit(library)
    project.write("evals/é t.txt", "old")
    project.write("secret.txt", "$Format:%H$")
    project.write(".gitattributes", "secret.txt export-ignore export-subst\n*.bin filter=lfs\n")
    (tmp_path / "outside.txt").write_text("outside")
    links = {"inside": "evals/é t.txt", "absolute": project.path / "evals/é t.txt", "leaving": "../outside.txt"}
    for name, target in links.items():
        (project.path / name).symlink_to(target)
    for name in ("stored", "missing"):
        content_id = hashlib.sha256(name.encode()).hexdigest()
        project.write(f"{name}.bin", f"version https://git-lfs.github.com/spec/v1\noid sha256:{content_id}\nsize 6\n")
    project.git("init", "-b", "main")
    for name in ("vendor", "unfetched"):
        project.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.path), name)
    commit(project)
    project.git("submodule", "deinit", "unfetched")
    content_id = hashlib.sha256(b"stored").hexdigest()
    project.write(f".git/lfs/objects/{content_id[:2]}/{content_id[2:4]}/{content_id}", "stored")
    project.write(".git/hooks/post-index-change", "#!/bin/sh\ntouch hook-ran\n").chmod(0o755)
    project.git("config", "core.splitIndex", "true")
    for name in ("evals/é t.txt", "vendor/word.txt", "untracked.txt"):
        project.write(name, "new")
    project.write("packages/mine/index.js", "new")
    project.write("node_modules/theirs/index.js", "installed")
    (project.path / "node_modules/@us").mkdir()
    (project.path / "node_modules/@us/evals").symlink_to("../../evals")

    before = everything_in(project.path)
    with lay_out(project.path / "evals", "main") as copy:
        for name in ("evals/é t.txt", "inside", "absolute", "vendor/word.txt", "node_modules/@us/evals/é t.txt"):
            assert (copy.root / name).read_text() == "old", name
        expected = {"leaving": "outside", "secret.txt": "$Format:%H$", "stored.bin": "stored"}
        expected["node_modules/theirs/index.js"] = "installed"
        assert {name: (copy.root / name).read_text() for name in expected} == expected
        assert copy.untracked.needed() == []
        for name in ("missing.bin", "unfetched/word.txt", "untracked.txt"):
            with pytest.raises(OSError, match="symbolic links"):
                (copy.root / name).read_text()
        assert copy.untracked.needed() == ["missing.bin", "unfetched", "untracked.txt"]
        assert copy.private.stat().st_mode & 0o077 == 0
    assert not copy.private.exists()
    assert everything_in(project.path) == before


def test_a_ref_that_git_does_not_know(llmreg):
    with pytest.raises(UsageError, match="in no repository"):
        lay_out(llmreg.path, "main")
    llmreg.write("a", "a")
    commit(llmreg)
    for ref in ("mian", "--output=x", "main:a"):
        with pytest.raises(UsageError, match="git does not know"):
            lay_out(llmreg.path, ref)


def test_only_the_targets_and_prompts_of_the_old_suite_file_are_read(llmreg):
    model = {"model": "openai/a", "system": {"file": "system.md"}}
    old = {
        "targets": {
            "kept": model,
            "former": {"model": "openai/former"},
            "broken": {"model": "openai/a", "nonsense": 1},
            "lacking": {"model": "openai/a", "system": {"file": "untracked.md"}},
            "served": {"http": "http://127.0.0.1:1"},
        },
        "suites": {
            "s": {"target": ["kept", "broken", "lacking", "served"], "prompt": "Old {{ input }}", "cases": "gone.csv"},
            "replaced": {"target": "former", "checks": [{"no_such_check": 1}]},
            "variables": {"target": "kept", "prompt": "{{ question }}"},
            "old name": {"target": "kept", "prompt": "Renamed {{ input }}"},
        },
    }
    llmreg.write("before/suite.yaml", json.dumps(old, indent=1))
    llmreg.write("before/system.md", "Be old.")
    commit(llmreg)
    llmreg.git("mv", "before", "evals")
    commit(llmreg)
    targets = dict.fromkeys(["kept", "broken", "lacking", "served", "new", "successor"], model)
    targets["recorded"] = {"recorded": "system.md"}
    suites = {"s": [name for name in targets if name != "successor"], "replaced": ["successor"]}
    suites |= {"variables": ["kept"], "new name": ["kept"]}
    today = {"targets": targets, "suites": {name: {"target": each, "cases": CASES} for name, each in suites.items()}}
    llmreg.write("evals/system.md", "Be new.")
    llmreg.write("evals/untracked.md", "Not in git.")
    project = load_project(llmreg.write("evals/suite.yaml", json.dumps(today)), "openai/swapped")

    copy, (jobs, problems) = old_version(project, list(project.jobs()), "HEAD~")
    with copy:
        setups = {(key[0], key[2]): job.suite.setup(job.target) for key, job in jobs.items()}
    assert {key: setup["model"] for key, setup in setups.items()} == {
        ("s", "kept"): "openai/a",
        ("replaced", "successor"): "openai/former",
        ("new name", "kept"): "openai/a",
    }
    assert setups["s", "kept"]["system prompt"] == "Be old."
    assert "Old {{ input }}" in setups["s", "kept"]["prompt"]
    assert "Renamed" in setups["new name", "kept"]["prompt"]
    assert problems.pop(("variables", "kept")).startswith("it cannot be sent the case 'a'")
    assert problems.pop(("s", "broken")).startswith("before/suite.yaml:")
    assert {target: problem for (_, target), problem in problems.items()} == {
        "lacking": "it needs untracked.md, which git lacks",
        "served": "it is a web application, which serves one version only",
        "new": "the target is new",
        "recorded": "its answers are recorded",
    }


def test_models_alone_need_no_copy_of_the_whole_repository(llmreg):
    llmreg.suite({"model": "openai/a", "system": {"file": "prompts/system.md"}}, CASES)
    llmreg.write("prompts/system.md", "Be old.")
    llmreg.write("large/data.bin", "x")
    commit(llmreg)
    project = load_project(llmreg.path / "test_suite.yaml")
    copy, found = old_version(project, list(project.jobs()), "HEAD")
    with copy:
        assert (len(found.jobs), sorted(os.listdir(copy.root))) == (1, ["prompts", "test_suite.yaml"])


def test_an_upgrade_is_told_from_an_added_package(llmreg):
    versions = {
        "requirements.txt": ("a==1\n# why\n", "b==1\na==1\n", "a==2\n"),
        "app/pyproject.toml": (
            '[project]\nversion = "1"\ndependencies = ["a<2"]',
            '[project]\nversion = "2"\ndependencies = ["a<2", "b"]',
            '[project]\ndependencies = ["a"]',
        ),
        "app/package.json": ('{"dependencies": {"a": "1"}}', '{"dependencies": {"a": "1", "b": "1"}}', "{"),
        "elsewhere/uv.lock": ("a", "b", "c"),
    }
    for name, (first, _, _) in versions.items():
        llmreg.write(name, first)
    commit(llmreg)
    with lay_out(llmreg.path, "HEAD") as copy:
        for number, expected in ((1, []), (2, ["requirements.txt", "app/package.json", "app/pyproject.toml"])):
            for name, texts in versions.items():
                llmreg.write(name, texts[number])
            assert changed_requirements(copy, [copy.root / "app"]) == expected


FINDER = """
import importlib.util, sys
class Finder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        return importlib.util.spec_from_file_location(name, %r) if name == "by_finder" else None
sys.meta_path.append(Finder)
"""


def installed_in_every_way(project):
    """An environment inside the working tree, with the project's packages as pip's kinds of install leave them."""
    home = project.path / ".venv"
    venv.create(home, symlinks=True)
    packages = Folder(project.path / sysconfig.get_path("purelib", vars={"base": str(home)}))
    packages.write("editable.pth", f"{project.path / 'src'}\nimport editable_finder\n")
    packages.write("editable_finder.py", FINDER % str(project.path / "lib/by_finder/__init__.py"))
    packages.write("by_copy/__init__.py", "WORD = 'new'")
    packages.write("by_copy-1.dist-info/RECORD", "by_copy/__init__.py,,\n")
    packages.write("by_copy-1.dist-info/direct_url.json", json.dumps({"url": (project.path / "own").as_uri()}))


def old_answers(project):
    return {result["target"]: {s["output"] for s in result["old_samples"]} for result in project.report["results"]}


def test_old_code_runs_with_old_files_however_the_project_is_installed(tmp_path):
    project = Folder(tmp_path / "project")
    modules = ["src/by_pth.py", "lib/by_finder/__init__.py", "own/src/by_copy/__init__.py", "path/by_variable.py"]
    project.write(
        "evals/app.py",
        """
        import os, pathlib
        import by_pth, by_finder, by_copy, by_variable
        def answer(case):
            words = [module.WORD for module in (by_pth, by_finder, by_copy, by_variable)]
            words += [open(name).read() for name in (os.environ["WORD_FILE"], pathlib.Path(__file__).parent / "word")]
            open(case["input"], "a").close()
            return " ".join(set(words))
        def in_working_folder(case, tools):
            assert tools.call("look") == "today's mock"
            return open("evals/word").read()
        if __name__ == "__main__":
            print(answer({"input": "written.txt"}))
        """,
    )
    targets = {
        "function": {"python": "app.py:answer", "interpreter": "../.venv/bin/python"},
        "folder": {"python": "app.py:in_working_folder", "interpreter": "../.venv/bin/python"},
        "command": {"command": ["../.venv/bin/python", "app.py"]},
        "argument": {"command": ["cat", str(project.path / "evals/word")]},
    }
    cases = [CASES[0] | {"input": "written.txt", "mocks": {"look": {"python": "mocks.py:look"}}}]
    suite = {"targets": {name: each | {"deterministic": True} for name, each in targets.items()}}
    project.write(
        "evals/test_suite.yaml", json.dumps(suite | {"suites": {"s": {"target": [*targets], "cases": cases}}})
    )
    for word in ("old", "new"):
        for name in modules:
            project.write(name, f"WORD = {word!r}")
        project.write("evals/word", word)
        if word == "old":
            commit(project)
    project.write("evals/mocks.py", 'def look(): return "today\'s mock"')
    project.write("notes.txt", "Nothing reads this.")
    installed_in_every_way(project)

    (temporary := tmp_path / "temporary").mkdir()
    env = {"PYTHONPATH": str(project.path / "path"), "WORD_FILE": str(project.path / "evals/word")}
    project("run", "--against", "main", code=1, env=env | {"TMPDIR": str(temporary)})
    assert "cannot_run" not in project.report["run"]["against"]
    assert old_answers(project) == {name: {"old"} for name in targets}
    assert len(project.listed("newly_failing")) == len(targets)
    assert not list(temporary.iterdir())


def test_an_old_version_that_is_not_itself_excuses_nothing(llmreg, server):
    llmreg.write("word.txt", "old")
    llmreg.write("fixed.py", f"def answer(case): return open({str(llmreg.path / 'word.txt')!r}).read()")
    llmreg.write("fixed.sh", f"cat {llmreg.path / 'word.txt'}")
    llmreg.write("unimportable.py", "import gone")
    llmreg.write("raising.py", "def answer(case): raise KeyError('old')")
    targets = {name: {"python": f"{name}.py:answer"} for name in ("fixed", "unimportable", "raising")}
    targets |= {"script": {"command": ["sh", "fixed.sh"]}, "keyless": server.model(api_key_env="FORMER_KEY")}
    llmreg.suite(targets, CASES)
    commit(llmreg)
    llmreg.write("word.txt", "new")
    for name in ("unimportable", "raising"):
        llmreg.write(f"{name}.py", "def answer(case): return 'new'")
    llmreg.suite(targets | {"keyless": server.model()}, CASES)

    done = llmreg("run", "--against", "HEAD", code=1)
    reasons = llmreg.report["run"]["against"]["cannot_run"]["s"]
    expected = {
        "fixed": "it read the working tree's word.txt",
        "script": "fixed.sh names",
        "unimportable": "unimportable.py:1: importing it raised ModuleNotFoundError",
        "raising": "KeyError",
        "keyless": "needs FORMER_KEY",
    }
    assert [name for name, words in expected.items() if words not in reasons[name] or words not in done.out] == []
    assert llmreg.listed("fails_on_old_too") == []
    assert len(llmreg.listed("failing")) == len(targets)


@pytest.mark.parametrize(
    "target", [{"python": "app.py:answer"}, {"command": ["sh", "-c", "cat index/words 2> /dev/null || echo nothing"]}]
)
def test_carrying_on_without_a_file_that_git_lacks_excuses_nothing(llmreg, target):
    llmreg.write("app.py", "import os\ndef answer(case): return 'new' if os.path.exists('index/words') else 'nothing'")
    llmreg.write(".gitignore", "index/\n")
    llmreg.write("index/words", "new")
    llmreg.suite(target, CASES)
    commit(llmreg)
    llmreg("run", "--against", "HEAD", code=1)
    assert llmreg.report["run"]["against"]["cannot_run"] == {"s": {"t": "it needs index, which git lacks"}}


def test_which_changes_to_files_leave_an_old_version_to_ask(llmreg):
    """The suite is renamed and moved, and git is told nothing of that or of the new files."""

    def write_suite(name, suite, up, **more):
        model, app = {"model": "openai/a"}, {"python": f"{up}app.py:answer"}
        targets = {
            "same_weights": model | {"depends_on": [f"{up}app.py"]},
            "new_weights": model | {"depends_on": [f"{up}weights"]},
            "weights_listed_late": model | more,
            "beside_a_draft": app | {"depends_on": [f"{up}texts"]},
            "beside_an_index": app | {"depends_on": [f"{up}index"]},
        }
        file = {"targets": targets, "suites": {suite: {"target": list(targets), "cases": CASES}}}
        return llmreg.write(name, json.dumps(file))

    for name in ("weights/a", "texts/a", "index/a", "index/built"):
        llmreg.write(name, "old")
    llmreg.write(".gitignore", "built\n")
    llmreg.write("app.py", "def answer(case): return 'old'")
    former = write_suite("former.yaml", "former", "")
    commit(llmreg)
    former.unlink()
    llmreg.write("weights/a", "new")
    llmreg.write("texts/draft", "new")
    project = load_project(write_suite("evals/suite.yaml", "s", "../", depends_on=["../weights"]))
    copy, (jobs, problems) = old_version(project, list(project.jobs()), "HEAD")
    copy.close()
    assert [key[2] for key in jobs] == ["same_weights", "beside_a_draft"]
    changed = "../weights changed, and its model's server has only today's"
    assert {target: problem for (_, target), problem in problems.items()} == {
        "new_weights": changed,
        "weights_listed_late": changed,
        "beside_an_index": "it needs index/built, which git lacks",
    }


def test_neither_missing_logs_nor_a_record_of_other_variables_excuse_a_break(llmreg):
    def write(word, level):
        llmreg.write("reader.py", f"def answer(case): return open('logs/in.txt').read() and {word!r}")
        llmreg.write("plain.py", f"def answer(case): return {word!r} if 'easy' in str(case) else 'no'")
        targets = {name: {"python": f"{name}.py:answer", "deterministic": True} for name in ("reader", "plain")}
        targets["listed"] = {"command": ["sh", "-c", f"test -f logs/in.txt && echo {word}"], "depends_on": ["logs"]}
        llmreg.suite(targets, [CASES[0] | {"vars": {"level": level}}])

    llmreg.write(".gitignore", "logs/\n")
    llmreg.write("logs/in.txt", "x")
    write("old", "hard")
    llmreg("baseline")
    commit(llmreg)
    write("new", "easy")
    llmreg("run", "--against", "HEAD", code=1)
    lacking = "it needs logs/in.txt, which git lacks"
    assert llmreg.report["run"]["against"]["cannot_run"] == {"s": {"reader": lacking, "listed": lacking}}
    assert len(llmreg.listed("newly_failing")) == 3
