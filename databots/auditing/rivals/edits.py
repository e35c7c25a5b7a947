"""Small changes to a cell's own formula, for faults that its neighbours may share."""

import re
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from databots.auditing.book import FormulaBook
from databots.auditing.reach import cells_of, counted_twice
from databots.auditing.rivals.rival import Origin, Rival
from databots.auditing.sheet import Cell, Content, FormulaSheet, Index, Label, moved
from databots.auditing.traits import traits_of
from databots.world import Area
from rspn.tables.formats import Formula, Reference

_PATCH = re.compile(r"(?<![\dE])\s*[-+]\s*(?!1$)[\d.]+$")
_FEWEST_LISTED = 3
_MOST_OMITTED = 0.5
"""For each cell of a range. One that leaves out more is a part on purpose."""


def edits(book: FormulaBook, sheet: FormulaSheet) -> Iterator[Rival]:
    firsts: dict[tuple[int, int, int], Index] = {}
    rows_after = cache(_rows_after)  # copies look in one list
    for row, column in np.argwhere(sheet.family >= 0).tolist():
        index = row, column
        formula = sheet.formulas[sheet.cell(index)]
        traits, copies = traits_of(formula), [x.item(index) for x in sheet.copies]
        axis = int(copies[1] > copies[0])
        if traits.looks_up:
            yield from _whole_list(book, sheet, index, axis, rows_after)
        elif traits.is_aggregate:
            yield from _longer(book, sheet, index, formula)
            yield from _with_term(sheet, index, formula)
            yield from _once(sheet, index, formula, axis)
        if copies[axis] <= 2 and traits.literals and _PATCH.search(formula.pieces[-1]):
            pieces = *formula.pieces[:-1], _PATCH.sub("", formula.pieces[-1])
            if len(pieces) > 2 or traits.is_aggregate:
                yield Rival(index, formula._replace(pieces=pieces), Origin.UNPATCHED, axis)
        if traits.looks_up or "*" in traits.skeleton or "/" in traits.skeleton:
            first = firsts.setdefault((axis, index[1 - axis], sheet.family.item(index)), index)
            yield from _anchored(book, sheet, index, axis, first) if first != index else ()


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
            longer = _stretched(formula, cell, area, axis, changes)
            first = omitted[0] if home is sheet else None
            yield Rival(
                index, longer, Origin.LONGER, 1 - axis, first, share=len(omitted) / max(sizes)
            )
            return


def _with_term(sheet: FormulaSheet, index: Index, formula: Formula) -> Iterator[Rival]:
    """A total of single cells in its own line, which passes over one number that nothing uses."""
    if not traits_of(formula).only_adds or len(formula.references) < 2:
        return
    if any(x.prefix or x[:2] != x[2:4] or any(x.fixed) for x in formula.references):
        return
    axis = int(formula.references[0].top == 0)
    if any(x[:2][1 - axis] or x[:2][axis] >= 0 for x in formula.references):
        return
    cell = sheet.cell(index)
    terms = [sheet.index(x.area(*cell)[:2]) for x in formula.references]
    if [sheet.cell(x) for x in terms] != [x.area(*cell)[:2] for x in formula.references]:
        return  # one lies in an empty line, which has no index
    between = moved(index, axis, slice(min(terms)[axis], index[axis]))  # type: ignore[arg-type]
    is_omitted = (sheet.content[between] == Content.NUMBER) & ~sheet.is_used[axis][between]
    omitted = [moved(index, axis, min(terms)[axis] + x) for x in is_omitted.nonzero()[0].tolist()]
    omitted = [x for x in omitted if sheet.is_aggregate[x] or not _adds_along(sheet, x, axis)]
    is_total = sheet.labels[1 - axis][index] == Label.TOTAL
    if len(omitted) == 1 and (is_total or all(sheet.is_aggregate[x] for x in terms + omitted)):
        longer = summed(sheet, index, sorted(terms + omitted))
        if not counted_twice(sheet, cell, longer):
            yield Rival(index, longer, Origin.LONGER, 1 - axis, omitted[0], share=1 / len(terms))


