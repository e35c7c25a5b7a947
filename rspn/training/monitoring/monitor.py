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


class Monitor:
    """Writes the event file itself: TensorBoard's own writer puts the host in the file's name."""

    def __init__(self, events: BinaryIO, bar: rich.progress.Progress, steps: int) -> None:
        # Late, so that using a Task or choosing a device does not import TensorBoard.
        from tensorboard.compat.proto import event_pb2
        from tensorboard.summary.writer.record_writer import RecordWriter

        self._event: Any = event_pb2.Event
        self._records, self._bar = RecordWriter(events), bar
        self._line = bar.add_task("", total=steps)
        self._write(file_version="brain.Event:2")

    def scalars(self, group: str, values: dict[str, float], step: int) -> None:
        entries = [{"tag": f"{group}/{name}", "simple_value": v} for name, v in values.items()]
        self._write(step=step, summary={"value": entries})

    def picture(self, name: str, png: bytes, step: int) -> None:
        width, height = struct.unpack(">II", png[16:24])
        image = {"width": width, "height": height, "colorspace": 4, "encoded_image_string": png}
        self._write(step=step, summary={"value": [{"tag": name, "image": image}]})

    def text(self, name: str, text: str, step: int) -> None:
        tensor = {"dtype": "DT_STRING", "string_val": [text.encode()]}
        entry = {
            "tag": name,
            "metadata": {"plugin_data": {"plugin_name": "text"}},
            "tensor": tensor,
        }
        self._write(step=step, summary={"value": [entry]})

    def advance(self, step: int) -> None:
        self._bar.update(self._line, completed=step)

    def show_best(self, scores: dict[str, float]) -> None:
        text = ", ".join(f"{name} {value:.4g}" for name, value in scores.items())
        self._bar.update(self._line, description=f"best {text}")

    def _write(self, **fields: Any) -> None:
        self._records.write(self._event(wall_time=time.time(), **fields).SerializeToString())
        self._records.flush()


@contextmanager
def monitoring(history: Path | None, steps: int, show: bool = False) -> Iterator[Monitor]:
    """With no `steps` to show, there is no bar. With no `history`, it takes `show`."""
    bar = rich.progress.Progress(
        rich.progress.BarColumn(20),
        rich.progress.MofNCompleteColumn(),
        rich.progress.TimeElapsedColumn(),
        rich.progress.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        refresh_per_second=4,
        redirect_stdout=False,
        disable=not (steps and (history or show)),
    )
    name = f"events.out.tfevents.{time.time_ns()}.rspn"
    with (history / name).open("xb") if history else io.BytesIO() as events, bar:
        yield Monitor(events, bar, steps)
