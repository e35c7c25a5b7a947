"""Getting appliances through the trace, which knows only numbers.

Each becomes a product of its inputs with zeros, under a label of its own. `scalars` puts the
appliance's formula in that product's place. Text is traced as one number.
"""

import math
from collections.abc import Callable
from types import MethodType
from typing import Any

import torch

from rspn.cells.expressions import Expr, apply
from rspn.cells.operations import Operation, each
from rspn.cells.scalars import Calls
from rspn.cells.templates import template_of
from rspn.engine.circuit import Circuit, running_nodes
from rspn.errors import InputError, NotFusable
from rspn.graph import Integer, Signal, Text
from rspn.graph.node import copy_of
from rspn.graph.signals import Real
from rspn.network import Network
from rspn.nodes.appliance import Appliance


def with_stand_ins(net: Network) -> tuple[Circuit, Calls]:
    """A circuit that can be traced, and each appliance's own formula by its label."""
    traced = copy_of(net, {id(weight): weight for weight in net.parameters()})
    calls: dict[str, Callable[..., Expr]] = {}
    for node, original in zip(traced.modules(), net.modules(), strict=True):
        if isinstance(original, Appliance):
            label = f"appliance {len(calls)}"
            calls[label] = _call(original)
            vars(node)["step"] = MethodType(_stand_in(label) if node.formula else _own_step, node)
        if isinstance(getattr(node, "state", None), dict):
            _text_as_number(vars(node)["state"])
    _text_as_number(traced.wiring.signals)
    return traced.circuit, calls


def _stand_in(label: str) -> Callable[..., Any]:
    def step(node: Appliance, inputs: Any, state: None) -> tuple[Any, None]:
        given = inputs if isinstance(inputs, tuple) else (inputs,)
        ports = torch.cat([port.reshape(len(port), -1).double() for port in given], 1)
        if node.output.size > 1 or ports.shape[1] > len(given):
            raise _refusal()
        running_nodes.set((label,))  # until the circuit goes on to its next node
        result = (ports @ ports.new_zeros(len(given), 1)).reshape(-1, *node.output.shape)
        return result.long() if isinstance(node.output, Integer) else result, None

    return step


def _own_step(node: Appliance, inputs: Any, state: None) -> tuple[Any, None]:
    """Without a formula, only tensor code will do."""
    try:
        return type(node).step(node, inputs, state)
    except NotFusable:
        raise _refusal() from None


def _refusal() -> InputError:
    return InputError(
        f"The appliance {'.'.join(running_nodes.get())!r} cannot be exported: that takes "
        "a `formula`, and one number or text at each of its ports and its output."
    )


def _text_as_number(signals: dict[str, Signal]) -> None:
    signals |= {name: Real() for name, signal in signals.items() if isinstance(signal, Text)}


def _call(node: Appliance) -> Callable[..., Expr]:
    ports = node.ports()
    real = [name for name, port in ports.items() if _is_real(port.expects)]
    template = template_of(node.formula or "", list(ports), real)

    def result(*values: Any) -> Any:
        try:
            given = [_python(v, name in real) for v, name in zip(values, ports, strict=True)]
            return node.as_batch([node.apply_to(*given)]).item()
        except (ArithmeticError, LookupError, ValueError):  # as on an empty row, which shows none
            return math.nan

    # A formula may give a number for text, text for a number, or a truth value for either.
    conversion, kind = (
        ("as_text", object) if isinstance(node.output, Text) else ("as_number", float)
    )
    operation = Operation(each(result, kind), f"({template})")
    return lambda *given: apply(conversion, Expr("call", given, operation, "an appliance's result"))


def _is_real(expects: Any) -> bool:
    return isinstance(expects, Real) or (isinstance(expects, type) and issubclass(expects, Real))


def _python(value: Any, is_real: bool) -> Any:
    """A cell's value as `apply_to` takes it."""
    if isinstance(value, str):
        return value
    return [value] if is_real else int(value)
