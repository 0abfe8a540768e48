"""Functions that the native engine builds from arithmetic: in SIMD, where a C call would serve one lane,
and where the C library has none."""

import math
import struct
from collections.abc import Callable, Sequence

from ...ir import Expr, Scalar, apply, cell, choose, floor, lift, log, select
from ...ir import statements as ir
from ...ir.builder import building, emit

Expansions = dict[str, Callable[[Expr], Expr]]

_LN2_HIGH, _LN2_LOW = (
    6.93147180369123816490e-01,
    1.90821492927058770002e-10,
)  # The first times an exponent is exact.
_ROUNDER = 1.5 * 2.0**52  # Adding it rounds to a whole number, which is then in the low bits of the sum.

# Near-minimax fits: (exp(r) - 1 - r) / r^2 for |r| <= ln(2) / 2,
# and (2 atanh(s) / s - 2) / s^2 as a polynomial in s^2 for |s| <= 3 - 2 sqrt(2).
_EXP = (
    0.5000000000000001,
    0.16666666666666669,
    0.04166666666662413,
    0.008333333333330062,
    0.0013888888917213717,
    0.00019841269863053618,
    2.4801521295954376e-05,
    2.7557268459997064e-06,
    2.7620088445409746e-07,
    2.510038549551032e-08,
)
_LOG = (
    0.666666666666667,
    0.39999999999899444,
    0.2857142862600327,
    0.22222211130259878,
    0.18182889455674947,
    0.15331710618210773,
    0.14616585424888623,
)


def _bits(x: float) -> int:
    return int(struct.unpack("q", struct.pack("d", x))[0])


def _polynomial(x: Expr, coefficients: Sequence[Scalar]) -> Expr:
    """By Estrin's scheme, whose chain of dependent operations is short."""
    if len(coefficients) == 1:
        return lift(coefficients[0])
    pairs = [coefficients[k : k + 2] for k in range(0, len(coefficients), 2)]
    return _polynomial(x * x, [pair[0] + x * pair[1] if len(pair) == 2 else pair[0] for pair in pairs])


def _reduce(x: Expr) -> tuple[Expr, Expr, Expr]:
    """p, a and b such that exp(x) = (1 + p) a b. Two powers of 2 reach the subnormals, and infinity."""
    x = select(x < -746, -746.0, x)
    x = select(x > 710, 710.0, x)
    k = (x * (1 / math.log(2)) + _ROUNDER) - _ROUNDER
    r = (x - k * _LN2_HIGH) - k * _LN2_LOW
    biased = _ROUNDER + 1023
    half = k * 0.5 + biased
    rest = (k - (half - biased)) + biased
    a, b = (apply("from_bits", apply("shift_left", apply("bits", each), 52)) for each in (half, rest))
    return r + (r * r) * _polynomial(r, _EXP), a, b


def _exp(x: Expr) -> Expr:
    p, a, b = _reduce(x)
    return (p * a + a) * b


def _expm1(x: Expr) -> Expr:
    p, a, b = _reduce(x)
    return select(x > 700, (p * a + a) * b, p * (a * b) + (a * b - 1))


def _tanh(x: Expr) -> Expr:
    t = _expm1(-2 * abs(x))
    return select(x < 0, t, -t) / (t + 2)


def _log_of_normal(x: Expr, shift: Scalar, correction: Scalar) -> Expr:
    """log(x) - shift ln(2) + correction, for x from the least normal number up; infinity and NaN pass through."""
    moved = apply("bits", x) + (_bits(1.0) - _bits(math.sqrt(0.5)))
    exponent = apply("from_bits", apply("shift_right", moved, 52) + _bits(2.0**52)) - (
        shift + (2.0**52 + 1023)
    )
    f = apply("from_bits", apply("bit_and", moved, 2**52 - 1) + _bits(math.sqrt(0.5))) - 1
    s = f / (2 + f)
    near_one = f - (s * (f - (s * s) * _polynomial(s * s, _LOG)) - (exponent * _LN2_LOW + correction))
    special = select(x < 0, math.nan, select(x.eq(0), -math.inf, x))
    return select((x > 0) & (x < math.inf), exponent * _LN2_HIGH + near_one, special)


def _log(x: Expr) -> Expr:
    subnormal = x < 2.0**-1022
    return _log_of_normal(x * select(subnormal, 2.0**54, 1.0), select(subnormal, 54.0, 0.0), 0.0)


def _log1p(x: Expr) -> Expr:
    rounded = 1 + x
    return _log_of_normal(rounded, 0.0, (x - (rounded - 1)) * (1 / rounded))


_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
_SHIFT = 10  # The asymptotic series is exact to rounding from here up.


def _polygamma(order: int, x: Expr) -> Expr:
    """The digamma function, or with `order` 1 or 2 that derivative of it."""
    z = select(x <= 0, 1 - x, x)
    inverse = 1 / (z + _SHIFT)
    series = [
        b * math.factorial(2 * k + order - 1) / math.factorial(2 * k) for k, b in enumerate(_BERNOULLI, 1)
    ]
    tail = 0.5 * math.factorial(order) * inverse + inverse**2 * _polynomial(inverse**2, series)
    far = inverse**order * (math.factorial(order - 1) + tail) if order else tail - log(z + _SHIFT)
    near = sum(((1 / (z + k)) ** (order + 1) for k in reversed(range(_SHIFT))), lift(0.0))
    positive = (far + math.factorial(order) * near) * (-1) ** (order + 1)

    def reflected() -> Expr:
        cot = 1 / apply("tan", math.pi * (x - floor(x + 0.5)))
        term = (-cot, 1 + cot * cot, -2 * cot * (1 + cot * cot))[order]
        return positive * (-1) ** order + math.pi ** (order + 1) * term

    return choose(x <= 0, reflected, lambda: positive)


_ANYWHERE: Expansions = {
    "digamma": lambda x: _polygamma(0, x),
    "trigamma": lambda x: _polygamma(1, x),
    "tetragamma": lambda x: _polygamma(2, x),
}
_IN_SIMD: Expansions = {"exp": _exp, "expm1": _expm1, "tanh": _tanh, "log": _log, "log1p": _log1p}


def expand(block: ir.Block) -> ir.Block:
    """Write these functions out. Every value keeps its name."""

    def in_simd(statement: ir.Statement) -> ir.Block:
        if isinstance(statement, ir.For) and statement.lanes > 1:
            return (ir.map_blocks(lambda body: _expanded(body, _IN_SIMD), statement),)
        return (statement,)

    return ir.rewrite(in_simd, _expanded(block, _ANYWHERE))


def _expanded(block: ir.Block, expansions: Expansions) -> ir.Block:
    def write_out(statement: ir.Statement) -> ir.Block:
        if not (isinstance(statement, ir.Let) and (build := expansions.get(statement.result.name))):
            return (statement,)
        with building() as written:
            emit(ir.Load(statement.result, cell(build(*statement.result.arguments)), ()))
        return tuple(written)

    return ir.rewrite(write_out, block)
