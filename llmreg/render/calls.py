"""An agent's tool calls as lines, alone or beside the earlier ones."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from llmreg.compare.changes import tool_calls
from llmreg.compare.field_diff import field_changes
from llmreg.compare.steps import Difference, shortened
from llmreg.core.text import as_text, count, to_json
from llmreg.core.transcript import ToolCall
from llmreg.render.blocks import LineDiff, Mark, visible_edges
from llmreg.render.matching import matched_in_order
from llmreg.results.outline import sorted_json
from llmreg.results.record import Sample

_WIDTH = 100  # characters; a longer call or argument is laid out over several lines
_MOST_LINES, _MOST_LINES_OF_A_CALL, _MOST_FIELDS = 40, 7, 8
_LIKENESSES: tuple[Callable[[ToolCall], str], ...] = (
    lambda call: sorted_json([call.name, call.args]),
    lambda call: call.name,
)
_Line = tuple[Mark, str]


def call_lines(call: ToolCall) -> list[str]:
    """One line if it fits, and else a line for each argument."""
    if not isinstance(call.args, dict):
        return [f"{call.name}({to_json(call.args)})"]
    line = f"{call.name}({', '.join(f'{name}: {to_json(value)}' for name, value in call.args.items())})"
    return [line] if len(line) <= _WIDTH else [f"{call.name}(", *_laid_out(call.args, "  "), ")"]


def _laid_out(value: dict[str, Any] | list[Any], indent: str) -> Iterator[str]:
    items = value.items() if isinstance(value, dict) else ((f"[{at}]", item) for at, item in enumerate(value))
    for name, item in items:
        line = f"{indent}{name}: {to_json(item)}"
        if len(line) > _WIDTH and isinstance(item, dict | list):
            yield f"{indent}{name}:"
            yield from _laid_out(item, indent + "  ")
        else:
            yield line


def calls_diff(before: Sample, now: Sample) -> LineDiff | None:
    """Each call beside its earlier self. Calls that are the same are folded."""
    old, new = tool_calls(before), tool_calls(now)
    rows: list[tuple[ToolCall, list[_Line]]] = []
    for old_at, new_at in matched_in_order(old, new, _LIKENESSES):
        if old_at is not None and new_at is not None:
            rows.append((new[new_at], list(_changed_call(new_at + 1, old[old_at], new[new_at]))))
        elif new_at is not None:
            rows.append((new[new_at], _whole_call("added", f"call {new_at + 1} is new: ", new[new_at])))
        elif old_at is not None:
            rows.append((old[old_at], _whole_call("removed", "no longer called: ", old[old_at])))
    if not any(lines for _, lines in rows):
        return None
    shown: list[_Line] = []
    for differs, group in itertools.groupby(rows, key=lambda row: bool(row[1])):
        calls, lines = zip(*group, strict=True)
        shown += itertools.chain(*lines) if differs else [("same", _folded(calls))]
    return LineDiff(_at_most(shown, _MOST_LINES, "same", ""))


def _folded(calls: Sequence[ToolCall]) -> str:
    if len(calls) == 1:
        return f"the same call to {calls[0].name}"
    return f"{count(len(calls), 'call')} as before, the last to {calls[-1].name}"


def _whole_call(mark: Mark, label: str, call: ToolCall) -> list[_Line]:
    first, *rest = (line if len(line) <= 2 * _WIDTH else _start_of(line) for line in call_lines(call))
    return _at_most([(mark, line) for line in (label + first, *rest)], _MOST_LINES_OF_A_CALL, mark, "  ")


def _start_of(line: str) -> str:
    """Cut between words, where there are any."""
    start = line[: 2 * _WIDTH]
    space = start.rfind(" ", _WIDTH)
    return f"{start[:space] if space > 0 else start} ..."


def _at_most(lines: list[_Line], most: int, mark: Mark, indent: str) -> list[_Line]:
    if len(lines) <= most + 1:
        return lines
    return [*lines[:most], (mark, f"{indent}... {len(lines) - most:,} more lines")]


def _changed_call(number: int, before: ToolCall, now: ToolCall) -> Iterator[_Line]:
    """Other arguments explain another result, so that is shown only for the same arguments."""
    if sorted_json(before.args) != sorted_json(now.args):
        yield "same", f"call {number}, to {now.name}, has other arguments:"
        yield from _changed_values(as_text(before.args), as_text(now.args))
    elif before.result is not None and now.result is not None and before.result != now.result:
        yield "same", f"call {number}, to {now.name}, got another result:"
        yield from _changed_values(before.result, now.result)


def _changed_values(before: str, after: str) -> Iterator[_Line]:
    fields = field_changes(before, after)
    changes = [(f"{each.field}: ", each.before, each.after) for each in fields] or [("", before, after)]
    for label, old, new in changes[:_MOST_FIELDS]:
        short = shortened(Difference("result", old or "", new or ""))
        if old is not None:
            yield "removed", f"  {label}{_on_one_line(short.before)}"
        if new is not None:
            yield "added", f"  {label}{_on_one_line(short.after)}"
    if len(changes) > _MOST_FIELDS:
        yield "same", f"  ... and {count(len(changes) - _MOST_FIELDS, 'more field')}"


def _on_one_line(text: str) -> str:
    line = visible_edges(text.replace("\n", "\\n"))
    return line if len(line) <= 2 * _WIDTH else _start_of(line)
