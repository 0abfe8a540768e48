"""The special functions, under the names and with the checks that the language gives them."""

import math
from functools import partial

from ..ir import (
    Expr,
    cell,
    choose,
    detach,
    exp,
    floor,
    integer,
    lgamma,
    loop,
    maximum,
    minimum,
    require,
    select,
    total,
)
from . import special
from .arrays import Array, require_equal
from .domains import (
    BINARY,
    COUNT,
    FINITE,
    FINITE_NONNEGATIVE,
    INTEGER,
    NONNEGATIVE,
    NUMBER,
    POSITIVE,
    PROBABILITY,
    Domain,
    check_that,
    check_within,
)
from .registry import function
from .scalars import STAN_INTEGER, elementwise
from .special import bessel, gaussian, hypergeometric, incomplete, lambert, logarithms

_SEQUENCES = ("vector", "row_vector", "array[] real")
_FROM_MINUS_ONE = Domain("-1 or more", -1)

elementwise("log1m", special.log1m)
elementwise("logit", special.logit)
elementwise("inv_logit", special.inv_logit)
elementwise("inv_cloglog", logarithms.inv_cloglog)
elementwise("log_inv_logit", special.log_inv_logit)
elementwise("log1m_inv_logit", special.log1m_inv_logit)
elementwise("log1p_exp softplus", special.log1p_exp)
elementwise("log1m_exp", special.log1m_exp)
elementwise("log_sum_exp", special.log_add_exp, 2)
elementwise("log_diff_exp", special.log_diff_exp, 2)
elementwise("log_inv_logit_diff", special.log_inv_logit_diff, 2)
elementwise("lmultiply", special.xlogy, 2)
elementwise("binary_log_loss", lambda y, p: -special.log_or_log1m(y.eq(1), p), y=BINARY, y_hat=NUMBER)


@function("real, real, real -> real")
def log_mix(theta: Expr, a: Expr, b: Expr) -> Expr:
    check_within(0, "theta", PROBABILITY, theta)
    return special.log_mix(theta, a, b)


@function(
    *(f"{a}, {b} -> real" for a in _SEQUENCES for b in (*_SEQUENCES, "array[] vector", "array[] row_vector")),
    name="log_mix",
)
def _log_mix_of_many(theta: Array, densities: Array) -> Expr:
    check_within(0, "theta", PROBABILITY, theta := theta.stored())
    require_equal(theta.size, densities.shape[-1])
    result = cell(0.0, "sum")
    for _, part in densities.parts(1):
        result.add(_log_mixture(theta, part.stored()))
    return result[()]


def _log_mixture(theta: Array, densities: Array) -> Expr:
    """The weights stay off the log scale, so that one of zero has its derivative."""
    largest = cell(-math.inf)
    for k in loop(theta.size):
        largest[()] = maximum(largest[()], select(theta[k] > 0, detach(densities[k]), -math.inf))
    top = largest[()]
    shift = select(special.is_finite(top), top, 0.0)

    def share(k: Expr) -> Expr:
        return theta[k] * exp(minimum(densities[k] - shift, logarithms.LARGEST_EXPONENT))

    return top + special.quiet_log(total(theta.size, share))


elementwise("Phi", special.phi)
elementwise("Phi_approx", lambda x: special.inv_logit(x * (0.07056 * x * x + 1.5976)))
elementwise("inv_Phi std_normal_qf", gaussian.inv_phi, p=PROBABILITY)
elementwise("std_normal_log_qf", gaussian.inv_phi_of_log, log_p=Domain("zero or less", high=0))
elementwise(
    "inv_erfc", lambda x: -math.sqrt(0.5) * gaussian.inv_phi(0.5 * x), x=Domain("between 0 and 2", 0, 2)
)
elementwise("owens_t", gaussian.owens_t, 2)

elementwise("lbeta", special.lbeta, a=NONNEGATIVE, b=NONNEGATIVE)
elementwise("beta", lambda a, b: exp(special.lbeta(a, b)), a=NONNEGATIVE, b=NONNEGATIVE)
elementwise("lchoose", special.lchoose, n=_FROM_MINUS_ONE, k=_FROM_MINUS_ONE)
elementwise("lmgamma", special.lmgamma, n=INTEGER, x=NUMBER)
elementwise("log_rising_factorial", special.log_rising, x=POSITIVE, n=NUMBER)
elementwise("gamma_p", lambda a, z: exp(special.log_inc_gamma(a, z, False)), a=POSITIVE, z=NONNEGATIVE)
elementwise("gamma_q", lambda a, z: exp(special.log_inc_gamma(a, z, True)), a=POSITIVE, z=NONNEGATIVE)


