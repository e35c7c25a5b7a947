"""What a user's step may contain, each against eager autograd, and all of it compiled."""

import inspect

import numpy as np
import pytest
import torch
from torch import distributions as D
from torch import linalg
from torch.nn import functional as F

from rspn import Graph
from rspn.engine.conditional import when
from rspn.engine.lowering import RULES
from tests.engine.support import Through, assert_same_by_name
from tests.marks import slow_but


def written_in_place(x, node):
    result = torch.zeros_like(x)
    result[:, 1:4] = x[:, :3]
    result[:, 0] += x[:, 5]
    result[x > 0.3] = 2.0
    return result.mul_(0.5).relu_()


class StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return (x > 0).to(x.dtype)

    @staticmethod
    def backward(ctx, gradient):
        return gradient / 3


def by_row(x, node):
    return x[torch.arange(len(x)), x.argmax(1)][:, None] * x


def branched(x, node):
    def inner(y):
        return when(y[:, 1] > 0, lambda z: (z.sin() @ node.table,), (y,), (y * 2,))

    return when(x[:, 0] > 0, inner, (x,), (x.cos(),))[0]


def square(x, node):
    """[batch, 3, 3], whose largest entries lie in different rows for different samples."""
    return torch.cat([x, x[:, :3].cos()], 1).view(-1, 3, 3) + node.table[:3, :3]


def covariance(x, node):
    return square(x, node) @ square(x, node).mT + torch.eye(3, dtype=x.dtype)


def columns(x):
    return x.view(-1, 3, 2)


def solves(x, node):
    a, b = square(x, node), columns(x)
    found = linalg.solve(a, b) + linalg.solve(a.mT, b) + linalg.solve(a, b.mT, left=False).mT
    return (found + linalg.inv(a) @ b + linalg.solve(a, x[:, :3])[..., None]).flatten(1).tanh()


def determinants(x, node):
    a = square(x, node)
    sign, size = linalg.slogdet(a.mT)
    return x * (linalg.det(a) + a.mT.det() + sign * size + covariance(x, node).logdet())[:, None]


def choleskys(x, node):
    lower, b = linalg.cholesky(covariance(x, node)), columns(x)
    upper = linalg.cholesky(covariance(x, node), upper=True)
    found = torch.cholesky_solve(b, lower) + torch.cholesky_inverse(upper, True) @ b
    return (found + linalg.solve_triangular(upper, b, upper=True)).flatten(1)


def orthogonal(x, node):
    q, r = linalg.qr(columns(x))
    return (q @ r.cos() + linalg.matrix_exp(square(x, node)) @ q / 9).flatten(1)


def pairs(x):
    return torch.complex(x[:, :3], x[:, 3:])


def as_six(z):
    return torch.cat([z.real, z.imag], 1)


def complex_algebra(x, node):
    z, w = pairs(x), torch.view_as_complex(node.table.view(6, 3, 2))
    y = z @ w[:3].mH * 0.5j + z.conj() / (w[3] + 2) - z.roll(1, 1) * x[:, :3] + z**2
    y[:, 1] *= z.sum(1).conj()
    y = y + z.prod(1, True) - z.prod(-1)[:, None] / 2 + w[4].prod()
    return as_six(torch.where(x[:, :3] > 0, y, 1 - z.cumprod(1)) + F.pad(z[:, :2], (0, 1)))


def complex_functions(x, node):
    z = pairs(x)
    y = z.exp() + z.log() + z.sqrt() + z.tanh() + z.sin() * z.sgn() + z.sigmoid() + z**0.3
    return as_six(y + torch.polar(z.abs().relu(), 2 * z.angle()) / z.norm(dim=1, keepdim=True))


def fourier(x, node):
    bound = torch.fft.irfft(torch.fft.rfft(x) * torch.fft.rfft(node.table[0]).conj())
    return bound + as_six(torch.fft.ifft(pairs(x), norm="ortho")) + torch.fft.fft(x).real


def log_probabilities(x, node):
    scale, share, count = F.softplus(x), x.sigmoid(), (3 * x).abs().floor().detach()
    each = D.Normal(node.table[0], scale).log_prob(x) + D.Gamma(scale, 2.0).log_prob(share)
    each = each + D.Poisson(scale).log_prob(count) + D.Beta(scale, 1 + scale).entropy()
    each = each + D.Bernoulli(logits=x).log_prob(count.sign()) + D.StudentT(scale).log_prob(x)
    joint = D.MultivariateNormal(x[:, :3], covariance(x, node)).log_prob(x[:, 3:])
    return (each + (joint + D.Categorical(logits=x).log_prob(x.argmin(1)))[:, None]) / 9


