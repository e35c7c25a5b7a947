"""Encoded cases as a Task. Each member of the ensemble is validated on a fold of its own."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from rspn.graph import register
from rspn.network import Network
from rspn.nodes.tabular import spread_of
from rspn.tables.answers import predict_frame
from rspn.tables.columns.cells import Array
from rspn.tabular.explanations import explain_source
from rspn.tabular.linear import RidgeFits
from rspn.training import Batch, Outputs, Task
from rspn.training.data.cases import last_steps
from rspn.training.data.sources import shuffled_rows

KEEP = "keep"
"""The input of a network in training that carries its dropout mask."""
_MOST_VALIDATED = 16_384
_BATCH_STEPS = 4096


@dataclass
class Cases:
    """What one model learns from. A case is a row of x, or a stretch of rows."""

    x: NDArray[np.float32]
    amounts: Array
    """[cases, numeric targets], with NaN for a blank."""
    classes: NDArray[np.intp]
    """[cases, class targets], with -1 for a blank."""
    counts: list[int]
    """Each target's count of classes, or 0 for an amount."""
    folds: NDArray[np.intp]
    """Member k never learns from fold k. Every member learns from fold -1."""
    weights: Array
    starts: NDArray[np.intp] | None = None
    lengths: NDArray[np.intp] | None = None

    def __len__(self) -> int:
        return len(self.folds)

    @property
    def outputs(self) -> int:
        return self.amounts.shape[1] + sum(self.counts)

    def checksum(self) -> str:
        digest = hashlib.sha256()
        for part in (self.x, self.amounts, self.classes, self.folds):
            digest.update(np.ascontiguousarray(part, np.float32).ravel().data)
        return digest.hexdigest()[:12]


class Regularisation(NamedTuple):
    """How hard a network is kept from learning noise."""

    name: str
    sparsity: float = 0.0
    """The pull of first-layer weights towards 0, in proportion to the loss."""
    dropout: float = 0.0
    noise: float = 0.0
    """The deviation of noise added to the inputs."""


@register("table")
class TableTask(Task):
    """Members learn the classes, and what their own line leaves of each amount, in `units`."""

    def __init__(
        self, cases: Cases, net: Network, lines: RidgeFits | None, regularisation: Regularisation
    ) -> None:
        self.cases, self.net, self.regularisation = cases, net, regularisation
        self.ensemble = net["members"]
        self.members = torch.arange(self.ensemble.members)
        self.lines = lines and [
            torch.tensor(part[: len(self.members)]).float() for part in lines[:2]
        ]
        width = cases.amounts.shape[1]
        self.units = torch.tensor(lines.errors.clip(1e-4) if lines else np.ones(width)).float()
        unseen = np.flatnonzero((cases.folds >= 0) & (cases.folds < len(self.members)))
        self.holds_out = bool(len(unseen))
        validated = unseen if self.holds_out else np.arange(len(cases))
        self.validated = validated[:: 1 + len(validated) // _MOST_VALIDATED]

    predict = staticmethod(predict_frame)
    explain = staticmethod(explain_source)

    def batches(self, size: int, seed: int, start: int) -> Iterator[Batch]:
        for rows in shuffled_rows(len(self.cases), size, seed, start):
            yield self._batch(rows, training=True)

    def validation(self) -> Iterable[Batch]:
        steps = 1 if self.cases.lengths is None else int(self.cases.lengths.max())
        parts = -(-len(self.validated) // max(16, _BATCH_STEPS // steps))
        return (self._batch(rows, False) for rows in np.array_split(self.validated, parts))

    def loss(self, outputs: Outputs, batch: Batch) -> Tensor:
        rows, training = batch.target
        own = torch.from_numpy(self.cases.folds[rows])[:, None] == self.members
        counted = ~own if training or not self.holds_out else own
        shares = counted * torch.from_numpy(self.cases.weights[rows]).float()[:, None]
        shares = shares / counted.sum().clamp(min=1)
        residuals, logits = self.residuals(outputs, batch)
        losses = residuals.nan_to_num().square().sum(-1) / max(1, residuals.shape[-1])
        for index, each in enumerate(logits):
            labels = torch.from_numpy(self.cases.classes[rows, index])[:, None].expand_as(own)
            surprise = functional.cross_entropy(each.mT, labels, ignore_index=-1, reduction="none")
            losses = losses + surprise
        loss = (losses * shares).sum()
        if not training:
            return loss
        first_layer = self.ensemble.weights[0].abs().sum().cpu() / len(self.members)
        pull = self.regularisation.sparsity / len(self.cases) ** 0.5 * loss.detach() * first_layer
        extra = pull + (self._spread_loss(outputs, batch, residuals) * shares).sum()
        return loss + extra - extra.detach()  # the curves show the error alone

    def residuals(self, outputs: Outputs, batch: Batch) -> tuple[Tensor, list[Tensor]]:
        """Each member's truth minus answer, [batch, members, amounts], and its logits."""
        wanted = torch.from_numpy(self.cases.amounts[batch.target[0]]).float()[:, None]
        sizes = [wanted.shape[-1], *filter(None, self.cases.counts)]
        amounts, *logits = self.last(outputs, batch, "answers").split(sizes, -1)
        if self.lines:
            slopes, intercepts = self.lines
            straight = functional.linear(batch.inputs["x"][:, 0], slopes.flatten(0, 1))
            wanted = wanted - straight.view_as(amounts) - intercepts
        return wanted / self.units - amounts, logits

    def last(self, outputs: Outputs, batch: Batch, port: str) -> Tensor:
        """An output of the ensemble at each case's last step: [batch, members, any]."""
        values = last_steps(outputs[f"members.{port}"], batch.lengths)
        return values.reshape(len(values), len(self.members), -1)

    def _spread_loss(self, outputs: Outputs, batch: Batch, residuals: Tensor) -> Tensor | float:
        """A Laplace likelihood of how large each residual is beside the usual one."""
        if not residuals.numel() or not self.holds_out:  # cases learned by heart show no real error
            return 0.0
        spread = spread_of(self.last(outputs, batch, "doubts"))
        sizes = residuals.detach().abs().unflatten(-1, (-1, spread.shape[-1])).nanmean(2)
        sizes = (sizes / sizes.nanmean((0, 1))).nan_to_num(1.0, 1.0).clamp(max=10)
        return 0.1 * (sizes / spread + spread.log()).sum(-1)

    def _batch(self, rows: NDArray[np.intp], training: bool) -> Batch:
        cases, lengths = self.cases, None
        if cases.starts is None or cases.lengths is None:
            x = torch.from_numpy(cases.x[rows])[:, None]
        else:
            lengths = torch.from_numpy(cases.lengths[rows])
            steps = np.minimum(np.arange(int(lengths.max())), cases.lengths[rows, None] - 1)
            x = torch.from_numpy(cases.x[cases.starts[rows, None] + steps])
        keep = torch.ones(len(rows), 1, self.ensemble.hidden[0])
        if training and self.regularisation.dropout:
            keep = functional.dropout(keep, self.regularisation.dropout)
        if training and self.regularisation.noise:
            # Half of it moves a whole sequence, as another speaker or sensor would.
            x = (
                x
                + self.regularisation.noise
                * (torch.randn_like(x) + torch.randn_like(x[:, :1]))
                / 2**0.5
            )
        return Batch({"x": x, KEEP: keep.expand(-1, x.shape[1], -1)}, (rows, training), lengths)