def _stretched(
    formula: Formula, cell: Cell, area: Area, axis: int, changes: tuple[int, int]
) -> Formula:
    """Ranges over the same lines as `area` grow together, as those of SUMIF must."""
    references = (
        x.stretched(axis, *changes) if x.area(*cell)[axis::2] == area[axis::2] else x
        for x in formula.references
    )
    return formula._replace(references=tuple(references))


def _whole_list(
    book: FormulaBook,
    sheet: FormulaSheet,
    index: Index,
    axis: int,
    rows_after: Callable[[FormulaSheet, Area], int],
) -> Iterator[Rival]:
    """A lookup or a conditional sum, whose list has since grown."""
    cell = sheet.cell(index)
    formula = sheet.formulas[cell]
    for reference in formula.references:
        area = reference.area(*cell)
        home = book.sheet(reference.sheet) if reference.prefix else sheet
        is_moving = sheet.copies[0][index] > 1 and not reference.fixed[2]
        if home is None or is_moving or reference.name or min(area) < 0:
            continue
        if count := rows_after(home, area):
            longer = _stretched(formula, cell, area, 0, (0, count))
            first = home.index((area.bottom, area.left)) if home is sheet else None
            share = count / (area.bottom - area.top)
            yield Rival(index, longer, Origin.LONGER, axis, first, share=share)
            return


def _rows_after(sheet: FormulaSheet, area: Area) -> int:
    """How many rows like its last follow an area, unless they are too many to be left by chance."""
    (down, across), rows = sheet.slices(area), sheet.lines[0]
    if down.stop - down.start < _FEWEST_LISTED or rows[down.stop - 1] != area.bottom - 1:
        return 0
    most = max(1, int(_MOST_OMITTED * (area.bottom - area.top)))
    part = slice(down.stop - 1, down.stop + most + 1), across
    content = sheet.content[part]
    is_like = (content == content[0]).all(1) & (content != Content.BLANK).any(1)
    is_like &= ~((sheet.labels[1][part] == Label.TOTAL) | sheet.is_worked_down[part]).any(1)
    is_like &= np.diff(rows[part[0]], prepend=area.bottom - 2) == 1
    count = int(is_like.cumprod()[1:].sum())
    return count if count <= most else 0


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
    book: FormulaBook, sheet: FormulaSheet, index: Index, axis: int, first: Index
) -> Iterator[Rival]:
    """A rate, a total or a list that the first copy refers to, and the others drift away from."""
    cell, origin = sheet.cell(index), sheet.cell(first)
    formula = sheet.formulas[cell]
    references = tuple(
        Reference.to(x.area(*origin), 0, 0)._replace(fixed=(True,) * 4, prefix=x.prefix)
        if _drifts(book.sheet(x.sheet) if x.prefix else sheet, x, axis, origin, cell)
        else x
        for x in formula.references
    )
    if references != formula.references:
        yield Rival(index, formula._replace(references=references), Origin.ANCHORED, axis, first)


def _drifts(
    home: FormulaSheet | None, reference: Reference, axis: int, origin: Cell, cell: Cell
) -> bool:
    """A cell that no longer holds a number, or a range that took in all of a list and ran off."""
    start, end = reference.span(axis)
    if home is None or start == end == 0 or any(reference.fixed[axis::2]):
        return False
    if start == end:
        if reference.prefix or reference[:2] != reference[2:4]:
            return False
        here, there = (home.content[home.slices(reference.area(*x))] for x in (cell, origin))
        return bool((there == Content.NUMBER).any() and not (here == Content.NUMBER).any())
    last, beyond = (
        home.slices(reference.stretched(axis, end - start + step, step).area(*origin))
        for step in (0, 1)
    )
    is_item = (home.content[beyond] != Content.BLANK) & (
        home.labels[1 - axis][beyond] != Label.TOTAL
    )
    is_item &= ~home.is_aggregate[beyond] | home.is_aggregate[last].any()
    is_filled = (home.content[last] != Content.BLANK).any()
    return bool(end - start + 1 >= _FEWEST_LISTED and is_filled and not is_item.any())
