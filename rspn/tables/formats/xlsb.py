"""An xlsb workbook's sheets, and the columns that they hide."""

import io
import struct
from collections.abc import Iterator

from rspn.tables.cell_names import MAX_COLUMNS
from rspn.tables.formats.archive import Archive
from rspn.tables.formats.binary import binary_tabs
from rspn.tables.formats.grid import MAX_CELLS, Tab

BOOK = "xl/workbook.bin"
_COLUMN, _CELLS, _EXTENT, _SHEET = 60, 145, 148, 156


def xlsb_tabs(data: bytes, archive: Archive) -> list[Tab]:
    for kind in ("sharedStrings", "styles"):
        for part in archive.linked(BOOK, kind):
            archive.read(part)  # calamine would unpack it past the size that the zip gives
    parts, hidden = archive.links(BOOK, "worksheet"), []
    for record, body in _records(archive.read(BOOK)):
        if record == _SHEET:
            link = body[12 : 12 + 2 * int.from_bytes(body[8:12], "little")].decode("utf-16-le")
            hidden.append(_hidden_columns(archive.read(parts[link]) if link in parts else b""))
    return binary_tabs(data, hidden)


def _hidden_columns(sheet: bytes) -> list[int]:
    """Also refuses a vast sheet, since calamine keeps room for every empty cell."""
    columns: list[int] = []
    for record, body in _records(sheet):
        if record == _COLUMN and body[16] & 1:
            first, last = struct.unpack_from("<II", body)
            columns += range(first, min(last + 1, MAX_COLUMNS))
        elif record == _EXTENT:
            top, bottom, left, right = struct.unpack("<4I", body)
            if (bottom + 1 - top) * (right + 1 - left) > MAX_CELLS:
                raise ValueError(f"a sheet spans over {MAX_CELLS:,} cells, so save it as xlsx")
    return columns


def _records(part: bytes) -> Iterator[tuple[int, bytes]]:
    """The type and the data of each record before a sheet's cells."""
    stream = io.BytesIO(part)

    def number() -> int:
        byte = stream.read(1)[0]
        return byte if byte < 128 else byte - 128 + 128 * number()

    while stream.tell() < len(part) and (record := number()) != _CELLS:
        yield record, stream.read(number())
