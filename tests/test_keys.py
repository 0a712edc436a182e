"""No key is stored or printed, and no ordinary text is taken for one."""

import json
import re
import sys

import pytest
from servers import Raw, Says, Server, error, verdict

ANY = [{"min_chars": 1}]
CASE = [{"id": "a", "input": "hi"}]
REDACTED = "[redacted key]"


def key(name):
    """Every made-up key starts alike, so that even the start of one is found."""
    return f"zq9{name}4Kd8Wb3N7Xf2LmZ6"


def leaks(llmreg, *printed):
    written = [*llmreg.path.glob("baseline.json"), *llmreg.path.glob("*.xml"), *llmreg.path.glob("reports/**/*")]
    written += llmreg.path.glob(".llmreg/**/*")
    texts = {path.name: path.read_bytes().decode("latin-1") for path in written if path.is_file()}
    texts["terminal"] = "".join(done.text for done in printed)
    return {(name, found) for name, text in texts.items() for found in re.findall(r"zq9\w*", text)}


def outputs(llmreg):
    return {result["target"]: result["samples"][0]["output"] for result in llmreg.report["results"]}


def everything(llmreg, code=0):
    """Run the commands that write or print."""
    return [
        llmreg("run", "--html", "--junit", "junit.xml", code=code),
        llmreg("show", "a"),
        llmreg("check-thresholds", "--format", "json", code=code),
    ]


def echo(request):
    said = [request.path, request.body, {name: value for name, value in request.headers.items() if "zq9" in value}]
    return Raw(body={"output": json.dumps(said)})


def printing(*arguments):
    return {"command": [sys.executable, "-c", "import sys; print('got', *sys.argv[1:])", *arguments]}


def test_keys_in_a_targets_settings(llmreg, server):
    llmreg.env |= {"A": key("A"), "SHOP_TOKEN": key("B"), "C": key("C")}
    server.respond = lambda request: json.dumps(request.body) + request.headers.get("x-api-key", "")
    with Server(echo) as web:
        llmreg.env["ENDPOINT"] = f"{web.url}/hooks/{key('D')}?code={key('E')}"
        targets = {
            "body": {"http": web.url, "body": {"auth": {"api_key": key("Body")}, "q": "{{ input }}"}},
            "body variables": {"http": web.url, "body": {"who": "${A}", "more": ["Bearer ${SHOP_TOKEN}"]}},
            "get": {"http": web.url, "method": "GET", "body": {"token": key("Get") + "+/="}},
            "path": {"http": f"{web.url}/webhook/{key('Path')}/chat"},
            "query": {"http": f"{web.url}/?api-key={key('Query')}"},
            "url variable": {"http": "${ENDPOINT}"},
            "header": {"http": web.url, "headers": {"Authorization": f"Bearer {key('Header')}"}},
            "cookie": {"http": web.url, "headers": {"Cookie": f"a=b; sid={key('Cookie')}"}},
            "flag": printing("--api-key", key("Flag"), f"--password={key('Joined')}"),
            "argument variable": printing("--as", "${C}"),
        }
        targets = {name: target | {"cache": True} for name, target in targets.items()}
        params = {"extra_headers": {"X-Api-Key": key("Extra")}, "extra_body": {"access_token": key("Param")}}
        targets["model"] = server.model(params=params, system=f"Use {key('B')}.")
        llmreg.suite(targets, CASE, checks=ANY)
        printed = [llmreg("baseline", "--repeats", 1, "--reason", f"rotated {key('B')}"), *everything(llmreg)]
    assert leaks(llmreg, *printed) == set()
    assert [target for target, output in outputs(llmreg).items() if REDACTED not in output] == []
    assert "What changed" not in printed[1].text
    assert {"who": key("A"), "more": [f"Bearer {key('B')}"]} in [request.body for request in web.requests]


APPLICATION = """
    import os
    import dotenv

    os.environ["IMPORT_TOKEN"] = "zq9" + "Import4Kd8Wb3N7Xf2"

    def answer(case):
        asked = case["input"]
        if asked == "LOADED_KEY":
            dotenv.load_dotenv("config/settings")
        elif asked == "READ_KEY":
            return dotenv.dotenv_values(".env.local")[asked]
        elif asked in ("CALL_SECRET", "RAISED_SECRET"):
            os.environ[asked] = "zq9" + asked[:4] + "4Kd8Wb3N7Xf2LmZ6"
        if asked == "RAISED_SECRET":
            raise ValueError("." * 370 + os.environ[asked])
        print(os.environ[asked])
        return "Could not use " + os.environ[asked]
"""


