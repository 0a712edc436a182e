from llmreg.cli import flags


def validate(config: flags.Config = None, model: flags.ModelName = None) -> None:
    """Check the suite file and all that it names. Makes no call."""
    from llmreg.core.text import count, some
    from llmreg.render.terminal import write
    from llmreg.suite.load import load_project
    from llmreg.suite.locate import suite_file

    project = load_project(suite_file(config), model)
    for suite in project.suites.values():
        suite.prepare()
        for target in suite.targets:
            target.prepare()
    write(f"{project.path} is valid.")
    for suite in project.suites.values():
        unchecked = [case.id for case, checks in suite.cases if not checks]
        remark = f"; {len(unchecked):,} with no checks ({some(unchecked)})" if unchecked else ""
        write(
            f"  {suite.name}: {count(len(suite.cases), 'case')} on {some([t.name for t in suite.targets], 8)}{remark}"
        )
        endpoints = filter(None, (*(target.endpoint for target in suite.targets), *suite.graders, suite.simulator))
        keys = (
            f"{each.name} will need {name}, which is not set." for each in endpoints if (name := each.missing_key())
        )
        for note in dict.fromkeys((*suite.notes, *keys)):
            write(f"    {note}")
