"""`rspn train task=language task.name=parity model=elman` as a JAX user would write it."""

import functools
import json
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

BATCH, LONGEST, LONGEST_TESTED, CASES_A_LENGTH, ROUND, RATE = 32, 40, 500, 8, 50, 0.003


def first_weights(units: int) -> tuple[Any, Any]:
    """As one array, which suits both Adam and CMA-ES, and the function that splits it."""
    random, shapes = np.random.default_rng(0), [(3, units), (units, units), units, (units, 2), 2]
    return ravel_pytree([np.float32(random.uniform(-1, 1, x) / units**0.5) for x in shapes])


def loss(weights: Any, bits: Any, lengths: Any) -> Any:
    """`bits` is [time, cases]. The answer is read at the blank that follows each string."""
    embedding, recurrent, bias, read_out, offset = weights
    is_read = jnp.arange(len(bits))[:, None] < lengths
    drives = jax.nn.one_hot(jnp.where(is_read, bits, 2), 3) @ embedding + bias

    def step(h: Any, drive: Any) -> tuple[Any, Any]:
        h = jnp.tanh(drive + h @ recurrent)
        return h, h

    _, states = jax.lax.scan(step, jnp.zeros_like(drives[0]), drives)
    cases = np.arange(len(lengths))
    logits = states[lengths, cases] @ read_out + offset
    return -jax.nn.log_softmax(logits)[cases, (bits * is_read).sum(0) % 2].mean()


def draw(random: np.random.Generator, *shape: int) -> tuple[np.ndarray, np.ndarray]:
    bits = random.integers(2, size=(*shape, LONGEST + 1, BATCH), dtype=np.int8)
    return bits, random.integers(1, LONGEST + 1, (*shape, BATCH), np.int32)


def every_length(random: np.random.Generator, first: int, last: int) -> tuple[Any, Any]:
    lengths = np.arange(first, last + 1).repeat(CASES_A_LENGTH)
    return random.integers(2, size=(last + 1, len(lengths)), dtype=np.int8), lengths


@functools.cache
def compiled(units: int) -> tuple[Any, Any, Any]:
    """The loss of one net, that of a population, and a round of Adam with clipping."""
    split = first_weights(units)[1]

    def score(weights: Any, bits: Any, lengths: Any) -> Any:
        return loss(split(weights), bits, lengths)

    def update(state: Any, batch: Any) -> tuple[Any, None]:
        weights, mean, square, count = state
        gradient, count = jax.grad(score)(weights, *batch), count + 1
        gradient *= jnp.minimum(1, 1 / jnp.linalg.norm(gradient))
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        move = mean / (1 - 0.9**count) / (jnp.sqrt(square / (1 - 0.999**count)) + 1e-8)
        return (weights - RATE * move, mean, square, count), None

    one_round = jax.jit(lambda state, batches: jax.lax.scan(update, state, batches)[0])
    return jax.jit(score), jax.jit(jax.vmap(score, (0, None, None))), one_round


def our_run() -> tuple[dict[str, Any], dict[str, Any]]:
    """Its config and metrics, so that the peer does as much work."""
    config, metrics = (Path("run", f"{name}.json").read_text() for name in ("config", "metrics"))
    return json.loads(config), json.loads(metrics)


def finish(score: Any, validated: list[tuple[float, Any]], random: np.random.Generator) -> float:
    best = min(validated, key=lambda pair: pair[0])[1]
    np.save("weights.npy", best)
    return float(score(best, *every_length(random, LONGEST + 1, LONGEST_TESTED)))


def train() -> float:
    (config, metrics), random = our_run(), np.random.default_rng(0)
    units = config["model"]["nodes"]["memory"]["size"]
    (score, _, one_round), weights = compiled(units), first_weights(units)[0]
    state = weights, jnp.zeros_like(weights), jnp.zeros_like(weights), jnp.float32(0)
    validation, validated = every_length(random, 1, LONGEST), []
    for _ in range(metrics["train/steps"] // ROUND):
        state = one_round(state, draw(random, ROUND))
        validated.append((float(score(state[0], *validation)), state[0]))
    return finish(score, validated, random)


def evolve() -> float:
    import cmaes

    (config, metrics), random = our_run(), np.random.default_rng(0)
    units, members = config["model"]["nodes"]["memory"]["size"], config["trainer"]["population"]
    (score, score_each, _), weights = compiled(units), first_weights(units)[0]
    search = cmaes.CMA(np.array(weights, float), 0.3, population_size=members, seed=0)
    validation, validated = every_length(random, 1, LONGEST), []
    generations = metrics["train/evaluations"] // members
    between = generations * ROUND // metrics["train/steps"]
    for generation in range(1, generations + 1):
        population = np.array([search.ask() for _ in range(members)])
        losses = np.asarray(score_each(np.float32(population), *draw(random)))
        search.tell(list(zip(population, losses, strict=True)))
        if generation % between == 0:
            best = np.float32(population[losses.argmin()])
            validated.append((float(score(best, *validation)), best))
    return finish(score, validated, random)
