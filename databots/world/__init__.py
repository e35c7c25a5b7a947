"""What a bot can look at: the cells of a workbook, and the tables of a database."""

from databots.world.book import Book, open_book
from databots.world.page import Page, Window
from rspn.tables import Area
from rspn.tables.columns import Kind, kinds_of
from rspn.tables.formats import Format

__all__ = ["Area", "Book", "Format", "Kind", "Page", "Window", "kinds_of", "open_book"]
