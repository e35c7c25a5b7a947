"""What every optimiser does before its own rule: check the gradient, and clip it."""

import abc
import math
from collections.abc import Callable

import torch
from torch import Tensor

from rspn.engine.internals import scale_each
from rspn.runs.snapshot import Tensors
from rspn.training.devices import where_float64

Closure = Callable[[], float]


class BaseOptimiser(abc.ABC):
    """Changes `weights`, which are some or all of those of the net that it follows, by name."""

    def __init__(self, clip: float | None) -> None:
        self.weights: Tensors = {}
        self._all: list[torch.nn.Parameter] = []
        self.clip, self._shrunk = clip, 1.0

    @abc.abstractmethod
    def reset(self) -> None:
        """Forget the steps so far."""

    @abc.abstractmethod
    def saved(self) -> Tensors:
        """All that the next step depends on, for a checkpoint."""

    @abc.abstractmethod
    def load(self, saved: Tensors) -> None: ...

    @abc.abstractmethod
    def _descend(self, gradients: Tensors, rate: float, again: Closure | None) -> None: ...

    def follow(self, net: torch.nn.Module) -> Tensors:
        """Take up the weights that have been unfrozen or put in since, and return them."""
        self._all, known = list(net.parameters()), set(self.weights.values())
        named = ((n, w) for n, w in net.named_parameters() if w.requires_grad and w not in known)
        new: Tensors = {name: weight for name, weight in named if self._can_change(weight)}
        self.weights |= new
        return new

    def _can_change(self, weight: Tensor) -> bool:
        return True

    def drop_gradients(self) -> None:
        self._shrunk = 1.0
        for weight in self._all:
            weight.grad = None

    def gradients(self) -> Tensors:
        return {name: w.grad for name, w in self.weights.items() if w.grad is not None}

    def node_norms(self) -> dict[str, float]:
        """The norm of each node's gradient, before any clipping."""
        norms: dict[str, float] = {}
        for name, gradient in self.gradients().items():
            node = name.partition(".")[0]
            norms[node] = math.hypot(norms.get(node, 0.0), float(_numbers(gradient).norm()))
        return {node: norm / self._shrunk for node, norm in norms.items()}

    @torch.no_grad()
    def update(self, rate: float, again: Closure | None = None) -> bool:
        """Take one step. If the gradient is not finite, change nothing and return False.

        `again` works out the same batch's gradient anew and returns its loss, for a line search.
        """
        gradients = self.gradients()
        if not gradients:
            return True
        whole = torch.cat([_numbers(gradient) for gradient in gradients.values()])
        norm = float(torch.linalg.vector_norm(where_float64(whole), dtype=torch.float64))
        if not math.isfinite(norm):
            return False
        if self.clip is not None and norm > self.clip:
            self._shrunk = self.clip / norm
            scale_each(list(gradients.values()), self._shrunk)
        self._descend(gradients, rate, again)
        return True


def as_real(values: Tensor) -> Tensor:
    """A complex number as two real ones, in the same memory."""
    return torch.view_as_real(values.resolve_conj()) if values.is_complex() else values


def _numbers(gradient: Tensor) -> Tensor:
    return as_real(gradient.coalesce().values() if gradient.is_sparse else gradient).reshape(-1)
