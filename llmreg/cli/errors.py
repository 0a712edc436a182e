"""Telling the user of an error."""

import sys

from llmreg.core.errors import UsageError


def explain(error: Exception) -> int:
    """Returns the exit code."""
    import traceback

    from llmreg.core.secrets import redact, secrets_in
    from llmreg.render.terminal import write

    redact.learn_environment()
    redact.learn(secrets_in(str(error)))  # it may quote a setting that could not be read
    if isinstance(error, OSError) and error.filename:
        error = UsageError(str(error.strerror), where=str(error.filename))
    if isinstance(error, UsageError):
        write(f"Error: {error}", sys.stderr)
        return 2
    write(
        "".join(traceback.format_exception(error)) + "This is a bug in llmreg. Please report it.",
        sys.stderr,
    )
    return 4
