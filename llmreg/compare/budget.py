"""How the gate's 5% of false alarms is shared among its tests. Each share covers all the looks of its tests."""

CASE_BUDGET = 0.028  # single cases, and single checks of a case
OVERALL_BUDGET = 0.015  # the pass rate of the whole run
GROUP_BUDGET = 0.005  # the rates of suites, tags and checks, and all scores
METRIC_BUDGET = 0.002  # figures of a whole suite that are no mean of its cases, such as one class's recall
