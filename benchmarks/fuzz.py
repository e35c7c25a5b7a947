"""Random recurrences of random operations, compiled, against the plain loop.

Rounding may differ, so the plain loop is also run with every operation's result jittered by a few
units in the last place, and in float64. A number is wrong if it lies far outside those runs.
"""

import random
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, linalg
from torch.nn import functional as F

import rspn
from benchmarks.timing import print_table

CPU_SECONDS = 240
CHAINS = 4
"""Recurrences that share a kernel, each with its own inputs, state and weights."""
JITTERS = 4
EXTREMES = [0, 1, -1, 0.5, 1e-20, -1e-6, 30, -90, 1e4, -1e9, 1e20, torch.inf, -torch.inf, torch.nan]


def _matrix(a: Tensor, b: Tensor) -> Tensor:
    return a[:, :2, None] * b[:, None, :2] + torch.diag_embed(b[:, -2:])


def _positive(a: Tensor, b: Tensor) -> Tensor:
    return _matrix(a, b) @ _matrix(a, b).mT + torch.eye(2, dtype=a.dtype)


_OF_ONE = [
    *(torch.exp, torch.expm1, torch.log, torch.log1p, torch.log2, torch.sqrt, torch.rsqrt),
    *(torch.sin, torch.cos, torch.tan, torch.asin, torch.atan, torch.tanh, torch.asinh),
    *(torch.acosh, torch.atanh, torch.sigmoid, torch.erf, torch.erfc, torch.erfinv, torch.lgamma),
    *(torch.abs, torch.sign, torch.floor, torch.round, torch.frac, torch.reciprocal, torch.square),
    *(torch.nan_to_num, torch.logit, torch.sinc, F.relu, F.gelu, F.silu, F.elu, F.selu, F.mish),
    *(F.softplus, F.logsigmoid, F.hardswish, F.hardtanh, F.leaky_relu, F.softsign, F.normalize),
]
_OF_TWO = [
    *(torch.add, torch.sub, torch.mul, torch.div, torch.pow, torch.maximum, torch.fmin),
    *(torch.remainder, torch.fmod, torch.atan2, torch.hypot, torch.logaddexp, torch.xlogy),
]
_ALONG = [torch.softmax, torch.log_softmax, torch.cumsum, torch.cumprod, torch.logcumsumexp]
_FOLDS = [torch.sum, torch.mean, torch.amax, torch.amin, torch.std, torch.var, torch.logsumexp]

OPERATIONS: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    **{f.__name__: lambda a, b, w, f=f: f(a) for f in _OF_ONE},
    **{f.__name__: lambda a, b, w, f=f: f(a, b) for f in _OF_TWO},
    **{f.__name__: lambda a, b, w, f=f: f(a, 1) for f in _ALONG},
    **{f.__name__: lambda a, b, w, f=f: f(a, 1, keepdim=True) * b for f in _FOLDS},
    "linear": lambda a, b, w: a @ w + w[0],
    "derived weights": lambda a, b, w: a @ (w.softmax(0) @ w.tril()),
    "outer": lambda a, b, w: (a[:, :, None] * b[:, None] + w).tanh().sum(1),
    "where": lambda a, b, w: torch.where(a > b, a, w[1] * b),
    "clamp": lambda a, b, w: a.clamp(-b.abs(), w[0].abs()),
    "lerp": lambda a, b, w: a.lerp(b, w[0].sigmoid()),
    "moves": lambda a, b, w: torch.cat([a[:, 1:].flip(1), b[:, :1]], 1).roll(1, 1),
    "sort": lambda a, b, w: b.gather(1, a.argsort(dim=1, stable=True)) + a.sort(1).values,
    "topk": lambda a, b, w: b.scatter(1, a.topk(2).indices, 0.0),
    "median": lambda a, b, w: b * a.median(1, True).values,
    "cummax": lambda a, b, w: a.cummax(1).values,
    "look up": lambda a, b, w: w[a.argmax(1)] * b,
    "index": lambda a, b, w: b.gather(1, a.abs().long() // 2),
    "integers": lambda a, b, w: b + ((a * 10).long() ** 2 - 3) % 7,
    "floor division": lambda a, b, w: b + a.detach() // 0.1,
    "norm": lambda a, b, w: a.norm(dim=1, keepdim=True) * b,
    "layer norm": lambda a, b, w: F.layer_norm(a, a.shape[1:], w[0], w[1]),
    "convolution": lambda a, b, w: F.conv1d(a[:, None], w[0, :3].view(1, 1, 3), padding=1)[:, 0],
    "complex": lambda a, b, w: (torch.complex(a, b) * torch.exp(1j * w[0]) / (2j + a)).abs(),
    "fourier": lambda a, b, w: torch.fft.irfft(torch.fft.rfft(a) * torch.fft.rfft(b), len(w)),
    "solve": lambda a, b, w: b * linalg.solve(_matrix(a, b), a[:, :2, None])[:, 0],
    "determinant": lambda a, b, w: b * linalg.det(_matrix(a, b))[:, None],
    "cholesky": lambda a, b, w: b * linalg.cholesky(_positive(a, b))[:, 1, 1:],
    "normal": lambda a, b, w: torch.distributions.Normal(w[0], b.exp()).log_prob(a),
}


class Link(NamedTuple):
    """An operation, and which earlier values it reads. The first two are the input and state."""

    name: str
    first: int
    second: int


def random_chain(choose: random.Random) -> list[Link]:
    names = choose.choices(list(OPERATIONS), k=choose.choice([1, 1, 2, 3, 6]))
    return [
        Link(name, n and n + 1, choose.randrange(n + 2) if n else 1) for n, name in enumerate(names)
    ]


