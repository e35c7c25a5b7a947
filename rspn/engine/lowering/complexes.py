"""Complex numbers, as pairs of real ones."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rspn.engine.internals import pytree
from rspn.engine.lowering.reductions import norm, running
from rspn.engine.lowering.special import cosh, hypot, sinh
from rspn.engine.lowering.terms import RULES, Rule, Term, Writer
from rspn.engine.program import ZERO


class Complex:
    """It has as much of a Term's arithmetic as the rules in `_GENERIC` use."""

    def __init__(self, real: Term, imag: Any = 0) -> None:
        parts = np.broadcast_arrays(real.ids, real.writer.term(imag).ids)
        self.real, self.imag = map(real.moved, parts)

    def pairs(self) -> Term:
        """As `view_as_real` has it."""
        return self.real.moved(np.stack([self.real.ids, self.imag.ids], -1))

    def like(self, other: Any) -> "Complex":
        return as_complex(self.real.writer, other)

    def conjugate(self) -> "Complex":
        return Complex(self.real, 0 - self.imag)

    def __getitem__(self, index: Any) -> "Complex":
        return Complex(self.real[index], self.imag[index])

    def __abs__(self) -> Term:
        return hypot(self.real, self.imag)

    def __add__(self, other: Any) -> "Complex":
        other = self.like(other)
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: Any) -> "Complex":
        other = self.like(other)
        return Complex(self.real - other.real, self.imag - other.imag)

    def __rsub__(self, other: Any) -> "Complex":
        return self.like(other) - self

    def __mul__(self, other: Any) -> "Complex":
        return self._product(self.like(other), Term.__mul__)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Any) -> "Complex":
        """In units of the divisor's larger part, whose square could overflow."""
        other = self.like(other)
        if _is_zero(other.imag):
            return Complex(self.real / other.real, self.imag / other.real)
        unit = abs(other.real).apply("max", abs(other.imag))
        near = other.conjugate() / unit
        return self * near / (near.real * near.real + near.imag * near.imag) / unit

    def __rtruediv__(self, other: Any) -> "Complex":
        return self.like(other) / self

    def matmul(self, other: "Complex") -> "Complex":
        return self._product(other, Term.matmul)

    def sum(self, *args: Any) -> "Complex":
        return Complex(self.real.sum(*args), self.imag.sum(*args))

    def _product(self, other: "Complex", times: Callable[[Term, Term], Term]) -> "Complex":
        """A real factor costs two products in place of four."""
        real = times(self.real, other.real)

        def part(a: Term, b: Term) -> Any:
            return 0 if _is_zero(a) or _is_zero(b) else times(a, b)

        imag = part(self.real, other.imag) + part(self.imag, other.real)
        return Complex(real - part(self.imag, other.imag), imag)


def as_complex(writer: Writer, x: Any) -> Complex:
    if isinstance(x, Complex | Term):
        return x if isinstance(x, Complex) else Complex(x)
    return Complex(writer.term(np.real(x)), np.imag(x))


def _is_zero(x: Term) -> bool:
    return bool((x.ids == ZERO).all())


def polar(size: Term, angle: Term) -> Complex:
    return Complex(size * angle.apply("cos"), size * angle.apply("sin"))


def exp(z: Complex) -> Complex:
    return polar(z.real.apply("exp"), z.imag)


def expm1(z: Complex) -> Complex:
    half = (z.imag / 2).apply("sin")
    return Complex(z.real.apply("expm1") * z.imag.apply("cos") - 2 * half * half, exp(z).imag)


def angle(z: Complex) -> Term:
    return z.imag.apply("atan2", z.real)


def log(z: Complex) -> Complex:
    return Complex(abs(z).apply("log"), angle(z))


def sqrt(z: Complex) -> Complex:
    large = (abs(z) / 2 + abs(z.real) / 2).apply("sqrt")
    small, left = abs(z.imag) / large.equals(0).where(1, 2 * large), z.real < 0
    return Complex(left.where(small, large), RULES["copysign"](left.where(large, small), z.imag))


def power(base: Any, exponent: Any) -> Complex:
    if isinstance(exponent, int | float) and exponent in range(-4, 5):
        raised = math.prod([base] * int(abs(exponent)), start=base.like(np.ones(base.real.shape)))
        return raised if exponent >= 0 else 1 / raised
    return exp(log(base if isinstance(base, Complex) else exponent.like(base)) * exponent)


def sign(z: Complex) -> Complex:
    size = abs(z)
    return z / size.equals(0).where(1, size)


