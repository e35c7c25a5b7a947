"""A workbook's sheets, and what a formula would give in one of their cells."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import formualizer
import numpy as np

from databots.auditing.sheet import Cell, FormulaSheet, TooLarge
from databots.world import Page
from rspn.tables.columns import ERRORS, UNCOMPUTED
from rspn.tables.formats import Formula

Value = float | str | None
"""None where the library could not tell."""
_KINDS = {"#DIV/0!": "Div", "#N/A": "Na", "#VALUE!": "Value", "#REF!": "Ref", "#NUM!": "Num"}
_SURE_ERRORS = {"Div": "#DIV/0!", "Na": "#N/A", "Value": "#VALUE!", "Num": "#NUM!"}
"""Any other may only mean that the library lacks a function or a sheet."""
_UNKNOWN = formualizer.LiteralValue.error("Name", None)
_MOST_MILLISECONDS = 20_000


class FormulaBook:
    """Reads a sheet when it is first asked for."""

    def __init__(self, pages: Mapping[str, Callable[[], Page]]) -> None:
        self._pages = {name.casefold(): page for name, page in pages.items()}
        self._sheets: dict[str, FormulaSheet | None] = {}
        self._calculator = _Calculator()

    def sheet(self, name: str) -> FormulaSheet | None:
        """None if it lies in another file, or is too large."""
        key = name.casefold()
        if key not in self._sheets:
            self._sheets[key] = None
            with contextlib.suppress(TooLarge):
                self._sheets[key] = FormulaSheet(self._pages[key]()) if key in self._pages else None
        return self._sheets[key]

    def value(self, sheet: FormulaSheet, cell: Cell, formula: Formula) -> Value:
        """What `formula` would give in `cell`, from the stored values of the other cells."""
        others = [self.sheet(x.sheet) for x in formula.references if x.prefix]
        for each in (sheet, *others):
            if each is None:
                return None
            self._calculator.load(each)
        self._calculator.enter(sheet, cell, formula)
        value = self._calculator.result(sheet, cell)
        self._calculator.restore(sheet, cell)
        return value

    def calculate(self, *sheets: FormulaSheet) -> None:
        """Fill in the formulas that were saved without values, as some programs write them."""
        calculator, waiting = _Calculator(), list(sheets)
        lacking: dict[FormulaSheet, list[Cell]] = {}
        while waiting:
            if (sheet := waiting.pop()) not in lacking:
                cells = lacking[sheet] = list(_uncomputed(sheet))
                names = {x.sheet for cell in cells for x in sheet.formulas[cell].references}
                waiting += filter(None, map(self.sheet, names - {""}))
        if not any(lacking.values()):
            return
        for sheet in lacking:
            calculator.load(sheet)
        for sheet, cells in lacking.items():
            for cell in cells:
                calculator.enter(sheet, cell, sheet.formulas[cell])
        with contextlib.suppress(RuntimeError, formualizer.ExcelEvaluationError):
            calculator.engine.evaluate_all()
            for sheet, cells in lacking.items():
                values = ((cell, calculator.held(sheet, cell)) for cell in cells)
                sheet.with_results({cell: value for cell, value in values if value is not None})


def _uncomputed(sheet: FormulaSheet) -> Iterator[Cell]:
    for row, column in np.argwhere(sheet.window.written == UNCOMPUTED).tolist():
        index = row, column
        if (formula := sheet.formula(index)) and formula.is_plain:
            yield sheet.cell(index)


class _Calculator:
    """A formualizer workbook, which counts rows and columns from 1."""

    def __init__(self) -> None:
        limits = formualizer.EvaluationConfig()
        limits.enable_parallel, limits.max_eval_time_ms = False, _MOST_MILLISECONDS
        mode = formualizer.WorkbookMode.Ephemeral
        config = formualizer.WorkbookConfig(mode=mode, eval_config=limits, enable_changelog=False)
        self.engine = formualizer.Workbook(config=config)
        self.engine.set_temporal_egress("serial")
        self._loaded: dict[FormulaSheet, Any] = {}

    def load(self, sheet: FormulaSheet) -> None:
        if sheet in self._loaded:
            return
        values = self._loaded[sheet] = sheet.numbers.astype(object)
        others = np.isnan(sheet.numbers)
        values[others] = [_literal(text) for text in sheet.window.written[others].tolist()]
        self.engine.add_sheet(sheet.name)
        for down in _adjacent(sheet.lines[0]):
            for across in _adjacent(sheet.lines[1]):
                top, left = sheet.cell((down.start, across.start))
                block = values[down, across].tolist()
                self.engine.set_values_batch(sheet.name, top + 1, left + 1, block)

    def enter(self, sheet: FormulaSheet, cell: Cell, formula: Formula) -> None:
        place = sheet.name, cell[0] + 1, cell[1] + 1
        try:
            self.engine.set_formula(*place, formula.at(*cell, names=False))
        except (RuntimeError, formualizer.ExcelEvaluationError):
            self.engine.set_value(*place, _UNKNOWN)

    def restore(self, sheet: FormulaSheet, cell: Cell) -> None:
        value = self._loaded[sheet][sheet.index(cell)]
        self.engine.set_value(sheet.name, cell[0] + 1, cell[1] + 1, value)

    def result(self, sheet: FormulaSheet, cell: Cell) -> Value:
        try:
            return _plain(self.engine.evaluate_cell(sheet.name, cell[0] + 1, cell[1] + 1))
        except (RuntimeError, formualizer.ExcelEvaluationError):
            return None

    def held(self, sheet: FormulaSheet, cell: Cell) -> Value:
        return _plain(self.engine.get_value(sheet.name, cell[0] + 1, cell[1] + 1))


def _adjacent(lines: list[int]) -> list[slice]:
    cuts = [0, *(np.flatnonzero(np.diff(lines) > 1) + 1).tolist(), len(lines)]
    return [slice(a, b) for a, b in itertools.pairwise(cuts) if a < b]


def _literal(text: str) -> Any:
    if text in ERRORS or text == UNCOMPUTED:
        return formualizer.LiteralValue.error(_KINDS.get(text, "Name"), None)
    return {"": None, "TRUE": True, "FALSE": False}.get(text, text)


def _plain(value: Any) -> Value:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return float(value)
    if isinstance(value, dict):
        return _SURE_ERRORS.get(value.get("kind", ""))
    return value if isinstance(value, str) else None
