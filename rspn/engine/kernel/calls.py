"""Calling a kernel on tensors. Nothing here knows about autograd."""

import itertools
import os
import struct
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rspn.engine.kernel import numpy_ops
from rspn.engine.kernel.layout import VECTOR_BYTES
from rspn.engine.kernel.products.routines import WEIGHTS_FOR_A_THREAD
from rspn.engine.kernel.source import COUNTS, generate
from rspn.engine.kernel.team import crowding, run_on_workers, team_address
from rspn.engine.kernel.workspace import lease, set_aside, take_up
from rspn.engine.noise import KEY_SIZE, fill_keys
from rspn.engine.program import KINDS, Gradient, Program
from rspn.engine.same_draws import SameDraws
from rspn.errors import BrokenCheck

MANY_WEIGHTS = 20_000
CACHED_WEIGHTS = 250_000
"""About what a core's own cache holds."""
TURNING = 2.4
"""What a tile spends on more than its products, in samples."""
UNSHARED = 0.2
"""The part of a large network's step that lies outside its products."""
WORK_FOR_A_THREAD = 150_000
"""Vector operations that repay an OpenMP thread for each sweep. Any other needs five times that."""


class Shape(NamedTuple):
    """Arrays have room for `steps`, of which a call runs those from `start` to `stop`."""

    batch: int
    steps: int
    start: int
    stop: int
    shortest: int
    workers: int
    team: int
    sharers: int
    """The threads of the `team` that share each large product, if there is one worker."""
    offsets: tuple[int, ...]
    """Where each of the source's BUFFERS starts in a call's memory, and where the last ends."""


class _ReversePlan(NamedTuple):
    written: list[int]
    """Which of `given` the kernel writes a gradient for."""
    unreached: list[int]
    """Those of them that no seed reaches. They get None, so that optimisers leave them be."""
    visits_ignored: bool


