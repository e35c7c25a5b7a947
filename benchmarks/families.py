"""Recurrent and memory nodes beside JAX, LSTMs beside PyTorch's, and work that is skipped."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch

from benchmarks.timing import best_time, print_table
from rspn import Graph, Network, delayed, nodes

BATCH, WIDTH, STEPS, DEPTH = 32, 32, 100, 32


def linear(w: dict[str, Any], name: str, x: Any) -> Any:
    return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]


def gru(w: Any, x: Any) -> Any:
    def step(h: Any, row: Any) -> Any:
        ours, theirs = jnp.split(row, 3, 1), jnp.split(linear(w, "from_h", h), 3, 1)
        new = jnp.tanh(ours[2] + jax.nn.sigmoid(ours[0] + theirs[0]) * theirs[2])
        h = new + jax.nn.sigmoid(ours[1] + theirs[1]) * (h - new)
        return h, h

    return step, jnp.zeros((BATCH, WIDTH)), linear(w, "from_x", x)


def mtrnn(w: Any, x: Any) -> Any:
    def step(u: Any, row: Any) -> Any:
        chain = [row, *map(jnp.tanh, u)]
        drives = [linear(w, f"groups.{k}", jnp.hstack(chain[k : k + 3])) for k in range(3)]
        u = [old + (new - old) / tau for old, new, tau in zip(u, drives, (2, 5, 70), strict=True)]
        return u, jnp.tanh(u[0])

    return step, [jnp.zeros((BATCH, size)) for size in (32, 16, 8)], x


def modern_hopfield(w: Any, x: Any) -> Any:
    def step(units: Any, cue: Any) -> Any:
        units = jnp.where((cue != 0).any(1, keepdims=True), cue, units)
        units = jax.nn.softmax(units @ w["patterns"].T) @ w["patterns"]
        return units, units

    return step, jnp.zeros((BATCH, WIDTH)), x


def queue(w: Any, x: Any) -> Any:
    def step(items: Any, row: Any) -> Any:
        (push, pop), value = row[0].T[:, :, None, None], row[1]
        items = pop * jnp.pad(items[:, 1:], ((0, 0), (0, 1), (0, 0))) + (1 - pop) * items
        filled = items[:, :, -1:]
        back = jnp.pad(filled[:, :-1], ((0, 0), (1, 0), (0, 0)), constant_values=1) - filled
        items = items + push * back * value[:, None]
        return items, items[:, 0, :-1]

    values = jnp.pad(jnp.tanh(linear(w, "value", x)), ((0, 0), (0, 0), (0, 1)), constant_values=1)
    rows = jax.nn.sigmoid(linear(w, "action", x)), values
    return step, jnp.zeros((BATCH, DEPTH, WIDTH + 1)), rows


def tape(w: Any, x: Any) -> Any:
    def step(cells: Any, row: Any) -> Any:
        (stay, left, right), write, value = row[0].T[:, :, None, None], row[1], row[2]
        cells = cells.at[:, 0].set(write * value + (1 - write) * cells[:, 0])
        cells = stay * cells + left * jnp.roll(cells, 1, 1) + right * jnp.roll(cells, -1, 1)
        return cells, cells[:, 0]

    moves, write = jax.nn.softmax(linear(w, "action", x)), jax.nn.sigmoid(linear(w, "write", x))
    return step, jnp.zeros((BATCH, DEPTH, WIDTH)), (moves, write, jnp.tanh(linear(w, "value", x)))


def automaton(w: Any, x: Any) -> Any:
    def step(chances: Any, table: Any) -> Any:
        chances = (chances[:, :, None] * table).sum(1)
        return chances, chances

    tables = jax.nn.softmax(linear(w, "logits", x).reshape(STEPS, BATCH, WIDTH, WIDTH))
    return step, jnp.zeros((BATCH, WIDTH)).at[:, 0].set(1), tables


FAMILIES: dict[str, tuple[Callable[[], Any], Any]] = {
    "GRU": (lambda: nodes.GRU(WIDTH), gru),
    "MTRNN": (nodes.MTRNN, mtrnn),
    "ModernHopfield": (
        lambda: nodes.ModernHopfield(WIDTH, torch.randn(DEPTH, WIDTH).tolist(), trainable=True),
        modern_hopfield,
    ),
    "Queue": (lambda: nodes.Queue(DEPTH, WIDTH), queue),
    "Tape": (lambda: nodes.Tape(DEPTH, WIDTH), tape),
    "Automaton": (lambda: nodes.Automaton(WIDTH), automaton),
}


def alone(node: Any, inputs: int = WIDTH) -> Network:
    graph = Graph(x=inputs)
    graph.add("node", node, "x")
    net = graph.build()
    net.expect_steps(10**6)
    return net


def training_step(module: Any, output: Callable[[], torch.Tensor]) -> Callable[[], Any]:
    weights = list(module.parameters())
    return lambda: torch.autograd.grad(output().square().sum(), weights)


def beside_jax(make: Callable[[], Any], peer: Any) -> list[float]:
    net, x = alone(make()), torch.randn(BATCH, STEPS, WIDTH)
    ours = training_step(net, lambda: net(x)[0]["node"])
    weights = {name: jnp.asarray(w.detach()) for name, w in net["node"].named_parameters()}
    rows, first, times = jnp.asarray(x.transpose(0, 1).contiguous()), next(iter(weights)), []
    expected, ours_time = ours()[0], best_time(ours)
    for unroll, again in [(1, False), (4, False), (1, True)]:

        def loss(w: Any, x: Any, unroll: int = unroll, again: bool = again) -> Any:
            step, start, rows = peer(w, x)
            body = jax.checkpoint(step, prevent_cse=False) if again else step
            return (jax.lax.scan(body, start, rows, unroll=unroll)[1] ** 2).sum()

        theirs = jax.jit(jax.grad(loss))
        tolerance = 1e-3 * float(expected.abs().max())
        np.testing.assert_allclose(theirs(weights, rows)[first], expected, atol=tolerance)
        times.append(best_time(lambda f=theirs: jax.block_until_ready(f(weights, rows)), 0.5))
    return [1e3 * ours_time, 1e3 * min(times)]


def beside_torch(batch: int, inputs: int, hidden: int) -> list[Any]:
    net, x = alone(nodes.LSTM(hidden), inputs), torch.randn(batch, STEPS, inputs)
    lstm = net["node"].to_torch()
    forms = training_step(net, lambda: net(x)[0]["node"]), training_step(lstm, lambda: lstm(x)[0])
    found = [*(1e3 * best_time(form, 0.7) for form in forms), net.engine_used]
    others = []
    for net.engine in ("fused", "eager"):
        forms[0]()
        others.append(1e3 * best_time(forms[0], 0.3, at_least=2))
    return [*found, found[0] / min(others)]


def branch() -> Graph:
    graph = Graph(x=8)
    graph.add("first", nodes.Dense(256, "relu"), "x")
    graph.add("second", nodes.Dense(256, "relu"), "first")
    graph.add("last", nodes.Dense(8, "tanh"), "second")
    return graph


def scoring_time(kind: str, share: float) -> float:
    """The branch reads its own last output, so it is inside a loop, except behind the switch."""
    graph = Graph(x=4, draw=1)
    if kind == "Switch":
        graph.add("node", nodes.Switch(nodes.Dense(8), branch()), ["x", "x"], "draw")
    elif kind == "Every":
        graph.add("node", nodes.Every(round(1 / share), branch()), "x", delayed("back"))
    else:
        graph.add("node", nodes.OnCall(branch()), ["x", delayed("back")], "draw")
    graph.add("back", nodes.Dense(4), "node.value" if kind == "Switch" else "node")
    net, taken = graph.build().eval(), torch.rand(256, STEPS, 1) < share
    net.expect_steps(10**6)
    inputs = {
        "x": torch.randn(256, STEPS, 4),
        "draw": 1.0 * (~taken if kind == "Switch" else taken),
    }
    with torch.no_grad():
        return 1e3 * best_time(lambda: net(**inputs), 0.7)


def main(data: Path | None) -> None:
    torch.manual_seed(0)
    print(f"Forward and backward at batch {BATCH}, width {WIDTH} and {STEPS} steps, ms\n")
    print_table(["node", "rspn", "JAX"], [[n, *beside_jax(*pair)] for n, pair in FAMILIES.items()])
    sizes = [
        (1, 8, 32),
        (4, 8, 32),
        (32, 32, 32),
        (1, 256, 256),
        (5, 64, 128),
        (128, 8, 256),
        (32, 256, 512),
    ]
    print_table(
        [
            "batch × inputs × units",
            "rspn LSTM",
            "nn.LSTM",
            "auto chose",
            "auto ÷ best other engine",
        ],
        [[" × ".join(map(str, size)), *beside_torch(*size)] for size in sizes],
    )
    print("Scoring a 256-wide branch at batch 256, ms\n")
    times = {
        kind: [scoring_time(kind, s) for s in (1, 0.1)] for kind in ("Switch", "OnCall", "Every")
    }
    rows = [[kind, always, tenth, tenth / always] for kind, (always, tenth) in times.items()]
    print_table(["node", "always", "a tenth of the time", "ratio"], rows)
