"""Functions of complex scalars, and those that apply to each element of a container.

The formulas have no kinks off the branch cuts, so derivatives hold on the axes too. On a cut, the sign of
zero picks the side, as in C.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from ...ir import Const, Expr, apply, branch, cos, detach, exp, log, log1p, select, sin, sqrt, tanh
from ...types import REAL, Type
from ..arrays import Array, Value, common_shape, mapped
from ..compounds import Compound, is_zero
from ..registry import Types, define
from ..scalars import broadcast_type, hypot
from .numbers import Complex, Complexes, complex_function, either, packed, tabulated, unpacked

_ONE = Complex(1.0)
_LARGEST_MULTIPLIED_POWER = 16

_unary = partial(complex_function, "complex -> complex")
_sinh, _cosh, _asinh, _atan2 = (partial(apply, name) for name in ("sinh", "cosh", "asinh", "atan2"))


def _choose(condition: Expr, then: Callable[[], Complex], otherwise: Callable[[], Complex]) -> Complex:
    result = Complexes.new(REAL)
    branch(condition, lambda: result.fill(then), lambda: result.fill(otherwise))
    return result[()]


def _sign(x: Expr) -> Expr:
    """-1 or 1, also of a zero."""
    return select((x < 0) | (1 / x < 0), -1.0, 1.0)


def modulus(z: Complex) -> Expr:
    return hypot(z.re, z.im)


@complex_function("complex -> real")
def arg(z: Complex) -> Expr:
    # At 0 the angle has no slope, and the signs of the zeros alone decide it.
    z = either(z.is_zero(), Complex(_sign(z.re), detach(z.im)), z)
    return _atan2(z.im, z.re)


@complex_function("real, real -> complex")
def polar(r: Expr, theta: Expr) -> Complex:
    return Complex(r * cos(theta), r * sin(theta))


@_unary()
def proj(z: Complex) -> Complex:
    return either(abs(z.re).eq(math.inf) | abs(z.im).eq(math.inf), Complex(math.inf, 0 * _sign(z.im)), z)


@_unary()
def exp_(z: Complex) -> Complex:
    return polar(exp(z.re), z.im)


@_unary()
def log_(z: Complex) -> Complex:
    return Complex(log(modulus(z)), arg(z))


@_unary()
def log10(z: Complex) -> Complex:
    return log_(z) / math.log(10)


@_unary()
def sqrt_(z: Complex) -> Complex:
    is_left = z.re < 0
    larger = sqrt(0.5 * select(is_left, -z.re, z.re) + 0.5 * modulus(z))
    smaller = 0.5 * z.im / select(larger.eq(0), math.inf, larger)
    return either(is_left, Complex(smaller, larger) * _sign(z.im), Complex(larger, smaller))


@_unary()
def sinh(z: Complex) -> Complex:
    return Complex(_sinh(z.re) * cos(z.im), _cosh(z.re) * sin(z.im))


@_unary()
def cosh(z: Complex) -> Complex:
    return Complex(_cosh(z.re) * cos(z.im), _sinh(z.re) * sin(z.im))


@_unary()
def tanh_(z: Complex) -> Complex:
    along, across = tanh(z.re), apply("tan", z.im)
    return Complex(along, across) / Complex(1.0, along * across)


def _roots_about_one(z: Complex) -> tuple[Complex, Complex]:
    """Of 1 - z and 1 + z. Products of these give the inverse functions without cancellation (Kahan)."""
    return sqrt_(Complex(1 - z.re, -z.im)), sqrt_(Complex(1 + z.re, z.im))


@_unary()
def asin(z: Complex) -> Complex:
    below, above = _roots_about_one(z)
    return Complex(_atan2(z.re, (below * above).re), _asinh((below.conj() * above).im))


@_unary()
def acos(z: Complex) -> Complex:
    below, above = _roots_about_one(z)
    return Complex(2 * _atan2(below.re, above.re), _asinh((above.conj() * below).im))


@_unary()
def acosh(z: Complex) -> Complex:
    return acos(z).times_i() * _sign(z.im)


@_unary()
def atanh(z: Complex) -> Complex:
    side = _sign(z.re)  # It is odd, and on the right nothing cancels.
    x, y = side * z.re, side * z.im
    stretch = log1p(4 * x / Complex(1 - x, y).norm())
    return Complex(0.25 * stretch, 0.5 * arg(Complex((1 - x) * (1 + x) - y * y, 2 * y))) * side


def _turned(function: Callable[[Complex], Complex], z: Complex) -> Complex:
    """From a hyperbolic function to its circular twin, or back."""
    return -function(z.times_i()).times_i()


for _name, _twin in {"sin": sinh, "tan": tanh_, "asinh": asin, "atan": atanh}.items():
    _unary(name=_name)(partial(_turned, _twin))
_unary(name="cos")(lambda z: cosh(z.times_i()))
complex_function("complex -> real", name="norm")(Complex.norm)
complex_function("complex, complex -> int", name="logical_eq")(lambda a, b: a.re.eq(b.re) & a.im.eq(b.im))
complex_function("complex, complex -> int", name="logical_neq")(lambda a, b: a.re.ne(b.re) | a.im.ne(b.im))


@complex_function("array[] complex -> complex")
@complex_function(*(f"complex_{each} -> complex" for each in ("vector", "row_vector", "matrix")))
def prod(z: Complexes) -> Complex:
    result = tabulated(REAL, (), lambda: _ONE)
    for index in z.re.indices():
        result[()] = result[()] * z[index]
    return result[()]


def _power(base: Complex, exponent: Complex) -> Complex:
    match exponent.re:
        case Const(times) if is_zero(exponent.im) and times in range(_LARGEST_MULTIPLIED_POWER + 1):
            return math.prod([base] * int(times), start=_ONE)

    def of_zero() -> Complex:
        vanishing = either((exponent - _ONE).is_zero(), base, Complex(0.0))
        return either(exponent.re > 0, vanishing, Complex(select(exponent.is_zero(), 1.0, math.inf)))

    return _choose(base.is_zero(), of_zero, lambda: exp_(exponent * log_(base)))


def _each(scalar: Callable[..., Complex], *values: Compound) -> Any:
    arguments = list(map(unpacked, values))
    if not (containers := [each.re for each in arguments if isinstance(each, Complexes)]):
        return packed(scalar(*arguments))

    def element(*index: Expr) -> Complex:
        return scalar(*(each[index] if isinstance(each, Complexes) else each for each in arguments))

    return packed(tabulated(containers[0].type, common_shape(*containers), element))


def _real_type(types: Types) -> Type | None:
    return broadcast_type(tuple(type.real_part() for type in types))


def _complex_type(types: Types) -> Type | None:
    return (type := _real_type(types)) and type.as_complex()


def _negated(x: Value) -> Value:
    return mapped(operator.neg, x)


def _to_complex(*parts: Value) -> tuple[Value, ...]:
    """A scalar part goes with every element of the other."""
    if not (containers := [each for each in parts if isinstance(each, Array)]):
        return parts
    type, shape = containers[0].type, common_shape(*containers)
    return tuple(
        each if isinstance(each, Array) else Array(type, shape, lambda *_, value=each: value, cheap=True)
        for each in parts
    )


define("get_real", "complexes", lambda z: z.members[0], _real_type)
define("get_imag", "complexes", lambda z: z.members[1], _real_type)
define("abs", "complexes", lambda z: mapped(hypot, *z.members), _real_type)
define("conj", "complexes", lambda z: (z.members[0], _negated(z.members[1])), _complex_type)
define("minus", "complexes", lambda z: tuple(map(_negated, z.members)), _complex_type)
define("plus", "complexes", lambda z: z, _complex_type)
define("pow", "complexes, complexes", partial(_each, _power), _complex_type)
define("to_complex", "-> complex", lambda: 0.0)
define("to_complex", "real -> complex", lambda x: x)
define("to_complex", "numbers, numbers", _to_complex, _complex_type)
divided = partial(_each, operator.truediv)
