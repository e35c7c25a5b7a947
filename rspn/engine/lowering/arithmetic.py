"""Element-wise operations."""

import math
from typing import Any

import numpy as np
import torch

from rspn.engine.lowering.terms import RULES, Rule, Term, rule
from rspn.engine.program import UNARY
from rspn.errors import NotFusable


def _primitive(op: str) -> Rule:
    def lower(*operands: Any) -> Term:
        writer = next(operand.writer for operand in operands if isinstance(operand, Term))
        return writer.elementwise(op, *operands)

    return lower


RULES.update({op: _primitive(op) for op in (*UNARY, "lt", "le", "eq", "where")})
RULES.update(
    maximum=_primitive("max"),
    minimum=_primitive("min"),
    clamp_min=_primitive("max"),
    clamp_max=_primitive("min"),
    gt=lambda a, b: a > b,
    ge=lambda a, b: a >= b,
    ne=lambda a, b: 1 - a.equals(b),
    add=lambda a, b, alpha=1: a + b * alpha,
    sub=lambda a, b, alpha=1: a - b * alpha,
    mul=lambda a, b: a * b,
    hardtanh=lambda x, low=-1, high=1: clamp(x, low, high),
    sinh=lambda x: (expm1(x) - expm1(-x)) / 2,
    cosh=lambda x: (x.apply("exp") + (-x).apply("exp")) / 2,
    rsub=lambda a, b, alpha=1: b - a * alpha,
    reciprocal=lambda x: 1 / x,
    rsqrt=lambda x: 1 / x.apply("sqrt"),
    ceil=lambda x: -(-x).apply("floor"),
    trunc=lambda x: truncated(x),
    sign=lambda x: (x > 0) - (x < 0),
    sgn=lambda x: (x > 0) - (x < 0),
    isnan=lambda x: 1 - x.equals(x),
    isinf=lambda x: x.apply("abs").equals(math.inf),
    log2=lambda x: x.apply("log") / math.log(2),
    exp2=lambda x: (x * math.log(2)).apply("exp"),
    hypot=lambda a, b: (a * a + b * b).apply("sqrt"),
    hardshrink_backward=lambda grad, x, bound: (x.apply("abs") <= bound).where(0, grad),
    softshrink_backward=lambda grad, x, bound: (x.apply("abs") <= bound).where(0, grad),
    log10=lambda x: x.apply("log") / math.log(10),
    tan=lambda x: x.apply("sin") / x.apply("cos"),
    relu=lambda x: x.apply("max", 0),
    logical_not=lambda x: x.equals(0),
    logical_and=lambda a, b: a.where(b.where(1, 0), 0),
    logical_or=lambda a, b: a.where(1, b.where(1, 0)),
    logical_xor=lambda a, b: 1 - a.equals(0).equals(b.equals(0)),
    masked_fill=lambda x, mask, value: mask.where(value, x),
    floor_divide=lambda a, b: (a / b).apply("floor"),
    remainder=lambda a, b: a - (a / b).apply("floor") * b,
    fmod=lambda a, b: a - truncated(a / b) * b,
    lerp=lambda a, b, weight: a + (b - a) * weight,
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


def check_integers(name: str, operands: list[Any], dtype: torch.dtype) -> None:
    """Refuse integer arithmetic that could soon pass what a float holds exactly."""
    terms = [operand for operand in operands if isinstance(operand, Term)]
    numbers = [operand for operand in operands if isinstance(operand, int | float)]
    if not all(term.whole for term in terms) or any(isinstance(n, float) for n in numbers):
        return
    constants = [*numbers, *(term.known for term in terms if term.known is not None)]
    largest = max((np.abs(constant).max(initial=0) for constant in constants), default=math.inf)
    if name in ("mul", "pow", "prod", "cumprod") and largest > 1:
        raise NotFusable("a product of integers can pass what a float holds exactly")
    if (
        name in ("add", "sub", "rsub", "remainder", "fmod")
        and math.inf > largest > 0.5 / torch.finfo(dtype).eps
    ):
        raise NotFusable(f"the integer {largest} is too large to be held exactly in {dtype}")


@rule("div")
def divide(a: Term, b: Any, rounding_mode: str | None = None) -> Term:
    if rounding_mode is None:
        return a / b
    return (a / b).apply("floor") if rounding_mode == "floor" else truncated(a / b)


@rule("pow")
def power(base: Any, exponent: Any) -> Term:
    if isinstance(exponent, Term):
        return exponent.writer.term(base).apply("pow", exponent)
    if exponent == 0.5:
        return base.apply("sqrt")
    if exponent in (-3, -2, -1):
        return 1 / power(base, -exponent)
    if exponent in (0, 1, 2, 3, 4):
        return math.prod([base] * int(exponent), start=base.writer.term(np.ones(base.shape)))
    return base.apply("pow", exponent)


@rule("round")
def round_half_to_even(x: Term, decimals: int = 0) -> Term:
    x = x * 10**decimals
    below = x.apply("floor")
    odd = below - 2 * (below / 2).apply("floor")
    return (below + (x - below).equals(0.5).where(odd, x - below > 0.5)) / 10**decimals


@rule("clamp")
def clamp(x: Term, low: Any = None, high: Any = None) -> Term:
    x = x if low is None else x.apply("max", low)
    return x if high is None else x.apply("min", high)


@rule("log1p")
def log1p(x: Term) -> Term:
    # Where 1 + x would round x away, the first terms of the series keep it.
    return (x.apply("abs") < 1e-3).where(x * (1 - x * (0.5 - x / 3)), (1 + x).apply("log"))


@rule("expm1")
def expm1(x: Term) -> Term:
    return (x.apply("abs") < 1e-3).where(x * (1 + x * (0.5 + x / 6)), x.apply("exp") - 1)


@rule("softplus")
def softplus(x: Term, beta: float = 1, threshold: float = 20) -> Term:
    scaled = x * beta
    smooth = log1p(scaled.apply("min", threshold).apply("exp")) / beta
    return (scaled > threshold).where(x, smooth)


@rule("elu")
def elu(x: Term, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Term:
    return (x > 0).where(x, expm1(x.apply("min", 0) * input_scale) * alpha) * scale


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
        if operands[0].whole:
            raise NotFusable("bitwise operations work only on truth values")
        return RULES[logical](*map(operands[0].writer.term, operands))

    return lower


RULES.update(
    {f"bitwise_{name}": _on_truth_values(f"logical_{name}") for name in ("and", "or", "xor", "not")}
)
