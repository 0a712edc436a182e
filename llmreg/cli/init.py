from pathlib import Path
from typing import Annotated

from typer import Option


def init(
    sheet: Annotated[
        Path | None, Option("--from", metavar="FILE", help="Build the suite round this xlsx or CSV file.")
    ] = None,
    model: Annotated[str | None, Option(help="The model to test; else one that your keys allow.")] = None,
    api_base: Annotated[str | None, Option(metavar="URL", help="The model's server, such as a local one.")] = None,
) -> None:
    """Write a starter suite, ignore rules and a GitHub workflow. Overwrites nothing."""
    from llmreg.authoring.starter import IGNORED, Starter
    from llmreg.core.files import read_text, write_atomic
    from llmreg.render.terminal import write
    from llmreg.suite.locate import default_suite_file

    starter, existing = Starter(sheet, model, api_base), default_suite_file()
    for path, text in starter.files(existing.parent if existing else Path("evals")).items():
        if path.exists():
            write(f"kept   {path}")
        elif not (existing and path.suffix == ".md"):
            write_atomic(path, text)
            write(f"wrote  {path}")
    ignore = Path(".gitignore")
    rules = read_text(ignore) if ignore.exists() else ""
    if missing := [rule for rule in IGNORED if rule not in rules.split()]:
        with ignore.open("a", encoding="utf-8") as file:
            file.write("\n" * (not rules.endswith("\n") and bool(rules)) + "\n".join(missing) + "\n")
        write(f"added  {', '.join(missing)} to {ignore}")
    if existing:
        write(f"\n{existing} was already there, and is unchanged.")
        return
    if starter.sheet:
        write("\n" + starter.sheet.summary(has_judge=bool(starter.judge)))
    steps = (
        [f"Put {starter.keys[0]}=... in .env, or name another model in evals/test_suite.yaml."]
        if starter.lacks_key
        else []
    )
    steps += ["Put your own prompt in evals/prompts/system.md.", "llmreg run, to see today's answers graded."]
    steps += ["llmreg baseline, and commit evals/baseline.json. From then on, llmreg run catches regressions."]
    if starter.is_local:
        steps.append("GitHub cannot reach this machine: have the workflow start the model's server, or delete it.")
    write(
        f"\nThe suite tests {starter.model}. Next:\n" + "\n".join(f"  {n}. {step}" for n, step in enumerate(steps, 1))
    )
