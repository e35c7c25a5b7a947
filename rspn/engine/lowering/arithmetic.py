"""Element-wise operations."""

import math
from typing import Any

import numpy as np

from rspn.engine.lowering.terms import RULES, Rule, Term, rule
from rspn.engine.program import UNARY
from rspn.errors import NotFusable


def _terms(*operands: Any) -> list[Term]:
    writer = next(operand.writer for operand in operands if isinstance(operand, Term))
    return [writer.term(operand) for operand in operands]


def _primitive(op: str) -> Rule:
    def lower(*operands: Any) -> Term:
        first, *others = _terms(*operands)
        return first.apply(op, *others)

    return lower


RULES.update({op: _primitive(op) for op in (*UNARY, "lt", "le", "eq", "where", "atan2")})
RULES.update(
    maximum=_primitive("max"),
    minimum=_primitive("min"),
    remainder=_primitive("mod"),
    clamp_min=_primitive("max"),
    clamp_max=_primitive("min"),
    gt=lambda a, b: a > b,
    ge=lambda a, b: a >= b,
    ne=lambda a, b: 1 - a.equals(b),
    add=lambda a, b, alpha=1: a + b * alpha,
    sub=lambda a, b, alpha=1: a - b * alpha,
    mul=lambda a, b: a * b,
    hardtanh=lambda x, low=-1, high=1: clamp(x, low, high),
    hardtanh_backward=lambda grad, x, low, high: (x > low).where(x < high, 0).where(grad, 0),
    rsub=lambda a, b, alpha=1: b - a * alpha,
    reciprocal=lambda x: 1 / x,
    rsqrt=lambda x: 1 / x.apply("sqrt"),
    ceil=lambda x: -(-x).apply("floor"),
    trunc=lambda x: truncated(x),
    sign=lambda x: (x > 0) - (x < 0),
    sgn=lambda x: (x > 0) - (x < 0),
    isnan=Term.isnan,
    isinf=lambda x: x.apply("abs").equals(math.inf),
    signbit=lambda x: (x < 0).where(1, 1 / x < 0),
    copysign=lambda a, b: RULES["signbit"](a.writer.term(b)).where(-abs(a), abs(a)),
    fmax=lambda a, b: a.isnan().where(b, b.isnan().where(a, a.apply("max", b))),
    fmin=lambda a, b: a.isnan().where(b, b.isnan().where(a, a.apply("min", b))),
    angle=lambda x: x.isnan().where(x, (x < 0) * math.pi),
    exp2=lambda x: power(2, x),
    hardshrink_backward=lambda grad, x, bound: (x.apply("abs") <= bound).where(0, grad),
    softshrink_backward=lambda grad, x, bound: (x.apply("abs") <= bound).where(0, grad),
    tan=lambda x: x.apply("sin") / x.apply("cos"),
    relu=lambda x: x.apply("max", 0),
    logical_not=lambda x: x.equals(0),
    logical_and=lambda a, b: a.where(b.where(1, 0), 0),
    logical_or=lambda a, b: a.where(1, b.where(1, 0)),
    logical_xor=lambda a, b: 1 - a.equals(0).equals(b.equals(0)),
    masked_fill=lambda x, mask, value: mask.where(value, x),
    addcmul=lambda x, a, b, value=1: x + a * b * value,
    addcdiv=lambda x, a, b, value=1: x + a / b * value,
    silu=lambda x: x * x.apply("sigmoid"),
    leaky_relu=lambda x, slope=0.01: (x > 0).where(x, x * slope),
    tanh_backward=lambda grad, y: grad * (1 - y * y),
    sigmoid_backward=lambda grad, y: grad * ((1 - y) * y),
    threshold_backward=lambda grad, x, threshold: (x <= threshold).where(0, grad),
)


def truncated(x: Term) -> Term:
    return (x < 0).where(-(-x).apply("floor"), x.apply("floor"))


