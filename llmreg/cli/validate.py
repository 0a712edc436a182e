from llmreg.cli import flags


def validate(config: flags.Config = None, model: flags.ModelName = None) -> None:
    """Check the suite file and all that it names. Makes no call."""
    from llmreg.render.terminal import write
    from llmreg.suite.locate import suite_file
    from llmreg.workflows.validating import validate_suite

    write("\n".join(validate_suite(suite_file(config), model)))
