"""A formula's fault in plain words: what the cell has, its repair, and what that would change."""

from databots.auditing.book import Value
from databots.auditing.reach import refers_to
from databots.auditing.rivals import Origin
from databots.auditing.sheet import FormulaSheet, Index
from databots.auditing.spacers import Total
from databots.auditing.traits import traits_of
from databots.auditing.trials import Tried
from databots.world import Kind
from rspn.tables import cell_name
from rspn.tables.columns import to_stamps

_LONGEST = 70


def why(sheet: FormulaSheet, tried: Tried) -> str:
    """Such as "D21 is typed as 1,200; =B21*C21, as in D20, gives 1,320."."""
    rival, index = tried.rival, tried.rival.at
    cell, is_date = sheet.cell(index), sheet.window.kind[index] == Kind.DATE
    name, repair = cell_name(*cell), short(rival.formula.at(*cell))
    source = cell_name(*sheet.cell(rival.source)) if rival.source else ""
    repair += f", as in {source}," * (rival.origin is Origin.NEIGHBOUR)
    value = _shown(sheet.value(index), is_date)
    repaired = _shown(tried.value, is_date)
    if sheet.is_year[index] and tried.agrees:
        value, repaired = value.replace(",", ""), repaired.replace(",", "")
    change = f"gives {'the same' if tried.agrees and repaired == value else repaired}"
    if tried.value is None:
        change = "could not be evaluated"
    if sheet.is_typed[index]:
        return f"{name} is typed as {value}; {repair} {change}."
    own = sheet.formulas[cell]
    has_patch = len(traits_of(own).literals) > len(traits_of(rival.formula).literals)
    omits = (
        "leaves out" if len(rival.formula.references) > len(own.references) else "stops short of"
    )
    fault = {
        Origin.LONGER: f"{omits} {source or 'the end of its list'}",
        Origin.ONCE: f"counts {source} and its terms",
        Origin.IMAGINED: "has a reference that seems to have slipped",
        Origin.ANCHORED: "has a reference that drifted as it was copied, for want of a $",
    }.get(rival.origin, "has a number patched in" if has_patch else "breaks the pattern")
    if refers_to(own, cell, cell):
        fault = "refers to itself"
    return f"{name} {fault}: {short(own.at(*cell))} gives {value}; {repair} {change}."


def why_padded(sheet: FormulaSheet, total: Total, other: Index) -> str:
    cell, extra = sheet.cell(total.at), "a heading" if total.ends_in_heading else "a spacer"
    return (
        f"{cell_name(*cell)} takes in {extra}, unlike {cell_name(*sheet.cell(other))}: "
        f"{total.tight.at(*cell)} gives the same as {sheet.formulas[cell].at(*cell)}."
    )


def short(formula: str) -> str:
    return formula if len(formula) <= _LONGEST else f"{formula[:_LONGEST]}…"


def _shown(value: Value, is_date: bool) -> str:
    if not isinstance(value, float):
        return "nothing" if not value else value if value[0] == "#" else repr(short(value))
    if is_date and 1 <= value < 1e6:
        return str(to_stamps(value).astype("M8[D]"))
    decimals = 2 if abs(value) >= 100 else 6
    if 0 < abs(value) < 1e-3 or abs(value) >= 1e15:
        return f"{value:.4g}"
    return f"{value + 0.0:,.{decimals}f}".rstrip("0").rstrip(".")