RING = (torch.eye(24).roll(1, 0) * torch.arange(24) + torch.eye(24).flip(0)).double() / 9
SPARSE = RING.to_sparse(), RING[:6, :6].to_sparse()


def sparse(x, node):
    wide = x.repeat(1, 4).cumsum(1)
    return torch.sparse.mm(SPARSE[0], wide.T).T[:, ::4] + (SPARSE[1] @ x.T).T


def integers(x, node):
    n = (x * 20).long()
    return x + (n * n - 3 * n) % 7 + n // 3 + n.fmod(n.abs().sum(1, keepdim=True) + 1) + n.int()


LONG_STEPS = {
    "solves": solves,
    "determinants": determinants,
    "qr and exponentials": orthogonal,
    "complex functions": complex_functions,
    "fourier": fourier,
    "log probabilities": log_probabilities,
}
"""These are left out of the test of exports, in which they would take thousands of columns."""
STEPS = {
    "cholesky": choleskys,
    "complex algebra": complex_algebra,
    "gamma": lambda x, n: (3 * x).lgamma().tanh() + x.logcumsumexp(1),
    # PyTorch's own slope of digamma has only eight digits.
    "digamma": lambda x, n: x + (3 * x).digamma().tanh() / 1000,
    "tails": lambda x, n: x.erfc() + x.tanh().erfinv() + torch.special.log_ndtr(9 * x) / 9,
    "sparse": sparse,
    "integers": integers,
    "ranks": lambda x, n: (
        x.median(1, True).values * x.cummin(1).values + torch.bucketize(x, n.table[0].sort()[0])
    ),
    "scatter reduce": lambda x, n: x.scatter_reduce(1, (x > 0).long(), x * 2, "amax"),
    "instance norm": lambda x, n: F.instance_norm(x.view(-1, 2, 3), weight=n.table[0, :2]).flatten(
        1
    ),
    "resampling": lambda x, n: F.interpolate(
        F.adaptive_avg_pool1d(x[:, None], 4), 6, mode="linear"
    )[:, 0],
    "unary": lambda x, n: x.sin() + x.cos().abs().sqrt() - x.erf() + x.tan().clamp(-1, 1),
    "logs": lambda x, n: (x * x + 1).log() + x.abs().log1p() + x.expm1() + (x.abs() + 1).log2(),
    "powers": lambda x, n: x**2 + x**3 + (x.abs() + 1) ** -1.5 + 2**x + (x.exp() + 1).rsqrt(),
    "rounding": lambda x, n: x + (4 * x).round() + x.floor() + x.ceil() + x.sign() + x % 0.3,
    "compare": lambda x, n: torch.where((x > 0) & ~(x >= 0.4) | (x < -0.5), x, 1 - x) * (x != 0),
    "casts": lambda x, n: x * (x > 0).float() + (3 * x).long() + (x > 0).sum(1, keepdim=True),
    "extremes": lambda x, n: x.maximum(x.flip(1)) + x.amax(1, True) - x.min(1, True).values,
    "activations": lambda x, n: F.hardtanh(x) + F.mish(x) + F.logsigmoid(x) + F.hardswish(x),
    "more activations": lambda x, n: F.gelu(x, approximate="tanh") + F.selu(x) + F.softsign(x),
    "moments": lambda x, n: (x - x.mean(1, True)) / x.std(1, keepdim=True) + x.logsumexp(1, True),
    "norms": lambda x, n: F.layer_norm(x, [6], n.table[0], n.table[1]) + F.normalize(x, dim=1),
    "cosine": lambda x, n: F.cosine_similarity(x[:, None], n.table[None], dim=2),
    "moves": lambda x, n: x.roll(2, 1) + F.pad(x[:, ::2], (1, 2), value=3) + x[:, :2].repeat(1, 3),
    "reshapes": lambda x, n: x.view(-1, 2, 3).transpose(1, 2).reshape(-1, 6) * x.cumsum(1),
    "stacked": lambda x, n: torch.stack(x.split(3, 1), 2).flatten(1) + x[:, [0, 0, 5, 2, 1, 1]],
    "windows": lambda x, n: F.pad(x, (1, 1)).unfold(1, 3, 1).square().sum(2),
    "outer": lambda x, n: torch.einsum("bi,bj,jk->bi", x, x, n.table),
    "batched": lambda x, n: (x.view(-1, 2, 3) @ x.view(-1, 3, 2) @ x.view(-1, 2, 3)).flatten(1),
    "rows": lambda x, n: (x.view(-1, 2, 3) @ n.table[:3, :3]).flatten(1),
    "weights on the left": lambda x, n: (n.table @ x.T).T,
    "weight used twice": lambda x, n: (x @ n.table).tanh() @ n.table.T * n.table[0],
    "derived weights": lambda x, n: x @ (n.table.softmax(0) * n.table.tril() @ n.table),
    "gather": lambda x, n: x * x.gather(1, x.argmin(1, True)),
    "scatter": lambda x, n: x.scatter(1, x.argmax(1, True), x[:, :1] * 2),
    "one hot": lambda x, n: x * F.one_hot(x.argmax(1), 6),
    "look up": lambda x, n: x * n.table[x.argmax(1)] + F.embedding(x.argmin(1), n.table),
    "by row": by_row,
    "in place": written_in_place,
    "custom gradient": lambda x, n: StraightThrough.apply(x) + x * x.detach(),
    "constants": lambda x, n: x * torch.linspace(0, 1, 6, dtype=x.dtype) + x.new_ones(6),
    "branches": branched,
    "whole bounds": lambda x, n: (
        F.hardtanh(3 * x, -1, 1) + F.hardtanh(3 * x, 0, 1) + x.sinh().cosh()
    ),
    "running products": lambda x, n: x.sigmoid().cumprod(1) + x.prod(1, True),
    "both moments": lambda x, n: (
        x * sum(torch.var_mean(x, 1, keepdim=True) + torch.std_mean(x, 1, keepdim=True))
    ),
    "sorting": lambda x, n: x.sort(1).values * x.topk(2).values[:, 1:] + x.argsort(1, True),
    "angles": lambda x, n: (9 * x).atan() + x.atan2(x.flip(1)) + x.tanh().asin() * x.sin().acos(),
    "inverse hyperbolas": lambda x, n: (9 * x).asinh() + (x.tanh() * 0.9).atanh() + x.exp2(),
    "shrinking": lambda x, n: F.softshrink(x, 0.2) + F.hardshrink(x, 0.2) + F.softplus(x, 2),
    "distances": lambda x, n: torch.cdist(x, n.table) + x.norm(3, 1, True) + x.hypot(x.flip(1)),
    "running maximum": lambda x, n: x.cummax(1).values,
    "bilinear": lambda x, n: F.bilinear(x, x.flip(1), n.table * n.table[:, None], n.table[0]),
    "weight norm": lambda x, n: x @ torch._weight_norm(n.table, n.table[:, :1].contiguous(), 0),
    "attention": lambda x, n: F.scaled_dot_product_attention(
        *[x.view(-1, 1, 3, 2)] * 3, is_causal=True
    ).flatten(1),
    "a weight as output": lambda x, n: n.table[0].expand(len(x), 6),
}


