"""What a formula is like, wherever it stands."""

import re
from collections.abc import Hashable
from functools import lru_cache
from typing import NamedTuple

from rspn.tables.formats import Formula

_LITERAL = re.compile(r'"[^"]*"|(?<![\w.])\d*\.?\d+(?:E[-+]?\d+)?%?')
_NEEDLESS = re.compile(r"\s+|(?<=[=(])\+")
_WRAPPED = re.compile(r"=(?:SUM)?\(([^(),]*[-+*/][^(),]*)\)")
_ADDS = re.compile(r"=(?:SUM\(|[@+,()])*")
_MULTIPLIES = re.compile(r"=[@*()]*")
_FEW_CELLS = 8


class Traits(NamedTuple):
    family: Hashable
    """The same for copies, and for spellings such as =A1+B1, =+B1+A1 and =SUM(A1:B1)."""
    skeleton: str
    """Its text with @ for each reference and # for each literal."""
    literals: tuple[str, ...]
    only_adds: bool
    is_aggregate: bool
    """It takes in a range, or adds up cells."""


@lru_cache(50_000)
def traits_of(formula: Formula) -> Traits:
    references = formula.references
    text = _NEEDLESS.sub("", "@".join(formula.pieces).upper())
    if wrapped := _WRAPPED.fullmatch(text):
        text = f"={wrapped[1]}"
    spans = [(x.bottom - x.top + 1) * (x.right - x.left + 1) for x in references]
    has_range = any(x[:2] != x[2:4] or x.fixed[:2] != x.fixed[2:] for x in references)
    only_adds = bool(references and _ADDS.fullmatch(text))
    family: Hashable = text, references
    if only_adds and sum(spans) <= _FEW_CELLS and not any(any(x.fixed) for x in references):
        cells = (
            (x.prefix, row, column)
            for x in references
            for row in range(x.top, x.bottom + 1)
            for column in range(x.left, x.right + 1)
        )
        family = tuple(sorted(cells))
    elif only_adds or _MULTIPLIES.fullmatch(text):
        family = only_adds, tuple(sorted(references))
    is_aggregate = has_range or (only_adds and (len(references) > 1 or "SUM" in text))
    literals = tuple(_LITERAL.findall(text))
    return Traits(family, _LITERAL.sub("#", text), literals, only_adds, is_aggregate)
