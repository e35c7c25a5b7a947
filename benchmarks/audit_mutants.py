"""Real sheets with faults planted in them, as in mutation testing.

The labelled faults of real workbooks come in a few long runs, which cannot tell two methods apart.
These are many and independent. They share no code with the faults that the nets are trained on.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from databots.auditing.book import FormulaBook
from databots.auditing.sheet import Cell, FormulaSheet
from databots.auditing.traits import traits_of
from databots.world import Book, Format, open_book
from rspn.tables.columns import UNCOMPUTED
from rspn.tables.formats import Cells, Formula, Patch

FAULTS_A_SHEET, MOST_CELLS = 3, 6000
Content = Formula | float | None


class Mutant(NamedTuple):
    """`true` has the formula that each faulty cell had, and `kinds` what was done to it."""

    book: FormulaBook
    sheet: FormulaSheet
    true: dict[Cell, Formula]
    kinds: dict[Cell, str]


def pasted(random: Random, formula: Formula, value: float) -> Content:
    return round(value, random.choice([2 + 2 * (abs(value) < 1), 12]))


def stale(random: Random, formula: Formula, value: float) -> Content:
    return round(value * random.lognormvariate(0, 0.1), 2 * (value % 1 != 0) + 2 * (abs(value) < 1))


def slipped(random: Random, formula: Formula, value: float) -> Content:
    references, step = list(formula.references), random.choice([-1, 1])
    number = random.randrange(len(references))
    references[number] = references[number].stretched(random.randrange(2), step, step)
    return formula._replace(references=tuple(references))


def short(random: Random, formula: Formula, value: float) -> Content:
    first, *rest = formula.references
    axes = [axis for axis in (0, 1) if first.span(axis)[1] - first.span(axis)[0] > 1]
    ends = random.choice([(0, -1), (0, -1), (1, 0)])
    return formula._replace(references=(first.stretched(axes[0], *ends), *rest)) if axes else None


def patched(random: Random, formula: Formula, value: float) -> Content:
    amount = float(f"{abs(value) * random.uniform(0.02, 0.2):.2g}")
    last = (
        f"{formula.pieces[-1]}{random.choice('+-')}{np.format_float_positional(amount, trim='-')}"
    )
    return formula._replace(pieces=(*formula.pieces[:-1], last))


def swapped(random: Random, formula: Formula, value: float) -> Content:
    first, second, *rest = formula.pieces
    second = re.sub(r"^[-+*/]", lambda x: "+-/*"["-+*/".index(x[0])], second)
    return formula._replace(pieces=(first, second, *rest))


MUTATIONS: list[Callable[[Random, Formula, float], Content]] = [
    *(pasted, stale) * 2,
    *(slipped, short, patched, swapped),
]


def mutants(path: Path, count: int, seed: int = 0) -> Iterator[Mutant]:
    """`count` faulty copies of a workbook's sheets, which take turns."""
    book, random = open_book(path, hidden=True), Random(f"{path.name} {seed}")
    whole = FormulaBook(book.whole)
    sheets = [x for page in book.pages if page.formulas and (x := whole.sheet(page.name))]
    sheets = [x for x in sheets if np.prod(x.shape) <= MOST_CELLS and _families(x)]
    random.shuffle(sheets)
    for sheet in (sheets * count)[:count]:
        yield _mutant(book, sheet, dict(_faults(random, whole, sheet)))


def _families(sheet: FormulaSheet) -> list[list[Cell]]:
    """The copies of each formula that gives a number from its own sheet."""
    families = defaultdict(list)
    for cell, formula in sheet.formulas.items():
        value = sheet.window.stored[sheet.index(cell)]
        if _is_local(formula) and np.isfinite(value) and value:
            families[traits_of(formula).family].append(cell)
    return list(families.values())


def _is_local(formula: Formula) -> bool:
    references = formula.references
    return formula.is_plain and bool(references) and not any(x.prefix for x in references)


def _faults(
    random: Random, book: FormulaBook, sheet: FormulaSheet
) -> Iterator[tuple[Cell, tuple[str, Content]]]:
    """Each formula is as likely as any other, however often it was copied. Wrong ones must show."""
    families = _families(sheet)
    for copies in random.sample(families, min(FAULTS_A_SHEET, len(families))):
        cell = random.choice(copies)
        value = sheet.numbers.item(sheet.index(cell))
        for mutation in random.sample(MUTATIONS, len(MUTATIONS)):
            content = mutation(random, sheet.formulas[cell], value)
            if isinstance(content, Formula):
                areas = [x.area(*cell) for x in content.references]
                is_legal = all(min(x) >= 0 and not x.holds(*cell) for x in areas)
                wrong = book.value(sheet, cell, content) if is_legal else None
                content = (
                    content if isinstance(wrong, float) and not np.isclose(wrong, value) else None
                )
            if content is not None:
                yield cell, (mutation.__name__, content)
                break


def _mutant(book: Book, sheet: FormulaSheet, faults: dict[Cell, tuple[str, Content]]) -> Mutant:
    window, formulas = sheet.window, dict(sheet.formulas)
    cells = Cells(window.written.copy(), window.stored.copy(), window.flags.copy())
    for cell, (_, content) in faults.items():
        if isinstance(content, Formula):
            formulas[cell] = content
        else:
            del formulas[cell]
            cells.stored[sheet.index(cell)] = content
            cells.flags[sheet.index(cell)] &= ~np.uint8(Format.FORMULA)
    for index in (sheet.index(cell) for cell, formula in formulas.items() if _is_local(formula)):
        if np.isfinite(cells.stored[index]):
            cells.written[index], cells.stored[index] = UNCOMPUTED, np.nan
    patch = Patch(*map(np.array, sheet.lines), cells)
    page = replace(book.whole[sheet.name](), patches=[patch], read_formulas=lambda: formulas)
    changed = FormulaBook(book.whole | {sheet.name: lambda: page})
    changed.calculate(own := changed.sheet(sheet.name))
    true = {cell: sheet.formulas[cell] for cell in faults}
    return Mutant(changed, own, true, {cell: kind for cell, (kind, _) in faults.items()})
