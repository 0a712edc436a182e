"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

from llmreg.cli.declaring import Argument, Option

Config = Annotated[
    Path | None, Option("--config", "-c", help="The suite file; else test_suite.yaml or evals/test_suite.yaml.")
]
Configs = Annotated[
    list[Path] | None,
    Option("--config", "-c", help="A suite file or a glob; else test_suite.yaml or evals/test_suite.yaml. Repeatable."),
]
Suites = Annotated[list[str] | None, Option("--suite", help="A suite's name, or all (the default). Repeatable.")]
Tags = Annotated[list[str] | None, Option("--tag", help="Only cases with this tag. Repeatable.")]
Cases = Annotated[list[str] | None, Option("--case", help="Only cases with this id or glob. Repeatable.")]
Targets = Annotated[list[str] | None, Option("--target", help="Only this target. Repeatable.")]
ModelName = Annotated[str | None, Option("--model", help="Use this model in every model target.")]
Concurrency = Annotated[int | None, Option(min=1, help="Most calls in flight; else it adapts to each model.")]
Refresh = Annotated[bool, Option("--refresh", help="Ask again, and replace the cached answers.")]
NoCache = Annotated[bool, Option("--no-cache", help="Neither read nor write the cache.")]
Offline = Annotated[bool, Option("--offline", help="Use only the cache; a miss is an error.")]
MaxCost = Annotated[float | None, Option(min=0, help="Spend at most this many dollars.")]
Baseline = Annotated[Path | None, Option("--baseline", help="Use this baseline, not the one beside the suite file.")]
BaselineRef = Annotated[str | None, Option(help="Take the baseline from this git ref, such as origin/main.")]
Against = Annotated[
    str | None, Option(metavar="REF", help="Compare with the targets as they are at this git ref, run live.")
]
ReportOnly = Annotated[bool, Option("--report-only", help="Exit 0 whatever the verdict.")]
JUnit = Annotated[Path | None, Option(help="Also write JUnit XML here.")]
ShowAll = Annotated[bool, Option("--all", help="List every case, not only the first of each group.")]
ReportName = Annotated[Path | None, Argument(metavar="[REPORT]", help="A report; else reports/current.json.")]
Fields = Annotated[
    list[str] | None,
    Option("--field", metavar="NAME=PLACE", help="The key or JSONPath of a log's input, output and so on. Repeatable."),
]
