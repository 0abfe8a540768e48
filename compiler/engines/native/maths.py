"""Functions that the native engine builds from arithmetic: in SIMD, where a C call would serve one lane,
and where the C library has none."""

import math
import struct
from collections.abc import Callable, Sequence
from functools import partial

from ...ir import Expr, Scalar, apply, cell, floor, lift, log, select, when
from ...ir import statements as ir
from ...ir.builder import building, emit
from ...ir.ranges import is_in_unit_interval, is_nonpositive

Expansions = dict[str, Callable[..., Expr]]

# ln(2) in two parts, the first so short that its product with an exponent is exact.
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
_ROUNDER = 1.5 * 2.0**52  # Adding it rounds to a whole number, which is then in the low bits of the sum.
_LEAST_NORMAL = 2.0**-1022

# Chebyshev fits, constant term first.
# fmt: off
_EXP = (  # (exp(r) - 1 - r) / r^2, for |r| <= ln(2) / 2
    0.5000000000000001, 0.16666666666666669, 0.04166666666662413, 0.008333333333330062,
    0.0013888888917213717, 0.00019841269863053618, 2.4801521295954376e-05, 2.7557268459997064e-06,
    2.7620088445409746e-07, 2.510038549551032e-08,
)
_ATANH = (  # (2 atanh(s) / s - 2) / s^2 in powers of s^2, for |s| <= 3 - 2 sqrt(2)
    0.666666666666667, 0.39999999999899444, 0.2857142862600327, 0.22222211130259878, 0.18182889455674947,
    0.15331710618210773, 0.14616585424888623,
)
_WIDE_ATANH = (  # The same, for |s| <= 1/3
    0.6666666666666666, 0.40000000000014596, 0.2857142856710506, 0.22222222717801782, 0.18181789417326447,
    0.15385570592912243, 0.13314135550881162, 0.12001155182857778, 0.08800317650868773, 0.16164938169471338,
)
_LGAMMA = (  # lgamma(2 + t) / t, for t from -0.8 to 0.5
    0.42278433509846713, 0.3224670334241132, -0.06735230105319792, 0.020580808427782957,
    -0.007385551028693014, 0.002890510330838218, -0.001192753910854454, 0.0005096695222358357,
    -0.00022315477823041098, 9.945754416694133e-05, -4.4925966879122286e-05, 2.0507044792250572e-05,
    -9.4417476590674e-06, 4.3746509966527815e-06, -2.0276089214115114e-06, 9.629029910817256e-07,
    -4.838092014684349e-07, 1.7033657505384606e-07, -5.172233159215435e-08, 1.4641524935442496e-07,
    -2.4076563428402342e-08, -7.850593574381121e-08, -5.728806746439836e-08,
)
# fmt: on
_BERNOULLI = (1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6, -3617 / 510)
_ASYMPTOTIC = 10  # From here up, series in those numbers are exact to rounding.


def _bits(x: float) -> int:
    return int(struct.unpack("q", struct.pack("d", x))[0])


def _polynomial(x: Expr, coefficients: Sequence[Scalar]) -> Expr:
    """By Estrin's scheme, whose chain of dependent operations is short."""
    if len(coefficients) == 1:
        return lift(coefficients[0])
    pairs = [coefficients[k : k + 2] for k in range(0, len(coefficients), 2)]
    return _polynomial(x * x, [pair[0] + x * pair[1] if len(pair) == 2 else pair[0] for pair in pairs])


def _mended(value: Expr, is_right: Expr, name: str, *arguments: Expr) -> Expr:
    """`value`, but the C library's in the rare lanes where it is not right."""
    result = cell(value)
    with when(~is_right):
        result[()] = apply(f"rare_{name}", *arguments)
    return result[()]


def _power_of_two(biased: Expr) -> Expr:
    """From the exponent plus `_ROUNDER` + 1023."""
    return apply("from_bits", apply("shift_left", apply("bits", biased), 52))


def _reduce(x: Expr) -> tuple[Expr, Expr, Scalar]:
    """p, a and b such that exp(x) = (1 + p) a b. Two powers of 2 reach the subnormals, and infinity."""
    clamped = select(x < -746, -746.0, x)
    bias = _ROUNDER + 1023 + 64 * is_nonpositive(x)
    if not is_nonpositive(x):
        clamped = select(clamped > 710, 710.0, clamped)
    biased = clamped * (1 / math.log(2)) + bias
    k = biased - bias
    r = (clamped - k * _LN2_HIGH) - k * _LN2_LOW
    p = r + (r * r) * _polynomial(r, _EXP)
    if is_nonpositive(x):
        return p, _power_of_two(biased), 2.0**-64
    half = k * 0.5 + bias
    return p, _power_of_two(half), _power_of_two(biased - (half - bias))


def _exp(x: Expr) -> Expr:
    p, a, b = _reduce(x)
    return (p * a + a) * b


def _expm1(x: Expr) -> Expr:
    p, a, b = _reduce(x)
    return select(x > 700, (p * a + a) * b, p * (a * b) + (a * b - 1))


def _tanh(x: Expr) -> Expr:
    t = _expm1(-abs(x + x))
    return select(x < 0, t, -t) / (t + 2)


