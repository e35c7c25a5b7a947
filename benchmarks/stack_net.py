"""An LSTM driving a soft stack, written for rspn and for each peer, on the same numbers.

Each function returns the forms to time; a form computes the loss and every weight's gradient.
Peers take the input projection and the read-out out of the loop, or leave them in if that wins.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from rspn import Graph, Network, delayed
from rspn.nodes import LSTM, Dense, Stack

INPUTS, DEPTH, WIDTH, OUTPUTS, STEPS = 8, 32, 8, 2, 100
SIZES = [(1, 32), (32, 32), (128, 64), (128, 256)]
Forms = list[Callable[[], tuple[Any, Any]]]


def numbers(batch: int, hidden: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    random = np.random.default_rng(0)
    layers = {
        "controller.gates": (4 * hidden, INPUTS + WIDTH + hidden),
        "stack.action": (3, hidden),
        "stack.value": (WIDTH, hidden),
        "y.linear": (OUTPUTS, hidden),
    }
    weights = {
        f"{name}.{part}": (random.uniform(-1, 1, size) / shape[1] ** 0.5).astype(np.float32)
        for name, shape in layers.items()
        for part, size in (("weight", shape), ("bias", shape[0]))
    }
    return random.standard_normal((batch, STEPS, INPUTS), np.float32), weights


def build_network(hidden: int) -> Network:
    graph = Graph(x=INPUTS)
    graph.add("controller", LSTM(hidden), "x", delayed("stack"))
    graph.add("stack", Stack(depth=DEPTH, width=WIDTH), "controller")
    graph.add("y", Dense(OUTPUTS), "controller")
    return graph.build(outputs=["y"])


def with_rspn(x: Any, weights: dict[str, Any], device: str = "cpu") -> Forms:
    net = build_network(weights["y.linear.weight"].shape[1])
    net.load_state_dict({name: torch.tensor(w) for name, w in weights.items()}, strict=False)
    x, leaves = torch.tensor(x, device=device), list(net.to(device).parameters())

    def run() -> tuple[Any, Any]:
        loss = net(x=x)[0]["y"].square().mean()
        return loss.detach(), torch.autograd.grad(loss, leaves)[0]

    return [run]


def _step(lib: Any, softmax: Any, sigmoid: Any, gates: Any, carry: Any, w: Any) -> Any:
    """`gates` holds the input's share; `w` is (recurrent weights, stack weights, stack bias)."""
    h, c, stack = carry
    size = h.shape[1]
    gates = gates + lib.concatenate([stack[:, 0], h], 1) @ w[0]
    split = getattr(gates, "chunk", None)
    i, f, g, o = split(4, 1) if split else (gates[:, n * size : (n + 1) * size] for n in range(4))
    c = sigmoid(f) * c + sigmoid(i) * lib.tanh(g)
    h = sigmoid(o) * lib.tanh(c)
    control = h @ w[1] + w[2]
    act, value = softmax(control[:, :3], 1)[:, :, None, None], lib.tanh(control[:, 3:])
    padded = lib.concatenate([value[:, None], stack, lib.zeros_like(value[:, None])], 1)
    return h, c, act[:, 0] * padded[:, :-2] + act[:, 1] * padded[:, 2:] + act[:, 2] * stack


def _arranged(lib: Any, w: dict[str, Any]) -> tuple[Any, ...]:
    return (
        w["controller.gates.weight"][:, INPUTS:].T,
        lib.concatenate([w["stack.action.weight"], w["stack.value.weight"]]).T,
        lib.concatenate([w["stack.action.bias"], w["stack.value.bias"]]),
    )


def _projected(x: Any, w: dict[str, Any]) -> Any:
    return x @ w["controller.gates.weight"][:, :INPUTS].T + w["controller.gates.bias"]


def _read_out(h: Any, w: dict[str, Any]) -> Any:
    return h @ w["y.linear.weight"].T + w["y.linear.bias"]


def with_torch(
    x: Any, weights: dict[str, Any], device: str = "cpu", compiled: bool = False
) -> Forms:
    x = torch.tensor(x, device=device).transpose(0, 1).contiguous()
    w = {name: torch.tensor(w, device=device, requires_grad=True) for name, w in weights.items()}
    step: Any = functools.partial(_step, torch, torch.softmax, torch.sigmoid)
    step = torch.compile(step, dynamic=False) if compiled else step
    batch, hidden = x.shape[1], w["y.linear.weight"].shape[1]

    def run() -> tuple[Any, Any]:
        shapes = [(batch, hidden), (batch, hidden), (batch, DEPTH, WIDTH)]
        carry = tuple(x.new_zeros(shape, requires_grad=compiled) for shape in shapes)
        arranged, states = _arranged(torch, w), []
        for gates in _projected(x, w).unbind():
            carry = step(gates, carry, arranged)
            states.append(carry[0])
        loss = _read_out(torch.stack(states), w).square().mean()
        return loss.detach(), torch.autograd.grad(loss, list(w.values()))[0]

    return [run]


def with_jax(x: Any, weights: dict[str, Any]) -> Forms:
    import jax
    import jax.numpy as jnp

    x, weights = jnp.asarray(x.swapaxes(0, 1)), jax.tree.map(jnp.asarray, weights)
    batch, hidden = x.shape[1], weights["y.linear.weight"].shape[1]

    def loss(w: Any, x: Any, hoisted: bool, unroll: int, again: bool) -> Any:
        arranged = _arranged(jnp, w)

        def step(carry: Any, row: Any) -> Any:
            gates = row if hoisted else _projected(row, w)
            carry = _step(jnp, jax.nn.softmax, jax.nn.sigmoid, gates, carry, arranged)
            return carry, carry[0] if hoisted else _read_out(carry[0], w)

        start = (*jnp.zeros((2, batch, hidden)), jnp.zeros((batch, DEPTH, WIDTH)))
        body = jax.checkpoint(step, prevent_cse=False) if again else step
        _, rows = jax.lax.scan(body, start, _projected(x, w) if hoisted else x, unroll=unroll)
        return jnp.mean((_read_out(rows, w) if hoisted else rows) ** 2)

    def form(*options: Any) -> Callable[[], tuple[Any, Any]]:
        both = jax.jit(jax.value_and_grad(lambda w, x: loss(w, x, *options)))

        def run() -> tuple[Any, Any]:
            value, gradients = jax.block_until_ready(both(weights, x))
            return value, gradients["controller.gates.weight"]

        return run

    choices = [(1, False), (4, False), (1, True)]  # steps unrolled, and whether to recompute them
    return [form(hoisted, *choice) for hoisted in (True, False) for choice in choices]


def with_plain_lstm(x: Any, weights: dict[str, Any], device: str = "cpu") -> Forms:
    """No stack, so less work: a yardstick and not a peer."""
    x = torch.tensor(x, device=device).transpose(0, 1).contiguous()
    lstm = torch.nn.LSTM(INPUTS, weights["y.linear.weight"].shape[1]).to(device)

    def run() -> tuple[Any, Any]:
        loss = lstm(x)[0].square().mean()
        return loss.detach(), torch.autograd.grad(loss, list(lstm.parameters()))[0]

    return [run]
