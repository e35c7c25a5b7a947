"""Compiled kernels give eager's answer, or eager's error, on large and awkward numbers."""

import math

import pytest
import torch
from torch.nn import functional as F

from rspn import Graph, Node, NotFusable, Vector

SIZES = [1e-30, 1e-9, 1e-3, 0.1, 0.35, 0.5, 1, 2, 2.5, 7, 8, 60, 89, 1000, 7000003, 1.7e9, 1e30]
AWKWARD = [0, math.nan, *(sign * size for size in (*SIZES, math.inf) for sign in (1, -1))]

PRECISE = {
    function.__name__: function
    for function in (
        *(torch.exp, torch.expm1, torch.exp2, torch.log, torch.log1p, torch.log2, torch.log10),
        *(torch.sqrt, torch.rsqrt, torch.sin, torch.cos, torch.tan, torch.asin, torch.acos),
        *(torch.atan, torch.sinh, torch.cosh, torch.tanh, torch.asinh, torch.acosh, torch.atanh),
        *(torch.erf, torch.erfc, torch.erfinv, torch.abs, torch.relu, torch.sigmoid),
        *(F.softplus, F.elu, F.logsigmoid, F.hardtanh, lambda x: x**1.5),
    )
}
EXACT = {
    **{name: getattr(torch, name) for name in ("floor", "ceil", "round", "trunc", "sign")},
    "tenths": lambda x: x.round(decimals=1),
    "binary digits": lambda x: x.log2().floor(),
    "decimal digits": lambda x: x.log10().ceil(),
    "minutes": lambda x: x % 60,
    "whole tenths": lambda x: x // 0.1,
}
GAMMAS = {"lgamma": torch.lgamma, "digamma": lambda x: x.abs().digamma()}


class Apply(Node):
    def __init__(self, functions, size):
        super().__init__(output=Vector(size), state=Vector(1))
        self.functions = functions

    def step(self, x, h):
        return torch.cat([f(x).to(x.dtype).reshape(len(x), -1) for f in self.functions], 1), h


def applying(functions, x, engine="fused"):
    graph = Graph(x=x.shape[1])
    graph.add("y", Apply(functions, sum(f(x[:1]).numel() for f in functions)), "x")
    net = graph.build(engine=engine).to(x.dtype)
    net.expect_steps(10**6)
    return net


def assert_each_agrees(functions, x, tolerances):
    """One kernel for all of `functions`, of [rows, numbers]. Any tolerance is in units of eps."""
    with torch.no_grad():
        found = applying(list(functions.values()), x)(x[:, None])[0]["y"][:, 0]
    expected = {name: f(x).to(x.dtype).reshape(len(x), -1) for name, f in functions.items()}
    parts = found.split([part.shape[1] for part in expected.values()], 1)
    info = torch.finfo(x.dtype)
    for (name, wanted), part in zip(expected.items(), parts, strict=True):
        relative, absolute = (info.eps * units for units in tolerances.get(name, (0, 0)))
        close = torch.isclose(part, wanted, relative, absolute + 10 * info.tiny, True).all(1)
        assert close.all(), (name, x[~close][:4], part[~close][:4], wanted[~close][:4])


BOTH_FLOATS = pytest.mark.parametrize("dtype", [torch.float32, torch.float64])


@BOTH_FLOATS
def test_functions_of_one_number(dtype):
    sizes = torch.cat([torch.logspace(-20, 3, 500), torch.linspace(0, 30, 301)])
    x = torch.cat([torch.tensor([1, *AWKWARD, 710.3], dtype=dtype), sizes, -sizes / 3])[:, None]
    tolerances = dict.fromkeys(GAMMAS, (32, 32)) | {"erfc": (32, 0)}
    functions = PRECISE | EXACT | GAMMAS
    # On a strided tensor, PyTorch's sinh and cosh do not overflow early.
    functions |= {f: lambda x, f=f: PRECISE[f](x.repeat(1, 2)[:, :1]) for f in ("sinh", "cosh")}
    assert_each_agrees(functions, x, dict.fromkeys(PRECISE, (16, 0)) | tolerances)


@BOTH_FLOATS
def test_functions_of_two_numbers(dtype):
    exact = ["remainder", "fmod", "floor_divide", "maximum", "minimum", "fmax", "copysign"]
    near = ["hypot", "atan2", "pow", "logaddexp"]
    functions = {name: lambda x, name=name: getattr(torch, name)(*x.T) for name in exact + near}
    functions["truncated"] = lambda x: torch.div(*x.T, rounding_mode="trunc")
    functions["lerp to the end"] = lambda x: torch.lerp(*x.T, torch.ones_like(x[:, 0]))
    x = torch.cartesian_prod(*[torch.tensor(AWKWARD, dtype=dtype)] * 2)
    x = x[~((x[:, 0] / x[:, 1]).isinf() & x.isfinite().all(1) & (x[:, 1] != 0))]  # PyTorch's differ
    tolerances = dict.fromkeys(near, (8, 0)) | {"logaddexp": (8, 8)}
    assert_each_agrees(functions, x, tolerances)


