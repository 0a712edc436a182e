"""Input past a stated limit is refused, in a process whose memory is capped."""

import sys
import zlib

import pytest
from servers import Raw

resource = pytest.importorskip("resource", reason="needs POSIX limits and signals")

ALIASES = "x-0: &a0 [text]\n" + "".join(f"x-{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 30))


def cap_memory():
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("cases.yaml", ALIASES, "aliases expand"),
        ("cases.yaml", "[" * 100_000, "nested deeper"),
        ("cases.jsonl", '{"input": ' + "[" * 100_000, "nested deeper"),
        (
            "prompt.txt",
            "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
            "1,000,000 steps",
        ),
        ("prompt.txt", "{{ input * 10000000000 }}", "1,000,000 steps"),
        ("prompt.txt", "{% for a in range(9999) %}{{ input * 1000000 }}{% endfor %}", "1,000,000 steps"),
    ],
    ids=["aliases", "deep yaml", "deep json", "loops", "one long text", "many long texts"],
)
def test_a_suite_past_a_limit(llmreg, name, text, words):
    llmreg.write("cases.yaml", "- input: q")
    llmreg.write("prompt.txt", "{{ input }}")
    llmreg.write(name, text)
    llmreg.suite({"model": "openai/unused"}, name if "cases" in name else "cases.yaml", prompt={"file": "prompt.txt"})
    assert words in llmreg("validate", code=2, preexec_fn=cap_memory).err


def test_a_huge_file(llmreg):
    with llmreg.write("cases.csv", "input\n").open("ab") as file:
        file.truncate(2**32)
    llmreg.suite({"model": "openai/unused"}, "cases.csv")
    assert "over the limit of 256 MB" in llmreg("validate", code=2, preexec_fn=cap_memory).err


def test_a_command_that_never_stops_printing(llmreg):
    llmreg.suite({"command": [sys.executable, "-c", "while True: print('x' * 65536)"]}, [{"input": "q"}], checks="json")
    assert "over the limit of 16 MB" in llmreg("run", code=3, preexec_fn=cap_memory).out


def test_a_reply_that_unpacks_to_gigabytes(llmreg, server):
    packer, block = zlib.compressobj(1, wbits=31), bytes(2**24)
    packed = b"".join(packer.compress(block) for _ in range(80)) + packer.flush()
    server.respond = lambda request: Raw(body=packed, headers={"content-encoding": "gzip"})
    llmreg.suite(server.model(retries=0), [{"input": "q"}], checks="json")
    assert "over the limit of 16 MB" in llmreg("run", code=3, preexec_fn=cap_memory).out
