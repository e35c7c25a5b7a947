"""Remarks below a table."""

import re
import statistics

from rspn.tables.formats.grid import Places
from rspn.tables.layout.block import SAMPLE_ROWS, Block
from rspn.tables.layout.header import is_value

FOOTER_ROWS = 30
"""Notes and totals are sought among this many last rows."""
_RULE = re.compile(r"[-*=_~]{5,}")
_PROSE = re.compile(r"^[^\w\"']|:(?: |$)|\w{4}[.!]$|\d\.$")
"""A mark first, a label with a colon, or a sentence's end."""


def first_below_rule(block: Block) -> int:
    """A line such as `*****` ends the data, if no numbers or dates follow in their columns."""
    end = len(block)
    for row in range(len(block) - 1, max(0, len(block) - FOOTER_ROWS), -1):
        cells = block.row(row)
        if not block.typed.any() or any(block.typed[c] and is_value(x) for c, x in cells.items()):
            break
        if len(cells) == 1 and _RULE.fullmatch("".join(cells.values())):
            end = row
    return end


def note_kind(block: Block, row: int, above: Places) -> str | None:
    """What a row below the rows `above` is, if it is not data."""
    cells, words = block.row(row), block.words(row)
    first, text = next(iter(cells.items()), (0, ""))
    if text.startswith("```"):
        return "a note"
    set_apart = block.is_set_apart(row)
    if set_apart and not any(block.cells[:, column][above].filled.any() for column in cells):
        return "a stray cell"
    if first not in words or len(block.typed) < 2 or block.repeats(row, first, above):
        return None
    if len(cells) == 2 and text.endswith(":"):
        return "a note"
    if len(cells) > 1:
        return None
    if block.typed[first]:
        return "a note"
    labels = block.cells.written[above[:SAMPLE_ROWS], first].tolist()
    if _PROSE.search(text) and 2 * sum(bool(_PROSE.search(x)) for x in labels) < len(labels):
        return "a note" if is_lone_label(block, row) or ": " in text else None
    is_long = len(text.split()) > 2 * statistics.median([len(x.split()) for x in labels] or [0])
    return "a note" if is_lone_label(block, row) and (set_apart or is_long) else None


def is_lone_label(block: Block, row: int) -> bool:
    """Whether a row has just a text, where others have more. It may be a case that lacks cells."""
    return bool(block.usual.sum() > 1) and len(block.row(row)) == len(block.words(row)) == 1
