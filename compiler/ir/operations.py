"""The scalar operations: what each engine calls for one, and its derivatives.

Everything else, however special, is composed from these in the library.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass

from .values import Expr, Kind, Scalar, apply


@dataclass(frozen=True, slots=True)
class Operation:
    reference: str | None  # A function of `autograd.numpy`, or with a dot of `autograd.scipy`.
    native: str | None = None  # An LLVM intrinsic, or a function of the C maths library.
    partials: Callable[..., tuple[Scalar, ...]] | None = None  # From the result and the arguments.
    fold: Callable[..., float] | None = None  # Evaluates it on constants.
    takes: Kind | None = float  # None: any, with integers promoted if they are mixed with reals.
    gives: Kind | None = None  # None: the kind that it takes.
    cost: int = 20  # Roughly, in additions.

    @property
    def may_be_singular(self) -> bool:
        """Whether finite arguments may give it a slope that is not finite, as plain arithmetic cannot."""
        return self.partials is not None and self.cost > 1


def select(condition: Scalar, then: Scalar, otherwise: Scalar) -> Expr:
    """One of two values, both computed. Where the other's derivative may not be finite, use `choose`."""
    return apply("select", condition, then, otherwise)


def _unary(name: str) -> Callable[[Scalar], Expr]:
    return lambda x: apply(name, x)


sqrt, exp, expm1, log, log1p = map(_unary, ("sqrt", "exp", "expm1", "log", "log1p"))
sin, cos, tanh, floor, erfc = map(_unary, ("sin", "cos", "tanh", "floor", "erfc"))
lgamma, digamma, real, integer = map(_unary, ("lgamma", "digamma", "real", "integer"))
detach = _unary("detach")  # The same value with no derivative: for shifts and scales that cancel.


def _power_partials(y: Expr, base: Expr, exponent: Expr) -> tuple[Scalar, ...]:
    at_zero = select(exponent.eq(1), 1.0, 0.0)  # As for a square root, an infinite slope counts as none.
    by_base = select(base.eq(0), at_zero, exponent * y * (1 / base))
    return by_base, y * log(select(base.eq(0), 1.0, base))


def _maths(name: str, derivative: Callable[[Expr, Expr], Scalar], reference: str | None = None) -> Operation:
    return Operation(reference or name, name, lambda y, x: (derivative(y, x),), getattr(math, name))


def _arithmetic(
    name: str, partials: Callable[..., tuple[Scalar, ...]], fold: Callable[..., float]
) -> Operation:
    return Operation(name, None, partials, fold, takes=None, cost=1)


def _test(name: str, fold: Callable[..., float], takes: Kind | None = None) -> Operation:
    return Operation(name, fold=fold, takes=takes, gives=bool, cost=1)


def _quotient(a: int, b: int) -> int:
    return b and abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_TWO_OVER_ROOT_PI = 2 / math.sqrt(math.pi)

