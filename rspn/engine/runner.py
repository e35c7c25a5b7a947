"""Choosing an engine for each stage of a graph, and running the stages."""

import functools
import importlib
import logging
import sys
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal

import torch

from rspn.engine.circuit import Circuit, Named
from rspn.engine.conditional import guard_opener
from rspn.engine.eager import run_eager
from rspn.engine.eager_draws import EagerDraws
from rspn.engine.job import Job, under_saving_hooks
from rspn.engine.own_loop import run_own_loop
from rspn.engine.schedule import smallest_stages
from rspn.engine.stage import LARGEST_AUTO, Stage, merged
from rspn.engine.two_way import both_directions, run_two_way
from rspn.errors import MixesSamples, NotFusable
from rspn.graph.wiring import Wiring

if TYPE_CHECKING:
    from rspn.engine.fused import Fused
    from rspn.engine.repeat import Repeat

log = logging.getLogger("rspn")

ENGINES = ("auto", "fused", "eager")
TRAINING_STEPS = 16
"""`auto` takes a call this long that needs gradients as the start of training, and fuses."""
PATIENCE = 20_000
"""Otherwise it fuses once this many node steps have run eagerly: about the cost of a compile."""
REPEATS_KEPT = 4

Result = tuple[Named, Named]
Origin = Literal["initial", "given", "derived"]
"""Whether a state is the circuit's own or the caller's, as it was, or else made from those."""


