"""A database's rows as an rspn Table."""

import sys
import zlib
from collections.abc import Iterable, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rspn.tables.columns.cells import TEXT, Array
from rspn.tables.columns.column import Column, Spelling
from rspn.tables.columns.table import Table, typed_cells

Rows = Sequence[Sequence[Any]]
_Cells = tuple[NDArray[Any] | None, Array]
_NUMBERS = {int, float, Decimal, type(None)}
_LONGEST_TEXT = 1000


def to_table(
    batches: Iterable[Rows],
    names: list[str],
    spelling: Spelling,
    first: int = 0,
    cut_texts: bool = True,
) -> Table:
    """Each batch shrinks to arrays as it arrives. `first` rows of the table came before these."""
    longest = _LONGEST_TEXT if cut_texts else sys.maxsize
    parts = [
        [_cells(values, longest) for values in zip(*rows, strict=True)] for rows in batches if rows
    ]
    columns = [
        Column(name, partial(_where, name, first), spelling, *_joined([p[place] for p in parts]))
        for place, name in enumerate(names)
    ]
    return Table(columns, np.arange(sum(len(part[0][1]) for part in parts)))


def _where(name: str, first: int, row: int) -> str:
    return f"Record {first + row + 1} of {name!r}"


def _cells(values: Sequence[Any], longest: int) -> _Cells:
    """Numbers need no text. SQLite lets any cell hold any type, whatever its column declares."""
    kinds = set(map(type, values))
    if kinds <= _NUMBERS:
        stored = np.array(values, np.float64)
        if not (np.abs(stored) >= 2**53).any():
            return None, stored
    if kinds == {str} and max(map(len, values)) <= longest:
        return np.array(values, TEXT), np.full(len(values), np.nan)
    return typed_cells(_plain(value, longest) for value in values)


def _plain(value: Any, longest: int) -> Any:
    """A checksum keeps two long values apart, so that their rows do not pass for repeats."""
    if isinstance(value, bytes | memoryview):
        return f"<{len(value)} bytes, {zlib.crc32(value):08x}>"
    if isinstance(value, str) and len(value) > longest:
        return f"{value[:longest]}… <{zlib.crc32(value.encode()):08x}>"
    return float(value) if isinstance(value, Decimal) else value


def _joined(parts: list[_Cells]) -> _Cells:
    stored = np.concatenate([np.empty(0), *(numbers for _, numbers in parts)])
    if all(text is None for text, _ in parts):
        return None, stored
    texts = [typed_cells(numbers.tolist())[0] if text is None else text for text, numbers in parts]
    return np.concatenate(texts), stored
