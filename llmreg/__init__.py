"""Regression testing for LLM applications. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from llmreg.api.guard import Guard, GuardResult
    from llmreg.api.public import arun, diff, run
    from llmreg.core.errors import UsageError
    from llmreg.core.version import VERSION as __version__
    from llmreg.workflows.outcome import Outcome

__all__ = ["Guard", "GuardResult", "Outcome", "UsageError", "__version__", "arun", "diff", "run"]
_MODULES = {
    "Guard": "api.guard",
    "GuardResult": "api.guard",
    "Outcome": "workflows.outcome",
    "UsageError": "core.errors",
    "arun": "api.public",
    "diff": "api.public",
    "run": "api.public",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("llmreg.core.version").VERSION
    if name not in _MODULES:
        raise AttributeError(f"module 'llmreg' has no attribute '{name}'")
    return getattr(import_module(f"llmreg.{_MODULES[name]}"), name)
