"""Each of `cells` with a read-out, as an rspn network and as a JAX scan, on the same numbers.

A form computes the loss and every weight's gradient, and returns both.
"""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from benchmarks.cells import Cell
from benchmarks.stack_net import INPUTS, OUTPUTS, Forms
from rspn import Graph, Grid, Network, Node, Vector
from rspn.nodes import Dense

STEEPNESS = 10


class Spike(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, voltage: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(voltage)
        return (voltage > 0).to(voltage.dtype)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> torch.Tensor:
        return gradient / (1 + STEEPNESS * ctx.saved_tensors[0].abs()) ** 2


TORCH = SimpleNamespace(
    **{name: getattr(torch, name) for name in ("exp", "tanh", "sigmoid", "maximum", "softmax")},
    softplus=functional.softplus,
    silu=functional.silu,
    log_sigmoid=functional.logsigmoid,
    split=lambda x, parts: x.chunk(parts, -1),
    layer_norm=lambda x, gain, shift: functional.layer_norm(x, gain.shape, gain, shift),
    read=lambda matrix, vector: torch.einsum("...ij,...j->...i", matrix, vector),
    spike=Spike.apply,
)


class UsersNode(Node):
    def __init__(self, cell: Cell, size: int) -> None:
        super().__init__(Vector(size), tuple(Grid(*shape) for shape in cell.state(size)))
        self.advance = cell.advance
        self.project = torch.nn.Linear(INPUTS, cell.projection(size))
        for name, shape in cell.weights(size).items():
            weight = (2 * torch.rand(shape) - 1) / (shape[-1] ** 0.5 if len(shape) > 1 else 1)
            self.register_parameter(name, torch.nn.Parameter(weight))

    def step(self, x: torch.Tensor, state: Any) -> tuple[torch.Tensor, Any]:
        return self.advance(TORCH, self._parameters, self.project(x), state)


def with_read_out(node: Node) -> Network:
    graph = Graph(x=INPUTS)
    graph.add("cell", node, "x")
    graph.add("y", Dense(OUTPUTS), "cell")
    return graph.build()


def training_step(net: Network, x: torch.Tensor, **arguments: Any) -> Callable[[], tuple[Any, Any]]:
    leaves = list(net.parameters())

    def run() -> tuple[Any, Any]:
        loss = net(x=x, **arguments)[0]["y"].square().mean()
        return loss.detach(), torch.autograd.grad(loss, leaves)

    return run


def jax_functions(by_products: bool) -> SimpleNamespace:
    import jax
    import jax.numpy as jnp

    @jax.custom_vjp
    def spike(voltage: Any) -> Any:
        return (voltage > 0).astype(voltage.dtype)

    spike.defvjp(
        lambda voltage: (spike(voltage), voltage),
        lambda voltage, gradient: (gradient / (1 + STEEPNESS * abs(voltage)) ** 2,),
    )

    def read(matrix: Any, vector: Any) -> Any:
        if by_products:
            return jnp.einsum("...ij,...j->...i", matrix, vector)
        return (matrix * vector[..., None, :]).sum(-1)

    return SimpleNamespace(
        **{name: getattr(jnp, name) for name in ("exp", "tanh", "maximum")},
        **{
            n: getattr(jax.nn, n) for n in ("sigmoid", "softmax", "softplus", "silu", "log_sigmoid")
        },
        split=lambda x, parts: jnp.split(x, parts, -1),
        layer_norm=lambda x, gain, shift: jax.nn.standardize(x, epsilon=1e-5) * gain + shift,
        read=read,
        spike=spike,
    )


def jax_outputs(cell: Cell, net: Network) -> Callable[..., Any]:
    """The network in JAX, from its weights in order and [time, batch, inputs] to its outputs.

    Projections are `hoisted` out of the loop or not, and steps kept or computed `again`.
    """
    import jax
    import jax.numpy as jnp

    names = [name.removeprefix("cell.") for name, _ in net.named_parameters()]
    shapes = cell.state(net["cell"].output.size)

    def outputs(weights: Any, rows: Any, hoisted: bool, again: bool, unroll: int) -> Any:
        w, lib = dict(zip(names, weights, strict=True)), jax_functions(by_products=hoisted != again)

        def project(x: Any) -> Any:
            return x @ w["project.weight"].T + w["project.bias"]

        def read_out(h: Any) -> Any:
            return h @ w["y.linear.weight"].T + w["y.linear.bias"]

        def step(state: Any, row: Any) -> Any:
            h, state = cell.advance(lib, w, row if hoisted else project(row), state)
            return state, h if hoisted else read_out(h)

        start = tuple(jnp.zeros((rows.shape[1], *shape)) for shape in shapes)
        body = jax.checkpoint(step, prevent_cse=False) if again else step
        _, found = jax.lax.scan(body, start, project(rows) if hoisted else rows, unroll=unroll)
        return read_out(found) if hoisted else found

    return outputs


def with_jax(cell: Cell, net: Network, x: torch.Tensor) -> Forms:
    import jax
    import jax.numpy as jnp

    weights = [jnp.asarray(weight.detach().numpy()) for weight in net.parameters()]
    rows = jnp.asarray(np.ascontiguousarray(x.numpy().swapaxes(0, 1)))
    outputs = jax_outputs(cell, net)

    def form(*options: Any) -> Callable[[], tuple[Any, Any]]:
        both = jax.jit(
            jax.value_and_grad(lambda w, rows: jnp.mean(outputs(w, rows, *options) ** 2))
        )
        return lambda: jax.block_until_ready(both(weights, rows))

    plain = [form(hoisted, again, 1) for hoisted in (True, False) for again in (False, True)]
    return [*plain, form(False, False, 4)]
