"""The list of calls that makes one update, and playing it many times."""

import ctypes
import functools
import struct
import sys
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rspn.engine.circuit import Named
from rspn.engine.kernel.calls import Kernel, lanes_for, runs_uncompiled
from rspn.engine.kernel.source import COUNTS
from rspn.engine.kernel.team import crowding, run_on_workers
from rspn.engine.kernel.workspace import lease
from rspn.engine.noise import KEY_SIZE
from rspn.engine.program import Program
from rspn.engine.updates import driver
from rspn.engine.updates.functions import drop_unread
from rspn.errors import NotFusable

WORK_FOR_A_SHARE = 60_000
"""Vector operations that repay handing them to a thread that is already spinning."""
WORK_IN_A_CALL = 5_000_000_000
"""Operations: about a tenth of a second, after which Ctrl-C and the progress bar get their turn."""
MOST_IN_A_CALL = 4096
KEYS = "keys"
"""The variable that has each update's key, if a kernel draws random numbers."""
BATCH, STEPS, SHORTEST = "batch", "steps", "shortest"
"""The variables that have the size of each update's batch."""

Argument = int | Tensor | str
"""A whole number, the address of a contiguous tensor, or the name of a variable."""


class Room(NamedTuple):
    """The samples and steps that a kernel runs on. If that `varies`, they are only the most."""

    batch: int
    steps: int = 1
    varies: bool = False
    work_for_a_share: int = WORK_FOR_A_SHARE