def plain(step: Any, x: list[Tensor], state: Any) -> tuple[Any, Any]:
    outputs = []
    for now in zip(*(part.unbind(1) for part in x), strict=True):
        y, state = step(now, state)
        outputs.append(y)
    return [torch.stack(parts, 1) for parts in zip(*outputs, strict=True)], state


def fused(step: Any, x: list[Tensor], state: Any) -> tuple[Any, Any]:
    return rspn.scan(step, x, state, engine="fused")


def jittered(x: Tensor) -> Tensor:
    return x * (1 + 4 * torch.finfo(x.dtype).eps * torch.randn_like(x))


def results(loop: Any, chains: list[list[Link]], given: list[Any], jitter: bool = False) -> Any:
    """For each chain: its outputs, and the gradients of its input, state and weights."""
    x, state, weights = given

    def step(inputs: Any, state: Any) -> tuple[Any, Any]:
        outputs = []
        for chain, weight, *values in zip(chains, weights, inputs, state, strict=True):
            for name, first, second in chain:
                operands = values[first], values[second], weight
                result = OPERATIONS[name](*(map(jittered, operands) if jitter else operands))
                values.append(jittered(result) if jitter else result)
            outputs.append(values[-1])
        return outputs, [(y + h).tanh() for y, h in zip(outputs, state, strict=True)]

    # Steps that share their code also share a refusal.
    step.__code__ = step.__code__.replace(co_name=str(chains))
    outputs, last = loop(step, x, state)
    ends = [*outputs, *last]
    seeds = [torch.linspace(1, 2, y.numel(), dtype=y.dtype).view_as(y) for y in ends]
    slopes = torch.autograd.grad(ends, [*x, *state, *weights], seeds, materialize_grads=True)
    return [[y.detach(), *slopes[n :: len(chains)]] for n, y in enumerate(outputs)]


def wrong_places(found: Tensor, expected: Tensor, others: list[Tensor]) -> Tensor:
    info, runs = torch.finfo(found.dtype), torch.stack([expected, *others]).to(found.dtype)
    spread = (runs - expected).abs().nan_to_num(torch.inf, torch.inf).amax(0)
    scale = expected.nan_to_num(0, 0, 0).abs().amax(-1, keepdim=True).clamp(min=1)
    near = (found - expected).abs() <= 100 * spread + info.eps**0.6 * scale
    is_alike = (runs == found) | (runs.isnan() & found.isnan())
    return ~(near | is_alike.any(0) | (runs.isfinite().any(0) & spread.isinf()))


def trial(chains: list[list[Link]], given: list[Any]) -> str:
    """What came of one call. A difference is printed."""
    try:
        expected = results(plain, chains, given)
    except (RuntimeError, IndexError, ValueError):
        expected = None
    try:
        found = results(fused, chains, given)
    except rspn.NotFusable as refusal:
        reason = str(refusal).partition(" See ")[0].partition(":")[0]
        return f"left to eager: {reason}" if expected else "raised alike"
    except (RuntimeError, IndexError, ValueError):
        found = None
    if found is None and expected is None:
        return "raised alike"
    try:
        others = [results(plain, chains, given, jitter=True) for _ in range(JITTERS)]
        others.append(results(plain, chains, [list(map(Tensor.double, part)) for part in given]))
    except (RuntimeError, IndexError, ValueError):
        return "on the edge of an error"
    if found is None or expected is None:
        print(f"Only {'scan' if expected else 'the loop'} raises: {chains}", flush=True)
        return "different"
    for chain, *runs in zip(chains, found, expected, *others, strict=True):
        for role, ours, theirs, *rest in zip(["y", "dx", "dh", "dw"], *runs, strict=True):
            if (wrong := wrong_places(ours, theirs, rest)).any():
                first = float(ours[wrong][0]), float(theirs[wrong][0])
                print(
                    f"{role} of {chain} in {ours.dtype} is {first[0]}, not {first[1]}", flush=True
                )
                return "different"
    return "alike"


def trials(seed: int) -> list[str]:
    """One kernel, called on plain numbers, then large ones, then with some extreme ones."""
    choose = random.Random(seed)
    torch.manual_seed(seed)
    chains = [random_chain(choose) for _ in range(CHAINS)]
    dtype, batch = choose.choice([torch.float32, torch.float64]), choose.choice([1, 2, 5, 19])
    width, steps = choose.choice([3, 4, 7, 17]), choose.choice([2, 3, 5])

    def drawn(*shape: int, scale: float = 1, share: float = 0) -> Tensor:
        odd = torch.tensor(EXTREMES, dtype=dtype)[torch.randint(len(EXTREMES), shape)]
        return odd.where(
            torch.rand(shape) < share, scale * torch.randn(shape, dtype=dtype)
        ).requires_grad_()

    return [
        trial(
            chains,
            [
                [drawn(batch, steps, width, **kind) for _ in chains],
                [drawn(batch, width) for _ in chains],
                [drawn(width, width, scale=width**-0.5) for _ in chains],
            ],
        )
        for kind in ({}, {"scale": 0.1}, {"scale": 30}, {"share": 0.02}, {"share": 0.2})
    ]


def main(data: Path | None, seed: int = 0, seconds: float = CPU_SECONDS) -> None:
    outcomes: Counter[str] = Counter()
    first, stop = seed, time.process_time() + seconds
    while time.process_time() < stop:
        found = trials(seed)
        if "different" in found:
            print(f"  at seed {seed}")
        outcomes.update(found)
        seed += 1
    print(f"\n{seed - first} kernels.\n")
    print_table(["outcome", "calls"], outcomes.most_common())


if __name__ == "__main__":
    main(None, *map(int, sys.argv[1:]))