def test_keys_in_the_environment_and_those_that_an_application_loads(llmreg):
    given = {"OPENAI_API_KEY_PROD": key("Prod"), "GITHUB_PAT": key("Pat"), "DB": f"postgres://u:{key('Db')}@db/x"}
    names = [*given, "IMPORT_TOKEN", "LOADED_KEY", "READ_KEY", "CALL_SECRET", "RAISED_SECRET"]
    llmreg.env |= given
    llmreg.write("app.py", APPLICATION)
    llmreg.write("config/settings", f"LOADED_KEY={key('Loaded')}\n")
    llmreg.write(".env.local", f"READ_KEY={key('Read')}\n")
    cases = [{"id": name, "input": name} for name in names] + [{"id": "a", "input": "DB"}]
    llmreg.suite({"python": "app.py:answer", "cache": True}, cases, checks=ANY)
    printed = everything(llmreg, code=3)
    assert list(llmreg.path.glob("reports/.journal*"))  # the error keeps it, so it is searched too
    assert leaks(llmreg, *printed) == set()
    assert [name for name, status in llmreg.statuses.items() if status != "pass"] == ["RAISED_SECRET"]
    assert llmreg.results["DB"]["samples"][0]["output"] == f"Could not use postgres://u:{REDACTED}@db/x"


def test_keys_in_a_dotenv_file_beside_a_commands_script(llmreg):
    llmreg.write("bot/main.py", "print(open('bot/.env').read(), open('.env.example').read())")
    llmreg.write("bot/.env", f"SHOP_API_KEY={key('Beside')}\nthis line is broken '\n")
    llmreg.write(".env.example", "SHOP_API_KEY=paste-it-here\n")
    llmreg.suite({"command": [sys.executable, "bot/main.py"]}, CASE, checks=[{"contains": "paste-it-here"}])
    done = llmreg("run")
    assert leaks(llmreg, done) == set()
    assert "dotenv" not in done.err


def test_an_error_that_is_cut_short_keeps_no_part_of_a_key(llmreg):
    secret = key("Cut") * 3
    shapes = {
        "error": lambda text: Raw(body={"error": text}),
        "part": lambda text: Raw(body={"messages": [{"role": "assistant", "content": [{"type": "odd", "x": text}]}]}),
        "retrieved": lambda text: Raw(body={"output": "ok", "retrieved": [{"odd": [text]}, 1.5]}),
        "status": lambda text: error(400, text),
    }

    def respond(request):
        shape, length = request.body["input"].split()
        return shapes[shape]("." * int(length) + secret)

    cases = [{"input": f"{shape} {length}"} for shape in shapes for length in range(0, 450, 50)]
    with Server(respond) as web:
        llmreg.suite({"http": web.url}, cases, checks=ANY)
        done = llmreg("run", env={"SHOP_TOKEN": secret}, code=3)
    assert leaks(llmreg, done) == set()
    assert REDACTED in llmreg.read("reports/current.json")


def test_keys_in_cases_steps_and_reasons(llmreg, server):
    secret = llmreg.env["SHOP_TOKEN"] = key("Shop")

    def respond(request):
        if request.model == "judge":
            return verdict(False, f"it lacks {secret}")
        return "done" if len(request.body["messages"]) > 1 else Says(None, [("login", {"with": secret})])

    server.respond = respond
    llmreg.write("mine.py", f"def check(output): return False, 'not ' + {secret!r}")
    checks = [{"judge": "Is it right?"}, {"python": "mine.py:check"}, {"equals": secret}]
    case = {
        "id": "a",
        "input": f"Log in with {secret}",
        "note": secret,
        "mocks": {"login": {"result": f"welcome {secret}"}},
    }
    model = server.model(tools=[{"name": "login", "description": f"Takes {secret}"}])
    llmreg.suite(model, [case], checks=checks, judges=[server.model("openai/judge")])
    printed = [llmreg("baseline"), *everything(llmreg)]
    assert leaks(llmreg, *printed) == set()
    assert llmreg.report["diff"]["expectation_changed"] == []


