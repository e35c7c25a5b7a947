"""The audit of a workbook's formulas as findings, and what it overrules among a table's own."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from databots.auditing import Audit, Content, ErrorSource, FormulaFault, FormulaSheet, audit, short
from databots.scanning.findings import Fault, Finding, Placed, TableScan
from databots.scanning.rules import error_finding
from databots.scanning.sources import Source
from rspn.tables import cell_name

Cell = tuple[int, int]
_STATEMENT_ROWS, _STATEMENT_SHARE = 2, 0.08
"""With so many rows worked out from the others, a table's rows are unlike, as in accounts."""
_OF_LIKE_ROWS = (Fault.REPEAT, Fault.SPELLING, Fault.BROKEN_RULE)
_LIST_ROWS = 15
_ROUNDING = 0.001


def check_formulas(source: Source, tables: list[TableScan]) -> tuple[list[Placed], list[str]]:
    """The findings that no table has yet, and notes. It revises the findings of `tables`."""
    result = audit(source.book) if source.book else Audit()
    found: dict[str, dict[Cell, Finding]] = defaultdict(dict)
    for error in result.errors:
        found[error.sheet.name][error.sheet.cell(error.at)] = _error(error)
    for fault in result.faults:
        # A repair that leaves an error as it is says less than the error does.
        if fault.changes_value or fault.cell not in found[fault.sheet]:
            found[fault.sheet][fault.cell] = _finding(fault, result.sheets[fault.sheet])
    placed = []
    for name, sheet in result.sheets.items():
        own = [table for table in tables if table.sheet == name]
        cells = dict(_wanted(source, name, own, found[name]))
        for table in own:
            _revise(table, sheet, cells, result.explained[name])
        placed += [Placed(source.file, name, cell_name(*at), x) for at, x in sorted(cells.items())]
    return placed, result.notes


def _finding(fault: FormulaFault, sheet: FormulaSheet) -> Finding:
    impact = 0.2
    if fault.changes_value:
        impact = 0.9
        if isinstance(fault.value, float) and isinstance(fault.expected, float):
            change = abs(fault.value - fault.expected) / max(abs(fault.value), abs(fault.expected))
            impact = 0.4 if change < _ROUNDING else 0.7 + 0.3 * min(1, change)
    return Finding(
        row=fault.cell[0] + 1,
        column=None,
        kind=Fault.MISSING_FORMULA if fault.is_typed else Fault.WRONG_FORMULA,
        why=fault.why,
        value=fault.value,
        expected=fault.expected,
        probability=fault.probability,
        impact=impact,
        repair=fault.repair,
        cause=fault.cause,
        formula=None if fault.is_typed else sheet.formulas.get(fault.cell),
    )


def _error(source: ErrorSource) -> Finding:
    sheet, index, spoils, is_circular = source
    cell, formula = sheet.cell(index), sheet.formula(index)
    finding = error_finding(cell[0] + 1, None, str(sheet.value(index)))
    if is_circular:
        why = "A circular reference, whose formula depends on its own result."
        finding = finding._replace(why=why, value=sheet.value(index), impact=0.9, cause=why)
    why = finding.why
    if formula and formula.is_plain:
        text = formula.at(*cell)
        if any(reference.sheet.startswith("[") for reference in formula.references):
            why = "A link to another file is broken."
        elif "#REF!" in text:
            why = error_finding(0, None, "#REF!").why
        why = f"{why[:-1]}: {short(text)}."
    if spoils:
        why += f" It spoils {spoils:,} other cell{'s' * (spoils > 1)}."
    return finding._replace(why=why, impact=min(1, finding.impact + 0.1 * np.log1p(spoils)))


def _wanted(
    source: Source, sheet: str, tables: list[TableScan], found: dict[Cell, Finding]
) -> Iterator[tuple[Cell, Finding]]:
    """Not in a column that is hidden or ignored, nor outside --range."""
    assert source.book
    hidden, options = set(source.book.page(sheet).hidden_columns.tolist()), source.options
    for (row, column), finding in found.items():
        around = (
            [x for x in tables if x.area.holds(row, column)]
            if options.range or options.ignore
            else []
        )
        is_ignored = options.ignore and any(column not in x.columns.values() for x in around)
        if column not in hidden and not is_ignored and (around or not options.range):
            yield (row, column), finding


