"""JUnit XML. It fails exactly when the gate is not green: a failure that the gate accepts shows as skipped."""

from collections.abc import Iterable
from xml.etree import ElementTree

from llmreg.compare.findings import sentences
from llmreg.compare.standing import standings
from llmreg.compare.verdict import Comparison
from llmreg.core.text import excerpt, printable
from llmreg.render.report import fallbacks
from llmreg.results.record import Report

_ELEMENTS = {"passed": "", "unchecked": "skipped", "accepted": "skipped", "failed": "failure", "inconclusive": "error"}


def to_junit(report: Report, comparison: Comparison) -> bytes:
    return _document(_suites(report, comparison))


def joined_junit(files: Iterable[tuple[str, tuple[Report, Comparison] | None, str, str]]) -> bytes:
    """Each suite file has its name and its run, or else the element and the text that say why it has none."""
    suites = []
    for name, run, problem, text in files:
        own = _suites(*run) if run else [_without_run(problem, printable(text))]
        for suite in own:
            suite.set("name", f"{printable(name)}: {suite.get('name')}")
            for case in suite:
                case.set("classname", suite.attrib["name"])
        suites += own
    return _document(suites)


def _without_run(problem: str, text: str) -> ElementTree.Element:
    suite = ElementTree.Element("testsuite", name="llmreg")
    case = ElementTree.SubElement(suite, "testcase", name="gate")
    ElementTree.SubElement(case, problem, message=excerpt(text, 200)).text = text
    return suite


def _suites(report: Report, comparison: Comparison) -> list[ElementTree.Element]:
    suites: dict[str, ElementTree.Element] = {}
    by_case = standings(comparison)

    def add(suite: str, name: str, problem: str = "", text: str = "", **attributes: str) -> None:
        if suite not in suites:
            suites[suite] = ElementTree.Element("testsuite", name=printable(suite))
        attributes = {key: printable(value) for key, value in (attributes | {"name": name, "classname": suite}).items()}
        case = ElementTree.SubElement(suites[suite], "testcase", attributes)
        if problem:
            ElementTree.SubElement(case, problem, message=printable(excerpt(text, 200))).text = printable(text)

    for result in report.results:
        standing = by_case[result.key]
        seconds = f"{sum(sample.latency or 0 for sample in result.planned):.3f}"
        add(
            f"{result.suite}.{result.target}",
            result.case,
            _ELEMENTS[standing.state],
            standing.explanation,
            time=seconds,
            file=result.file,
            line=str(result.line),
        )
    problem = {"pass": "", "fail": "failure", "inconclusive": "error"}[comparison.verdict]
    add("llmreg", "gate", problem, "\n".join(sentences(comparison.findings)))
    for text in fallbacks(report, comparison):
        add("llmreg", text.partition(": ")[0], "skipped", text)
    return list(suites.values())


def _document(suites: list[ElementTree.Element]) -> bytes:
    root = ElementTree.Element("testsuites", name="llmreg")
    root.extend(suites)
    for element in (root, *suites):
        for attribute, tag in {
            "tests": "testcase",
            "failures": "failure",
            "errors": "error",
            "skipped": "skipped",
        }.items():
            element.set(attribute, str(sum(1 for _ in element.iter(tag))))
    xml: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return xml
