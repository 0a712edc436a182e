"""`init --from` a promptfoo config. The results to match were recorded from promptfoo by promptfoo_results.py."""

import ast
import json
import random
import re

import pytest
import yaml
from promptfoo_results import CONFIGS, copy_config, requests_to_targets, respond

KEY = "sk-proj-Zx81KqpLm04TbVw7YhNc52RdEa96UfGs"


def imported(llmreg):
    done = llmreg("init", "--from", "promptfooconfig.yaml")
    return done.out, yaml.safe_load(llmreg.read("evals/test_suite.yaml"))


@pytest.mark.parametrize("name", ["assertions", "prompts", "python", "tables"])
def test_every_result_is_promptfoos(llmreg, server, name):
    server.respond = respond
    copy_config(name, llmreg.path, server)
    printed, suite = imported(llmreg)
    assert "not carried over" not in printed
    llmreg("run", code=None)
    recorded = json.loads((CONFIGS / f"{name}.json").read_text())
    ids = [case["id"] for case in suite["suites"]["main"]["cases"]]
    samples = [(result["case"], result["samples"][0]) for result in llmreg.report["results"]]
    found = sorted((ids.index(case), sample["output"], sample["status"]) for case, sample in samples)
    wanted = sorted((test, output, "pass" if passed else "fail") for test, output, passed, _ in recorded["results"])
    assert found == wanted
    assert {status for *_, status in wanted} == {"pass", "fail"}
    for case, sample in samples:
        if [check["name"] for check in sample["checks"]] in (["rouge"], ["bleu"], ["none_of"], ["all_of"]):
            score = next(row[3] for row in recorded["results"] if row[0] == ids.index(case))
            assert sample["checks"][0]["score"] == pytest.approx(score, abs=1e-4) or "south" in case, case
    if recorded["requests"]:
        assert requests_to_targets(server) == recorded["requests"]


def test_what_is_not_carried_over_is_listed_and_never_passes(llmreg):
    llmreg.write(
        "promptfooconfig.yaml",
        """
        prompts: ['{{q}}']
        providers: [echo]
        tests:
          - {description: js, vars: {q: a}, assert: [{type: not-javascript, value: "output == '{{q}}'", weight: 0}]}
          - {description: new, vars: {q: a}, assert: [{type: is-sonnet}]}
          - {description: key, vars: {q: a}, asserts: [{type: contains, value: a}]}
          - {description: changed, vars: {q: a}, options: {transform: output.x}, assert: [{type: contains, value: a}]}
          - description: outvoted
            vars: {q: a}
            threshold: 0.1
            assert: [{type: contains, value: a}, {type: contains, value: a, transform: output.x}]
          - {description: blank, vars: {q: a}, assert: [{type: not-contains, value: '{{absent}}'}]}
          - {description: bare, vars: {q: a}}
          - {description: braces, vars: {q: '{{ x }}'}, assert: [{type: contains, value: '{{q}}'}]}
        """,
    )
    printed, _ = imported(llmreg)
    assert [line for line in range(1, 15) if f"  promptfooconfig.yaml:{line}: " in printed] == [4, 5, 6, 7, 11, 12]
    assert llmreg("run", code=None).code != 0
    errors = dict.fromkeys(("js", "new", "key", "changed", "outvoted", "blank"), "error")
    assert llmreg.statuses == errors | {"bare": "unchecked", "braces": "pass"}
    before = llmreg.read("evals/test_suite.yaml")
    assert "already there" in llmreg("init", "--from", "promptfooconfig.yaml", code=2).err
    assert llmreg.read("evals/test_suite.yaml") == before


def test_no_key_is_copied_and_a_missing_part_holds_up_every_case(llmreg):
    keys = [f"{KEY}{letter}"[::step] for letter, step in zip("abcde", (1, 1, -1, -1, 1), strict=True)]
    llmreg.write("app.py", "def call_api(prompt, options, context): return {'output': prompt}")
    llmreg.write(
        "promptfooconfig.yaml",
        f"""
        env: {{OPENAI_API_KEY: {keys[0]}}}
        prompts: ['{{{{q}}}}', 'file://prompt.js']
        providers:
          - {{id: 'openai:gpt-4o', config: {{apiKey: {keys[1]}, apiBaseUrl: 'https://example.com/v1'}}}}
          - {{id: 'file://app.py', config: {{token: {keys[2]}}}}}
          - id: https://example.com/chat
            config: {{method: POST, headers: {{Authorization: Bearer {keys[3]}}}, body: {{q: '{{{{prompt}}}}'}}}}
          - file://provider.js
        extensions: [file://hooks.js]
        tests: [{{vars: {{q: {keys[4]}}}}}, file://tests.js]
        """,
    )
    printed, suite = imported(llmreg)
    written = printed + "".join(path.read_text() for path in llmreg.path.glob("evals/*.*"))
    assert [key for key in keys if key[8:-8].lower() in written.lower()] == []
    todos = " ".join(check["todo"] for check in suite["suites"]["main"]["checks"])
    assert all(part in todos for part in ("prompt.js", "provider.js", "extensions", "tests.js", "a key", "HTTP reply"))
    assert suite["targets"]["http"]["headers"] == {"Authorization": "Bearer ${APP_AUTHORIZATION}"}


