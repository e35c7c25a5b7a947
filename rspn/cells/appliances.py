"""Getting appliances through the trace, which knows only numbers.

Each becomes a product of [mark, *inputs] with zeros. `scalars` finds the mark, and puts the
appliance's own formula in the product's place. Text is traced as one number.
"""

import math
import re
from collections.abc import Callable
from typing import Any

import torch

from rspn.cells.expressions import Expr, apply
from rspn.cells.operations import Operation, each
from rspn.cells.scalars import Calls
from rspn.engine.circuit import Circuit, running_nodes
from rspn.errors import InputError
from rspn.graph import Integer, Signal, Text
from rspn.graph.node import copy_of
from rspn.graph.signals import Real
from rspn.network import Network
from rspn.nodes.appliance import Appliance

_MARK = 1.2345e200


class _StandIn(Appliance):
    mark: float

    def step(self, inputs: Any, state: None) -> tuple[Any, None]:
        ports = [port.reshape(len(port), -1) for port in _as_tuple(inputs)]
        if self.formula is None or max(self.output.size, *(port.shape[1] for port in ports)) > 1:
            raise InputError(
                f"The appliance {'.'.join(running_nodes.get())!r} cannot be exported: that takes "
                "a `formula`, and one number or text at each of its ports and its output."
            )
        mark = torch.full((len(ports[0]), 1), self.mark, dtype=torch.float64)
        marked = torch.cat([mark, *(port.double() for port in ports)], 1)
        result = (marked @ marked.new_zeros(marked.shape[1], 1)).reshape(-1, *self.output.shape)
        return result.long() if isinstance(self.output, Integer) else result, None


def with_stand_ins(net: Network) -> tuple[Circuit, Calls]:
    """A circuit that can be traced, and each appliance's own formula by its mark."""
    traced = copy_of(net, {id(weight): weight for weight in net.parameters()})
    calls: dict[float, Callable[..., Expr]] = {}
    for node, original in zip(traced.modules(), net.modules(), strict=True):
        if isinstance(original, Appliance):
            mark = vars(node)["mark"] = _MARK * (len(calls) + 1)
            # Without a formula, the node's own step comes first: it may be tensor code.
            bases = (_StandIn, type(node)) if original.formula else (type(node), _StandIn)
            node.__class__ = type(type(node).__name__, bases, {})
            calls[mark] = _call(original)
        if isinstance(getattr(node, "state", None), dict):
            _text_as_number(vars(node)["state"])
    _text_as_number(traced.wiring.signals)
    return traced.circuit, calls


def _text_as_number(signals: dict[str, Signal]) -> None:
    signals |= {name: Real() for name, signal in signals.items() if isinstance(signal, Text)}


def _as_tuple(inputs: Any) -> tuple[Any, ...]:
    return inputs if isinstance(inputs, tuple) else (inputs,)


def _call(node: Appliance) -> Callable[..., Expr]:
    ports = node.ports()
    if re.search(r"(?<![\w.])(LET|LAMBDA)\(", re.sub('"[^"]*"', "", node.formula or ""), re.I):
        raise InputError(
            f"The formula {node.formula} uses LET or LAMBDA, which many programs lack. "
            "Write it without names."
        )
    places = {f"{{{name}}}": f"{{{place}}}" for place, name in enumerate(ports)}
    # Braces that hold no port's name are the formula's own.
    template = re.sub(
        r"\{\w+\}|[{}]",
        lambda found: places.get(found[0]) or re.sub("([{}])", r"\1\1", found[0]),
        node.formula or "",
    )

    def result(*values: Any) -> Any:
        try:
            given = [
                _python(v, port.expects) for v, port in zip(values, ports.values(), strict=True)
            ]
            return node.as_batch([node.apply_to(*given)]).item()
        except (ArithmeticError, LookupError, ValueError):  # as on an empty row, which shows none
            return math.nan

    # A formula may give a number for text, text for a number, or a truth value for either.
    conversion, kind = (
        ("as_text", object) if isinstance(node.output, Text) else ("as_number", float)
    )
    operation = Operation(each(result, kind), f"({template})")
    return lambda *given: apply(conversion, Expr("call", given, operation, "an appliance's result"))


def _python(value: Any, expects: Any) -> Any:
    """A cell's value as `apply_to` takes it."""
    if isinstance(value, str):
        return value
    is_real = isinstance(expects, Real) or (isinstance(expects, type) and issubclass(expects, Real))
    return [value] if is_real else int(value)
