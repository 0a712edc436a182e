"""The native route and litellm, in each of the four formats: what is sent, where, and what is made of the reply."""

import base64
import json
import shutil
import ssl
import subprocess
import threading
import time

import pytest
from servers import ModelServer, Raw, Request, Says, output_message, verdict

KEY = "sk-test-0123456789abcdefghij"
MODELS = {
    "chat": "openai/gpt-5.4-mini",
    "responses": "openai/responses/gpt-6-luna",
    "anthropic": "anthropic/claude-haiku-4-5",
    "gemini": "gemini/gemini-3.5-flash",
}
TOOLS = [{"name": "get_order", "parameters": {"type": "object", "properties": {"id": {"type": "string"}}}}]
SIGNATURE = base64.b64encode(b"signed by the provider").decode()
PNG = b"\x89PNG\r\n\x1a\n" + b"pixels" * 50


def on_both_routes(server, models=MODELS, **keys):
    """A header tells the server which target a request is from."""
    targets = {}
    for name, model in models.items():
        for transport in ("auto", "litellm"):
            params = keys.get("params", {}) | {"extra_headers": {"X-Target": f"{name}-{transport}"}}
            targets[f"{name}-{transport}"] = server.model(model, **keys | {"params": params}, transport=transport)
    return targets


def samples(llmreg):
    return {(result["target"], result["case"]): result["samples"][0] for result in llmreg.report["results"]}


def cases(*inputs):
    return [{"id": text, "input": text} for text in inputs]


def without_litellm(llmreg):
    """An environment in which importing litellm fails, though its table can be read."""
    llmreg.write("hooks/sitecustomize.py", "import sys\nsys.modules['litellm.types'] = None")
    return {"PYTHONPATH": str(llmreg.path / "hooks")}


def test_the_test_server_replies_as_the_sdks_expect():
    from anthropic.types import Message
    from google.genai.types import GenerateContentResponse
    from openai.types.chat import ChatCompletion
    from openai.types.responses import Response

    types = {
        "/c": ChatCompletion,
        "/responses": Response,
        "/messages": Message,
        ":generateContent": GenerateContentResponse,
    }
    replies = [
        Says("a", [("f", {"n": 1})], signature=SIGNATURE),
        *(Says("a", finish=why) for why in ("length", "content_filter")),
    ]
    with ModelServer() as server:
        for path, sdk_type in types.items():
            for says in replies:
                server.respond = lambda request, says=says: says
                body = server.reply_to(Request("POST", path, {}, {"model": "m"}, 0)).body
                assert "m" in sdk_type.model_validate_json(json.dumps(body)).model_dump().values()


def test_both_routes_give_the_same_results(llmreg, server):
    replies = {
        "plain": Says("héllo 世界", served="version-7"),
        "tags": Says("<think>hm</think>\n\nanswer"),
        "reasoned": Says("answer", thought="hm", signature=SIGNATURE),
        "cut": Says("half an", finish="length"),
        "filtered": Says("half an", finish="content_filter"),
        "picture": Says("a receipt"),
    }
    server.respond = lambda request: time.sleep(0.05) or replies[request.said]
    llmreg.write("receipt.png", PNG)
    listed = cases(*replies)
    listed[-1]["files"] = ["receipt.png"]
    targets = on_both_routes(server, system="Be kind.", api_key_env="MY_KEY", params={"max_tokens": 50})
    llmreg.suite(targets, listed, checks=[{"not_contains": "hm"}])
    llmreg("run", code=1, env={"MY_KEY": KEY + "\n", "OPENAI_ORG_ID": "org-1", "OPENAI_PROJECT_ID": "proj_1"})

    found = samples(llmreg)
    sent = {(request.headers["x-target"], request.said): request for request in server.take()}
    fields = ("output", "status", "reasoning", "truncated", "cost", "tokens_in", "tokens_out")
    for name in MODELS:
        for case in replies:
            native, other = (found[f"{name}-{transport}", case] for transport in ("auto", "litellm"))
            # litellm drops the text that Gemini wrote before its filter cut in.
            compared = fields[1:] if (name, case) == ("gemini", "filtered") else fields
            assert [*map(native.get, compared)] == [*map(other.get, compared)], (name, case)
            assert native["status"] == ("fail" if case in ("cut", "filtered") else "pass")
        for target in (f"{name}-auto", f"{name}-litellm"):
            request = sent[target, "picture"]
            assert (request.format, request.system, request.model) == (name, "Be kind.", MODELS[name].split("/")[-1])
            assert base64.b64encode(PNG).decode() in json.dumps(request.body)
            assert KEY not in request.path
            expected = {
                "anthropic": {"x-api-key": KEY, "anthropic-version": "2023-06-01"},
                "gemini": {"x-goog-api-key": KEY},
            }.get(name, {"authorization": f"Bearer {KEY}", "openai-organization": "org-1", "openai-project": "proj_1"})
            assert expected.items() <= request.headers.items(), target
            assert [found[target, case]["reasoning"] for case in ("tags", "reasoned")] == ["hm", "hm"]
            assert found[target, "plain"]["steps"][0]["served"] == "version-7", target
        assert sent[f"{name}-auto", "plain"].path == sent[f"{name}-litellm", "plain"].path
    assert all(sample["latency"] >= 0.05 for sample in found.values())  # a floor that the server set
    assert sent["chat-auto", "picture"].body == sent["chat-litellm", "picture"].body
    assert found["anthropic-auto", "plain"]["cost"] == pytest.approx(30 * 1e-6 + 90 * 5e-6)


