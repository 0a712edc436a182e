"""Regression testing for LLM applications. Each name is imported when it is first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from llmreg.core.errors import UsageError
from llmreg.core.version import VERSION as __version__

if TYPE_CHECKING:
    from llmreg.api.guard import Guard, GuardResult
    from llmreg.api.outcome import Outcome
    from llmreg.api.public import arun, diff, run

__all__ = ["Guard", "GuardResult", "Outcome", "UsageError", "__version__", "arun", "diff", "run"]
_MODULES = {
    "Guard": "guard",
    "GuardResult": "guard",
    "Outcome": "outcome",
    "arun": "public",
    "diff": "public",
    "run": "public",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'llmreg' has no attribute '{name}'")
    return getattr(import_module(f"llmreg.api.{_MODULES[name]}"), name)
