"""Training a Mixture by expectation-maximisation, whose every step has a closed form."""

from typing import NamedTuple

import torch
from torch import Tensor

from databots.novelty.inputs import Rows
from databots.novelty.mixture import DEGREES_OF_FREEDOM, Mixture
from databots.novelty.transforms import SELDOM

_ROUNDS = 8
_PRIOR_ROWS = 5.0
"""A part's labels and shifts start as the whole table's, with the weight of this many rows."""
_FEWEST_ROWS, _SMALL = 4.0, 0.1
_WILD = 30.0
"""A row is left out while one of its squared errors is this many times the usual."""
_FAR = 6.0
"""The same for all its errors together, in a small part, which might stretch to fit it."""


class Shape(NamedTuple):
    """Each part's regression on [1, labels], [parts, 1 + places, numbers], and its covariance."""

    lines: Tensor
    covariance: Tensor


@torch.no_grad()
def fit_mixture(node: Mixture, rows: Rows, steps: Tensor) -> None:
    """`steps` is how finely each number is written. The node's transforms must be set already."""
    z = node.transformed(rows.x) * rows.given
    floor = _least_variance(node, rows, steps)
    design = torch.cat([z.new_ones(len(z), 1), rows.labels], 1)
    overall = _overall_shape(z, design, floor, rows.given)
    # Far values count as near ones at first, so that none of them gets a part to itself.
    posterior = _k_means(z.clamp(-3, 3), node.parts, rounds=4)
    weights = 1 / (1 + z.square().mean(1, keepdim=True) / 9)
    usual_whiten = _whitening(overall.covariance + floor.diag())
    usual_precision = usual_whiten.square().sum(0)
    filled = z[:, None].expand(-1, node.parts, -1)
    labels = rows.labels if node.sizes else None
    for done in range(_ROUNDS):
        shape = _shapes(filled, design, posterior, weights, overall)
        _load(node, shape, floor, posterior, rows.labels)
        if done == _ROUNDS - 1:
            break
        code = node.code(z, rows.given, labels)
        posterior, count = code.fit.softmax(1), rows.given.sum(1, keepdim=True)
        weights = (DEGREES_OF_FREEDOM + count) / (DEGREES_OF_FREEDOM + code.distance)
        own = node.whiten.square().sum(1)
        if done >= _ROUNDS // 4:
            # A small part may be no looser than the whole table, or it would gather the slips.
            is_small = (posterior.mean(0) < _SMALL)[:, None]
            strict = torch.where(is_small, own.maximum(usual_precision), own)
            worst = (code.pull.square() / own).amax(2)
            usual = (DEGREES_OF_FREEDOM + code.distance - worst) / (DEGREES_OF_FREEDOM + count)
            is_wild = ((code.pull / own).square() * strict).amax(2) > _WILD * usual
            away = (code.error @ usual_whiten.T).square().sum(2) / (DEGREES_OF_FREEDOM + count)
            is_wild |= (away > _FAR) & (posterior.mean(0) < 2 * _SMALL)
            posterior = posterior * ~is_wild
        if node.fills:
            # A filled cell gets its share of noise, or the columns would seem to agree too well.
            noise = torch.randn_like(z)[:, None] / own.sqrt() * (1 - rows.given[:, None])
            filled = (design @ shape.lines).transpose(0, 1) + code.error + noise


def _least_variance(node: Mixture, rows: Rows, steps: Tensor) -> Tensor:
    """That of rounding. A column that seldom leaves one value counts as rounded to its jumps."""
    z = node.transformed(rows.x)
    above, below = (node.transformed(rows.x + half) for half in (steps / 2, -steps / 2))
    rounding = (above - below).median(0).values
    jumps = (z - z.median(0).values).abs()
    count = (jumps > 0).sum(0)
    fewest = torch.where(node.zero == 0, 0, 2) + len(z) / 300  # leaving 0 is no slip
    is_seldom = (count > fewest) & (count < SELDOM * rows.given.sum(0))
    if node.parts == 1:  # it cannot shrink onto one value, and counts may be exact in a product
        rounding = torch.where(count > len(z) / 2, rounding.clamp(max=0.01), rounding)
    usual_jump = torch.where(jumps > 0, jumps, torch.nan).nanmedian(0).values
    rounding = torch.where(is_seldom, 1.5 * usual_jump, rounding.clamp(1e-4, 1))
    # With few rows for so many columns, some would agree closely by chance.
    return rounding.square() / 12 + min(1, z.shape[1] / len(z)) ** 4


