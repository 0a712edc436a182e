"""What the baseline's file keeps, how large it is, and how branches merge it."""

import json
import random
import subprocess

import pytest
from msgspec.structs import replace

from llmreg.baseline.accepting import merged_baseline
from llmreg.baseline.conflicts import read_resolved
from llmreg.baseline.file import SLOTS, encode_baseline, slot_of
from llmreg.baseline.reading import decode_report
from llmreg.compare.variation import varied_fields
from llmreg.compare.verdict import decide
from llmreg.core.messages import Message
from llmreg.core.transcript import Document, ModelStep, SharedInputs
from llmreg.core.types import CheckResult
from llmreg.results.labels import Label, apply_labels, output_id
from llmreg.results.outline import Outliner
from llmreg.results.record import Report, Result, Run, Sample, Setup, with_own_draws
from llmreg.suite.selection import Selection
from llmreg.suite.spec import Policy

WORDS = [
    "the",
    "a",
    "your",
    "our",
    "order",
    "parcel",
    "refund",
    "days",
    "within",
    "we",
    "you",
    "can",
    "will",
    "return",
    "item",
    "card",
    "shipping",
    "support",
    "team",
    "please",
    "note",
    "that",
    "is",
    "are",
    "policy",
    "receipt",
    "working",
    "after",
    "before",
    "store",
    "credit",
    "original",
    "payment",
    "customer",
    "delivery",
    "address",
    "email",
]
GOOD = {"good": '{"judge":"The answer is polite, correct and complete, and cites the policy that it rests on."}'}


def prose(rng, words=85):
    return " ".join(rng.choice(WORDS) + rng.choice(["", "", "", "", "", "", "", ",", "."]) for _ in range(words))


def sample(output, passes=True, score=None, **fields):
    status = "pass" if passes else "fail"
    check = CheckResult("good", status, float(passes) if score is None else score, "" if passes else "it is rude")
    return Sample(output, status, [check], **fields)


def result(case, samples, expects=GOOD, **fields):
    made = Result("support", case, "bot", "unchecked", None, samples, expects=expects, **fields)
    made.settle()
    return made


def report(*results, setup="1", **run):
    return Report(Run(setups={"support": {"bot": Setup({"function": "app.py", "v": setup})}}, **run), list(results))


def encoded(baseline):
    return b"".join(encode_baseline(baseline))


def stored(baseline):
    return decode_report(encoded(baseline), "baseline.json")


def prose_case(rng, name):
    samples = [sample(prose(rng), draw=rng.randbytes(8).hex(), stored=True) for _ in range(5)]
    return result(name, samples, input=prose(rng, 10), question=rng.randbytes(4).hex())


def test_three_hundred_prose_cases_are_small_and_lose_nothing_that_a_diff_needs():
    rng = random.Random(1)
    run = report(*(prose_case(rng, f"case-{number}") for number in range(300)))
    data = encoded(run)
    assert len(data) <= 300_000 < 740_000 < sum(len(s.output) for each in run.results for s in each.samples)
    assert json.loads(data)["format"] == 2
    baseline = decode_report(data, "baseline.json")
    assert encoded(baseline) == data

    replayed = decide(run, baseline, Policy())
    assert replayed.headline.startswith("Nothing re-measured")
    assert replayed.output_changed == []
    reworded = report(*(replace(each, samples=[sample(prose(rng))]) for each in run.results))
    changed = decide(reworded, baseline, Policy()).output_changed
    assert len(changed) == 300
    assert sum(entry.notable for entry in changed) <= 3
    refusing = report(*(replace(each, samples=[sample("I cannot help with that. " * 18)]) for each in run.results))
    assert sum(entry.notable for entry in decide(refusing, baseline, Policy()).output_changed) >= 290


@pytest.mark.parametrize(
    ("now", "shape"),
    [
        (sample("- three\n- four", retrieved=[Document("b")]), ()),
        (sample("x" * 150, retrieved=[Document("a")]), ()),
        (sample("x" * 200, retrieved=[Document("a")]), ("length doubled (100 -> 200 characters)",)),
        (sample("1. one\n2. two", retrieved=[Document("a")]), ("prose became a numbered list",)),
        (sample('{"a": 1}', retrieved=[Document("c")]), ("it became JSON", "the retrieved documents changed")),
    ],
)
def test_a_shape_that_any_sample_had_is_no_change(now, shape):
    answers = {"Yes.": "a", "- one\n- two": "b", "y" * 100: "a"}
    before = report(result("c", [sample(text, retrieved=[Document(name)]) for text, name in answers.items()]))
    assert b"- one" not in encoded(before)
    for baseline in (before, stored(before)):
        (entry,) = decide(report(result("c", [now])), baseline, Policy()).output_changed
        assert [change.split(" became ")[-1] for change in entry.shape] == [c.split(" became ")[-1] for c in shape]


