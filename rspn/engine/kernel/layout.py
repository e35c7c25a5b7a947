"""Giving every stored number an address.

Samples run in tiles of `lanes`, and a per-sample number is `lanes` floats side by side, so that
every operation on it is one vector instruction whatever the shapes are. With few lanes, a vector
holds several numbers. The buffers are:

    weight0...  the caller's shared weights      constants   the Program's constants
    shared      what PREPARE computes            scratch     one worker's temporaries
    frame       a step's state and taped values  ahead       the next step's frame
    later       the gradient of the next state   earlier     the gradient of this step's state
    totals      one worker's sums for FINISH

`shared` starts with the call's key if the Program has noise or checks, and then a flag a check.
"""

from collections import defaultdict

import numpy as np

from rspn.engine.kernel.plan import Phase, Plan
from rspn.engine.noise import KEY_SIZE
from rspn.engine.program import Value, View

VECTOR_BYTES = 64
NARROWEST_BYTES = 16
WIDTHS = range(2, VECTOR_BYTES // 4 + 1)
"""Of the vectors that hold several numbers, in floats."""


class Layout:
    def __init__(self, plan: Plan, lanes: int, itemsize: int) -> None:
        self.plan, self.lanes = plan, lanes
        self.vector = VECTOR_BYTES // itemsize
        self.sizes: dict[str, int] = defaultdict(int)
        self._gaps: dict[str, int] = defaultdict(int)
        """The floats that are still free in each buffer's last vector."""
        self.buffer: dict[Value, str] = {}
        self.address = np.zeros(plan.program.size, dtype=np.int64)
        self.total_address = np.zeros(plan.program.size, dtype=np.int64)
        """Where FINISH finds a per-sample number's sum in `totals`."""
        self.constants: list[np.ndarray] = []
        self._place_sources()

    def reserve(self, buffer: str, floats: int) -> int:
        """Small things share a vector's room, so that a tiny step's frame is one cache line."""
        if floats > self._gaps[buffer]:
            self.sizes[buffer] += self.padded(floats)
            self._gaps[buffer] = self.padded(floats)
        self._gaps[buffer] -= floats
        return self.sizes[buffer] - self._gaps[buffer] - floats

    def trim(self, buffer: str) -> None:
        self.sizes[buffer] -= self._gaps.pop(buffer, 0)

    def padded(self, floats: int) -> int:
        return -(-floats // self.vector) * self.vector

    def reserve_lanes(self, buffer: str, count: int) -> View:
        """Addresses for `count` per-sample numbers in a row."""
        return self.reserve(buffer, count * self.lanes) + np.arange(count) * self.lanes

    def put(self, value: Value, buffer: str, addresses: View) -> None:
        self.buffer[value] = buffer
        self.address[value.span] = addresses.ravel()

    def home(self, value: Value) -> str:
        """The buffer that a value belongs in, if it is stored."""
        if self.plan.shared[value.start]:
            return "shared"
        if self.plan.phase.get(value) in (Phase.GATHER, Phase.FINISH):
            return "totals"
        held = value.op == "weight"
        return "frame" if value in self.plan.taped and not held else "scratch"

    def place(self, value: Value) -> None:
        if value in self.buffer:
            return
        buffer = self.home(value)
        if buffer in ("shared", "totals"):
            self.put(value, buffer, self.reserve(buffer, value.size) + np.arange(value.size))
        else:
            self.put(value, buffer, self.reserve_lanes(buffer, value.size))

    def addresses(self, value: Value) -> View:
        return self.address[value.span].reshape(value.shape)

    def start(self, value: Value) -> int:
        return int(self.address[value.start]) if value.size else 0

    def run_of(self, view: View) -> tuple[str, int] | None:
        """The buffer and address of per-sample numbers that already lie in a row, if they do."""
        owners = self.plan.program.owners(view)
        buffers = {self.buffer.get(owner, "") for owner in owners}
        addresses = self.address[view.ravel()]
        if len(buffers) > 1 or "" in buffers or self.plan.shared[view].any():
            return None
        in_a_row = (np.diff(addresses) == self.lanes).all()
        return (buffers.pop(), int(addresses[0])) if in_a_row else None

    def _place_sources(self) -> None:
        plan, program = self.plan, self.plan.program
        if program.noise or program.checks:
            self.reserve("shared", KEY_SIZE + len(program.checks))
        for index, value in enumerate(plan.shared_weights.values()):
            self.put(value, f"weight{index}", np.arange(value.size))
        for value in program.values:
            if value.data is not None:
                self.put(value, "constants", self.sizes["constants"] + np.arange(value.size))
                self.sizes["constants"] += value.size
                self.constants.append(value.data.ravel())
        for value in program.state.values():
            self.put(value, "frame", self.reserve_lanes("frame", value.size))
        self.state_floats = self.sizes["frame"] - self._gaps["frame"]
        for value in (*program.inputs.values(), *plan.own_weights.values()):
            self.place(value)
        for value in (draw.value for draw in program.noise):  # drawn in whole vectors
            start = self.reserve(self.home(value), self.padded(value.size * self.lanes))
            self.put(value, self.home(value), start + np.arange(value.size) * self.lanes)
        if program.gradient:
            for name, seed in program.gradient.state_seeds.items():
                self.put(seed, "later", self.address[program.state[name].span])
            for seed in program.gradient.output_seeds.values():
                self.place(seed)
        for name, view in program.next_state.items():
            self._write_in_place(view, program.state[name])

    def _write_in_place(self, view: View, state: Value) -> None:
        """Compute a value that is the next state directly in the next frame, to save a copy."""
        owners = self.plan.program.owners(view)
        if len(owners) != 1:
            return
        (owner,) = owners
        computed = bool(owner.args) and self.plan.phase[owner] is Phase.FORWARD
        free = owner not in self.buffer and owner not in self.plan.inlined
        whole = np.array_equal(view.ravel(), owner.view.ravel())
        if computed and free and whole and not self.plan.is_product(owner):
            self.put(owner, "ahead", self.address[state.span])
