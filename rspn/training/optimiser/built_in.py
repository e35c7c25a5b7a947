"""The built-in optimisers, which a kernel can run too."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from rspn.errors import NotFusable
from rspn.runs.snapshot import Tensors
from rspn.training.optimiser.base import BaseOptimiser, Closure, as_real
from rspn.training.optimiser.rules import RULES, State, axes_for, stepped, turned

if TYPE_CHECKING:
    from rspn.training.optimiser.compiled import LoneDescent

PATIENCE = 50
"""AdamW's steps before its rule is compiled, so that a short job does not wait for that."""


class Optimiser(BaseOptimiser):
    """Applies one of `RULES` to every weight that is not frozen.

    `state` holds each weight's part of it as `PART/NAME`. All zeros is the state at the start.
    """

    def __init__(
        self, net: torch.nn.Module, clip: float | None, weight_decay: float, rule: str = "adamw"
    ) -> None:
        super().__init__(clip)
        self.weight_decay, self.rule = weight_decay, rule
        self._may_compile = rule == "adamw" and getattr(net, "engine", None) != "eager"
        self._compiled: tuple[tuple[object, ...], LoneDescent | None] = (), None
        self.parts: dict[str, State] = {}
        self.state: Tensors = {}
        self.follow(net)

    def follow(self, net: torch.nn.Module) -> Tensors:
        new = super().follow(net)
        for name, weight in new.items():
            self.parts[name] = self._zeros(as_real(weight.detach()))
            self.state |= {f"{part}/{name}": value for part, value in self.parts[name].items()}
            self._compiled = (), None
        kinds = {(weight.dtype, weight.is_cpu) for weight in self.weights.values()}
        self._may_compile &= kinds in ({(torch.float32, True)}, {(torch.float64, True)})
        return new

    def update(self, rate: float, again: Closure | None = None) -> bool:
        gradients = self.gradients()
        compiled = self._compiled_for(gradients)
        if compiled and compiled.update(list(gradients.values()), rate):
            return True
        return super().update(rate, again)

    def _compiled_for(self, gradients: Tensors) -> "LoneDescent | None":
        """The choice rests on the state alone, so that a resumed run makes the same."""
        if not (self._may_compile and gradients) or any(g.is_sparse for g in gradients.values()):
            return None
        if self.parts[next(iter(gradients))]["count"].item() < PATIENCE:
            return None
        key = (self.clip, self.weight_decay, *gradients)
        if key != self._compiled[0]:
            from rspn.training.optimiser.compiled import LoneDescent

            try:
                self._compiled = key, LoneDescent(self, {n: self.weights[n] for n in gradients})
            except NotFusable:
                self._compiled = key, None
        return self._compiled[1]

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_compiled": ((), None)}

    def reset(self) -> None:
        for tensor in self.state.values():
            tensor.zero_()

    def saved(self) -> Tensors:
        return self.state

    def load(self, saved: Tensors) -> None:
        for name, tensor in self.state.items():
            tensor.copy_(saved[name])

    def _zeros(self, weight: Tensor) -> State:
        return {
            "mean": torch.zeros_like(weight),
            "square": torch.zeros_like(weight),
            "count": weight.new_zeros((), dtype=torch.float32),
        } | (axes_for(weight) if self.rule == "soap" else {})

    def _descend(self, gradients: Tensors, rate: float, again: Closure | None) -> None:
        for name, gradient in gradients.items():
            weight, state = as_real(self.weights[name]), self.parts[name]
            gradient = as_real(gradient.to_dense())
            new, changes = stepped(
                RULES[self.rule], weight, gradient, state, rate, self.weight_decay
            )
            weight.copy_(new)
            for part, value in (changes | turned(state | changes)).items():
                state[part].copy_(value)
