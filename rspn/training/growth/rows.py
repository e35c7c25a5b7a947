"""A fixed set of cases, seen as one row for each real step."""

import copy
from collections.abc import Iterable

import torch
from torch import Tensor

from rspn.errors import InputError
from rspn.network import Network
from rspn.training.data.cases import real_steps
from rspn.training.devices import where_float64
from rspn.training.evaluation import checked_loss
from rspn.training.task import Batch, Task

FAINTEST = 1e-4
"""A direction whose spread is below this share of the largest is taken for rounding error."""


class Rows:
    def __init__(self, task: Task, batches: Iterable[Batch]) -> None:
        self.task, self.batches = task, list(batches)
        self.counts = [
            b.cases * b.steps if b.lengths is None else int(b.lengths.sum()) for b in self.batches
        ]
        weights = [task.weight(batch) for batch in self.batches]
        if not sum(weights):
            raise InputError("There are no cases to score the network on.")
        self.total = sum(weights)
        self.shares = [weight / self.total for weight in weights]

    def joined(self, sequences: Iterable[Tensor]) -> Tensor:
        """[batch, time, ...] for each batch, as [rows, ...]."""
        pairs = zip(sequences, self.batches, strict=True)
        return torch.cat([real_steps(values, batch.lengths) for values, batch in pairs])

    def sequences(self, rows: Tensor) -> list[Tensor]:
        """The inverse of `joined`, with zeros for padding."""
        return list(map(_padded, rows.split(self.counts), self.batches))

    @torch.no_grad()
    def through(self, net: Network) -> Tensor:
        """The network's first output."""
        outputs = (net.eval()(**b.inputs, lengths=b.lengths)[0] for b in self.batches)
        return self.joined(each[net.wiring.outputs[0]] for each in outputs)

    def loss(self, output: str, rows: Tensor) -> Tensor:
        """The task's loss if the network's only output were `rows`."""
        parts = zip(self.sequences(rows), self.batches, self.shares, strict=True)
        losses = [
            share * checked_loss(self.task, b.beside({output: v}), b)
            for v, b, share in parts
            if share
        ]
        return sum(losses[1:], losses[0])


class Basis:
    """Uncorrelated columns of mean square 1 that span the `features` of `rows` and a constant.

    Units in a cascade are much alike, and gradient descent on them as they are would crawl.
    """

    def __init__(self, rows: Rows, features: Tensor) -> None:
        if not features.isfinite().all():
            raise InputError("The signals that the output reads are not all finite.")
        exact = where_float64(features).double()
        # By range, since by standard deviation a feature that is rarely on would count the most.
        span, mean = exact.amax(0) - exact.amin(0), exact.mean(0)
        scale = torch.where(span > FAINTEST**2 * mean.abs(), 1 / span, 0)
        scaled = (exact - mean) * scale
        variances, directions = torch.linalg.eigh(scaled.T @ scaled / len(scaled))
        kept = variances > FAINTEST**2 * variances[-1]
        whiten = scale[:, None] * directions[:, kept] * variances[kept].rsqrt()
        self._matrix = torch.block_diag(whiten, scale.new_ones(1, 1))
        self._matrix[-1, :-1] = -mean @ whiten
        self._variances = torch.cat([variances[kept], scale.new_full((1,), torch.inf)])
        self._see(rows, features)

    def on(self, rows: Rows, features: Tensor) -> "Basis":
        """The same functions of the features, for other cases."""
        other = copy.copy(self)
        other._see(rows, features)
        return other

    def shrinkage(self, penalty: float) -> Tensor:
        """√(variance / (variance + penalty)) for each column, and 1 for the constant."""
        return (1 + penalty / self._variances).rsqrt().to(self.columns)

    def squared_size(self, weights: Tensor) -> Tensor:
        """Of [..., columns] as weights on features that span 1, without the bias."""
        return (weights.square() / self._variances.to(weights)).sum(-1)

    def _see(self, rows: Rows, features: Tensor) -> None:
        self.rows, self.features = rows, features
        self.columns = (with_ones(where_float64(features).double()) @ self._matrix).to(features)

    def coordinates(self, rows: Tensor) -> Tensor:
        """The weights on the columns that come nearest to `rows`."""
        return self.columns.T @ rows / len(rows)

    def on_features(self, weights: Tensor) -> Tensor:
        """Weights on the columns as weights on the features, with the bias in a last row."""
        return (self._matrix @ where_float64(weights).double()).to(weights)


def with_ones(rows: Tensor) -> Tensor:
    return torch.nn.functional.pad(rows, (0, 1), value=1.0)


def _padded(rows: Tensor, batch: Batch) -> Tensor:
    shape = (batch.cases, batch.steps, *rows.shape[1:])
    if batch.lengths is None:
        return rows.reshape(shape)
    real = torch.arange(batch.steps, device=rows.device) < batch.lengths[:, None].to(rows.device)
    return rows.new_zeros(shape).index_put((real,), rows)
