"""Rows and blocks of cells that resemble some examples."""
