"""Auditing a workbook's formulas: those that are missing or wrong, and where errors begin."""

from databots.auditing.auditing import Audit, FormulaFault, audit
from databots.auditing.errors import ErrorSource
from databots.auditing.sheet import Content, FormulaSheet
from databots.auditing.traits import traits_of
from databots.auditing.wording import short

__all__ = [
    "Audit",
    "Content",
    "ErrorSource",
    "FormulaFault",
    "FormulaSheet",
    "audit",
    "short",
    "traits_of",
]
