"""Running part of a step only for the samples that need it."""

from collections.abc import Callable
from contextvars import ContextVar

import torch
from torch import Tensor

from rspn.engine.eager import choose
from rspn.engine.internals import under_functorch

Tensors = tuple[Tensor, ...]

guard_opener: ContextVar[Callable | None] = ContextVar("guard_opener", default=None)
"""Set while steps are recorded. It gives a context that marks values as needing a condition."""


def when(
    condition: Tensor, branch: Callable[..., Tensors], inputs: Tensors, otherwise: Tensors
) -> Tensors:
    """`branch(*inputs)` for the samples whose `condition` [batch] holds, else `otherwise`.

    The branch is skipped for the other samples, except in a kernel that also computes gradients.
    """
    guarded = guard_opener.get()
    if guarded is not None or under_functorch():
        if torch.is_grad_enabled():  # a NaN among the others must not reach the gradients
            inputs = tuple(choose(condition, x, 1) if x.is_floating_point() else x for x in inputs)
        if guarded is None:
            results = branch(*inputs)
        else:
            with guarded(condition):
                results = branch(*inputs)
        return tuple(choose(condition, *pair) for pair in zip(results, otherwise, strict=True))
    takers = condition.nonzero()[:, 0]
    if len(takers) == len(condition):
        return tuple(branch(*inputs))
    if not len(takers):
        return tuple(otherwise)
    results = branch(*(x.index_select(0, takers) for x in inputs))
    return tuple(
        old.index_copy(0, takers, new) for new, old in zip(results, otherwise, strict=True)
    )
