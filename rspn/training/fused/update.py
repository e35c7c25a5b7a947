"""The calls of one update, with room for batches up to one size."""

import math
from typing import TypeGuard

import numpy as np
import torch

from rspn.engine.circuit import Named
from rspn.engine.internals import copy_each
from rspn.engine.job import Job
from rspn.engine.noise import new_keys
from rspn.engine.updates.backprop import Backprop
from rspn.engine.updates.calls import BATCH, KEYS, STEPS, Calls, each
from rspn.engine.updates.cases import Cases, Gathered, Store
from rspn.errors import NotFusable
from rspn.network import Network
from rspn.training.fused.choice import whole_kernel
from rspn.training.fused.packing import RowLoss
from rspn.training.optimiser import Optimiser
from rspn.training.optimiser.base import BaseOptimiser
from rspn.training.optimiser.compiled import Descent
from rspn.training.optimiser.rules import ELEMENTWISE_RULES


class Update:
    """With an optimiser that no kernel can run, it ends at the gradient."""

    def __init__(
        self, net: Network, optimiser: BaseOptimiser, loss: RowLoss, like: Cases, job: Job
    ) -> None:
        fused = whole_kernel(net, job)
        self._loss, self._calls = loss, Calls(job.dtype)
        self._checked = math.inf, -math.inf
        """The fewest and the most rows on which the traced loss has met the real one."""
        self._optimiser = optimiser
        self._batch = Gathered(self._calls, like, job.batch, job.steps)
        self.backprop = Backprop(self._calls, fused, loss.passes, self._batch, job)
        self._calls.stop_unless_finite(self.backprop.loss)
        self._calls.routine("copy", "loss", self.backprop.loss, 1)
        weights, self._descent = self.backprop.weights, None
        self._trained = list(self.backprop.trained.values())
        if self.can_descend(optimiser):
            if any(optimiser.weights.get(n) is not w for n, w in self.backprop.trained.items()):
                raise NotFusable("The weights are no longer those that the optimiser was given.")
            self._descent = Descent(self._calls, optimiser, weights, self.backprop.gradients)
        self.most = self._calls.most

    @staticmethod
    def can_descend(optimiser: BaseOptimiser) -> TypeGuard[Optimiser]:
        return isinstance(optimiser, Optimiser) and optimiser.rule in ELEMENTWISE_RULES

    def play(
        self, store: Store, chosen: np.ndarray, sizes: np.ndarray, rates: list[float]
    ) -> list[float]:
        """An update for each rate, on the batches that `Store.batches` makes of these cases.

        Returns the loss of each, up to the first that must be made in Python: one that is not
        finite, or breaks a kernel's check. Each `.grad` is left as the last update found it.
        """
        ends = np.concatenate([[0], np.cumsum(sizes)])
        lengths = store.cases.lengths[chosen]
        rows = np.add.reduceat(lengths, ends[:-1]) if store.cases.per_step else sizes
        losses: list[float] = []
        while (start := len(losses)) < len(rates) and self._loss.is_current():
            fewest, most = self._checked
            is_new = (rows[start:] < fewest) | (rows[start:] > most)
            stop = start + (max(int(is_new.argmax()), 1) if is_new.any() else len(is_new))
            batches = store.batches(chosen[ends[start] : ends[stop]], sizes[start:stop])
            try:
                losses += self._play(batches, rates[start:stop], check=is_new[0])
            except NotFusable:
                if not losses:  # otherwise those must be counted first
                    raise
            if len(losses) < stop:
                break
            if is_new[0]:
                wider = min(fewest, rows[start]), max(most, rows[start])
                self._checked = wider if self._loss.is_own else (0, math.inf)
        return losses

    def _play(self, batches: Named, rates: list[float], check: bool) -> list[float]:
        calls, backprop, count = self._calls, self.backprop, len(rates)
        pace = self._descent.load(rates) if self._descent else {}
        if pace is None:
            return []
        backprop.load()
        self._optimiser.drop_gradients()
        losses = calls.buffer(count)
        keys = new_keys(count, calls.dtype) if calls.draws else losses
        done = calls.play(count, batches | pace | {"loss": each(losses), KEYS: each(keys)})
        if done and check:
            self._loss.check(backprop, self._batch, int(batches[BATCH][0] * batches[STEPS][0]))
        if done and self._descent:
            self._descent.store(done)
            with torch.no_grad():
                copy_each(self._trained, list(backprop.weights.parts.values()))
        for weight, gradient in zip(self._trained, backprop.gradients.parts.values(), strict=True):
            weight.grad = gradient
        return losses[:done].tolist()
