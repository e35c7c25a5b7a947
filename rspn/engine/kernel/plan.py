"""Deciding when each value of a Program is computed, and whether it is stored."""

from collections.abc import Collection
from enum import Enum, auto

import numpy as np

from rspn.engine.program import ELEMENTWISE, ZERO, Program, Value, View

MAX_INLINE_DEPTH = 12
TINY_STEP = 128
"""Numbers computed in a step, both ways, up to which it mostly waits for the step before."""
NARROWEST_GROUP = 4
"""Groups of weights with a shorter side, as in a depthwise convolution, are left to plain loops."""
TINY_PRODUCT = 12
"""Up to this many multiplications take less time than the call of a routine."""


class Phase(Enum):
    PREPARE = auto()
    """Once a call: values that depend on shared weights alone."""
    FORWARD = auto()
    REVERSE = auto()
    GATHER = auto()
    """Outer products for weight gradients, taken over many steps at once."""
    FINISH = auto()
    """Once a call: the linear tail of a weight gradient, applied to its sum over all steps."""


class Plan:
    """`population` names the weights that differ by sample."""

    def __init__(self, program: Program, population: Collection[str]) -> None:
        self.program = program
        self.minus_infinity = program.constant(-np.inf)
        gradient = program.gradient
        self.own_weights = {n: v for n, v in program.weights.items() if n in population}
        self.shared_weights = {n: v for n, v in program.weights.items() if n not in population}
        weight_gradients = gradient.weights if gradient else {}
        self.own_gradients = {n: v for n, v in weight_gradients.items() if n in population}
        self.shared_gradients = {n: v for n, v in weight_gradients.items() if n not in population}
        self.results = {
            Phase.FORWARD: [*program.outputs.values(), *program.next_state.values()],
            Phase.REVERSE: [*gradient.inputs.values(), *gradient.state.values()]
            if gradient
            else [],
            Phase.FINISH: list(self.shared_gradients.values()),
        }
        self.results[Phase.FORWARD] += program.checks.values()
        self.results[Phase.REVERSE] += self.own_gradients.values()
        self.needed = program.needed_by([v for views in self.results.values() for v in views])
        self.values = [value for value in program.values if self.needed[value.span].any()]
        self.shared = self._find_shared()
        self.phase = self._assign_phases()
        self._spell_out_outer_products()
        self.summed = np.zeros(program.size, dtype=bool)
        """The ids that FINISH reads as sums over steps and samples, which REVERSE adds up."""
        self.taped: set[Value] = set()
        self.inlined = self._choose_inlined()

    def is_shared(self, view: View) -> bool:
        return bool(self.shared[view].all())

    def is_product(self, value: Value) -> bool:
        """Whether this is shared weights times samples, for the blocked product routine."""
        return (
            self._suits_the_routine(value)
            and self.phase[value] in (Phase.FORWARD, Phase.REVERSE)
            and any(map(self.is_shared, value.args))
        )

    def is_tiny(self) -> bool:
        """Whether the state should pass from step to step in registers."""
        size = sum(value.size for value in self.values if not self.shared[value.start])
        has_products = any(map(self._suits_the_routine, self.values))
        return bool(self.program.state) and size <= TINY_STEP and not has_products

    def wanted(self, value: Value) -> np.ndarray:
        return self.needed[value.span].reshape(value.shape)

    def count_readers(self, view: View) -> int:
        """How many operands and results hold any of these ids."""
        views = [operand for value in self.values for operand in value.args]
        views += [result for results in self.results.values() for result in results]
        is_own = np.zeros(self.program.size, dtype=bool)
        is_own[view] = True
        return sum(bool(is_own[other].any()) for other in views)

    def _suits_the_routine(self, value: Value) -> bool:
        if value.op != "matmul":
            return False
        if value.shape[0] == 1:
            return value.size * value.args[0].shape[2] > TINY_PRODUCT
        weights = next((part for part in value.args if self.is_shared(part)), value.view)
        wanted = self.wanted(value)
        return min(weights.shape[1:]) >= NARROWEST_GROUP and bool((wanted == wanted[0]).all())

    def _find_shared(self) -> np.ndarray:
        shared = np.zeros(self.program.size, dtype=bool)
        weights = set(self.shared_weights.values())
        for value in self.program.values:
            derived = bool(value.args) and all(shared[operand].all() for operand in value.args)
            shared[value.span] = derived or value.op == "const" or value in weights
        return shared

    def _assign_phases(self) -> dict[Value, Phase]:
        program = self.program
        first_seed = min((v.start for v in program.values if v.op == "seed"), default=program.size)
        per_step = {o for view in self.results[Phase.REVERSE] for o in program.owners(view)}
        phases = {}
        for value in reversed(self.values):
            if self.shared[value.start]:
                phase = Phase.PREPARE
            elif value.start < first_seed:
                phase = Phase.FORWARD
            elif value in per_step:
                phase = Phase.REVERSE
            elif self._commutes_with_sum(value):
                phase = Phase.FINISH
            elif self._suits_the_routine(value):
                phase = Phase.GATHER
            else:
                phase = Phase.REVERSE
            phases[value] = phase
            if phase in (Phase.REVERSE, Phase.GATHER):
                per_step.update(o for operand in value.args for o in program.owners(operand))
        return phases

    def _spell_out_outer_products(self) -> None:
        """One sample's outer product is an element-wise one, which need not be stored."""
        for value in self.values:
            is_outer = value.op == "matmul" and value.args[0].shape[2] == 1
            in_a_step = self.phase[value] in (Phase.FORWARD, Phase.REVERSE)
            if is_outer and in_a_step and not self.is_product(value):
                value.op, value.args = "mul", tuple(np.broadcast_arrays(*value.args))

    def _commutes_with_sum(self, value: Value) -> bool:
        """Whether the value is linear in its per-sample operands, with shared coefficients."""
        kinds = "".join(
            "0" if (view == ZERO).all()
            else "k" if self.is_shared(view)
            else "x" if (~self.shared[view] | (view == ZERO)).all()
            else "?"
            for view in value.args
        )  # fmt: skip
        linear = {
            "neg": ["x"],
            "sum": ["x"],
            "add": ["xx"],
            "sub": ["xx", "0x"],
            "mul": ["xk", "kx"],
            "matmul": ["xk", "kx"],
            "div": ["xk"],
            "where": ["kxx", "k0x", "kx0"],
        }
        return kinds in linear.get(value.op, [])

    def _choose_inlined(self) -> set[Value]:
        """An element-wise value that is read once, nearby, is computed where it is read."""
        reads = np.zeros(self.program.size, dtype=np.int64)
        stored: set[Value] = set()

        def read(view: View, phase: Phase, guard: int | None = None, times: int = 1) -> None:
            np.add.at(reads, view.ravel(), times)
            for owner in self.program.owners(view):
                made = self.phase.get(owner)
                if made is Phase.FORWARD and phase is not Phase.FORWARD:
                    self.taped.add(owner)
                if phase is Phase.FINISH and made in (Phase.FORWARD, Phase.REVERSE):
                    self.summed[view[(view >= owner.start) & (view < owner.span.stop)]] = True
                elif made is not phase or owner.guard != guard:
                    stored.add(owner)
            stored.update(self.taped)

        for phase, views in self.results.items():
            for view in views:
                read(view, phase)
        for value in self.values:
            phase = Phase.REVERSE if self.phase[value] is Phase.GATHER else self.phase[value]
            if value.guard is not None:
                read(np.array(value.guard), phase, times=2)
            for operand in value.args:
                if value.op == "matmul":
                    read(operand, phase, value.guard, times=2)
                else:
                    read(operand[self.wanted(value)], phase, value.guard)

        depth: dict[Value, int] = {}
        for value in self.values:
            if value.op in ELEMENTWISE and value not in stored and reads[value.span].max() <= 1:
                owners = (owner for view in value.args for owner in self.program.owners(view))
                nested = 1 + max(depth.get(owner, 0) for owner in owners)
                if nested <= MAX_INLINE_DEPTH:
                    depth[value] = nested
        return set(depth)
