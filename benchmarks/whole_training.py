"""`rspn.train` beside JAX with its loop, its optimiser and its validation under one `jit`.

    python -m benchmarks.whole_training [--cells NAME ...] [--sizes 1x12x24 ...] [--round UPDATES]

Both start from the same weights, take the same batches, and must reach the same validation loss.
"""

import argparse
import itertools
import statistics
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

import rspn
from benchmarks.cell_nets import UsersNode, jax_outputs, with_read_out
from benchmarks.cells import CELLS as UNSHIPPED
from benchmarks.cells import MORE_CELLS, Cell
from benchmarks.stack_net import INPUTS, OUTPUTS
from benchmarks.timing import best_time, print_table
from rspn.training.data.sources import shuffled_batches

CASES, HELD_OUT, RATE, CLIP, ROUNDS = 2048, 256, 0.003, 1.0, 4
USUAL_STEPS = 2000
SIZES = ["1x12x24", "16x16x10", "32x32x30", "64x64x50", "128x256x50"]
OTHER_CELLS = ["sLSTM", "Liquid time constants", "Selective state space"]
OTHER_SIZES = ["2x20x60", "8x48x200", "4x192x30", "256x80x12"]
"""Nothing in the training loop was chosen on these cells or sizes."""
FORMS = [
    (True, False, 1, False),
    (True, False, 1, True),
    (False, False, 1, False),
    (True, True, 1, False),
    (False, True, 1, False),
    (True, False, 4, True),
]
"""Of JAX's: the options of `jax_outputs`, and whether Adam runs on all the weights as one array."""


def lstm(lib: Any, w: Any, projected: Any, state: Any) -> tuple[Any, Any]:
    h, c = state
    write, forget, candidate, show = lib.split(projected + h @ w["recurrent"].T, 4)
    c = lib.sigmoid(forget) * c + lib.sigmoid(write) * lib.tanh(candidate)
    h = lib.sigmoid(show) * lib.tanh(c)
    return h, (h, c)


CELLS = (
    {
        "LSTM": Cell(
            lambda n: 4 * n, lambda n: {"recurrent": (4 * n, n)}, lambda n: [(n,)] * 2, lstm
        ),
    }
    | UNSHIPPED
    | MORE_CELLS
)


class Job(NamedTuple):
    cell: Cell
    batch: int
    units: int
    updates: int
    """In a round, which ends in a validation."""
    x: torch.Tensor
    y: torch.Tensor

    def net(self) -> rspn.Network:
        torch.manual_seed(0)
        return with_read_out(UsersNode(self.cell, self.units))


