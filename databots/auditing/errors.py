"""Error values, traced to the cells where they begin."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from databots.auditing.book import FormulaBook
from databots.auditing.circles import Place, circles
from databots.auditing.sheet import Content, FormulaSheet, Index
from databots.world import Area

_MOST_IN_A_RANGE = 200
"""A formula counts as spoiled by only so many errors of one range."""
_MOST_STEPS = 2_000_000
"""Past these, a spoiled cell is counted for only one of its sources."""


class ErrorSource(NamedTuple):
    sheet: FormulaSheet
    at: Index
    spoils: int
    is_circular: bool


def error_sources(book: FormulaBook, sheets: list[FormulaSheet]) -> Iterator[ErrorSource]:
    """The errors of `sheets` that no other of theirs explains, and circular references.

    =NA() is meant, and is none.
    """
    errors = [
        (sheet, (row, column))
        for sheet in sheets
        for row, column in np.argwhere(sheet.content == Content.ERROR).tolist()
    ]
    dependents: dict[Place, list[Place]] = defaultdict(list)
    in_range: dict[tuple[FormulaSheet, Area], list[Place]] = {}
    sources: list[Place] = []
    others: list[Place] = []
    for place in errors:
        causes = []
        for home, area in _areas(book, *place):
            if home in sheets:
                if (home, area) not in in_range:
                    in_range[home, area] = _errors_in(home, area)
                causes += in_range[home, area]
        for cause in causes:
            dependents[cause].append(place)
        (others if causes else sources).append(place)
    reached: set[Place] = set()
    steps = 0
    circular = dict.fromkeys(circles(book, sheets))
    sources += circular
    # What no source reaches lies on a circle too, through a function such as IF.
    for order, place in enumerate(sources + others):
        if order < len(sources) or place not in reached:
            spoiled = _spoiled(place, dependents, reached if steps > _MOST_STEPS else set())
            steps += len(spoiled)
            reached |= spoiled
            formula = place[0].formula(place[1])
            if not (formula and "NA()" in "".join(formula.pieces).upper()):
                yield ErrorSource(*place, len(spoiled - {place}), place in circular)


def _areas(
    book: FormulaBook, sheet: FormulaSheet, index: Index
) -> Iterator[tuple[FormulaSheet | None, Area]]:
    formula = sheet.formula(index)
    for reference in formula.references if formula else ():
        yield (
            book.sheet(reference.sheet) if reference.prefix else sheet,
            reference.area(*sheet.cell(index)),
        )


def _errors_in(sheet: FormulaSheet, area: Area) -> list[Place]:
    down, across = sheet.slices(area)
    found = np.argwhere(sheet.content[down, across] == Content.ERROR)[:_MOST_IN_A_RANGE]
    return [(sheet, (down.start + row, across.start + column)) for row, column in found.tolist()]


def _spoiled(
    source: Place, dependents: dict[Place, list[Place]], counted: set[Place]
) -> set[Place]:
    spoiled, waiting = set(), [source]
    while waiting:
        for place in dependents.get(waiting.pop(), ()):
            if place not in spoiled and place not in counted:
                spoiled.add(place)
                waiting.append(place)
    return spoiled
