def schema() -> None:
    """Print the suite file's JSON Schema, for editor completion."""
    from llmreg.render.terminal import write_json
    from llmreg.suite.schema import suite_schema

    write_json(suite_schema())