def lanes_for(batch: int, dtype: torch.dtype, weights: int) -> int:
    """The fewest that hold the batch, unless products take most time, and spare lanes waste it."""
    choices = [lanes for lanes in (1, 2, 4, 8, 16) if lanes * dtype.itemsize <= VECTOR_BYTES]
    if weights <= MANY_WEIGHTS:
        return 1 if batch <= 2 else next((n for n in choices if n >= batch), choices[-1])
    threads, sharers = torch.get_num_threads(), _sharers(weights)

    def time(lanes: int) -> float:
        tiles = -(-batch // lanes)
        # In samples: the forward and reverse products may wait for their weights.
        waiting = 3 if weights <= CACHED_WEIGHTS else 6
        tile = lanes + 2 * max(lanes, waiting) + (TURNING if lanes > 1 else 0)
        return tile * min(-(-tiles // threads), _with_sharers(tiles, sharers))

    return min(choices, key=time)


def _sharers(weights: int) -> int:
    sharers = min(torch.get_num_threads(), weights // WEIGHTS_FOR_A_THREAD)
    return sharers if sharers > 1 and team_address() else 1


def _with_sharers(tiles: int, sharers: int) -> float:
    """The time of tiles that run in turn, with one tile on one thread as 1."""
    return tiles * (UNSHARED + (1 - UNSHARED) / sharers)


def runs_uncompiled() -> bool:
    return bool(os.environ.get("RSPN_UNCOMPILED"))


class Kernel:
    """A Program ready to run. Every tensor given is contiguous, on the CPU and of `dtype`.

    `given` is the Program's inputs, state and weights, and `results` its outputs and final state.
    """

    def __init__(
        self, program: Program, population: Collection[str], lanes: int, dtype: torch.dtype
    ) -> None:
        self.lanes, self.dtype, self.taped = lanes, dtype, program.gradient is not None
        self._itemsize = dtype.itemsize
        self.source = source = generate(program, population, lanes, dtype.itemsize)
        self.uncompiled = runs_uncompiled()
        if self.uncompiled:
            self.functions = numpy_ops.operations(lanes, f"f{dtype.itemsize}")
            exec(source.text, self.functions)
        else:
            from rspn.engine.kernel import cache  # importing LLVM is only worth it now

            self.functions = cache.load(source, lanes, dtype.itemsize)
        self._fixed = torch.from_numpy(source.constants).to(dtype), torch.from_numpy(source.tables)
        self._fixed_places = [array.data_ptr() for array in self._fixed]
        self._sizes = [source.sizes.get(n, 0) for n in ("shared", "scratch", "totals", "frame")]
        self._output_shapes = [view.shape for view in program.outputs.values()]
        self._state = slice(len(program.inputs), len(program.inputs) + len(program.state))
        self._always_written = (program.gradient or Gradient()).weights.keys() - set(population)
        self.program, self.draws, self.checks = program, program.noise, list(program.checks)
        self._is_forgetful = not self.taped and not self.draws
        self._plans: dict[Any, _ReversePlan] = {}

    def shape(self, batch: int, steps: int, shortest: int, work_for_a_thread: int = 0) -> Shape:
        tiles = -(-batch // self.lanes)
        work = tiles * steps * self.source.work * (self.lanes + 1) // (VECTOR_BYTES // 4)
        repaid = work // (work_for_a_thread or WORK_FOR_A_THREAD)
        workers = max(1, min(torch.get_num_threads(), tiles, repaid))
        sharers = _sharers(self.source.largest_product)
        if _with_sharers(tiles, sharers) < -(-tiles // workers):
            workers = 1
        else:
            sharers = 1
        if workers > 1 and not work_for_a_thread and not team_address():
            workers = max(1, min(workers, work // (5 * WORK_FOR_A_THREAD)))
        shared, scratch, totals, frame = self._sizes
        frames = tiles * (steps + 1) if self.taped else 2 * workers
        tape = shared + workers * (scratch + totals)
        offsets = 0, shared, shared + workers * scratch, tape, tape + frames * frame
        team = team_address() if workers * sharers > 1 else 0
        return Shape(batch, steps, 0, steps, shortest, workers, team, sharers, offsets)

    def forward(
        self, shape: Shape, lengths: Tensor, given: Sequence[Tensor]
    ) -> tuple[list[Tensor], Tensor]:
        """The results, and the tape for `reverse`."""
        results, memory = self.allocate(shape, given)
        self.run(("prepare", "forward"), shape, memory, [lengths, *given, *results])
        if self.checks:
            self.verify(memory)
        if self._is_forgetful:
            set_aside(memory)
        return results, memory

    def verify(self, memory: Tensor) -> None:
        """Raise BrokenCheck if a forward sweep on `memory` broke one, the gravest if several."""
        flags = memory[KEY_SIZE : KEY_SIZE + len(self.checks)].tolist()
        if any(flags):
            broken = itertools.compress(self.checks, flags)
            raise BrokenCheck(*min(broken, key=lambda check: KINDS.index(check.kind)))

    def same_draws(self, memory: Tensor, batch: int) -> AbstractContextManager[Any]:
        """A context in which eager steps draw what the sweep on `memory` drew."""
        return SameDraws(self.draws, memory[:KEY_SIZE], batch) if self.draws else nullcontext()

    def allocate(self, shape: Shape, given: Sequence[Tensor]) -> tuple[list[Tensor], Tensor]:
        memory = (take_up if self._is_forgetful else lease)(shape.offsets[-1], self.dtype)
        if self.draws:
            fill_keys(memory[:KEY_SIZE])
        results = [memory.new_empty(shape[0], shape[1], *size) for size in self._output_shapes]
        results += map(torch.empty_like, given[self._state])
        return results, memory

    def reverse(
        self,
        shape: Shape,
        lengths: Tensor,
        given: Sequence[Tensor],
        memory: Tensor,
        seeds: Sequence[Tensor | None],
        wanted: tuple[bool, ...],
    ) -> tuple[list[Tensor | None], bool]:
        """From the gradients of the results, None being zero, to those of `given`.

        Also says whether such zeros passed through values that autograd would not have visited.
        """
        key = tuple([seed is None for seed in seeds]), wanted
        if key not in self._plans:
            self._plans[key] = self._plan(*key)
        written, unreached, visits_ignored = self._plans[key]
        gradients: list[Tensor | None] = [None] * len(given)
        for index in written:
            gradients[index] = torch.empty_like(given[index])
        self.run(("reverse", "finish"), shape, memory, [lengths, *given, *seeds, *gradients])
        for index in unreached:
            gradients[index] = None
        return gradients, visits_ignored

    def run(
        self, functions: tuple[str, ...], shape: Shape, memory: Tensor, arrays: Sequence[Any]
    ) -> None:
        """`arrays` is the lengths, `given`, and the results or else the seeds and the gradients."""
        table = self._packed(self.row(shape, memory, arrays))
        if shape.workers == shape.sharers == 1:
            for name in functions:
                self.functions[name](table, 0)
            return
        with crowding:
            for name in functions:
                if shape.workers == 1 or name in ("prepare", "finish"):
                    self.functions[name](table, 0)
                else:
                    held = self, memory, arrays
                    run_on_workers(self.functions[name], table, shape.workers, held)

    def stepper(self, shape: Shape, memory: Tensor, arrays: Sequence[Any]) -> Callable[[int], None]:
        """A function that runs one step, by its number. The caller keeps the tensors alive."""
        row, forward = self.row(shape, memory, arrays), self.functions["forward"]
        start, stop, workers = map(COUNTS.index, ("start", "stop", "workers"))
        row[workers], watch = 1, crowding if shape.sharers > 1 else nullcontext()

        def step(time: int) -> None:
            row[start], row[stop] = time, time + 1
            with watch:
                forward(self._packed(row), 0)

        return step

    def _plan(self, unseeded: tuple[bool, ...], wanted: tuple[bool, ...]) -> _ReversePlan:
        program, rest = self.program, iter(unseeded)
        outputs, state = (
            [name for name in part if not next(rest)] for part in (program.outputs, program.state)
        )
        reached = program.gradients_reached(outputs, state)
        names = [*program.inputs, *program.state, *program.weights]
        written = [
            index
            for index, name in enumerate(names)
            if (wanted[index] and name in reached)
            or (index >= self._state.stop and name in self._always_written)
        ]
        unreached = [index for index in written if names[index] not in reached]
        seeded = [*program.outputs.values(), *(program.next_state[name] for name in state)]
        visited = program.needed_by(seeded)
        covers_state = all(visited[view].all() for view in program.next_state.values())
        visits_ignored = len(outputs) < len(program.outputs) or not covers_state
        return _ReversePlan(written, unreached, visits_ignored)

    def row(self, shape: Shape, memory: Tensor, arrays: Sequence[Any]) -> list[Any]:
        """The arguments, in the order of the source's table."""
        if self.uncompiled:
            arrays = [*self._fixed, *arrays]
            flat = [array if array is None else array.detach().numpy().ravel() for array in arrays]
            return [*shape[:-1], *(memory.numpy()[at:] for at in shape.offsets[:-1]), *flat]
        base, size = memory.data_ptr(), self._itemsize
        _, scratch, totals, tape, _ = shape.offsets
        return [
            *shape[:-1],
            *(base, base + scratch * size, base + totals * size, base + tape * size),
            *self._fixed_places,
            *[0 if array is None else array.data_ptr() for array in arrays],
        ]

    def _packed(self, row: list[Any]) -> Any:
        return row if self.uncompiled else struct.pack(f"{len(row)}q", *row)
