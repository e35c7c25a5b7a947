"""The calls that go from a batch of cases to its loss and the gradient of each weight."""

import warnings
from collections.abc import Collection

import torch
from torch import Tensor

from rspn.engine.circuit import Named
from rspn.engine.eager import initial_state
from rspn.engine.fused import Fused
from rspn.engine.internals import copy_each
from rspn.engine.job import Job
from rspn.engine.program import Gradient, Program
from rspn.engine.updates.calls import BATCH, Calls, Room
from rspn.engine.updates.cases import Gathered
from rspn.engine.updates.flat import Flat
from rspn.engine.updates.loss import LOSS, SCORED, TOTALS, Passes
from rspn.engine.updates.start import trace_start
from rspn.engine.watch import Watch, observed
from rspn.engine.weights import read
from rspn.errors import NotFusable
from rspn.graph import Integer


class Backprop:
    """Adds those calls to `calls`, with room for the batch and the steps of `job`.

    If the job has a population, each sample is a model of its own, with its own loss.
    """

    def __init__(
        self, calls: Calls, fused: Fused, passes: Passes, batch: Gathered, job: Job
    ) -> None:
        self.calls, self.job, self._circuit, self._batch = calls, job, fused.circuit, batch
        self._room = Room(job.batch, job.steps, varies=True)
        self._written: set[str] = set()
        self._extra: list[tuple[Tensor, Tensor]] = []
        self._start_watch = Watch(self._circuit.nodes)
        state = self._find_kernel(fused)
        reached = self._call.kernel.program.gradients_reached(passes.last.outputs, ())
        is_zero = self._circuit.starts_at_zero()
        self._start = None if is_zero else trace_start(self._circuit, job, state, reached)
        others = [passes.direct, *([self._start.reverse] if self._start else [])]
        self._lay_out(reached.union(*(program.outputs for program in others)))
        self._add_calls(passes, {n: part.to(job.dtype).contiguous() for n, part in state.items()})

    def _add_calls(self, passes: Passes, state: Named) -> None:
        calls, job, batch, start = self.calls, self.job, self._batch, self._start
        program = self._call.kernel.program
        sweeps = calls.sweeps(self._call.kernel, self._room)
        if start:
            self._apply(start.forward, self._buffers, state, Room(job.batch))
        self.outputs = {
            name: calls.buffer(job.batch, job.steps, *view.shape)
            for name, view in program.outputs.items()
        }
        given = [*map(batch.inputs.__getitem__, program.inputs), *state.values()]
        given += self._buffers.values()
        finals = map(torch.empty_like, state.values())
        sweeps.forward(batch.lengths, [*given, *self.outputs.values(), *finals])

        self.loss = calls.buffer(job.batch)
        """Without a population, the first stands for the whole batch."""
        by_output = self._score(passes)

        is_learned = start is not None and bool(start.reverse.outputs)
        by_state = {name: torch.zeros_like(part) for name, part in state.items() if is_learned}
        computed = (program.gradient or Gradient()).weights
        seeds = [*map(by_output.get, self.outputs), *[None] * len(state)]
        gradients = [*[None] * len(program.inputs), *map(by_state.get, state)]
        gradients += [self._gradient(name) if name in computed else None for name in self._buffers]
        sweeps.reverse(batch.lengths, [*given, *seeds, *gradients])
        if start and is_learned:
            pooled = {
                f"seed/{name}": self._pooled(seed, seed[0].numel())
                for name, seed in by_state.items()
            }
            self._add_gradients(start.reverse, self._buffers | pooled)
        for gradient, extra in self._extra:
            calls.routine("add", gradient, extra, extra.numel())

    def is_current(self) -> bool:
        """Whether the nodes' attributes are as they were traced, and their weights the same."""
        setting = self._call.setting
        if setting.watch.changed() or self._start_watch.changed():
            return False
        return _form(read(setting.slots)) == self._form

    def load(self) -> None:
        """Copy in the weights and buffers as they are now."""
        with torch.no_grad():
            copy_each(list(self._buffers.values()), list(self._tensors.values()))

    def _find_kernel(self, fused: Fused) -> Named:
        """Returns a fresh state."""
        circuit, job = self._circuit, self.job
        inputs = {name: self._batch.inputs[name] for name in circuit.inputs}
        for name in inputs:
            if isinstance(circuit.wiring.signals[name], Integer):
                inputs[name] = inputs[name].long()
        with torch.no_grad(), torch.random.fork_rng([]):
            with observed(circuit.survey(strict=True), self._start_watch):
                circuit.make_room(circuit.initial_state(1, job.dtype, job.device), job.steps)
            start = circuit.make_room(initial_state(circuit, job), job.steps)
        start = {name: start[name] for name in circuit.state_names}
        with torch.enable_grad(), warnings.catch_warnings(action="ignore"):  # of a trace's probes
            self._call, _ = fused.prepare(inputs, start, job)
        own = read(self._call.setting.slots)
        self._form, self._tensors = _form(own), own | job.population
        program = self._call.kernel.program
        read_by_kernel = [*program.inputs, *program.state, *program.weights]
        if read_by_kernel != [*inputs, *start, *own] or not program.gradient:
            raise NotFusable("Some of the network's work is done outside its kernel.")
        return start

    def _lay_out(self, reached: Collection[str]) -> None:
        ids = {id(tensor) for name, tensor in self._tensors.items() if name in reached}
        # Weights that are tied count once, under their first name.
        trained = {id(t): n for n, t in reversed(self._tensors.items()) if id(t) in ids}
        self.trained = {n: t for n, t in self._tensors.items() if trained.get(id(t)) == n}
        """The tensors that get a gradient."""
        if not self.trained or any(t.dtype != self.job.dtype for t in self.trained.values()):
            raise NotFusable("No weight gets a gradient, or one is of another type than the rest.")
        self.weights, self.gradients = (Flat(self.trained, self.job.dtype) for _ in range(2))
        self._names = {n: trained[id(t)] for n, t in self._tensors.items() if id(t) in trained}
        self._buffers = {
            name: self.weights.parts[self._names[name]]
            if name in self._names
            else self.calls.buffer(*tensor.shape)
            for name, tensor in self._tensors.items()
        }

    def _gradient(self, name: str) -> Tensor:
        """Where to write one more contribution to a weight's gradient."""
        gradient = self.gradients.parts.get(self._names.get(name, ""))
        if gradient is not None and self._names[name] not in self._written:
            self._written.add(self._names[name])
            return gradient
        extra = torch.zeros_like(self._buffers[name])
        if gradient is not None:
            self._extra.append((gradient, extra))
        return extra

    def _score(self, passes: Passes) -> Named:
        """Add the calls that find the loss. Returns where they put its gradient by each output."""
        calls, batch, samples, outputs = self.calls, self._batch, self.job.batch, self.outputs
        arrays = self._buffers | {f"prediction/{name}": rows for name, rows in outputs.items()}
        arrays |= {f"target/{name}": values for name, values in batch.targets.items()}
        arrays[SCORED] = batch.scored
        totals: list[str] = []
        for number, (program, sums) in enumerate(passes.summing):
            found = calls.buffer(samples, program.state[TOTALS].size)
            arrays[TOTALS] = torch.zeros_like(found)
            arrays[TOTALS][:, sums:] = -torch.inf
            self._apply(program, arrays, {TOTALS: found}, self._room, totals)
            totals.append(f"{TOTALS}{number}")
            arrays[totals[-1]] = self._pooled(found, sums)
        seeds = {name: torch.zeros_like(outputs[name]) for name in passes.last.outputs}
        arrays[LOSS] = calls.buffer(samples)
        self._apply(passes.last, arrays, seeds | {LOSS: self.loss}, self._room, totals)
        if passes.direct.outputs:
            self._add_gradients(passes.direct, arrays)
        return seeds

    def _pooled(self, rows: Tensor, sums: int) -> Tensor:
        """[batch, ...] over its samples, unless each is a model of its own: `sums`, then maxima."""
        if self.job.population:
            return rows
        total = self.calls.buffer(*rows.shape[1:])
        self.calls.routine("pool_rows", total, rows, BATCH, total.numel(), sums)
        return total

    def _apply(
        self, program: Program, arrays: Named, results: Named, room: Room, own: Collection[str] = ()
    ) -> None:
        own = [*own, *self.job.population] if self.job.population else []
        self.calls.apply(program, arrays, results, room, own)

    def _add_gradients(self, program: Program, arrays: Named) -> None:
        """Run a Program whose outputs are contributions to the weights' gradients."""
        results = {name: self._gradient(name) for name in program.outputs}
        self._apply(program, arrays, results, Room(self.job.batch if self.job.population else 1))


def _form(weights: Named) -> list[object]:
    return [(id(w), w.shape, w.dtype, w.device, w.requires_grad) for w in weights.values()]