OPERATIONS: dict[str, Operation] = {
    "add": _arithmetic("add", lambda y, a, b: (1.0, 1.0), operator.add),
    "subtract": _arithmetic("subtract", lambda y, a, b: (1.0, -1.0), operator.sub),
    "multiply": _arithmetic("multiply", lambda y, a, b: (b, a), operator.mul),
    "negative": _arithmetic("negative", lambda y, a: (-1.0,), operator.neg),
    "divide": Operation("divide", None, lambda y, a, b: (1 / b, -y * (1 / b)), operator.truediv, cost=6),
    "power": Operation(None, "pow", _power_partials, math.pow),
    "fmod": Operation(None, "fmod", lambda y, a, b: (1.0, -apply("trunc", a / b)), math.fmod),
    "atan2": Operation("arctan2", "atan2", lambda y, a, b: (b / (a * a + b * b), -a / (a * a + b * b))),
    "abs": Operation("abs", "llvm.fabs", lambda y, x: (real(x > 0) - real(x < 0),), abs, cost=1),
    "sqrt": Operation(None, "llvm.sqrt", lambda y, x: (select(y.eq(0), 0.0, 0.5 / y),), math.sqrt, cost=8),
    "floor": Operation("floor", "llvm.floor", cost=1),
    "ceil": Operation("ceil", "llvm.ceil", cost=1),
    "trunc": Operation("trunc", "llvm.trunc", cost=1),
    "exp": _maths("exp", lambda y, x: y),
    "expm1": _maths("expm1", lambda y, x: exp(x)),
    "log": _maths("log", lambda y, x: 1 / x),
    "log1p": _maths("log1p", lambda y, x: 1 / (1 + x)),
    "log2": _maths("log2", lambda y, x: 1 / (math.log(2) * x)),
    "log10": _maths("log10", lambda y, x: 1 / (math.log(10) * x)),
    "hypot": Operation("hypot", "hypot", lambda y, a, b: (a / y, b / y), math.hypot),
    "sin": _maths("sin", lambda y, x: cos(x)),
    "cos": _maths("cos", lambda y, x: -sin(x)),
    "tan": _maths("tan", lambda y, x: 1 + y * y),
    "asin": _maths("asin", lambda y, x: 1 / sqrt((1 - x) * (1 + x)), "arcsin"),
    "acos": _maths("acos", lambda y, x: -1 / sqrt((1 - x) * (1 + x)), "arccos"),
    "atan": _maths("atan", lambda y, x: 1 / (1 + x * x), "arctan"),
    "sinh": _maths("sinh", lambda y, x: apply("cosh", x)),
    "cosh": _maths("cosh", lambda y, x: apply("sinh", x)),
    "tanh": _maths("tanh", lambda y, x: (1 - y) * (1 + y)),
    "asinh": _maths("asinh", lambda y, x: 1 / sqrt(x * x + 1), "arcsinh"),
    "acosh": _maths("acosh", lambda y, x: 1 / sqrt((x - 1) * (x + 1)), "arccosh"),
    "atanh": _maths("atanh", lambda y, x: 1 / ((1 - x) * (1 + x)), "arctanh"),
    "erf": _maths("erf", lambda y, x: _TWO_OVER_ROOT_PI * exp(-x * x), "special.erf"),
    "erfc": _maths("erfc", lambda y, x: -_TWO_OVER_ROOT_PI * exp(-x * x), "special.erfc"),
    "lgamma": _maths("lgamma", lambda y, x: digamma(x), "special.gammaln"),
    "tgamma": Operation("special.gamma", "tgamma", lambda y, x: (y * digamma(x),), math.gamma),
    "j0": Operation("special.j0", "j0", lambda y, x: (-apply("j1", x),)),
    "j1": Operation("special.j1", "j1", lambda y, x: (apply("j0", x) - y / x,)),
    "y0": Operation("special.y0", "y0", lambda y, x: (-apply("y1", x),)),
    "y1": Operation("special.y1", "y1", lambda y, x: (apply("y0", x) - y / x,)),
    "digamma": Operation("special.digamma", None, lambda y, x: (apply("trigamma", x),)),
    "trigamma": Operation(None, None, lambda y, x: (apply("tetragamma", x),)),
    "tetragamma": Operation(None),  # Only in derivatives.
    "detach": Operation(None, fold=float, cost=0),
    "select": Operation(None, takes=None, cost=1),
    "less": _test("less", operator.lt),
    "less_equal": _test("less_equal", operator.le),
    "equal": _test("equal", operator.eq),
    "and": _test("logical_and", operator.and_, bool),
    "or": _test("logical_or", operator.or_, bool),
    "not": _test("logical_not", operator.not_, bool),
    "real": Operation(None, fold=float, takes=None, gives=float, cost=6),
    "integer": Operation(None, fold=int, takes=None, gives=int, cost=1),  # Rounds towards zero.
    "linear": Operation(None, takes=int, cost=1),  # A constant, then pairs of a coefficient and an integer.
    "quotient": Operation(
        None, fold=_quotient, takes=int
    ),  # Rounds towards zero, and is 0 if the divisor is.
    # Only in the native engine's own maths.
    "rare_log": Operation(None, "log"),  # Left as a call, even in SIMD.
    "rare_power": Operation(None, "pow"),
    "rare_lgamma": Operation(None, "lgamma"),
    "fma": Operation(None, "llvm.fma", cost=1),
    "bits": Operation(None, gives=int, cost=0),
    "from_bits": Operation(None, takes=int, gives=float, cost=0),
    "shift_left": Operation(None, takes=int, cost=1),
    "shift_right": Operation(None, takes=int, cost=1),
    "bit_and": Operation(None, takes=int, cost=1),
}
