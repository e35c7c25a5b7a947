"""Inverse trigonometric and hyperbolic functions, which no primitive gives."""

import math

from rspn.engine.lowering.arithmetic import clamp, log1p
from rspn.engine.lowering.terms import RULES, Term, rule

HUGE = 1e18
"""Its square is still a float32, and its inverse is lost beside 1 even in float64."""


@rule("atan2")
def angle(y: Term, x: Term) -> Term:
    """A guess that is within 0.08, and three of Newton's steps, each of which cubes the error."""
    y, x = clamp(y, -HUGE, HUGE), clamp(x, -HUGE, HUGE)
    size = x.apply("abs") + y.apply("abs")
    guess = math.pi / 2 * (y.apply("abs") + (x.apply("abs") - x)) / size
    found = (y < 0).where(-guess, guess)
    for _ in range(3):
        sine, cosine = found.apply("sin"), found.apply("cos")
        found = found - (x * sine - y * cosine) / (x * cosine + y * sine)
    return size.equals(0).where(0, found)


@rule("asinh")
def asinh(x: Term) -> Term:
    size = x.apply("abs")
    within = size.apply("min", HUGE)
    found = log1p(size + size * (within / (1 + (1 + within * within).apply("sqrt"))))
    return (x < 0).where(-found, found)


def _other_side(x: Term) -> Term:
    return ((1 - x) * (1 + x)).apply("sqrt")


RULES.update(
    atan=lambda x: angle(x, x.writer.term(1.0)),
    asin=lambda x: angle(x, _other_side(x)),
    acos=lambda x: angle(_other_side(x), x),
    atanh=lambda x: (log1p(x) - log1p(-x)) / 2,
)
