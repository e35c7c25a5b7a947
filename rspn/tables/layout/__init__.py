"""Where a table lies among cells: its header, body, totals and notes."""

from rspn.tables.layout.body import body_of
from rspn.tables.layout.header import is_markup
from rspn.tables.layout.roles import Layout, Role
from rspn.tables.layout.totals import NOT_A_SUM, TOTAL_WORD

__all__ = ["NOT_A_SUM", "TOTAL_WORD", "Layout", "Role", "body_of", "is_markup"]
