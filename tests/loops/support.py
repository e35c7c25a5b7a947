"""The loop that `rspn.scan` must equal, and the comparison with it."""

import torch
from torch.utils._pytree import tree_leaves, tree_map

import rspn


def plain(step, x, state=None, *context):
    outputs = []
    for t in range(tree_leaves(x)[0].shape[1]):
        y, state = step(tree_map(lambda part, t=t: part[:, t], x), state, *context)
        outputs.append(tree_map(torch.clone, y))
    return tree_map(lambda *parts: torch.stack(parts, 1), *outputs), state


def fused(step, x, state=None, *context, **options):
    return rspn.scan(step, x, state, engine="fused", context=(*context, None)[0], **options)


def with_gradients(results, leaves):
    """The results' tensors, and the gradient of a loss that depends on all of them."""
    tensors = [t for t in tree_leaves(results) if torch.is_tensor(t)]
    loss = sum((t + n).sin().sum().real for n, t in enumerate(tensors))
    return tensors, torch.autograd.grad(
        loss, list(leaves), retain_graph=True, materialize_grads=True
    )


def assert_same(model, leaves, loops=(fused, plain)):
    """`model(loop)` gives the same results and gradients with either loop."""
    leaves = list(leaves)
    found = [with_gradients(model(loop), leaves) for loop in loops]
    torch.testing.assert_close(*found, rtol=1e-9, atol=1e-9)
