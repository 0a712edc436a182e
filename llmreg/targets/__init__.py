"""What is under test. A target turns a case into a transcript."""

from llmreg.core.registry import Registry
from llmreg.targets.base import Target

_PLACES = {
    "model": "model.ModelTarget",
    "python": "python.PythonTarget",
    "recorded": "recorded.RecordedTarget",
    "http": "http.HttpTarget",
    "command": "command.CommandTarget",
}
KINDS: Registry[Target] = Registry(__name__, _PLACES)
