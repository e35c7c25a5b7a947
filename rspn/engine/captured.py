"""Loops on a GPU, as CUDA graphs of their eager steps.

The backward graph runs the steps again. That costs a third more arithmetic, and in return no
graph holds a call's values, so calls and backward passes may interleave as they like.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from rspn.engine import flat
from rspn.engine.circuit import Circuit, Named
from rspn.engine.conditional import guard_opener
from rspn.engine.job import Job
from rspn.engine.replay import CudaGraphs, Replay, Tensors
from rspn.engine.settings import Setting, Settings
from rspn.engine.sweep import needs_plain_gradients
from rspn.engine.trace import trace_call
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
            setting.made[job.device] = _Graphs(self.circuit, setting)
        call = setting.made[job.device].call_for(given, job)
        return call and flat.named(self.circuit, _Loop.apply(call, *given))


class _Graphs:
    """The graphs of one setting on one device."""

    def __init__(self, circuit: Circuit, setting: Setting) -> None:
        self.circuit, self.setting = circuit, setting
        self.replays: dict[Any, Replay] = {}
        self.lock = threading.RLock()
        self._recorder: CudaGraphs | None = None
        self._seen: set[Any] = set()
        self._refusals: dict[Any, str] = {}

    def call_for(self, given: list[Tensor], job: Job) -> "_Call | None":
        wanted = tuple(torch.is_grad_enabled() and tensor.requires_grad for tensor in given)
        layouts = tuple((tensor.shape, tensor.dtype) for tensor in given)
        precision = torch.backends.cuda.matmul.fp32_precision  # a graph keeps its choice of TF32
        key = (job.steps, job.lengths is None, tuple(job.population), wanted, layouts, precision)
        call = _Call(self, key, job, wanted)
        with self.lock:
            if key not in self.replays:
                if key not in self._seen or len(self.replays) >= GRAPHS_KEPT:
                    if len(self._seen) >= SHAPES_REMEMBERED:
                        self._seen.clear()
                    self._seen.add(key)
                    return None
                self._check_steps(given, wanted, job)
                self.replays[key] = Replay(call.results, [job.lengths, *given])
            # A backward pass only asks for its graph, which is captured here, outside autograd.
            for replay in self.replays.values():
                if replay.waiting:
                    self._recorder = self._recorder or CudaGraphs(job.device)
                    replay.record(self._recorder)
            return None if self.replays[key].failed else call

    def _check_steps(self, given: list[Tensor], wanted: tuple[bool, ...], job: Job) -> None:
        """A step that traces is pure, reads no value in Python, and has no shape set by data."""
        state = given[len(self.circuit.inputs) :][: len(self.circuit.state_names)]
        kind = (job.dtype, wanted, *[part.shape[1:] for part in state])
        if kind not in self._refusals:
            try:
                program = trace_call(self.circuit, given, wanted, job.dtype, self.setting.watch)
                if program.noise:  # the backward graph would draw others
                    raise NotFusable("A CUDA graph cannot repeat a step's random numbers.")
                self._refusals[kind] = ""
            except NotFusable as refusal:
                self._refusals[kind] = str(refusal)
        if self._refusals[kind]:
            raise NotFusable(self._refusals[kind])


class _Call:
    """One call's two pure functions. Each takes the lengths, and then the given tensors."""

    def __init__(self, graphs: _Graphs, key: Any, job: Job, wanted: tuple[bool, ...]) -> None:
        self.graphs, self.key, self.job, self.wanted = graphs, key, job, wanted

    def results(self, tensors: Tensors) -> Tensors:
        return self._without_waiting(flat.eager_results, tensors[0], tensors[1:])

    def gradients(self, tensors: Tensors) -> Tensors:
        """The seeds come last."""
        given, seeds = tensors[1 : 1 + len(self.wanted)], tensors[1 + len(self.wanted) :]
        leaves = [t.detach().requires_grad_(w) for t, w in zip(given, self.wanted, strict=True)]
        return self._without_waiting(flat.eager_gradients, tensors[0], leaves, seeds)

    def replayed_gradients(self, given: Sequence[Tensor], seeds: Tensors) -> Tensors:
        graphs, tensors = self.graphs, [self.job.lengths, *given, *seeds]
        key = (self.key, *[seed is None for seed in seeds])
        with graphs.lock:
            if key not in graphs.replays and len(graphs.replays) < 2 * GRAPHS_KEPT:
                graphs.replays[key] = Replay(self.gradients, tensors)
            return graphs.replays.get(key, self.gradients)(tensors)

    def _without_waiting(self, function: Callable[..., Tensors], lengths: Any, *rest: Any) -> Any:
        """Every sample takes every branch and any step may be padding, so no value is read."""
        job = self.job._replace(lengths=lengths, shortest=self.job.steps if lengths is None else 0)
        token = guard_opener.set(nullcontext)
        try:
            return function(self.graphs.circuit, self.graphs.setting, job, *rest)
        finally:
            guard_opener.reset(token)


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
        circuit, setting = call.graphs.circuit, call.graphs.setting
        setting.check_unchanged()
        if needs_plain_gradients(seeds):
            return None, *flat.eager_gradients(circuit, setting, call.job, given, seeds)
        return None, *call.replayed_gradients(given, seeds)
