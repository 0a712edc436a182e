"""Removing keys from a whole report or baseline."""

from llmreg.core.facts import public_facts
from llmreg.core.secrets import redact
from llmreg.core.text import to_json
from llmreg.results.record import Report

_BATCH = 200  # results searched at once, so that a large report is never in memory twice


def remove_keys(report: Report) -> Report:
    """Changes it in place. Replies lose their keys on arrival; this covers all else, and keys learnt since."""
    redact.learn_environment()
    old_setups = report.run.against.setups if report.run.against else {}
    for targets in (*report.run.setups.values(), *old_setups.values()):
        for usual in targets.values():
            for setup in (usual, *usual.exceptions):
                setup.facts = public_facts(setup.facts)
    if not redact.knows_keys:
        return report
    report.run = redact.record(report.run)
    for start in range(0, len(report.results), _BATCH):
        batch = report.results[start : start + _BATCH]
        if redact.finds_key_in(to_json(batch).encode()):
            for result in batch:
                clean = redact.record(result)
                for field in set(result.__struct_fields__) - {"suite", "case", "target"}:  # by which it is paired
                    setattr(result, field, getattr(clean, field))
    return report
