"""Showing a run as it goes: a progress bar on stderr, and TensorBoard events."""

import io
import struct
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import rich.progress
from rich.console import Console
from tensorboard.compat.proto import event_pb2, summary_pb2, types_pb2
from tensorboard.summary.writer.record_writer import RecordWriter

_Summary: Any = summary_pb2.Summary


class Monitor:
    """Writes the event file itself: TensorBoard's own writer puts the host in the file's name."""

    def __init__(self, events: BinaryIO, bar: rich.progress.Progress, steps: int) -> None:
        self._records, self._bar = RecordWriter(events), bar
        self._line = bar.add_task("", total=steps)
        self._write(file_version="brain.Event:2")

    def scalars(self, group: str, values: dict[str, float], step: int) -> None:
        entries = [_Summary.Value(tag=f"{group}/{n}", simple_value=v) for n, v in values.items()]
        self._write(step=step, summary=_Summary(value=entries))

    def picture(self, name: str, png: bytes, step: int) -> None:
        width, height = struct.unpack(">II", png[16:24])
        image = _Summary.Image(width=width, height=height, colorspace=4, encoded_image_string=png)
        self._write(step=step, summary=_Summary(value=[_Summary.Value(tag=name, image=image)]))

    def text(self, name: str, text: str, step: int) -> None:
        value = _Summary.Value(tag=name)
        value.metadata.plugin_data.plugin_name = "text"
        value.tensor.dtype = types_pb2.DT_STRING
        value.tensor.string_val.append(text.encode())
        self._write(step=step, summary=_Summary(value=[value]))

    def advance(self, step: int) -> None:
        self._bar.update(self._line, completed=step)

    def show_best(self, scores: dict[str, float]) -> None:
        text = ", ".join(f"{name} {value:.4g}" for name, value in scores.items())
        self._bar.update(self._line, description=f"best {text}")

    def _write(self, **fields: Any) -> None:
        self._records.write(event_pb2.Event(wall_time=time.time(), **fields).SerializeToString())
        self._records.flush()


@contextmanager
def monitoring(history: Path | None, steps: int) -> Iterator[Monitor]:
    """With no `steps` to show, there is no bar. With no `history`, nothing is shown or kept."""
    bar = rich.progress.Progress(
        rich.progress.BarColumn(20),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not (steps and history),
    )
    name = f"events.out.tfevents.{time.time_ns()}.rspn"
    with (history / name).open("xb") if history else io.BytesIO() as events, bar:
        yield Monitor(events, bar, steps)
