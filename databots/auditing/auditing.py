"""From a workbook to the formulas that are missing from it, or wrong."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

from databots.auditing.book import FormulaBook, Value
from databots.auditing.errors import ErrorSource, error_sources
from databots.auditing.evidence import contest_of
from databots.auditing.nets import Auditor, shipped
from databots.auditing.rivals import Origin
from databots.auditing.scoring import Scored, scored
from databots.auditing.sheet import MOST_CELLS, Cell, FormulaSheet, Index
from databots.auditing.spacers import Total, odd_paddings
from databots.auditing.traits import traits_of
from databots.auditing.wording import why, why_padded
from databots.world import Book

THRESHOLD = 0.5
_UNREAD = "The formulas of an xls or xlsb file are not checked. Save it as xlsx for that."


class FormulaFault(NamedTuple):
    """`repair` gives `expected`. Those of a sheet with one `cause` have one repair, copied."""

    sheet: str
    cell: Cell
    is_typed: bool
    value: Value
    repair: str
    expected: Value
    changes_value: bool
    probability: float
    why: str
    cause: Hashable


@dataclass
class Audit:
    """`sheets` are those that were checked, by name. It is empty for a file with no formulas."""

    sheets: dict[str, FormulaSheet] = field(default_factory=dict)
    faults: list[FormulaFault] = field(default_factory=list)
    errors: list[ErrorSource] = field(default_factory=list)
    explained: dict[str, set[Cell]] = field(default_factory=dict)
    """By sheet, the typed numbers that some formula would give."""
    notes: list[str] = field(default_factory=list)


def audit(book: Book, auditor: Auditor | None = None, threshold: float = THRESHOLD) -> Audit:
    """Check the pages of `book`. Its hidden sheets are read where a formula refers to them.

    A file with no formula at all is an export, in which none is missing.
    """
    if any(page.formulas is None for page in book.pages):
        return Audit(notes=[_UNREAD])
    if not any(page.formulas for page in book.pages):
        return Audit()
    formulas, result, auditor = FormulaBook(book.whole), Audit(), auditor or shipped()
    for page in book.pages:
        sheet = formulas.sheet(page.name)
        if sheet and all(sheet.shape):
            result.sheets[page.name] = sheet
        elif sheet is None and page.formulas:
            size = f"it spans over {MOST_CELLS:,} cells"
            result.notes.append(f"The formulas of {page.name!r} were not checked: {size}.")
    sheets = list(result.sheets.values())
    formulas.calculate(*sheets)
    contests = [contest_of(formulas, sheet, auditor.ideas) for sheet in sheets]
    result.explained = {contest.sheet.name: contest.explained for contest in contests}
    contests = [contest for contest in contests if contest.indices]
    for contest, cells in zip(contests, scored(auditor, contests), strict=True):
        result.faults += [_fault(contest.sheet, x) for x in cells if x.probability >= threshold]
    result.faults += _paddings(sheets, result.faults)
    result.errors = list(error_sources(formulas, sheets))
    return result


def _fault(sheet: FormulaSheet, score: Scored) -> FormulaFault:
    rival, value, agrees = score.tried[:3]
    cell, line = sheet.cell(rival.at), (rival.axis, rival.at[1 - rival.axis])
    repair = (
        traits_of(rival.formula).family
        if rival.origin in (Origin.NEIGHBOUR, Origin.VALUES)
        else rival.origin
    )
    return FormulaFault(
        sheet=sheet.name,
        cell=cell,
        is_typed=bool(sheet.is_typed[rival.at]),
        value=sheet.value(rival.at),
        repair=rival.formula.at(*cell),
        expected=value,
        changes_value=not agrees,
        probability=score.probability,
        why=why(sheet, score.tried),
        cause=(line, repair, agrees),
    )


def _paddings(sheets: list[FormulaSheet], faults: list[FormulaFault]) -> list[FormulaFault]:
    found = {(fault.sheet, fault.cell) for fault in faults}
    paddings = (_padding(sheet, *odd) for sheet in sheets for odd in odd_paddings(sheet))
    return [fault for fault in paddings if (fault.sheet, fault.cell) not in found]


def _padding(sheet: FormulaSheet, total: Total, other: Index) -> FormulaFault:
    """No net scores it. It changes no value, so it ranks below all that they report."""
    cell, value = sheet.cell(total.at), sheet.value(total.at)
    return FormulaFault(
        sheet=sheet.name,
        cell=cell,
        is_typed=False,
        value=value,
        repair=total.tight.at(*cell),
        expected=value,
        changes_value=False,
        probability=THRESHOLD,
        why=why_padded(sheet, total, other),
        cause=total.group,
    )
