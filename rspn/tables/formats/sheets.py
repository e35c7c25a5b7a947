"""A file's cells, sheet by sheet, before anything is known about tables."""

import struct
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar
from xml.etree import ElementTree
from xml.parsers import expat

import python_calamine

from rspn.errors import InputError
from rspn.tables.formats.archive import Archive
from rspn.tables.formats.grid import Sheet, Tab
from rspn.tables.formats.ods import ods_tabs
from rspn.tables.formats.text import text_sheet
from rspn.tables.formats.xls import xls_tabs
from rspn.tables.formats.xlsb import BOOK, xlsb_tabs
from rspn.tables.formats.xlsx import Xlsx
from rspn.urls import is_url

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
WORKBOOK_MARKS = (b"PK\x03\x04", _COMPOUND_FILE)
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ElementTree.ParseError),
    *(expat.ExpatError, python_calamine.CalamineError, struct.error),
    *(ValueError, LookupError, OverflowError, OSError),
)

Read = TypeVar("Read")


def tabs_of(path: Path) -> list[Tab]:
    """A workbook's sheets, or one without a name for a text file. The content decides which."""
    if is_url(path):
        raise InputError("A database has no sheets. Give a file here.")
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if not data.startswith(WORKBOOK_MARKS):
        sheet = text_sheet(data, path)
        return [Tab("", True, lambda: sheet)]
    tabs = _checked(path, partial(_workbook_tabs, path, data))
    return [tab._replace(read=partial(_checked_sheet, path, tab)) for tab in tabs]


def chosen(path: Path, tabs: list[Tab], name: str | None) -> list[Tab]:
    """The sheet called `name`, or every visible one."""
    if name is None:
        return [tab for tab in tabs if tab.visible]
    names = [tab.name for tab in tabs]
    if names == [""]:
        raise InputError(f"{path} is a text file, so it has no sheet {name!r}.")
    if not (named := [tab for tab in tabs if tab.name.casefold() == name.casefold()]):
        raise InputError(f"{path} has no sheet {name!r}. It has {names}.")
    return named


def _workbook_tabs(path: Path, data: bytes) -> list[Tab]:
    if data.startswith(_COMPOUND_FILE):
        return xls_tabs(data)
    archive = Archive(data, str(path))
    if BOOK in archive:
        return xlsb_tabs(data, archive)
    return ods_tabs(archive) if "content.xml" in archive else Xlsx(archive).tabs()


def _checked_sheet(path: Path, tab: Tab) -> Sheet:
    sheet = _checked(path, tab.read)
    sheet.read_formulas = partial(_checked, path, sheet.read_formulas)
    return sheet


def _checked(path: Path, read: Callable[[], Read]) -> Read:
    try:
        return read()
    except InputError:
        raise
    except _DAMAGE as error:
        cause = f"something is missing ({error})" if isinstance(error, LookupError) else error
        raise InputError(f"Cannot read {path} as a workbook: {cause}.") from error
