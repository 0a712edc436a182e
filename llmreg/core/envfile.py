"""The `.env` file of the working folder."""

import io
from pathlib import Path

from llmreg.core.errors import UsageError
from llmreg.core.files import read_text

DOTENV_NAME = r"(?i:\.env([._-].+)?|.+\.env)"  # of any such file that an application may load for itself
_FILE = Path(".env")


def load_dotenv() -> None:
    """Set the file's variables. Those that are already set win."""
    if not _FILE.is_file():
        return
    import dotenv
    import dotenv.parser

    text = read_text(_FILE)
    for binding in dotenv.parser.parse_stream(io.StringIO(text)):
        # `NAME:value` parses as a name with no value. The line is not quoted, because it may hold a key.
        if binding.error or (binding.value is None and ":" in (binding.key or "")):
            written = binding.original.string
            line = binding.original.line + written[: len(written) - len(written.lstrip())].count("\n")
            fix = "Write NAME=value, with no 'set' or '$env:' before it, and close any quotes."
            raise UsageError("the line sets no variable", fix, f"{_FILE}:{line}")
    try:
        dotenv.load_dotenv(stream=io.StringIO(text))
    except UnicodeEncodeError:
        fix = "Use a UTF-8 locale, or set PYTHONUTF8=1."
        raise UsageError("a value has letters that this system's locale cannot hold", fix, str(_FILE)) from None