def test_a_key_is_found_wherever_a_config_may_hold_it(llmreg):
    config = """
        prompts: [{raw: '{{q}}', label: sk-KEY}, 'x {{q}}']
        providers:
          - id: file://app.py
            config: {password: PIN, auth: {value: KEY}, headers: [{name: a, value: KEY}], agent_id: a_8fK2j9Lq0Zx7Vb3Nm5Qw}
          - {id: 'openai:gpt-4o', config: {headers: {X-Gateway: KEY}}}
          - {id: 'https://example.com', config: {method: POST, body: {secret: PIN}, headers: {auth: 'KEY {{q}}'}}}
          - webhook:https://example.com/KEY
        tests:
          - vars: {q: a, owners: {sk-KEY: 1}, token: PIN}
            metadata: {api_key: KEY}
            assert: [{type: python, value: 'True', config: {password: PIN}}]
        """
    draw, keys = random.Random(1), []

    def new_key(kind):
        letters = "123456789" if kind[0] == "PIN" else "abcxyzABCXYZ0123456789"
        keys.append("".join(draw.choices(letters, k=12 if kind[0] == "PIN" else 32)))
        return keys[-1]

    llmreg.write("app.py", "def call_api(prompt, options, context): return {'output': prompt}")
    llmreg.write("promptfooconfig.yaml", re.sub("KEY|PIN", new_key, config))
    written = imported(llmreg)[0] + "".join(path.read_text() for path in llmreg.path.glob("evals/*.*"))
    assert [key for key in keys if key[:10].lower() in written.lower()] == []
    assert "a_8fK2j9Lq0Zx7Vb3Nm5Qw" in written
    ast.parse(llmreg.read("evals/promptfoo_checks.py"))


def test_faithfulness_passes_on_the_share_of_supported_claims(llmreg, server):
    server.respond = lambda request: json.dumps(
        {"reason": "r", "verdict": "fail" if "Pigs" in claim(request) else "pass"}
    )

    def claim(request):
        return re.search(r"(?s)<claim.*", request.said)[0]

    tests = {"half": {}, "most": {"threshold": 0.6}, "negated": {"type": "not-context-faithfulness"}, "bare": {}}
    config = {
        "prompts": ["Cats purr. Pigs fly."],
        "providers": ["echo"],
        "defaultTest": {"options": {"provider": {"id": "openai:judge", "config": {"apiBaseUrl": f"{server.url}/v1"}}}},
        "tests": [
            {
                "description": name,
                "vars": {"query": "q"} | ({} if name == "bare" else {"context": "Cats purr."}),
                "assert": [{"type": "context-faithfulness"} | own],
            }
            for name, own in tests.items()
        ],
    }
    llmreg.write("promptfooconfig.yaml", json.dumps(config))
    imported(llmreg)
    llmreg("run", code=None)
    assert llmreg.statuses == {"half": "pass", "most": "fail", "negated": "error", "bare": "error"}


def test_parts_of_the_wrong_shape_are_listed(llmreg):
    llmreg.write(
        "promptfooconfig.yaml",
        """
        providers:
          - {id: 'openai:gpt-4o', config: {tools: 5}}
          - {id: 'openai:gpt-4o', config: {apiBaseUrl: 'http://[x'}}
          - http://[x
        tests: [assert: [[contains, a]]]
        """,
    )
    printed, _ = imported(llmreg)
    assert all(f"  promptfooconfig.yaml:{line}: " in printed for line in (2, 3, 4, 5))


def test_bad_configs_write_nothing(llmreg):
    for rest, message in (
        ("tests: file://absent.csv", "promptfooconfig.yaml:3: there is no file"),
        ("tests: [{assert: [$ref: '#/a']}]", "leads nowhere"),
        ("tests: [3]", "there is no file"),
    ):
        llmreg.write("promptfooconfig.yaml", f"prompts: [hi]\nproviders: [echo]\n{rest}\n")
        assert message in llmreg("init", "--from", "promptfooconfig.yaml", code=2).err
    assert [path.name for path in llmreg.path.iterdir()] == ["promptfooconfig.yaml"]
