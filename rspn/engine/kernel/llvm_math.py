"""The element-wise primitives as LLVM instructions, on one float or a vector of them.

Library calls do not vectorise, so the common functions are polynomials, accurate to a few units
in the last place. No flag here lets LLVM assume that NaN and infinity are absent.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
import torch
from llvmlite import ir

from rspn.engine.kernel.llvm_blocks import INT32, call, is_set, variable

FUSABLE = ("contract",)
PI = Fraction("3.14159265358979323846264338327950288419716939937510")


class Arithmetic:
    """Builds instructions on values of one LLVM type."""

    def __init__(self, builder: ir.IRBuilder, kind: ir.Type) -> None:
        self.builder, self.kind = builder, kind
        self.count: int = getattr(kind, "count", 1)
        self.scalar = getattr(kind, "element", kind)
        self.single = isinstance(self.scalar, ir.FloatType)
        self.fraction = 23 if self.single else 52
        integer = ir.IntType(32 if self.single else 64)
        self.whole = ir.VectorType(integer, self.count) if self.count > 1 else integer

    def number(self, value: Any) -> ir.Value:
        return value if isinstance(value, ir.Value) else _filled(self.kind, float(value))

    def splat(self, scalar: ir.Value) -> ir.Value:
        if self.count == 1:
            return scalar
        first = self.builder.insert_element(self.kind(None), scalar, INT32(0))
        return self.builder.shuffle_vector(first, first, self.mask([0] * self.count))

    def mask(self, lanes: list[int]) -> ir.Constant:
        return ir.VectorType(INT32, len(lanes))(lanes)

    def lanes(self, x: ir.Value) -> list[ir.Value]:
        if self.count == 1:
            return [x]
        return [self.builder.extract_element(x, INT32(n)) for n in range(self.count)]

    def add(self, a: Any, b: Any) -> ir.Value:
        return self.builder.fadd(self.number(a), self.number(b), flags=FUSABLE)

    def sub(self, a: Any, b: Any) -> ir.Value:
        return self.builder.fsub(self.number(a), self.number(b), flags=FUSABLE)

    def mul(self, a: Any, b: Any) -> ir.Value:
        return self.builder.fmul(self.number(a), self.number(b), flags=FUSABLE)

    def div(self, a: Any, b: Any) -> ir.Value:
        return self.builder.fdiv(self.number(a), self.number(b))

    def tally(self, total: ir.Value, x: ir.Value) -> ir.Value:
        """An addition that may be reordered, so that a long sum can run on vectors."""
        return self.builder.fadd(total, x, flags=(*FUSABLE, "reassoc"))

    def across(self, x: ir.Value) -> ir.Value:
        """The sum of a vector's numbers."""
        if self.count == 1:
            return x
        name = f"llvm.vector.reduce.fadd.v{self.count}f{32 if self.single else 64}"
        total = self.call(name, self.scalar(0), x)
        total.fastmath.add("reassoc")
        return total

    def pick(self, comparison: str, a: Any, b: Any, chosen: Any, otherwise: Any) -> ir.Value:
        holds = self.builder.fcmp_ordered(comparison, self.number(a), self.number(b))
        return self.builder.select(holds, self.number(chosen), self.number(otherwise))

    def extreme(self, comparison: str, a: ir.Value, b: ir.Value) -> ir.Value:
        return self.pick("==", a, a, self.pick(comparison, a, b, a, b), a)

    def clamp(self, x: ir.Value, low: float, high: float) -> ir.Value:
        x = self.pick("<", x, low, low, x)
        return self.pick(">", x, high, high, x)

    def call(self, name: str, *operands: ir.Value) -> ir.Value:
        return call(self.builder, name, operands[0].type, operands)

    def intrinsic(self, name: str, *operands: ir.Value) -> ir.Value:
        vector = f"v{self.count}" if self.count > 1 else ""
        return self.call(f"llvm.{name}.{vector}f{32 if self.single else 64}", *operands)

    def erf(self, x: ir.Value) -> ir.Value:
        powers = range(11 if self.single else 19)
        terms = [
            2 / math.sqrt(math.pi) * (-1) ** k / math.factorial(k) / (2 * k + 1) for k in powers
        ]
        near = self.mul(x, self._polynomial(self.mul(x, x), terms))
        size = self.intrinsic("fabs", x)
        far = self.intrinsic("copysign", self.sub(1, self._tail(size)), x)
        return self.pick("<", size, 1, near, far)

    def erfc(self, x: ir.Value) -> ir.Value:
        tail = self._tail(self.intrinsic("fabs", x))
        return self.pick("<", x, 0, self.sub(2, tail), tail)

    def _tail(self, x: ir.Value) -> ir.Value:
        """erfc x = exp(−x²) t P(t) for x ≥ 0, where t = 2 / (2 + x)."""
        x = self.clamp(x, 0, 30)
        t, square = self.div(2, self.add(2, x)), self.builder.fmul(x, x)
        lost = self.intrinsic("fma", x, x, self.builder.fneg(square))
        series = self._polynomial(
            self.sub(self.add(t, t), 1), _tail_terms(10 if self.single else 24)
        )
        decay = self.mul(self.exp(self.builder.fneg(square)), self.sub(1, lost))
        return self.mul(decay, self.mul(t, series))

    def mod(self, a: ir.Value, b: ir.Value) -> ir.Value:
        """A fused multiplication loses nothing, while the quotient's floor is off by at most 1."""
        builder, quotient = self.builder, self.intrinsic("floor", self.div(a, b))
        rest = self.intrinsic("fma", builder.fneg(quotient), b, a)
        size = self.add(self.intrinsic("fabs", quotient), self.sub(rest, rest))  # or NaN
        rest = self._within(size, 0, 2**self.fraction, rest, lambda: builder.frem(a, b))
        agrees = self.mul(rest, self.intrinsic("copysign", self.number(1), b))
        return self.pick("<", agrees, 0, self.add(rest, b), rest)

    def atan2(self, y: ir.Value, x: ir.Value) -> ir.Value:
        """By symmetry, from an angle within π/8 of 0 or of π/4."""
        up, along = self.intrinsic("fabs", y), self.intrinsic("fabs", x)
        slope = self.div(self.extreme("<", up, along), self.extreme(">", up, along))
        slope = self.pick("==", up, along, self.pick("==", up, 0, 0, 1), slope)
        bend = math.tan(math.pi / 8)
        t = self.pick(">", slope, bend, self.div(self.sub(slope, 1), self.add(slope, 1)), slope)
        terms = [(-1) ** k / (2 * k + 1) for k in range(9 if self.single else 20)]
        angle = self.mul(t, self._polynomial(self.mul(t, t), terms))
        angle = self.add(angle, self.pick(">", slope, bend, math.pi / 4, 0))
        angle = self.pick(">", up, along, self.sub(math.pi / 2, angle), angle)
        side = self.intrinsic("copysign", self.number(1), x)
        return self.intrinsic(
            "copysign", self.pick("<", side, 0, self.sub(math.pi, angle), angle), y
        )

    def expm1(self, x: ir.Value) -> ir.Value:
        high = 88.7228 if self.single else 709.782
        half_scale, rest = self._split_exponential(self.clamp(x, -80, high), halved=True)
        half = self.add(self.mul(half_scale, rest), self.sub(half_scale, 0.5))
        near = self.pick("==", half_scale, 0.5, rest, self.add(half, half))
        return self.pick(">", x, high, math.inf, near)

    def log1p(self, x: ir.Value) -> ir.Value:
        """log u is exact for the x that u = 1 + x holds, and the slope mends the difference."""
        u = self.builder.fadd(self.number(1), x)
        held, result = self.builder.fsub(u, self.number(1)), self.log(u)
        mended = self.pick("==", held, 0, x, self.mul(result, self.div(x, held)))
        return self.pick("==", held, x, result, mended)

    def exp(self, x: ir.Value) -> ir.Value:
        low, high = (-86.5, 88.7228) if self.single else (-707.5, 709.782)
        half_scale, rest = self._split_exponential(self.clamp(x, low, high), halved=True)
        result = self.mul(self.add(self.mul(rest, 2), 2), half_scale)
        return self.pick("<", x, low, 0, self.pick(">", x, high, math.inf, result))

    def sigmoid(self, x: ir.Value) -> ir.Value:
        """At the top of this range 2ⁿ is infinite, so the result is exactly 0."""
        exponent = self.clamp(self.builder.fneg(x), -80, 88.9 if self.single else 710)
        scale, rest = self._split_exponential(exponent, halved=False)
        return self.div(1, self.add(1, self.mul(scale, self.add(rest, 1))))

    def tanh(self, x: ir.Value) -> ir.Value:
        scale, rest = self._split_exponential(self.clamp(self.add(x, x), -40, 40), halved=False)
        expm1 = self.add(self.mul(scale, rest), self.sub(scale, 1))
        return self.div(expm1, self.add(expm1, 2))

    def log(self, x: ir.Value) -> ir.Value:
        """x = 2ⁿ m with m near 1, and log m = 2 atanh((m − 1) / (m + 1))."""
        builder, whole = self.builder, self.whole
        bits = builder.bitcast(x, whole)
        above = builder.sub(bits, builder.bitcast(self.number(math.sqrt(0.5)), whole))
        n = builder.ashr(above, _filled(whole, self.fraction))
        m = builder.bitcast(
            builder.sub(bits, builder.shl(n, _filled(whole, self.fraction))), self.kind
        )
        ratio = self.div(self.sub(m, 1), self.add(m, 1))
        terms = [2 / power for power in range(1, 10 if self.single else 22, 2)]
        series = self.mul(ratio, self._polynomial(self.mul(ratio, ratio), terms))
        result = self.add(self.mul(builder.sitofp(n, self.kind), math.log(2)), series)
        return self._within(x, 1e-37, 1e37, result, lambda: self.intrinsic("log", x))

    def sin(self, x: ir.Value) -> ir.Value:
        return self._within(x, -8000, 8000, self._wave(x, 0), lambda: self.intrinsic("sin", x))

    def cos(self, x: ir.Value) -> ir.Value:
        return self._within(x, -8000, 8000, self._wave(x, 0.5), lambda: self.intrinsic("cos", x))

    def _wave(self, x: ir.Value, turn: float) -> ir.Value:
        """sin(x + turn π), as ± sin r for r = x − (n − turn) π."""
        n, shifted = self._rounded(self.add(self.mul(x, 1 / math.pi), turn))
        rest = PI
        for _ in range(4):  # π in parts short enough that n times each is exact
            mantissa, exponent = math.frexp(rest)
            kept = self.fraction - 13
            part = math.ldexp(round(math.ldexp(mantissa, kept)), exponent - kept)
            x, rest = self.sub(x, self.mul(self.sub(n, turn), part)), rest - Fraction(part)
        x = self.sub(x, self.mul(self.sub(n, turn), float(rest)))
        terms = [(-1) ** k / math.factorial(2 * k + 1) for k in range(7 if self.single else 11)]
        size = self.builder.bitcast(
            self.mul(x, self._polynomial(self.mul(x, x), terms)), self.whole
        )
        sign = self.builder.shl(shifted, _filled(self.whole, 31 if self.single else 63))
        return self.builder.bitcast(self.builder.xor(size, sign), self.kind)

    def _within(
        self, x: ir.Value, low: float, high: float, result: ir.Value, library: Callable[[], Any]
    ) -> ir.Value:
        """`result` where x is in its range, and the library's answer elsewhere."""
        builder = self.builder
        outside = builder.fcmp_unordered("!=", x, self.clamp(x, low, high))
        slot = variable(builder, result)
        anywhere = is_set(builder, builder.bitcast(outside, ir.IntType(self.count)))
        with builder.if_then(anywhere, likely=False):
            builder.store(builder.select(outside, library(), result), slot)
        return builder.load(slot)

    def _polynomial(self, x: ir.Value, coefficients: list[float]) -> ir.Value:
        total = self.number(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = self.add(self.mul(total, x), coefficient)
        return total

    def _rounded(self, x: ir.Value) -> tuple[ir.Value, ir.Value]:
        """The nearest whole number, and an integer that holds it in its lowest bits."""
        rounder = 1.5 * 2**self.fraction
        shifted = self.add(x, rounder)
        return self.sub(shifted, rounder), self.builder.bitcast(shifted, self.whole)

    def _split_exponential(self, x: ir.Value, halved: bool) -> tuple[ir.Value, ir.Value]:
        """(2ⁿ, r) with exp(x) = 2ⁿ (1 + r). Halving 2ⁿ keeps the largest n from overflowing."""
        bias, degree = (127, 7) if self.single else (1023, 13)
        n, shifted = self._rounded(self.mul(x, 1 / math.log(2)))
        # ln 2 in two parts, the first short enough that n times it is exact.
        small = self.sub(self.sub(x, self.mul(n, 0.693359375)), self.mul(n, -2.1219444005469058e-4))
        series = self._polynomial(small, [1 / math.factorial(k + 1) for k in range(degree)])
        exponent = self.builder.add(shifted, _filled(self.whole, bias - halved))
        scale = self.builder.shl(exponent, _filled(self.whole, self.fraction))
        return self.builder.bitcast(scale, self.kind), self.mul(series, small)


def _tail_terms(degree: int) -> list[float]:
    """The coefficients of `_tail`'s P in powers of 2t − 1, by Chebyshev interpolation."""

    def exact(y: Any) -> Any:
        t = (y + 1) / 2
        return torch.special.erfcx(torch.from_numpy(2 / t - 2)).numpy() / t

    chebyshev = np.polynomial.chebyshev
    return chebyshev.cheb2poly(chebyshev.chebinterpolate(exact, degree)).tolist()


def _filled(kind: ir.Type, value: float) -> ir.Constant:
    return kind([value] * kind.count if isinstance(kind, ir.VectorType) else value)


def _library(name: str) -> Callable[..., ir.Value]:
    return lambda arithmetic, *operands: arithmetic.intrinsic(name, *operands)


LONG = (
    *("exp", "expm1", "log", "log1p", "sigmoid", "tanh"),
    *("erf", "erfc", "sin", "cos", "atan2", "mod"),
)
_OWN = ("add", "sub", "mul", "div", "tally", *LONG)
INSTRUCTIONS: dict[str, Callable[..., ir.Value]] = {
    **{op: getattr(Arithmetic, op) for op in _OWN},
    **{op: _library(op) for op in ("floor", "sqrt", "pow")},
    "abs": _library("fabs"),
    "neg": lambda arithmetic, x: arithmetic.builder.fneg(x),
    "max": lambda arithmetic, a, b: arithmetic.extreme(">", a, b),
    "min": lambda arithmetic, a, b: arithmetic.extreme("<", a, b),
    "lt": lambda arithmetic, a, b: arithmetic.pick("<", a, b, 1, 0),
    "le": lambda arithmetic, a, b: arithmetic.pick("<=", a, b, 1, 0),
    "eq": lambda arithmetic, a, b: arithmetic.pick("==", a, b, 1, 0),
    "where": lambda arithmetic, condition, a, b: arithmetic.pick("==", condition, 0, b, a),
}