def _overall_shape(z: Tensor, design: Tensor, floor: Tensor, given: Tensor) -> Shape:
    """One robust regression for the whole table, which small parts fall back on."""
    is_full = given.amin(1, keepdim=True)
    usable = is_full if is_full.sum() > 10 * z.shape[1] else torch.ones_like(is_full)
    weights = usable / (1 + z.square().mean(1, keepdim=True) / 9)
    ridge = design.new_tensor([1e-6] + [0.02] * (design.shape[1] - 1)).diag()
    for _ in range(5):
        lines = torch.linalg.solve((design * weights).T @ design + ridge, (design * weights).T @ z)
        error = z - design @ lines
        covariance = (error * weights).T @ error / weights.sum()
        distance = (error @ _whitening(covariance + floor.diag()).T).square().sum(1, True)
        weights = (DEGREES_OF_FREEDOM + z.shape[1]) / (DEGREES_OF_FREEDOM + distance)
        weights = weights * usable * (distance <= 2 * distance[usable > 0].quantile(0.95))
    return Shape(lines, covariance)


def _shapes(z: Tensor, design: Tensor, posterior: Tensor, weights: Tensor, overall: Shape) -> Shape:
    """`z` is [rows, parts, numbers], since each part fills blanks in its own way."""
    weights = (posterior * weights).T[..., None]
    error = (z - (design @ overall.lines)[:, None]).transpose(0, 1)
    ridge = design.new_tensor([1e-3] + [_PRIOR_ROWS] * (design.shape[1] - 1)).diag()
    weighted = (design * weights).mT
    lines = torch.linalg.solve(weighted @ design + ridge, weighted @ error)
    error = error - design @ lines
    prior = (2 + z.shape[2]) / 2
    scatter = (error * weights).mT @ error + prior * overall.covariance
    rows = weights.sum(1, keepdim=True) + prior
    # New rows stray further than those that it was fitted to.
    return Shape(overall.lines + lines, scatter / (rows - z.shape[2]).maximum(rows / 2))


def _load(node: Mixture, shape: Shape, floor: Tensor, posterior: Tensor, labels: Tensor) -> None:
    rows = posterior.sum(0)
    node.whiten.copy_(_whitening(shape.covariance + floor.diag()))
    node.loosest.copy_(1 / (shape.covariance.diagonal(0, 1, 2) + floor))
    node.centre.copy_(shape.lines[:, 0])
    # A part with hardly a row would only shelter odd ones.
    node.share.copy_(torch.where(rows > _FEWEST_ROWS, (rows + 1).log(), -100))
    if node.sizes:
        node.shift.copy_(shape.lines[:, 1:].mT)
        usual = (labels.sum(0) + 1) / len(labels)
        within = (posterior.T @ labels + _PRIOR_ROWS * usual) / (rows[:, None] + _PRIOR_ROWS)
        node.gate.copy_((within / usual).log() * labels.any(0))


def _k_means(x: Tensor, count: int, rounds: int) -> Tensor:
    """[rows, count], one-hot: each row's cluster after a few rounds of k-means."""
    centres = x[torch.randperm(len(x))[:count]]
    for _ in range(rounds):
        nearest = (2 * x @ centres.T - centres.square().sum(1)).argmax(1)
        members = torch.eye(count, dtype=x.dtype)[nearest]
        centres = members.T @ x / members.sum(0).clamp(min=1)[:, None]
    return members


def _whitening(covariance: Tensor) -> Tensor:
    """The upper triangle W for which WᵀW is the inverse of `covariance`."""
    eye = torch.eye(covariance.shape[-1], dtype=covariance.dtype)
    # The slightly raised diagonal outweighs rounding, where one huge value swamps the rest.
    factor = torch.linalg.cholesky((covariance * (1 + 1e-10 * eye)).flip(-1, -2))
    return torch.linalg.solve_triangular(factor, eye, upper=False).flip(-1, -2)