def _whole(x: Expr) -> Expr:
    check_that(STAN_INTEGER.holds(x), "the result, {}, is too large for an integer", x)
    return integer(floor(x + 0.5))


def _choose(n: Expr, k: Expr) -> Expr:
    return choose(k > n, lambda: 0, lambda: _whole(exp(special.lchoose(n, k))), int)


def _factorial(step: int, x: Expr, n: Expr) -> Expr:
    product = cell(1.0)
    for k in loop(n):
        product[()] = product[()] * (x + step * k)
    return product[()]


def _log_falling(x: Expr, n: Expr) -> Expr:
    return choose(
        x - n + 1 <= 0, lambda: lgamma(x + 1) - lgamma(x - n + 1), lambda: special.log_rising(x - n + 1, n)
    )


elementwise("choose", _choose, gives=int, n=COUNT, k=COUNT)
elementwise("log_falling_factorial", _log_falling, x=POSITIVE, n=NUMBER)
for _name, _step in (("rising_factorial", 1), ("falling_factorial", -1)):
    elementwise(_name, lambda x, n, step=_step: _whole(_factorial(step, x, n)), gives=int, x=INTEGER, n=COUNT)
    elementwise(_name, partial(_factorial, _step), x=NUMBER, n=COUNT)
elementwise("falling_factorial", lambda x, n: exp(_log_falling(x, n)), x=POSITIVE, n=NUMBER)

elementwise(
    "inc_beta",
    lambda a, b, x: exp(special.log_inc_beta(a, b, x, 1 - x)),
    a=POSITIVE,
    b=POSITIVE,
    x=PROBABILITY,
)
elementwise("inv_inc_beta", incomplete.inv_inc_beta, a=POSITIVE, b=POSITIVE, p=PROBABILITY)

elementwise("lambert_w0", lambert.principal, x=Domain("-1/e or more", lambert.BRANCH_POINT))
elementwise("lambert_wm1", lambert.lower, x=Domain("between -1/e and 0", lambert.BRANCH_POINT, 0))

elementwise("bessel_first_kind", bessel.bessel_j, v=INTEGER, x=FINITE)
elementwise("bessel_second_kind", bessel.bessel_y, v=INTEGER, x=NONNEGATIVE)
elementwise("modified_bessel_first_kind", bessel.bessel_i, v=INTEGER, z=FINITE)
elementwise("modified_bessel_second_kind", bessel.bessel_k, v=INTEGER, z=NONNEGATIVE)
elementwise("log_modified_bessel_first_kind", bessel.log_bessel_i, v=FINITE_NONNEGATIVE, z=FINITE_NONNEGATIVE)


def _converged(value: Expr, z: Expr) -> Expr:
    check_that(special.is_finite(value), "its series does not converge at z = {}", z)
    return value


@function("real, real -> real")
def hypergeometric_1F0(a: Expr, z: Expr) -> Expr:
    check_within(1, "z", Domain("below 1", high=1, ends="[)"), z)
    return exp(-a * special.log1m(z))


@function("real, real, real, real -> real")
def hypergeometric_2F1(a: Expr, b: Expr, c: Expr, z: Expr) -> Expr:
    return _converged(hypergeometric.gauss(a, b, c, z), z)


_OF_SEQUENCES = [f"{a}, {b}, real -> real" for a in _SEQUENCES for b in _SEQUENCES]


@function(*_OF_SEQUENCES)
def hypergeometric_pFq(a: Array, b: Array, z: Expr) -> Expr:
    return _converged(hypergeometric.of_containers(a, b, z), z)


@function(*_OF_SEQUENCES)
def hypergeometric_3F2(a: Array, b: Array, z: Expr) -> Expr:
    require(
        a.size.eq(3) & b.size.eq(2),
        "hypergeometric_3F2: the sizes must be 3 and 2, but are {} and {}",
        a.size,
        b.size,
    )
    return hypergeometric_pFq(a, b, z)
