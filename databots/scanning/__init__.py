"""The findings in a workbook or database, and their report."""
