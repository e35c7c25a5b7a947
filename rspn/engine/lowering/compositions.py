"""ATen operations as other PyTorch operations, where PyTorch has no such form or one that fails."""

import functools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, linalg

from rspn.engine.internals import assert_async, no_dispatch
from rspn.engine.lowering.linalg import LARGEST
from rspn.errors import NotFusable

COMPOSITIONS: dict[str, Callable[..., Any]] = {}
"""By ATen name. Each takes and gives tensors."""
LONGEST_TRANSFORM = 512
"""A Fourier transform is a product with a matrix, which costs the square of its length."""


def composition(*names: str) -> Callable[[Any], Any]:
    def add(function: Any) -> Any:
        COMPOSITIONS.update(dict.fromkeys(names, function))
        return function

    return add


@composition("_linalg_check_errors")
def check_info(info: Tensor, name: str, is_matrix: bool) -> None:
    assert_async((info == 0).all(), f"{name} meets a matrix that it cannot factorise")


@composition("linalg_inv_ex")
def inverse(a: Tensor, check_errors: bool = False) -> tuple[Tensor, Tensor]:
    lu, pivots, info = linalg.lu_factor_ex(a, check_errors=check_errors)
    return linalg.lu_solve(lu, pivots, _identity(a)), info


def _identity(a: Tensor) -> Tensor:
    return torch.eye(a.shape[-1], dtype=a.dtype).expand(a.shape)


@functools.cache
def _factorises_the_transpose(name: str) -> bool:
    """Of a contiguous matrix. The operation's gradient relies on it, and versions differ."""
    with no_dispatch():
        a = torch.ones(2, 2).triu()
        results = getattr(torch.ops.aten, name)(*[a] * (2 if "solve" in name else 1))
        return not any(torch.equal(result, a) for result in results)


def _factors(name: str, a: Tensor) -> tuple[Tensor, Tensor, Tensor, bool]:
    transposed = a.is_contiguous() and _factorises_the_transpose(name)
    lu, pivots, info = linalg.lu_factor_ex(a.mT if transposed else a)
    return lu, pivots, info, transposed


@composition("_linalg_solve_ex")
def solve(a: Tensor, b: Tensor, left: bool = True, check_errors: bool = False) -> Any:
    lu, pivots, info, transposed = _factors("_linalg_solve_ex", a)
    if check_errors:
        check_info(info, "solve", True)
    is_vector = b.ndim == 1 or b.shape == a.shape[:-1]
    x = linalg.lu_solve(lu, pivots, b[..., None] if is_vector else b, left=left, adjoint=transposed)
    return x[..., 0] if is_vector else x, lu, pivots, info