def _split(x: Expr) -> tuple[Expr, Expr]:
    """k and f such that a normal positive x is 2^k (1 + f), with 1 + f within a factor sqrt(2) of 1."""
    moved = apply("bits", x) + (_bits(1.0) - _bits(math.sqrt(0.5)))
    k = apply("from_bits", apply("shift_right", moved, 52) + _bits(2.0**52)) - (2.0**52 + 1023)
    return k, apply("from_bits", apply("bit_and", moved, 2**52 - 1) + _bits(math.sqrt(0.5))) - 1


def _log_near_one(f: Expr, fit: Sequence[float], small: Scalar = 0.0) -> Expr:
    """log(1 + f) + small"""
    s = f / (2 + f)
    return f - (s * (f - (s * s) * _polynomial(s * s, fit)) - small)


def _log_of_normal(x: Expr, small: Scalar = 0.0) -> Expr:
    k, f = _split(x)
    return k * _LN2_HIGH + _log_near_one(f, _ATANH, k * _LN2_LOW + small)


def _is_normal(x: Expr) -> Expr:
    return (x >= _LEAST_NORMAL) & (x < math.inf)


def _log(x: Expr) -> Expr:
    return _mended(_log_of_normal(x), _is_normal(x), "log", x)


def _log1p(x: Expr) -> Expr:
    if is_in_unit_interval(x):
        return _log_near_one(x, _WIDE_ATANH)
    rounded = 1 + x
    return _mended(
        _log_of_normal(rounded, (x - (rounded - 1)) * (1 / rounded)), _is_normal(rounded), "log", rounded
    )


def _power(base: Expr, exponent: Expr) -> Expr:
    """exp(exponent log(base)), with the logarithm and the product each kept as a sum of two reals."""
    k, f = _split(base)
    s = f * (inverse := 1 / (2 + f))
    s_low = (apply("fma", -s, 2 + f, f) - s * ((2 - (2 + f)) + f)) * inverse
    head = k * _LN2_HIGH + 2 * s
    tail = ((k * _LN2_HIGH - head) + 2 * s) + (k * _LN2_LOW + 2 * s_low + s**3 * _polynomial(s * s, _ATANH))
    high = head + tail
    product = exponent * high
    error = apply("fma", exponent, high, -product) + exponent * ((head - high) + tail)
    rough = _exp(product)
    return _mended(rough + rough * error, _is_normal(base) & (abs(product) < 40), "power", base, exponent)


def _lgamma(x: Expr) -> Expr:
    """Below `_ASYMPTOTIC`, by the recurrence from the nearest point of the fit."""
    is_low = x < 1.2
    t = x - select(is_low | (x > 2), floor(x + 0.5), 2.0)
    ratio = select(x < 0.5, x * (x + 1), select(is_low, x, 1.0))
    for k in range(1, _ASYMPTOTIC - 1):
        ratio *= select(x >= k + 1.5, x - k, 1.0)
    logarithm = _log_of_normal(select(x < _ASYMPTOTIC, ratio, x))
    near = t * (_LGAMMA[0] + t * _polynomial(t, _LGAMMA[1:])) + select(is_low, -logarithm, logarithm)
    series = _polynomial((1 / x) ** 2, [b / (2 * k * (2 * k - 1)) for k, b in enumerate(_BERNOULLI, 1)])
    far = (x - 0.5) * (logarithm - 1) + ((0.5 * math.log(2 * math.pi) - 0.5) + series * (1 / x))
    return _mended(select(x < _ASYMPTOTIC, near, far), _is_normal(x), "lgamma", x)


def _polygamma(order: int, x: Expr) -> Expr:
    """The digamma function, or with `order` 1 or 2 that derivative of it."""
    z = select(x <= 0, 1 - x, x)
    inverse = 1 / (z + _ASYMPTOTIC)
    series = [
        b * math.factorial(2 * k + order - 1) / math.factorial(2 * k) for k, b in enumerate(_BERNOULLI, 1)
    ]
    tail = 0.5 * math.factorial(order) * inverse + inverse**2 * _polynomial(inverse**2, series)
    far = inverse**order * (math.factorial(order - 1) + tail) if order else tail - log(z + _ASYMPTOTIC)
    near = sum(((1 / (z + k)) ** (order + 1) for k in reversed(range(_ASYMPTOTIC))), lift(0.0))
    result = cell((far + math.factorial(order) * near) * (-1) ** (order + 1))
    with when(x <= 0):
        cot = 1 / apply("tan", math.pi * (x - floor(x + 0.5)))
        reflection = (-cot, 1 + cot * cot, -2 * cot * (1 + cot * cot))[order]
        result[()] = result[()] * (-1) ** order + math.pi ** (order + 1) * reflection
    return result[()]


_ANYWHERE: Expansions = {
    name: partial(_polygamma, k) for k, name in enumerate(("digamma", "trigamma", "tetragamma"))
}
_IN_SIMD: Expansions = {
    "exp": _exp,
    "expm1": _expm1,
    "tanh": _tanh,
    "log": _log,
    "log1p": _log1p,
    "power": _power,
    "lgamma": _lgamma,
}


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