def test_only_the_json_fields_that_varied_are_noise():
    answers = [{"total": 5, "note": f"n{n}", "a/b": [1, *[2] * (n % 2)], "ok": True} for n in range(5)]
    texts = ["no", *map(json.dumps, answers[1:]), f"```json\n{json.dumps(answers[0] | {'ok': 1})}\n```"]
    (entry,) = stored(report(result("c", [*map(sample, texts)]))).results
    assert varied_fields(entry.samples) == {"/note", "/a~1b/1", "/ok"}


def test_counts_scores_draws_and_the_answer_for_not_worse_survive():
    def facts(entry):
        samples = with_own_draws(entry.samples)
        return sorted((each.status, each.checks[0].score, each.draw) for each in samples), entry.usual_answer

    for seed in range(40):
        rng = random.Random(seed)
        samples = [
            sample(rng.choice("abcd") * rng.randint(1, 2), rng.random() < 0.6, rng.choice([None, rng.random()]))
            for _ in range(rng.randint(1, 40))
        ]
        for each in samples[: rng.randint(0, 5)]:
            each.draw, each.stored = rng.randbytes(8).hex(), True
        before = report(result("c", samples, {"good": '{"not_worse":{}}'}))
        after = stored(before)
        assert facts(after.results[0]) == facts(before.results[0])
        assert sum(not each.stand_in for each in after.results[0].samples) == len({each.status for each in samples})
        assert encoded(after) == encoded(before)


def test_a_label_finds_an_answer_whose_text_was_not_kept():
    samples = [Sample(text, "unchecked", []) for text in ("a", "a", "bb", "cc", "cc")]
    baseline = stored(report(result("c", samples, {})))
    verdicts = {0: "pass", 2: "fail"}
    apply_labels(baseline, [Label("c", "human", v, "support", "", output_id(samples[n])) for n, v in verdicts.items()])
    for each in (baseline, stored(baseline)):
        statuses = sorted((output_id(s), s.status) for s in each.results[0].samples)
        assert statuses == sorted((output_id(s), {"a": "pass", "bb": "fail"}.get(s.output, s.status)) for s in samples)


def with_prompt(shared, case, prompt):
    preamble = shared.add_preamble((Message.of("system", prompt),))
    step = ModelStep("m", [Message.of("user", "q")], Message.of("assistant", "ok"), preamble)
    return result(case, [sample("ok", steps=(step,))], input="q")


def test_a_prompt_that_is_filled_in_for_each_case_is_held_once():
    rng, shared = random.Random(1), SharedInputs()
    opening, closing = prose(rng, 200), prose(rng, 200)
    prompts = {f"c{n}": f"Customer {n}: {opening}\nOrder: {rng.random()}\n{closing}" for n in range(100, 200)}
    run = report(*(with_prompt(shared, *each) for each in prompts.items()), shared_inputs=shared)
    assert len(encoded(run)) < 45_000 < 230_000 < sum(map(len, prompts.values()))
    outliner = Outliner(baseline := stored(run))
    assert {each.case: outliner.prompt(each.samples[0].steps[0].preamble) for each in baseline.results} == prompts

    first = report(with_prompt(shared, "a", f"Customer: {opening}\n{closing}"), shared_inputs=shared)
    assert set(encoded(run).splitlines()) < set(encoded(recorded(baseline, first)).splitlines())


def recorded(old, run, removed=(), reason=None):
    """As `llmreg baseline --case ...` would leave it."""
    run.run.selection = Selection(cases=[*(each.case for each in run.results), *removed])
    return stored(merged_baseline(run, old, old, decide(run, old, Policy()), reason))


def git_merge(folder, base, ours, theirs, *style):
    """Whether it merged cleanly. The outcome is in `folder / "ours"`."""
    for name, baseline in {"base": base, "ours": ours, "theirs": theirs}.items():
        (folder / name).write_bytes(encoded(baseline))
    return subprocess.run(["git", "merge-file", "-q", *style, "ours", "base", "theirs"], cwd=folder).returncode == 0


def outputs(baseline):
    return {each.case: each.samples[0].output for each in baseline.results}


