"""Python code as a node without gradients."""

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from rspn.engine.circuit import running_nodes
from rspn.errors import InputError, WiringError
from rspn.graph import Bits, Integer, Node, Signal, Symbol, Text, Vector, register, registry
from rspn.graph.node import Port
from rspn.graph.signals import signal_from_spec

_SIGNALS = {int: Integer(), str: Text(), float: Vector(1), bool: Bits(1)}


class Appliance(Node):
    """A node that calls `apply_to` on each sample's Python values. No gradient passes.

    Integers and symbols arrive as int, text as str, and vectors and grids as lists. A loop that
    holds an appliance runs eagerly.

    Args:
        output: The signal type of a result.
    """

    differentiable = False
    formula: str | None = None
    """The same work as a spreadsheet formula, without `=`, and with `{port}` for each input."""
    _anchor: torch.Tensor

    def __init__(self, output: Signal) -> None:
        super().__init__(output)
        self.register_buffer("_anchor", torch.empty(0), persistent=False)  # follows .to()

    def apply_to(self, *values: Any) -> Any:
        """Do the work for one sample at one step. Override this.

        Args:
            *values: The value at each port.

        Returns:
            A Python value that fits the output's type.
        """
        raise WiringError(f"{type(self).__name__} needs an apply_to method.")

    def step(self, inputs: Any, state: None) -> tuple[Any, None]:
        columns = inputs if isinstance(inputs, tuple) else (inputs,)
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return self.as_batch([self.apply_to(*row) for row in rows]), None

    def as_batch(self, results: list[Any]) -> Any:
        """Check that each result fits the output, and join them.

        Args:
            results: One for each sample.

        Returns:
            A [batch, ...] tensor, or an array of strings.
        """
        for result in results:
            if not _fits(result, self.output):
                raise self.failure(f"should give {self.output}, but gave {result!r}")
        if isinstance(self.output, Text):
            return np.array(results, dtype=object)
        dtype = torch.int64 if isinstance(self.output, Integer) else self._anchor.dtype
        batch = torch.tensor(np.array(results), dtype=dtype, device=self._anchor.device)
        return batch.reshape(-1, *self.output.shape)

    def failure(self, cause: str) -> InputError:
        """Word an error that names this node.

        Args:
            cause: What follows the name, as in "cannot divide by 0".

        Returns:
            The error, to raise.
        """
        return InputError(f"The node {'.'.join(running_nodes.get())} {cause}.")

    def undefined(self, otherwise: Any, cause: str) -> Any:
        """Deal with an input that has no answer.

        Args:
            otherwise: The value that the user chose for such cases. With None, this raises an
                error.
            cause: That error's wording, as for `failure`.

        Returns:
            `otherwise`.
        """
        if otherwise is None:
            raise self.failure(f"{cause}. To go on in such cases, give it a value for `otherwise`")
        return otherwise


@register("function")
class Function(Appliance):
    """y = function(*ports, **settings), a sample at a time.

    Each parameter without a default or a setting is a port. Annotations give the types: int, str,
    float, bool, or a signal type such as Symbol(5).

    Args:
        function: A function, or its registered name. To save the node, name it with
            `@rspn.register`.
        output: The signal type of the result, in place of its annotation.
        settings: Fixed values for some of its parameters.
        formula: The same work for a spreadsheet, without `=`, and with `{port}` for each input.
    """

    def __init__(
        self,
        function: Callable[..., Any] | str,
        output: Any = None,
        settings: dict[str, Any] | None = None,
        formula: str | None = None,
    ) -> None:
        found = registry.lookup("function", function) if isinstance(function, str) else function
        if not callable(found):
            raise WiringError(f"Expected a function or its registered name, got {function!r}.")
        signature = self.signature = inspect.signature(found, eval_str=True)
        output = signal_from_spec(output) if output else _annotated(signature.return_annotation)
        if output is None:
            raise WiringError(f"Annotate what {found} returns, or give its signal type as output.")
        super().__init__(output)
        self.function, self.settings, self.formula = found, dict(settings or {}), formula
        self.annotations = {
            name: parameter.annotation
            for name, parameter in signature.parameters.items()
            if parameter.default is parameter.empty
            and name not in self.settings
            and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        }
        if unknown := self.settings.keys() - signature.parameters.keys():
            raise WiringError(f"{found} has no parameter {min(unknown)!r}.")
        if not self.annotations:
            raise WiringError(f"{found} needs a parameter without a default, to be its port.")

    def ports(self) -> dict[str, Port]:
        return {name: Port(_annotated(kind) or Signal) for name, kind in self.annotations.items()}

    def apply_to(self, *values: Any) -> Any:
        given = {
            name: kind(value[0]) if kind in (float, bool) else value
            for (name, kind), value in zip(self.annotations.items(), values, strict=True)
        }
        call = inspect.BoundArguments(self.signature, given | self.settings)
        return self.function(*call.args, **call.kwargs)

    def arguments(self) -> dict[str, Any]:
        name = getattr(self.function, "registered_name", None)
        if name is None:
            raise InputError(
                f"{self.function} has no registered name, so it cannot be saved. "
                'Put @rspn.register("name") above it.'
            )
        return super().arguments() | {"function": name}


def _annotated(annotation: Any) -> Signal | None:
    return annotation if isinstance(annotation, Signal) else _SIGNALS.get(annotation)


def _fits(result: Any, signal: Signal) -> bool:
    if isinstance(signal, Text):
        return isinstance(result, str)
    if isinstance(signal, Integer):
        low, high = (0, signal.count) if isinstance(signal, Symbol) else (-(2**63), 2**63)
        return isinstance(result, int | np.integer) and low <= int(result) < high
    array = np.asarray(result)
    return array.dtype.kind in "biuf" and (array.shape or (1,)) == signal.shape
