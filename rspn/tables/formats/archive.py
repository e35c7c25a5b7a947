"""The parts of a zipped workbook, unpacked within limits."""

import io
import posixpath
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

from rspn.errors import InputError

MAX_BYTES = 2_000_000_000
_ANY_RATIO_BYTES = 100_000_000
_MAX_RATIO = 150
"""Sheets of real data shrink 5 to 50 times."""


class Archive:
    """Part names count in any letter case, as in the Open Packaging Conventions."""

    def __init__(self, data: bytes, file: str) -> None:
        self.file, self._zip = file, zipfile.ZipFile(io.BytesIO(data))
        self._parts = {p.filename.replace("\\", "/").lower(): p for p in self._zip.infolist()}
        self._limit = min(MAX_BYTES, _ANY_RATIO_BYTES + _MAX_RATIO * len(data))
        self._unread = self._limit
        self.check_size(sum(part.file_size for part in self._zip.infolist()))

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._parts

    def check_size(self, size: int) -> None:
        """Also for what a part stands for, such as one long text that many cells share."""
        if size > self._limit:
            raise InputError(
                f"{self.file} unpacks to {size / 1e6:,.0f} MB or more, and a workbook of its size "
                f"may unpack to {self._limit / 1e6:,.0f} MB. Save the data as CSV."
            )

    def read(self, name: str) -> bytes:
        part = self._parts[name.lower()]
        if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} is packed in a way that workbooks do not use")
        self._unread -= part.file_size  # many sheets may name one part
        self.check_size(self._limit - self._unread)
        with self._zip.open(part) as packed:
            # Given a size, zipfile inflates no more. If that is a lie, the checksum fails.
            return packed.read(part.file_size + 1)

    def tree(self, name: str) -> ElementTree.Element:
        return ElementTree.fromstring(self.read(name))

    def linked(self, part: str, kind: str) -> Iterator[str]:
        """The parts of one kind that `part` links to, of those that are there."""
        return filter(self.__contains__, self.links(part, kind).values())

    def links(self, part: str, kind: str) -> dict[str, str]:
        folder, file = posixpath.split(part)
        listing = posixpath.join(folder, "_rels", f"{file}.rels")
        return {
            x.attrib["Id"]: posixpath.normpath(posixpath.join("/", folder, x.attrib["Target"]))[1:]
            for x in (self.tree(listing) if listing in self else ())
            if x.get("Type", "").endswith(f"/{kind}")
        }
