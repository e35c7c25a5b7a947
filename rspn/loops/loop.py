"""One call of `scan`: its checked arguments."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import PackedSequence

from rspn.engine.two_way import flipped
from rspn.errors import InputError, NotFusable
from rspn.loops import trees
from rspn.network.arguments import UNPACK, checked_lengths, repeat_last

GIVEN, ZEROED, STARTED = range(3)
"""How far a call has come: its own state, zeros for what that lacks, or one eager step."""


class Loop(NamedTuple):
    step: Callable[..., Any]
    inputs: list[Tensor]
    input_form: trees.Form
    context: tuple[Any, ...]
    """The step's arguments after the state: none, or the context."""
    lengths: Tensor | None
    reset: Tensor | None
    batch: int
    steps: int

    @property
    def roots(self) -> dict[str, Any]:
        return {"step": self.step}

    @property
    def code(self) -> Any:
        """What the step shares with a fresh lambda, or with a method of another instance."""
        step = self.step.func if isinstance(self.step, functools.partial) else self.step
        return getattr(getattr(step, "__func__", step), "__code__", None) or type(step)

    def input_at(self, time: int) -> Any:
        return trees.build(self.input_form, [part[:, time] for part in self.inputs])

    def between(self, start: int, stop: int) -> "Loop":
        return self._replace(
            inputs=[part[:, start:stop] for part in self.inputs],
            lengths=None if self.lengths is None else (self.lengths - start).clamp(0, stop - start),
            reset=None if self.reset is None else self.reset[:, start:stop],
            steps=stop - start,
        )

    def reversed(self) -> "Loop":
        reset = None if self.reset is None else flipped(self.reset, self.lengths)
        return self._replace(inputs=[flipped(x, self.lengths) for x in self.inputs], reset=reset)


class Request(NamedTuple):
    loop: Loop
    state: Any
    is_auto: bool
    report: Callable[[NotFusable], None]
    """It is told why the loop must run eagerly, if it must."""
    stage: int = GIVEN


def checked_loop(step: Any, x: Any, lengths: Any, reset: Any, context: Any) -> Loop:
    if not callable(step):
        raise InputError(f"step should be a function of (x, state), got {type(step).__name__}.")
    if isinstance(step, torch.nn.RNNCellBase):
        raise InputError(
            f"{type(step).__name__} does not return (output, state). Use rspn.Recurrent(cell)(x)."
        )
    if isinstance(x, PackedSequence):
        raise InputError(f"scan does not take a PackedSequence. {UNPACK}")
    inputs, form = trees.flatten(x)
    if not inputs or (form is not Tensor and trees.foreign_objects(form)):
        kind = type((trees.foreign_objects(form) or [x])[0]).__name__
        raise InputError(f"x should be a tensor, or a tuple or dict of tensors; got {kind}.")
    sizes = inputs[0].shape[:2]
    if len(sizes) < 2 or 0 in sizes or any(part.shape[:2] != sizes for part in inputs[1:]):
        shapes = ", ".join(str(list(part.shape)) for part in inputs)
        raise InputError(f"x should be [batch, time, ...], alike and above 0; got {shapes}.")
    batch, steps = sizes
    if lengths is not None:
        lengths = checked_lengths(lengths, batch, steps, inputs[0].device)
        inputs = [repeat_last(part, lengths) for part in inputs]
    if reset is not None:
        reset = torch.as_tensor(reset, device=inputs[0].device).bool()
        if reset.shape != sizes:
            raise InputError(f"reset should be [{batch}, {steps}], got {list(reset.shape)}.")
    for part in () if context is None else trees.flatten(context)[0]:
        if part.shape[:1] != (batch,):
            raise InputError(f"context should have {batch} rows, got {list(part.shape)}.")
    given = () if context is None else (context,)
    return Loop(step, inputs, form, given, lengths, reset, batch, steps)


def output_and_state(result: Any) -> tuple[Any, Any]:
    if not isinstance(result, tuple | list) or len(result) != 2:
        raise InputError(f"step should return (output, state), got {type(result).__name__}.")
    return result[0], result[1]
