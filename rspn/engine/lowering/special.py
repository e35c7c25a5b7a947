"""Functions that no primitive gives, in forms that keep their digits over the whole range."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from rspn.engine.lowering.arithmetic import power, round_half_to_even
from rspn.engine.lowering.terms import RULES, Term, rule
from rspn.errors import NotFusable

HUGE = 1e9
"""Its square is still a float32, beside which 1 is lost even in float64."""
SHIFT = 8
"""The gamma functions are found this much further on, where Stirling's series is exact."""
BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6)
"""B₂, B₄ and so on."""


def _polynomial(x: Term, coefficients: Sequence[float]) -> Any:
    first, *others = coefficients
    return first + x * _polynomial(x, others) if others else first


def _signed(size: Term, x: Term) -> Term:
    return (x < 0).where(-size, size)


@rule("hypot")
def hypot(a: Term, b: Term) -> Term:
    a, b = abs(a), abs(b)
    large = a.apply("max", b)
    ratio = a.apply("min", b) / large.equals(0).where(1, large)
    infinite = a.equals(math.inf).where(1, b.equals(math.inf))
    return infinite.where(math.inf, large * (1 + ratio * ratio).apply("sqrt"))


@rule("sinh")
def sinh(x: Term) -> Term:
    """As 2 sinh(x/2) cosh(x/2), which overflows no sooner than the result."""
    more, less = (x / 2).apply("expm1"), (x / -2).apply("expm1")
    return (more - less) / 2 * (more + less + 2)


@rule("cosh")
def cosh(x: Term) -> Term:
    root = (abs(x) / 2).apply("exp")
    return root / 2 * root + 0.5 / root / root


@rule("asinh")
def asinh(x: Term) -> Term:
    size = abs(x).apply("min", HUGE)
    near = (size + size * size / (1 + (1 + size * size).apply("sqrt"))).apply("log1p")
    return _signed(near + _log_beyond_huge(abs(x)), x)


@rule("acosh")
def acosh(x: Term) -> Term:
    past = x.apply("min", HUGE) - 1
    near = (past + past.apply("sqrt") * (past + 2).apply("sqrt")).apply("log1p")
    return near + _log_beyond_huge(x)


def _log_beyond_huge(x: Term) -> Term:
    return (x / HUGE).apply("max", 1).apply("log")


def _logarithm(x: Term, base: int) -> Term:
    """Exact at the base's powers, which a floor or a ceiling would otherwise miss."""
    found = x.apply("log") / math.log(base)
    whole = (found + 0.5).apply("floor")
    return power(base, whole).equals(x).where(whole, found)


@rule("logaddexp")
def logaddexp(a: Term, b: Term) -> Term:
    gap = a.equals(b).where(0, -abs(a - b))  # two equal infinities have no difference
    return a.apply("max", b) + gap.apply("exp").apply("log1p")


def _reflected(x: Term) -> tuple[Term, Term, Term]:
    """Whether x is negative; 1 − x if so, or else x; and π times x's distance from an integer."""
    negative = x < 0
    return negative, negative.where(1 - x, x), math.pi * (x - round_half_to_even(x))


@rule("lgamma")
def lgamma(x: Term) -> Term:
    negative, y, angle = _reflected(x)
    # Γ(y) = Γ(z) / (y (y + 1) ... (z − 1)). Dividing each factor by z keeps the terms small.
    z = y + SHIFT
    inverse = 1 / z
    factors = functools.reduce(Term.__mul__, [(y + k) * inverse for k in range(1, SHIFT)])
    terms = [b / (2 * k * (2 * k - 1)) for k, b in enumerate(BERNOULLI, 1)]
    series = inverse * _polynomial(inverse * inverse, terms) + (math.log(2 * math.pi) / 2 - SHIFT)
    found = (y + 0.5) * (z.apply("log") - 1) + (series + 0.5 - factors.apply("log"))
    found = ((y - 1) * (y - 2)).equals(0).where(0, found - y.apply("log"))
    sine = negative.where(abs(angle.apply("sin")), 1)
    found = negative.where(math.log(math.pi) - sine.apply("log") - found, found)
    return abs(x).equals(math.inf).where(math.inf, found)


@rule("digamma")
def digamma(x: Term) -> Term:
    negative, y, angle = _reflected(x)
    z = y + SHIFT
    square = 1 / (z * z)
    series = square * _polynomial(square, [b / (2 * k) for k, b in enumerate(BERNOULLI, 1)])
    found = z.apply("log") - 0.5 / z - series - sum(1 / (y + k) for k in range(SHIFT))
    cotangent = angle.equals(0).where(math.nan, angle.apply("cos") / angle.apply("sin"))
    return found - negative.where(math.pi * cotangent, 0)


@rule("polygamma")
def polygamma(order: int, x: Term) -> Term:
    if order != 1:
        raise NotFusable(f"the generator lacks polygamma of order {order}")
    negative, y, angle = _reflected(x)
    inverse = 1 / (y + SHIFT)
    series = inverse * (1 + inverse * (0.5 + inverse * _polynomial(inverse * inverse, BERNOULLI)))
    found = series + sum(power(y + k, -2) for k in range(SHIFT))
    return negative.where(power(math.pi / angle.apply("sin"), 2) - found, found)


@rule("erfinv")
def erfinv(x: Term) -> Term:
    """Winitzki's guess, which is within 0.2%, and two of Halley's steps."""
    size = abs(x)
    log = (size < 0.5).where((-size * size).apply("log1p"), ((1 - size) * (1 + size)).apply("log"))
    middle, rest = 2 / (math.pi * 0.147) + log / 2, -log / 0.147
    found = (rest / ((middle * middle + rest).apply("sqrt") + middle)).apply("sqrt")
    for _ in range(2):
        miss = (size < 0.5).where(found.apply("erf") - size, (1 - size) - found.apply("erfc"))
        slope = 2 / math.sqrt(math.pi) * (-found * found).apply("exp")
        found = found - miss / (slope + found * miss)
    return _signed(size.equals(1).where(math.inf, found), x)


@rule("special_erfcx")
def scaled_erfc(x: Term) -> Term:
    """Far out, where erfc underflows, by Laplace's continued fraction."""
    near, far = x.apply("min", 4), x.apply("max", 4)
    fraction = far
    for k in range(20, 0, -1):
        fraction = far + k / 2 / fraction
    direct = (near * near).apply("exp") * near.apply("erfc")
    return (x < 4).where(direct, 1 / math.sqrt(math.pi) / fraction)


def _other_side(x: Term) -> Term:
    return ((1 - x) * (1 + x)).apply("sqrt")


RULES.update(
    atan=lambda x: x.apply("atan2", 1),
    asin=lambda x: x.apply("atan2", _other_side(x)),
    acos=lambda x: _other_side(x).apply("atan2", x),
    atanh=lambda x: (x.apply("log1p") - (-x).apply("log1p")) / 2,
    log2=lambda x: _logarithm(x, 2),
    log10=lambda x: _logarithm(x, 10),
)
