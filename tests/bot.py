"""A model whose behaviour each test sets, with a suite of twenty cases."""

import itertools
from collections import defaultdict

OK = [{"name": "good", "contains": "ok"}]


class Bot:
    """Answers each case from a script that repeats, and "ok" otherwise."""

    def __init__(self, llmreg, server):
        self.llmreg, self.server = llmreg, server
        self.cases = [{"id": f"c{n}", "input": f"c{n}"} for n in range(20)]
        self.keys, self.model, self.version = {"checks": OK}, {}, 0
        self.change()

    def change(self, **scripts):
        """Edit the prompt, so that nothing replays, and answer in a new way."""
        answers = defaultdict(lambda: itertools.repeat("ok"), {k: itertools.cycle(v) for k, v in scripts.items()})
        self.server.respond = lambda request: next(answers[request.said])
        self.version += 1
        self.save()
        self.server.take()

    def save(self):
        model = self.server.model(system=f"Be helpful.\nVersion {self.version}.", retries=0, **self.model)
        self.llmreg.suite(model, self.cases, **self.keys)

    def calls(self, case=None):
        return sum(case in (None, request.said) for request in self.server.requests)

    def flip(self):
        (entry,) = self.llmreg.report["diff"]["newly_failing"]
        return entry


def agreed(llmreg, bot, code):
    """`diff` and `check-thresholds` reach the run's verdict from the report alone."""
    calls = bot.calls()
    for command in ("diff", "check-thresholds"):
        assert llmreg(command, "--format", "json", code=code).json["headline"] == llmreg.report["diff"]["headline"]
    assert bot.calls() == calls
