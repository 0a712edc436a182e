"""JUnit XML. It fails exactly when the gate is not green: a failure that the gate accepts shows as skipped."""

from xml.etree import ElementTree

from llmreg.compare.diff import Entry
from llmreg.compare.findings import sentence
from llmreg.compare.verdict import Comparison
from llmreg.core.text import excerpt, printable
from llmreg.render.report import fallbacks
from llmreg.results.record import Report


def to_junit(report: Report, comparison: Comparison) -> bytes:
    root, suites = ElementTree.Element("testsuites", name="llmreg"), dict[str, ElementTree.Element]()
    failed = {entry.key: entry for entry in (*comparison.failing, *comparison.newly_failing)}
    excused = {entry.key: entry for entry in comparison.fails_on_old_too}
    errored = {entry.key: entry for entry in comparison.errored}

    def add(suite: str, name: str, problem: str = "", text: str = "", **attributes: str) -> None:
        if suite not in suites:
            suites[suite] = ElementTree.SubElement(root, "testsuite", name=printable(suite))
        attributes = {key: printable(value) for key, value in (attributes | {"name": name, "classname": suite}).items()}
        case = ElementTree.SubElement(suites[suite], "testcase", attributes)
        if problem:
            ElementTree.SubElement(case, problem, message=printable(excerpt(text, 200))).text = printable(text)

    for result in report.results:
        problem, text = ("skipped", "no checks") if result.status == "unchecked" else ("", "")
        if entry := failed.get(result.key):
            problem, text = "failure", _explanation(entry)
        elif entry := excused.get(result.key):
            problem, text = "skipped", _explanation(entry)
        elif entry := errored.get(result.key):
            problem, text = "error", entry.reason
        if entry and (comparison.verdict == "pass" or entry.evidence == "flaky"):
            problem = "skipped"
        seconds = f"{sum(sample.latency or 0 for sample in result.planned):.3f}"
        add(
            f"{result.suite}.{result.target}",
            result.case,
            problem,
            text,
            time=seconds,
            file=result.file,
            line=str(result.line),
        )
    problem = {"pass": "", "fail": "failure", "inconclusive": "error"}[comparison.verdict]
    add("llmreg", "gate", problem, "\n".join(map(sentence, comparison.findings)))
    for text in fallbacks(report, comparison):
        add("llmreg", text.partition(": ")[0], "skipped", text)
    for element in (root, *suites.values()):
        for attribute, tag in {
            "tests": "testcase",
            "failures": "failure",
            "errors": "error",
            "skipped": "skipped",
        }.items():
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    xml: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return xml


def _explanation(entry: Entry) -> str:
    if entry.fails_on_old:
        return f"fails on the old version too: {entry.reason}"
    return f"{entry.before} -> {entry.after}, {entry.evidence}: {entry.reason}" if entry.evidence else entry.reason
