"""Numbers and dates that were read, but that are not written as the rest of their column is."""

import re

import numpy as np
import pandas as pd

from databots.words.coding import Indices
from rspn.tables import Column

_FEWEST, _RARE = 20, 0.12
_NUMERAL = re.compile(r"[-+−(]*\d(?:[\d.,'’\s]*\d)?(?:[eE][-+]?\d+)?|[-+−().\s]")
_ISO_TIME = re.compile(r"(?<=\d{4}-\d\d-\d\d)[ T][\d:.]+(Z|[-+][\d:]+)?$")
_ONES = str.maketrans("023456789", "1" * 9)


def other_forms(column: Column, rows: Indices) -> tuple[Indices, Indices, int]:
    """The indices in `rows` of such cells, a code for each one's form, and a usual cell's index.

    A number's form is its unit, as in "12 oz." among "12 oz". A date's is its order and marks.
    """
    nothing = rows[:0], rows[:0], 0
    if column.amounts is None or (column.kind == "number" and column.is_plain):
        return nothing
    is_typed = np.isfinite(column.amounts[rows])
    if column.stored is not None:
        is_typed &= np.isnan(column.stored[rows])
    read = np.flatnonzero(is_typed)
    if len(read) < _FEWEST:
        return nothing
    shapes = [text.translate(_ONES) for text in column.text[rows[read]].tolist()]
    indices, texts = pd.factorize(np.array(shapes, object))
    form = _date_form if column.kind == "date" else _unit_form
    forms = pd.factorize(np.array([form(text.strip()) for text in texts], object))[0][indices]
    counts = np.bincount(forms)
    is_other = forms != counts.argmax()
    if column.kind == "date" and is_other.mean() > _RARE:  # it has several ways, and reads them all
        return nothing
    return read[is_other], forms[is_other], int(read[is_other.argmin()])


def _unit_form(text: str) -> str:
    return _NUMERAL.sub("", text) + "." * text.endswith(".")


def _date_form(text: str) -> str:
    """1/2/2024 and 10/12/2024 have one form, and a time after an ISO date makes no other."""
    text = re.sub(r"[^\W\d]+\.?", "a", _ISO_TIME.sub("", text))
    return re.sub(r"(?<!\d)\d\d?(?!\d)|(?<=:\d\d)\.\d+", "9", text)
