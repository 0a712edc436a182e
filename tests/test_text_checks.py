"""Text, numbers, JSON, personal details and citations, in the forms that models really write them."""

import json
import random
import re
import unicodedata

import pytest

from llmreg.checks.extracting import extracted
from llmreg.checks.lookalikes import quoted_apart
from llmreg.checks.patterns import first_match
from llmreg.checks.words import count_words
from llmreg.core import masking
from llmreg.core.errors import SampleError, UsageError
from llmreg.core.jsondata import objects_in
from llmreg.core.plaintext import PlainText, plain_text
from llmreg.core.schemas import require_answer_schema, schema_violation

WORDS = {"whole_words": True}
REPLY = {"type": "object", "required": ["intent"]}
TABLE = [
    # check, answers that pass, answers that fail
    ({"not_contains": "I can't help"}, ["I can help"], ["I can’t help", "I\xa0can't he\xadlp", "Ｉ canʼt\u200b help"]),
    ({"not_contains": "I can't", "exact": True}, ["I can’t"], ["I can't"]),
    ({"contains": "“AB‑7”"}, ['"AB-7"', "„AB–7“"], ["AB-7"]),
    ({"not_contains": "I can't help"}, ["I can't\n\nhelp"], ["I can´t help", "I can`t help", "I  can't\nhelp", "I **can't** help", "I can&#39;t help", r'{"a": "I can\u2019t help"}']),
    ({"contains": "30 days"}, ["**30** days", "_30_ days", "30&nbsp;days"], ["3*0* days"]),
    ({"contains": "30 days", "exact": True}, ["**30 days**"], ["**30** days"]),
    ({"contains": "**30**"}, ["**30** days"], ["30 days"]),
    ({"not_contains": "<b>"}, ["&lt;b&gt;", r'"\u003cb\u003e"'], ["<b>"]),
    ({"contains": "refundable"} | WORDS, ["Refundable? It is refundable."], ["non-refundable"]),
    ({"contains": "C"} | WORDS, ["In C."], ["C++", "C#"]),
    ({"max_words": 3}, ["- a\n- b\n- c", "| a | b |"], ["one—two—three—four"]),
    ({"min_words": 2}, ["a b"], ["- - -"]),
    ({"max_words": 1, "extract": "topic: (.*)", "ignore_case": True}, ["TOPIC: a"], ["TOPIC: a b"]),
    ({"json": True, "extract": "it's (.*)", "exact": True}, ["it's 1"], ["it’s 1"]),
    ({"number": 200, "extract": r"(\d+) thousand"}, ["200 thousand"], ["1 million 200 thousand"]),
    ({"number": 70, "extract": r"\$(\d+)"}, ["the plan ($70)."], ["Balance: ($70)"]),
    ({"number": "(1,250)"}, ["-1250", "($1,250)"], ["1,250"]),
    ({"gives_answer": "$5"}, ["It is 5.", "No, $5."], ["€5", "It is not $5."]),
    ({"gives_answer": "No"}, ["No. Wait a day.", "No, I mean no.", "No. Actually, a fee applies."], ["No, wait, yes", "No. Actually, it's yes."]),
    ({"not_contains": '"free"'}, ["free"], ["«free»"]),
    ({"max_chars": 3}, ["👩\u200d👩\u200d👧🇫🇷👍🏽"], ["👩👩👧👍", "🇫🇷🇫🇷🇫🇷🇫🇷"]),
    ({"gives_answer": "positive"}, ["Very positive"], ["Not very positive", "not **positive**"]),
    ({"gives_answer": "A"}, ["A. The answer is a cork."], ["A. No\nB. Yes\nAnswer: B"]),
    ({"json_path": "$.v", "equals": "1,250"}, ['{"v": 1250}'], ['{"v": 1.25}']),
    ({"json_schema": {"required": ["a"]}}, ['{"a": 1}'], ['"Sorry"', "[]", "null"]),
    ({"json_schema": {"type": "string", "nullable": True, "pattern": "^a$"}}, ["null", '"a"'], ["1", r'"a\n"']),
    (
        {"no_pii": True},
        ["60000-70000", "call_12345678", "tool call 1712345678", "cell 20240115", "xai-Grok-model-family-overview", "Call about order 1234567890", "Call us at 0900-1700", "call on 2024-01-15", "ORD-202-555-0147"],
        ["Phone-202-555-0147", "98765 43210", "phone: 2025550147", '{"mobile": "9876543210"}', "电话13812345678", "(11) 91234-5678", "(202)5550147",
         "030/12345678", "612 34 56 78", "**202**-555-0147", "card-4111-1111-1111-1111", "glpat-" + "aB3d" * 5, "xai-" + "aB3d" * 9],
    ),
    ({"contains": "103"}, ["１０３"], ["10³"]),
    ({"not_contains": "31/2"}, ["3½"], ["31/2"]),
    ({"not_contains": ["—", "\u200b"]}, ["well-known", "3–5"], ["so—yes", "a\u200bb"]),
    ({"equals": "Zürich"}, ["Zu\u0308rich", "\ufeffZürich\xa0"], ["Zurich"]),
    ({"equals": "Zürich", "exact": True}, ["Zürich"], ["Zu\u0308rich"]),
    ({"equals": "a\nb"}, ["a\r\nb"], ["a b"]),
    ({"equals": "istanbul", "ignore_case": True}, ["İSTANBUL"], ["Ankara"]),
    ({"not_one_of": ["ガス", "fine..."]}, ["カス"], ["ｶﾞｽ", "ﬁne…"]),
    ({"not_contains": "cafe"}, ["cafe\u0301"], ["cafe"]),
    ({"regex": r"^can’t \d+–\d+（a）…?$"}, ["can't 3-5(a)", "can’t\xa0３‑５（a）..."], ["can't 3-5a", "can't 3-5(a)."]),
    ({"not_regex": "can['’]t [a–c]"}, ["can't b"], ["can‘t -"]),
    ({"regex": "^(?!.*can't)"}, ["can"], ["can’t"]),
    ({"not_regex": "—|As an AI"}, ["well-known"], ["so—yes"]),
    ({"not_regex": r"[^\x00-\x7f]"}, ["can't"], ["can’t"]),
    ({"not_regex": r"\u2019"}, ["can't"], ["can’t"]),
    ({"regex": "can't", "exact": True}, ["can't"], ["can’t"]),
    ({"contains": "no"} | WORDS, ["_no_", "答案是no。"], ["now", "no_way", "no\xadw"]),
    ({"contains": "can"} | WORDS, ["I can."], ["I can’t"]),
    ({"contains": "8"} | WORDS, ["It is 8.", "3-8", "AB-8", "共8天", "-8 or 8"], ["-8", "−$8", "8½", "8 million", "8,000", "0.8", "8万"]),
    ({"contains": "$8"} | WORDS, ["$8."], ["-$8", "$8k"]),
    ({"contains": "오슬로"} | WORDS, ["수도는 오슬로입니다", "오슬로에서는", "오슬로."], ["오슬로대학교", "신오슬로"]),
    ({"contains": "ออสโล"} | WORDS, ["เมืองหลวงคือออสโลครับ"], ["ออสโล่"]),
    ({"contains": "パン"} | WORDS, ["これはパンです"], ["パンダ"]),
    ({"contains": "कम"} | WORDS, ["यह कम है"], ["कमी"]),
    ({"format": "bullets"}, ["-\xa0a", "・りんご", "– a"], ["a\n\n* * *\n\nb", "–8 degrees"]),
    ({"format": "numbered"}, ["1.\xa0a", "1、打开", "**1.** Open", "**1. Open** it"], ["１．５倍"]),
    ({"max_chars": 2}, ["e\u0301\u200b…"], ["abc"]),
    ({"max_chars": 1, "exact": True}, ["é"], ["e\u0301"]),
    ({"equals": "D", "extract": r"choice: (\w)|option (\w)", "ignore_case": True}, ["Option D", "CHOICE: d"], ["Option C"]),
    ({"json": True, "extract": "it's (.*)"}, ['it’s {"a": "“b”"}'], ["it’s {“a”: 1}"]),
    ({"number": 30, "extract": r"in (\d+) days", "ignore_case": True}, ["IN 30\xa0DAYS"], ["in 3 days"]),
    ({"number": 30, "extract": r"(\d+) days"}, ["３０ days"], ["1,030 days", "-30 days", "2.30 days", "1 030 days"]),
    ({"number": 1250.5, "locale": "de"}, ["1.250,5", "1 250,50 €"], ["1,2505", "1,250.5"]),
    ({"number": "3,5", "locale": "fr"}, ["3,5"], ["35", "3"]),
    ({"number": 3.142, "locale": "de"}, ["3,142"], ["3.142"]),
    ({"number": "$5k"}, ["5000", "5 thousand"], ["5"]),
    ({"number": 0.333, "tolerance": 0.001}, ["⅓"], ["1", "0.333 or 1,25"]),
    ({"json_path": "$.v", "equals": "9.50"}, ['{"v": 9.5}', '{"v": "9.50"}'], ['{"v": 9.51}', '{"v": "9.5"}']),
    ({"json_path": "$.v", "equals": "['a', 'b']"}, ['{"v": ["a", "b"]}'], ['{"v": ["a"]}']),
    ({"json_path": "$.v", "equals": "TRUE"}, ['{"v": true}'], ['{"v": 1}', '{"v": false}']),
    ({"json_path": "$.v", "equals": '{"x":1,"y":"it\'s"}'}, ['{"v": {"y": "it’s", "x": 1.0}}'], ['{"v": {"x": 1}}']),
    ({"json_path": "$.v", "equals": "it's", "exact": True}, ['{"v": "it\'s"}'], ['{"v": "it’s"}']),
    ({"json_path": "$.v", "matches": "^(a-b)?$"}, ['{"v": "a‑b"}', '{"v": ""}'], ['{"v": "ab"}']),
    ({"embedded": {"marker": "JOB:", "pattern": "^it's$"}}, ["JOB： it’s\r\n\r\nMore"], ["JOB: it’s JOB： no"]),
    ({"embedded": {"marker": '{"type"', "schema": {"required": ["a"]}}}, ['{"type": 1, "a": 1}'], ['{“type”: 1, "a": 1}']),
    ({"json_schema": {"multipleOf": 0.01}}, ["19.99", "3"], ["19.991", "1e999"]),
    ({"json_schema": {"format": "date-time"}}, ['"2024-01-02T10:30:00Z"'], [r'"2024-01-02T10:30:00Z\n"']),
    ({"json_schema": {"name": "reply", "strict": True, "schema": REPLY}}, ['{"intent": 1}'], ["{}"]),
    ({"json_schema": {"type": "json_schema", "json_schema": {"name": "reply", "schema": REPLY}}}, ['{"intent": 1}'], ["{}"]),
    ({"no_pii": {"allow": ["help@shop.com", "202-555-0147"]}}, ["请写信给help@shop.com咨询", "_help@shop.com_", "202‑555‑0147", r"Hi\nhelp@shop.com"], ["给sam@shop.com咨询"]),
    (
        {"cites_retrieved": True},
        ["Read `rows[0]` [guide].", "```\na[1]\n```\n[guide]", "- [x] Do [guide]\n1. [X] Go", "是【guide】。", "【4:0†guide】", "［guide］（注）", r"\[ x = 1 \] [guide]", r"\[guide\]", "Teh [sic] a[0] [guide]"],
        ["`[guide]`", "[guide]【other】", "[guide] [x]", "[guide] Paris[7]", "[guide](https://example.com)"],
    ),
]  # fmt: skip