@rule("div")
def divide(a: Term, b: Any, rounding_mode: str | None = None) -> Term:
    if rounding_mode is None:
        return a / b
    return floor_divide(a, b) if rounding_mode == "floor" else truncated(a / b)


@rule("fmod")
def fmod(a: Any, b: Any) -> Term:
    a, b = _terms(a, b)
    rest = abs(a).apply("mod", abs(b))
    return (a < 0).where(-rest, rest)


@rule("floor_divide")
def floor_divide(a: Any, b: Any) -> Term:
    """As Python's. The quotient itself may round up to a whole number, as 1 / 0.1 does."""
    a, b = _terms(a, b)
    rest = fmod(a, b)
    near = (a - rest) / b - (b < 0).where(rest > 0, rest < 0)
    below = near.apply("floor")
    return b.equals(0).where(a / b, below + (near - below > 0.5))


@rule("lerp")
def lerp(a: Term, b: Term, weight: Any) -> Term:
    """From the nearer end, so that each end is met exactly."""
    if not isinstance(weight, Term):
        return a + (b - a) * weight if abs(weight) < 0.5 else b - (b - a) * (1 - weight)
    near = abs(weight) < 0.5
    return near.where(a, b) + (b - a) * near.where(weight, weight - 1)


@rule("pow")
def power(base: Any, exponent: Any) -> Term:
    if isinstance(exponent, Term):
        return exponent.writer.term(base).apply("pow", exponent)
    if exponent == 0.5:
        return base.apply("sqrt")
    if exponent == -0.5:
        return 1 / base.apply("sqrt")
    if exponent in (-3, -2, -1):
        return 1 / power(base, -exponent)
    if exponent in (0, 1, 2, 3, 4):
        return math.prod([base] * int(exponent), start=base.writer.term(np.ones(base.shape)))
    return base.apply("pow", exponent)


@rule("round")
def round_half_to_even(x: Term, decimals: int = 0) -> Term:
    scale = 10 ** abs(decimals)
    x = x * scale if decimals >= 0 else x / scale
    below = x.apply("floor")
    odd = below - 2 * (below / 2).apply("floor")
    whole = below + (x - below).equals(0.5).where(odd, x - below > 0.5)
    return whole / scale if decimals >= 0 else whole * scale


@rule("clamp")
def clamp(x: Term, low: Any = None, high: Any = None) -> Term:
    x = x if low is None else x.apply("max", low)
    return x if high is None else x.apply("min", high)


@rule("softplus")
def softplus(x: Term, beta: float = 1, threshold: float = 20) -> Term:
    scaled = x * beta
    smooth = scaled.apply("min", threshold).apply("exp").apply("log1p") / beta
    return (scaled > threshold).where(x, smooth)


@rule("elu")
def elu(x: Term, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Term:
    return (x > 0).where(x, (x.apply("min", 0) * input_scale).apply("expm1") * alpha) * scale


@rule("gelu")
def gelu(x: Term, approximate: str = "none") -> Term:
    if approximate == "tanh":
        gate = (math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)).apply("tanh")
    else:
        gate = (x * math.sqrt(0.5)).apply("erf")
    return 0.5 * x * (1 + gate)


@rule("rrelu_with_noise_backward")
def random_slopes_backward(
    grad: Term, x: Term, slopes: Term, low: float, high: float, training: bool, _: bool
) -> Term:
    return grad * (slopes if training else (x > 0).where(1, (low + high) / 2))


def _on_truth_values(logical: str) -> Rule:
    def lower(*operands: Any) -> Term:
        if any(x.whole if isinstance(x, Term) else type(x) is int for x in operands):
            raise NotFusable("bitwise operations work only on truth values")
        return RULES[logical](*map(operands[0].writer.term, operands))

    return lower


RULES.update(
    {f"bitwise_{name}": _on_truth_values(f"logical_{name}") for name in ("and", "or", "xor", "not")}
)
