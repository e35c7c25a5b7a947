"""A DataTask's batches and loss, in the form that the driver takes."""

import math
from contextlib import nullcontext

import numpy as np
import torch

from rspn.engine.circuit import Named
from rspn.engine.sweep import exactly
from rspn.engine.updates.backprop import Backprop
from rspn.engine.updates.cases import Cases, Gathered
from rspn.engine.updates.loss import trace_loss
from rspn.engine.watch import Watch, observed
from rspn.errors import NotFusable
from rspn.graph import Integer, Text
from rspn.network import Network
from rspn.network.arguments import check_symbols
from rspn.runs.seeding import RandomState
from rspn.training.data import DataTask
from rspn.training.data.cases import real_steps
from rspn.training.task import IGNORED_LABEL, Batch

EXAMPLES = 8
"""Rows of targets that a loss is traced on."""


def packed(batch: Batch, net: Network) -> Cases:
    (per_step, *others) = {target.per_step for target in batch.target.values()}
    if others:
        raise NotFusable("Some targets are for each step, and some for each sequence.")
    ends = [net.wiring.signals[name] for name in (*net.wiring.inputs, *net.wiring.outputs)]
    if any(isinstance(signal, Text) for signal in ends):
        raise NotFusable("The network reads or gives text.")
    inputs = {name: real_steps(values, batch.lengths) for name, values in batch.inputs.items()}
    check_symbols(net.wiring, inputs)
    lengths = np.full(batch.cases, batch.steps) if batch.lengths is None else batch.lengths.numpy()
    return Cases(
        {name: exactly(values, net.dtype).contiguous() for name, values in inputs.items()},
        {name: exactly(t.values, net.dtype).contiguous() for name, t in batch.target.items()},
        lengths,
        per_step,
    )


class RowLoss:
    """A task's loss, which may read `weights`, as `passes` over a batch like `example`.

    With `needs_labels` it is NaN for a batch whose labels are all ignored, which leaves that batch
    to Python.
    """

    def __init__(
        self,
        task: DataTask,
        net: Network,
        example: Batch,
        weights: Named,
        needs_labels: bool = False,
    ) -> None:
        self._task, self.form = task, form_of(example)
        self.is_own = task.own_loss is not None
        generator, predictions = torch.Generator().manual_seed(0), {}
        for name in net.wiring.outputs:
            signal = net.wiring.signals[name]
            rows = torch.rand(EXAMPLES, *signal.shape, generator=generator, dtype=net.dtype)
            predictions[name] = rows.long() if isinstance(signal, Integer) else rows
        targets = {name: target.values[:EXAMPLES] for name, target in example.target.items()}
        self._examples = predictions, targets
        self._watch, survey = Watch(net.circuit.nodes), net.circuit.survey(strict=True)
        weights = weights if task.own_loss else {}
        are_labels = not any(target.is_floating_point() for target in targets.values())
        loss = self._if_labelled if needs_labels and are_labels and task.own_loss else task.row_loss
        generators = RandomState()
        try:
            survey.learn_global({"loss": task.own_loss}, "loss")
            with observed(survey, self._watch) if task.own_loss else nullcontext():
                self.passes = trace_loss(loss, *self._examples, weights, net.dtype)
            if not generators.is_current():
                raise NotFusable("It draws random numbers.")
        except NotFusable as refusal:
            raise NotFusable(f"The loss does not fuse. {refusal}") from None
        finally:
            generators.restore()

    def _if_labelled(self, predictions: Named, targets: Named) -> torch.Tensor:
        loss = self._task.row_loss(predictions, targets)
        counts = [(labels != IGNORED_LABEL).to(loss.dtype).sum() for labels in targets.values()]
        return loss + torch.where(sum(counts[1:], counts[0]) > 0, 0.0, torch.nan)

    def is_current(self) -> bool:
        return not self._watch.changed()

    @torch.no_grad()
    def check(self, backprop: Backprop, batch: Gathered, rows: int) -> None:
        """Compare with the loss itself, on the first `rows` of a batch that a kernel has scored.

        A trace of a few rows cannot see what a loss does only with many.
        """
        scored = batch.scored.view(-1)[:rows].nonzero()[:, 0]
        given = (
            {name: named[name].flatten(0, 1)[scored].to(each.dtype) for name, each in like.items()}
            for named, like in zip((backprop.outputs, batch.targets), self._examples, strict=True)
        )
        expected, found = self._task.row_loss(*given).item(), backprop.loss[0].item()
        tolerance = math.sqrt(torch.finfo(backprop.loss.dtype).eps)
        agree = math.isclose(found, expected, rel_tol=tolerance, abs_tol=tolerance**1.5)
        if math.isfinite(found) and not agree:
            raise NotFusable("The loss does something else with many rows than with a few.")


def form_of(batch: Batch) -> list[object]:
    """What the batches must share that one trace of a loss serves."""
    return [(n, t.per_step, t.values.shape[1:], t.values.dtype) for n, t in batch.target.items()]