class Runner:
    def __init__(self, wiring: Wiring, nodes: Mapping[str, Any]) -> None:
        self.wiring, self.nodes = wiring, nodes
        small = [Stage(Circuit(wiring, nodes, members), []) for members in smallest_stages(wiring)]
        self.stages: list[Stage] = []
        for parts in merged(small):
            if len(parts) > 1:
                members = [name for part in parts for name in part.circuit.order]
                parts = [Stage(Circuit(wiring, nodes, members), parts)]
            self.stages += parts
        self.whole = Stage(Circuit(wiring, nodes), self.stages)
        self.has_state = any(stage.circuit.state_names for stage in small)
        self._two_way = {
            name: Runner(both_directions(node), node._modules)
            for name, node in nodes.items()
            if node.reads_both_ways
        }
        self.used = "eager"
        self.node_steps = 0
        self._draws = EagerDraws()
        self._reported: set[str] = set()
        self._latest: tuple[Any, ...] = ()
        """The latest call that could be repeated. It gets a Repeat if it comes again."""
        self._repeats: deque[Repeat] = deque(maxlen=REPEATS_KEPT)

    def __reduce__(self) -> tuple[Any, ...]:
        return Runner, (self.wiring, self.nodes)  # a copy traces its own nodes

    def expect(self, steps: int) -> None:
        self.node_steps += steps * len(self.wiring.feeds)

    def restart(self, node_steps: int) -> None:
        self.node_steps = node_steps
        self.forget_calls()

    def forget_calls(self) -> None:
        self._latest = ()
        self._repeats.clear()

    def repeated(self, engine: str, inputs: Named, state: Any) -> Result | None:
        """The graph's outputs and state, if a plain call is just like recent ones.

        The arguments need not have been checked.
        """
        if self._draws.are_repeated():
            return None
        for repeat in tuple(self._repeats):
            if result := repeat.run(inputs, state):
                self.used = "fused"
                if engine == "auto":
                    self._count(repeat.steps)
                return result
        return None

    def run(self, engine: str, inputs: Named, state: Named, job: Job, origin: Origin) -> Result:
        engine, fuse = self._decided(engine, job)
        could_fuse = engine == "auto" and self.has_state and job.device.type == "cpu"
        if could_fuse and (self._draws.are_repeated() if fuse else not job.obstacle()):
            with self._draws.noted():
                return self._run(engine, False, inputs, state, job, origin)
        return self._run(engine, fuse, inputs, state, job, origin)

    def _run(
        self, engine: str, fuse: bool, inputs: Named, state: Named, job: Job, origin: Origin
    ) -> Result:
        signals, used = dict(inputs), set()
        final: Named = {}
        is_one_step = job.is_brief() and self.has_state and len(self.stages) > 1
        is_one_step = is_one_step and not self._two_way
        if is_one_step and not fuse:
            self.used, (outputs, final) = "eager", run_eager(self.whole.circuit, inputs, state, job)
            return signals | outputs, final
        stages = [self.whole] if is_one_step and self.whole.is_narrow else self.stages
        waiting = stages[::-1]
        while waiting:
            stage = waiting.pop()
            circuit, result, how = stage.circuit, None, "torch"
            given = (
                {name: signals[name] for name in circuit.inputs},
                {name: state[name] for name in circuit.state_names},
            )
            if stage.is_two_way:
                result, how = self._run_two_way(engine, circuit, given, job)
            elif engine == "auto" and stage.prefers_own_loop(job, fuse and not job.is_captured()):
                result = None if stage.parts else run_own_loop(circuit, *given, job)
            elif fuse and self._suits_a_kernel(engine, stage):
                how = "captured" if job.is_captured() else "fused"
                result = self._run_unless_refused(engine, stage, given, job)
                if result and how == "fused" and stages == [stage] and origin != "derived":
                    self._remember(stage, given, job, origin == "initial")
            if result is None and stage.parts:
                waiting += reversed(stage.parts)
                continue
            if result is None:
                result, how = run_eager(circuit, *given, job), "eager"
            if how != "eager" or circuit.state_names:
                used.add(how)
            signals |= result[0]
            final |= result[1]
        self.used = "mixed" if len(used) > 1 else used.pop() if used else "eager"
        return signals, final

    def fused_whole(self, engine: str, job: Job) -> "Fused | None":
        """The whole graph as one kernel, if that is how `engine` would run the job."""
        engine, fuse = self._decided(engine, job)
        fuse = fuse and not job.is_captured() and not self._two_way
        if fuse and self._suits_a_kernel(engine, self.whole):
            return self.whole.fused
        return None

    def _run_two_way(
        self, engine: str, circuit: Circuit, given: Result, job: Job
    ) -> tuple[Result, str]:
        inner = self._two_way[circuit.order[0]]
        inner.node_steps = self.node_steps
        run = functools.partial(inner.run, engine, origin="derived")
        return run_two_way(circuit, run, *given, job), inner.used

    def _remember(self, stage: Stage, given: Result, job: Job, fresh: bool) -> None:
        from rspn.engine.repeat import Repeat

        circuit = stage.circuit
        is_whole = len(circuit.inputs) == len(self.wiring.inputs)
        if job.is_plain() and is_whole and (not fresh or circuit.starts_at_zero()):
            if self._latest == (job, fresh):
                with suppress(NotFusable):  # as for hoisted calls
                    self._repeats.appendleft(Repeat(stage.fused, *given, job, fresh))
            self._latest = job, fresh

    def _count(self, steps: int) -> None:
        self.node_steps += steps * len(self.wiring.feeds) * (3 if torch.is_grad_enabled() else 1)

    def _decided(self, engine: str, job: Job) -> tuple[str, bool]:
        """The engine to go by, and whether to fuse or capture loops."""
        if guard_opener.get() is not None:  # a network in a step is traced as part of that step
            return "eager", False
        try:
            return engine, engine != "eager" and self._should_fuse(engine, job)
        except (AttributeError, ImportError, TypeError) as error:
            self._report(engine, "Every loop", NotFusable(f"A library differs: {error!r}."))
            return "eager", False

    def _should_fuse(self, engine: str, job: Job) -> bool:
        obstacle = job.obstacle()
        if engine == "fused" and (obstacle or job.is_captured()):
            where = obstacle or f"on {job.device.type}"
            raise NotFusable(f"The fused engine does not run {where}. Use engine='auto'.")
        if engine == "auto":
            if obstacle or not self.has_state:
                return False
            training = torch.is_grad_enabled()
            self._count(job.steps)
            if under_saving_hooks():  # the choice may not depend on earlier calls
                if job.is_captured():
                    return False
            elif self.node_steps < PATIENCE and not (training and job.steps >= TRAINING_STEPS):
                return False
        if "rspn.engine.fused" not in sys.modules:  # eager jobs need none of the tracer
            importlib.import_module("rspn.engine.fused")
        return True

    def _suits_a_kernel(self, engine: str, stage: Stage) -> bool:
        if engine == "auto" and stage.weights > LARGEST_AUTO:
            return False
        return bool(stage.circuit.state_names) or not self.has_state

    def _run_unless_refused(
        self, engine: str, stage: Stage, given: Result, job: Job
    ) -> Result | None:
        try:
            if job.is_captured():  # what lies outside the loops is quicker over all steps at once
                return None if stage.parts else stage.captured.run(*given, job)
            return stage.run_fused(*given, job)
        except NotFusable as refusal:
            if engine == "fused" and isinstance(refusal, MixesSamples) and stage is not self.whole:
                raise
            if stage.circuit.state_names and not stage.parts:
                self._report(engine, f"The loop through {', '.join(stage.circuit.order)}", refusal)
            return None

    def _report(self, engine: str, what: str, refusal: NotFusable) -> None:
        if engine == "fused":
            raise refusal
        if (line := f"{what} runs eagerly. {refusal}") not in self._reported:
            self._reported.add(line)
            log.warning("%s", line)