def _revise(
    table: TableScan, sheet: FormulaSheet, found: dict[Cell, Finding], explained: set[Cell]
) -> None:
    """A cell that has a finding from both gets one, which is taken out of `found`."""
    is_statement, kept, had_error = _is_statement(table, sheet), [], set()
    has_repeats = any(x.kind == Fault.REPEAT for x in table.findings)
    unlike = _rows_of_new_results(table, sheet) if has_repeats else set()
    listed: dict[int, list[int]] = defaultdict(list)
    own = (
        (x.row - 1, table.columns[x.column]) for x in table.findings if x.column in table.columns
    )
    for row, column in (*found, *own):
        listed[row].append(column)
    for old in table.findings:
        cell = old.row - 1, table.columns.get(old.column or "", table.area.left)
        index = sheet.index(cell)
        if old.column and cell in found:
            new = found.pop(cell)
            is_guessed = new.kind == Fault.ERROR and not is_statement
            expected = old.expected if is_guessed else new.expected
            kept.append(new._replace(column=old.column, score=old.score, expected=expected))
        elif old.kind == Fault.ERROR and sheet.content[index] == Content.ERROR:
            had_error.add(old.row)  # it is reported at its source
        elif old.kind == Fault.WRONG_TOTAL:
            kept += [old] * bool(
                sheet.is_typed[index] and cell not in explained and not is_statement
            )
        elif old.kind == Fault.STRAY_TEXT:
            # In forms and accounts, text is mostly a label. It matters if a formula reads it.
            record = sheet.content[index[0], sheet.slices(table.area)[1]] != Content.BLANK
            is_list = not is_statement and (table.row_count >= _LIST_ROWS or bool(record.all()))
            kept += [old] * (is_list or not sheet.formulas or any(x[index] for x in sheet.is_used))
        elif old.kind == Fault.ODD_VALUE:
            is_slip = old.cause is not None and sheet.is_typed[index]
            # Formulas saved without values were read as blanks, among which a typed start is odd.
            # And a column that formulas read though it is blank is there to be filled.
            is_meant = old.expected is None and _is_computed_or_read(table, sheet, index[1])
            is_unlike = is_statement or _is_opening(table, sheet, index[0])
            follows = _follows_from(sheet, cell, listed[cell[0]])
            kept += [old] * bool((is_slip or not is_unlike) and not (is_meant or follows))
        elif old.kind == Fault.REPEAT and index[0] in unlike:
            continue
        elif not (is_statement and old.kind in _OF_LIKE_ROWS):
            kept.append(old)
    cleared = list({x.row for x in table.findings} - {x.row for x in kept} - had_error)
    for part in table.verdicts:
        part.flagged[np.isin(part.rows, cleared)] = False
    table.findings = kept


def _rows_of_new_results(table: TableScan, sheet: FormulaSheet) -> set[int]:
    """Rows whose results no earlier row has. Formulas saved without values all looked alike."""
    down = sheet.slices(table.area)[0]
    columns = np.isin(sheet.lines[1], list(table.columns.values()))
    results = sheet.numbers[down, columns & (sheet.family[down] >= 0).any(0)]
    return set((down.start + np.flatnonzero(~pd.DataFrame(results).duplicated())).tolist())


def _is_computed_or_read(table: TableScan, sheet: FormulaSheet, column: int) -> bool:
    cells = sheet.slices(table.area)[0], column
    return bool(((sheet.family[cells] >= 0) | sheet.is_used[1][cells]).mean() > 0.5)


def _follows_from(sheet: FormulaSheet, cell: Cell, columns: list[int]) -> bool:
    """Whether a cell is worked out from one of these in its row, which is then the cause."""
    formula = sheet.formulas.get(cell)
    areas = [x.area(*cell) for x in formula.references if not x.prefix] if formula else []
    return any(area.holds(cell[0], column) for area in areas for column in columns)


def _is_opening(table: TableScan, sheet: FormulaSheet, row: int) -> bool:
    """A row that brings a balance forward: typed where formulas carry on, and partly blank."""
    if sheet.lines[0][row] + 1 != table.values.index[0] or row + 1 == sheet.shape[0]:
        return False
    across = sheet.slices(table.area)[1]
    starts = (sheet.is_typed[row] & sheet.is_used[0][row] & (sheet.family[row + 1] >= 0))[across]
    return bool(starts.any() and (sheet.content[row, across] == Content.BLANK).any())


def _is_statement(table: TableScan, sheet: FormulaSheet) -> bool:
    """Whether rows above its last are worked out from other rows, each by a formula of its own."""
    down, across = sheet.slices(table.area)
    rows = np.asarray(sheet.is_worked_down[down, across].any(1))
    return bool(
        rows[:-1].any() and rows.sum() >= max(_STATEMENT_ROWS, _STATEMENT_SHARE * len(rows))
    )
