"""Shapes that are hard for a kernel, each beside its best peer.

python -m benchmarks.shapes [--avx2] [PATTERN ...] runs the rows whose names match, like "LEM*".
"""

import argparse
import fnmatch
import functools
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from benchmarks import cell_nets, networks
from benchmarks.cells import MORE_CELLS
from benchmarks.stack_net import INPUTS, STEPS
from benchmarks.timing import best_time, print_table
from rspn import Graph, Node, Symbol, Vector
from rspn.nodes import GRU, LSTM, Dense, Embedding

AVX2_ONLY = {
    "ATEN_CPU_CAPABILITY": "avx2",  # which rspn's kernels follow too
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
}
Times = tuple[float, str, float]
"""Ours, the peer's name, and the peer's."""


def settled_time(work: Callable[[], Any]) -> float:
    for _ in range(3):
        work()
    return best_time(work, 0.1, at_least=3)


def cell_net(name: str, batch: int, units: int) -> Times:
    net, x = networks.network(name, units), torch.randn(batch, STEPS, INPUTS)
    step = cell_nets.training_step(net, x)
    return settled_time(step), "JAX", networks.jax_time(name, net, x, step())


def plain_lstm(layers: int, batch: int, units: int, steps: int = STEPS) -> Times:
    peer, graph = torch.nn.LSTM(32, units, layers), Graph(x=32)
    names = [*(f"layer{n}" for n in range(1, layers)), "y"]
    for name, source in zip(names, ["x", *names], strict=False):
        graph.add(name, LSTM(units), source)
    net, x = graph.build(), torch.randn(batch, steps, 32)
    net.expect_steps(100_000)
    for layer, name in enumerate(names):
        net[name].load_torch(peer, layer)
    rows, weights = x.transpose(0, 1).contiguous(), list(peer.parameters())

    def theirs() -> tuple[Any, Any]:
        loss = peer(rows)[0].square().mean()
        return loss.detach(), torch.autograd.grad(loss, weights)

    ours = cell_nets.training_step(net, x)
    torch.testing.assert_close(ours()[0], theirs()[0], rtol=1e-3, atol=0)
    return settled_time(ours), "nn.LSTM", settled_time(theirs)


def filtered(b: Any, a: Any, x: Any, state: Any) -> tuple[Any, Any]:
    """A biquad in transposed direct form II."""
    y = b[0] * x + state[0]
    return y, (b[1] * x - a[0] * y + state[1], b[2] * x - a[1] * y)


class Biquad(Node):
    def __init__(self) -> None:
        super().__init__(Vector(1), (Vector(1), Vector(1)))
        self.b = torch.nn.Parameter(torch.tensor([0.2, 0.3, 0.1]))
        self.a = torch.nn.Parameter(torch.tensor([-0.5, 0.2]))

    def step(self, x: torch.Tensor, state: Any) -> tuple[torch.Tensor, Any]:
        return filtered(self.b, self.a, x, state)


def biquad(batch: int, steps: int) -> Times:
    import jax
    import jax.numpy as jnp

    graph = Graph(x=1)
    graph.add("y", Biquad(), "x")
    net, x = graph.build(), torch.randn(batch, steps, 1)
    ours = cell_nets.training_step(net, x)
    weights = [jnp.asarray(weight.detach().numpy()) for weight in net.parameters()]
    rows = jnp.asarray(np.ascontiguousarray(x[..., 0].T))

    def loss(weights: Any, rows: Any, unroll: int) -> Any:
        start = tuple(jnp.zeros((2, batch)))
        _, y = jax.lax.scan(lambda s, x: filtered(*weights, x, s)[::-1], start, rows, unroll=unroll)
        return jnp.mean(y**2)

    times, (_, gradients) = [], ours()
    for unroll in (1, 2, 4, 16):
        both = jax.jit(jax.value_and_grad(functools.partial(loss, unroll=unroll)))
        np.testing.assert_allclose(both(weights, rows)[1][0], gradients[0], rtol=5e-3)
        times.append(best_time(lambda f=both: jax.block_until_ready(f(weights, rows)), 0.03, 2))
    return settled_time(ours), "JAX", min(times)


