"""A part of a graph that runs over the whole sequence in its turn, and what suits its size."""

from functools import cached_property
from typing import TYPE_CHECKING

from rspn.engine.circuit import Circuit, Named
from rspn.engine.job import Job
from rspn.errors import NotFusable

if TYPE_CHECKING:
    from rspn.engine.captured import Captured
    from rspn.engine.fused import Fused

LARGEST_AUTO = 4_000_000
"""Weights in a loop. Past this, eager time is all matrix products and a kernel gains nothing."""
LARGEST_STEPPED = 8192
"""Weights and signals of a node outside any loop. Past this it runs over all steps at once."""
LARGE_LOOP = 128_000
"""Weights, of which a core's own cache holds about twice as many."""
OWN_LOOP_STEPS = 4
"""In fewer, PyTorch's own LSTM spends longer arranging its weights than it saves."""


class Stage:
    """A circuit, and the smaller ones to run in its place if it does not fuse whole."""

    def __init__(self, circuit: Circuit, parts: list["Stage"]) -> None:
        self.circuit, self.parts = circuit, parts
        self.is_two_way = any(circuit.nodes[name].reads_both_ways for name in circuit.order)
        self.weights = sum(p.numel() for n in circuit.order for p in circuit.nodes[n].parameters())

    @cached_property
    def fused(self) -> "Fused":
        from rspn.engine.fused import Fused

        return Fused(self.circuit, self.weights)

    @cached_property
    def captured(self) -> "Captured":
        from rspn.engine.captured import Captured

        return Captured(self.circuit)

    @cached_property
    def is_narrow(self) -> bool:
        """Whether a trace is quick, as it is not for images, whose every window it lists."""
        return all(
            signal.size <= LARGEST_STEPPED for signal in self.circuit.wiring.signals.values()
        )

    def run_fused(self, inputs: Named, state: Named, job: Job) -> tuple[Named, Named]:
        """A loop that cannot be cut into parts may still leave some calls outside its kernel."""
        try:
            return self.fused.run(inputs, state, job)
        except NotFusable as refusal:
            if self.parts or not self.circuit.state_names:
                raise
            from rspn.engine.variants.hoisting import run_hoisted

            return run_hoisted(self.fused, inputs, state, job, refusal)

    def is_light(self) -> bool:
        signals = (*self.circuit.inputs, *self.circuit.outputs)
        size = self.weights + 8 * sum(self.circuit.wiring.signals[name].size for name in signals)
        return not self.is_two_way and (bool(self.circuit.state_names) or size <= LARGEST_STEPPED)

    def prefers_own_loop(self, job: Job, may_fuse: bool) -> bool:
        """Whether this is, or holds, a lone node whose `own_loop` is the quickest way."""
        is_short = job.steps < OWN_LOOP_STEPS and job.device.type == "cpu"
        if is_short or (may_fuse and self.weights <= LARGEST_AUTO):
            return False
        if self.parts:
            return any(part.prefers_own_loop(job, may_fuse) for part in self.parts)
        if job.lengths is not None or job.population:
            return False
        circuit = self.circuit
        alone = len(circuit.order) == 1 and not circuit.delays and not circuit.shown_state
        return alone and circuit.nodes[circuit.order[0]].has_own_loop() and not job.transform()


def merged(stages: list[Stage]) -> list[list[Stage]]:
    """Neighbours that are to run as one kernel. Large loops run in turn, each with the cache."""
    groups: list[list[Stage]] = []
    for stage in stages:
        latest = groups[-1] if groups else []
        is_light = bool(latest) and latest[-1].is_light() and stage.is_light()
        if is_light and min(stage.weights, sum(part.weights for part in latest)) < LARGE_LOOP:
            latest.append(stage)
        else:
            groups.append([stage])
    return groups
