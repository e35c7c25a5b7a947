"""TensorBoard's event files. Its own writer is slow to import, and names a file by the host."""

import struct
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import google_crc32c
from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event

from rspn.files import write_bytes

_LENGTH, _CHECK = 8, 4
"""A record is its length, a CRC of that, the event and a CRC of that; these are their bytes."""


class Record(NamedTuple):
    step: int
    tags: frozenset[str]
    content: bytes


class Events:
    """Writes a new file in `folder`. A tag's steps never run backwards from those of earlier files.

    A resumed run goes on from a checkpoint, so the run before it may have logged later steps.
    The first new event of each tag takes the place of those.
    """

    def __init__(self, folder: Path) -> None:
        self._earlier = {
            path: list(_records(path)) for path in folder.glob("events.out.tfevents.*")
        }
        self._begun: set[str] = set()
        self.file: BinaryIO = (folder / f"events.out.tfevents.{time.time_ns()}.rspn").open("xb")
        self._write(file_version="brain.Event:2")

    def add(self, step: int, values: list[dict[str, Any]]) -> None:
        """`values` are those of a `Summary`."""
        if new := {value["tag"] for value in values} - self._begun:
            self._begun |= new
            self._drop(new, step)
        self._write(step=step, summary={"value": values})

    def _drop(self, tags: set[str], first: int) -> None:
        for path, records in self._earlier.items():
            kept = [each for each in records if each.step < first or each.tags.isdisjoint(tags)]
            if len(kept) < len(records):
                records[:] = kept
                write_bytes(path, b"".join(record.content for record in kept))

    def _write(self, **fields: Any) -> None:
        event = Event(wall_time=time.time(), **fields).SerializeToString()
        self.file.write(_with_check(struct.pack("<Q", len(event))) + _with_check(event))
        self.file.flush()


def _with_check(content: bytes) -> bytes:
    """Followed by its CRC, rotated and offset as the TFRecord format has it."""
    crc = google_crc32c.value(content)
    return content + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def _records(path: Path) -> Iterator[Record]:
    """As far as the first that is cut off or damaged, where TensorBoard stops too."""
    content, start = path.read_bytes(), 0
    while (body := start + _LENGTH + _CHECK) <= len(content):
        stop = body + struct.unpack_from("<Q", content, start)[0] + _CHECK
        if stop > len(content):
            return
        try:
            event = Event.FromString(content[body : stop - _CHECK])
        except DecodeError:
            return
        tags = frozenset(value.tag for value in event.summary.value)
        yield Record(event.step, tags, content[start:stop])
        start = stop
