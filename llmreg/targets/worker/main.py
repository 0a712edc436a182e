"""The script that a worker process runs. It loads this package under a name that no application has."""

import os
import sys

PACKAGE = "_llmreg_worker"


def main() -> None:
    if sys.version_info < (3, 9):  # noqa: UP036
        sys.exit("Python " + sys.version.split()[0])
    here = os.path.dirname(os.path.abspath(__file__))
    given_path = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(here)]
    # Until the worker has all that it needs, no project's file can stand in for a standard module.
    from_environment = {os.path.abspath(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep)}
    from_environment.discard(os.path.dirname(os.__file__))
    sys.path[:] = [entry for entry in given_path if entry not in from_environment]

    package = type(sys)(PACKAGE)
    package.__path__ = [here]
    sys.modules[PACKAGE] = package
    if len(sys.argv) > 1:
        __import__(f"{PACKAGE}.keeper").keeper.fork_worker(lifeline=int(sys.argv[1]))
    __import__(f"{PACKAGE}.server").server.serve(given_path)


if __name__ == "__main__":
    main()
