"""A built graph: an ordinary `torch.nn.Module` over whole sequences."""

import operator
from typing import TYPE_CHECKING, Any

import torch

from rspn.engine.circuit import Circuit, Named
from rspn.engine.eager import choose, initial_state
from rspn.engine.job import Job
from rspn.engine.runner import ENGINES, Origin, Runner
from rspn.errors import InputError, NotFusable
from rspn.graph import Node, Text, Wiring
from rspn.graph.signals import Real
from rspn.network import arguments
from rspn.network.bidirectional import NOT_STEPWISE

if TYPE_CHECKING:
    from rspn.engine.stepper import Stepper


class Network(torch.nn.Module):
    """What `Graph.build` gives. Call it with each input by name. `net["name"]` is a node.

    Args:
        wiring: The graph's inputs, edges and outputs, with their types.
        nodes: The nodes by name, already set up.
        engine: `auto`, `fused` or `eager`.
    """

    wiring: Wiring
    _anchor: torch.Tensor

    def __init__(self, wiring: Wiring, nodes: dict[str, Node], engine: str) -> None:
        super().__init__()
        for name, node in nodes.items():
            self.add_module(name, node)
        # Follows .to() and .double(), so that a net without weights has a type and a device too.
        first = next((p for p in self.parameters() if p.is_floating_point()), torch.empty(0))
        self.register_buffer("_anchor", first.new_empty(0), persistent=False)
        self.wiring = wiring
        self._runner = Runner(wiring, self._modules)
        self.engine = engine

    def __getitem__(self, name: str) -> Any:
        return self._modules[name]

    @property
    def circuit(self) -> Circuit:
        """The whole network as one step, which the engines and exports trace."""
        return self._runner.whole.circuit

    @property
    def dtype(self) -> torch.dtype:
        """The type of its real numbers."""
        return self._buffers["_anchor"].dtype  # type: ignore[union-attr]

    @property
    def device(self) -> torch.device:
        """Where its weights are."""
        return self._buffers["_anchor"].device  # type: ignore[union-attr]

    @property
    def engine(self) -> str:
        """`auto`, `fused` or `eager`. It may be changed at any time."""
        return self._engine

    @engine.setter
    def engine(self, engine: str) -> None:
        if engine not in ENGINES:
            raise InputError(f"engine must be one of {', '.join(ENGINES)}, got {engine!r}.")
        self._engine = engine
        self._runner.forget_calls()

    @property
    def engine_used(self) -> str:
        """What ran the latest call: `fused`, `eager`, `torch` (its LSTM), `captured` or `mixed`."""
        return self._runner.used

    @property
    def work_counted(self) -> int:
        """The node steps that `auto` has seen. Restore it, and `auto` makes the same choices."""
        return self._runner.node_steps

    @work_counted.setter
    def work_counted(self, node_steps: int) -> None:
        self._runner.restart(node_steps)

    def expect_steps(self, steps: int) -> None:
        """Tell `auto` how much work is coming, so that it need not wait to fuse.

        Args:
            steps: The time steps of all the calls that will follow.
        """
        self._runner.expect(steps)

    def initial_state(self, batch: int) -> Named:
        """The state before the first step.

        Args:
            batch: The number of samples.

        Returns:
            Each part by name, [batch, ...].
        """
        return self.circuit.initial_state(batch, self.dtype, self.device)

    def stepper(self, batch: int, steps: int, state: Named) -> "Stepper | None":
        """For `Live`: the whole network as a kernel that takes single steps.

        Args:
            batch: The number of samples.
            steps: The most steps that it should hold.
            state: The state to start from.

        Returns:
            The stepper, or None if the network would not run as one kernel.
        """
        job = Job(batch, steps, self.dtype, self.device, None, steps, {})
        ends = [self.wiring.signals[name] for name in (*self.wiring.inputs, *self.wiring.outputs)]
        fused = self._runner.fused_whole(self._engine, job)
        if fused is None or not all(isinstance(signal, Real) for signal in ends):
            return None
        from rspn.engine.stepper import Stepper

        # Fewer steps are better than a larger memory, which every one of them would pay for.
        job = job._replace(steps=min(steps, 16))
        start = self.circuit.make_room(self._starting_state(state, job), job.steps)
        while job.steps < steps:
            longer = job._replace(steps=min(steps, 2 * job.steps))
            roomier = self.circuit.make_room(start, longer.steps)
            if any(roomier[name].shape != part.shape for name, part in start.items()):
                break
            job = longer
        try:
            return Stepper(fused, start, job._replace(shortest=job.steps))
        except NotFusable:
            return None

    def _apply(self, *arguments: Any, **keywords: Any) -> Any:
        self._runner.forget_calls()  # the dtype or the device may change
        return super()._apply(*arguments, **keywords)

    def _starting_state(self, given: Named | None, job: Job) -> Named:
        if given is not None and self._runner.whole.is_two_way:
            raise InputError(NOT_STEPWISE)
        state = initial_state(self.circuit, job)
        return state if given is None else arguments.checked_state(given, state)

    def _run(self, inputs: Named, state: Named | None, job: Job) -> tuple[Named, Named]:
        start = self._starting_state(state, job)
        roomy = self.circuit.make_room(start, job.steps)
        origin: Origin = "initial" if state is None else "given"
        if not all(
            map(operator.is_, roomy.values(), map((start if state is None else state).get, roomy))
        ):
            origin = "derived"
        return self._runner.run(self._engine, inputs, roomy, job, origin)

    def forward(
        self,
        *positional: Any,
        lengths: Any = None,
        state: Named | None = None,
        population: dict[str, torch.Tensor] | None = None,
        **named: Any,
    ) -> tuple[Named, Named]:
        """Run the network over time.

        Args:
            *positional: The inputs in order, each [batch, time, ...].
            lengths: [batch] real steps. Padding is never read, outputs past a sample's end are
                zero, and its state is the last real one.
            state: The state that an earlier call returned. None starts afresh.
            population: Weights that differ by sample, as [batch, ...] under their `state_dict`
                names.
            **named: The inputs by name.

        Returns:
            The outputs by name, each [batch, time, ...], and the state to go on from.
        """
        if torch.compiler.is_dynamo_compiling() and not torch.compiler.is_exporting():
            options = {"lengths": lengths, "state": state, "population": population}
            return torch.compiler.disable(Network.forward)(self, *positional, **options, **named)
        is_plain, runner = lengths is None and not population, self._runner
        given = arguments.by_name(self.wiring, positional, named) if positional else named
        if is_plain and (again := runner.repeated(self._engine, given, state)):
            return again
        dtype, device = self.dtype, self.device
        inputs = arguments.checked_inputs(self.wiring, (), given, dtype, device)
        converted = any(value is not given[name] for name, value in inputs.items())
        if is_plain and converted and (again := runner.repeated(self._engine, inputs, state)):
            return again
        batch, steps = next(iter(inputs.values())).shape[:2]
        if lengths is not None:
            lengths = arguments.checked_lengths(lengths, batch, steps, device)
            inputs = {name: arguments.repeat_last(value, lengths) for name, value in inputs.items()}
        arguments.check_symbols(self.wiring, inputs)
        if population:
            arguments.check_population(population, self.state_dict(keep_vars=True), batch)
        shortest = steps if lengths is None else int(lengths.min())
        job = Job(batch, steps, dtype, device, lengths, shortest, population or {})
        signals, final = self._run(inputs, state, job)
        outputs = {name: signals[name] for name in self.wiring.outputs}
        if lengths is not None:
            real = torch.arange(steps, device=device) < lengths[:, None]
            for name, value in outputs.items():
                nothing = "" if isinstance(self.wiring.signals[name], Text) else 0
                outputs[name] = choose(real, value, nothing)
        return outputs, final


RESERVED_NODE_NAMES = frozenset([*dir(Network), *vars(torch.nn.Module()), "wiring"])
