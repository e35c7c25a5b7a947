"""The calls that go from a batch of cases to its loss and the gradient of each weight."""

from collections.abc import Collection

import torch
from torch import Tensor

from rspn.engine.backward import pull_back
from rspn.engine.circuit import Named
from rspn.engine.eager import initial_state
from rspn.engine.fused import Fused
from rspn.engine.job import Job
from rspn.engine.program import Program
from rspn.engine.updates.calls import BATCH, Calls, Room
from rspn.engine.updates.cases import Gathered
from rspn.engine.updates.flat import Flat
from rspn.engine.updates.functions import trace_function
from rspn.engine.updates.loss import LOSS, SCORED, TOTALS, Passes
from rspn.engine.weights import read, swapped
from rspn.errors import NotFusable
from rspn.graph import Integer


class Backprop:
    """Adds those calls to `calls`, with room for the batch and the steps of `job`.

    If the job has a population, each sample is a model of its own, with its own loss.
    """

    def __init__(
        self, calls: Calls, fused: Fused, passes: Passes, batch: Gathered, job: Job
    ) -> None:
        self.calls, self.job, self._circuit = calls, job, fused.circuit
        self._room = Room(job.batch, job.steps, varies=True)
        self._batch = batch
        start = self._find_kernel(fused)
        kernel, circuit = self._call.kernel, self._circuit
        reached = kernel.program.gradients_reached(passes.last.outputs, ())
        forward, reverse = self._trace_start(start, reached)
        from_start = reverse.outputs if reverse else {}
        self._lay_out([name for name in self._tensors if name in reached or name in from_start])

        state = {name: part.to(job.dtype).contiguous() for name, part in start.items()}
        if forward:
            self._apply(forward, self._buffers, state, Room(job.batch))
        self.outputs = outputs = {
            name: calls.buffer(job.batch, job.steps, *view.shape)
            for name, view in kernel.program.outputs.items()
        }
        given = [*(batch.inputs[name] for name in circuit.inputs), *state.values()]
        given += self._buffers.values()
        sweeps = calls.sweeps(kernel, self._room)
        finals = [torch.empty_like(part) for part in state.values()]
        sweeps.forward(batch.lengths, [*given, *outputs.values(), *finals])
        self.loss, seeds = self._score(passes, outputs)
        """[batch]. Without a population, the first stands for the whole batch."""

        self._written: set[int] = set()
        self._extra: list[tuple[Tensor, Tensor]] = []
        at_start = {n: torch.zeros_like(state[n]) for n in state if reverse and n in reached}
        gradients = [*[None] * len(circuit.inputs), *map(at_start.get, state)]
        computed = kernel.program.gradient.weights if kernel.program.gradient else {}
        gradients += [self._gradient(name) if name in computed else None for name in self._buffers]
        unseeded = [None] * len(state)
        sweeps.reverse(batch.lengths, [*given, *map(seeds.get, outputs), *unseeded, *gradients])
        if reverse:
            self._through_start(reverse, at_start)
        for gradient, extra in self._extra:
            calls.routine("add", gradient, extra, extra.numel())

    def is_current(self) -> bool:
        """Whether the nodes' attributes are as they were traced, and their weights the same."""
        setting = self._call.setting
        return not setting.watch.changed() and _form(read(setting.slots)) == self._form

    def load(self) -> None:
        """Copy in the weights and buffers as they are now."""
        with torch.no_grad():
            torch._foreach_copy_(list(self._buffers.values()), list(self._tensors.values()))

    def _find_kernel(self, fused: Fused) -> Named:
        """Returns a fresh state."""
        circuit, job = self._circuit, self.job
        inputs = {name: self._batch.inputs[name] for name in circuit.inputs}
        for name in inputs:
            if isinstance(circuit.wiring.signals[name], Integer):
                inputs[name] = inputs[name].long()
        with torch.no_grad(), torch.random.fork_rng([]):
            start = circuit.make_room(initial_state(circuit, job), job.steps)
        start = {name: start[name] for name in circuit.state_names}
        with torch.enable_grad():
            self._call, _ = fused.prepare(inputs, start, job)
        own = read(self._call.setting.slots)
        self._form, self._tensors = _form(own), own | job.population
        program = self._call.kernel.program
        read_by_kernel = [*program.inputs, *program.state, *program.weights]
        if read_by_kernel != [*inputs, *start, *own] or not program.gradient:
            raise NotFusable("Some of the network's work is done outside its kernel.")
        return start

    def _lay_out(self, reached: Collection[str]) -> None:
        trained = {id(self._tensors[n]): n for n in reversed(list(reached))}  # tied ones count once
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
        if gradient is not None and id(gradient) not in self._written:
            self._written.add(id(gradient))
            return gradient
        extra = torch.zeros_like(self._buffers[name])
        if gradient is not None:
            self._extra.append((gradient, extra))
        return extra

    def _score(self, passes: Passes, outputs: Named) -> tuple[Tensor, Named]:
        """The loss, and its gradient by each output."""
        calls, batch, samples = self.calls, self._batch, self.job.batch
        arrays = {f"prediction/{name}": values for name, values in outputs.items()}
        arrays |= {f"target/{name}": values for name, values in batch.targets.items()}
        arrays[SCORED] = batch.scored
        totals: list[str] = []
        for number, program in enumerate(passes.summing):
            size = program.state[TOTALS].size
            sums = calls.buffer(samples, size)
            arrays[TOTALS] = calls.buffer(samples, size)
            self._apply(program, arrays, {TOTALS: sums}, self._room, totals)
            totals.append(f"{TOTALS}{number}")
            arrays[totals[-1]] = self._pooled(sums)
        seeds = {name: torch.zeros_like(outputs[name]) for name in passes.last.outputs}
        loss, arrays[LOSS] = calls.buffer(samples), calls.buffer(samples)
        self._apply(passes.last, arrays, seeds | {LOSS: loss}, self._room, totals)
        return loss, seeds

    def _pooled(self, rows: Tensor) -> Tensor:
        """The sum over the samples of [batch, ...], unless each is a model of its own."""
        if self.job.population:
            return rows
        total = self.calls.buffer(*rows.shape[1:])
        self.calls.routine("sum_rows", total, rows, BATCH, total.numel())
        return total

    def _apply(
        self, program: Program, arrays: Named, results: Named, room: Room, own: Collection[str] = ()
    ) -> None:
        own = [*own, *self.job.population] if self.job.population else []
        self.calls.apply(program, arrays, results, room, own)

    def _trace_start(self, start: Named, reached: Collection[str]) -> tuple[Program | None, ...]:
        """A first state that is not zero, from the weights, and the way back to them."""
        circuit, job, slots = self._circuit, self.job, self._call.setting.slots
        if circuit.starts_at_zero():
            return None, None
        weights = read(slots)
        weights |= {n: w[0] for n, w in job.population.items()}

        def first_state(given: Named) -> Named:
            with swapped(slots, {name: given[name] for name in weights}):
                fresh = circuit.initial_state(1, job.dtype, job.device)
                return {name: part[0] for name, part in circuit.make_room(fresh, job.steps).items()}

        def gradients(given: Named) -> Named:
            leaves = {name: given[name] for name in weights if given[name].requires_grad}
            ends = [
                (part, given[f"seed/{n}"]) for n, part in first_state(given).items() if n in seeded
            ]
            found = zip(leaves, pull_back(ends, list(leaves.values())), strict=True)
            return {name: gradient for name, gradient in found if gradient is not None}

        seeded = [
            name for name, part in start.items() if name in reached and part.is_floating_point()
        ]
        seeds = {f"seed/{name}": start[name][0] for name in seeded}
        reverse = trace_function(gradients, seeds, weights, job.dtype)
        return trace_function(
            first_state, {}, weights, job.dtype
        ), reverse if reverse.outputs else None

    def _through_start(self, program: Program, seeds: Named) -> None:
        arrays = self._buffers | {f"seed/{n}": self._pooled(seed) for n, seed in seeds.items()}
        results = {name: self._gradient(name) for name in program.outputs}
        self._apply(program, arrays, results, Room(self.job.batch if self.job.population else 1))


def _form(weights: Named) -> list[object]:
    return [(id(w), w.shape, w.dtype, w.device, w.requires_grad) for w in weights.values()]
