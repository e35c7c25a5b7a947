"""Loops on a GPU, as CUDA graphs of their eager steps.

The backward graph runs the steps again. That costs a third more arithmetic, and in return no
graph holds a call's values, so calls and backward passes may interleave as they like.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor

from rspn.engine import flat
from rspn.engine.backward import needs_plain_gradients
from rspn.engine.circuit import Circuit, Named
from rspn.engine.conditional import guard_opener
from rspn.engine.job import Job
from rspn.engine.replay import CudaGraphs, Replay, Tensors
from rspn.engine.settings import Setting, Settings
from rspn.engine.trace import trace_call
from rspn.engine.weights import Slots
from rspn.errors import NotFusable

GRAPHS_KEPT = 32
"""For each setting. Further shapes run eagerly, since capturing costs several eager calls."""
SHAPES_REMEMBERED = 1024


class Captured:
    """Captures a call the second time that its shapes are seen."""

    def __init__(self, circuit: Circuit) -> None:
        self.circuit, self._settings = circuit, Settings(circuit, kept=4)

    def run(self, inputs: Named, state: Named, job: Job) -> tuple[Named, Named] | None:
        """As `run_eager`, or None if this call should run that way. May raise NotFusable."""
        setting = self._settings.current()
        given = flat.flattened(setting, inputs, state, job)
        if job.device not in setting.made:
            setting.made[job.device] = _Graphs(self.circuit)
        call = setting.made[job.device].call_for(setting, given, job)
        return call and flat.named(self.circuit, _Loop.apply(call, *given))


class _Graphs:
    """The graphs of one setting on one device.

    Nothing that it holds leads back to it, so the graphs' memory is freed with their last user.
    """

    def __init__(self, circuit: Circuit) -> None:
        self.circuit = circuit
        self.replays: dict[Any, Replay] = {}
        self.lock = threading.RLock()
        self._recorder: CudaGraphs | None = None
        self._seen: set[Any] = set()
        self._refusals: dict[Any, str] = {}

    def call_for(self, setting: Setting, given: list[Tensor], job: Job) -> "_Call | None":
        wanted = tuple(torch.is_grad_enabled() and tensor.requires_grad for tensor in given)
        layouts = tuple((tensor.shape, tensor.dtype) for tensor in given)
        precision = torch.backends.cuda.matmul.fp32_precision  # a graph keeps its choice of TF32
        key = (job.steps, job.lengths is None, tuple(job.population), wanted, layouts, precision)
        bare = job._replace(lengths=None, population=dict.fromkeys(job.population, job.blank(0)))
        steps = _Steps(self.circuit, setting.slots, bare, wanted)
        with self.lock:
            if key not in self.replays:
                if key not in self._seen or len(self.replays) >= GRAPHS_KEPT:
                    if len(self._seen) >= SHAPES_REMEMBERED:
                        self._seen.clear()
                    self._seen.add(key)
                    return None
                self._check_steps(setting, given, wanted, job)
                self.replays[key] = Replay(steps.results, [job.lengths, *given])
            # A backward pass only asks for its graph, which is captured here, outside autograd.
            for replay in self.replays.values():
                if replay.waiting:
                    self._recorder = self._recorder or CudaGraphs(job.device)
                    replay.record(self._recorder)
            return None if self.replays[key].failed else _Call(self, key, setting, job, steps)

    def _check_steps(
        self, setting: Setting, given: list[Tensor], wanted: tuple[bool, ...], job: Job
    ) -> None:
        """A step that traces is pure, reads no value in Python, and has no shape set by data."""
        state = given[len(self.circuit.inputs) :][: len(self.circuit.state_names)]
        kind = (job.dtype, wanted, *[part.shape[1:] for part in state])
        if kind not in self._refusals:
            try:
                program = trace_call(self.circuit, given, wanted, job.dtype, setting.watch)
                if program.noise:  # the backward graph would draw others
                    raise NotFusable("A CUDA graph cannot repeat a step's random numbers.")
                self._refusals[kind] = ""
            except NotFusable as refusal:
                self._refusals[kind] = str(refusal)
        if self._refusals[kind]:
            raise NotFusable(self._refusals[kind])


class _Steps(NamedTuple):
    """A call's two pure functions. Each takes the lengths, and then the given tensors."""

    circuit: Circuit
    slots: Slots
    job: Job
    """Without the call's own tensors, which a graph would keep alive."""
    wanted: tuple[bool, ...]

    def results(self, tensors: Tensors) -> Tensors:
        return self._without_waiting(flat.eager_results, tensors[0], tensors[1:])

    def gradients(self, tensors: Tensors) -> Tensors:
        """The seeds come last."""
        given, seeds = tensors[1 : 1 + len(self.wanted)], tensors[1 + len(self.wanted) :]
        leaves = [t.detach().requires_grad_(w) for t, w in zip(given, self.wanted, strict=True)]
        return self._without_waiting(flat.eager_gradients, tensors[0], leaves, seeds)

    def _without_waiting(self, function: Callable[..., Tensors], lengths: Any, *rest: Any) -> Any:
        """Every sample takes every branch and any step may be padding, so no value is read."""
        job = self.job._replace(lengths=lengths, shortest=self.job.steps if lengths is None else 0)
        token = guard_opener.set(nullcontext)
        try:
            return function(self.circuit, self.slots, job, *rest)
        finally:
            guard_opener.reset(token)


class _Call(NamedTuple):
    graphs: _Graphs
    key: Any
    setting: Setting
    job: Job
    steps: _Steps

    def replayed_gradients(self, given: Sequence[Tensor], seeds: Tensors) -> Tensors:
        graphs, tensors = self.graphs, [self.job.lengths, *given, *seeds]
        key = (self.key, *[seed is None for seed in seeds])
        with graphs.lock:
            if key not in graphs.replays and len(graphs.replays) < 2 * GRAPHS_KEPT:
                graphs.replays[key] = Replay(self.steps.gradients, tensors)
            return graphs.replays.get(key, self.steps.gradients)(tensors)


class _Loop(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, call: _Call, *given: Tensor) -> tuple[Tensor, ...]:
        ctx.call = call
        ctx.save_for_backward(*given)
        ctx.set_materialize_grads(False)
        with call.graphs.lock:
            return tuple(call.graphs.replays[call.key]([call.job.lengths, *given]))

    @staticmethod
    def backward(ctx: Any, *seeds: Tensor | None) -> tuple[Tensor | None, ...]:
        call, given = ctx.call, ctx.saved_tensors
        circuit, setting = call.graphs.circuit, call.setting
        setting.check_unchanged()
        if needs_plain_gradients(seeds):
            return None, *flat.eager_gradients(circuit, setting.slots, call.job, given, seeds)
        return None, *call.replayed_gradients(given, seeds)