KERNELS = 8


@pytest.mark.parametrize("kernel", slow_but([1, 4, 7], range(KERNELS)))
def test_operations_compiled(kernel, unoptimised):
    """Each has its own node, so a difference is reported under its name."""
    steps = {name.replace(" ", "_"): step for name, step in (LONG_STEPS | STEPS).items()}
    graph, names = Graph(x=3), list(steps)[kernel::KERNELS]
    for name in names:
        graph.add(name, Through(steps[name]), "x")
    sizes = torch.tensor([3, 1e-30, 0, 1, 1, 1, 1, 1, 1])[: 9 if kernel < 6 else 1]
    x = torch.randn(len(sizes), 3, 3).double() * sizes[:, None, None]
    assert_same_by_name(graph.build(names).double(), {"x": x})


def test_rules_have_the_defaults_that_the_dispatcher_leaves_out():
    for name, rule in RULES.items():
        ours, packet = inspect.signature(rule).parameters.values(), getattr(torch.ops.aten, name)
        for overload in {"default", "dim"} & set(packet.overloads()):
            for own, theirs in zip(ours, getattr(packet, overload)._schema.arguments, strict=False):
                is_given = own.default is not own.empty and theirs.default_value not in (None, [])
                if is_given and theirs.name != "unbiased":  # only `correction` is dispatched
                    assert np.ravel(own.default)[0] == np.ravel(theirs.default_value)[0], name
