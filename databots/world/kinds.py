"""What a cell holds, however it was saved."""

import enum
import math
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.tables.column import ERRORS, NO_NUMBER, UNCOMPUTED
from rspn.tables.dates import parse_days
from rspn.tables.numerals import parse_numbers

_ALL_ONES = str.maketrans("0123456789", "1" * 10)
_CHUNK = 200_000


class Kind(enum.IntEnum):
    EMPTY = 0
    NUMBER = 1
    DATE = 2
    TEXT = 3
    BOOLEAN = 4
    ERROR = 5
    MISSING = 6
    """A mark such as NA or a dash."""


def kinds_of(text: NDArray[Any]) -> NDArray[np.uint8]:
    """The Kind of each text in a list. With every digit made 1, few distinct ones are left."""
    kinds = np.zeros(len(text), np.uint8)
    for start in range(0, len(text), _CHUNK):
        cells = text[start : start + _CHUNK].tolist()
        shapes = "\x1f".join(cells).translate(_ALL_ONES).split("\x1f")
        if len(shapes) != len(cells):
            shapes = [cell.translate(_ALL_ONES) for cell in cells]
        places, distinct = pd.factorize(np.array(shapes, object))
        kinds[start : start + _CHUNK] = np.array([_kind(shape) for shape in distinct])[places]
    return kinds


@lru_cache(50_000)
def _kind(shape: str) -> int:
    shape = shape.strip()
    if not shape:
        return Kind.EMPTY
    if shape.replace("1", "0") in ERRORS or shape == UNCOMPUTED:
        return Kind.ERROR
    if shape.lower() in NO_NUMBER:
        return Kind.MISSING
    if "1" not in shape:
        return Kind.BOOLEAN if shape.lower() in ("true", "false") else Kind.TEXT
    if not math.isnan(parse_numbers([shape], None, ".")[0]):
        return Kind.NUMBER
    return Kind.TEXT if math.isnan(parse_days([shape], "dmy")[0]) else Kind.DATE
