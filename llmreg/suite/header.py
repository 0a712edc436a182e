"""Finding a table's header, and naming its columns."""

import re
from collections.abc import Collection, Sequence

Line = tuple[int, list[str]]
HEADER_WITHIN = 20  # lines from the top
_SYNONYMS = {"expected_output": "expected", "expected_answer": "expected", "notes": "note", "tag": "tags"}
_LONGEST_NAME = 100


def column_name(header: str) -> str:
    """`Expected Output` is `expected`, and `Order No.` is the variable `order_no`."""
    name = re.sub(r"\W+", "_", header.casefold()).strip("_")
    return _SYNONYMS.get(name, name)


def known_names(cells: Sequence[str], expected: Collection[str]) -> set[str]:
    return {name for cell in cells if len(cell) < _LONGEST_NAME and (name := column_name(cell)) in expected}


def header_index(lines: Sequence[Line], expected: Collection[str]) -> int:
    """The first line that has an `expected` column, which skips any title."""
    top = [cells for _, cells in lines[:HEADER_WITHIN]]
    widths = [sum(map(bool, cells)) for cells in top]
    known = [known_names(cells, expected) for cells in top]
    first_wide = next((index for index, width in enumerate(widths) if width > 1), 0)
    for index, names in enumerate(known):
        # Below a line as wide as itself, a line with one familiar word is more likely data.
        looks_like_data = index > first_wide and 1 < widths[first_wide] >= widths[index]
        # A title such as "Notes:" or "ID, 42" has a familiar word too, but a fuller header follows it.
        is_title = len(names) == 1 and any(
            width > widths[index] and (len(later) > 1 or names == {"note"})
            for width, later in zip(widths[index + 1 :], known[index + 1 :], strict=True)
        )
        names_needed = 2 if looks_like_data else 1
        if len(names) >= names_needed and not is_title:
            return index
    return first_wide
