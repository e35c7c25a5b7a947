"""The two forms of critic, each fitted to some of the rows."""

import dataclasses
from typing import NamedTuple

import torch
from torch import Tensor

from databots.inventing.evidence import Layer
from databots.inventing.products import Term, products
from databots.inventing.pupil import Pupil
from databots.inventing.scales import explain


class Fit(NamedTuple):
    """`mixing` turns the values of `terms` into the first of the `units` that `layer` reads."""

    terms: list[Term]
    mixing: Tensor
    units: Tensor
    layer: Layer


def shared_units(pupil: Pupil, rows: Tensor) -> Fit:
    """A quadratic and waves."""
    layer = dataclasses.replace(pupil.layer)
    layer.fit(*pupil.weighted(pupil.units, rows), 1, pupil.yes_no)
    return Fit([], pupil.x[:0, :0], pupil.units, layer)


def own_products(pupil: Pupil, rows: Tensor) -> Fit:
    """A formula that these rows suggest, with the shared units for what it leaves."""
    terms = pupil.formula or explain(pupil.senses, pupil.x[rows], pupil.y[rows], pupil.scale).terms
    values = products(pupil.x, terms)
    known, target = pupil.weighted(values, rows)
    # Products are nearly parallel, so the layer is solved in an orthonormal basis of them.
    sizes = values.norm(dim=0)
    mixing = torch.linalg.pinv(torch.linalg.qr(known / sizes, mode="r")[1], rtol=1e-12)
    left = target - known / sizes @ mixing @ ((known / sizes @ mixing).T @ target)
    mixing = mixing / sizes[:, None] * len(known) ** 0.5
    groups = [0] * len(terms) + (pupil.layer.groups + 1).tolist()
    layer = Layer.fresh(groups, values, float(left.square().mean()) + 1e-20)
    layer.priors[1:] *= layer.noise
    units = torch.cat([values @ mixing, pupil.units], 1)
    return Fit(terms, mixing, units, layer.fit(*pupil.weighted(units, rows), 3))
