"""Reading a database through SQLAlchemy, which is slow to import, so files do without this."""

from rspn.tables.formats.databases.tables import Bookmark, Database, DatabaseTable
from rspn.tables.formats.databases.url import parse_url, sqlite_file

__all__ = ["Bookmark", "Database", "DatabaseTable", "parse_url", "sqlite_file"]
