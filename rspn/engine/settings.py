"""Keeping what was made from a circuit for as long as the values that it froze hold."""

from collections import deque
from typing import Any, NamedTuple

from rspn.engine.circuit import Circuit
from rspn.engine.watch import Watch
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
            raise NotFusable("A node's attributes changed between the call and its backward pass.")


class Settings:
    def __init__(self, circuit: Circuit, kept: int = SETTINGS_KEPT) -> None:
        self._circuit = circuit
        self._recent: deque[Setting] = deque(maxlen=kept)

    def current(self) -> Setting:
        for setting in tuple(self._recent):
            if not setting.watch.changed():
                return setting
        self._recent.appendleft(Setting(Watch(self._circuit), weight_slots(self._circuit), {}))
        return self._recent[0]
