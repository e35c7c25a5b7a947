"""Work that is done only for some samples, or on some steps."""

from typing import Any

import torch
from torch import Tensor

from rspn.engine.circuit import Named
from rspn.engine.conditional import when
from rspn.engine.watch.hooks import call_step
from rspn.errors import WiringError
from rspn.graph import Integer, Node, Signal, Text, Vector, positive, register
from rspn.graph.node import Port, flatten, unflatten
from rspn.graph.signals import Real
from rspn.network import as_node
from rspn.nodes.arguments import check_size
from rspn.nodes.chance import common_type
from rspn.nodes.nesting import call, connect


@register("switch")
class Switch(Node):
    """Sends each sample to a `cheap` or an `expensive` branch: nodes or graphs without state.

        g = σ(w x + b);  value = expensive(x) if g > noise, else cheap(x);  cost = price g

    `noise` is one uniform number, as from Noise(), which is ½ in eval mode. Add the output `cost`
    to the loss. Training runs both branches, and g learns as if it had blended them. In eval mode
    the expensive branch runs only for the samples that take it.

    Args:
        cheap: The branch for easy samples, with one port.
        expensive: The branch for the others, with an output of the same type.
        price: How much the expensive branch must lower the loss to be worth taking.
    """

    def __init__(self, cheap: Any, expensive: Any, price: float = 0.01) -> None:
        super().__init__()
        self.cheap, self.expensive, self.price = as_node(cheap), as_node(expensive), float(price)
        if isinstance(self.cheap.output, Real) and isinstance(self.expensive.output, Real):
            self._declare([self.cheap.output, self.expensive.output])

    def setup(self, x: Real, noise: Vector) -> None:
        check_size("noise", noise, 1)
        self._declare([connect("cheap", self.cheap, x), connect("expensive", self.expensive, x)])
        self.gate = torch.nn.Linear(x.size, 1)

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"cheap": self.cheap, "expensive": self.expensive}

    def step(self, inputs: tuple[Tensor, Tensor], state: None) -> tuple[Named, None]:
        x, noise = inputs
        chance = self.gate(x.flatten(1)).sigmoid()
        taken, cheap = (chance > noise)[:, 0], call(self.cheap, x)
        if self.training:
            share = taken[:, None] + (chance - chance.detach())
            share = share.view(-1, *[1] * (cheap.ndim - 1))
            value = share * call(self.expensive, x) + (1 - share) * cheap
        else:
            (value,) = when(taken, lambda x: (call(self.expensive, x),), (x,), (cheap,))
        return {"value": value, "cost": self.price * chance}, None

    def _declare(self, branches: list[Any]) -> None:
        value = common_type(branches)
        if not isinstance(value, Real):
            raise WiringError(f"The branches should give real numbers, got {value}.")
        self.output = {"value": value, "cost": Vector(1)}


class _Resting(Node):
    """A node or graph that on some steps keeps its state, and repeats its last output."""

    def __init__(self, body: Any) -> None:
        super().__init__()
        self.body = as_node(body)
        if not self.body.ports():
            raise WiringError("The body needs a port.")
        self.output, self.differentiable = self.body.output, self.body.differentiable

    def ports(self) -> dict[str, Port]:
        return self.body.ports()

    def setup(self, **ports: Signal) -> None:
        self.body.setup(**ports)
        self.output = self.body.output
        self.state = self._parts(self.output, self.body.state)
        if any(isinstance(signal, Text) for signal in [*ports.values(), *self.state.values()]):
            raise ValueError("its body may not read, keep or give text")

    def arguments(self) -> dict[str, Any]:
        return super().arguments() | {"body": self.body}

    def initial_state(self, batch: int, dtype: torch.dtype, device: torch.device) -> Named:
        body = flatten(self.body.state, self.body.initial_state(batch, dtype, device), "body")
        return super().initial_state(batch, dtype, device) | body

    def make_room(self, state: Named, steps: int) -> Named:
        if self.body.state is None:
            return state
        roomy = self.body.make_room(unflatten(self.body.state, state, "body"), steps)
        return state | flatten(self.body.state, roomy, "body")

    def _parts(self, output: Any, state: Any) -> Named:
        return flatten(self.output, output, "held") | flatten(self.body.state, state, "body")

    def _step_if(self, due: Tensor, ports: tuple[Any, ...], state: Named) -> tuple[Any, Named]:
        names = list(self._parts(self.output, self.body.state))
        kept = list(flatten(self.body.state, self.body.state, "body"))

        def branch(*values: Tensor) -> tuple[Tensor, ...]:
            rest = iter(values)
            given = tuple(None if port is None else next(rest) for port in ports)
            own = unflatten(self.body.state, dict(zip(kept, rest, strict=True)), "body")
            result = call_step(self.body, given if len(given) > 1 else given[0], own)
            return tuple(self._parts(*result).values())

        inputs = (*(port for port in ports if port is not None), *(state[name] for name in kept))
        results = when(due, branch, inputs, tuple(state[name] for name in names))
        state = state | dict(zip(names, results, strict=True))
        return unflatten(self.output, state, "held"), state


@register("every")
class Every(_Resting):
    """Steps `body`, a node or a graph, on steps 0, `period`, 2 `period` and so on.

    It has the body's ports and outputs. In between, the body rests and its output is repeated.

    Args:
        period: The steps from one of the body's to the next.
        body: A node or a graph.
    """

    def __init__(self, period: int, body: Any) -> None:
        super().__init__(body)
        self.period = positive("period", period)

    def setup(self, **ports: Signal) -> None:
        super().setup(**ports)
        self.state["wait"] = Integer()

    def make_room(self, state: Named, steps: int) -> Named:
        return super().make_room(state, -(-steps // self.period))

    def step(self, inputs: Any, state: Named) -> tuple[Any, Named]:
        due = state["wait"] == 0
        state = state | {"wait": torch.where(due, self.period, state["wait"]) - 1}
        return self._step_if(due, inputs if isinstance(inputs, tuple) else (inputs,), state)


@register("on_call")
class OnCall(_Resting):
    """Steps `body`, a node or a graph, only for samples whose port `call` is above 0.5.

    It has the body's ports, then `call`. Otherwise the body rests and its output is repeated, which
    is zeros before the first call. No gradient reaches `call`.

    Args:
        body: A node or a graph.
    """

    def __init__(self, body: Any) -> None:
        super().__init__(body)
        if "call" in self.body.ports():
            raise WiringError("The body may not have a port named 'call'.")

    def ports(self) -> dict[str, Port]:
        return super().ports() | {"call": Port(Vector)}

    def setup(self, **ports: Signal) -> None:
        check_size("call", ports.pop("call"), 1)
        super().setup(**ports)

    def step(self, inputs: tuple[Any, ...], state: Named) -> tuple[Any, Named]:
        return self._step_if(inputs[-1][:, 0] > 0.5, inputs[:-1], state)
