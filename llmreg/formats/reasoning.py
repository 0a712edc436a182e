"""Parting a model's answer from the thinking that it wrote before it, in the same text."""

import re

_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",  # Gemini, at its endpoint in OpenAI's format
    "[THINK]": "[/THINK]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "<seed:think>": "</seed:think>",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|START_THINKING|>": "<|END_THINKING|>",  # Cohere
    "<|channel>thought": "<channel|>",  # Gemma
}
_OPENINGS = tuple(_TAGS)
# Chat templates write the opening of these into the prompt, so that only the closing tag is in the reply.
_SWALLOWED = ("<think>", "<thinking>", "[THINK]", "<seed:think>")

# Harmony, the format of gpt-oss, has a header before each message that names its channel.
_HARMONY_OPENINGS = ("<|channel|>", "<|start|>assistant")
_HARMONY_MESSAGE = r"(?s)\s*(?:<\|start\|>)?(.*?)(?:<\|message\|>(.*?)(?:<\|(?:end|return|call)\|>|\Z)|\Z)"
_HARMONY_RECIPIENT = r"\bto=(?!assistant\b)(?:functions\.)?([\w.-]+)"


def split_reasoning(text: str) -> tuple[str, str]:
    """The answer and the reasoning in a model's reply. An application's answer is graded whole, so is never split."""
    if "<" not in text and "[" not in text and "◁" not in text:
        return text, ""
    if text.lstrip().startswith(_HARMONY_OPENINGS):
        return _split_channels(text)
    rest = _with_opening_restored(text)
    thoughts = []
    while opening := _opening_of(rest):
        thought, _, rest = rest.lstrip().removeprefix(opening).partition(_TAGS[opening])
        thoughts.append(thought)
        rest = rest.lstrip()
    return rest, _joined(thoughts)


def ends_in_thought(text: str) -> bool:
    """Whether a text that holds only thinking breaks off before the tag that would close it."""
    if text.lstrip().startswith(_HARMONY_OPENINGS):
        return "<|channel|>final" not in text and not addressed_messages(text)
    return not text.rstrip().endswith(tuple(_TAGS.values()))


def addressed_messages(text: str) -> list[tuple[str, str]]:
    """Harmony calls a tool by addressing a message to it. Each is the tool's name and its arguments as written."""
    if not text.lstrip().startswith(_HARMONY_OPENINGS):
        return []
    headed = ((re.search(_HARMONY_RECIPIENT, header), body) for header, body in re.findall(_HARMONY_MESSAGE, text))
    return [(recipient[1], body) for recipient, body in headed if recipient]


def _joined(texts: list[str]) -> str:
    return "\n\n".join(text.strip() for text in texts if text.strip())


def _opening_of(text: str) -> str | None:
    start = text.lstrip()
    return next((opening for opening in _OPENINGS if start.startswith(opening)), None)


def _with_opening_restored(text: str) -> str:
    if _opening_of(text):
        return text
    for opening in _SWALLOWED:
        before, closing, after = text.partition(_TAGS[opening])
        if closing and opening not in before and _is_delimiter(before, after):
            return opening + text
    return text


def _is_delimiter(before: str, after: str) -> bool:
    """Whether a closing tag between these two texts ends the thinking, and is not just mentioned."""
    if not before.strip():
        return True
    in_code = before.count("```") % 2 or before.count("~~~") % 2
    in_json = re.match(r'\s*(\[\s*)*(\{\s*"|\[\s*")', before)
    rest_of_line, _, later = after.partition("\n")
    if in_code or in_json or rest_of_line.strip() or not later.strip():
        return False
    start_of_line = before.rpartition("\n")[2]
    if not start_of_line.strip():
        return not before.rstrip().endswith(":")  # a colon introduces the tag as an example
    blank_line_follows = not later.partition("\n")[0].strip()
    within_sentence = start_of_line[-1].isspace() and not start_of_line.rstrip().endswith((".", "!", "?", "。"))
    return blank_line_follows and not within_sentence


def _split_channels(text: str) -> tuple[str, str]:
    answers: list[str] = []
    thoughts: list[str] = []
    for header, body in re.findall(_HARMONY_MESSAGE, text):
        channel = header.partition("<|channel|>")[2]
        if not channel and not body and not header.startswith("assistant"):
            answers.append(header)  # plain text after the last message
        elif channel.startswith(("analysis", "commentary")):
            thoughts.append(body)
        else:
            answers.append(body)
    return _joined(answers), _joined(thoughts)
