"""A diff of an application whose three model calls are captured."""

APPLICATION = """
    import requests


    def ask(system, text):
        messages = [{{"role": "system", "content": system}}, {{"role": "user", "content": text}}]
        reply = requests.post("{url}/v1/chat/completions", json={{"model": "gpt-4o-mini", "messages": messages}})
        return reply.json()["choices"][0]["message"]["content"]


    def answer(case):
        question = case["input"]
        desk = ask("Route the question to orders or faq.", question)
        if desk == "orders":
            draft = ask(f"Answer from this record: {{question.upper()}}. Be brief.", question)
        else:
            draft = ask("Quote from the list of common questions.", question)
        return ask("Polish this draft.", draft)
"""


def respond(request):
    if request.system.startswith("Route"):
        return "orders" if "orders" in request.system else "faq"
    if request.system.startswith("Polish"):
        return request.said
    return f"It has shipped: {request.said}" if request.system.startswith("Answer") else "See our help pages"


def test_the_diff_of_an_application_with_three_steps(llmreg, server):
    server.respond = respond
    original = APPLICATION.format(url=server.url)
    llmreg.write("app.py", original)
    cases = [{"id": name, "input": name} for name in ("lamp", "kettle", "sofa")]
    llmreg.suite({"python": "app.py:answer", "deterministic": True}, cases, checks=[{"contains": "shipped"}])
    llmreg("baseline")
    assert llmreg.read("baseline.json").count("Route the question") == 1
    assert [len(case["answers"][0]["steps"]) for case in llmreg.baseline] == [3] * 3

    def run_with(old, new, code):
        llmreg.write("app.py", original.replace(old, new))
        llmreg("run", code=code)
        diff = llmreg.report["diff"]
        inner = [(c["what"], c["before"], c["after"]) for c in diff["changes"] if not c["what"].startswith("file ")]
        return [entry["step"]["text"] for entry in diff["newly_failing"]], inner

    assert run_with("orders or faq", "faq", code=1) == (
        ['step 1: the system prompt changed; the reply went from "orders" to "faq"'] * 3,
        [("system prompt of step 1", "Route the question to orders or faq.", "Route the question to faq.")],
    )
    template = "Answer from this record: [...]. Be {}."
    assert run_with("brief", "kind", code=0) == (
        [],
        [("system prompt of step 2", template.format("brief"), template.format("kind"))],
    )
    assert run_with('draft.", draft)', 'draft.", draft)[:5]', code=1) == (
        ["the model calls were the same; the application's own code gave another answer"] * 3,
        [],
    )
    assert "system prompt: Polish this draft.\n      input: It has shipped: lamp" in llmreg("show", "lamp").out