def job_of(cell: Cell, size: str, updates: int | None) -> Job:
    """Rounds are of 500 updates, or fewer where those would take over a second."""
    batch, units, steps = map(int, size.split("x"))
    x = torch.randn(CASES + HELD_OUT, steps, INPUTS, generator=torch.Generator().manual_seed(0))
    y = (x.cumsum(1) / steps**0.5).tanh()[..., torch.arange(OUTPUTS) % INPUTS]
    usual = min(500, max(10, 1_000_000_000 // (max(batch, 8) * steps * units * (units + 64))))
    return Job(cell, batch, units, updates or usual, x, y)


def with_rspn(job: Job, rounds: int) -> tuple[float, float, float]:
    """Seconds for a round and for the rest of the call, and the loss after the first round."""
    net, moments, losses = job.net(), [], []

    def callback(validation: Any) -> None:
        moments.append(time.perf_counter())
        losses.append(validation.scores["loss"])

    start = time.perf_counter()
    rspn.train(
        net,
        (job.x[:CASES], job.y[:CASES]),
        validation=(job.x[CASES:], job.y[CASES:]),
        steps=rounds * job.updates,
        validate_every=job.updates,
        batch_size=job.batch,
        learning_rate=RATE,
        clip=CLIP,
        patience=None,
        callback=callback,
    )
    whole, quickest = time.perf_counter() - start, float(np.diff(moments).min())
    return quickest, whole - rounds * quickest, losses[1]


def with_jax(job: Job, form: tuple[bool, bool, int, bool]) -> Callable[[], float]:
    """One round from the first weights, which returns the validation loss."""
    import jax
    import jax.numpy as jnp
    from jax.flatten_util import ravel_pytree

    net, (*options, is_flat) = job.net(), form
    outputs, tree = jax_outputs(job.cell, net), jax.tree.map
    weights = [jnp.asarray(weight.detach().numpy()) for weight in net.parameters()]
    weights, unravel = ravel_pytree(weights) if is_flat else (weights, lambda same: same)

    def loss(weights: Any, x: Any, y: Any) -> Any:
        found = outputs(unravel(weights), x.swapaxes(0, 1), *options)
        return jnp.mean((found - y.swapaxes(0, 1)) ** 2)

    @jax.jit
    def train(weights: Any, x: Any, y: Any, batches: Any) -> Any:
        def update(state: Any, cases: Any) -> Any:
            weights, mean, square, count = state
            value, gradient = jax.value_and_grad(loss)(weights, x[cases], y[cases])
            norm = jnp.sqrt(sum(jnp.sum(g * g) for g in jax.tree.leaves(gradient)))
            gradient, count = tree(lambda g: g * jnp.minimum(1, CLIP / norm), gradient), count + 1
            mean = tree(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
            square = tree(lambda s, g: 0.999 * s + 0.001 * g * g, square, gradient)
            rate, filled = RATE / (1 - 0.9**count), 1 - 0.999**count
            moved = tree(
                lambda w, m, s: w - rate * m / (jnp.sqrt(s / filled) + 1e-8), weights, mean, square
            )
            return (moved, mean, square, count), value

        zeros = tree(jnp.zeros_like, weights)
        state, losses = jax.lax.scan(update, (weights, zeros, zeros, 0.0), batches)
        return loss(state[0], x[CASES:], y[CASES:]), losses, state

    batches = shuffled_batches(CASES, job.batch, 0, 0, job.updates)[0].reshape(job.updates, -1)
    arrays = [jnp.asarray(each) for each in (job.x.numpy(), job.y.numpy(), batches)]
    return lambda: float(jax.block_until_ready(train(weights, *arrays))[0])


def compare(name: str, size: str, updates: int | None) -> list[Any]:
    job = job_of(CELLS[name], size, updates)
    short = job._replace(updates=10)
    np.testing.assert_allclose(with_rspn(short, 1)[2], with_jax(short, FORMS[0])(), rtol=1e-4)
    rounds = max(ROUNDS, USUAL_STEPS // updates) if updates else ROUNDS
    with_rspn(job, rounds if updates else 1)  # compiles
    ours, start_up, our_loss = with_rspn(job, rounds)
    forms = [with_jax(job, form) for form in FORMS]
    for form in forms:  # by now, rounding may have grown
        np.testing.assert_allclose(form(), our_loss, rtol=0.1)
    trials = [best_time(form, 0, 1) for form in forms]
    theirs = min(*trials, best_time(forms[int(np.argmin(trials))], 0, rounds - 1))
    each = (1e6 * seconds / job.updates for seconds in (ours, theirs))
    return [name, size.replace("x", " × "), job.updates, *each, theirs / ours, start_up]


def show(cells: Iterable[str], sizes: Iterable[str], updates: int | None = None) -> None:
    rows = [compare(name, size, updates) for name, size in itertools.product(cells, sizes)]
    header = ["Cell", "Batch × units × steps", "Round", "Ours, µs", "JAX, µs", "JAX ÷ ours"]
    print_table([*header, "Start-up, s"], rows)
    gains = [row[5] for row in rows]
    print(f"Geometric mean {statistics.geometric_mean(gains):.2f}, least {min(gains):.2f}\n")


def main(data: Path | None) -> None:
    show(["GRU", "LSTM"], SIZES)
    show(OTHER_CELLS, OTHER_SIZES)
    show(["GRU"], SIZES[:3], updates=50)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.whole_training")
    parser.add_argument("--cells", nargs="+", default=["GRU", "LSTM"], choices=CELLS)
    parser.add_argument("--sizes", nargs="+", default=SIZES, help="batch x units x steps")
    parser.add_argument("--round", type=int, help="updates between validations")
    show(*vars(parser.parse_args()).values())