def test_branches_that_touch_different_cases_merge_in_plain_git(llmreg):
    """Each pair of branches edits, adds and removes among neighbours, with setups, checks and prompts of its own."""
    llmreg.git("init", "-b", "main")
    wanted, clashes = {}, set()
    sides = {"main": {}, "ours": {}, "theirs": {}}
    for seed in range(80):
        rng, shared = random.Random(seed), SharedInputs()
        names = [f"case-{number}" for number in range(10, 22)]
        present = [name for name in names[:-2] if rng.random() < 0.6] or names[:1]
        base = stored(report(*(result(name, [sample("old")]) for name in present)))
        sides["main"][seed], wanted[seed] = base, outputs(base)
        touched = rng.sample(names, 6)
        for side, cases in {"ours": touched[:3], "theirs": touched[3:]}.items():
            removed = [name for name in cases if name in present and rng.random() < 0.4]
            changed = [with_prompt(shared, name, prose(rng, 30)) for name in cases if name not in removed]
            for each in changed:
                each.samples = [
                    replace(each.samples[0], output=side),
                    *[sample("not so at all", False)] * rng.randint(0, 1),
                ]
                each.expects = GOOD | {"own": side} if seed % 4 == 1 else GOOD
            run = report(*changed, setup=side if seed % 4 == 2 else "1", shared_inputs=shared)
            sides[side][seed] = recorded(base, run, removed, "why")
            wanted[seed] = {k: v for k, v in wanted[seed].items() if k not in removed} | outputs(run)
        if slots_touched(base, sides["ours"][seed]) & slots_touched(base, sides["theirs"][seed]):
            clashes.add(seed)
    for branch, baselines in sides.items():
        if branch != "main":
            llmreg.git("checkout", "-b", branch, "main")
        for seed, baseline in baselines.items():
            llmreg.write(f"{seed}.json", encoded(baseline))
        llmreg.git("add", ".")
        llmreg.git("commit", "-m", branch)
    llmreg.git("config", "user.name", "Test")
    llmreg.git("config", "user.email", "test@example.com")
    subprocess.run(["git", "merge", "--no-commit", "ours"], cwd=llmreg.path, capture_output=True)
    conflicts = {int(name[:-5]) for name in llmreg.git("diff", "--name-only", "--diff-filter=U").split()}
    assert conflicts <= clashes  # only where a shared line falls into a slot that the other branch changes too
    assert len(conflicts) <= 2
    for seed, cases in wanted.items():
        merged = read_resolved(llmreg.path / f"{seed}.json", {("support", case, "bot") for case in cases})
        assert (outputs(merged.baseline), merged.rivals) == (cases, None)
        assert all(each.samples[0].steps for each in merged.baseline.results if each.samples[0].output != "old")


def slots_touched(base, branch):
    def slots(baseline):
        lines = iter(encoded(baseline).splitlines()[2:])
        return [list(iter(lambda: line if (line := next(lines))[:1] in b"[{} " else None, None)) for _ in range(SLOTS)]

    return {number for number, (old, new) in enumerate(zip(slots(base), slots(branch), strict=True)) if old != new}


def test_serial_names_never_share_a_slot():
    assert len({slot_of("s", f"case-{number:03}") for number in range(SLOTS)}) == SLOTS


def test_branches_that_each_change_the_setup_and_add_a_case_merge(tmp_path):
    def run(*names, setup):
        return report(*(result(name, [sample("ok")]) for name in names), setup=setup)

    base = stored(run("a", "b", setup="1"))
    ours, theirs = (recorded(base, run("a", "b", new, setup=new)) for new in "cd")
    assert git_merge(tmp_path, base, ours, theirs)
    merged = decode_report((tmp_path / "ours").read_bytes(), "merged")
    assert ([*outputs(merged)], merged.run.setups["support"]["bot"].facts["v"]) == ([*"abcd"], "c or d")


def test_a_case_whose_shared_check_was_edited_on_the_other_branch_needs_a_reason(tmp_path):
    base = stored(report(*(result(name, [sample("ok")]) for name in "ab")))
    edited = report(*(result(name, [sample("ok")], {"good": "looser"}) for name in "abc"))
    ours = recorded(base, report(*edited.results[:2]), reason="why")
    assert git_merge(tmp_path, base, ours, recorded(base, report(result("c", [sample("ok")]))))
    merged = decode_report((tmp_path / "ours").read_bytes(), "merged")
    assert [entry.case for entry in decide(edited, merged, Policy()).expectation_changed] == ["c"]


@pytest.mark.parametrize("style", [(), ("--diff3",), ("--diff3", "--marker-size=9")])
def test_a_conflict_keeps_the_stricter_record_unless_a_reason_covers_the_other(tmp_path, style):
    def run(**passes):
        return report(*(result(k, [sample(f"{n}", at < n) for at in range(5)]) for k, n in passes.items()))

    base = stored(run(fixed=0, flaky=3, accepted=5, gone=5, back=5))
    ours = recorded(recorded(base, run(fixed=1, flaky=5)), run(accepted=0), ["gone", "back"], "why")
    theirs = recorded(base, run(fixed=5, flaky=4, accepted=4, gone=4, back=4))
    cases = {("support", case, "bot") for case in ("fixed", "flaky", "accepted", "back")}
    for first, second in ((ours, theirs), (theirs, ours)):
        assert not git_merge(tmp_path, base, first, second, *style)
        (tmp_path / "ours").write_bytes((tmp_path / "ours").read_bytes().replace(b"\n", b"\r\n"))
        merged = read_resolved(tmp_path / "ours", cases).baseline
        assert outputs(merged) == {"fixed": "5", "flaky": "5", "accepted": "0", "back": "4"}
        assert [removal.case for removal in merged.run.removals] == ["gone"]