def test_endings_that_a_translation_loses(llmreg, server):
    refusal = output_message("") | {"content": [{"type": "refusal", "refusal": "I cannot help."}]}
    replies = {
        "responses": {
            "a": Says(fields={"output": [refusal]}),
            "b": Says(fields={"output": [output_message("Checking. ", "commentary"), output_message("Done.")]}),
        },
        "anthropic": {"a": Says(""), "b": Says("half", finish="model_context_window_exceeded")},
        "deepseek": {"a": Says("half", finish="insufficient_system_resource"), "b": Says("half", finish="abort")},
    }

    def respond(request):
        name = request.headers.get("x-target", "ollama").partition("-")[0]
        if request.path.startswith("/api/"):
            return Raw(body={"model": "m", "response": "half", "done": True, "done_reason": "length"})
        return Says("half", finish="length") if name == "ollama" else replies[name][request.said]

    server.respond = respond
    models = {name: MODELS[name] for name in ("responses", "anthropic")}
    models |= {"deepseek": "deepseek/deepseek-flash", "ollama": "ollama/my-model"}
    llmreg.suite(on_both_routes(server, models, retries=0), cases("a", "b"), checks=[{"not_contains": "x"}])
    llmreg("run", code=None)
    found = samples(llmreg)
    for route in ("auto", "litellm"):
        assert [found[f"responses-{route}", case]["output"] for case in "ab"] == ["I cannot help.", "Done."]
        assert [found[f"anthropic-{route}", case]["status"] for case in "ab"] == ["pass", "fail"]
        assert [found[f"deepseek-{route}", case]["status"] for case in "ab"] == ["error", "error"]
        assert found[f"ollama-{route}", "a"]["status"] == "fail"
    assert not [request for request in server.requests if request.path == "/api/show"]  # litellm would block on it
    assert sum(usage["tokens_out"] for usage in llmreg.report["run"]["usage"] if "deepseek" in str(usage)) == 4 * 90


def test_tool_loops_echo_reasoning_state_and_replay_from_the_cache(llmreg, server):
    def respond(request):
        if "shipped" in json.dumps(request.body):
            return "It has shipped."
        return Says("Checking.", [("get_order", {"id": "7"})], signature=SIGNATURE)

    server.respond = respond
    models = MODELS | {"deepseek": "deepseek/deepseek-flash", "openrouter": "openrouter/google/gemini-3.5-flash"}
    listed = [{"id": "a", "input": "Where is it?", "mocks": {"get_order": {"result": "shipped"}}}]
    llmreg.suite(on_both_routes(server, models, tools=TOOLS), listed, checks=[{"equals": "It has shipped."}])
    llmreg("run")
    second = {request.headers["x-target"]: request for request in server.take() if len(request.turns) > 1}
    assert len(second) == 2 * len(models)
    for target, request in second.items():
        assert SIGNATURE in json.dumps(request.turns[1:]), target
        assert "Let me see." in json.dumps(request.turns[1:]), target
    turn = second["chat-auto"].turns[1]
    assert turn["tool_calls"][0]["extra_content"] == {"google": {"thought_signature": SIGNATURE}}
    assert [item.get("phase") for item in second["responses-auto"].turns if item.get("role") == "assistant"] == [
        "commentary"
    ]
    llmreg("run", "--offline")


def test_native_judges_get_a_schema_where_the_provider_takes_one(llmreg, server):
    server.respond = lambda request: verdict(True)
    judges = [server.model(name) for name in (*MODELS.values(), "deepseek/deepseek-flash")]
    llmreg.recorded({"a": "x"}, [{"judge": "Kind.", "jury": "unanimous"}], judges=judges)
    llmreg("run", env=without_litellm(llmreg))
    sent = {request.model: request.body for request in server.take()}
    schemas = [
        sent["gpt-5.4-mini"]["response_format"]["json_schema"]["schema"],
        sent["gpt-6-luna"]["text"]["format"]["schema"],
        sent["claude-haiku-4-5"]["output_config"]["format"]["schema"],
        sent["gemini-3.5-flash"]["generationConfig"]["responseJsonSchema"],
    ]
    assert [schema["required"] for schema in schemas] == [["reason", "verdict"]] * 4
    assert "response_format" not in sent["deepseek-flash"]


