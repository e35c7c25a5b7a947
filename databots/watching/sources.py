"""Where a stream's text comes from: a file that grows and may be replaced, or a pipe."""

import logging
import os
import queue
import threading
import time
import zlib
from pathlib import Path
from typing import Any, BinaryIO, Protocol

from rspn.tables import CsvStream, Piece
from rspn.tables.columns import Spelling

log = logging.getLogger("databots")

PAUSE = 0.1
_READ_BYTES = 1 << 18
_TAIL_BYTES = 1024


class Source(Protocol):
    ended: bool
    """No more will ever come."""

    def poll(self) -> list[Piece] | None:
        """What has come since the last call, or None if nothing has."""

    def close(self, complete: bool) -> list[Piece]:
        """The last pieces. If the stream is `complete`, an unfinished line is one of them."""

    def snapshot(self) -> dict[str, Any]:
        """JSON data from which a new source of the same kind goes on."""


class GrowingFile:
    """A file counts as the same one while it begins with the bytes that have been read."""

    ended = False

    def __init__(self, path: Path, spelling: Spelling, saved: dict[str, Any] | None) -> None:
        self.path = path
        self._text = CsvStream.restored(spelling, saved["text"]) if saved else CsvStream(spelling)
        self._offset: int = saved["offset"] if saved else 0
        self._checksum: int = saved["checksum"] if saved else 0
        self._tail = b""
        self._file: BinaryIO | None = None
        self._is_missed = False

    def poll(self) -> list[Piece] | None:
        if self._file is None:
            return self._open()
        # Asked before reading, so that a rotated file's last rows are not left behind.
        is_replaced = self._is_replaced(self._file)
        self._file.seek(self._offset - len(self._tail))
        data = self._file.read(len(self._tail) + _READ_BYTES)
        if not data.startswith(self._tail):
            time.sleep(3 * PAUSE)  # a file that is being written again may regain its old rows
        elif new := data[len(self._tail) :]:
            self._offset, self._tail = self._offset + len(new), data[-_TAIL_BYTES:]
            self._checksum = zlib.crc32(new, self._checksum)
            return self._text.push(new)
        elif not is_replaced:
            return None
        self._file.close()
        self._file = None
        return []

    def close(self, complete: bool) -> list[Piece]:
        if self._file:
            self._file.close()
        if not complete and self._text.is_waiting:
            log.info("The last lines wait for more: they are too few, or one is unfinished.")
        return _last_pieces(self._text) if complete else []

    def snapshot(self) -> dict[str, Any]:
        return {"offset": self._offset, "checksum": self._checksum, "text": self._text.snapshot()}

    def _is_replaced(self, file: BinaryIO) -> bool:
        try:
            return not os.path.samestat(self.path.stat(), os.fstat(file.fileno()))
        except FileNotFoundError:
            return False  # its writer may still be adding to it under another name

    def _open(self) -> list[Piece] | None:
        try:
            self._file = file = self.path.open("rb", buffering=0)
        except FileNotFoundError:
            if not self._is_missed:
                log.info("Waiting for %s to appear.", self.path)
            self._is_missed = True
            return None
        left, checksum, self._tail = self._offset, 0, b""
        while data := file.read(min(left, _READ_BYTES)):
            left, checksum = left - len(data), zlib.crc32(data, checksum)
            self._tail = (self._tail + data)[-_TAIL_BYTES:]
        if not left and checksum == self._checksum:
            return []
        log.info("%s has been replaced, so reading starts at its top.", self.path)
        self._offset, self._checksum, self._tail = 0, 0, b""
        return self._text.abandon()


class Pipe:
    """A thread does the reading, so that a silent pipe keeps no signal waiting."""

    def __init__(self, descriptor: int, spelling: Spelling) -> None:
        self.ended = False
        self._text = CsvStream(spelling)
        self._chunks: queue.Queue[bytes | OSError] = queue.Queue(4)
        threading.Thread(target=self._read, args=[descriptor], daemon=True).start()

    def poll(self) -> list[Piece] | None:
        try:
            data = self._chunks.get(timeout=PAUSE)
        except queue.Empty:
            return []
        if isinstance(data, OSError):
            raise data
        self.ended = not data
        return self._text.push(data)

    def close(self, complete: bool) -> list[Piece]:
        # What has been taken from a pipe cannot be read again.
        held = [self.poll() or [] for _ in range(self._chunks.qsize())]
        last = _last_pieces(self._text) if self.ended else self._text.push(b"")
        return [piece for pieces in held for piece in pieces] + last

    def snapshot(self) -> dict[str, Any]:
        return {}

    def _read(self, descriptor: int) -> None:
        try:
            while data := os.read(descriptor, _READ_BYTES):
                self._chunks.put(data)
            self._chunks.put(b"")
        except OSError as error:
            self._chunks.put(error)


def _last_pieces(text: CsvStream) -> list[Piece]:
    pieces = text.push(b"", final=True)
    if text.was_cut_short:
        log.info("Skipped the last line, which is unfinished.")
    return pieces