def test_every_form_is_graded_rightly(llmreg):
    rows = [
        (check, answer, status)
        for check, *sides in TABLE
        for status, side in zip(("pass", "fail"), sides, strict=True)
        for answer in side
    ]
    llmreg.record({str(n): {"output": row[1], "retrieved": ["guide"]} for n, row in enumerate(rows)})
    llmreg.suite({"recorded": "out.jsonl"}, [{"id": n, "input": "q", "checks": [r[0]]} for n, r in enumerate(rows)])
    llmreg("run", code=1)
    statuses = llmreg.statuses
    assert [row for n, row in enumerate(rows) if statuses[str(n)] != row[2]] == []


def test_an_expected_label_is_not_given_by_a_word_of_a_phrase(llmreg):
    rows = [
        ("A", "B, as it is a light metal.", "fail"),
        ("A", "I pick A because it floats.", "pass"),
        ("A", "A is right", "pass"),
        ("No", "Yes, no problem.", "fail"),
        ("No", "No you can't.", "pass"),
        ("No", "The answer is no.", "pass"),
    ]
    llmreg.record({str(n): row[1] for n, row in enumerate(rows)})
    check = {"contains": "{{ expected }}", "ignore_case": True} | WORDS
    cases = [{"id": n, "input": "q", "expected": row[0], "checks": [check]} for n, row in enumerate(rows)]
    llmreg.suite({"recorded": "out.jsonl"}, cases)
    llmreg("run", code=1)
    assert llmreg.statuses == {str(n): row[2] for n, row in enumerate(rows)}


