"""A conversation as reports and baselines show it: each message's text, and its tool calls with their results."""

from collections import defaultdict

from llmreg.core.messages import File, Image, Stop
from llmreg.core.transcript import ToolCall, Transcript
from llmreg.core.types import Record


class ShownMessage(Record):
    role: str
    content: str
    tool_calls: tuple[ToolCall, ...] = ()
    files: list[Image | File] = []
    reasoning: str = ""
    stop: Stop = "finished"


def shown_messages(transcript: Transcript) -> list[ShownMessage]:
    calls: dict[int, list[ToolCall]] = defaultdict(list)
    for step in transcript.tool_calls:
        calls[step.at].append(ToolCall(step.name, step.args, step.id, step.result, step.problem, step.fault))
    return [
        ShownMessage(each.role, each.content, tuple(calls[at]), each.attachments, each.reasoning, each.stop)
        for at, each in enumerate(transcript.messages, 1)
        if each.role != "tool"
    ]
