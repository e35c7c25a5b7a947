"""What one cell holds, whatever its column: a blank, an error, a label, a number or a date."""

import contextlib
import enum
import math
import re
import unicodedata
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rspn.tables.columns.dates import parse_days
from rspn.tables.columns.numerals import decimal_mark, parse_numbers

TEXT = np.dtypes.StringDType()
"""A short cell takes 16 bytes this way, a quarter of what a Python string does."""
UNCOMPUTED = "#UNCOMPUTED!"
"""Stands for a formula that was saved without its value."""
NO_STORED_VALUE = (
    "is a formula with no stored value. Open the file in a spreadsheet program, recalculate it "
    "and save it."
)
ERRORS = frozenset(
    ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"]
)
MISSING = frozenset(["", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "\\n"]) | {
    error.lower() for error in ERRORS
}
"""In lower case, what stands for a blank in any column."""
NO_NUMBER = MISSING | {"none", "missing", "unknown", "-", "--", "–", "—", "?", ".", "..", "..."}
"""In lower case, what people write where a number or a date is lacking."""
BLANKS = {"", "NA", "NaN", "nan", "NaT", "NULL", "null", "None", "<NA>", "\\N", UNCOMPUTED}
"""How programs write a blank. What people write, such as n/a, is worth showing."""

Array = NDArray[np.float64]
Mask = NDArray[np.bool_]

_ALL_ONES = str.maketrans("0123456789", "1" * 10)
_BARE = {
    mark: str.maketrans({mark: ".", other: None, "(": "-", "−": "-", "%": "e-2"})
    for mark, other in (".,", ",.")
}
_DECORATION = re.compile(r"[^\d.eE\x1f-]+|(?<![\d.])[eE]|[eE](?![-+\d])")
_CODE, _RESAVED = re.compile(r"\d+(\.\d+)?"), re.compile(r"^0+(?=\d)|\.0+$|(?<=\.\d)0$")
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


def tidy(text: str) -> str:
    """Text without stray spaces, and with each accent in its one-character form."""
    return " ".join(unicodedata.normalize("NFC", text.replace("\0", "")).split())


def fold(text: str) -> str:
    """What is left of a label when letter case, letter width and a full stop do not count."""
    return unicodedata.normalize("NFKC", text).casefold().removesuffix(".")


def loose_indices(labels: list[str]) -> dict[str, int]:
    """Each label's index by its folded text, and a code's also as a spreadsheet saves it again."""
    forms = [(fold(label), index) for index, label in enumerate(labels)]
    forms += [(_RESAVED.sub("", text), index) for text, index in forms if _CODE.fullmatch(text)]
    return dict(reversed(forms))


def label_indices(texts: list[str], labels: list[str], other: int = -1) -> NDArray[np.intp]:
    """Each text's index among `labels`, or `other`. An exact match comes before a loose one."""
    exact, loose = {label: at for at, label in enumerate(labels)}, loose_indices(labels)
    return np.array([exact[x] if x in exact else loose.get(fold(x), other) for x in texts], np.intp)


def kinds_of(text: NDArray[Any]) -> NDArray[np.uint8]:
    """The Kind of each text in a list. With every digit made 1, few distinct ones are left."""
    kinds = np.zeros(len(text), np.uint8)
    for start in range(0, len(text), _CHUNK):
        shapes = _all_at_once(text[start : start + _CHUNK], lambda x: x.translate(_ALL_ONES))
        places, distinct = pd.factorize(shapes)
        kinds[start : start + _CHUNK] = np.array([_kind(shape) for shape in distinct])[places]
    return kinds


def values_of(numerals: NDArray[Any]) -> Array:
    """A quick reading of texts of the kind NUMBER, with one decimal mark for them all."""
    mark = decimal_mark(numerals[:: 1 + len(numerals) // 200].tolist()) or "."
    if mark == ".":
        with contextlib.suppress(ValueError):
            return numerals.astype(np.float64)
    bare = _all_at_once(numerals, lambda x: _DECORATION.sub("", x.translate(_BARE[mark])))
    return np.asarray(pd.to_numeric(bare, errors="coerce"), np.float64)


def _all_at_once(text: NDArray[Any], change: Callable[[str], str]) -> NDArray[np.object_]:
    """Changing one long text is many times quicker than changing each short one."""
    cells = text.tolist()
    changed = change("\x1f".join(cells)).split("\x1f")
    return np.array(changed if len(changed) == len(cells) else [*map(change, cells)], object)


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
