"""Starting autograd from gradients that are already known."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor

from rspn.engine.internals import backward_engine, is_batched


def pull_back(
    ends: Iterable[tuple[Any, Tensor]],
    leaves: Sequence[Tensor] | None = None,
    create_graph: bool = False,
) -> tuple[Tensor | None, ...]:
    """From (result, its gradient) pairs, return the gradients of `leaves`, keeping the graph.

    Without `leaves`, they add to each `.grad` instead.
    """
    reached = [(result, seed) for result, seed in ends if result.requires_grad]
    if not reached:
        return (None,) * len(leaves or ())
    results, seeds = zip(*reached, strict=True)
    return backward_engine()(
        results,
        seeds,
        True,
        create_graph,
        tuple(leaves or ()),
        True,
        accumulate_grad=leaves is None,
    )


def needs_plain_gradients(seeds: Sequence[Tensor | None]) -> bool:
    """Whether this backward pass is itself differentiated or batched."""
    return torch.is_grad_enabled() or True in [is_batched(s) for s in seeds if s is not None]


def leaves_of(result: Tensor) -> list[Tensor]:
    """The tensors whose `.grad` a backward pass from `result` would add to."""
    seen, waiting = set(), [result.grad_fn]
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            waiting += [source for source, _ in node.next_functions]
    return [node.variable for node in seen if hasattr(node, "variable")]