def test_functions_of_a_row():
    ordering = {
        "argmax": lambda x: torch.stack([x.argmax(1), x.argmin(1)], 1),
        "sort": lambda x: torch.cat([*x.sort(1), *x.sort(1, descending=True)], 1),
        "extremes": lambda x: torch.stack([*x.max(1), *x.min(1), *x.median(1)], 1),
        "running extremes": lambda x: torch.cat([*x.cummax(1), *x.cummin(1)], 1),
    }
    moments = {
        "std": lambda x: x.std(1),
        "var": lambda x: x.clamp(-1e30, 1e30).var(1),
        "logsumexp": lambda x: x.logsumexp(1),
        "logcumsumexp": lambda x: x.logcumsumexp(1),
        "softmax": lambda x: x.softmax(1),
    }
    x = torch.tensor(AWKWARD)[torch.randint(len(AWKWARD), (2000, 5))]
    x = torch.cat([x, 1e6 + torch.randn(50, 5), 1e-25 * torch.randn(50, 5)])
    tolerances = dict.fromkeys(moments, (8, 8)) | {"std": (8, 0)}
    assert_each_agrees(ordering | moments, x, tolerances)


def thousands(x):
    return (x * 1000).long()


TABLE = torch.arange(12.0).view(3, 4)
BEYOND_A_KERNEL = {
    "sum": (lambda x: (thousands(x) + 1) % 7, 7000003),
    "product": (lambda x: x.long() * 48271 % 7, 5001),
    "power": (lambda x: x.long() ** 3 % 10, 1001),
    "cancelling": (lambda x: torch.cat([x.long(), x.long() * 0 + 1, -x.long()], 1).sum(1), 2e8),
    "quotient": (lambda x: x.long() // 1001, 16777216 * 64),
    "int32": (lambda x: x.int().long() % 7, 3e9),
    "int8": (lambda x: x.to(torch.int8) * 2, 100),
    "nan": (lambda x: x.long() > 0, math.nan),
    "tie": (lambda x: torch.cat([x, x * 0 + 5, x * x - 20, x - 9], 1).topk(2).indices, 5),
}


@pytest.mark.parametrize("name", BEYOND_A_KERNEL)
def test_a_call_that_a_kernel_cannot_hold_runs_eagerly(name, uncompiled):
    function, awkward = BEYOND_A_KERNEL[name]
    plain = torch.arange(1.0, 5.0)[:, None]
    net = applying([function], plain, "auto")
    for x in (plain, torch.cat([plain, torch.tensor([[awkward * 1.0]])]), plain):
        assert torch.equal(net(x[:, None])[0]["y"][:, 0], function(x).float().view(len(x), -1))
        assert net.engine_used == ("fused" if x is plain else "eager")


def test_an_infinite_row_of_an_embedding_spoils_no_other(uncompiled):
    table, x = torch.tensor([[1.0], [-math.inf]]), torch.tensor([[0.0], [1.0]])
    net = applying([lambda x: F.embedding(x.long(), table)], x, "auto")
    assert torch.equal(net(x[:, None])[0]["y"][:, 0], table)


def test_a_large_float_is_an_exact_integer(uncompiled):
    x = torch.tensor([[7000003.0], [-1e12]])
    assert_each_agrees({"remainder": lambda x: thousands(x) % 7}, x, {})
    with pytest.raises(NotFusable, match="16777217 is too large"):
        applying([lambda x: x.long() == 16777217], x)(x[:, None])


ERRORS = {
    "the next row": lambda x: TABLE[0 * x.long(), x.long()],
    "from the end": lambda x: TABLE[-x.long()],
    "gather": lambda x: TABLE[:1].expand(len(x), 4).gather(1, x.long()),
    "scatter": lambda x: x.repeat(1, 4).scatter(1, x.long(), 1.0),
    "embedding": lambda x: F.embedding(x.long(), TABLE),
    "one hot": lambda x: F.one_hot(x.long(), 4),
    "floor division": lambda x: 7 // (5 - x.long()),
    "remainder": lambda x: x.long() % (5 - x.long()),
    "singular": lambda x: torch.linalg.inv((5 - x)[:, None]),
    "not positive": lambda x: torch.linalg.cholesky((4 - x)[:, None]),
    "distribution": lambda x: torch.distributions.Normal(x, 4 - x, True).log_prob(x),
}


@pytest.mark.parametrize("name", ERRORS)
def test_eagers_errors_are_raised(name, uncompiled):
    function, x = ERRORS[name], torch.tensor([0.0, 1, 2, 1, 5])[:, None]
    with pytest.raises((IndexError, RuntimeError, ValueError)) as expected:
        function(x)
    net = applying([function], x)
    torch.testing.assert_close(net(x[:4, None])[0]["y"][:, 0], function(x[:4]).float().view(4, -1))
    with pytest.raises(expected.type, match=str(expected.value)[:12]):
        net(x[:, None])


def test_a_compiled_kernel_finds_one_bad_index_among_many():
    x = torch.ones(37, 9, 1)
    net = applying([ERRORS["the next row"]], x[:, 0])
    for sample, time in ((0, 0), (20, 4), (36, 8)):
        assert net(x)[0]["y"].eq(1).all()
        with pytest.raises(IndexError, match="index 5 is out of bounds"):
            net(x.index_put((torch.tensor(sample), torch.tensor(time)), torch.tensor(5.0)))


def test_the_gradient_of_logsumexp_of_large_products():
    x, functions = (1e6 * torch.randn(16, 2, 8)).requires_grad_(), [lambda x: (x * x).logsumexp(1)]
    found = applying(functions, x[:, 0])(x)[0]["y"]
    slopes = [torch.autograd.grad(y.sum(), x) for y in (found, functions[0](x.flatten(0, 1)))]
    torch.testing.assert_close(*slopes)