def test_a_key_in_a_setting_that_is_refused_is_not_printed(llmreg):
    llmreg.suite({"http": "http://127.0.0.1/", "headers": f"Authorization: Bearer {key('Bad')}"}, CASE, checks=ANY)
    assert leaks(llmreg, llmreg("validate", code=2)) == set()


def test_ordinary_text_is_graded_as_it_is(llmreg):
    variables = {"PARTITION_KEY": "2024-01-01", "CACHE_KEY": "orders-2024-eu", "OPENAI_API_KEY": "not-needed"}
    variables |= {"DATABASE_URL": "postgres://shop:sunshine@db/x", "TENANT_ID": "7f3a9c2e5b1d8f4a"}
    document = "0b9f6c1e-52d4-4a7b-9c3e-7f1a2d8e6b40"
    text = f"2024-01-01 orders-2024-eu not-needed sunshine 7f3a9c2e5b1d8f4a shipping team returns-policy {document}"
    with Server(lambda request: Raw(body={"output": text})) as web:
        target = {"http": f"{web.url}/documents/{document}", "headers": {"X-Author": "shipping team"}}
        target["body"] = {"key": "returns-policy", "tenant": "${TENANT_ID}"}
        llmreg.suite(target, CASE, checks=[{"equals": text}, {"not_contains": "sorry"}])
        llmreg("run", env=variables)


@pytest.mark.parametrize("kind", ["http", "command"])
def test_variables_come_from_the_suite_and_never_from_a_case(llmreg, kind):
    llmreg.env |= {"PLACE": "{{ input }} {# Oslo", "OTHER": "hidden"}
    script = "import json, sys; print(*sys.argv[1:], json.load(sys.stdin)['input'])"
    with Server(lambda request: Raw(body={"output": " ".join(request.body["words"])})) as web:
        targets = {
            "http": {"http": web.url, "body": {"words": ["${PLACE}", "$${PLACE}", "{{ input }}"]}},
            "command": {"command": [sys.executable, "-c", script, "${PLACE}", "$${PLACE}"]},
        }
        llmreg.suite(targets[kind] | {"cache": True}, [{"id": "a", "input": "${OTHER}"}], checks=ANY)
        llmreg("run")
        assert outputs(llmreg) == {"t": "{{ input }} {# Oslo ${PLACE} ${OTHER}"}
        llmreg("run", env={"PLACE": "Rome"})  # which the cache must not answer
        assert outputs(llmreg) == {"t": "Rome ${PLACE} ${OTHER}"}
        assert "needs PLACE" in llmreg("run", env={"PLACE": ""}, code=2).err


def test_an_old_baseline_that_holds_keys_shows_none_and_loses_them(llmreg):
    llmreg.env["GITHUB_PAT"] = key("Pat")
    with Server(lambda request: Raw(body={"output": "new"})) as web:
        target = {"http": f"{web.url}/hook/{key('Path')}", "body": {"api_key": key("Body"), "v": 1}}
        llmreg.suite(target, [*CASE, {"id": "b", "input": "ho"}], checks=ANY)
        llmreg("baseline", "--repeats", 1)
        llmreg("run")
        old = {"format": 1, "kind": "baseline", "setups": llmreg.report["run"]["setups"], "cases": llmreg.baseline}
        facts = old["setups"]["s"]["t"]["facts"]
        facts["URL"] = f"{web.url}/hook/{key('Path')}"
        facts["request body"] = f'{{"api_key":"{key("Rotated")}","v":0}}'
        for entry in old["cases"]:
            entry["expects"] = llmreg.results[entry["case"]]["expects"]
            entry["answers"][0]["output"] = f"old {key('Rotated')} {key('Pat')}"
        llmreg.write("baseline.json", json.dumps(old))
        printed = [*everything(llmreg), llmreg("diff"), llmreg("diff", "--format", "json")]
        assert "request body" in printed[0].out
        assert "URL" not in printed[0].out
        printed.append(llmreg("baseline", "--case", "a", "--repeats", 1))
    assert leaks(llmreg, *printed) == set()
    assert f"old {REDACTED} {REDACTED}" in llmreg.read("baseline.json")