@torch.no_grad()
def tokens(vocabulary: int, units: int, count: int = 50) -> Times:
    """For each token, chosen greedily from the one before."""
    graph = Graph(x=Symbol(vocabulary))
    graph.add("embedding", Embedding(64), "x")
    graph.add("lstm", LSTM(units), "embedding")
    graph.add("y", Dense(vocabulary), "lstm")
    net = graph.build()
    net.expect_steps(100_000)
    embedding, read_out = torch.nn.Embedding(vocabulary, 64), torch.nn.Linear(units, vocabulary)
    cell = torch.nn.LSTMCell(64, units)

    def ours() -> None:
        token, state = torch.zeros(1, 1, dtype=torch.long), None
        for _ in range(count):
            outputs, state = net(x=token, state=state)
            token = outputs["y"].argmax(-1)

    def theirs() -> None:
        token, state = torch.zeros(1, dtype=torch.long), None
        for _ in range(count):
            state = cell(embedding(token), state)
            token = read_out(state[0]).argmax(-1)

    return settled_time(ours) / count, "nn.LSTMCell", settled_time(theirs) / count


class Nothing(torch.autograd.Function):
    """It makes a network's results and gradients, and computes neither."""

    @staticmethod
    def forward(ctx: Any, y: torch.Tensor, *weights: torch.Tensor) -> torch.Tensor:
        ctx.weights = weights
        return y.clone()

    @staticmethod
    def backward(ctx: Any, seed: torch.Tensor) -> tuple[Any, ...]:
        return None, *map(torch.empty_like, ctx.weights)


def own_loop(batch: int, units: int, steps: int, count: int = 50) -> Times:
    """A GRU's forward and backward pass, beside the least that any autograd function costs."""
    graph = Graph(x=4)
    graph.add("h", GRU(units), "x")
    graph.add("y", Dense(1), "h")
    net, x, y = graph.build(), torch.randn(batch, steps, 4), torch.randn(batch, steps, 1)
    net.expect_steps(100_000)
    weights = list(net.parameters())

    def passes(model: Callable[[], torch.Tensor]) -> None:
        for _ in range(count):
            for weight in weights:
                weight.grad = None
            functional.mse_loss(model(), y).backward()

    models = lambda: net(x=x)[0]["y"], lambda: Nothing.apply(y, *weights)
    ours, least = (settled_time(functools.partial(passes, model)) / count for model in models)
    return ours, "an empty autograd function", least


def cases() -> Iterator[tuple[str, Callable[[], Times]]]:
    def rows(name: str, measure: Callable[..., Times], *sizes: tuple[int, ...]) -> Iterator[Any]:
        for size in sizes:
            yield f"{name} {'x'.join(map(str, size))}", functools.partial(measure, *size)

    stack = functools.partial(cell_net, networks.STACK)
    yield from rows(networks.STACK, stack, (1, 32), (1, 384), (8, 384))
    gru, lem = (functools.partial(cell_net, name) for name in MORE_CELLS)
    yield from rows("GRU", gru, (1, 12), (16, 16), (32, 32), (64, 64), (128, 256))
    yield from rows("LEM", lem, (1, 100), (3, 50), (5, 300), (12, 150), (40, 72))
    yield from rows("Biquad", biquad, (1, 100_000), (4, 44_100))
    one, two = (functools.partial(plain_lstm, layers) for layers in (1, 2))
    yield from rows("One LSTM", one, (1, 12), (1, 256), (1, 512), (8, 384), (32, 32), (128, 256))
    yield from rows("One LSTM", one, (1, 900), (8, 256, 8), (32, 512, 16), (4, 1100, 30))
    yield from rows("Two LSTMs", two, (1, 256), (4, 256), (32, 256), (20, 400), (2, 512))
    yield from rows("Tokens", tokens, (65, 64), (65, 256), (2000, 512))
    yield from rows("Own loop", own_loop, (1, 12, 24), (16, 16, 10))


def measured(patterns: list[str]) -> Iterator[list[object]]:
    for name, measure in cases():
        if any(fnmatch.fnmatch(name, pattern) for pattern in patterns):
            torch.manual_seed(0)
            ours, peer, theirs = measure()
            yield [name, 1e3 * ours, peer, 1e3 * theirs, theirs / ours]


def main(data: Path | None, patterns: list[str] | None = None) -> None:
    print(f"{torch.backends.cpu.get_cpu_capability()}, {torch.get_num_threads()} threads\n")
    header = ["shape", "rspn, ms", "peer", "peer, ms", "peer ÷ rspn"]
    print_table(header, measured(patterns or ["*"]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.shapes")
    parser.add_argument("patterns", nargs="*")
    parser.add_argument("--avx2", action="store_true", help="hold rspn and its peers to AVX2")
    arguments = parser.parse_args()
    if arguments.avx2:  # the libraries read these as they load
        command = [sys.executable, "-m", "benchmarks.shapes", *arguments.patterns]
        subprocess.run(command, env=os.environ | AVX2_ONLY, check=True)
    else:
        main(None, arguments.patterns)
