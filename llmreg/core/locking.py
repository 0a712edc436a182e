"""Making commands that run at once take turns at changing a file."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from llmreg.core.files import unwritable
from llmreg.core.text import digest


@contextlib.contextmanager
def locked(*files: Path) -> Iterator[None]:
    """Wait for the other commands that are changing these files. Never nest it, or hold it across a call to a model.

    The lock is on each file's folder, since `write_atomic` replaces the file itself. The system lets go of it when
    the process ends, however that happens.
    """
    folders = {Path(os.path.realpath(file)).parent: file for file in files}
    with contextlib.ExitStack() as held:
        for folder, file in sorted(folders.items()):  # in one order, so that no two commands wait for each other
            try:
                folder.mkdir(parents=True, exist_ok=True)
                _lock_folder(folder, held)
            except OSError as error:
                raise unwritable(file, error) from None
        yield


def _lock_folder(folder: Path, held: contextlib.ExitStack) -> None:
    if sys.platform != "win32":
        import fcntl

        with contextlib.suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            held.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            return
    # Windows and NFS cannot lock a folder, so a file outside the project stands for it.
    import tempfile

    import filelock

    name = f"llmreg-{digest(os.fsencode(os.path.normcase(folder)))}.lock"
    held.enter_context(filelock.FileLock(Path(tempfile.gettempdir(), name)))
