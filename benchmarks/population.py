"""One generation of 256 nets in rspn, under torch.vmap, and as JAX's jit(vmap(scan)).

The peers share one step function, written in the array operations that both libraries have.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import rspn
from benchmarks.timing import best_time
from rspn.nodes import RNN, Dense
from rspn.training import compose
from rspn.training.config import build_network, build_task

MEMBERS = 256


class Poles:
    """The 21-weight controller with the cart, for one episode. The result is the wobble."""

    title, steps = "Double pole, 1,000 steps", 1000

    def __init__(self) -> None:
        config = compose(["experiment=double_pole"])
        self.net = build_network(config, build_task(config))
        self.x = torch.ones(self.steps + 1, 1)
        self.x[0] = 0
        self.start = (np.zeros(3), np.array([0, math.radians(4), 0, 0, 0, 0]), np.zeros(1))
        self.output = "cart.wobble"

    def step(self, xp: Any, weights: dict[str, Any], state: Any, x: Any) -> tuple[Any, Any]:
        h, motion, push = state
        now, force = [motion[i] for i in range(6)], 10 * push[0]
        is_upright = (abs(now[0]) <= 2.4) & (xp.maximum(abs(now[1]), abs(now[2])) <= math.pi / 5)
        for _ in range(2):
            k = [self._rates(xp, now, force)]
            for span in (0.005, 0.005, 0.01):
                ahead = [v + span * r for v, r in zip(now, k[-1], strict=True)]
                k.append(self._rates(xp, ahead, force))
            now = [v + (a + 2 * (b + c) + d) / 600 for v, a, b, c, d in zip(now, *k, strict=True)]
        motion = xp.where(is_upright & (x[0] > 0), xp.stack(now), motion)
        seen = xp.concatenate([motion[:1] / 2.4, motion[1:3] / (math.pi / 5), h])
        h = xp.tanh(weights["memory.linear.weight"] @ seen)
        push = xp.tanh(weights["push.linear.weight"] @ h)
        return (h, motion, push), (abs(motion[:2]) + abs(motion[3:5])).sum()[None]

    def _rates(self, xp: Any, now: list[Any], force: Any) -> list[Any]:
        pull, inertia, poles = force - 0.0005 * xp.sign(now[3]), 1.0, []
        for mass, half, angle, spin in ((0.1, 0.5, now[1], now[4]), (0.01, 0.05, now[2], now[5])):
            sine, cosine = xp.sin(angle), xp.cos(angle)
            torque = 2e-6 / (mass * half) * spin - 9.8 * sine
            pull = pull + mass * (half * spin * spin * sine + 0.75 * cosine * torque)
            inertia = inertia + mass * (1 - 0.75 * cosine * cosine)
            poles.append((half, cosine, torque))
        rate = pull / inertia
        return [*now[3:], rate, *(-0.75 / half * (rate * c + t) for half, c, t in poles)]


class Recurrent:
    """An RNN with a linear read-out, on one given sequence of 4 inputs."""

    steps, output = 200, "y"

    def __init__(self, units: int) -> None:
        self.title = f"RNN of {units} units, {self.steps} steps"
        graph = rspn.Graph(x=4)
        graph.add("memory", RNN(units), "x")
        graph.add("y", Dense(1), "memory")
        self.net, self.x, self.start = graph.build(), torch.randn(self.steps, 4), (np.zeros(units),)

    def step(self, xp: Any, weights: dict[str, Any], state: Any, x: Any) -> tuple[Any, Any]:
        joined = xp.concatenate([x, state[0]])
        h = xp.tanh(weights["memory.linear.weight"] @ joined + weights["memory.linear.bias"])
        return (h,), weights["y.linear.weight"] @ h + weights["y.linear.bias"]


def with_rspn(work: Any, members: dict[str, torch.Tensor]) -> Callable[[], Any]:
    work.net.engine = "fused"
    x = work.x.repeat(MEMBERS, 1, 1)
    return lambda: work.net(x, population=members)[0][work.output]


def with_vmap(work: Any, members: dict[str, torch.Tensor]) -> Callable[[], Any]:
    def one_net(weights: dict[str, torch.Tensor]) -> torch.Tensor:
        state, outputs = [torch.tensor(part).float() for part in work.start], []
        for x in work.x:
            state, output = work.step(_Torch, weights, state, x)
            outputs.append(output)
        return torch.stack(outputs)

    return lambda: torch.vmap(one_net)(members)


class _Torch:
    """vmap has a rule for `cat`, but not for its NumPy name."""

    concatenate, stack, where, maximum = torch.cat, torch.stack, torch.where, torch.maximum
    tanh, sin, cos, sign = torch.tanh, torch.sin, torch.cos, torch.sign


def with_jax(work: Any, members: dict[str, torch.Tensor]) -> Callable[[], Any]:
    import jax
    from jax import numpy as jnp

    def one_net(weights: dict[str, Any], x: Any) -> Any:
        start = tuple(jnp.asarray(part, jnp.float32) for part in work.start)
        return jax.lax.scan(lambda state, now: work.step(jnp, weights, state, now), start, x)[1]

    run = jax.jit(jax.vmap(one_net, (0, None)))
    given = {name: jnp.asarray(w.numpy()) for name, w in members.items()}, jnp.asarray(work.x)
    return lambda: run(*given).block_until_ready()


@torch.no_grad()
def comparison() -> list[list[Any]]:
    """Milliseconds for each, once all three are seen to give the same outputs."""
    torch.manual_seed(0)
    table = []
    for work in (Poles(), Recurrent(4), Recurrent(16)):
        shapes = {name: weight.shape for name, weight in work.net.named_parameters()}
        members = {name: 0.2 * torch.randn(MEMBERS, *shape) for name, shape in shapes.items()}
        calls = [peer(work, members) for peer in (with_rspn, with_vmap, with_jax)]
        ours, *others = (np.asarray(call()) for call in calls)
        for other in others:  # rounding may move the step at which a pole falls
            if np.isclose(other, ours, atol=1e-3).mean() < 0.99:
                raise AssertionError(f"The peers disagree on {work.title}.")
        fused, vmap, jax = (1000 * best_time(call, 1, at_least=2) for call in calls)
        table.append([work.title, fused, round(vmap, 1), jax, round(vmap / fused), jax / fused])
    return table
