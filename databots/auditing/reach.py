"""What lies in the cells that a formula refers to."""

import itertools
from typing import NamedTuple

import numpy as np

from databots.auditing.book import FormulaBook
from databots.auditing.sheet import Cell, Content, FormulaSheet, Index
from databots.auditing.traits import traits_of
from rspn.tables.formats import Formula

_MOST_LISTED = 400
_MOST_FOLLOWED = 8


class Reach(NamedTuple):
    """Counts of cells. A `lone` cell is referred to by itself, and not as part of a range."""

    figures: int
    texts: int
    lone_blanks: int
    lone_texts: int
    is_whole: bool
    """No reference lies off the sheet, or takes in the formula's own cell."""


def reach_of(book: FormulaBook, sheet: FormulaSheet, cell: Cell, formula: Formula) -> Reach:
    figures = texts = lone_blanks = lone_texts = 0
    for reference in formula.references:
        area = reference.area(*cell)
        home = book.sheet(reference.sheet) if reference.prefix else sheet
        if area.top < 0 or area.left < 0 or (home is sheet and area.holds(*cell)):
            return Reach(0, 0, 0, 0, False)
        if home is None:
            figures += 1
            continue
        contents = home.content[home.slices(area)].tobytes()
        words, blanks = contents.count(Content.TEXT), contents.count(Content.BLANK)
        figures += len(contents) - words - blanks
        if area.bottom - area.top == area.right - area.left == 1:
            lone_blanks, lone_texts = lone_blanks + (blanks == len(contents)), lone_texts + words
        else:
            texts += words
    return Reach(figures, texts, lone_blanks, lone_texts, True)


def cells_of(sheet: FormulaSheet, cell: Cell, formula: Formula) -> set[tuple]:
    """The indices that it refers to, without spacers. A long or far range is one member."""
    members: set[tuple] = set()
    for reference in formula.references:
        area = reference.area(*cell)
        down, across = sheet.slices(area)
        rows, columns = range(down.start, down.stop), range(across.start, across.stop)
        if reference.prefix and reference.sheet != sheet.name:
            members.add((reference.sheet, *area))
        elif len(rows) * len(columns) > _MOST_LISTED:
            members.add(("", *area))
        elif area.bottom - area.top == area.right - area.left == 1:
            members.add((rows[0], columns[0]) if rows and columns else ("", *area))
        else:
            kept = sheet.is_data[down, across].ravel().tolist()
            members.update(itertools.compress(itertools.product(rows, columns), kept))
    return members


def refers_to(formula: Formula, own: Cell, cell: Cell) -> bool:
    return any(not x.prefix and x.area(*own).holds(*cell) for x in formula.references)


def leads_to(sheet: FormulaSheet, indices: list[Index], cell: Cell) -> bool:
    """Whether one of some cells refers to `cell`, directly or through a few other formulas."""
    queue = [sheet.cell(x) for x in indices if sheet.family[x] >= 0]
    most = len(queue) + _MOST_FOLLOWED
    for own in queue:
        formula = sheet.formulas[own]
        if refers_to(formula, own, cell):
            return True
        if len(queue) < most:
            further = (x.area(*own)[:2] for x in formula.references if not x.prefix)
            queue += [x for x in further if x in sheet.formulas and x not in queue]
    return False


def counted_twice(sheet: FormulaSheet, cell: Cell, formula: Formula) -> dict[Index, set[Index]]:
    """The subtotals that a sum adds up together with their own terms, and those terms."""
    is_running_or_far = any(x.prefix or x.fixed[:2] != x.fixed[2:] for x in formula.references)
    if is_running_or_far or not traits_of(formula).only_adds:
        return {}
    areas = [sheet.slices(reference.area(*cell)) for reference in formula.references]
    subtotals = [
        (down.start + i, across.start + j)
        for down, across in areas
        if sheet.is_aggregate[down, across].any()
        for i, j in np.argwhere(sheet.is_aggregate[down, across])[:_MOST_LISTED].tolist()
    ]
    found = {}
    for index in subtotals:
        inner, own = sheet.formulas[sheet.cell(index)], sheet.cell(index)
        corners = (reference.area(*own)[:2] for reference in inner.references)
        is_sum = traits_of(inner).only_adds or traits_of(inner).skeleton == "=SUBTOTAL(#,@)"
        if is_sum and all(refers_to(formula, cell, corner) for corner in corners):
            found[index] = {x for x in cells_of(sheet, own, inner) if len(x) == 2}
    return found
