"""Which cases `llmreg baseline` has to record."""

from functools import cache

from llmreg.baseline.demands import demands, scores_lower
from llmreg.baseline.setups import CaseSetups
from llmreg.baseline.source import Reference
from llmreg.core.hashes import Hashes, current_hash
from llmreg.core.text import as_text
from llmreg.results.labels import is_label_graded
from llmreg.results.record import Result
from llmreg.suite.project import Job, Project
from llmreg.suite.selection import Key


class Outdated:
    def __init__(self, project: Project, reference: Reference) -> None:
        self._hash_of = cache(lambda name: current_hash(project.folder.folder, name))
        self._facts = {
            (name, target.name): suite.setup(target)
            for name, suite in project.suites.items()
            for target in suite.targets
        }
        own = reference.own or reference.committed
        self._setups = CaseSetups(own) if own else None
        self._own: dict[Key, Result] = {result.key: result for result in own.results} if own else {}
        self._held_to = {result.key: result for result in reference.baseline.results} if reference.baseline else {}
        self._is_current: dict[tuple[int, str, str], bool] = {}

    def includes(self, job: Job, samples: int) -> bool:
        """`samples` is how many the job would take."""
        record = self._own.get(job.key)
        if record is None or record.mostly_errors or len(record.planned) < samples:
            return True
        if not (
            self._has_same_setup(record) and self._asks_the_same(job, record) and self._expects_the_same(job, record)
        ):
            return True
        # The branch's entry may be up to date, and yet not count against the ref for want of a reason.
        held_to = self._held_to.get(job.key)
        if held_to is None or held_to is record:
            return held_to is None
        return not demands(held_to) <= demands(record) or scores_lower(record, held_to)

    def _has_same_setup(self, record: Result) -> bool:
        assert self._setups
        setup = self._setups.of(record)
        key = id(setup), record.suite, record.target
        if key not in self._is_current:
            has_same_facts = setup.facts == self._facts[record.suite, record.target]
            is_known = setup.observed is not None or "function" not in setup.facts  # format 1 observed no files
            self._is_current[key] = has_same_facts and is_known and self._are_unchanged(setup.observed or {})
        return self._is_current[key]

    def _asks_the_same(self, job: Job, record: Result) -> bool:
        if record.question:
            return record.question == job.question()
        files = {each.name: each.sha256 for each in job.case.attachments}  # format 1 has no hash of the question
        return (record.input, record.files or {}) == (job.case.asked, files)

    def _expects_the_same(self, job: Job, record: Result) -> bool:
        recorded = {} if is_label_graded(record) else record.expects
        if recorded != {check.name: check.definition for check in job.checks}:
            return False
        has_same_files = all(map(self._are_unchanged, (record.check_files or {}).values()))
        return has_same_files and record.expected == as_text(job.case.fields.get("expected"))

    def _are_unchanged(self, files: Hashes) -> bool:
        return all(self._hash_of(name) == then for name, then in files.items())
