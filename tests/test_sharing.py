"""What is held or written once, to save memory and disk, comes back whole."""

import random

import msgspec

from llmreg.baseline.file import encode_baseline
from llmreg.baseline.reading import decode_report
from llmreg.compare.pairing import pair_up
from llmreg.core.messages import Message
from llmreg.core.transcript import CallOptions, ModelStep
from llmreg.core.types import CheckResult
from llmreg.providers.reply import CapturedCall, Reply
from llmreg.results.record import Report, Result, Run, Sample
from llmreg.runner.journal import FileJournal


def turns_of_a_conversation(count, rng):
    """Each reply shows all the messages so far, and so does its captured call."""
    preamble, messages, replies = (Message.of("system", "Be brief. " * 50),), [], []
    for _ in range(count):
        messages = [*messages, Message.of("user", rng.choice(["Yes.", rng.randbytes(100).hex()]))]
        answer = Message.of("assistant", rng.randbytes(100).hex())
        call = CapturedCall(ModelStep("m", messages, answer), preamble, CallOptions())
        messages = [*messages, answer]
        replies.append(Reply(answer, history=rng.choice([None, [], messages]), calls=rng.choice([None, [call]])))
    return replies


def journalled(folder, replies):
    journal = FileJournal(folder, "1", resume=False, notify=print)
    for number, reply in enumerate(replies):
        journal.add("key", number, reply)
    journal.close()
    return folder / ".journal-1.open"


def resumed(folder, count):
    journal = FileJournal(folder, "2", resume=True, notify=print)
    journal.close()
    return [journal.get("key", number) for number in range(count)]


def test_a_journal_grows_with_a_conversations_length_and_not_its_square(tmp_path):
    sizes = {}
    for count in (20, 200):
        replies = turns_of_a_conversation(count, random.Random(count))
        sizes[count] = journalled(tmp_path / str(count), replies).stat().st_size
        assert resumed(tmp_path / str(count), count) == replies
    assert sizes[200] < 12 * sizes[20]


def test_a_reply_whose_earlier_messages_were_on_a_lost_line_is_not_resumed_without_them(tmp_path):
    replies = turns_of_a_conversation(12, random.Random(0))
    path = journalled(tmp_path, replies)
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[4:]))
    found = resumed(tmp_path, 12)
    assert all(each in (None, reply) for each, reply in zip(found, replies, strict=True))
    assert None in found[4:]


def report_of(draws):
    checks = [CheckResult("c", "pass", 1.0, "")]
    samples = [Sample(f"Answer {draw}.", "pass", checks, draw=draw, stored=True) for draw in draws]
    return Report(Run(), [Result("s", "a", "t", "pass", 1.0, samples, input="Why?", expects={"c": '{"json":true}'})])


def test_stand_ins_that_are_held_as_one_still_know_their_draws():
    written = b"".join(encode_baseline(report_of(["aa", "bb", "cc", "dd"])))
    baseline = decode_report(written, "baseline.json")
    assert len(set(map(id, baseline.results[0].samples))) == 2
    assert b"".join(encode_baseline(baseline)) == written
    ((pair,), _) = pair_up(report_of(["aa", "cc", "dd", "c", "ee"]), baseline)
    assert [sample.draw for sample in pair.fresh] == ["c", "ee"]
    ((pair,), _) = pair_up(decode_report(written, "copy.json"), baseline)
    assert pair.fresh == []


def test_a_step_that_is_read_shares_the_texts_of_its_result():
    report = report_of(["aa"])
    step = ModelStep("m", [Message.of("user", "Why?")], Message.of("assistant", "Answer aa."))
    report.results[0].samples[0].steps = (step,)
    document = {"format": 2, "run": report.run, "results": report.results}
    (result,) = decode_report(msgspec.json.encode(document), "current.json").results
    assert result.samples[0].steps[0].input[0].content is result.input
    assert result.samples[0].steps[0].output.content is result.samples[0].output
