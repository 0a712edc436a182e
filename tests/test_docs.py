"""The manual's commands, YAML, Python and links are run or validated."""

import re
import shlex
import shutil
import subprocess
import sys

import click
import pytest
import yaml
from conftest import ROOT

from llmreg.checks import KINDS
from llmreg.cli.main import COMMANDS, app
from llmreg.formats.base import Unreadable
from llmreg.suite.spec import SuiteSpec

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def blocks(page, language):
    return [text for kind, title, text in BLOCK.findall(page.read_text()) if kind == language and not title]


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.splitlines())
    return [shlex.split(line)[1:] for line in lines if line.startswith("llmreg ")]


def write_files(llmreg, *pages):
    """A block with a title is a file that other blocks name."""
    for page in pages:
        for _, title, text in BLOCK.findall(page.read_text()):
            if title:
                llmreg.write(title, text)


def whole_suite(part):
    """A fragment, set in a suite that supplies the rest."""
    if "suites" in part:
        return part
    suite = {"cases": [{"id": "return-window", "input": "q", "tags": ["smoke"]}]}
    if "targets" in part:
        return part | {"suites": {"s": suite | {"target": list(part["targets"])}}}
    assert part.keys() <= set(SuiteSpec.__struct_fields__)
    return {"targets": {"t": {"model": "openai/a"}}, "judges": ["openai/b"], "suites": {"s": suite | part}}


def test_every_suite_and_fragment_is_valid(llmreg):
    pytest.importorskip("onnxruntime")  # an example uses `similar`
    shutil.copytree(ROOT / "evals/help", llmreg.path / "help")
    llmreg.write("prompts/system.md", "Be brief.")
    write_files(llmreg, *PAGES)
    parts = [yaml.safe_load(text) for page in PAGES for text in blocks(page, "yaml")]
    parts = [part for part in parts if "jobs" not in part]  # actionlint reads the workflows
    assert len(parts) > 20
    for part in parts:
        llmreg.write("test_suite.yaml", yaml.safe_dump(whole_suite(part)))
        llmreg("validate")


def test_every_command_parses():
    listed = [words for page in PAGES for words in commands(page)]
    assert len(listed) > 20
    for name, *arguments in listed:
        app.get_command(click.Context(app), name).make_context(name, arguments)


def test_every_link_leads_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https:)([\w./-]*)(?:#([\w-]+))?\)", BLOCK.sub("", page.read_text())):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            headings = re.findall(r"^#+ (.+)", target.read_text(), re.MULTILINE) if anchor else [""]
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (page, file, anchor)


@pytest.mark.parametrize(("page", "names"), [("checks", KINDS), ("commands", COMMANDS)])
def test_nothing_is_left_out(page, names):
    text = (ROOT / f"docs/{page}.md").read_text()
    assert [name for name in names if f"`{name}`" not in text] == []


def test_the_readmes_regression(llmreg, server):
    readme = ROOT / "README.md"
    write_files(llmreg, readme)
    llmreg.env |= {"OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_KEY": "sk-for-the-readme"}

    def respond(request):
        if "shipping" in request.said:
            return "Shipping costs $5."
        return "You have 30 days." if "30 days" in request.system else "Please see our returns policy."

    server.respond = respond
    init, first_run, second_run, blame = commands(readme)
    edited_prompt, shown_by_run, shown_by_blame = blocks(readme, "text")
    assert "the secret OPENAI_API_KEY" in llmreg(*init).out
    assert 'tag: ""' in llmreg.read(".github/workflows/llmreg.yml")  # no case is tagged smoke
    llmreg(*first_run)
    for words in (["init"], ["add", "."], ["commit", "-m", "Test the bot"]):
        llmreg.git(*words)
    llmreg.write("prompt.md", edited_prompt)
    assert "llmreg run --against HEAD" in llmreg(*first_run, code=1).out
    caught = llmreg(*second_run, code=1)
    assert set(shown_by_run.splitlines()) <= set(caught.out.splitlines())
    assert caught.out.count("+ Point to the returns policy.") == 1
    phases = [line.partition(":")[0] for line in caught.err.splitlines() if line.endswith("to take")]
    assert phases == ["Sampling", "Asking the old version", "Resampling suspects"]
    assert set(shown_by_blame.splitlines()) <= set(llmreg(*blame).out.splitlines())
    assert f"There are {len(KINDS)} checks" in readme.read_text()
    assert blocks(readme, "sh")[1] in (ROOT / ".ci/run").read_text()


def test_the_example_bot_catches_smaller_chunks(llmreg):
    shutil.copytree(ROOT / "evals", llmreg.path / "evals")
    llmreg.write("evals/chunk_size.txt", "1\n")
    llmreg("run", "--suite", "all", code=1)
    assert "free-shipping" in llmreg.listed("newly_failing")
    llmreg("diff", "baseline.json", "current.json", code=1)
    llmreg("check-thresholds", code=1)


def test_the_check_and_the_format_that_the_manual_writes():
    examples = {}
    for code in blocks(ROOT / "docs/extending.md", "python"):
        exec(code, examples)
    check = examples["MaxLines"](value=2)
    assert check.grade("a\nb", None).status == "pass"
    assert check.grade("a\nb\nc", None).reason == "expected at most 2 lines, found 3"
    [message] = examples["read_message"](
        {"speaker": "bot", "says": "Hi", "calls": [{"tool": "find", "with": {"id": 1}}]}
    )
    assert (message.role, message.content, message.tool_calls[0].args) == ("assistant", "Hi", {"id": 1})
    for unknown in ({"speaker": "bot", "says": "Hi", "extra": [1]}, {"speaker": "cat", "says": "Hi"}, {"says": "Hi"}):
        with pytest.raises(Unreadable):
            examples["read_message"](unknown)


def test_getting_started(llmreg, server):
    page = ROOT / "docs/getting-started.md"
    write_files(llmreg, page)
    server.respond = lambda request: "Paris or Tokyo" if "helpful" in request.system else "No idea"
    _, init, dry_run, first_run, baseline, second_run, view, accept, add = commands(page)
    for words in (init[:-1] + [f"{server.url}/v1"], dry_run, first_run, baseline):  # noqa: RUF005
        llmreg(*words)
    llmreg.write("evals/prompts/system.md", "Never answer.")
    assert "2 cases broke" in llmreg(*second_run, code=1).out
    for words in (view, accept, second_run):
        llmreg(*words)
    assert "it has caught the bug" in llmreg(*add).out


def test_the_pytest_example(llmreg):
    shutil.copytree(ROOT / "evals", llmreg.path / "evals")
    write_files(llmreg, ROOT / "docs/python-api.md")
    done = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=llmreg.path, capture_output=True, text=True, check=False
    )
    assert "2 passed" in done.stdout


def test_the_python_examples_run(llmreg):
    write_files(llmreg, *PAGES)
    targets = {"app": {"python": "app.py:answer"}, "agent": {"python": "agent.py:answer"}}
    mocks = {"get_order": {"result": "A100"}}
    llmreg.suite(
        targets, [{"id": "A100", "input": "A100"}], mocks=mocks, checks={"python": "checks.py:names_the_order"}
    )
    llmreg("run")
