"""The sheets that a colleague sees first in the workbook of a fitted model."""
