"""What a formula is like, wherever it stands."""

import operator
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
_LOOKS_UP = re.compile(r"(?:[A-Z]IFS?|LOOKUP|MATCH|INDEX|OFFSET|RANK[.A-Z]*)\(")
_SWAPPABLE = re.compile(r"[-+*/]")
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
    looks_up: bool
    """Its references are keys and tables, and not terms."""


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
    skeleton = _LITERAL.sub("#", text)
    looks_up = bool(_LOOKS_UP.search(skeleton))
    return Traits(family, skeleton, literals, only_adds, is_aggregate, looks_up)


def are_twins(a: Formula, b: Formula) -> bool:
    """Whether two formulas share a reference, and differ in just one reference or operator."""
    x, y = traits_of(a), traits_of(b)
    if x.literals != y.literals or len({_SWAPPABLE.sub("~", z.skeleton) for z in (x, y)}) > 1:
        return False
    moved = sum(map(operator.ne, a.references, b.references))
    return moved < len(a.references) and moved + sum(map(operator.ne, x.skeleton, y.skeleton)) == 1
