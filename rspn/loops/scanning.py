"""`rspn.scan`."""

import functools
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch

from rspn.engine.conditional import guard_opener
from rspn.engine.eager import choose
from rspn.engine.eager_draws import EagerDraws
from rspn.engine.job import Job, under_saving_hooks
from rspn.engine.runner import ENGINES, PATIENCE, TRAINING_STEPS
from rspn.engine.two_way import flipped
from rspn.errors import InputError, NotFusable
from rspn.loops import trees
from rspn.loops.loop import Loop, Request, checked_loop
from rspn.loops.plain import run_plain

if TYPE_CHECKING:
    from rspn.loops.planner import Planner

log = logging.getLogger("rspn")

NODES_IN_A_STEP = 4
"""A step counts as a graph of this many nodes towards the patience of `auto`."""


def scan(
    step: Callable[..., tuple[Any, Any]],
    x: Any,
    state: Any = None,
    *,
    engine: str = "auto",
    lengths: Any = None,
    reverse: bool = False,
    reset: Any = None,
    context: Any = None,
) -> tuple[Any, Any]:
    """Run `step` over time, in one kernel where it can. It returns `y, state`, as after

        for t in range(x.shape[1]):
            y[:, t], state = step(x[:, t], state)

    with the gradients for everything that `step` touches.

    Args:
        step: Any callable. It may use closures and globals, and keep tensors in attributes.
        x: [batch, time, ...]. It, the outputs and the state may be tuples, named tuples, lists,
            dicts or dataclasses of tensors.
        state: The state before the first step, with the batch first, or None.
        engine: `auto`, `fused` (raise NotFusable rather than run eagerly) or `eager`.
        lengths: [batch] real steps. Padding is never read, outputs past a sample's end are zero,
            and its state is the last real one.
        reverse: Run from each sample's last real step to its first. `y` stays in the order of `x`.
        reset: A [batch, time] mask. Where it holds, that step starts from the first state again.
        context: [batch, ...] tensors that do not change over time: a third argument for `step`.

    Returns:
        `y`, [batch, time, ...] in the form of the step's output, and the last state.
    """
    if torch.compiler.is_dynamo_compiling() and not torch.compiler.is_exporting():
        options = {"lengths": lengths, "reverse": reverse, "reset": reset, "context": context}
        return torch.compiler.disable(scan)(step, x, state, engine=engine, **options)
    if engine not in ENGINES:
        raise InputError(f"engine must be one of {', '.join(ENGINES)}, got {engine!r}.")
    loop = checked_loop(step, x, lengths, reset, context)
    y, state = _run(loop.reversed() if reverse else loop, state, engine)
    if reverse:
        y = trees.mapped(lambda part: flipped(part, loop.lengths), y)
    if loop.lengths is not None:
        real = torch.arange(loop.steps, device=loop.lengths.device) < loop.lengths[:, None]
        y = trees.mapped(lambda part: choose(real, part, part.new_zeros(())), y)
    return y, state


def _run(loop: Loop, state: Any, engine: str) -> tuple[Any, Any]:
    is_inner = guard_opener.get() is not None  # a loop in a step is traced as part of that step
    if engine == "eager" or is_inner:
        return run_plain(loop, state)
    history = _history_of(loop.code)
    if history.may_repeat(engine) and (results := history.planner.repeated(loop, state)):
        return results
    device = loop.inputs[0].device
    job = Job(loop.batch, loop.steps, torch.float32, device, None, loop.steps, {})
    if obstacle := job.transform() or ("" if device.type == "cpu" else f"on {device.type}"):
        if engine == "fused":
            raise NotFusable(f"The fused engine does not run {obstacle}. Use engine='auto'.")
        return run_plain(loop, state)
    waits = engine == "auto" and not history.repays_a_kernel(loop.steps)
    if waits or (engine == "auto" and history.draws.are_repeated()):
        with history.draws.noted():
            return run_plain(loop, state)
    report = _raise if engine == "fused" else history.report
    return history.planner.run(Request(loop, state, engine == "auto", report))


class _History:
    """What is known of the steps that share one piece of code, as fresh lambdas do."""

    def __init__(self, code: Any) -> None:
        self._name = getattr(code, "co_qualname", None) or code.__qualname__
        self._node_steps, self.draws = 0, EagerDraws()
        self._reported: set[str] = set()

    @functools.cached_property
    def planner(self) -> "Planner":
        from rspn.loops.planner import Planner  # eager loops need none of the tracer

        return Planner()

    def may_repeat(self, engine: str) -> bool:
        is_fusing = "planner" in vars(self) and not torch.compiler.is_compiling()
        return is_fusing and (engine == "fused" or not self.draws.are_repeated())

    def repays_a_kernel(self, steps: int) -> bool:
        """By the rule for graphs."""
        training = torch.is_grad_enabled()
        self._node_steps += NODES_IN_A_STEP * steps * (3 if training else 1)
        is_long = self._node_steps >= PATIENCE or (training and steps >= TRAINING_STEPS)
        return is_long or under_saving_hooks()  # there the choice may not hang on earlier calls

    def report(self, refusal: NotFusable) -> None:
        if (line := f"The loop over {self._name} runs eagerly. {refusal}") not in self._reported:
            self._reported.add(line)
            log.warning("%s", line)


_history_of = functools.lru_cache(maxsize=256)(_History)


def _raise(refusal: NotFusable) -> None:
    raise refusal