class Calls:
    """Kernels and the driver's routines, in order, on buffers that they keep between updates."""

    def __init__(self, dtype: torch.dtype) -> None:
        self.dtype, self.draws = dtype, False
        self.work = 0
        """Roughly the operations in one update."""
        self.has_own_team = False
        """Whether a kernel shares its products among threads, which the driver then leaves free."""
        if runs_uncompiled():
            raise NotFusable("The driver runs only compiled kernels.")
        with _compiling():
            self._routines = driver.routines(dtype.itemsize)
        self._calls: list[tuple[int, int, int]] = []
        self._tables: list[int] = []
        self._patches: list[tuple[int, int]] = []
        self._variables: list[str] = []
        self._held: list[Any] = []
        counters = 2 * driver.LINE * (1 + torch.get_num_threads())
        self._control = torch.zeros(counters, dtype=torch.int64, device="cpu")

    @property
    def most(self) -> int:
        """How many updates one call should make."""
        return min(max(WORK_IN_A_CALL // self.work, 1), MOST_IN_A_CALL)

    def buffer(self, *shape: int) -> Tensor:
        return torch.zeros(shape, dtype=self.dtype, device="cpu")

    def routine(self, name: str, *arguments: Argument) -> None:
        """Add a call of one of the driver's routines."""
        self._add(self._routines[name], arguments, 1)

    def stop_unless_finite(self, number: Tensor) -> None:
        self.routine("stop_unless_finite", self._control, number)

    def sweeps(self, kernel: Kernel, room: Room) -> "Sweeps":
        return Sweeps(self, kernel, room)

    def apply(
        self,
        program: Program,
        arrays: Named,
        results: Named,
        room: Room,
        own: Collection[str] = (),
        lanes: int | None = None,
    ) -> None:
        """Add a forward sweep of a Program, whose weights among `own` differ by sample.

        `arrays` has its inputs, state and weights by name, and `results` its outputs and state.
        """
        drop_unread(program)
        own = [name for name in own if name in program.weights]
        with _compiling():
            kernel = Kernel(program, own, lanes or lanes_for(room.batch, self.dtype, 0), self.dtype)
        given = [arrays[name] for name in (*program.inputs, *program.state, *program.weights)]
        given += [results[name] for name in (*program.outputs, *program.state)]
        self.sweeps(kernel, room).forward(self.buffer(room.batch) + room.steps, given)

    def play(self, updates: int, variables: Mapping[str, Any]) -> int:
        """Make the calls `updates` times, and return how often they all ran before any stopped.

        A variable is a whole number, or an array with one for each update. See `each` and `whole`.
        """
        control, workers, head, _ = self._fixed
        values = np.empty((len(self._variables), updates), dtype=np.int64)
        for index, name in enumerate(self._variables):
            values[index] = variables[name]
        control.fill(0)
        table = head + struct.pack("2q", updates, whole(values))
        if self.has_own_team:
            with crowding:
                self._routines["play"](table, 0)
        elif workers == 1:
            self._routines["play"](table, 0)
        else:
            run_on_workers(self._routines["play"], table, workers, (self, values))
        return int(control[driver.FINISHED])

    @functools.cached_property
    def _fixed(self) -> tuple[np.ndarray, int, bytes, Any]:
        """The counters, the workers, the start of the driver's table, and what that points to."""
        tables, calls = np.array(self._tables, np.int64), np.array(self._calls, np.int64)
        calls[:, 1] = whole(tables) + calls[:, 1] * tables.itemsize
        patches = np.array(self._patches, np.int64)
        workers = 1 if self.has_own_team else int(calls[:, 2].max())
        head = [workers, _give_way(), whole(self._control), whole(calls), len(calls)]
        head += [whole(tables), whole(patches), len(patches)]
        return self._control.numpy(), workers, struct.pack("8q", *head), (tables, calls, patches)

    def _add(self, function: Callable[..., None], table: Sequence[Argument], shares: int) -> None:
        self._calls.append((_address(function), len(self._tables), shares))
        self._held.append((function, table))
        for entry in table:
            if isinstance(entry, str):
                if entry not in self._variables:
                    self._variables.append(entry)
                self._patches.append((len(self._tables), self._variables.index(entry)))
                self._tables.append(0)
            else:
                self._tables.append(entry.data_ptr() if isinstance(entry, Tensor) else entry)


class Sweeps:
    """A kernel with its memory. Arrays are as `Kernel.run` takes them, less the lengths."""

    def __init__(self, calls: Calls, kernel: Kernel, room: Room) -> None:
        self._calls, self._kernel, self._room = calls, kernel, room
        self._shape = kernel.shape(room.batch, room.steps, room.steps, room.work_for_a_share)
        self._memory = lease(self._shape.offsets[-1], calls.dtype)
        if self._shape.sharers > 1:
            calls.has_own_team = True
        else:  # the threads are the driver's
            self._shape = self._shape._replace(team=0)
        calls.work += max(room.batch, 8) * room.steps * kernel.source.work  # a few fill no vector

    def forward(self, lengths: Tensor, arrays: Sequence[Tensor]) -> None:
        calls, kernel = self._calls, self._kernel
        if kernel.draws:
            calls.draws = True
            calls.routine("copy", self._memory, KEYS, KEY_SIZE)
        self._add(("prepare", "forward"), [lengths, *arrays])
        if kernel.checks:
            flags = self._memory[KEY_SIZE:]
            calls.routine("stop_unless_zeros", calls._control, flags, len(kernel.checks))

    def reverse(self, lengths: Tensor, arrays: Sequence[Tensor | None]) -> None:
        self._add(("reverse", "finish"), [lengths, *arrays])

    def _add(self, functions: tuple[str, ...], arrays: list[Any]) -> None:
        self._calls._held.append((self._kernel, self._memory, arrays))
        table = self._kernel.row(self._shape, self._memory, arrays)
        if self._room.varies:
            counts = {"batch": BATCH, "steps": STEPS, "stop": STEPS, "shortest": SHORTEST}
            for name, variable in counts.items():
                table[COUNTS.index(name)] = variable
        for name in functions:
            shares = 1 if name in ("prepare", "finish") else self._shape.workers
            self._calls._add(self._kernel.functions[name], table, shares)


def whole(array: np.ndarray | Tensor) -> int:
    """A variable's value that points every update at the same contiguous array."""
    return array.data_ptr() if isinstance(array, Tensor) else array.ctypes.data


def each(array: np.ndarray | Tensor) -> np.ndarray:
    """A variable's values that point each update at its own row of a contiguous array."""
    first = whole(array)
    return np.arange(first, first + array.nbytes, array.nbytes // len(array))


@contextmanager
def _compiling() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # such as an llvmlite that lacks this processor
        raise NotFusable(f"No kernel could be made on this machine: {error!r}.") from error


def _address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


@functools.cache
def _give_way() -> int:
    if sys.platform == "win32":
        return _address(ctypes.windll.kernel32.SwitchToThread)
    return _address(ctypes.CDLL(None).sched_yield)
