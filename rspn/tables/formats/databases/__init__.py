"""Reading a database through SQLAlchemy, which is slow to import, so files do without this."""