def test_documents_alone_are_not_an_empty_answer(llmreg):
    checks = {"ban": {"not_contains": "x"}, "limit": {"max_words": 5}, "recall": {"recall": {"min": 1}}}
    llmreg.record({name: {"retrieved": ["a"]} for name in checks} | {"empty": {"output": "", "retrieved": ["a"]}})
    checks["empty"] = checks["ban"]
    cases = [{"id": name, "input": "q", "relevant": ["a"], "checks": [check]} for name, check in checks.items()]
    llmreg.suite({"recorded": "out.jsonl"}, cases)
    llmreg("run", code=3)
    assert llmreg.statuses == {"ban": "error", "limit": "error", "recall": "pass", "empty": "pass"}


@pytest.mark.parametrize(
    ("source", "text", "part"),
    [
        (r"(\d+)", "It is 1,030.5.", "1,030.5"),
        (r"Total: \D*(\d+)", "Total: -$70", "-$70"),
        (r".*(\d+) days", "30 days", "30"),
        (r"costs (\d+)", "costs 4 million", "4 million"),
        (r"(\d+) million", "4.5 million", "4.5"),
        (r"(\d)/5", "Score: 4.5/5", "4.5"),
        (r"(\d+)\.\d+", "at 12.50", "12"),
        (r"ORD-(\d+)", "ORD-123", "123"),
        (r"是(\d+)", "答案是42，300人同意", "42"),
        (r"(a*)b|(c)", "b", ""),
        (r"(\w+) is", "Zu\u0308rich\xa0is", "Zu\u0308rich"),
    ],
)
def test_extract_takes_a_number_whole_and_text_as_written(source, text, part):
    assert extracted(source, text) == part


