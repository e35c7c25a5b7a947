"""The columns of a network with no table behind it: one for each number of each signal."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rspn.cells.expressions import Expr, apply, first_of, greatest, keep, total, where
from rspn.cells.fields import Answer, Fields, Goal, Typed, named
from rspn.cells.model import Signals, kept
from rspn.cells.scalars import numbered
from rspn.errors import InputError
from rspn.graph import Integer, Probabilities, Signal, Symbol, Text
from rspn.graph.signals import Real
from rspn.network import Network
from rspn.tables.columns.table import Table

Labels = Mapping[str, Sequence[str]]
"""A name for each number of some signals."""


class SignalColumns:
    usage: Sequence[str] = ()

    def __init__(self, net: Network, labels: Labels | None = None) -> None:
        self.wiring, self.labels = net.wiring, labels or {}
        self.recurrent = bool(net.circuit.state_names)
        if not isinstance(self.labels, Mapping):
            raise InputError(f"labels should map each signal to a list of names, got {labels!r}.")
        for name, given in self.labels.items():
            signal = self.wiring.signals.get(name)
            texts = isinstance(given, list | tuple) and all(isinstance(x, str) for x in given)
            if signal is None or not texts or len(given) != signal.size:
                raise InputError(
                    f"labels needs a signal and one text for each of its numbers: {name}: {given}."
                )
        self.headings = [label for name in self.wiring.inputs for label in self.names(name)]
        if len(set(self.headings)) < len(self.headings):
            raise InputError(f"Two input columns would share a name, among {self.headings}.")

    def names(self, signal: str) -> list[str]:
        return list(self.labels.get(signal) or numbered(signal, self.wiring.signals[signal].shape))

    def read(self, fields: Fields) -> Signals:
        """The network's inputs."""
        inputs = {}
        for name, signal in self.wiring.inputs.items():
            names = self.names(name)
            cells = [checked(fields, label, signal) for label in names]
            inputs[name] = kept(cells, [f"{label} in" for label in names], signal.shape)
        return inputs

    def answers(self, outputs: Signals, fields: Fields) -> list[Answer]:
        answers = []
        for name, exprs in outputs.items():
            whole = isinstance(self.wiring.signals[name], Integer | Text)
            if name in self.labels and exprs.size > 1:
                answers.append(self._winner(name, list(exprs.flat)))
            answers += [
                Answer(f"predicted_{label}", expr, "answer" if whole else "answer:0.0000")
                for label, expr in zip(self.names(name), exprs.flat, strict=True)
            ]
        return answers

    def targets(self, fields: Fields) -> list[Goal]:
        goals = []
        for name, signal in self._aimed().items():
            chances = isinstance(signal, Probabilities)
            for place, label in enumerate(self.names(name)):
                wanted = keep(checked(fields, f"target_{label}", signal), f"{label} wanted")
                goals.append(Goal(name, place, wanted, chances, 1 / signal.size))
        if not goals:
            raise InputError("Training needs an output of real numbers.")
        return goals

    def _aimed(self) -> dict[str, Signal]:
        signals = {name: self.wiring.signals[name] for name in self.wiring.outputs}
        return {name: signal for name, signal in signals.items() if isinstance(signal, Real)}

    def _typed_signals(self, with_targets: bool) -> dict[str, tuple[Signal, list[str]]]:
        """Each signal that a user types, with its headings."""
        typed = {name: (signal, self.names(name)) for name, signal in self.wiring.inputs.items()}
        for name, signal in self._aimed().items() if with_targets else ():
            typed[name] = signal, [f"target_{label}" for label in self.names(name)]
        return typed

    def _winner(self, name: str, scores: list[Expr]) -> Answer:
        best = named(greatest(scores), f"highest output of {name}")
        # Each comparison is made twice, so that none is shared and needs a cell.
        cases = zip(scores, self.names(name), strict=True)
        winner = first_of([(score.equals(best), label) for score, label in cases], "")
        shown = where(total(score.equals(best) for score in scores) > 1, "tie", winner)
        return Answer(f"predicted_{name}", shown, "answer", self.names(name))

    def from_table(self, table: Table, with_targets: bool) -> Typed:
        typed: dict[str, Any] = {}
        for signal, labels in self._typed_signals(with_targets).values():
            for label in labels:
                is_text = isinstance(signal, Text)
                typed[label] = (
                    table.written()[table[label].name] if is_text else table.numbers(label)
                )
        return {label: contents(values) for label, values in typed.items()}

    def from_arrays(self, arrays: Mapping[str, Any], with_targets: bool) -> Typed:
        """[rows, ...] or [batch, time, ...] by signal. An empty row parts two sequences."""
        signals = self._typed_signals(with_targets)
        if arrays.keys() != signals.keys():
            raise InputError(f"data needs the signals {list(signals)}, got {list(arrays)}.")
        typed: dict[str, Any] = {}
        for name, (signal, labels) in signals.items():
            array = arrays[name].detach().cpu() if hasattr(arrays[name], "detach") else arrays[name]
            array = np.asarray(array, object if isinstance(signal, Text) else float)
            leading = array.ndim - len(signal.shape)
            if leading not in (1, 2) or array.shape[leading:] != signal.shape or not array.size:
                expected = ", ".join(map(str, ["rows", *signal.shape]))
                raise InputError(f"The data {name!r} should be [{expected}], got {array.shape}.")
            rows, steps = array.reshape(-1, signal.size).astype(object), array.shape[leading - 1]
            if self.recurrent:
                rows = np.insert(rows, range(steps, len(rows), steps), np.nan, 0)
            typed |= dict(zip(labels, map(contents, rows.T), strict=True))
        return typed


def checked(fields: Fields, name: str, signal: Signal) -> Expr:
    """What is typed under `name`, or 0 and a problem if that does not fit the signal."""
    if isinstance(signal, Text):
        return apply("as_text", fields.add(name, "text").cell)
    column = fields.add(name, "number")
    fields.problems.append((column.blank, f"{name}: blank"))
    number = named(where(column.given, column.number, 0), f"{name} or 0")
    if not isinstance(signal, Integer):
        return number
    whole, wanted = apply("floor", number), "a whole number"
    if isinstance(signal, Symbol):
        whole = apply("max", 0, apply("min", whole, signal.count - 1))
        wanted = f"0 to {signal.count - 1}"
    fields.problems.append(
        (1 - named(whole, f"{name} whole").equals(number), f"{name}: not {wanted}")
    )
    return whole


def contents(values: Any) -> list[Any]:
    """Values as cell contents, with None for NaN."""
    listed = [None if value != value else value for value in np.asarray(values).tolist()]
    if any(value in (np.inf, -np.inf) for value in listed):
        raise InputError("The data holds an infinite number, which no cell can hold.")
    return listed
