import sys
from pathlib import Path
from typing import Annotated

from click import prompt
from click.exceptions import Exit

from llmreg.cli import flags
from llmreg.cli.declaring import Option


def add(
    text: Annotated[str | None, Option("--input", help="What the user sent; else standard input, or a prompt.")] = None,
    expected: Annotated[str | None, Option(help="What an acceptable answer is.")] = None,
    context: Annotated[str | None, Option(help="The context that the answer had.")] = None,
    note: Annotated[str | None, Option(help="Why this case exists.")] = None,
    avoid: Annotated[str | None, Option(help="What would make the answer worse.")] = None,
    tag: Annotated[list[str] | None, Option(help="Repeatable.")] = None,
    check: Annotated[list[str] | None, Option(metavar="YAML", help="Such as 'contains: 30 days'. Repeatable.")] = None,
    var: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="A template variable. Repeatable.")] = None,
    case_id: Annotated[str | None, Option("--id", help="Else made from the input.")] = None,
    critical: Annotated[
        bool | None, Option(help="A critical case must always pass. An incident is one, and a sampled trace is not.")
    ] = None,
    log: Annotated[Path | None, Option("--from", metavar="TRACES", help="Make cases of traces or a log.")] = None,
    trace: Annotated[str | None, Option(metavar="ID", help="Only this trace, as an incident; else a sample.")] = None,
    caught_by: Annotated[
        list[str] | None, Option(metavar="CHECK", help="A check of the suite that the bad answer failed. Repeatable.")
    ] = None,
    sample: Annotated[int, Option(min=1, help="How many traces.")] = 10,
    field: flags.Fields = None,
    seed: Annotated[int, Option(help="For the sample of the traces.")] = 0,
    run: Annotated[bool, Option("--run", help="Run what was added, to see it fail before the fix.")] = False,
    suite: Annotated[str | None, Option(help="Which suite, if the file has several.")] = None,
    config: flags.Config = None,
) -> None:
    """Save an incident as a permanent case."""
    from llmreg.authoring.details import CaseDetails
    from llmreg.authoring.incidents import add_cases
    from llmreg.core.errors import UsageError
    from llmreg.core.text import count, some
    from llmreg.render.terminal import write
    from llmreg.suite.load import load_project
    from llmreg.suite.locate import suite_file

    project = load_project(suite_file(config))
    chosen = project.only_suite(suite)
    if trace is not None and not log:
        raise UsageError("--trace needs the file that holds the trace", "Name it with --from.")
    if log:
        from llmreg.authoring.from_traces import picked_case, sampled_cases
        from llmreg.suite.log_rows import read_field_flags

        fields = read_field_flags(field or [])
        rows = sampled_cases(log, fields, chosen, sample, seed) if trace is None else [picked_case(log, fields, trace)]
    elif text is None and sys.stdin.isatty():
        rows = [{"input": prompt("What did the user send?")}]
        expected = expected or prompt("What is an acceptable answer?", default="", show_default=False)
        note = note or prompt("What went wrong?", default="", show_default=False)
    elif text in (None, "-"):
        rows = [{"input": sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape").strip()}]
    else:
        rows = [{"input": text}]
    is_incident = not log or trace is not None
    details = CaseDetails(
        id=case_id,
        context=context,
        expected=expected,
        note=note,
        avoid=avoid,
        variables=var or [],
        tags=tag or [],
        critical=is_incident if critical is None else critical,
        caught_by=caught_by or [],
        checks=check or [],
    )
    cases = details.applied_to(rows)
    files, reloaded = add_cases(project, chosen, cases)
    ids = [case["id"] for case in cases]
    write(f"Added {count(len(ids), 'case')} to {files[0]}: {some(ids, 10)}")
    if advice := details.advice(reloaded, ids):
        write(advice)
    if run:
        raise Exit(_run_new(project.path, chosen.name, ids))


def _run_new(config: Path, suite: str, ids: list[str]) -> int:
    from llmreg.api.public import run
    from llmreg.cli.finish import user_code_running
    from llmreg.render import terminal
    from llmreg.render.authoring import first_run_blocks

    with user_code_running():
        results = run(config, suite=suite, case=ids).results
    terminal.show(first_run_blocks(results))
    return 3 if any(result.status == "error" for result in results) else 0
