"""The worker's parent process. It runs none of the user's code, so it can always end the worker and its children."""

from __future__ import annotations

import contextlib
import os
import signal
import sys
import threading

_PR_SET_CHILD_SUBREAPER = 36
_KILLED_BY_SIGNAL = 128  # plus the signal's number, as shells report it


def fork_worker(lifeline: int) -> None:
    """Returns in the worker. llmreg holds the other end of `lifeline`, so that closes however llmreg ends."""
    worker = os.fork()
    if not worker:
        os.setpgid(0, 0)
        os.close(lifeline)
        return
    with contextlib.suppress(OSError):
        os.setpgid(worker, worker)  # in both processes, since either may run first
    _adopt_orphans()
    threading.Thread(target=_kill_when_closed, args=(lifeline, worker), daemon=True).start()
    ended, status = os.wait()
    while ended != worker:
        ended, status = os.wait()
    _kill_group(worker)
    _kill_orphans()
    code = os.waitstatus_to_exitcode(status)
    os._exit(code if code >= 0 else _KILLED_BY_SIGNAL - code)


def _kill_when_closed(lifeline: int, worker: int) -> None:
    os.read(lifeline, 1)
    _kill_group(worker)


def _kill_group(leader: int) -> None:
    with contextlib.suppress(OSError):
        os.killpg(leader, signal.SIGKILL)


def _adopt_orphans() -> None:
    """On Linux, even a process that leaves the worker's group becomes a child of this one when its parent ends."""
    if sys.platform == "linux":
        with contextlib.suppress(ImportError, OSError):
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _kill_orphans() -> None:
    """Each one that ends hands its own children to this process."""
    with contextlib.suppress(OSError):  # no child is left, or one belongs to another user
        while os.waitpid(-1, os.WNOHANG):
            for child in _children():
                os.kill(child, signal.SIGKILL)
                os.waitpid(child, 0)


def _children() -> list[int]:
    found = []
    for name in filter(str.isdecimal, os.listdir("/proc")):
        with contextlib.suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as file:
            _state, parent, *_ = file.read().rpartition(b")")[2].split()
            if int(parent) == os.getpid():
                found.append(int(name))
    return found
