"""The entry point for pytest. Every pytest run loads it, so it imports nothing until `--llmreg` is given."""

import pytest

_VALUE_FLAGS = {
    "against": ("REF", "Also run the targets as they are at this git ref, and compare with that."),
    "baseline-ref": ("REF", "Read the baseline from this git ref."),
    "max-cost": ("DOLLARS", "Spend at most this much on each suite file."),
    "model": ("NAME", "Replace the model of every model target."),
}
_SWITCHES = {"refresh": "Ask again, and replace the cached answers.", "offline": "Use only cached answers."}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("llmreg")
    group.addoption("--llmreg", action="append", metavar="SUITE", help="Test each case of this suite file. Repeatable.")
    for name, (metavar, text) in _VALUE_FLAGS.items():
        group.addoption(f"--llmreg-{name}", action="append", metavar=metavar, help=text)
    for name, text in _SWITCHES.items():
        group.addoption(f"--llmreg-{name}", action="store_true", help=text)


def pytest_configure(config: pytest.Config) -> None:
    flags = {}
    for name in (*_VALUE_FLAGS, *_SWITCHES):
        if not (value := config.getoption(f"--llmreg-{name}")):
            continue
        if not config.getoption("--llmreg"):
            raise pytest.UsageError(f"--llmreg-{name} needs a suite file. Name one with --llmreg.")
        if name in _VALUE_FLAGS and len(set(value)) > 1:
            raise pytest.UsageError(f"--llmreg-{name} takes one value, but was given {' and '.join(value)}.")
        flags[name.replace("-", "_")] = value[0] if name in _VALUE_FLAGS else value
    if config.getoption("--llmreg"):
        from llmreg.api.pytest_session import SuitesPlugin

        config.pluginmanager.register(SuitesPlugin(config, flags), "llmreg-suites")
