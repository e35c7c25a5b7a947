"""Keeping what was made from a circuit for as long as the values that it froze hold."""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from rspn.engine.circuit import Circuit
from rspn.engine.watch import Guard, Watch, guard
from rspn.engine.watch.paths import Link, module_path
from rspn.engine.weights import Slots, weight_slots
from rspn.errors import NotFusable

SETTINGS_KEPT = 32


class Setting(NamedTuple):
    """One setting of a circuit's attributes, and what has been made from it, by kind of call."""

    watch: Watch
    slots: Slots
    made: dict[Any, Any]

    def check_unchanged(self) -> None:
        """For a backward pass that runs the steps again."""
        if self.watch.changed():
            raise NotFusable(
                "A value that a step reads changed between the call and its backward pass."
            )


class Settings:
    def __init__(self, circuit: Circuit, kept: int = SETTINGS_KEPT) -> None:
        self._circuit = circuit
        self._recent: deque[Setting] = deque(maxlen=kept)

    def current(self) -> Setting:
        for setting in tuple(self._recent):
            if not setting.watch.changed():
                return setting
        watch = Watch(self._circuit.nodes, Guard(_same_modules(self._circuit)))
        if watch.changed():
            raise NotFusable(
                "A node holds a module that keeps its own weights, as TorchScript does."
            )
        self._recent.appendleft(setting := Setting(watch, weight_slots(self._circuit), {}))
        return setting


def _same_modules(circuit: Circuit) -> Iterator[guard.Test]:
    """What the slots rely on. Each trace adds what it read."""
    for name, module in circuit.named_modules():
        path = module_path(name)
        yield guard.Test(path, guard.IS, (module,))
        for table in ("_parameters", "_buffers", "_modules"):
            start, parts = (
                (*path, Link("attribute", "__dict__"), Link("item", table)),
                vars(module)[table],
            )
            yield guard.Test(start, guard.LENGTH, (len(parts),))
            for key, part in parts.items():
                place = (*start, Link("entry", key))
                if part is None or table == "_modules":
                    yield guard.Test(place, guard.IS, (part,))
                else:
                    yield guard.Test(place, guard.TENSOR)
