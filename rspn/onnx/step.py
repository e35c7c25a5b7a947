"""The model's inputs, outputs and metadata, around one traced step."""

import json
import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from onnx import helper

from rspn.engine.exportable import check_exportable, memory_grows
from rspn.engine.lowering.ordering import TIED
from rspn.engine.program import Check, Program, View
from rspn.engine.trace import trace
from rspn.engine.weights import as_real, read, weight_slots
from rspn.errors import InputError, NotFusable
from rspn.graph.node import copy_of
from rspn.network import Network
from rspn.onnx.primitives import IR_VERSION, OPSET, Nodes, type_code
from rspn.onnx.printer import Printer

STATE, NEXT = "state:", "next:"
"""Before a state's name, as an input and as an output. No signal's name has a colon."""
STEPS_TAKEN = "[steps]"
"""A further state, by which a memory that grows knows when it is full."""
MAX_WEIGHTS = 20_000_000
"""Tracing takes about 130 bytes of memory for each."""

Examples = Mapping[str, Any]
"""By name, one sample as an array, which gives a shape and a type."""


def step_model(net: Network, steps: int, encodings: dict[str, Any] | None = None) -> Any:
    """One step of `net` in eval mode, for any batch size.

    Args:
        net: The network. The model computes in its type, float32 or float64.
        steps: The longest sequence, if a memory grows.
        encodings: A run's, to go in the metadata.

    Returns:
        An `onnx.ModelProto`.
    """
    _check(net)
    net = copy_of(net).cpu().eval()
    circuit, signals = net.circuit, net.wiring.signals
    start = circuit.make_room(net.initial_state(1), steps)
    try:
        program = trace(circuit, {name: part.shape[1:] for name, part in start.items()}, net.dtype)
    except NotFusable as refusal:
        raise NotFusable(f"This cannot be written as ONNX. {refusal}") from None
    check_exportable(program)

    def examples(names: list[str]) -> Examples:
        return {n: _array(signals[n].zeros(1, net.dtype, torch.device("cpu"))[0]) for n in names}

    first = {name: _array(part[0]) for name, part in start.items()}
    if memory_grows(circuit, start, steps):
        _count_steps(program, steps)
        first[STEPS_TAKEN] = np.zeros((), np.int64)
    inputs = {**examples(circuit.inputs), **_named(STATE, first)}
    outputs = {**examples(circuit.outputs), **_named(NEXT, first)}
    model = helper.make_model(
        _graph(net, program, inputs, outputs),
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
        producer_name="rspn",
    )
    metadata = {"first_state": _first_state_json(_named(STATE, first))}
    helper.set_model_props(
        model, metadata | ({"encodings": json.dumps(encodings)} if encodings else {})
    )
    return model


def _check(net: Network) -> None:
    if net.dtype not in (torch.float32, torch.float64):
        raise InputError(f"ONNX is written from float32 or float64, and this is {net.dtype}.")
    if (count := sum(weight.numel() for weight in net.parameters())) > MAX_WEIGHTS:
        raise InputError(f"The network has {count:,} weights, and {MAX_WEIGHTS:,} can be exported.")


def _graph(net: Network, program: Program, inputs: Examples, outputs: Examples) -> Any:
    node = Nodes(_array(torch.zeros((), dtype=net.dtype)).dtype)
    weights = read(weight_slots(net.circuit))
    sources = program.inputs | _named(STATE, program.state)
    printer = Printer(
        node,
        program,
        {value: _array(weights[name]) for name, value in program.weights.items()},
        {
            v: n if inputs[n].dtype == node.dtype else node.cast(n)
            for n, v in sources.items()
            if v.size
        },
        node("Shape", next(iter(inputs)), end=1),
    )
    results = program.outputs | _named(NEXT, program.next_state)
    # Any way of choosing among equal numbers is right.
    checks = {check: view for check, view in program.checks.items() if check != TIED}
    printer.compute([*results.values(), *checks.values()])
    zeros = [_zero_or_error(printer, check, view) for check, view in checks.items()]
    for name, view in results.items():
        if name not in inputs:  # an input that is also an output is already there
            result = printer.batched(view)
            result = node("Sum", result, *zeros) if zeros else result
            dtype = outputs[name].dtype
            node.rename(result if dtype == node.dtype else node.cast(result, dtype), name)
    return helper.make_graph(
        node.nodes, "one step", _declared(inputs), _declared(outputs), node.constants
    )


def _zero_or_error(printer: Printer, check: Check, broken: View) -> str:
    """ONNX cannot raise. So a broken check is an index out of range, in a node named after it."""
    node = printer.node
    count = node("ReduceSum", printer.batched(broken), keepdims=0)
    index = node.cast(node("Greater", count, 0), np.int64)
    return node("Gather", np.zeros(1), index, name=check.message)


def _count_steps(program: Program, steps: int) -> None:
    taken = program.state[STEPS_TAKEN] = program.add("state", ())
    program.next_state[STEPS_TAKEN] = program.add("add", (), (taken.view, program.constant(1))).view
    full = Check(f"The memory holds {steps} steps. Export it again with more rows.", "error")
    program.checks[full] = program.add("le", (), (program.constant(steps), taken.view)).view


def _first_state_json(first: Examples) -> str:
    """One number stands for a state that is the same throughout."""
    plain = {
        name: part.flat[0].item() if len(np.unique(part)) == 1 else part.tolist()
        for name, part in first.items()
    }
    # JSON has no infinity, but Python and JavaScript read this number as one.
    return re.sub(r"Infinity(?=[],}])", "1e999", json.dumps(plain))


def _declared(examples: Examples) -> list[Any]:
    return [
        helper.make_tensor_value_info(name, type_code(sample.dtype), ["batch", *sample.shape])
        for name, sample in examples.items()
    ]


def _named(prefix: str, parts: Mapping[str, Any]) -> dict[str, Any]:
    return {prefix + name: part for name, part in parts.items()}


def _array(tensor: torch.Tensor) -> Any:
    return as_real(tensor.detach()).numpy()
