"""Reading a database. Only `detection` loads without SQLAlchemy."""