def _signed_diagonal(name: str, a: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    lu, pivots, *_ = _factors(name, a)
    diagonal, in_place = lu.diagonal(0, -2, -1), pivots == torch.arange(1, a.shape[-1] + 1)
    return torch.where(in_place, diagonal, -diagonal), lu, pivots


@composition("_linalg_det")
def determinant(a: Tensor) -> Any:
    diagonal, *factors = _signed_diagonal("_linalg_det", a)
    return diagonal.prod(-1), *factors


@composition("_linalg_slogdet")
def log_determinant(a: Tensor) -> Any:
    diagonal, *factors = _signed_diagonal("_linalg_slogdet", a)
    return diagonal.sign().prod(-1), diagonal.abs().log().sum(-1), *factors


@composition("cholesky_solve")
def cholesky_solve(b: Tensor, factor: Tensor, upper: bool = False) -> Tensor:
    lower = factor.mT if upper else factor
    half = linalg.solve_triangular(lower, b, upper=False)
    return linalg.solve_triangular(lower.mT, half, upper=True)


@composition("cholesky_inverse")
def cholesky_inverse(factor: Tensor, upper: bool = False) -> Tensor:
    return cholesky_solve(_identity(factor), factor, upper)


@composition("triangular_solve")
def triangular_solve(
    b: Tensor, a: Tensor, upper: bool = True, transpose: bool = False, unit: bool = False
) -> tuple[Tensor, Tensor]:
    used = a.mT if transpose else a
    return linalg.solve_triangular(used, b, upper=upper != transpose, unitriangular=unit), a.clone()


def _fourier(x: Tensor, dims: list[int], scaling: int, forward: bool) -> Tensor:
    """`scaling` is the power of √n to divide by."""
    for dim in dims:
        n = x.shape[dim]
        if n > LONGEST_TRANSFORM:
            raise NotFusable(f"Fourier transforms fuse up to {LONGEST_TRANSFORM} points, not {n}")
        turns = torch.arange(n, dtype=torch.float64)
        angles = turns.outer(turns) % n * ((-2 if forward else 2) * math.pi / n)
        # Rounding leaves exact zeros, on whose sign an angle depends.
        waves = [
            part.round(decimals=15) / n ** (scaling / 2) for part in (angles.cos(), angles.sin())
        ]
        matrix = torch.complex(*waves).to(x.dtype.to_complex())
        x = (x.to(matrix.dtype).movedim(dim, -1) @ matrix).movedim(-1, dim)
    return x


@composition("_fft_r2c")
def real_fourier(x: Tensor, dims: list[int], scaling: int, one_sided: bool) -> Tensor:
    whole, n = _fourier(x, dims, scaling, True), x.shape[dims[-1]]
    return whole.narrow(dims[-1], 0, n // 2 + 1 if one_sided else n).contiguous()


@composition("_fft_c2r")
def inverse_real_fourier(x: Tensor, dims: list[int], scaling: int, n: int) -> Tensor:
    half = _fourier(x, dims[:-1], scaling, False).narrow(dims[-1], 0, n // 2 + 1)
    mirrored = half.narrow(dims[-1], 1, (n - 1) // 2).flip(dims[-1]).conj_physical()
    whole = _fourier(torch.cat([half, mirrored], dims[-1]), dims[-1:], scaling, False)
    return whole.real.contiguous()


@composition("searchsorted")
def search_sorted(
    edges: Tensor, x: Any, out_int32: bool = False, right: bool = False, **options: Any
) -> Tensor:
    if options.get("sorter") is not None:
        edges = edges.gather(-1, options["sorter"])
    x = x[..., None] if isinstance(x, Tensor) else x
    edges = edges if edges.ndim == 1 else edges[..., None, :]
    after = edges > x if right or options.get("side") == "right" else edges >= x
    return (~after).sum(-1, dtype=torch.int32 if out_int32 else torch.int64)


def _kth(ordered: Any, k: int, dim: int, keepdim: bool) -> tuple[Tensor, ...]:
    parts = (part.narrow(dim, k - 1, 1) for part in ordered)
    return tuple((part if keepdim else part.squeeze(dim)).clone() for part in parts)


@composition("median")
def median(x: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    if dim is None:
        return median(x.flatten(), 0)[0]
    middle = _kth(x.sort(dim), (x.shape[dim] + 1) // 2, dim, keepdim)
    top = x.max(dim, keepdim)  # the first NaN, if there is one
    return tuple(torch.where(top.values.isnan(), *pair) for pair in zip(top, middle, strict=True))


@composition("scatter_reduce")
def scatter_reduce(
    x: Tensor, dim: int, index: Tensor, source: Tensor, reduce: str, include_self: bool = True
) -> Tensor:
    counts = torch.zeros_like(x).scatter_add(dim, index, torch.ones_like(source))
    if reduce in ("sum", "mean"):
        total = (x if include_self else x.where(counts == 0, 0)).scatter_add(dim, index, source)
        mean = total.div((counts + include_self).clamp(min=1), rounding_mode=_rounding(x))
        return total if reduce == "sum" else mean
    combine = {"prod": torch.mul, "amax": torch.maximum, "amin": torch.minimum}[reduce]
    begun = torch.full_like(x, include_self, dtype=torch.bool)
    for turn in range(index.shape[dim]):
        place, new = index.narrow(dim, turn, 1), source.narrow(dim, turn, 1)
        new = new[tuple(map(slice, place.shape))]
        new = combine(x.gather(dim, place), new).where(begun.gather(dim, place), new)
        x, begun = x.scatter(dim, place, new), begun.scatter(dim, place, True)
    return x


def _rounding(x: Tensor) -> str | None:
    return None if x.is_floating_point() else "floor"


@composition("linalg_qr")
def qr(a: Tensor, mode: str = "reduced") -> tuple[Tensor, Tensor]:
    """By Householder's reflections, with LAPACK's signs."""
    rows, columns = a.shape[-2:]
    if a.is_complex() or max(rows, columns) > LARGEST:
        raise NotFusable(f"QR fuses for real matrices of up to {LARGEST} rows and columns")
    q, index = _identity(a.new_empty(*a.shape[:-1], rows)), torch.arange(rows)[:, None]
    for k in range(min(rows - 1, columns)):
        corner, below = a[..., k : k + 1, k : k + 1], a[..., k : k + 1].where(index > k, 0)
        rest = linalg.vector_norm(below, dim=-2, keepdim=True)
        top = -corner.hypot(rest).copysign(corner)
        v = (below / (corner - top)).where(index != k, 1).where(rest != 0, 0)
        scaled = v.mT * (1 - corner / top).where(rest != 0, 0)
        a, q = a - v * (scaled @ a), q - (q @ v) * scaled
    kept = rows if mode == "complete" else min(rows, columns)
    return a.new_empty(0) if mode == "r" else q[..., :kept].clone(), a[..., :kept, :].triu()


def _resampling_backward(name: str) -> Callable[..., Tensor]:
    """The transpose of a linear map of each channel, whose matrix is its effect on an identity."""

    def backward(grad: Tensor, *settings: Any) -> Tensor:
        is_pool = isinstance(settings[0], Tensor)
        shape = settings[0].shape if is_pool else settings[1]
        space = shape[-2:] if is_pool else shape[2:]
        if math.prod(space) > LONGEST_TRANSFORM:
            raise NotFusable(f"{name} fuses up to {LONGEST_TRANSFORM} points in a channel")
        basis = torch.eye(math.prod(space), dtype=grad.dtype).view(-1, 1, *space)
        size = grad.shape[-len(space) :]
        matrix = getattr(torch.ops.aten, name)(basis, size, *settings[2:]).flatten(1)
        return (grad.flatten(-len(space)) @ matrix.T).view(shape)

    return backward


for _name in ("_adaptive_avg_pool2d", "upsample_linear1d", "upsample_bilinear2d"):
    COMPOSITIONS[f"{_name}_backward"] = _resampling_backward(_name)

COMPOSITIONS.update(
    addbmm=lambda x, a, b, beta=1, alpha=1: (a @ b).sum(0) * alpha + (x * beta if beta else 0),
    kthvalue=lambda x, k, dim=-1, keepdim=False: _kth(x.topk(k, dim, False), k, dim, keepdim),
    cholesky=lambda a, upper=False: linalg.cholesky(a, upper=upper),
    equal=lambda a, b: a.shape == b.shape and bool((a == b).all()),
    allclose=lambda *args, **kwargs: bool(torch.isclose(*args, **kwargs).all()),
    put=lambda x, index, source, accumulate=False: (
        x.flatten().index_put([index.flatten()], source.flatten(), accumulate).view(x.shape)
    ),
    _fft_c2c=lambda *args: _fourier(*args).contiguous(),
    bucketize=lambda x, edges, **options: search_sorted(edges, x, **options),
)
