"""Training the nodes that rank whole rows."""

import torch
from torch import Tensor

from databots.novelty.bins import fit_bins
from databots.novelty.denoisers import fit_denoisers
from databots.novelty.inputs import Rows
from databots.novelty.prototypes import fit_clusters
from rspn import Network

_CORE = 0.7
"""The share of rows, the most ordinary, that they learn. Odd rows may come in crowds."""
_WEIGHTS = (0.28, 0.3, 0.15, 0.18, 0.09)
"""Of the clusters, denoisers, bins, and first and last mixtures, each scaled to the same spread."""


def train_ranking(net: Network, rows: Rows, linear_and_fine: list[Tensor]) -> None:
    """`linear_and_fine` has the first mixture's error and the last one's misfit, if any."""
    x = torch.cat([rows.x.clamp(-30, 30), rows.labels], 1)
    # A change of label moves two places, all the way, so each counts for less.
    is_label = torch.arange(x.shape[1]) >= rows.x.shape[1]
    by_spread = torch.where(is_label, 0.7, 1) * _inverse(x.std(0, correction=0))
    by_range = torch.where(is_label, 2, 5) * _inverse(_span(x, 0.001))
    rough = _scaled((((x - x.median(0).values) * by_spread).square().sum(1, True) + 0.1).log())
    if linear_and_fine:
        rough += _scaled(linear_and_fine[0]) / 2
    core = rough[:, 0].argsort(stable=True)[: max(1, int(_CORE * len(x)))]
    fit_clusters(net["clusters"], x[core], by_range)
    fit_denoisers(net["denoisers"], x, torch.where(is_label, 1.5, by_spread))
    fit_bins(net["bins"], rows.x, rows.take(core))

    x = torch.cat([rows.x, rows.labels], 1)
    found = [net[name].step(x, None)[0] for name in ("clusters", "denoisers")]
    crowding = net["bins"].step((rows.x, rows.labels), None)[0]
    errors = torch.cat([*found, crowding, *linear_and_fine], 1)
    weights = x.new_tensor(_WEIGHTS)[: errors.shape[1]] / (_span(errors, 0.1) + 0.01)
    net["score"].rank.weight.copy_(weights)
    net["score"].rank.bias.copy_(-0.5 - weights @ errors.median(0).values)


def _span(x: Tensor, outside: float) -> Tensor:
    return x.quantile(x.new_tensor([outside, 1 - outside]), 0).diff(dim=0)[0]


def _scaled(error: Tensor) -> Tensor:
    return error / (_span(error, 0.1) + 0.01)


def _inverse(size: Tensor) -> Tensor:
    return torch.where(size > 1e-9, 1 / size, 0)