def test_each_name_goes_natively_to_where_litellm_sends_it(llmreg, server):
    low = {"params": {"reasoning_effort": "low"}}
    routes = [
        *((f"{provider}/m", "/v1", {}) for provider in ("groq", "deepseek", "xai", "hosted_vllm", "mistral")),
        ("mistral/m", "", {}),
        ("openrouter/vendor/m", "/api/v1/", {"params": {"extra_body": {"provider": {"sort": "price"}}}}),
        ("deepseek/m", "/chat/completions", {}),
        ("anthropic/m", "/gateway", {}),
        ("anthropic/m", "/v1/messages", {}),
        ("gemini/gemini-3.5-flash", "/v1beta", {}),
        ("claude-haiku-latest", "", {}),
        ("openai/gpt-mini-latest", "/v1", {}),
        ("gpt-5.5-pro", "/v1", {}),
        ("gpt-5.4-mini", "/v1", low),
        ("gpt-5.4-mini", "/v1", low | {"tools": TOOLS}),
        ("gpt-5.2", "/v1", low | {"tools": TOOLS}),
        ("gpt-6-luna", "/v1", low | {"tools": TOOLS}),
        ("gpt-6-luna", "/v1", {"tools": TOOLS}),
    ]
    seen = []
    for transport in ("auto", "litellm"):
        targets = {
            f"t{n}": {"model": model, "api_base": server.url + path, "system": f"t{n}", "transport": transport} | keys
            for n, (model, path, keys) in enumerate(routes)
        }
        llmreg.suite(targets, cases("a"), checks=[{"equals": "a"}])
        llmreg("run", env=without_litellm(llmreg) if transport == "auto" else {})
        seen.append({each.system: (each.path, each.model, each.body.get("provider")) for each in server.take()})
    assert seen[0] == seen[1]
    assert sum(path.endswith("/responses") for path, _, _ in seen[0].values()) == 3


def test_the_environment_names_endpoints_keys_and_a_proxy(llmreg, server):
    models = ("anthropic/claude-haiku-4-5", "gemini/gemini-3.5-flash", "ollama/a", "ollama_chat/b")
    llmreg.suite({f"t{n}": {"model": name} for n, name in enumerate(models)}, cases("a"), checks=[{"equals": "a"}])
    env = dict.fromkeys(("ANTHROPIC_BASE_URL", "GEMINI_API_BASE", "OLLAMA_API_BASE"), server.url)
    env |= {"ANTHROPIC_AUTH_TOKEN": KEY, "GOOGLE_API_KEY": KEY, "HTTP_PROXY": server.url.removeprefix("http://")}
    llmreg("run", env=env | without_litellm(llmreg))
    sent = {request.model: request for request in server.requests}
    assert len(server.requests) == 4
    assert sent["a"].path == sent["b"].path == f"{server.url}/v1/chat/completions"  # a proxy is sent the whole URL
    assert sent["claude-haiku-4-5"].headers["authorization"] == f"Bearer {KEY}"
    assert "x-api-key" not in sent["claude-haiku-4-5"].headers
    assert sent["gemini-3.5-flash"].headers["x-goog-api-key"] == KEY


def test_an_unknown_parameter_goes_through_litellm_which_loads_between_calls(llmreg, server):
    imported_during_the_call = []
    mark = llmreg.path / "imported"
    hook = """
        import pathlib, sys
        sys.addaudithook(lambda event, args: event == "import" and args[0] == "litellm" and pathlib.Path("imported").touch())
    """
    llmreg.write("hooks/sitecustomize.py", hook)
    second_call = threading.Event()

    def respond(request):
        if request.format == "anthropic":
            return verdict(True)
        if request.said == "quick":
            second_call.wait(20)
        else:
            second_call.set()
            time.sleep(0.5)  # while the other case wants its judge
            imported_during_the_call.append(mark.exists())
        return "ok"

    server.respond = respond
    judge = server.model(MODELS["anthropic"], params={"user": "someone"})
    llmreg.suite(server.model(concurrency=2), cases("quick", "slow"), checks=[{"judge": "Kind."}], judges=[judge])
    llmreg("run", env={"PYTHONPATH": str(llmreg.path / "hooks")})
    assert mark.exists()
    assert imported_during_the_call == [False]
    assert server.requests[-1].body["metadata"] == {"user_id": "someone"}


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_an_untrusted_certificate_stops_the_run_and_says_so(llmreg):
    key, certificate = llmreg.path / "key.pem", llmreg.path / "certificate.pem"
    request = [
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=test",
        "-addext",
        "subjectAltName=IP:127.0.0.1",
    ]
    subprocess.run(["openssl", *request, "-keyout", key, "-out", certificate], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with ModelServer(tls) as server:
        for transport in ("litellm", "auto"):
            llmreg.suite(server.model(transport=transport), cases("a"), checks=[{"equals": "a"}])
            assert "certificate is not trusted" in llmreg("run", code=2).err
        llmreg("run", env={"SSL_CERT_FILE": str(certificate)})


def test_vertex_names_its_missing_packages(llmreg, server):
    llmreg.write(
        "hooks/sitecustomize.py", "import sys\nsys.modules['google.auth'] = sys.modules['google.oauth2'] = None"
    )
    llmreg.suite(server.model("vertex_ai/gemini-3.5-flash"), cases("a"))
    loopback = server.url.removeprefix("http://")
    env = {"PYTHONPATH": str(llmreg.path / "hooks"), "GCE_METADATA_HOST": loopback, "GCE_METADATA_IP": loopback}
    assert "litellm[google]" in llmreg("run", code=2, env=env).err
