"""Any `torch.optim` optimiser, behind the trainer's own interface."""

import copy
import inspect
import warnings
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from rspn.errors import InputError
from rspn.runs.snapshot import Tensors
from rspn.training.optimiser.base import BaseOptimiser, Closure
from rspn.training.optimiser.built_in import Optimiser
from rspn.training.optimiser.packing import packed, unpacked


class TorchOptimiser(BaseOptimiser):
    """Changes the weights that `inner` holds by its rule, and `others` by AdamW.

    `update(rate)` gives the rate to the fastest group, and the rest keep their proportion to it.
    """

    def __init__(
        self,
        net: torch.nn.Module,
        inner: torch.optim.Optimizer,
        clip: float | None,
        others: Sequence[Tensor] = (),
    ) -> None:
        self.inner = inner
        if not set(self._held) <= set(net.parameters()):
            raise InputError(
                "The optimiser holds a weight that is not in the network. "
                "Make it from net.parameters(), after the network is built."
            )
        closure = inspect.signature(type(inner).step).parameters.get("closure")
        self._searches = closure is not None and closure.default is closure.empty
        """As L-BFGS does. A clipped gradient would mislead its search."""
        super().__init__(None if self._searches else clip)
        self._other_weights = torch.nn.ParameterList(others)
        self._others = Optimiser(self._other_weights, None, 0.0)
        self._first = copy.deepcopy(inner.state_dict()["state"])
        self.follow(net)

    @property
    def _held(self) -> list[Tensor]:
        return [weight for group in self.inner.param_groups for weight in group["params"]]

    def follow(self, net: torch.nn.Module) -> Tensors:
        self._others.follow(self._other_weights)
        self._changed = {*self._held, *self._other_weights}
        return super().follow(net)

    def _can_change(self, weight: Tensor) -> bool:
        return weight in self._changed

    def reset(self) -> None:
        self._put(copy.deepcopy(self._first))
        self._others.reset()

    def saved(self) -> Tensors:
        return packed([self._first, self.inner.state_dict()["state"], self._others.saved()])

    def load(self, saved: Tensors) -> None:
        self._first, state, others = unpacked(saved)
        self._put(state)
        self._others.load(others)

    def _put(self, state: dict[int, Any]) -> None:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):  # of the cast
            self.inner.load_state_dict(self.inner.state_dict() | {"state": state})
        # That cast each tensor to its weight's type, and NAdam and ASGD keep scalars in another.
        held = self._held
        for index, parts in state.items():
            loaded = self.inner.state[held[index]]
            for name, part in parts.items():
                if isinstance(part, Tensor):
                    loaded[name] = part.to(loaded[name].device)

    def _descend(self, gradients: Tensors, rate: float, again: Closure | None) -> None:
        groups = self.inner.param_groups
        rates = [group["lr"] for group in groups]
        share = rate and rate / float(max(rates))
        try:
            for group in groups:
                group["lr"] = group["lr"] * share
            self.inner.step(again) if self._searches else self.inner.step()
        finally:  # a scheduler works each rate out from the last
            for group, own in zip(groups, rates, strict=True):
                group["lr"] = own
        self._others.update(rate)
