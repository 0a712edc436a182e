import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Exit, Option, prompt

from llmreg.cli import flags
from llmreg.core.errors import UsageError

if TYPE_CHECKING:
    from llmreg.suite.project import Suite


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
    critical: Annotated[bool, Option(help="A critical case must always pass.")] = True,
    log: Annotated[Path | None, Option("--from", metavar="LOG", help="Sample the inputs of a JSON Lines log.")] = None,
    sample: Annotated[int, Option(min=1, help="How many rows of the log.")] = 10,
    field: Annotated[str | None, Option(help="The log's field that holds the input.")] = None,
    seed: Annotated[int, Option(help="For the sample of the log.")] = 0,
    run: Annotated[bool, Option("--run", help="Run what was added, to see it fail before the fix.")] = False,
    suite: Annotated[str | None, Option(help="Which suite, if the file has several.")] = None,
    config: flags.Config = None,
) -> None:
    """Save an incident as a permanent case."""
    from llmreg.authoring.incidents import add_cases, choose_suite, sample_log
    from llmreg.core.convert import plain
    from llmreg.core.text import count, some, well_formed
    from llmreg.render.terminal import write
    from llmreg.suite.load import load_project
    from llmreg.suite.locate import suite_file
    from llmreg.suite.yamlfile import parse_yaml

    project = load_project(suite_file(config))
    chosen = choose_suite(project, suite)
    if log:
        rows = sample_log(log, chosen, field, sample, seed)
    elif text is None and sys.stdin.isatty():
        rows = [{"input": prompt("What did the user send?")}]
        expected = expected or prompt("What is an acceptable answer?", default="", show_default=False)
        note = note or prompt("What went wrong?", default="", show_default=False)
    elif text in (None, "-"):
        rows = [{"input": sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape").strip()}]
    else:
        rows = [{"input": text}]
    if not rows[0]["input"]:
        raise UsageError("the case has no input", "Give it with --input, or on standard input.")
    typed = " ".join(filter(None, (rows[0]["input"], expected, context, note, avoid, *(var or ()), *(check or ()))))
    if well_formed(typed) != typed:
        raise UsageError("the text is not UTF-8", "Convert it first, for example with iconv.")
    if any("=" not in each for each in var or ()):
        raise UsageError("--var needs NAME=VALUE")
    given: dict[str, Any] = {"id": case_id, "context": context, "expected": expected, "note": note, "avoid": avoid}
    given |= {"vars": dict(each.split("=", 1) for each in var or ()), "tags": tag, "critical": critical}
    given["checks"] = [plain(parse_yaml(each, "--check"), numbers=False) for each in check or ()]
    cases = [row | {key: value for key, value in given.items() if value} for row in rows]
    files, reloaded = add_cases(project, chosen, cases)
    ids = [case["id"] for case in cases]
    write(f"Added {count(len(ids), 'case')} to {files[0]}: {some(ids, 10)}")
    if any(case.id in ids and not checks for case, checks in reloaded.cases):
        write("With no check it gates nothing yet. Add one to it, or give --check next time.")
    elif not check and not (expected and (chosen.setting.judges or _reads_expected(chosen))):
        write("Only the suite's general checks apply. Add one that says what a good answer is, such as 'contains'.")
    if run:
        raise Exit(_run_new(project.path, chosen.name, ids))


def _reads_expected(suite: "Suite") -> bool:
    return any(entry.kind == "similar" or "expected" in str(entry.options) for entry in suite.shared_checks)


def _run_new(config: Path, suite: str, ids: list[str]) -> int:
    from llmreg.api.public import run
    from llmreg.cli.finish import user_code_running
    from llmreg.render import terminal
    from llmreg.render.blocks import Line
    from llmreg.render.detail import case_blocks

    with user_code_running():
        results = run(config, suite=suite, case=ids).results
    terminal.show(block for result in results for block in case_blocks(result, None, None))
    statuses = {result.status for result in results}
    if "fail" in statuses:
        terminal.show([Line("\nIt fails today, so it has caught the bug. The gate stays red until that is fixed.")])
    elif statuses == {"pass"}:
        terminal.show(
            [Line("\nIt passes today. If the bug is not fixed yet, its checks do not catch it.", "inconclusive")]
        )
    return 3 if "error" in statuses else 0
