"""Truncated BPTT: an update after each piece of a batch, with the state carried between them."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module

from rspn.engine.internals import pytree
from rspn.errors import InputError
from rspn.network import Network
from rspn.runs.sealing import sealed, unsealed
from rspn.runs.seeding import seeded
from rspn.runs.snapshot import Tensors
from rspn.training.history import detached
from rspn.training.modules import call, count_work, device_of, named_outputs, work_counted
from rspn.training.progress import Progress
from rspn.training.settings import Settings
from rspn.training.task import Batch, Outputs, Stream, Task

MOST_IDLE_BATCHES = 1000
"""Batches in a row without a target, before the data is taken to have none."""


class Truncation:
    """Cuts batches into pieces of `truncate` steps, and holds the next one's first `state`.

    `progress.piece` is where that piece starts, and 0 between batches.
    """

    def __init__(self, net: Module, task: Task, settings: Settings, progress: Progress) -> None:
        assert settings.truncate
        self.net, self.task, self.settings, self.progress = net, task, settings, progress
        self.size = settings.truncate
        self.state: Any = None
        self._batch: Batch | None = None
        self._saved: Tensors = {}

    def next_piece(self, draw: Callable[[], Batch]) -> Batch:
        """The next piece that has a target. Those before it only move the state on."""
        progress, first = self.progress, self.progress.extra_batches
        progress.extra_batches -= 1  # a step is about to be counted, with or without a new batch
        while progress.extra_batches - first < MOST_IDLE_BATCHES:
            batch = self._batch = self._batch or self._drawn(draw)
            start = progress.piece % batch.steps  # a run may be resumed on shorter sequences
            stop = min(start + self.size, batch.steps)
            piece = self.task.piece(batch, range(start, stop))
            self.state = self.state if start else None
            progress.piece = stop % batch.steps
            if not progress.piece:
                self._batch = None
                progress.extra_batches += 1
            if self.task.weight(piece):
                return piece
            with torch.no_grad():
                self.state = run_from(self.net, piece, self.state)[1]
        raise InputError("The training data has no targets.")

    def start_afresh(self) -> None:
        """After a fault or with other weights, the rest of the batch runs from the first state."""
        self.state, self._saved = None, {}

    def saved(self) -> Tensors:
        """Sealed, since a state such as a delay line holds the user's inputs as they are."""
        leaves = pytree.tree_leaves(self.state)
        parts = {str(i): v for i, v in enumerate(leaves) if isinstance(v, Tensor)}
        if self._batch is None or not parts:
            return self._saved
        return {"sealed": sealed(parts, self._key(self._batch))}

    def load(self, saved: Tensors) -> None:
        self._saved = saved

    def _key(self, batch: Batch) -> Any:
        return self.progress.step, batch.inputs

    def _drawn(self, draw: Callable[[], Batch]) -> Batch:
        """Seeded by its number, so that a resumed run can draw the batch that it was in."""
        progress, settings = self.progress, self.settings
        paced = progress.attempt_step - progress.attempt_step % settings.validate_every
        progress.paced = progress.paced if progress.piece else paced
        self.task.pace(progress.paced)
        with seeded(settings.seed, Stream.ORDER, 0, progress.step + progress.extra_batches + 1):
            batch = draw()
            if self._saved:
                self.state, self._saved = self._restored(batch), {}
        self.task.pace(paced)
        return batch

    @torch.no_grad()
    def _restored(self, batch: Batch) -> Any:
        """A checkpoint holds the state's tensors, and one step shows how they are nested.

        If the data has changed, the rest of the batch runs from the first state.
        """
        parts = unsealed(self._saved["sealed"], self._key(batch))
        if parts is None:
            return None
        counted = work_counted(self.net)
        leaves, form = pytree.tree_flatten(run_from(self.net.eval(), batch.start(1))[1])
        count_work(self.net.train(), counted)
        for index, part in parts.items():
            leaves[int(index)] = part.to(device_of(self.net))
        return pytree.tree_unflatten(leaves, form)


def run_from(net: Module, batch: Batch, state: Any = None) -> tuple[Outputs, Any]:
    """The outputs, and the state to go on from, through which no gradient passes."""
    if isinstance(net, Network):
        outputs, final = net(**batch.inputs, lengths=batch.lengths, state=state)
    else:
        result = call(net, batch.inputs, batch.lengths, *([] if state is None else [state]))
        if not isinstance(result, tuple) or len(result) != 2:
            raise InputError(
                "With trainer.truncate, a module should take the state after its inputs, "
                "and return (output, state)."
            )
        outputs, final = named_outputs(result[0]), result[1]
    return batch.beside(outputs), pytree.tree_map(detached, final)
