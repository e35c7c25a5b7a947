"""Showing a run as it goes: a progress bar on stderr, and TensorBoard events."""

import math
import struct
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from rspn.runs.seeding import RandomState

BAR_AFTER = 0.5
"""Seconds. A shorter run needs no bar, and would spend a tenth of its time loading one."""


class Monitor:
    """TensorBoard and the bar are imported only if they are used. `exits` closes them."""

    def __init__(self, history: Path | None, bar_steps: int, exits: ExitStack) -> None:
        self._events, self._exits = None, exits
        if history:
            from rspn.training.monitoring.events import Events

            self._events = Events(history)
            exits.enter_context(self._events.file)
        self._bar: Any = None
        self._line = 0
        self._fields: dict[str, Any] = {"total": bar_steps, "description": ""}
        self._bar_is_due = time.monotonic() + BAR_AFTER if bar_steps else math.inf

    def scalars(self, group: str, values: dict[str, float], step: int) -> None:
        self._add(step, [{"tag": f"{group}/{n}", "simple_value": v} for n, v in values.items()])

    def picture(self, name: str, png: bytes, step: int) -> None:
        width, height = struct.unpack(">II", png[16:24])
        image = {"width": width, "height": height, "colorspace": 4, "encoded_image_string": png}
        self._add(step, [{"tag": name, "image": image}])

    def text(self, name: str, text: str, step: int) -> None:
        tensor = {"dtype": "DT_STRING", "string_val": [text.encode()]}
        metadata = {"plugin_data": {"plugin_name": "text"}}
        self._add(step, [{"tag": name, "metadata": metadata, "tensor": tensor}])

    def advance(self, step: int) -> None:
        self._show(completed=step)

    def show_best(self, scores: dict[str, float]) -> None:
        text = ", ".join(f"{name} {value:.4g}" for name, value in scores.items())
        self._show(description=f"best {text}")

    def _add(self, step: int, values: list[dict[str, Any]]) -> None:
        if self._events:
            self._events.add(step, values)

    def _show(self, **fields: Any) -> None:
        self._fields |= fields
        if self._bar:
            self._bar.update(self._line, **fields)
        elif time.monotonic() >= self._bar_is_due:
            # Importing Rich draws a number, and the clock must not decide what the task draws.
            with RandomState().revisited():
                self._bar = self._exits.enter_context(_new_bar())
            self._line = self._bar.add_task(**self._fields)
            self._bar.tasks[0].start_time = self._bar_is_due - BAR_AFTER


@contextmanager
def monitoring(history: Path | None, steps: int, show: bool = False) -> Iterator[Monitor]:
    """With no `steps` to show, there is no bar. With no `history` to keep, a bar takes `show`."""
    with ExitStack() as exits:
        yield Monitor(history, steps if history or show else 0, exits)


def _new_bar() -> Any:
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.BarColumn(20),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        refresh_per_second=4,
        redirect_stdout=False,
    )
