"""`run --watch`. Each run is a new process."""

import subprocess
import sys
from pathlib import Path
from typing import NoReturn

from llmreg.render.terminal import write
from llmreg.suite.locate import suite_file
from llmreg.workflows.watching import repeat_on_change


def watch_suite(config: Path | str | None) -> NoReturn:
    command = [sys.executable, "-P", "-m", "llmreg", *(word for word in sys.argv[1:] if word != "--watch")]
    repeat_on_change(
        suite_file(config),
        lambda: subprocess.run(command, check=False).returncode,
        lambda text: write(text, sys.stderr),
    )
