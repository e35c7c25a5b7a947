"""Reading the gradient at each step's state, which a kernel otherwise keeps to itself."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from rspn.errors import InputError
from rspn.graph import Node
from rspn.loops import trees
from rspn.loops.loop import checked_loop
from rspn.loops.scanning import scan
from rspn.network import Network, arguments


def state_gradients(
    model: Any, x: Any, state: Any = None, *, loss: Callable[[Any, Any], Tensor], **options: Any
) -> Any:
    """The gradient of a loss at the state that each step starts from.

    Args:
        model: A step, as for `rspn.scan`, a `Recurrent` layer, or a Network.
        x: [batch, time, ...]. For a Network with several inputs, a dict of them.
        state: The first state. A Network may start from its own.
        loss: Takes the outputs and the last state, and gives one number.
        options: The keywords of `rspn.scan`.

    Returns:
        The form of the state, with [batch, time, ...] for each tensor. It is zero for whole
        numbers. No parameter's `grad` changes.
    """
    if isinstance(model, Network):
        options.setdefault("engine", model.engine)
        model, x, state = _as_step(model, x, state)
    elif isinstance(model, Node):
        if model.bidirectional:
            raise InputError("state_gradients follows one direction, and this node has two.")
        model = model.step
    parts, form = trees.flatten(state)
    if not parts:
        raise InputError("state_gradients needs a first state, such as zeros, to know its shape.")
    loop = checked_loop(model, x, None, None, None)
    if any(loop.batch not in part.shape for part in parts):
        raise InputError(f"state_gradients needs {loop.batch} samples in each part of the state.")
    axes = tuple(part.shape.index(loop.batch) for part in parts)  # nn.GRU has its layers first
    rows = [part.movedim(axis, 0) for part, axis in zip(parts, axes, strict=True)]
    # Adding zero to a state changes nothing, and the zero's gradient is the state's.
    zeros = [part.new_zeros(loop.batch, loop.steps, *part.shape[1:]) for part in rows]
    real = [z.requires_grad_() for z in zeros if z.is_floating_point() or z.is_complex()]
    with torch.enable_grad():
        results = scan(functools.partial(_nudged, model, axes), (x, zeros), state, **options)
        found = iter(torch.autograd.grad(loss(*results), real, materialize_grads=True))
    return trees.build(form, [next(found) if z.requires_grad else z for z in zeros])


def _nudged(step: Any, axes: tuple[int, ...], inputs: Any, state: Any, *context: Any) -> Any:
    (x, zeros), (parts, form) = inputs, trees.flatten(state)
    nudged = [p + zero.movedim(0, axis) for p, zero, axis in zip(parts, zeros, axes, strict=True)]
    return step(x, trees.build(form, nudged), *context)


def _as_step(net: Network, x: Any, state: Any) -> tuple[Any, Any, Any]:
    positional, named = ((), x) if isinstance(x, dict) else ((x,), {})
    inputs = arguments.checked_inputs(net.wiring, positional, named, net.dtype, net.device)
    batch, steps = next(iter(inputs.values())).shape[:2]
    start = net.initial_state(batch)
    start = start if state is None else arguments.checked_state(state, start)
    return functools.partial(_step_of, net), inputs, net.circuit.make_room(start, steps)


def _step_of(net: Network, inputs: Any, state: Any) -> Any:
    batch = len(next(iter(inputs.values())))
    blank = torch.empty(batch, 0, dtype=net.dtype, device=net.device)
    outputs, following = net.circuit.step(inputs, state, blank)
    return outputs, {name: following[name] for name in state}
