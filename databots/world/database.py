"""The table layer's database reader, under the name that DataBots' manual gives it."""

from rspn.tables.formats.databases import Bookmark, Database, DatabaseTable

__all__ = ["Bookmark", "Database", "DatabaseTable"]