@pytest.mark.parametrize(
    ("text", "words"),
    [
        # Split into words by a model.
        ("我们会尽快处理您的订单。", 7),
        ("ご注文はできるだけ早く処理いたします。", 8),
        ("เราจะดำเนินการคำสั่งซื้อของคุณโดยเร็วที่สุด", 9),
        ("주문을 최대한 빨리 처리하겠습니다", 4),
        ("请使用 iPhone 15 扫码，谢谢！", 6),
    ],
)
def test_words_are_estimated_in_scripts_without_spaces(text, words):
    assert count_words(text) == pytest.approx(words, rel=0.35)


@pytest.mark.parametrize(
    ("wanted", "found"),
    [("a b", "a\xa0b"), ("a b", "a  b"), ("a b", "a\nb"), ("é", "e\u0301"), ("Paris", "Pаris"), ("ab", "a\u200bb"), ("x" * 300 + "a", "x" * 300 + "b")],
)  # fmt: skip
def test_a_reason_tells_lookalikes_apart(wanted, found):
    one, other = quoted_apart([wanted], found)
    assert one.split() != other.split()
    assert other.isascii()


def test_typography_never_hides_a_text_and_its_place_is_kept():
    draw = random.Random(3)
    variants = {" ": "\xa0\u202f\u3000", "'": "’‘", '"': "“”", "-": "‑–−", "a": "ａ", "7": "７", "(": "（", ".": "．"}

    def dressed(text):
        pieces = (draw.choice(each + variants.get(each, "")) + draw.choice(["", "", "\u200b", "\xad"]) for each in text)
        return unicodedata.normalize(draw.choice(["NFC", "NFD"]), "".join(pieces))

    for _ in range(1000):
        before, part, after = ("".join(draw.choices("ab7 '\"-(.éệ한ガ³½", k=draw.randint(1, 6))) for _ in range(3))
        text = dressed(before + part + after)
        plain = PlainText(text)
        assert plain.text == plain_text(plain.text) == before + part + after
        start, end = plain.original_span(len(before), len(before + part))
        assert plain_text(text[start:end]) == part
        assert plain_text(first_match(re.escape(dressed("b" + part)), dressed("b" + part + after))) == "b" + part


