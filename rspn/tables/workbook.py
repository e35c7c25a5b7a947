"""Opening an xlsx file to write."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import xlsxwriter


@contextmanager
def new_workbook(draft: Path, row_by_row: bool = True) -> Iterator[Any]:
    """XlsxWriter's book, with its scratch files beside a draft from `atomic_file`."""
    options = {"constant_memory": row_by_row, "use_zip64": True, "tmpdir": draft.parent}
    book = xlsxwriter.Workbook(draft, options)  # not in a `with`, which would zip half a book
    yield book
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # the OSError that it wraps
