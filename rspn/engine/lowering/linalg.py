"""Factorising and solving small matrices, a row at a time. Leading axes are batches."""

from typing import Any

import numpy as np

from rspn.engine.lowering.reductions import argmax
from rspn.engine.lowering.terms import Term, joined, rule
from rspn.engine.program import ZERO
from rspn.errors import NotFusable

LARGEST = 32
"""Rows. Each is written out, so a kernel's source grows with them."""


def _order(a: Term) -> int:
    rows, columns = a.shape[-2:]
    if rows != columns or rows > LARGEST:
        raise NotFusable(
            f"it factorises or solves a {rows} × {columns} matrix, "
            f"and square ones fuse up to {LARGEST} rows"
        )
    return rows


def _transposed(a: Term) -> Term:
    return a.moved(a.ids.swapaxes(-1, -2))


def _swapped(rows: Term, index: Term) -> tuple[Term, Term]:
    """The first row and the others, once it has changed places with row `index` [..., 1]."""
    if rows.shape[-2] == 1:
        return rows, rows[..., 1:, :]
    hit = index.equals(np.arange(rows.shape[-2]))[..., None]
    others = hit[..., 1:, :].where(rows[..., :1, :], rows[..., 1:, :])
    return hit.where(rows, 0).sum(-2, keepdim=True), others


def _first_failure(failed: Term) -> Term:
    """LAPACK's `info`: 0, or the first row that failed, counted from 1."""
    return failed.amax(-1).where(argmax(failed, -1) + 1, 0)


@rule("linalg_lu_factor_ex")
def lu_factor(a: Term, pivot: bool = True, check_errors: bool = False) -> tuple[Term, Term, Term]:
    """Gaussian elimination with partial pivoting."""
    if check_errors or not pivot:
        raise NotFusable("the generator lacks lu_factor_ex with these options")
    done, pivots = [], []
    for k in range(_order(a)):
        best = argmax(abs(a[..., k]), -1, keepdim=True)
        top, below = _swapped(a, best)
        corner = top[..., k : k + 1]
        factors = below[..., k : k + 1] / corner.equals(0).where(1, corner)
        trailing = below[..., k + 1 :] - factors * top[..., k + 1 :]
        a = joined([below[..., :k], factors, trailing], -1)
        done.append(top)
        pivots.append(best + (k + 1))
    lu = joined(done, -2)
    return lu, joined(pivots, -1), _first_failure(lu.moved(lu.ids.diagonal(0, -2, -1)).equals(0))


@rule("linalg_solve_triangular")
def solve_triangular(
    a: Term, b: Term, upper: bool, left: bool = True, unitriangular: bool = False
) -> Term:
    if not left:
        a, b = _transposed(a), _transposed(b)
        return _transposed(solve_triangular(a, b, not upper, True, unitriangular))
    if upper:
        a, b = a[..., ::-1, ::-1], b[..., ::-1, :]
        return solve_triangular(a, b, False, True, unitriangular)[..., ::-1, :]
    b, found = _for_each_matrix(b, a), []
    for k in range(_order(a)):
        found.append(b[..., :1, :] / (1 if unitriangular else a[..., k : k + 1, k : k + 1]))
        b = b[..., 1:, :] - a[..., k + 1 :, k : k + 1] * found[-1]
    return joined(found, -2)


def _for_each_matrix(b: Term, a: Term) -> Term:
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    return b.moved(np.broadcast_to(b.ids, (*batch, *b.shape[-2:])))


@rule("linalg_lu_solve")
def lu_solve(lu: Term, pivots: Term, b: Term, left: bool = True, adjoint: bool = False) -> Term:
    if not left:
        return _transposed(lu_solve(lu, pivots, _transposed(b), True, not adjoint))
    b, rows = _for_each_matrix(b, lu), range(_order(lu))
    if not adjoint:
        b = solve_triangular(lu, _exchanged(b, pivots, rows), False, unitriangular=True)
        return solve_triangular(lu, b, True)
    b = solve_triangular(_transposed(lu), b, False)
    b = solve_triangular(_transposed(lu), b, True, unitriangular=True)
    return _exchanged(b, pivots, reversed(rows))


def _exchanged(b: Term, pivots: Term, rows: Any) -> Term:
    for k in rows:
        b = joined([b[..., :k, :], *_swapped(b[..., k:, :], pivots[..., k : k + 1] - (k + 1))], -2)
    return b


@rule("linalg_cholesky_ex")
def cholesky(a: Term, upper: bool = False, check_errors: bool = False) -> tuple[Term, Term]:
    """It reads one triangle of `a`."""
    if check_errors:
        raise NotFusable("the generator lacks cholesky_ex with check_errors")
    a, lower, corners = _transposed(a) if upper else a, np.full(a.shape, ZERO), []
    for k in range(_order(a)):
        corners.append(a[..., 0, :1])
        root = corners[-1].apply("sqrt")
        column = a[..., 1:, 0] / root
        lower[..., k:, k] = joined([root, column], -1).ids
        a = a[..., 1:, 1:] - column[..., None] * column[..., None, :]
    factor = a.moved(lower.swapaxes(-1, -2) if upper else lower)
    return factor, _first_failure(1 - (joined(corners, -1) > 0))