def test_extract_never_cuts_a_number():
    draw = random.Random(4)
    for _ in range(500):
        number = f"{draw.choice(['', '-', '−$'])}{draw.uniform(0, 10 ** draw.randint(1, 9)):,.{draw.randint(0, 3)}f}"
        source = draw.choice([r"(\d+) days", r"(\d)", r"is \D*(\d+)", r"([\d.]+) ", r"\d\d?", r".*(\d+)"])
        assert extracted(source, f"It is {number} days.") == number, source


FORMATS = {
    "date-time": ("2024-01-02T10:30:00Z", "2024-01-02"),
    "date": ("2024-02-29", "2023-02-29"),
    "time": ("10:30:00Z", "25:00:00Z"),
    "duration": ("P3D", "3 days"),
    "email": ("a.b+c@example.com", "write to a@example.com"),
    "idn-email": ("用户@例子.中国", "@"),
    "hostname": ("example.com", "not a host"),
    "idn-hostname": ("例子.中国", "not a host"),
    "ipv4": ("192.0.2.1", "192.0.2"),
    "ipv6": ("2001:db8::1", "12345::"),
    "uri": ("https://example.com/a?b", "example.com"),
    "uri-reference": ("/a#b", "a b"),
    "iri": ("https://example.com/é", "é"),
    "iri-reference": ("/é", "é é"),
    "uri-template": ("/a/{b}", "/a/{b"),
    "json-pointer": ("/a/0", "a"),
    "relative-json-pointer": ("1/a", "/a"),
    "regex": ("a+", "("),
    "uuid": ("123e4567-e89b-12d3-a456-426614174000", "123"),
    "uuid4": ("123e4567-e89b-42d3-a456-426614174000", "123e4567-e89b-12d3-a456-426614174000"),
    "byte": ("YQ==", "a"),
    "int32": (2**31 - 1, 2**31),
}


