"""Matrix products."""

import numpy as np

from rspn.engine.lowering.terms import RULES, Term, rule

DENSE_SHARE = 0.1
"""With more than this share of entries, the blocked product is quicker than picking them out."""


class Sparse(Term):
    """A constant matrix of which most ids are ZERO."""


def _is_worth_picking(matrix: Term) -> bool:
    return isinstance(matrix, Sparse) and (matrix.ids > 0).mean() <= DENSE_SHARE


def _picked(matrix: Term, dense: Term) -> Term:
    """Each row's entries times the rows of `dense` that they stand over, padded with zeros."""
    present = matrix.ids > 0
    columns = np.argsort(~present, 1, kind="stable")[:, : present.sum(1).max(initial=1)]
    entries = np.take_along_axis(matrix.ids, columns, 1)[:, None]
    met = np.where(entries > 0, dense.ids[columns].swapaxes(1, 2), entries)
    return (dense.moved(entries) * dense.moved(met)).sum(-1)


@rule("mm")
def matrix_product(left: Term, right: Term) -> Term:
    if _is_worth_picking(left):
        return _picked(left, right)
    if _is_worth_picking(right):
        return left.moved(_picked(right.moved(right.ids.T), left.moved(left.ids.T)).ids.T)
    return left[None].matmul(right[None])[0]


@rule("addmm", "_sparse_addmm")
def added_product(bias: Term, left: Term, right: Term, beta: float = 1, alpha: float = 1) -> Term:
    return _added(bias, matrix_product(left, right), beta, alpha)


def _added(bias: Term, product: Term, beta: float = 1, alpha: float = 1) -> Term:
    return product * alpha + (bias * beta if beta else 0)


RULES.update(
    bmm=Term.matmul,
    mv=lambda matrix, vector: matrix_product(matrix, vector[:, None])[:, 0],
    dot=lambda a, b: (a * b).sum(),
    baddbmm=lambda bias, a, b, **scales: _added(bias, a.matmul(b), **scales),
)