def tanh(z: Complex) -> Complex:
    real, imag = z.real.apply("tanh"), RULES["tan"](z.imag)
    return Complex(real, imag) / Complex(z.real.writer.term(1), real * imag)


def cos(z: Complex) -> Complex:
    return Complex(z.real.apply("cos") * cosh(z.imag), -z.real.apply("sin") * sinh(z.imag))


def sin(z: Complex) -> Complex:
    return Complex(z.real.apply("sin") * cosh(z.imag), z.real.apply("cos") * sinh(z.imag))


def equal(a: Complex, b: Any) -> Term:
    return a.real.equals(a.like(b).real) * a.imag.equals(a.like(b).imag)


def running_product(z: Complex, dim: int, dtype: Any = None) -> Complex:
    def times(a: Term, b: Term) -> Term:
        return (Complex(a[..., 0], a[..., 1]) * Complex(b[..., 0], b[..., 1])).pairs()

    pairs = running(z.pairs(), dim % z.real.ids.ndim, times, [1, 0])
    return Complex(pairs[..., 0], pairs[..., 1])


def product(
    z: Complex, dim: int | None = None, keepdim: bool = False, dtype: Any = None
) -> Complex:
    if dim is None:
        z, dim = Complex(*(x.moved(x.ids.ravel()) for x in (z.real, z.imag))), 0
    products, last = running_product(z, dim), [-1] if keepdim else -1
    return Complex(*(x.moved(x.ids.take(last, dim)) for x in (products.real, products.imag)))


_GENERIC = (
    *("add", "sub", "rsub", "mul", "reciprocal", "addcmul", "addcdiv"),
    *("mm", "mv", "dot", "addmm", "baddbmm"),
)
_OWN: dict[str, Rule] = {
    **{name: RULES[name] for name in _GENERIC},
    **{rule.__name__: rule for rule in (exp, expm1, log, sqrt, tanh, sin, cos, angle, abs)},
    "bmm": Complex.matmul,
    "div": lambda a, b, rounding_mode=None: a / b,
    "pow": power,
    "sgn": sign,
    "eq": equal,
    "ne": lambda a, b: 1 - equal(a, b),
    "isnan": lambda z: z.real.isnan().where(1, z.imag.isnan()),
    "log1p": lambda z: log(z + 1),
    "sigmoid": lambda z: tanh(z / 2) / 2 + 0.5,
    "rsqrt": lambda z: 1 / sqrt(z),
    "sinh": lambda z: sin(z * 1j) * -1j,
    "cosh": lambda z: cos(z * 1j),
    "cumprod": running_product,
    "prod": product,
    "complex": lambda real, imag: Complex(real.real, imag.real),
    "polar": lambda size, angle: polar(size.real, angle.real),
    "vdot": lambda a, b: (a.conjugate() * b).sum(),
    "linalg_vector_norm": lambda z, *args, **kwargs: norm(abs(z), *args, **kwargs),
    "tanh_backward": lambda grad, y: grad * (1 - y * y).conjugate(),
    "sigmoid_backward": lambda grad, y: grad * ((1 - y) * y).conjugate(),
    **dict.fromkeys(["conj_physical", "_conj_physical"], Complex.conjugate),
}
_LINEAR = {
    **dict.fromkeys(["neg", "sum", "mean", "cumsum", "index", "gather", "index_select"], (0,)),
    **dict.fromkeys(["masked_fill", "index_put", "_index_put_impl"], (0, 2)),
    **dict.fromkeys(["scatter", "scatter_add", "index_add"], (0, 3)),
    "where": (1, 2),
}
"""These treat the two parts alike. Each has the positions of the arguments that hold them."""
COMPLEX_RULES = _OWN.keys() | _LINEAR.keys()


def lowered(name: str, args: Any, kwargs: Any) -> Any:
    """One of COMPLEX_RULES, on arguments that are Terms or Complex."""
    first = next(x for x in pytree.tree_leaves(args) if isinstance(x, Complex | Term))
    writer = first.writer if isinstance(first, Term) else first.real.writer
    if name in _OWN:
        args = pytree.tree_map(lambda x: Complex(x) if isinstance(x, Term) else x, args)
        return _OWN[name](*args, **kwargs)

    def part(which: str) -> Term:
        own = list(args)
        for index in _LINEAR[name]:
            number = not isinstance(own[index], Complex | Term)
            own[index] = getattr(own[index] if number else as_complex(writer, own[index]), which)
        return RULES[name](*own, **kwargs)

    return Complex(part("real"), part("imag"))
