"""Inputs that are more than text: lists of chat messages, images and PDFs."""

import base64
import csv
import io
import json

import pytest
from PIL import Image
from servers import verdict

CHAT = [
    {"role": "system", "content": "One word."},
    {"role": "user", "content": "Capital of Peru?"},
    {"role": "assistant", "content": "Lima, as an AI"},
    {"role": "user", "content": "And Norway?"},
]


def picture(colour="red", kind="PNG", size=(8, 8)):
    Image.new("RGB", size, colour).save(buffer := io.BytesIO(), kind)
    return buffer.getvalue()


def encoded(content):
    return base64.b64encode(content).decode()


def test_a_list_of_chat_messages_is_sent_as_those_messages(llmreg, server):
    server.respond = lambda request: "Oslo"
    csv.writer(table := io.StringIO()).writerows([["id", "input"], ["cell", json.dumps(CHAT[1:])]])
    llmreg.write("cases.csv", table.getvalue().encode())
    cases = [{"id": "chat", "input": CHAT}, "cases.csv", {"id": "list", "input": [{"sku": 1}]}]
    cases.append({"id": "more", "input": CHAT[3:], "turns": ["Sure?"]})
    llmreg.suite(server.model(), cases, checks=[{"equals": "Oslo"}, {"not_contains": "as an AI"}])
    llmreg("run")
    sent = [request.body["messages"] for request in server.take()]
    assert CHAT in sent
    assert CHAT[1:] in sent
    assert [{"role": "user", "content": '[{"sku":1}]'}] in sent
    assert [CHAT[3], {"role": "assistant", "content": "Oslo"}, {"role": "user", "content": "Sure?"}] in sent


def test_an_application_gets_a_chat_as_messages_and_is_graded_on_its_own_reply(llmreg):
    code = (
        "def answer(case): return {'messages': case['messages'] + [{'role': 'assistant', 'content': case['prompt']}]}"
    )
    llmreg.write("app.py", code)
    checks = [{"equals": "And Norway?"}, {"not_contains": "as an AI"}]
    llmreg.suite({"python": "app.py:answer"}, [{"id": "a", "input": CHAT}], checks=checks)
    llmreg("run")


@pytest.mark.parametrize(
    ("chat", "cause"),
    [
        (CHAT[:3], "must have the role 'user'"),
        ([{"role": "user", "content": [{"type": "hologram"}]}], "hologram"),
        (
            [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "https://x.example/a.png"}}]}],
            "'files'",
        ),
    ],
)
def test_a_chat_that_cannot_be_sent_is_refused(llmreg, server, chat, cause):
    llmreg.suite(server.model(), [{"input": chat}])
    assert cause in llmreg("run", code=2).err


def test_a_chat_in_a_cell_that_is_not_json_is_not_sent_as_text(llmreg, server):
    csv.writer(table := io.StringIO()).writerows([["input"], [json.dumps(CHAT)[:-2]]])
    llmreg.write("cases.csv", table.getvalue().encode())
    llmreg.suite(server.model(), "cases.csv")
    assert "cases.csv:2: 'input' looks like a list of chat messages" in llmreg("run", code=2).err


def test_a_finished_chat_is_data_for_a_template_or_an_application(llmreg, server):
    llmreg.write("app.py", "def answer(case): return case['input'][-1]['content']")
    targets = {"model": server.model(), "app": {"python": "app.py:answer"}}
    cases, checks = [{"id": "a", "input": CHAT[:3]}], [{"contains": "Lima, as an AI"}]
    llmreg.suite(targets, cases, checks=checks, prompt="Summarise {{ input }}")
    llmreg("run")
    llmreg.suite(targets["app"], cases, checks=checks)
    llmreg("run")


def test_an_earlier_reply_is_no_answer_to_the_question(llmreg):
    llmreg.write("app.py", "def answer(case): return {'messages': case['messages']}")
    llmreg.suite({"python": "app.py:answer"}, [{"id": "a", "input": CHAT}], checks=["no_pii"])
    assert "hold no reply to it" in llmreg("run", code=3).out


def test_files_go_to_each_model_in_its_own_format_and_to_judges(llmreg, server):
    image, pdf = picture(kind="JPEG"), picture(kind="PDF")
    llmreg.write("in/receipt.png", image)  # a JPEG, whatever its name says
    llmreg.write("in/invoice.pdf", pdf)
    llmreg.write("cases.csv", 'id,input,files\na,Total?,"in/receipt.png, in/invoice.pdf"\n')
    server.respond = lambda request: verdict(True) if request.model == "judge" else "ok"
    targets = {"chat": server.model(), "claude": server.model("anthropic/claude-haiku-4-5")}
    llmreg.suite(targets, "cases.csv", top={"judges": [server.model("openai/judge")]}, checks=[{"judge": "Right."}])
    llmreg("baseline", "--repeats", "1")
    sent = {request.model: request.body["messages"][-1]["content"] for request in server.take()}
    for model in ("local", "judge"):
        assert sent[model][0]["image_url"]["url"] == f"data:image/jpeg;base64,{encoded(image)}"
        assert sent[model][1]["file"]["file_data"] == f"data:application/pdf;base64,{encoded(pdf)}"
    assert [(part["type"], part.get("source", {}).get("data")) for part in sent["claude-haiku-4-5"]] == [
        ("image", encoded(image)),
        ("document", encoded(pdf)),
        ("text", None),
    ]

    llmreg("run", "--html")
    assert not server.take()
    assert set(llmreg.results["a"]["files"]) == {"in/receipt.png", "in/invoice.pdf"}
    for name in ("reports/current.json", "baseline.json"):
        assert encoded(image)[:60] not in llmreg.read(name)

    llmreg.write("in/receipt.png", picture("blue"))
    assert "stale" in llmreg("check-thresholds", code=3).out
    assert "file in/receipt.png  changed (attached to a)" in llmreg("run").out
    assert {request.model for request in server.take()} == set(sent)


def test_an_application_gets_files_as_paths_and_its_cache_follows_their_content(llmreg):
    llmreg.write("a, b.png", picture())
    llmreg.write("app.py", "def answer(case): return open(case['files'][0], 'rb').read().hex()")
    llmreg.suite({"python": "app.py:answer", "cache": True}, [{"id": "a", "files": "a, b.png"}], checks=["json"])
    for content in (picture(), picture("blue")):
        llmreg.write("a, b.png", content)
        llmreg("run", code=1)
        assert llmreg.results["a"]["samples"][0]["output"] == content.hex()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "there is no file"),
        (b"plain text", "not a PNG, JPEG, GIF or WebP image, nor a PDF"),
        (b"", "not a PNG"),
        (b"%PDF-1.7 and nothing more", "cannot be read as a PDF"),
        (picture() + bytes(21 * 2**20), "over the limit of 20 MB"),
    ],
    ids=["missing", "text", "empty", "damaged", "oversized"],
)
def test_a_file_that_cannot_be_sent_is_refused_before_any_call(llmreg, server, content, cause):
    if content is not None:
        llmreg.write("scan.png", content)
    llmreg.suite(server.model(), [{"input": "first"}, {"input": "q", "files": ["scan.png"]}])
    error = llmreg("run", code=2).err
    assert cause in error
    assert "test_suite.yaml:" in error
    assert "scan.png" in error
    assert not server.requests


def test_an_images_cost_does_not_follow_its_bytes(llmreg, server):
    llmreg.write("large.png", picture() + bytes(4 * 2**20))
    llmreg.suite(server.model(price={"input": 10, "output": 0}), [{"input": "q", "files": ["large.png"]}])
    assert "about $0.016" in llmreg("run", "--dry-run").out
