import sys

# `python -m` puts the working folder first, where a project's `html.py` would stand in for the standard module.
if not sys.flags.safe_path:
    del sys.path[0]

from llmreg.cli.main import main

main()
