from llmreg.cli import flags


def validate(config: flags.Configs = None, model: flags.ModelName = None) -> None:
    """Check the suite file and all that it names. Makes no call."""
    from llmreg.cli.several import Batch, Done, files_named
    from llmreg.render.terminal import write
    from llmreg.runner.options import RunOptions
    from llmreg.suite.locate import suite_file
    from llmreg.workflows.validating import validate_suite

    def check(options: RunOptions, _observer: object = None) -> Done:
        write("\n".join(validate_suite(suite_file(options.config), model)))
        return Done("done", "It is valid.")

    options = RunOptions()
    if several := files_named(config, options):
        Batch(several, options, check).end()
    check(options)
