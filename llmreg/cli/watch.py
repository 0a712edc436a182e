"""`run --watch`. Each run is a new process, so that edited Python files are imported afresh."""

import subprocess
import sys
import time
from pathlib import Path
from typing import NoReturn

from llmreg.core.errors import UsageError
from llmreg.render.terminal import write
from llmreg.suite.folder import SuiteFolder
from llmreg.suite.load import load_project
from llmreg.suite.locate import suite_file

_NOT_INPUT = (".", "__pycache__", "reports")


def watch_suite(config: Path | None) -> NoReturn:
    path = suite_file(config)
    watched = {path}
    while True:
        folder = SuiteFolder(path.parent)
        try:
            load_project(path, folder=folder)
            watched = {path} | folder.used
        except UsageError:  # the run reports it; keep watching all that may hold the fix
            watched |= folder.used
        before = _stamps(watched)
        subprocess.run(
            [sys.executable, "-m", "llmreg", *(word for word in sys.argv[1:] if word != "--watch")], check=False
        )
        write(f"\nWatching {len(watched)} paths. Ctrl-C stops.", sys.stderr)
        while _stamps(watched) == before:
            time.sleep(0.2)
        time.sleep(0.1)  # lets an editor finish writing


def _stamps(paths: set[Path]) -> dict[Path, object]:
    stamps: dict[Path, object] = {}
    for path in paths:
        try:
            if path.is_dir():  # by names, since a run writes into the working folder
                stamps[path] = {each.name for each in path.iterdir() if not each.name.startswith(_NOT_INPUT)}
            else:
                stamps[path] = path.stat().st_mtime_ns
        except OSError:
            stamps[path] = None
    return stamps
