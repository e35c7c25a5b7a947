"""Telling a database from a file of cells, without importing SQLAlchemy for the file."""

import re
from pathlib import Path

from rspn.files import PathLike

_SQLITE_MARK = b"SQLite format 3\0"
_URL = r"://|^\s*\w[\w+]+:/|^\w[\w+]+:[^\\]*@|(?i:(^|[\s;?&])(password|pwd)\s*=)"


def is_url(source: PathLike) -> bool:
    """A mistyped URL counts too, or "no such file" would repeat its password."""
    return bool(re.search(_URL, str(source)))


def is_database(source: PathLike) -> bool:
    """Whether this is a URL, or the path of an SQLite file."""
    if is_url(source):
        return True
    if not Path(source).is_file():
        return False
    with Path(source).open("rb") as file:
        return file.read(len(_SQLITE_MARK)) == _SQLITE_MARK
