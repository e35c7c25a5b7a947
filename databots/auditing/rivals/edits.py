"""Small changes to a cell's own formula, for faults that its neighbours may share."""

import re
from collections.abc import Iterator

import numpy as np

from databots.auditing.book import FormulaBook
from databots.auditing.reach import cells_of, counted_twice
from databots.auditing.rivals.rival import Origin, Rival
from databots.auditing.sheet import Content, FormulaSheet, Index, Label, moved
from databots.auditing.traits import traits_of
from databots.world import Area
from rspn.tables.formats import Formula, Reference

_PATCH = re.compile(r"(?<![\dE])\s*[-+]\s*(?!1$)[\d.]+$")
_MOST_OMITTED = 0.5
"""For each cell of a range. One that leaves out more is a part on purpose."""


def edits(book: FormulaBook, sheet: FormulaSheet) -> Iterator[Rival]:
    firsts: dict[tuple[int, int, int], Index] = {}
    for row, column in np.argwhere(sheet.family >= 0).tolist():
        index = row, column
        formula = sheet.formulas[sheet.cell(index)]
        traits, copies = traits_of(formula), [x.item(index) for x in sheet.copies]
        axis = int(copies[1] > copies[0])
        if traits.is_aggregate:
            yield from _longer(book, sheet, index, formula)
            yield from _once(sheet, index, formula, axis)
        if copies[axis] <= 2 and traits.literals and _PATCH.search(formula.pieces[-1]):
            pieces = *formula.pieces[:-1], _PATCH.sub("", formula.pieces[-1])
            if len(pieces) > 2 or traits.is_aggregate:
                yield Rival(index, formula._replace(pieces=pieces), Origin.UNPATCHED, axis)
        if "*" in traits.skeleton or "/" in traits.skeleton:
            first = firsts.setdefault((axis, index[1 - axis], sheet.family.item(index)), index)
            yield from _anchored(sheet, index, formula, axis, first) if first != index else ()


def summed(sheet: FormulaSheet, index: Index, terms: list[Index]) -> Formula:
    """The formula at `index` that adds up some cells one by one."""
    references = (Reference.to(sheet.area(term, term), *sheet.cell(index)) for term in terms)
    return Formula(("=", *"+" * (len(terms) - 1), ""), tuple(references))


def _once(sheet: FormulaSheet, index: Index, formula: Formula, axis: int) -> Iterator[Rival]:
    cell = sheet.cell(index)
    if subtotals := counted_twice(sheet, cell, formula):
        members = cells_of(sheet, cell, formula).difference(*subtotals.values())
        terms = [x for x in members if len(x) == 2 and sheet.content[x] != Content.BLANK]
        if terms and all(len(x) == 2 for x in members):
            yield Rival(
                index, summed(sheet, index, sorted(terms)), Origin.ONCE, axis, min(subtotals)
            )


def _longer(
    book: FormulaBook, sheet: FormulaSheet, index: Index, formula: Formula
) -> Iterator[Rival]:
    """Ranges of one length, as SUMIF has them, grow together."""
    cell = sheet.cell(index)
    for reference in formula.references:
        area = reference.area(*cell)
        sizes = area.bottom - area.top, area.right - area.left
        home = book.sheet(reference.sheet) if reference.prefix else sheet
        if min(sizes) > 1 or max(sizes) == 1 or home is None or min(area) < 0:
            continue
        axis = int(sizes[1] > 1)
        if sheet.copies[axis][index] > 2 and not reference.fixed[axis + 2]:
            continue  # a moving window or a running total
        own = index if home is sheet and area[1 - axis] == cell[1 - axis] else None
        if omitted := _omitted(home, area, axis, own):
            lines = [home.cell(x)[axis] for x in omitted]
            changes = min(0, min(lines) - area[axis]), max(0, max(lines) + 1 - area[axis + 2])
            references = tuple(
                x.stretched(axis, *changes) if x.area(*cell)[axis::2] == area[axis::2] else x
                for x in formula.references
            )
            longer, first = (
                formula._replace(references=references),
                omitted[0] if home is sheet else None,
            )
            yield Rival(
                index, longer, Origin.LONGER, 1 - axis, first, share=len(omitted) / max(sizes)
            )
            return


def _omitted(sheet: FormulaSheet, area: Area, axis: int, total: Index | None) -> list[Index]:
    """The numbers next to a range that nothing else adds up. `total` is in line with the range."""
    slices = sheet.slices(area)
    along, across = slices[axis], slices[1 - axis]
    if along.start == along.stop or across.start == across.stop:
        return []
    corner, lines, omitted = (slices[0].start, slices[1].start), sheet.lines[axis], []
    most = max(1, _MOST_OMITTED * (area[axis + 2] - area[axis]))
    is_used = sheet.is_used[axis if total else 2]
    for position, edge, step in (
        (along.stop, area[axis + 2] - 1, 1),
        (along.start - 1, area[axis], -1),
    ):
        # Blanks may lie between a range and its total. Any other end must touch what it omits.
        toward_total = total is not None and (total[axis] - position) * step >= 0
        found: list[Index] = []
        while 0 <= position < len(lines) and (total or step > 0) and len(found) <= most:
            index = moved(corner, axis, position)
            is_number = sheet.content[index] == Content.NUMBER
            if index == total or sheet.is_heading[index]:
                break
            if not toward_total and not (is_number and lines[position] == edge + step):
                break
            is_total = sheet.labels[1 - axis][index] == Label.TOTAL
            if is_number and (is_used[index] or is_total or _adds_along(sheet, index, axis)):
                break
            found += [index] * bool(is_number)
            position, edge = position + step, lines[position]
        if len(found) <= most:
            omitted += [x for x in found if toward_total or not sheet.is_year[x]]
    return omitted


def _adds_along(sheet: FormulaSheet, index: Index, axis: int) -> bool:
    """Whether a cell is worked out from others in its line, as a subtotal or a ratio is."""
    cell, formula = sheet.cell(index), sheet.formula(index)
    areas = (x.area(*cell) for x in formula.references if not x.prefix) if formula else ()
    return any(area[1 - axis] == cell[1 - axis] for area in areas)


def _anchored(
    sheet: FormulaSheet, index: Index, formula: Formula, axis: int, first: Index
) -> Iterator[Rival]:
    """A rate or a total that the first copy refers to, and the others drift away from."""
    cell, origin = sheet.cell(index), sheet.cell(first)
    for number, reference in enumerate(formula.references):
        is_relative = not (reference.prefix or any(reference.fixed))
        if not (is_relative and reference.span(axis)[0] and reference[:2] == reference[2:4]):
            continue
        here, there = (sheet.content[sheet.slices(reference.area(*x))] for x in (cell, origin))
        if (there == Content.NUMBER).any() and not (here == Content.NUMBER).any():
            top, left, *_ = reference.area(*origin)
            references = list(formula.references)
            references[number] = Reference(top, left, top, left, (True,) * 4)
            yield Rival(
                index, formula._replace(references=tuple(references)), Origin.ANCHORED, axis, first
            )
            return
