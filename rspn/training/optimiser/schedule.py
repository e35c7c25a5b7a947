"""The learning rate of each step."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.optim.lr_scheduler import ReduceLROnPlateau

from rspn.errors import InputError
from rspn.runs.snapshot import Tensors
from rspn.training.optimiser.packing import packed, unpacked
from rspn.training.settings import Settings


class Rate(torch.optim.Optimizer):
    """What a scheduler acts on in place of a built-in optimiser. It only holds the rate."""

    def __init__(self, rate: float) -> None:
        # Not the base's constructor, which imports PyTorch's compiler: over a second.
        self.defaults = {"lr": rate, "momentum": 0.0}
        self.param_groups = [dict(self.defaults)]

    def step(self, closure: Any = None) -> None: ...  # type: ignore[override]


class Schedule:
    """The rate of `holder`'s fastest group, times the warm-up and the fall to `final_rate`."""

    def __init__(self, settings: Settings, holder: torch.optim.Optimizer, scheduler: Any) -> None:
        self.settings, self.holder, self.scheduler = settings, holder, scheduler
        self._on_plateau = isinstance(scheduler, ReduceLROnPlateau)
        if self._on_plateau and scheduler.mode == "max" and settings.monitor == "loss":
            raise InputError("A scheduler with mode=max needs a score as trainer.monitor.")
        vars(holder)["_opt_called"] = True  # or a scheduler warns if the first step is skipped
        self._first = copy.deepcopy(self._state())

    def rates(self, first: int, count: int) -> Iterator[float]:
        """For the next `count` steps, from step `first` of an attempt. Take them all.

        They depend on nothing that happens before the next validation, so those of a built-in
        optimiser may be listed ahead. PyTorch's must step in between.
        """
        rate = self._fastest()
        for share in self._shares(np.arange(first, first + count)).tolist():
            yield rate * share
            first += 1
            if self.scheduler and not self._on_plateau:
                try:
                    self.scheduler.step()
                except ValueError as error:
                    raise InputError(f"The scheduler fails at step {first}: {error}") from error
                rate = self._fastest()

    def hear(self, scores: dict[str, float]) -> None:
        """Take note of a validation's scores."""
        if self._on_plateau:
            watched = "loss" if self.scheduler.mode == "min" else self.settings.monitor
            self.scheduler.step(scores[watched])

    def reset(self) -> None:
        self._put(copy.deepcopy(self._first))

    def saved(self) -> Tensors:
        return packed([self._first, self._state()]) if self.scheduler else {}

    def load(self, saved: Tensors) -> None:
        if saved:
            self._first, state = unpacked(saved, [self._first, self._state()])
            self._put(state)

    def _fastest(self) -> float:
        return float(max(group["lr"] for group in self.holder.param_groups))

    def _shares(self, steps: np.ndarray) -> np.ndarray:
        settings = self.settings
        fall = (1 - np.cos(np.pi * steps / settings.steps)) / 2
        warmth = np.minimum((steps + 1) / (settings.warmup or 1), 1)
        return (1 - (1 - settings.final_rate) * fall) * warmth

    def _state(self) -> list[Any]:
        groups = [{k: v for k, v in g.items() if k != "params"} for g in self.holder.param_groups]
        return [groups, self.scheduler and self.scheduler.state_dict()]

    def _put(self, state: list[Any]) -> None:
        for group, saved in zip(self.holder.param_groups, state[0], strict=True):
            group.update(saved)
        if self.scheduler:
            self.scheduler.load_state_dict(state[1])
