"""What a bot can look at: the cells of a workbook, and the tables of a database."""

from databots.world.book import Book, open_book
from databots.world.page import Page, Window
from rspn.tables.cell_names import Area
from rspn.tables.columns.cells import Kind, kinds_of
from rspn.tables.formats.grid import Format

__all__ = ["Area", "Book", "Format", "Kind", "Page", "Window", "kinds_of", "open_book"]
