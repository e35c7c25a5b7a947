"""A sheet's formulas, in a form that is the same for every copy of one formula."""

from rspn.tables.formats.formulas.formula import Formula, Formulas, Reference

__all__ = ["Formula", "Formulas", "Reference"]
