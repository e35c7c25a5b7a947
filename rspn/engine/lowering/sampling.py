"""PyTorch's random operations, as plain ones on uniform numbers in (0, 1)."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from rspn.engine.internals import arguments_of, assert_async
from rspn.errors import NotFusable

Uniform = Callable[[Sequence[int]], Tensor]
"""Gives fresh numbers of a shape, in the network's dtype."""


def is_random(func: Any) -> bool:
    return torch.Tag.nondeterministic_seeded in func.tags and "attention" not in func.__name__


def sampled(func: Any, uniform: Uniform, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """What the ATen operation `func` gives, if its randomness comes from `uniform`."""
    name, schema = func.overloadpacket.__name__, arguments_of(func)
    given = dict(zip((argument.name for argument in schema), args, strict=False)) | kwargs
    if given.pop("generator", None) is not None:
        raise NotFusable(f"it draws random numbers ({name}) from a generator of its own")
    if name in _OTHERS:
        return _OTHERS[name](uniform, *given.values())
    stem = name.removesuffix("_").removesuffix("_like")
    if stem not in _DISTRIBUTIONS or "out" in given:
        raise NotFusable(f"it draws random numbers of a kind that the generator lacks ({name})")
    like, dtype = given.pop("self", None), given.pop("dtype", None)
    for ignored in ("layout", "device", "pin_memory", "memory_format"):
        given.pop(ignored, None)
    if stem == "bernoulli" and "p" not in given and name == stem:
        given["p"] = like
    if like is None:
        parameters = [p.shape for p in given.values() if isinstance(p, Tensor)]
        shape = given.pop("size") if "size" in given else torch.broadcast_shapes(*parameters)
    else:
        shape, dtype = like.shape, dtype or like.dtype
    if dtype is not None and dtype.is_complex:
        scale = math.sqrt(0.5) if stem == "randn" else 1
        if stem not in ("rand", "randn"):
            raise NotFusable(f"the generator lacks {name} for complex numbers")
        return torch.view_as_complex(_DISTRIBUTIONS[stem](uniform, [*shape, 2]) * scale)
    drawn = _DISTRIBUTIONS[stem](uniform, shape, **{_RENAMED.get(k, k): given[k] for k in given})
    return like.copy_(drawn) if name.endswith("_") else drawn.to(dtype or drawn.dtype)


def _require(holds: Tensor | bool, message: str) -> None:
    assert_async(torch.as_tensor(holds).all(), message)


def _bernoulli(uniform: Uniform, shape: Sequence[int], p: Any = 0.5) -> Tensor:
    _require((p >= 0) & (p <= 1), "a probability must be between 0 and 1")
    return uniform(shape) < (p.detach() if isinstance(p, Tensor) else p)


def _normal(uniform: Uniform, shape: Sequence[int], mean: Any = 0, std: Any = 1) -> Tensor:
    """By Box and Muller's transform."""
    _require(std >= 0, "a standard deviation must not be negative")
    radius = (-2 * uniform(shape).log()).sqrt()
    return radius * (2 * math.pi * uniform(shape)).cos() * std + mean


def _between(uniform: Uniform, shape: Sequence[int], low: float = 0, high: float = 1) -> Tensor:
    return uniform(shape) * (high - low) + low


_MOST_INTEGERS = 1 << 14
"""Up to here, the chances of two integers differ by at most 0.2%."""


def _integers(uniform: Uniform, shape: Sequence[int], low: int = 0, high: Any = None) -> Tensor:
    if not isinstance(high, int) or high - low > _MOST_INTEGERS:
        raise NotFusable(f"it draws from more than {_MOST_INTEGERS:,} integers")
    return (uniform(shape) * (high - low)).long().clamp(max=high - low - 1) + low


def _dropout(uniform: Uniform, x: Tensor, p: float, training: bool | None) -> tuple[Tensor, Tensor]:
    p = 0 if training is False else p
    kept = uniform(x.shape) >= p
    return x * kept * (0 if p == 1 else 1 / (1 - p)), kept


def _multinomial(uniform: Uniform, weights: Tensor, count: int, replace: bool = False) -> Tensor:
    """A race of exponential clocks, each with its weight as its rate."""
    valid = ((weights >= 0) & (weights < math.inf)).all(-1) & (weights > 0).any(-1)
    _require(valid, "probabilities must be finite and not negative, and not all 0")
    if not replace and count > 1:
        return (weights / -uniform(weights.shape).log()).topk(count).indices
    clocks = -uniform([*weights.shape[:-1], count, weights.shape[-1]]).log()
    return (weights[..., None, :] / clocks).argmax(-1)


def _random_slopes(
    uniform: Uniform,
    x: Tensor,
    slopes: Tensor,
    low: float = 1 / 8,
    high: float = 1 / 3,
    training: bool = False,
) -> Tensor:
    if not training:
        return torch.nn.functional.leaky_relu(x, (low + high) / 2)
    return x * slopes.copy_(torch.where(x > 0, 1, _between(uniform, x.shape, low, high)))


_RENAMED = {"from": "low", "to": "high"}
_DISTRIBUTIONS: dict[str, Any] = {
    "bernoulli": _bernoulli,
    **dict.fromkeys(["normal", "randn"], _normal),
    **dict.fromkeys(["uniform", "rand"], _between),
    **dict.fromkeys(["random", "randint"], _integers),
    "exponential": lambda uniform, shape, lambd=1: uniform(shape).log() / -lambd,
    "geometric": lambda uniform, shape, p: (uniform(shape).log() / math.log1p(-p)).ceil(),
    "log_normal": lambda uniform, shape, mean=1, std=2: _normal(uniform, shape, mean, std).exp(),
    "cauchy": lambda uniform, shape, median=0, sigma=1: (
        median + sigma * (math.pi * (uniform(shape) - 0.5)).tan()
    ),
}
_OTHERS: dict[str, Callable[..., Any]] = {
    "native_dropout": _dropout,
    "multinomial": _multinomial,
    "rrelu_with_noise": _random_slopes,
    "randperm": lambda uniform, count, *_: uniform([count]).argsort(),
}
