"""An xls workbook's sheets, and the columns that they hide."""

import io
import struct
from collections.abc import Iterator

import olefile

from rspn.tables.formats.binary import binary_tabs
from rspn.tables.formats.grid import Tab

_COLUMNS = 256
_END, _PASSWORD, _COLUMN, _SHEET, _EXTENT = 0x0A, 0x2F, 0x7D, 0x85, 0x200
_CELL_RECORDS = (0x06, 0xBD, 0xFD, 0x203, 0x204, 0x205, 0x27E)


def xls_tabs(data: bytes) -> list[Tab]:
    stream, starts = _workbook_stream(data), []
    for kind, body in _records(stream, 0):
        if kind == _PASSWORD:
            raise ValueError("it has a password")
        if kind == _SHEET:
            starts.append(int.from_bytes(body[:4], "little"))
    return binary_tabs(data, [_hidden_columns(stream, start) for start in starts])


def _hidden_columns(stream: bytes, start: int) -> list[int]:
    """Also refuses places past a sheet's edge, for which calamine would claim all memory."""
    columns: list[int] = []
    for kind, body in _records(stream, start):
        if kind == _COLUMN and body[8] & 1:
            first, last = struct.unpack_from("<HH", body)
            columns += range(first, min(last + 1, _COLUMNS))
        elif kind == _EXTENT and len(body) == 14:
            top, bottom, left, right = struct.unpack_from("<IIHH", body)
            if not (top <= bottom <= 2**16 and left <= right <= _COLUMNS + 1):
                raise ValueError("a sheet's extent is wrong")
        elif kind in _CELL_RECORDS and body[3]:
            raise ValueError("a cell lies beyond the last column")
    return columns


def _records(stream: bytes, place: int) -> Iterator[tuple[int, bytes]]:
    """The type and the data of each record, up to the next end mark."""
    while place + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, place)
        if kind == _END:
            return
        yield kind, stream[place + 4 : place + 4 + size]
        place += 4 + size


def _workbook_stream(data: bytes) -> bytes:
    with olefile.OleFileIO(io.BytesIO(data)) as document:
        for name in filter(document.exists, ["Workbook", "Book"]):
            if document.get_size(name) > len(data):  # its sectors could run in a circle
                raise ValueError("it is cut off")
            return bytes(document.openstream(name).read())
    raise ValueError("it has a password, or is another kind of document")