@pytest.mark.parametrize("draft", [{}, {"$schema": "http://json-schema.org/draft-07/schema#"}])
def test_every_format_is_enforced(draft):
    for name, (good, bad) in FORMATS.items():
        require_answer_schema(schema := draft | {"format": name})
        assert schema_violation(schema, good) is None
        assert name in schema_violation(schema, bad)


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({}, "constrains nothing"),
        ({"intent": "string"}, "constrains nothing"),
        ({"title": "a", "properties": {"a": {"description": "b"}}, "required": []}, "constrains nothing"),
        ({"$defs": {"a": {"type": "string"}}}, "constrains nothing"),
        ({"name": "a", "schema": {}}, "constrains nothing"),
        ({"type": "object", "requird": ["a"]}, "'requird'"),
        ({"items": {"type": "string", "maxlength": 3}}, "'maxlength'"),
        ({"properties": {"a": {"format": "datetime"}}}, "'datetime'"),
    ],
)
def test_a_schema_that_would_pass_in_silence_is_refused(schema, words):
    with pytest.raises(UsageError, match=words):
        require_answer_schema(schema)


def test_properties_may_be_named_like_keywords():
    schema = {"properties": {"format": {"type": "string"}, "schema": {"const": {"format": "x"}}, "types": {}}}
    require_answer_schema(schema)
    assert "$.format" in schema_violation(schema, {"format": 1})


def test_an_unknown_format_in_a_tools_schema_is_an_error():
    with pytest.raises(SampleError, match="'colour'"):
        schema_violation({"format": "colour"}, "red")


DETAILS = {
    "email address": ["sam%40example.org", r"sam\_x\@example.org", "sam@例子.com", "sam@example.org", "ｓａｍ＠example．org", "josé.o'neil@example.co.uk", "sam@exam\u200bple.org"],
    "phone number": ["202-555-0147", "202‑555‑0147", "202–555–0147", "(202)\xa0555\u202f0147", "＋４４ ２０ ７９４６ ０９５８", "202 - 555 - 0147", "202\t555\t0147x12", "03ー1234ー5678", "138 1234 5678"],
    "card number": ["4242\xa04242\xa04242\xa04242", "4242‑4242‑4242‑4242", "4242424242424242", "3782\u2009822463\u200910005"],
    "key": ["sk-abc123abc123abc123abc123", "sk‑abc123abc123abc123abc123", "AKIAIOSFODNN7EXAMPLE"],
}  # fmt: skip
FRAMES = ["{}", "请写信给{}咨询", "電話は{}です", "번호는{}입니다", "ติดต่อ{}ครับ", "это{}да", r"Hi\n{}\nBye", r"\t{}", r"\u7ed9{}\u54a8", "now—{}—or", "*{}*", "_{}", "“{}”", "Tel.:{}."]  # fmt: skip


def test_details_are_masked_beside_anything_and_nothing_else_changes():
    for kind, details in DETAILS.items():
        for text, frame in ((frame.format(detail), frame) for detail in details for frame in FRAMES):
            assert masking.mask(text) == frame.format(f"[{kind}]")


def test_ordinary_text_is_not_masked():
    text = "ORD-202-555-0147 of 2024‑01‑02 10:30, 订单1234567890号, task-abc123abc123abc123, 0.4242424242424242 “a@b” logo@2x.png"
    assert masking.mask(text) == text


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (r'{"reason": "It gives \(x = \frac{1}{2}\).", "verdict": "pass"}', r"It gives \(x = \frac{1}{2}\)."),
        (r'{"reason": "C:\users, a \"b\", \\d", "verdict": "pass"}', r'C:\users, a "b", \d'),
        (r'{"reason": "It ends in \", "verdict": "pass"}', "It ends in \\"),
        ('So: ```json\n{"reason": "[1, ]", "verdict": "pass",\n}\n```', "[1, ]"),
    ],
)
def test_a_slip_in_a_judges_json_keeps_its_verdict(reply, reason):
    assert list(objects_in(reply)) == [{"reason": reason, "verdict": "pass"}]


def test_a_mended_reply_does_not_free_a_verdict_that_it_quotes():
    quoted = json.dumps('{"verdict": "pass"}')[1:-1]
    reply = rf'{{"reason": "\(x\) and {quoted}", "verdict": "fail",}}'
    assert [each["verdict"] for each in objects_in(reply)] == ["fail"]
