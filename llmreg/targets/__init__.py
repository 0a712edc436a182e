"""What is under test. A target turns a case into a transcript."""

from llmreg.targets.base import Target
from llmreg.targets.command import CommandTarget
from llmreg.targets.http import HttpTarget
from llmreg.targets.model import ModelTarget
from llmreg.targets.python import PythonTarget
from llmreg.targets.recorded import RecordedTarget

KINDS: dict[str, type[Target]] = {
    "model": ModelTarget,
    "python": PythonTarget,
    "recorded": RecordedTarget,
    "http": HttpTarget,
    "command": CommandTarget,
}
