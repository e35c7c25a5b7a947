"""Tracing a plain function of tensors, such as a loss or an optimiser's rule, into a Program."""

from collections.abc import Callable

import torch

from rspn.engine.circuit import Named
from rspn.engine.internals import obstacle
from rspn.engine.program import Program
from rspn.engine.recorder import EscapeWatch, Recorder
from rspn.errors import NotFusable


def drop_unread(program: Program) -> None:
    """Forget the inputs and weights on which no result depends."""
    results = [*program.outputs.values(), *program.next_state.values(), *program.checks.values()]
    read = program.needed_by(results)
    for sources in (program.inputs, program.weights):
        for name in [name for name, value in sources.items() if not read[value.span].any()]:
            del sources[name]


def trace_function(
    function: Callable[[Named], Named],
    inputs: Named,
    weights: Named,
    dtype: torch.dtype,
    in_place: bool = False,
) -> Program:
    """`function` gets these example tensors in one dict, and returns the outputs.

    In a kernel, each sample has its own `inputs`, and all share the `weights`. The examples are
    copied, except that with `in_place` the function may reach the weights by ways of its own.
    """
    if where := obstacle():
        raise NotFusable(f"No kernel runs {where}.")
    program = Program()
    recorder = Recorder(program, dtype)
    recorder.writer.treats_rows_alike = True
    given = {}
    for op, sources, examples in (
        ("input", program.inputs, inputs),
        ("weight", program.weights, weights),
    ):
        for name, example in examples.items():
            given[name] = example
            if op == "input" or not in_place:
                given[name] = example.detach().clone().requires_grad_(example.requires_grad)
            sources[name] = program.add(op, tuple(example.shape), label=name)
            recorder.bind(given[name], sources[name].view)
    try:
        with torch.device("cpu"), torch.enable_grad(), EscapeWatch(recorder), recorder:
            results = function(given)
        program.outputs = {name: recorder.term(result).ids for name, result in results.items()}
    except NotFusable:
        raise
    except Exception as error:  # if the fault is the function's own, running it will show that
        raise NotFusable(f"It fails on a probe: {error!r}.") from error
    if any(
        (recorder.term(given[n]).ids != value.view).any() for n, value in program.weights.items()
    ):
        raise NotFusable("It writes to a weight.")
    if program.noise:
        raise NotFusable("It draws random numbers.")
    return program
